// Package durabletest is a disk for tests, which can lose power or fill up.
package durabletest

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/querndb/quern/storage/durable"
	"github.com/querndb/quern/storage/files"
)

// ErrNoPower is the cause of every failure once the power is off.
var ErrNoPower = errors.New("the power is off")

// A Disk is a durable.Disk over real folders, named by absolute paths. It remembers what
// has been synced, and syncs nothing itself. What it did not write counts as synced.
type Disk struct {
	mu   sync.Mutex
	rand *rand.Rand
	root *node
	// steps are the changes that are left before the power fails, and free the bytes that
	// are left. Either is negative if there is no end to them.
	steps, free int64
	isOff       bool
	open, syncs int
}

// New returns a disk whose seed chooses how writes are torn.
func New(seed uint64) *Disk {
	return &Disk{rand: rand.New(rand.NewPCG(seed, 0)), root: newFolder(), steps: -1, free: -1}
}

// PowerCut fails all further use of d, and takes the real folders back to what was synced.
// Of a file's unsynced writes, some first ones may remain, the last of them torn. It
// returns the disk as it is when the power is back.
func (d *Disk) PowerCut() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.isOff = true
	if err := d.root.restore(string(filepath.Separator), true, d.rand); err != nil {
		panic(err)
	}
	return New(d.rand.Uint64())
}

// CutAfter lets n more changes or syncs succeed, and fails every call from the next on.
// PowerCut must follow.
func (d *Disk) CutAfter(n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.steps = int64(n)
}

// SetFree lets files grow by that many bytes in all, or without end if it is negative. With
// none left, no file or folder can be made. Removing files gives nothing back.
func (d *Disk) SetFree(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.free = bytes
}

// OpenFiles counts the files that have not been closed.
func (d *Disk) OpenFiles() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.open
}

// Syncs counts the syncs of files and folders so far.
func (d *Disk) Syncs() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.syncs
}

// do runs f alone, if there is power.
func (d *Disk) do(action, path string, isStep bool, f func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if isStep && d.steps >= 0 {
		d.isOff, d.steps = d.isOff || d.steps == 0, d.steps-1
	}
	if d.isOff {
		return files.Failure(action, path, ErrNoPower)
	}
	return files.Failure(action, path, f())
}

// find returns the node at path, or nil.
func (d *Disk) find(path string) *node {
	if path = filepath.Clean(path); path == filepath.Dir(path) {
		return d.root
	}
	if folder := d.find(filepath.Dir(path)); folder != nil && folder.isFolder() {
		return folder.child(path)
	}
	return nil
}

func (d *Disk) name(path string, n *node) { d.find(filepath.Dir(path)).live[filepath.Base(path)] = n }

// Open implements durable.Disk.
func (d *Disk) Open(path string, flag int) (durable.File, error) {
	f := &file{disk: d, path: path}
	err := d.do("open", path, flag&(os.O_CREATE|os.O_TRUNC) != 0, func() (err error) {
		if flag != os.O_RDONLY {
			if f.node = d.find(path); f.node != nil {
				err = f.node.remember(path)
			} else if d.free == 0 && flag&os.O_CREATE != 0 {
				err = syscall.ENOSPC
			}
		}
		if err == nil {
			f.real, err = os.OpenFile(path, flag, 0o600)
		}
		switch {
		case err != nil:
			return err
		case f.node == nil && flag != os.O_RDONLY:
			f.node = &node{isKnown: true}
			d.name(path, f.node)
		case flag&os.O_TRUNC != 0:
			f.node.unsynced = append(f.node.unsynced, change{truncates: true})
		}
		d.open++
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// List implements durable.Disk.
func (d *Disk) List(folder string) (names []string, err error) {
	err = d.do("list", folder, false, func() error {
		names, err = durable.OS{}.List(folder)
		return err
	})
	return names, err
}

// MakeFolder implements durable.Disk.
func (d *Disk) MakeFolder(path string) error {
	return d.do("create folder", path, true, func() error {
		if d.find(path) == nil && d.free == 0 {
			return syscall.ENOSPC
		}
		err := os.Mkdir(path, 0o700)
		if err == nil {
			d.name(path, newFolder())
		}
		return err
	})
}

// Rename implements durable.Disk.
func (d *Disk) Rename(from, to string) error {
	return d.do("rename", from, true, func() error {
		moved := d.find(from)
		err := errors.Join(moved.remember(from), d.find(to).remember(to))
		if err == nil {
			err = os.Rename(from, to)
		}
		if err == nil {
			d.name(from, nil)
			d.name(to, moved)
		}
		return err
	})
}

// Remove implements durable.Disk.
func (d *Disk) Remove(path string) error {
	return d.do("remove", path, true, func() error {
		n := d.find(path)
		if err := n.remember(path); n == nil || err != nil {
			return err
		}
		d.name(path, nil)
		return os.RemoveAll(path)
	})
}

// SyncFolder implements durable.Disk.
func (d *Disk) SyncFolder(path string) error {
	return d.do("sync", path, true, func() error {
		n := d.find(path)
		if n == nil {
			return fs.ErrNotExist
		}
		d.syncs++
		n.sync()
		return nil
	})
}

type file struct {
	disk *Disk
	path string
	real *os.File
	node *node // nil if the file is only read
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.disk.do("read", f.path, false, func() error { return nil }); err != nil {
		return 0, err
	}
	return f.real.ReadAt(p, offset)
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	d := f.disk
	err = d.do("write", f.path, true, func() error {
		stat, err := f.real.Stat()
		if err != nil {
			return err
		}
		fits := int64(len(p))
		if d.free >= 0 {
			fits = max(0, min(fits, stat.Size()+d.free-offset))
			d.free -= min(d.free, max(0, offset+fits-stat.Size()))
		}
		if n, err = f.real.WriteAt(p[:fits], offset); n > 0 {
			f.node.unsynced = append(f.node.unsynced, change{offset: offset, data: append([]byte(nil), p[:n]...)})
		}
		if err == nil && n < len(p) {
			err = syscall.ENOSPC
		}
		return err
	})
	return n, err
}

func (f *file) Size() (size int64, err error) {
	err = f.disk.do("read", f.path, false, func() error {
		stat, err := f.real.Stat()
		if err == nil {
			size = stat.Size()
		}
		return err
	})
	return size, err
}

func (f *file) Truncate(size int64) error {
	return f.disk.do("truncate", f.path, true, func() error {
		err := f.real.Truncate(size)
		if err == nil {
			f.node.unsynced = append(f.node.unsynced, change{offset: size, truncates: true})
		}
		return err
	})
}

func (f *file) Sync() error {
	return f.disk.do("sync", f.path, true, func() error {
		if f.disk.syncs++; f.node != nil {
			f.node.sync()
		}
		return nil
	})
}

func (f *file) Close() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	err := f.real.Close()
	if err == nil {
		f.disk.open--
	}
	return err
}
