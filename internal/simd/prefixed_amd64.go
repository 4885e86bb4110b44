//go:build !purego

package simd

//go:noescape
func viewPrefixed(dst []StringView, src []byte, rows []uint32, masks *[14]StringView) (end int)

// validUTF8 checks n bytes, a multiple of 32, each against the three before it.
//
//go:noescape
func validUTF8(b *byte, n int, faults *[3][16]uint8) bool
