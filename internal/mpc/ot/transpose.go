package ot

// Transpose treats m as 64 rows of equal length, and transposes the 64×64 bits
// in each column of words: bit b of a word of row r changes places with bit r of
// the same word of row b. It is its own inverse.
func Transpose(m []uint64) { transpose(m, 32, 1<<32-1) }

// transpose goes depth first, so that all but the first passes stay in cache.
func transpose(m []uint64, shift, mask uint64) {
	upper, lower := m[:len(m)/2], m[len(m)/2:]
	done := swapBitsWide(upper, lower, shift, mask)
	swapBits(upper[done:], lower[done:], shift, mask)
	if shift /= 2; shift > 0 {
		mask ^= mask << shift
		transpose(upper, shift, mask)
		transpose(lower, shift, mask)
	}
}

// swapBits exchanges the bits of a under mask<<shift with those of b under mask.
func swapBits(a, b []uint64, shift, mask uint64) {
	b = b[:len(a)]
	shift &= 63
	for i := range a {
		differ := (a[i]>>shift ^ b[i]) & mask
		a[i] ^= differ << shift
		b[i] ^= differ
	}
}
