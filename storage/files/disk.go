package files

import (
	"io/fs"
	"os"
)

// A folder is the calls that Local makes on one name. An os.Root is one, too.
type folder interface {
	OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error)
	Stat(name string) (fs.FileInfo, error)
	RemoveAll(name string) error
}

// A disk is the part of this machine's files that a Local reaches.
type disk interface {
	folder
	MkdirAll(path string) error
	Rename(from, to string) error
	// hidden lists the names in a folder that are out of reach.
	hidden(folder string) []string
}

// wholeDisk has the process's own access.
type wholeDisk struct{}

func (wholeDisk) OpenFile(path string, flag int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(path, flag, mode)
}
func (wholeDisk) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }
func (wholeDisk) RemoveAll(path string) error           { return os.RemoveAll(path) }
func (wholeDisk) MkdirAll(path string) error            { return os.MkdirAll(path, 0o777) }
func (wholeDisk) Rename(from, to string) error          { return os.Rename(from, to) }
func (wholeDisk) hidden(string) []string                { return nil }
