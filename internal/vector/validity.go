package vector

import "math/bits"

// Validity is Arrow's null bitmap: bit i is set if row i has a value. A nil
// Validity means that no row is NULL. Bits past the last row are arbitrary.
type Validity []uint64

// ValidityWords returns the length of a bitmap over n rows.
func ValidityWords(n int) int { return (n + 63) >> 6 }

// IsNull reports whether row i is NULL.
func (m Validity) IsNull(i int) bool { return m != nil && m[i>>6]>>(i&63)&1 == 0 }

// Bit returns 1 if row i has a value, else 0. m must not be nil.
func (m Validity) Bit(i int) uint64 { return m[i>>6] >> (i & 63) & 1 }

// Set marks row i as having a value.
func (m Validity) Set(i int) { m[i>>6] |= 1 << (i & 63) }

// Clear marks row i as NULL.
func (m Validity) Clear(i int) { m[i>>6] &^= 1 << (i & 63) }

// CountNulls returns how many of the first n rows are NULL.
func (m Validity) CountNulls(n int) int {
	if m == nil {
		return 0
	}
	nulls := 0
	for _, word := range m[:n>>6] {
		nulls += bits.OnesCount64(^word)
	}
	if n&63 != 0 {
		nulls += bits.OnesCount64(^m[n>>6] << (64 - n&63))
	}
	return nulls
}

// copyBits copies n bits from src, starting at from, to dst, starting at to.
// Bits of dst outside that range keep their values. A nil src is all ones.
func copyBits(dst Validity, to int, src Validity, from, n int) {
	for n > 0 {
		step := min(n, 64-to&63, 64-from&63)
		word := ^uint64(0)
		if src != nil {
			word = src[from>>6] >> (from & 63)
		}
		mask := ^uint64(0) >> (64 - step) << (to & 63)
		dst[to>>6] = dst[to>>6]&^mask | word<<(to&63)&mask
		to, from, n = to+step, from+step, n-step
	}
}
