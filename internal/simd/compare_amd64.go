//go:build !purego

package simd

// These need AVX2, and choose AVX-512 themselves. The first argument, which is
// not empty, says how much to do.

//go:noescape
func between32(mask []uint64, values []int32, lo, span int32)

//go:noescape
func between64(mask []uint64, values []int64, lo, span int64)

//go:noescape
func compare32(mask []uint64, a, b []int32, equal bool)

//go:noescape
func compare64(mask []uint64, a, b []int64, equal bool)

//go:noescape
func lookupBits(mask []uint64, codes []uint32, table *uint64, base, last uint32)

//go:noescape
func matchViews(mask []uint64, views []StringView, want, care *StringView)

//go:noescape
func mayContain(mask []uint64, views []StringView, span int, first, middle, last byte)

//go:noescape
func maskRows(dst []uint32, mask []uint64, positions *[256][8]uint8)

//go:noescape
func maskFromBytes(mask []uint64, flags []uint8)

//go:noescape
func bytesFromMask(mask []uint64, flags []uint8)

//go:noescape
func add64(dst, a, b []int64) bool

//go:noescape
func subtract64(dst, a, b []int64) bool

//go:noescape
func multiplySmall(dst, a, b []int64) bool

//go:noescape
func widen32(dst []int64, src []int32)

//go:noescape
func countCharacters(counts []int32, views []StringView)
