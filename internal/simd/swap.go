package simd

import "encoding/binary"

// The source of each byte in a group of 16, for words of 8 and of 4 bytes.
var (
	reverse64 = [16]byte{7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8}
	reverse32 = [16]byte{3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12}
)

// Swap64 copies the 8-byte words of src to dst, reversing the bytes of each.
func Swap64(dst, src []byte) {
	dst = dst[:len(src)]
	for i := permuteBytes(dst, src, &reverse64); i < len(src); i += 8 {
		binary.LittleEndian.PutUint64(dst[i:i+8], binary.BigEndian.Uint64(src[i:i+8]))
	}
}

// Swap32 copies the 4-byte words of src to dst, reversing the bytes of each.
func Swap32(dst, src []byte) {
	dst = dst[:len(src)]
	for i := permuteBytes(dst, src, &reverse32); i < len(src); i += 4 {
		binary.LittleEndian.PutUint32(dst[i:i+4], binary.BigEndian.Uint32(src[i:i+4]))
	}
}
