// Package container stores blocks of checksummed chunks, a folder to each container. It
// is not a supported API.
//
// A table's container is written once, as one block, and belongs to a region. Any other
// is a client's, which fills it by the calls of Ozone's protocol and cannot change a
// table's. Every read is verified, and damage gives SQLSTATE XX001.
package container

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/durable"
)

const (
	// draftPrefix starts the name of a folder that is not yet a container, or no longer.
	draftPrefix = "draft-"
	// lostSuffix ends the name of what is left of a container deleted while it recovered.
	lostSuffix = ".lost"
)

// A Store is the containers of one node. It is safe for concurrent use, holds no file open
// between calls, and need not be closed.
type Store struct {
	disk durable.Disk
	dir  string
	// noticed tells the scrubber of damage.
	noticed chan struct{}
	hasDir  atomic.Bool

	// naming is held while a container comes or goes. It is taken before a container's lock.
	naming sync.Mutex

	mu         sync.RWMutex
	containers map[int64]*container
	lost       map[int64]bool
}

// Open opens the store in dir, which is made by the first write. It reads only the names
// of the containers.
func Open(disk durable.Disk, dir string) (*Store, error) {
	s := &Store{
		disk: disk, dir: dir, noticed: make(chan struct{}, 1),
		containers: map[int64]*container{}, lost: map[int64]bool{},
	}
	names, err := disk.List(dir)
	if len(names) > 0 {
		err = disk.SyncFolder(dir) // a process may have died just before it did
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, name := range names {
		number, region, _ := strings.Cut(name, ".")
		id, _ := strconv.ParseInt(number, 10, 64) // the name is compared below
		owner, _ := strconv.ParseInt(strings.TrimPrefix(region, "r"), 10, 32)
		switch {
		case name == Entry{id, plan.RegionID(owner)}.Folder():
			s.containers[id] = s.newContainer(id, plan.RegionID(owner))
		case name == lostName(id):
			s.lost[id] = true
		case strings.HasPrefix(name, draftPrefix):
			if err := disk.Remove(filepath.Join(dir, name)); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func lostName(id int64) string { return strconv.FormatInt(id, 10) + lostSuffix }

func (s *Store) find(id int64) (*container, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if c := s.containers[id]; c != nil {
		return c, nil
	}
	return nil, refuse(id, ErrNotFound, "")
}

// Has reports whether a container is here, whole or not. It touches no disk.
func (s *Store) Has(id int64) bool {
	_, err := s.find(id)
	return err == nil
}

// Healthy reports whether a container is here, and not known to be damaged. It touches
// no disk.
func (s *Store) Healthy(id int64) bool {
	c, err := s.find(id)
	return err == nil && !c.isDamaged.Load()
}

// An Entry names a container.
type Entry struct {
	ID int64
	// Owner is the region of a table's container, and 0 for a client's.
	Owner plan.RegionID
}

// Folder is the container's name in the store's. A table's has the region in it, so that a
// listing tells who owns what.
func (e Entry) Folder() string {
	if IsTable(e.ID) {
		return fmt.Sprintf("%d.r%d", e.ID, e.Owner)
	}
	return strconv.FormatInt(e.ID, 10)
}

// List returns the containers, by id. It touches no disk.
func (s *Store) List() []Entry {
	s.mu.RLock()
	entries := make([]Entry, 0, len(s.containers))
	for _, c := range s.containers {
		entries = append(entries, c.Entry)
	}
	s.mu.RUnlock()
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.ID, b.ID) })
	return entries
}

// Delete removes containers for good. A missing one is no error, and files that are open
// can still be read.
func (s *Store) Delete(ids ...int64) error {
	var drafts []string
	var err error
	s.naming.Lock()
	for _, id := range ids {
		if c, absent := s.find(id); absent == nil && err == nil {
			draft := s.draftName()
			c.mu.Lock()
			err = s.unlink(c, draft)
			c.mu.Unlock()
			drafts = append(drafts, draft)
		}
	}
	s.naming.Unlock()
	return cmp.Or(err, s.discard(drafts...))
}

// unlink moves a container's folder away. The caller holds naming and c's lock.
func (s *Store) unlink(c *container, to string) error {
	if err := s.disk.Rename(c.dir, to); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	c.isGone = true
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.containers, c.ID)
	return nil
}

// discard removes what was unlinked, once it cannot come back half removed.
func (s *Store) discard(drafts ...string) error {
	if len(drafts) == 0 {
		return nil
	}
	if err := s.disk.SyncFolder(s.dir); err != nil {
		return err
	}
	for _, draft := range drafts {
		_ = s.disk.Remove(draft) // failing that, the next Open does
	}
	return nil
}

func (s *Store) draftName() string { return filepath.Join(s.dir, draftPrefix+rand.Text()) }

// newDraft makes an empty folder, for publish.
func (s *Store) newDraft() (string, error) {
	if !s.hasDir.Load() {
		if err := durable.EnsureFolder(s.disk, s.dir); err != nil {
			return "", err
		}
		s.hasDir.Store(true)
	}
	draft := s.draftName()
	return draft, s.disk.MakeFolder(draft)
}

// publish makes a container of a draft whose blocks are synced, or else removes the
// draft. It replaces a container that is known to be damaged only if mayReplace.
func (s *Store) publish(draft string, d *descriptor, mayReplace bool) error {
	c := s.newContainer(d.ID, d.Owner)
	data, err := d.encode()
	if err == nil {
		err = durable.WriteFile(s.disk, filepath.Join(draft, descriptorName), data)
	}
	c.desc, c.stored, c.compact = d, len(data), len(data)
	if err == nil {
		err = s.link(draft, c, mayReplace)
	}
	if err != nil {
		_ = s.disk.Remove(draft) // failing that, the next Open does
	}
	return err
}

func (s *Store) link(draft string, c *container, mayReplace bool) error {
	s.naming.Lock()
	defer s.naming.Unlock()
	leftovers := []string{filepath.Join(s.dir, lostName(c.ID))}
	if old, err := s.find(c.ID); err == nil {
		if !mayReplace || !old.isDamaged.Load() {
			return refuse(c.ID, ErrExists, "")
		}
		leftovers = append(leftovers, s.draftName())
		old.mu.Lock()
		err = s.unlink(old, leftovers[1])
		old.mu.Unlock()
		if err != nil {
			return err
		}
	}
	if err := s.disk.Rename(draft, c.dir); err != nil {
		return err
	}
	if err := s.discard(leftovers...); err != nil {
		_ = s.disk.Rename(c.dir, draft) // the first error is the one to report
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.containers[c.ID] = c
	delete(s.lost, c.ID)
	return nil
}
