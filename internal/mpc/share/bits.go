package share

import (
	"slices"

	"github.com/querndb/quern/internal/mpc"
)

// bits has a bit for each row of a chunk, most often as XOR shares. With w words,
// row r·w+i is bit r of word i, which is the order of transfers in an ot.Batch.
// Bits are not changed once made.
type bits []uint64

// A number is an integer for each row, as its bits from the lowest up.
type number = []bits

// rippleWords is the length of bits from which gates cost more than rounds, so
// that the adder with the fewest gates beats the shallow one.
const rippleWords = 16

func wordsFor(rows int) int { return (rows + 63) / 64 }

// lowBits packs the low bit of each row. Those of additive shares are XOR shares.
func lowBits[T uint8 | uint64](x []T) bits {
	b := make(bits, wordsFor(len(x)))
	for bit := 0; len(x) > 0; bit++ {
		n := min(len(b), len(x))
		for i, v := range x[:n] {
			b[i] |= uint64(v&1) << bit
		}
		x = x[n:]
	}
	return b
}

// unpack sets dst to the bits of the rows that start at from.
func (b bits) unpack(dst []uint64, from int) {
	bit, word := from/len(b), from%len(b)
	for i := range dst {
		dst[i] = b[word] >> bit & 1
		if word++; word == len(b) {
			bit, word = bit+1, 0
		}
	}
}

// cut divides words into parts of one length.
func cut(words []uint64, parts int) []bits {
	out, w := make([]bits, parts), len(words)/parts
	for k := range out {
		out[k] = words[k*w:][:w:w]
	}
	return out
}

func xor(x, y bits) bits {
	z := make(bits, len(x))
	mpc.Xor(z, x, y)
	return z
}

func xorAll(x, y []bits) []bits {
	z := make([]bits, len(x))
	for k := range z {
		z[k] = xor(x[k], y[k])
	}
	return z
}

func repeat(b bits, n int) []bits { return slices.Repeat([]bits{b}, n) }

func (s *Session) not(x bits) bits { return xor(x, slices.Repeat(bits{s.own(^uint64(0))}, len(x))) }

func (s *Session) notAll(x []bits) []bits {
	return xorAll(x, repeat(s.not(make(bits, len(x[0]))), len(x)))
}

func (s *Session) and(x, y bits) bits { return s.andAll([]bits{x}, []bits{y})[0] }

// all returns whether every one of some bits is set.
func (s *Session) all(x ...bits) bits {
	for len(x) > 1 {
		half := len(x) / 2
		x = append(s.andAll(x[:half], x[half:2*half]), x[2*half:]...)
	}
	return x[0]
}

// none returns whether every one of some bits is clear.
func (s *Session) none(x ...bits) bits { return s.all(s.notAll(x)...) }

// majority returns, for each k, the value that two of x[k], y[k] and z[k] have.
func (s *Session) majority(x, y, z []bits) []bits {
	return xorAll(z, s.andAll(xorAll(x, z), xorAll(y, z)))
}

// add returns x+y+carry, as wide as x and y.
func (s *Session) add(x, y number, carry bits) number {
	top := len(x) - 1
	return xorAll(xorAll(x, y), append([]bits{carry}, s.carries(x[:top], y[:top], carry, true)...))
}

// carryOut returns whether x+y overflows their width.
func (s *Session) carryOut(x, y number) bits {
	return s.carries(x, y, make(bits, len(x[0])), false)[len(x)-1]
}

// below returns whether x < y, as unsigned numbers.
func (s *Session) below(x, y number) bits { return s.carryOut(s.notAll(x), y) }

// carries returns the carry out of each bit of x+y+carry. Unless every one is
// asked for, only the last is meaningful.
func (s *Session) carries(x, y number, carry bits, every bool) []bits {
	if len(x) == 0 {
		return nil
	}
	if len(carry) < rippleWords {
		return s.prefixCarries(x, y, carry, every)
	}
	out := make([]bits, len(x))
	for k := range out {
		carry = xor(carry, s.and(xor(x[k], carry), xor(y[k], carry)))
		out[k] = carry
	}
	return out
}

// prefixCarries is carries by Sklansky's circuit, of logarithmic depth.
func (s *Session) prefixCarries(x, y number, carry bits, every bool) []bits {
	carriesIn := repeat(make(bits, len(carry)), len(x))
	carriesIn[0] = carry
	generates, passes := s.majority(x, y, carriesIn), xorAll(x, y)
	for span := 1; span < len(x); span *= 2 {
		var left, right []bits
		var updated []int
		for k := span; k < len(x); k++ {
			if k&span != 0 && (every || (k+1)%span == 0 || k == len(x)-1) {
				lower := k&^(span-1) - 1
				updated = append(updated, k)
				left, right = append(left, passes[k]), append(right, generates[lower])
				if k >= 2*span { // a run from bit 0 has nothing below it to pass on
					left, right = append(left, passes[k]), append(right, passes[lower])
				}
			}
		}
		gates := s.andAll(left, right)
		for _, k := range updated {
			generates[k], gates = xor(generates[k], gates[0]), gates[1:]
			if k >= 2*span {
				passes[k], gates = gates[0], gates[1:]
			}
		}
	}
	return generates
}
