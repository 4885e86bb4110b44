//go:build !purego

package simd

// permuteBytes copies a prefix of src, reordering each 16 bytes, and returns its length.
func permuteBytes(dst, src []byte, order *[16]byte) int {
	n := len(src) &^ 63
	if !useAVX2 || n == 0 {
		return 0
	}
	permuteBytesAVX2(&dst[0], &src[0], n, order)
	return n
}

//go:noescape
func permuteBytesAVX2(dst, src *byte, n int, order *[16]byte)
