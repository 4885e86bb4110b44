package container

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
)

// An Algorithm makes checksums. The numbers are stored, and are Ozone's.
type Algorithm int32

// The algorithms.
const (
	NoChecksum Algorithm = iota + 1
	CRC32
	CRC32C
	SHA256
	MD5
)

func crc32c(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// Size is the bytes of one checksum.
func (a Algorithm) Size() int {
	switch a {
	case CRC32, CRC32C:
		return crc32.Size
	case SHA256:
		return sha256.Size
	case MD5:
		return md5.Size
	}
	return 0
}

func (a Algorithm) appendSum(dst, data []byte) []byte {
	switch a {
	case CRC32:
		return binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(data))
	case CRC32C:
		return binary.BigEndian.AppendUint32(dst, crc32c(0, data))
	case SHA256:
		sum := sha256.Sum256(data)
		return append(dst, sum[:]...)
	case MD5:
		sum := md5.Sum(data)
		return append(dst, sum[:]...)
	}
	return dst
}

// Checksums cover a chunk, one for each Span bytes from its start and one for the rest.
type Checksums struct {
	Algorithm Algorithm `json:"algorithm"`
	Span      int64     `json:"span"`
	// Sums are the checksums, joined.
	Sums []byte `json:"sums,omitempty"`
}

// Sum returns the checksums of data.
func Sum(algorithm Algorithm, span int64, data []byte) Checksums {
	c := Checksums{Algorithm: algorithm, Span: span}
	for c.Algorithm != NoChecksum && len(data) > 0 {
		n := min(c.Span, int64(len(data)))
		c.Sums, data = c.Algorithm.appendSum(c.Sums, data[:n]), data[n:]
	}
	return c
}

// match checks data, which lies at offset in the chunk and is whole spans or ends it.
func (c *Checksums) match(data []byte, offset int64) bool {
	if c.Algorithm == NoChecksum || len(data) == 0 {
		return true
	}
	var room [sha256.Size]byte
	sums := c.Sums[offset/c.Span*int64(c.Algorithm.Size()):]
	for len(data) > 0 {
		n := min(c.Span, int64(len(data)))
		sum := c.Algorithm.appendSum(room[:0], data[:n])
		if !bytes.HasPrefix(sums, sum) {
			return false
		}
		sums, data = sums[len(sum):], data[n:]
	}
	return true
}
