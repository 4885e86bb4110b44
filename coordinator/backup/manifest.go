package backup

import (
	"encoding/json"
	"io/fs"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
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
