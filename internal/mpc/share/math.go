package share

import "math"

// These functions take and return fixed-point numbers. Shares have no NaN and no
// infinity, and an error would reveal the argument, so each says what it gives instead.

// Sqrt returns the square root of x, or 0 if x is negative.
func (s *Session) Sqrt(x Column) Column {
	return s.unary(x, func(x Column) Column { return s.root(x, FractionBits/2) })
}

// Exp returns e^x, or the largest fixed-point number if that is less.
func (s *Session) Exp(x Column) Column {
	return s.unary(x, func(x Column) Column {
		const places = 38 // all that fit beside an argument of up to 32
		power := s.round(Scale(s.clamp(x, 32*fixedOne), int64(math.Round(math.Log2E*(1<<places)))), places+FractionBits-finePlaces)
		return s.exp2(s.plus(power, FractionBits*fineOne))
	})
}

// clamp limits the magnitude of x.
func (s *Session) clamp(x Column, limit int64) Column {
	return s.Max(s.Min(x, s.Constant(limit, len(x))), s.Constant(-limit, len(x)))
}

// Ln returns the natural logarithm of x, or 0 if x is not positive.
func (s *Session) Ln(x Column) Column {
	return s.unary(x, func(x Column) Column {
		const places = 27 // all that fit beside a logarithm of up to 45
		logarithm, positive := s.log2(x)
		scaled := Scale(s.plus(logarithm, -FractionBits*fineOne), int64(math.Round(math.Ln2*(1<<places))))
		return s.where(positive, s.round(scaled, places+finePlaces-FractionBits))
	})
}

// Pow returns x^y, for y of a magnitude below 2^27, and stops at the largest
// fixed-point number. It gives 0 for a negative x under a fractional y, and for
// a zero x under a negative y.
func (s *Session) Pow(x, y Column) Column {
	return s.binary(x, y, func(x, y Column) Column {
		negative, exponent := s.negative(x), s.toNumber(y, 64)
		logarithm, nonzero := s.log2(s.negateWhere(negative, x))
		power := s.exp2(s.plus(s.MulFixed(s.plus(logarithm, -FractionBits*fineOne), y), FractionBits*fineOne))
		power = s.negateWhere(s.and(negative, exponent[FractionBits]), power)
		imaginary := s.and(negative, s.not(s.none(exponent[:FractionBits]...)))
		power = s.where(s.and(nonzero, s.not(imaginary)), power)
		return s.choose(s.none(exponent...), s.Constant(fixedOne, len(x)), power)
	})
}

// Sin returns the sine of x radians.
func (s *Session) Sin(x Column) Column {
	return s.unary(x, func(x Column) Column { return s.fromFine(s.sine(x, 0)) })
}

// Cos returns the cosine of x radians.
func (s *Session) Cos(x Column) Column {
	return s.unary(x, func(x Column) Column { return s.fromFine(s.sine(x, 1)) })
}

// Tan returns the tangent of x radians.
func (s *Session) Tan(x Column) Column {
	return s.unary(x, func(x Column) Column { return s.Div(s.sine(x, 0), s.sine(x, 1)) })
}

// Cot returns the cotangent of x radians, or 0 if x is 0.
func (s *Session) Cot(x Column) Column {
	return s.unary(x, func(x Column) Column { return s.where(s.not(s.isZero(x)), s.Div(s.sine(x, 1), s.sine(x, 0))) })
}

// Atan2 returns the angle of the point (x, y), in [-π, π].
func (s *Session) Atan2(y, x Column) Column {
	return s.binary(y, x, func(y, x Column) Column { return s.fromFine(s.angle(y, x)) })
}

// Atan returns the arctangent of x.
func (s *Session) Atan(x Column) Column { return s.Atan2(x, s.Constant(fixedOne, len(x))) }

// Asin returns the arcsine of x, which is first limited to [-1, 1].
func (s *Session) Asin(x Column) Column {
	return s.unary(x, func(x Column) Column { return s.Atan2(s.legs(x)) })
}

// Acos returns the arccosine of x, which is first limited to [-1, 1].
func (s *Session) Acos(x Column) Column {
	return s.unary(x, func(x Column) Column {
		adjacent, opposite := s.legs(x)
		return s.Atan2(opposite, adjacent)
	})
}

// legs returns x and √(1-x²), both fine.
func (s *Session) legs(x Column) (given, other Column) {
	x = s.clamp(x, fixedOne)
	rest := s.plus(Scale(s.Mul(x, x), -1), fixedOne*fixedOne)
	return Scale(x, fineOne/fixedOne), s.root(rest, finePlaces-FractionBits)
}

// Degrees converts from radians.
func (s *Session) Degrees(x Column) Column { return s.timesConstant(x, 180/math.Pi) }

// Radians converts from degrees.
func (s *Session) Radians(x Column) Column { return s.timesConstant(x, math.Pi/180) }

func (s *Session) timesConstant(x Column, factor float64) Column {
	return s.unary(x, func(x Column) Column { return s.mulShifted(x, s.Constant(fine(factor), len(x)), finePlaces) })
}
