// Package exactsum adds floats without rounding, so that taking a term away restores the
// sum that was there before it. Its encoding is part of the stored state of views.
package exactsum

import (
	"encoding/binary"
	"math"
	"math/big"

	"github.com/querndb/quern/internal/sqlerr"
)

// The kinds of term that are counted apart.
const (
	notANumber = iota
	plusInfinity
	minusInfinity
	// plain counts all terms but -0, which is the sum only if there is no other.
	plain
	kinds
)

const (
	mantissaBits = 53
	// The exponents that a term can have.
	minExponent, maxExponent = -1073 - mantissaBits, 1024
	// maxBytes holds any mantissa that 2^63 terms can make.
	maxBytes = (maxExponent-minExponent+2*64)/8 + 1
)

var errMalformed = sqlerr.New(sqlerr.DataCorrupted, "malformed exact sum")

// A Sum is mantissa·2^exponent, and counts of special terms. The zero value has no terms.
type Sum struct {
	counts   [kinds]int64
	exponent int64
	mantissa big.Int
	scratch  big.Int
}

// Set makes s the sum of weight copies of x. The weight may be negative.
func (s *Sum) Set(x float64, weight int64) {
	s.counts, s.exponent = [kinds]int64{}, 0
	s.mantissa.SetInt64(0)
	switch {
	case math.IsNaN(x):
		s.counts[notANumber] = weight
	case math.IsInf(x, 1):
		s.counts[plusInfinity] = weight
	case math.IsInf(x, -1):
		s.counts[minusInfinity] = weight
	case x != 0 || !math.Signbit(x):
		fraction, exponent := math.Frexp(x)
		s.counts[plain], s.exponent = weight, int64(exponent-mantissaBits)
		s.mantissa.Mul(s.mantissa.SetInt64(int64(math.Ldexp(fraction, mantissaBits))), s.scratch.SetInt64(weight))
	}
}

// Add adds the terms of t.
func (s *Sum) Add(t *Sum) {
	for kind, n := range t.counts {
		s.counts[kind] += n
	}
	if t.exponent < s.exponent {
		s.mantissa.Lsh(&s.mantissa, uint(s.exponent-t.exponent))
		s.exponent = t.exponent
	}
	s.mantissa.Add(&s.mantissa, s.scratch.Lsh(&t.mantissa, uint(t.exponent-s.exponent)))
}

// Float returns the float that is nearest to the sum.
func (s *Sum) Float() float64 {
	above, below := s.counts[plusInfinity] != 0, s.counts[minusInfinity] != 0
	switch {
	case s.counts[notANumber] != 0, above && below:
		return math.NaN()
	case above:
		return math.Inf(1)
	case below:
		return math.Inf(-1)
	case s.counts[plain] == 0:
		return math.Copysign(0, -1)
	}
	exact := new(big.Float).SetInt(&s.mantissa)
	rounded, _ := exact.SetMantExp(exact, int(s.exponent)).Float64()
	return rounded
}

// Append appends the encoding of s: as varints the counts, the exponent and the sign, and
// then the mantissa's magnitude, high byte first.
func (s *Sum) Append(dst []byte) []byte {
	for _, n := range s.counts {
		dst = binary.AppendVarint(dst, n)
	}
	dst = binary.AppendVarint(binary.AppendVarint(dst, s.exponent), int64(s.mantissa.Sign()))
	start := len(dst)
	dst = append(dst, make([]byte, (s.mantissa.BitLen()+7)/8)...)
	s.mantissa.FillBytes(dst[start:])
	return dst
}

// Decode makes s the sum that Append wrote. No bytes at all are the sum of no terms.
func (s *Sum) Decode(data []byte) error {
	var header [kinds + 2]int64
	for i := 0; i < len(header) && (i > 0 || len(data) > 0); i++ {
		value, size := binary.Varint(data)
		if size <= 0 {
			return errMalformed
		}
		header[i], data = value, data[size:]
	}
	s.counts, s.exponent = [kinds]int64(header[:kinds]), header[kinds]
	if s.exponent < minExponent || s.exponent > maxExponent || len(data) > maxBytes {
		return errMalformed
	}
	if s.mantissa.SetBytes(data); header[kinds+1] < 0 {
		s.mantissa.Neg(&s.mantissa)
	}
	return nil
}
