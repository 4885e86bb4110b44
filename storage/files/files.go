// Package files is the one way that scans and COPY reach files, wherever they
// live. It is not a supported API.
//
// A path is an absolute local path or a URL, with '/' between its parts. Errors
// carry a SQLSTATE and name the path; a missing file is also fs.ErrNotExist.
package files

import (
	"context"
	"io"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
)

// A System is a place that holds files. It is safe for concurrent use.
type System interface {
	// Open opens the current version of a file.
	Open(ctx context.Context, path string) (File, error)
	// Reopen opens the version of a file that Stat or List described. If that is gone,
	// it or a later read fails with Changed. A store may be asked nothing until then.
	Reopen(ctx context.Context, file Info) (File, error)
	// Stat describes a file or folder.
	Stat(ctx context.Context, path string) (Info, error)
	// List describes what is directly in a folder, ordered by name.
	List(ctx context.Context, folder string) ([]Info, error)
	// Create starts a file, and the folders above it. Nothing changes under the
	// path until the writer is closed.
	Create(ctx context.Context, path string) (Writer, error)
	// MakeFolder makes a folder and those above it, if they are missing. It does
	// nothing on a store whose folders exist only while they hold files.
	MakeFolder(ctx context.Context, path string) error
	// Rename moves a file, replacing any file at to, or a folder, to a path that
	// is free. The folder above to must exist.
	Rename(ctx context.Context, from, to string) error
	// Remove deletes a file, or a folder and all in it. A missing one is no error.
	Remove(ctx context.Context, path string) error
}

// A File is open for reading, by any number of goroutines at once.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
	// Version changes when the contents do.
	Version() string
}

// A Writer makes one file, which appears whole or not at all.
type Writer interface {
	io.Writer
	// Close publishes the file under its path. If it fails, nothing is left.
	Close() error
	// Abort discards the file. After Close it does nothing.
	Abort()
}

// Info describes a file or a folder.
type Info struct {
	Path     string
	IsFolder bool
	// IsLink says that Path is a symbolic link; the rest describes its target.
	IsLink   bool
	Size     int64
	Version  string
	Modified time.Time
}

// OpenVersion opens the version of a file that a query was planned with, or returns
// the file that ctx lends for it. An empty version accepts any.
func OpenVersion(ctx context.Context, system System, path, version string, size int64) (File, error) {
	if IsRemote(path) {
		if lent, ok := ctx.Value(lentKey{path}).(File); ok {
			return lent, nil
		}
	}
	if version == "" {
		return system.Open(ctx, path)
	}
	return system.Reopen(ctx, Info{Path: path, Version: version, Size: size})
}

type lentKey struct{ path string }

// Lend returns a context under which OpenVersion gives file for a remote path. That
// is how a format, which knows only to open and read, gets bytes that were fetched
// ahead. The file may be opened and closed many times.
func Lend(ctx context.Context, path string, file File) context.Context {
	return context.WithValue(ctx, lentKey{path}, file)
}

// OpenAndCompare is Reopen for a system that learns a file's version by opening it.
func OpenAndCompare(ctx context.Context, system System, want Info) (File, error) {
	file, err := system.Open(ctx, want.Path)
	if err != nil {
		return nil, err
	}
	if file.Version() != want.Version {
		_ = file.Close() // nothing was read
		return nil, Changed(want.Path)
	}
	return file, nil
}

// Changed is the error for a file that was replaced or altered under a query.
func Changed(path string) error {
	return sqlerr.New(sqlerr.IOError, "file %q changed while the query was running", path).WithHint("Run the query again.")
}
