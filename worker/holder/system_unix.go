//go:build unix

package holder

import (
	"errors"
	"os"
	"syscall"

	"github.com/querndb/quern/internal/sqlerr"
)

// tryLock takes a lock that lasts until the file is closed, unless another has it.
func tryLock(file *os.File) (locked bool, err error) {
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
		return false, sqlerr.New(sqlerr.IOError, "could not lock %q: %w", file.Name(), err)
	}
	return err == nil, nil
}
