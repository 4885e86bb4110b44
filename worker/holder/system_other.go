//go:build !unix

package holder

import (
	"os"

	"github.com/querndb/quern/internal/sqlerr"
)

func tryLock(*os.File) (locked bool, err error) {
	return false, sqlerr.Unsupported("native tables on this operating system")
}
