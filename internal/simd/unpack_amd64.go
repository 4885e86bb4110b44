//go:build !purego

package simd

import "unsafe"

// Each function here does a prefix of its job, and leaves the rest to Go.

// maxVectorWidth is the widest integer that always lies within four bytes.
const maxVectorWidth = 25

func unpackVector(dst []uint32, src []byte, bit, width int, limit uint32) (done int, ok bool) {
	const overread = 64
	if !useAVX2 || width > maxVectorWidth && (width != 32 || bit != 0) || len(src) <= overread {
		return 0, true
	}
	n := len(dst)
	if room := (len(src) - overread) * 8; n*width > room {
		n = room / width
	}
	if useAVX512 && n > 0 {
		return n, unpackAVX512(&dst[0], &src[0], n, bit, width, limit)
	}
	if n &^= 7; n == 0 {
		return 0, true
	}
	return n, unpackAVX2(&dst[0], &src[0], n, bit, width, limit)
}

func pickVector(dst, src, rows []uint32) (done int) {
	n := len(rows) &^ 15
	if !useAVX512 || n == 0 {
		return 0
	}
	pickAVX512(&dst[0], &src[0], &rows[0], n, len(src))
	return n
}

func keepCodesVector(dst, rows, codes, set []uint32) (done, kept int) {
	n := len(rows) &^ 15
	switch {
	case n == 0 || !useAVX2:
		return 0, 0
	case useAVX512:
		return n, keepCodesAVX512(&dst[0], &rows[0], &codes[0], &set[0], n, len(set))
	}
	return n, keepCodesAVX2(&dst[0], &rows[0], &codes[0], &set[0], n)
}

func spreadVector[T any](dst, src []T, valid []uint64, filler T) (done, used int) {
	n := len(dst) &^ 15
	if !useAVX512 || n == 0 || len(src) == 0 {
		return 0, 0
	}
	_ = valid[(n-1)>>6]
	to, from := unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0])
	switch unsafe.Sizeof(filler) {
	case 4:
		return n, spread32AVX512(to, from, &valid[0], n, unsafe.Pointer(&filler))
	case 8:
		return n, spread64AVX512(to, from, &valid[0], n, unsafe.Pointer(&filler))
	}
	return 0, 0
}

//go:noescape
func unpackAVX512(dst *uint32, src *byte, n, bit, width int, limit uint32) bool

//go:noescape
func unpackAVX2(dst *uint32, src *byte, n, bit, width int, limit uint32) bool

//go:noescape
func pickAVX512(dst, src, rows *uint32, n, srcLen int)

//go:noescape
func keepCodesAVX512(dst, rows, codes, set *uint32, n, words int) int

//go:noescape
func keepCodesAVX2(dst, rows, codes, set *uint32, n int) int

//go:noescape
func spread32AVX512(dst, src unsafe.Pointer, valid *uint64, n int, filler unsafe.Pointer) int

//go:noescape
func spread64AVX512(dst, src unsafe.Pointer, valid *uint64, n int, filler unsafe.Pointer) int
