//go:build !linux

package files

import "io/fs"

func appendIdentity(version []byte, _ fs.FileInfo) []byte { return version }
