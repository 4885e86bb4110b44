//go:build !amd64 || purego

package simd

func detect() (avx2, avx512 bool) { return false, false }
