//go:build !amd64 || purego

package ot

func swapBitsWide(_, _ []uint64, _, _ uint64) int { return 0 }
