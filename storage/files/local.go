package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/querndb/quern/internal/sqlerr"
)

// Local is the file system of this machine. The zero value has the process's own access.
type Local struct{ roots *Roots }

func (l Local) disk() disk {
	if l.roots == nil {
		return wholeDisk{}
	}
	return confined{l.roots}
}

// Open implements System.
func (l Local) Open(_ context.Context, path string) (File, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for its writer.
	file, err := l.disk().OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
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
func (l Local) Stat(_ context.Context, path string) (Info, error) {
	stat, err := os.Lstat(path)
	isLink := err == nil && stat.Mode()&fs.ModeSymlink != 0
	if isLink || l.roots != nil {
		stat, err = l.disk().Stat(path)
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

// List implements System. It leaves out devices, pipes, links that lead nowhere, and
// what a guard denies.
func (l Local) List(ctx context.Context, folder string) ([]Info, error) {
	dir, err := l.disk().OpenFile(folder, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, Failure("list", folder, err)
	}
	defer dir.Close() //nolint:errcheck // it is only read
	entries, err := dir.Readdir(-1)
	if err != nil {
		return nil, Failure("list", folder, err)
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	hidden := l.disk().hidden(folder)
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		switch path := Join(folder, entry.Name()); {
		case slices.Contains(hidden, entry.Name()):
		case entry.IsDir(), entry.Mode().IsRegular():
			infos = append(infos, describe(path, entry))
		case entry.Mode()&fs.ModeSymlink != 0:
			info, err := l.describeLink(ctx, path)
			if err == nil {
				infos = append(infos, info)
			} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errNotRegular) && !errors.Is(err, syscall.ELOOP) {
				return nil, err
			}
		}
	}
	return infos, nil
}

// describeLink tells only the kind of a target outside the roots. The link is listed, and
// not as empty, so that a table which has it fails rather than lacks its rows.
func (l Local) describeLink(ctx context.Context, path string) (Info, error) {
	info, err := l.Stat(ctx, path)
	if errors.Is(err, fs.ErrPermission) {
		info, err = Local{}.Stat(ctx, path)
		info = Info{Path: path, IsLink: true, IsFolder: info.IsFolder, Size: 1}
	}
	return info, err
}

// Create implements System, by writing under a hidden name and renaming.
func (l Local) Create(ctx context.Context, path string) (Writer, error) {
	if err := l.MakeFolder(ctx, Parent(path)); err != nil {
		return nil, err
	}
	draft := Temporary(Parent(path))
	file, err := l.disk().OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, Failure("create", path, err)
	}
	return &localWriter{disk: l.disk(), file: file, draft: draft, path: path}, nil
}

// MakeFolder implements System.
func (l Local) MakeFolder(_ context.Context, path string) error {
	return Failure("create folder", path, l.disk().MkdirAll(path))
}

// Rename implements System.
func (l Local) Rename(_ context.Context, from, to string) error {
	return Failure("move "+strconv.Quote(from)+" to", to, l.disk().Rename(from, to))
}

// Remove implements System.
func (l Local) Remove(_ context.Context, path string) error {
	return Failure("remove", path, l.disk().RemoveAll(path))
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
	disk        disk
	file        *os.File // nil once closed or aborted
	draft, path string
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
		err = w.disk.Rename(w.draft, w.path)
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
		_ = w.disk.RemoveAll(w.draft)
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
	} else if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // a connection has ended, which must not pass for the end of a file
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
