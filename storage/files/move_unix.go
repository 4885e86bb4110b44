//go:build unix

package files

import "golang.org/x/sys/unix"

// move renames between two open folders, which os.Root cannot.
func move(from, to *place) error {
	source, err := from.dir.Open(".")
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // nothing is written through a folder
	target, err := to.dir.Open(".")
	if err != nil {
		return err
	}
	defer target.Close() //nolint:errcheck // likewise
	return unix.Renameat(int(source.Fd()), from.name, int(target.Fd()), to.name)
}
