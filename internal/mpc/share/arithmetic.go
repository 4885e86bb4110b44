package share

import "slices"

// Mul returns x·y for integers, or for an integer and a fixed-point number.
//
// It is Gilboa's product: each bit of each party's share of y chooses whether to
// add a shifted x.
func (s *Session) Mul(x, y Column) Column {
	return s.binary(x, y, func(x, y Column) Column {
		const step = maxBatch / 64
		out := make(Column, 0, len(x))
		for from := 0; from < len(x); from += step {
			to := min(len(x), from+step)
			out = append(out, weigh(s.timesPrivate(Everyone, bits(y[from:to]), slices.Repeat(x[from:to], 64))[0])...)
		}
		return out
	})
}

// MulFixed returns x·y for fixed-point numbers, rounded to the nearest. It is
// right whenever the product is in range.
func (s *Session) MulFixed(x, y Column) Column {
	return s.binary(x, y, func(x, y Column) Column { return s.mulShifted(x, y, FractionBits) })
}

// mulShifted returns x·y/2^places, rounded, for up to 31 places. It multiplies the
// whole and fractional parts apart, so that only the result has to fit in 64 bits.
func (s *Session) mulShifted(x, y Column, places int) Column {
	n, both := len(x), slices.Concat(x, y)
	whole := s.unary(both, func(x Column) Column { return s.shift(x, places) })
	fraction := combine(both, whole, -1<<places)
	parts := s.Mul(slices.Concat(whole[:n], fraction[:n], fraction[:n]), slices.Concat(y, whole[n:], fraction[n:]))
	return Add(Add(parts[:n], parts[n:2*n]), s.round(parts[2*n:], places))
}

// Less returns whether x < y. It is right over the whole range.
func (s *Session) Less(x, y Column) Column {
	return s.binary(x, y, func(x, y Column) Column { return s.fromBits(s.less(x, y), len(x)) })
}

// less takes the sign of x-y, unless the signs differ and that may have overflowed.
func (s *Session) less(x, y Column) bits {
	// Side by side in the words of one circuit, the three take the rounds of one.
	var a, b number
	for _, operand := range []Column{x, y, Sub(x, y)} {
		nextA, nextB := s.addends(operand, 64)
		a, b = beside(a, nextA), beside(b, nextB)
	}
	signs := cut(xor(xor(a[63], b[63]), s.carryOut(a[:63], b[:63])), 3)
	return xor(signs[2], s.and(xor(signs[0], signs[1]), xor(signs[0], signs[2])))
}

// beside appends the words of y to those of x, which may be nil.
func beside(x, y number) number {
	if x == nil {
		return y
	}
	out := make(number, len(x))
	for k := range out {
		out[k] = slices.Concat(x[k], y[k])
	}
	return out
}

// Equal returns whether x = y.
func (s *Session) Equal(x, y Column) Column {
	return s.binary(x, y, func(x, y Column) Column { return s.fromBits(s.isZero(Sub(x, y)), len(x)) })
}

// NonZero returns whether x ≠ 0.
func (s *Session) NonZero(x Column) Column { return s.Not(s.Equal(x, make(Column, len(x)))) }

// Not negates truth values. It is local.
func (s *Session) Not(x Column) Column { return Sub(s.Constant(1, len(x)), x) }

// And returns the conjunction of truth values.
func (s *Session) And(x, y Column) Column { return s.Select(x, y, make(Column, len(x))) }

// Or returns the disjunction of truth values.
func (s *Session) Or(x, y Column) Column { return s.Select(x, s.Constant(1, len(x)), y) }

// Select returns x where a truth value holds, and y elsewhere.
func (s *Session) Select(condition, x, y Column) Column {
	return s.rowwise(func(c []Column) Column { return s.choose(lowBits(c[0]), c[1], c[2]) }, condition, x, y)
}

// Min returns the lesser of x and y.
func (s *Session) Min(x, y Column) Column {
	return s.binary(x, y, func(x, y Column) Column { return s.choose(s.less(x, y), x, y) })
}

// Max returns the greater of x and y.
func (s *Session) Max(x, y Column) Column {
	return s.binary(x, y, func(x, y Column) Column { return s.choose(s.less(x, y), y, x) })
}

// Abs returns the magnitude of x.
func (s *Session) Abs(x Column) Column {
	return s.unary(x, func(x Column) Column { return s.negateWhere(s.negative(x), x) })
}

// Floor rounds fixed-point numbers down, to integers.
func (s *Session) Floor(x Column) Column {
	return s.unary(x, func(x Column) Column { return s.shift(x, FractionBits) })
}

// Ceil rounds fixed-point numbers up, to integers.
func (s *Session) Ceil(x Column) Column {
	return s.unary(x, func(x Column) Column {
		floor := s.Floor(x)
		return Add(floor, s.NonZero(Sub(x, ToFixed(floor))))
	})
}

// Trunc rounds fixed-point numbers toward zero, to integers.
func (s *Session) Trunc(x Column) Column {
	return s.unary(x, func(x Column) Column {
		return s.shift(combine(x, s.fromBits(s.negative(x), len(x)), fixedOne-1), FractionBits)
	})
}

// IntPow returns x^y for integers, or 0 if y is negative. It wraps for exponents
// below 64; with a larger one, it is right only if the power is in range.
func (s *Session) IntPow(x, y Column) Column {
	return s.binary(x, y, func(x, y Column) Column {
		exponent := s.toNumber(y, 64)
		// Only 0, 1 and -1 bear a large exponent, and for them any of its parity but 0 serves.
		exponent[1] = s.not(s.none(append([]bits{exponent[1]}, exponent[6:]...)...))
		ones := s.Constant(1, len(x))
		power := s.choose(exponent[5], x, ones)
		for k := 4; k >= 0; k-- {
			power = s.Mul(s.Mul(power, power), s.choose(exponent[k], x, ones))
		}
		return s.where(s.not(exponent[63]), power)
	})
}
