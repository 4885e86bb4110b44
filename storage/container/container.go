package container

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable"
)

const descriptorName = "descriptor"

// A container is one folder of the store.
type container struct {
	Entry
	store     *Store
	dir       string
	isDamaged atomic.Bool

	// mu guards the rest, and the bytes of a client's blocks.
	mu     sync.RWMutex
	isGone bool
	desc   *descriptor // nil until it is needed
	// stored is the size of the descriptor's file, or 0 if it may be torn, as one that was
	// only read may. compact is the size that it had when it was last rewritten.
	stored, compact int
}

func (s *Store) newContainer(id int64, owner plan.RegionID) *container {
	return &container{Entry: Entry{id, owner}, store: s, dir: filepath.Join(s.dir, Entry{id, owner}.Folder())}
}

// view calls f with a container that has its descriptor, and that nothing changes meanwhile.
func (s *Store) view(id int64, f func(*container) error) error {
	c, err := s.find(id)
	if err != nil {
		return err
	}
	c.mu.RLock()
	if c.desc != nil && !c.isGone {
		defer c.mu.RUnlock()
		return f(c)
	}
	c.mu.RUnlock()
	return c.edit(f)
}

// edit calls f with c, which has its descriptor and is f's alone.
func (c *container) edit(f func(*container) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.load(); err != nil {
		return err
	}
	return f(c)
}

func (c *container) load() error {
	switch {
	case c.isGone:
		return refuse(c.ID, ErrNotFound, "")
	case c.desc != nil:
		return nil
	}
	data, err := durable.ReadFile(c.store.disk, filepath.Join(c.dir, descriptorName))
	if err != nil && !isDamage(err) {
		return err
	}
	var d *descriptor
	if err == nil {
		d, err = decodeDescriptor(data)
	}
	if err == nil && (d.ID != c.ID || d.Owner != c.Owner) {
		err = errors.New("it is another container's")
	}
	if sqlerr.CodeOf(err) == sqlerr.FeatureNotSupported {
		return err
	} else if err != nil {
		c.noticeDamage()
		return refuse(c.ID, ErrLost, "its descriptor cannot be read: %v", err)
	}
	c.desc = d
	if d.Damaged {
		c.noticeDamage()
	}
	return nil
}

// isDamage tells a failure to read what should be there from one that will pass, such as
// a lack of file descriptors.
func isDamage(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || sqlerr.CodeOf(err) == sqlerr.IOError
}

func (c *container) noticeDamage() {
	if !c.isDamaged.Swap(true) {
		select {
		case c.store.noticed <- struct{}{}:
		default:
		}
	}
}

func (c *container) state() State {
	if c.isDamaged.Load() {
		return StateUnhealthy
	}
	return c.desc.State
}

// save stores the descriptor afresh, with a new head.
func (c *container) save(h head) error {
	next := *c.desc
	next.head = h
	data, err := next.encode()
	if err != nil {
		return err
	}
	c.stored = 0
	if err := durable.WriteFile(c.store.disk, filepath.Join(c.dir, descriptorName), data); err != nil {
		return err
	}
	c.desc.head, c.stored, c.compact = h, len(data), len(data)
	return nil
}

// saveBlock stores a block's new description, by appending it.
func (c *container) saveBlock(b *Block) error {
	record, err := appendRecord(nil, b)
	if err != nil {
		return refuse(c.ID, ErrBadArgument, "%v", err)
	}
	if c.stored == 0 || c.stored > 2*c.compact+1<<16 || c.stored+len(record) > maxDescriptorBytes {
		if err := c.save(c.desc.head); err != nil {
			return err
		}
	}
	if c.stored+len(record) > maxDescriptorBytes {
		return refuse(c.ID, ErrBadArgument, "a container's metadata may take at most %d bytes", maxDescriptorBytes)
	}
	file, err := c.store.disk.Open(filepath.Join(c.dir, descriptorName), os.O_WRONLY)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(record, int64(c.stored))
	if err = durable.Finish(file, err); err != nil {
		c.stored = 0
		return err
	}
	c.stored += len(record)
	c.desc.put(b)
	return nil
}

func blockPath(dir string, block int64) string {
	return filepath.Join(dir, strconv.FormatInt(block, 10)+".block")
}

// committed returns a block, or nil if it is unknown or deleted.
func (c *container) committed(block int64) *Block {
	if b := c.desc.blocks[block]; b != nil && b.Deleted == nil {
		return b
	}
	return nil
}

// Info describes a container.
type Info struct {
	Entry
	State        State
	ReplicaIndex int32
	Metadata     []Pair
	// Blocks and Bytes count what is committed and not deleted.
	Blocks, Bytes int64
	// Checksum is the root of the tree that the stored checksums make.
	Checksum uint32
	// Scrubbed is when all of it was last verified here; it is zero if it never was.
	Created, Scrubbed time.Time
}

// Describe describes a container. Of one whose descriptor is lost, it knows only that it
// is unhealthy.
func (s *Store) Describe(id int64) (info Info, err error) {
	err = s.view(id, func(c *container) error {
		d := c.desc
		info = Info{
			Entry: c.Entry, State: c.state(), ReplicaIndex: d.ReplicaIndex, Metadata: d.Metadata,
			Checksum: d.tree().Checksum, Created: d.Created, Scrubbed: d.Scrubbed,
		}
		for _, b := range d.blocks {
			if b.Deleted == nil {
				info.Blocks, info.Bytes = info.Blocks+1, info.Bytes+b.Size()
			}
		}
		return nil
	})
	if c, absent := s.find(id); absent == nil && errors.Is(err, ErrLost) {
		return Info{Entry: c.Entry, State: StateUnhealthy}, nil
	}
	return info, err
}

// DescribeAll describes every container, by id.
func (s *Store) DescribeAll() ([]Info, error) {
	var infos []Info
	for _, entry := range s.List() {
		info, err := s.Describe(entry.ID)
		if err == nil {
			infos = append(infos, info)
		} else if !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	return infos, nil
}
