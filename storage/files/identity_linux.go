package files

import (
	"io/fs"
	"strconv"
	"syscall"
)

// appendIdentity adds the inode and its change time to a version. They tell apart
// files of one size whose modification time was copied or set back.
func appendIdentity(version []byte, stat fs.FileInfo) []byte {
	sys, ok := stat.Sys().(*syscall.Stat_t)
	if !ok {
		return version
	}
	version = strconv.AppendUint(append(version, '-'), sys.Ino, 36)
	return strconv.AppendInt(append(version, '-'), sys.Ctim.Nano(), 36)
}
