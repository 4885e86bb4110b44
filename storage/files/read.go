package files

import (
	"io"
	"io/fs"
)

// ReadWithin gives ReadAt's contract to a file of known size. fill is called with the
// part of p that lies within the file, unless that is empty, and must fill it or fail.
func ReadWithin(file Info, p []byte, offset int64, fill func(p []byte) error) (int, error) {
	if offset < 0 {
		return 0, Failure("read", file.Path, fs.ErrInvalid)
	}
	n := int(min(int64(len(p)), max(file.Size-offset, 0)))
	if n > 0 {
		if err := fill(p[:n]); err != nil {
			return 0, err
		}
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}
