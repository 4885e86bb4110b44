package backup

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
)

// The names in a backup's folder.
const (
	manifestName = "manifest.json"
	catalogName  = "catalog.json"
	tablesName   = "tables"
)

const (
	formatName    = "quern backup"
	formatVersion = 1
	// maxDescription bounds the manifest and the catalog, which are read whole.
	maxDescription = 1 << 30
)

// A manifest is written last, and so marks a backup as complete. Its JSON is a stored format.
type manifest struct {
	Format  string      `json:"format"`
	Version int         `json:"version"`
	Commit  plan.Commit `json:"commit"`
	Taken   time.Time   `json:"taken"`
	Catalog file        `json:"catalog"`
	// Tables are all the native ones, in the order of their ids.
	Tables []table `json:"tables"`
}

type table struct {
	ID plan.TableID `json:"id"`
	// Name is for people.
	Name  string `json:"name"`
	Rows  int64  `json:"rows"`
	Files []file `json:"files,omitempty"`
}

type file struct {
	// Path is relative to the backup's folder.
	Path   string `json:"path"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

func damaged(format string, args ...any) error {
	return sqlerr.New(sqlerr.DataCorrupted, "the backup is damaged: "+format, args...)
}

func decodeManifest(encoded []byte) (*manifest, error) {
	var m manifest
	err := json.Unmarshal(encoded, &m)
	switch {
	case m.Format == formatName && m.Version > formatVersion:
		return nil, sqlerr.Unsupported("a backup of format version %d", m.Version).WithHint("This release reads version %d.", formatVersion)
	case err != nil:
		return nil, damaged("%s: %v", manifestName, err)
	case m.Format != formatName || m.Version < 1:
		return nil, damaged("%s is not the manifest of a backup", manifestName)
	}
	listed := []file{m.Catalog}
	for _, t := range m.Tables {
		listed = append(listed, t.Files...)
	}
	for _, f := range listed {
		if !fs.ValidPath(f.Path) || f.Path == "." {
			return nil, damaged("%s names %q, which is no file in its folder", manifestName, f.Path)
		}
	}
	return &m, nil
}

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
