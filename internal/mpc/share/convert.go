package share

import (
	"slices"

	"github.com/querndb/quern/internal/mpc/ot"
)

// The conversions are those of Demmler, Schneider and Zohner's ABY, for any number
// of parties. All work on one chunk.

// slicesOf returns the 64 bits of each of some words. It is local.
func slicesOf(words []uint64) number {
	m := make([]uint64, 64*wordsFor(len(words)))
	copy(m, words)
	ot.Transpose(m)
	return cut(m, 64)
}

// wordsOf is the inverse of slicesOf, for a number of up to 64 bits.
func wordsOf(x number, rows int) []uint64 {
	m := make([]uint64, 64*len(x[0]))
	for k, b := range x {
		copy(m[k*len(b):], b)
	}
	ot.Transpose(m)
	return m[:rows]
}

// addends returns two shared numbers whose sum is the low bits of x. Each party's
// share is a number that it alone knows; carry-save adders reduce them to two.
func (s *Session) addends(x Column, width int) (a, b number) {
	zero := make(bits, wordsFor(len(x)))
	share := func(rank int) number {
		if rank == s.rank {
			return slicesOf(x)[:width]
		}
		return repeat(zero, width)
	}
	a, b = share(0), share(1)
	for rank := 2; rank < s.parties(); rank++ {
		c := share(rank)
		a, b = xorAll(xorAll(a, b), c), append([]bits{zero}, s.majority(a[:width-1], b[:width-1], c[:width-1])...)
	}
	return a, b
}

// toNumber returns the low bits of x.
func (s *Session) toNumber(x Column, width int) number {
	a, b := s.addends(x, width)
	return s.add(a, b, make(bits, len(a[0])))
}

// negative returns whether x < 0.
func (s *Session) negative(x Column) bits {
	a, b := s.addends(x, 64)
	return xor(xor(a[63], b[63]), s.carryOut(a[:63], b[:63]))
}

// isZero returns whether x = 0.
func (s *Session) isZero(x Column) bits { return s.none(s.residue(x)...) }

// residue returns bits that are all clear just where x = 0.
func (s *Session) residue(x Column) []bits {
	if s.parties() > 2 {
		return s.toNumber(x, 64)
	}
	if s.rank == 1 { // two shares of zero are each other's negation
		x = Scale(x, -1)
	}
	return slicesOf(x)
}

// fromBits returns shared bits as a column. It is timesBit of a column of ones,
// whose first step the first party can take alone.
func (s *Session) fromBits(b bits, rows int) Column {
	x := make(Column, rows)
	if s.rank == 0 {
		b.unpack(x, 0)
	}
	for chooser := 1; chooser < s.parties(); chooser++ {
		flip := s.Constant(1, rows)
		addTo(flip, x, -2)
		addTo(x, s.timesPrivate(chooser, b, flip)[0], 1)
	}
	return x
}

// fromNumber returns an unsigned number, or one of 64 bits, as a column.
func (s *Session) fromNumber(x number, rows int) Column {
	out := make(Column, 0, rows)
	for words := range slices.Chunk(wordsOf(x, rows), maxBatch/64) {
		out = append(out, weigh(s.fromBits(words, 64*len(words)))...)
	}
	return out
}

// weigh returns the sum of 64 columns that lie end to end, the kth times 2^k.
func weigh(digits Column) Column {
	sum := make(Column, len(digits)/64)
	for k, digit := range cut(digits, 64) {
		addTo(sum, Column(digit), 1<<k)
	}
	return sum
}

// shift returns x/2^places, rounded down. It is exact over the whole range.
func (s *Session) shift(x Column, places int) Column {
	number := s.toNumber(x, 64)
	return s.fromNumber(append(number[places:], repeat(number[63], places)...), len(x))
}

// round returns x/2^places, rounded to the nearest.
func (s *Session) round(x Column, places int) Column {
	return s.shift(s.plus(x, 1<<(places-1)), places)
}
