//go:build !unix

package files

import (
	"os"
	"path/filepath"
)

// move renames by the folders' paths, for want of renameat.
func move(from, to *place) error {
	return os.Rename(filepath.Join(from.dir.Name(), from.name), filepath.Join(to.dir.Name(), to.name))
}
