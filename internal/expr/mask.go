package expr

import (
	"slices"

	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/vector"
)

// A mask is a set of rows, one bit each. Bits past the last row are zero.
type mask []uint64

// sized returns a mask over n rows with arbitrary contents, in m's storage.
func (m mask) sized(n int) mask { return resize(m, vector.ValidityWords(n)) }

func resize[S ~[]T, T any](s S, n int) S { return slices.Grow(s[:0], n)[:n] }

// filled returns the set of all n rows, in m's storage.
func (m mask) filled(n int) mask {
	m = m.sized(n)
	for i := range m {
		m[i] = ^uint64(0)
	}
	if n&63 != 0 {
		m[len(m)-1] >>= 64 - n&63
	}
	return m
}

func (m mask) copyOf(other mask) mask { return append(m[:0], other...) }

func (m mask) count() int { return simd.Count(m) }

func (m mask) isEmpty() bool {
	for _, word := range m {
		if word != 0 {
			return false
		}
	}
	return true
}

// keep intersects m with other, unless that is nil, as the validity of no NULLs is.
func (m mask) keep(other []uint64) {
	if other == nil {
		return
	}
	for i, word := range other[:len(m)] {
		m[i] &= word
	}
}

func (m mask) remove(other []uint64) {
	for i, word := range other[:len(m)] {
		m[i] &^= word
	}
}

func (m mask) invert() {
	for i := range m {
		m[i] = ^m[i]
	}
}

// rows lists the set, in buf's storage.
func (m mask) rows(buf []uint32) []uint32 { return simd.Rows(resize(buf, len(m)*64+simd.RowsSlack), m) }
