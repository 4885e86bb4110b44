package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"github.com/querndb/quern/internal/sqlerr"
)

// Local is the file system of this machine, with the process's own access.
type Local struct{}

// Open implements System.
func (Local) Open(_ context.Context, path string) (File, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for its writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, Failure("open", path, err)
	}
	stat, err := file.Stat()
	if err == nil && !stat.Mode().IsRegular() {
		err = errNotRegular
	}
	if err != nil {
		_ = file.Close() // the first error is the one to report
		return nil, Failure("open", path, err)
	}
	return &localFile{file: file, info: describe(path, stat)}, nil
}

// Reopen implements System.
func (l Local) Reopen(ctx context.Context, file Info) (File, error) {
	return OpenAndCompare(ctx, l, file)
}

// Stat implements System.
func (Local) Stat(_ context.Context, path string) (Info, error) {
	stat, err := os.Lstat(path)
	isLink := err == nil && stat.Mode()&fs.ModeSymlink != 0
	if isLink {
		stat, err = os.Stat(path)
	}
	if err == nil && !stat.IsDir() && !stat.Mode().IsRegular() {
		err = errNotRegular
	}
	if err != nil {
		return Info{}, Failure("open", path, err)
	}
	info := describe(path, stat)
	info.IsLink = isLink
	return info, nil
}

// List implements System. It leaves out devices, pipes and links that lead nowhere.
func (l Local) List(ctx context.Context, folder string) ([]Info, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, Failure("list", folder, err)
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		info, err := l.Stat(ctx, Join(folder, entry.Name()))
		switch {
		case err == nil:
			infos = append(infos, info)
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, errNotRegular), errors.Is(err, syscall.ELOOP):
		default:
			return nil, err
		}
	}
	return infos, nil
}

// Create implements System, by writing under a hidden name and renaming.
func (l Local) Create(ctx context.Context, path string) (Writer, error) {
	if err := l.MakeFolder(ctx, Parent(path)); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(Temporary(Parent(path)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, Failure("create", path, err)
	}
	return &localWriter{file: file, path: path}, nil
}

// MakeFolder implements System.
func (Local) MakeFolder(_ context.Context, path string) error {
	return Failure("create folder", path, os.MkdirAll(path, 0o777))
}

// Rename implements System.
func (Local) Rename(_ context.Context, from, to string) error {
	return Failure("move "+strconv.Quote(from)+" to", to, os.Rename(from, to))
}

// Remove implements System.
func (Local) Remove(_ context.Context, path string) error {
	return Failure("remove", path, os.RemoveAll(path))
}

func describe(path string, stat fs.FileInfo) Info {
	info := Info{Path: path, IsFolder: stat.IsDir(), Modified: stat.ModTime()}
	if !info.IsFolder {
		info.Size = stat.Size()
		version := strconv.AppendInt(make([]byte, 0, 64), stat.Size(), 36)
		version = strconv.AppendInt(append(version, '-'), stat.ModTime().UnixNano(), 36)
		info.Version = string(appendIdentity(version, stat))
	}
	return info
}

type localFile struct {
	file *os.File
	info Info
}

func (f *localFile) Size() int64     { return f.info.Size }
func (f *localFile) Version() string { return f.info.Version }
func (f *localFile) Close() error    { return f.file.Close() }

func (f *localFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	switch {
	case !errors.Is(err, io.EOF):
		return n, Failure("read", f.info.Path, err)
	case offset+int64(n) < f.info.Size:
		return n, Changed(f.info.Path)
	}
	return n, io.EOF
}

type localWriter struct {
	file *os.File // nil once closed or aborted
	path string
}

func (w *localWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, Failure("write", w.path, err)
}

func (w *localWriter) Close() error {
	if w.file == nil {
		return Failure("write", w.path, fs.ErrClosed)
	}
	err := w.file.Close()
	if err == nil {
		err = os.Rename(w.file.Name(), w.path)
	}
	if err != nil {
		w.Abort()
	}
	w.file = nil
	return Failure("write", w.path, err)
}

func (w *localWriter) Abort() {
	if w.file != nil {
		// The contents are unwanted, and a leftover has a name that no table reads.
		_ = w.file.Close()
		_ = os.Remove(w.file.Name())
		w.file = nil
	}
}

var errNotRegular = errors.New("not a regular file")

// Failure gives an error of the operating system, or one like it, its SQLSTATE and
// its path. It passes nil through.
func Failure(action, path string, err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno // without the path, which may be a temporary one
	}
	code := sqlerr.IOError
	switch {
	case errors.Is(err, fs.ErrNotExist):
		code = sqlerr.UndefinedFile
	case errors.Is(err, fs.ErrPermission):
		code = sqlerr.InsufficientPrivilege
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		code = sqlerr.DiskFull
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		code = sqlerr.InsufficientResources
	case errors.Is(err, errNotRegular), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.EISDIR):
		code = sqlerr.WrongObjectType
	}
	return sqlerr.New(code, "could not %s %q: %w", action, path, err)
}
