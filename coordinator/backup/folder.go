package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// A folder is where one backup is.
type folder struct {
	system files.System
	root   string
}

func (f folder) path(name string) string { return files.Join(f.root, name) }

// read sends a file to w, and describes it.
func (f folder) read(ctx context.Context, name string, limit int64, w io.Writer) (_ file, version string, err error) {
	opened, err := f.system.Open(ctx, f.path(name))
	if err != nil {
		return file{}, "", err
	}
	defer func() { err = errors.Join(err, opened.Close()) }()
	if opened.Size() > limit {
		return file{}, "", damaged("%s has %d bytes, and should have at most %d", name, opened.Size(), limit)
	}
	const stride = 8 << 20 // a read of a remote file is a request
	hash, buffer := sha256.New(), make([]byte, min(opened.Size(), stride))
	for at := int64(0); at < opened.Size(); at += stride {
		part := buffer[:min(opened.Size()-at, stride)]
		if err := context.Cause(ctx); err != nil {
			return file{}, "", err
		}
		if n, err := opened.ReadAt(part, at); n < len(part) {
			return file{}, "", err
		}
		if _, err := io.MultiWriter(hash, w).Write(part); err != nil {
			return file{}, "", err
		}
	}
	return file{Path: name, Bytes: opened.Size(), SHA256: hex.EncodeToString(hash.Sum(nil))}, opened.Version(), nil
}

// verify sends a file to w, and fails unless it is as the manifest says.
func (f folder) verify(ctx context.Context, want file, limit int64, w io.Writer) (version string, err error) {
	got, version, err := f.read(ctx, want.Path, limit, w)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", damaged("%s is missing", want.Path)
	case err != nil:
		return "", err
	case got.Bytes != want.Bytes:
		return "", damaged("%s has %d bytes, and should have %d", want.Path, got.Bytes, want.Bytes)
	case got != want:
		return "", damaged("%s does not match its checksum", want.Path)
	}
	return version, nil
}

func (f folder) write(ctx context.Context, name string, fill func(io.Writer) error) error {
	w, err := f.system.Create(ctx, f.path(name))
	if err != nil {
		return err
	}
	defer w.Abort()
	if err := fill(w); err != nil {
		return err
	}
	return w.Close()
}

func (f folder) checkVacant(ctx context.Context) error {
	info, err := f.system.Stat(ctx, f.root)
	var entries []files.Info
	if err == nil && info.IsFolder {
		entries, err = f.system.List(ctx, f.root)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && (!info.IsFolder || len(entries) > 0):
		return sqlerr.New(sqlerr.DuplicateFile, "%q exists, and is not an empty folder", f.root).WithHint("Give each backup a folder of its own.")
	}
	return err
}

// seal makes a file durable, and describes it as it reads back.
func (f folder) seal(ctx context.Context, name string) (file, error) {
	described, _, err := f.read(ctx, name, math.MaxInt64, io.Discard)
	if err != nil {
		return file{}, err
	}
	return described, f.sync(f.path(name))
}

// sync puts on disk those of some local files and folders that exist. A remote store has
// done so when it took them.
func (f folder) sync(paths ...string) error {
	if files.IsRemote(f.root) {
		return nil
	}
	for _, path := range paths {
		opened, err := os.Open(path)
		if err == nil {
			err = errors.Join(opened.Sync(), opened.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return files.Failure("sync", path, err)
		}
	}
	return nil
}
