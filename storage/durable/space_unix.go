//go:build linux || darwin

package durable

import "syscall"

// Space returns the bytes of the disk that a folder is on, or 0s if they are not known.
func Space(folder string) (free, total float64) {
	var disk syscall.Statfs_t
	if syscall.Statfs(folder, &disk) != nil {
		return 0, 0
	}
	return float64(disk.Bavail) * float64(disk.Bsize), float64(disk.Blocks) * float64(disk.Bsize)
}
