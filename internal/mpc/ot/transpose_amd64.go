//go:build !purego

package ot

import "github.com/querndb/quern/internal/simd"

// swapBitsWide does swapBits on a prefix, and returns its length.
func swapBitsWide(a, b []uint64, shift, mask uint64) int {
	n := len(a) &^ 3
	if n == 0 || simd.Level() == "none" {
		return 0
	}
	swapBitsAVX2(&a[0], &b[0], n, shift, mask)
	return n
}

//go:noescape
func swapBitsAVX2(a, b *uint64, n int, shift, mask uint64)
