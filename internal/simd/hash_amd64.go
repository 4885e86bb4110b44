//go:build !purego

package simd

import "unsafe"

// hashBlocks hashes a prefix of the values, and returns its length. There is no
// AVX2 kernel: without a 64-bit multiply it is no faster than the Go loop.
func hashBlocks(hashes []uint64, values unsafe.Pointer, width int, keep, seed uint64) int {
	n := len(hashes) &^ 7
	if !useAVX512 || n == 0 {
		return 0
	}
	hashAVX512(&hashes[0], values, n, width, keep, seed, hashMultiplier)
	return n
}

//go:noescape
func hashAVX512(hashes *uint64, values unsafe.Pointer, n, width int, keep, seed, multiplier uint64)

// Prefetch starts loading table[hash>>shift] for each hash, so that the cache
// misses of a batch overlap.
func Prefetch(table, hashes []uint64, shift uint) {
	if useAVX2 && len(hashes) > 0 {
		prefetchSlots(unsafe.SliceData(table), &hashes[0], len(hashes), shift)
	}
}

//go:noescape
func prefetchSlots(table, hashes *uint64, n int, shift uint)

// PrefetchStrings starts loading the bytes behind some 16-byte views, which hold their
// address in their second word. The rows must be in range.
func PrefetchStrings(views unsafe.Pointer, rows []uint32) {
	if useAVX2 && len(rows) > 0 {
		prefetchBodies(views, &rows[0], len(rows))
	}
}

//go:noescape
func prefetchBodies(views unsafe.Pointer, rows *uint32, n int)
