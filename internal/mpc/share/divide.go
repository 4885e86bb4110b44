package share

import (
	mathbits "math/bits"
	"slices"
)

// A rounding says what becomes of a quotient's remainder.
type rounding bool

const (
	towardZero rounding = false
	toNearest  rounding = true // and halves away from zero
)

// Div returns x/y as a fixed-point number, rounded to the nearest. The operands are
// both integers or both fixed-point. A zero divisor gives 0, here and in IntDiv and
// Mod, as an error would reveal it.
func (s *Session) Div(x, y Column) Column {
	return s.binary(x, y, func(x, y Column) Column { return s.divide(x, y, FractionBits, toNearest) })
}

// IntDiv returns x/y as an integer, rounded toward zero.
func (s *Session) IntDiv(x, y Column) Column {
	return s.binary(x, y, func(x, y Column) Column { return s.divide(x, y, 0, towardZero) })
}

// Mod returns the remainder of IntDiv, which has the sign of x.
func (s *Session) Mod(x, y Column) Column {
	return s.binary(x, y, func(x, y Column) Column {
		return s.where(s.not(s.isZero(y)), Sub(x, s.Mul(s.IntDiv(x, y), y)))
	})
}

// average returns totals/counts in fixed point. That the counts are at most limit
// makes the circuit narrow.
func (s *Session) average(totals, counts Column, limit int, fixed bool) Column {
	places := FractionBits
	if fixed {
		places = 0
	}
	return s.binary(totals, counts, func(totals, counts Column) Column {
		return s.divideByNumber(totals, s.toNumber(counts, mathbits.Len(uint(limit))+1), places, toNearest)
	})
}

// divide returns x·2^places/y.
func (s *Session) divide(x, y Column, places int, mode rounding) Column {
	negative := s.negative(y)
	return s.negateWhere(negative, s.divideByNumber(x, s.toNumber(s.negateWhere(negative, y), 64), places, mode))
}

// divideByNumber is divide for a divisor of w bits that is at most 2^(w-1).
func (s *Session) divideByNumber(x Column, divisor number, places int, mode rounding) Column {
	if mode == toNearest {
		places++
	}
	negative := s.negative(x)
	dividend := slices.Concat(repeat(make(bits, len(negative)), places), s.toNumber(s.negateWhere(negative, x), 64))
	digits := s.longDivision(dividend, divisor)
	quotient := make(Column, len(x))
	if mode == toNearest {
		quotient, digits = s.fromBits(digits[0], len(x)), digits[1:]
	}
	addTo(quotient, s.fromNumber(digits[:64], len(x)), 1)
	return s.where(s.not(s.none(divisor...)), s.negateWhere(negative, quotient))
}

// longDivision returns the quotient of unsigned numbers, by the non-restoring
// method: a remainder that has gone negative has the divisor added at the next
// place, so each place takes one adder and no selection.
func (s *Session) longDivision(dividend, divisor number) number {
	zero, top := make(bits, len(divisor[0])), len(divisor)-1
	quotient, remainder := repeat(zero, len(dividend)), repeat(zero, len(divisor))
	subtract := s.not(zero)
	for k := len(dividend) - 1; k >= 0 && s.err == nil; k-- {
		shifted := append([]bits{dividend[k]}, remainder[:top]...)
		remainder = s.add(shifted, xorAll(divisor, repeat(subtract, len(divisor))), subtract)
		subtract = s.not(remainder[top])
		quotient[k] = subtract
	}
	return quotient
}
