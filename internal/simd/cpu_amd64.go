//go:build !purego

package simd

import "golang.org/x/sys/cpu"

func detect() (avx2, avx512 bool) {
	x := &cpu.X86
	avx2 = x.HasAVX2 && x.HasBMI1 && x.HasBMI2 && x.HasPOPCNT
	return avx2, avx2 && x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL &&
		x.HasAVX512VBMI && x.HasAVX512VBMI2
}
