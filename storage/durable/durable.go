// Package durable is the one way that stored data reaches the disk, so that a test can
// cut the power or fill the disk (see durabletest). It is not a supported API.
//
// A file's bytes last once it is synced. Its name, or the lack of one, lasts once its
// folder is synced. Errors carry a SQLSTATE, 53100 for a full disk, and name the path; a
// missing file is also fs.ErrNotExist.
package durable

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/querndb/quern/storage/files"
)

// A Disk holds files and folders. It is safe for concurrent use.
type Disk interface {
	// Open opens a file, with the flags of os.OpenFile other than O_APPEND.
	Open(path string, flag int) (File, error)
	// List returns the names in a folder, in no order.
	List(folder string) ([]string, error)
	// MakeFolder makes one folder, which must not exist.
	MakeFolder(path string) error
	// Rename moves a file, replacing any at to, or a folder.
	Rename(from, to string) error
	// Remove deletes a file, or a folder and all in it. A missing one is no error.
	Remove(path string) error
	// SyncFolder makes the names in a folder last.
	SyncFolder(path string) error
}

// A File is open, for any number of goroutines at once.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the bytes and the size last.
	Sync() error
}

// EnsureFolder makes a folder and those above it, if they are missing, so that they last.
func EnsureFolder(disk Disk, path string) error {
	parent := filepath.Dir(path)
	err := disk.MakeFolder(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = EnsureFolder(disk, parent); err == nil {
			err = disk.MakeFolder(path)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return disk.SyncFolder(parent)
}

// ReadFile returns all of a file.
func ReadFile(disk Disk, path string) ([]byte, error) {
	file, err := disk.Open(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it is only read
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	if n, err := file.ReadAt(data, 0); n < len(data) {
		return nil, err
	}
	return data, nil
}

// WriteFile makes or replaces a file, whole or not at all, so that it lasts. A crash may
// leave path+".new", which the next call replaces.
func WriteFile(disk Disk, path string, data []byte) error {
	draft := path + ".new"
	file, err := disk.Open(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	if err = Finish(file, err); err == nil {
		err = disk.Rename(draft, path)
	}
	if err != nil {
		_ = disk.Remove(draft) // the first error is the one to report
		return err
	}
	return disk.SyncFolder(filepath.Dir(path))
}

// Finish syncs a file, unless writing it ended in err, and closes it. It returns the
// first error.
func Finish(file File, err error) error {
	if err == nil {
		err = file.Sync()
	}
	if closing := file.Close(); err == nil {
		err = closing
	}
	return err
}

// OS is the disk of this machine.
type OS struct{}

// Open implements Disk.
func (OS) Open(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, files.Failure("open", path, err)
	}
	return osFile{file}, nil
}

// List implements Disk.
func (OS) List(folder string) ([]string, error) {
	dir, err := os.Open(folder)
	if err != nil {
		return nil, files.Failure("list", folder, err)
	}
	defer dir.Close() //nolint:errcheck // it is only read
	names, err := dir.Readdirnames(-1)
	return names, files.Failure("list", folder, err)
}

// MakeFolder implements Disk.
func (OS) MakeFolder(path string) error {
	return files.Failure("create folder", path, os.Mkdir(path, 0o700))
}

// Rename implements Disk.
func (OS) Rename(from, to string) error { return files.Failure("rename", from, os.Rename(from, to)) }

// Remove implements Disk.
func (OS) Remove(path string) error { return files.Failure("remove", path, os.RemoveAll(path)) }

// SyncFolder implements Disk.
func (d OS) SyncFolder(path string) error {
	dir, err := d.Open(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	return Finish(dir, nil)
}

type osFile struct{ file *os.File }

func (f osFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, files.Failure("read", f.file.Name(), err)
}

func (f osFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.file.WriteAt(p, offset)
	return n, files.Failure("write", f.file.Name(), err)
}

func (f osFile) Size() (int64, error) {
	stat, err := f.file.Stat()
	if err != nil {
		return 0, files.Failure("read", f.file.Name(), err)
	}
	return stat.Size(), nil
}

func (f osFile) Truncate(size int64) error {
	return files.Failure("truncate", f.file.Name(), f.file.Truncate(size))
}

func (f osFile) Sync() error  { return files.Failure("sync", f.file.Name(), f.file.Sync()) }
func (f osFile) Close() error { return files.Failure("close", f.file.Name(), f.file.Close()) }
