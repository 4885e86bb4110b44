//go:build !amd64 || purego

package simd

func permuteBytes(_, _ []byte, _ *[16]byte) int { return 0 }
