//go:build !amd64 || purego

package simd

import "unsafe"

func hashBlocks([]uint64, unsafe.Pointer, int, uint64, uint64) int { return 0 }

// Prefetch is a hint that Go alone cannot give.
func Prefetch(_, _ []uint64, _ uint) {}

// PrefetchStrings is another such hint.
func PrefetchStrings(unsafe.Pointer, []uint32) {}
