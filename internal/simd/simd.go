// Package simd holds the loops that are worth writing in assembly. Each has a
// twin in Go, which runs on other processors, under the purego build tag, and
// after Disable.
package simd

// The instruction sets that kernels may use. useAVX2 includes BMI2 and POPCNT;
// useAVX512 includes those, and the F, BW, DQ, VL, VBMI and VBMI2 extensions.
var useAVX2, useAVX512 = detect()

// Disable turns assembly off for the process. No kernel may be running.
func Disable() { useAVX2, useAVX512 = false, false }

// Level names the widest instruction set in use: "avx512", "avx2" or "none".
func Level() string {
	switch {
	case useAVX512:
		return "avx512"
	case useAVX2:
		return "avx2"
	}
	return "none"
}
