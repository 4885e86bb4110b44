package share

import (
	"math"
	"slices"
)

// The elementary functions reduce their argument to [-1, 1] and evaluate a
// polynomial there. They work on one chunk, with more places than a result has.
const (
	finePlaces = 30
	fineOne    = 1 << finePlaces
)

func fine(x float64) int64 { return int64(math.Round(x * fineOne)) }

// fromFine rounds to a fixed-point number.
func (s *Session) fromFine(x Column) Column { return s.round(x, finePlaces-FractionBits) }

// approximate returns f(u), for u in [-1, 1], by a polynomial of some degree. The
// partial sums of Horner's rule must stay below 8.
func (s *Session) approximate(u Column, degree int, f func(float64) float64) Column {
	coefficients := interpolate(f, degree)
	sum := s.Constant(fine(coefficients[degree]), len(u))
	for k := degree - 1; k >= 0; k-- {
		sum = s.plus(s.round(s.Mul(sum, u), finePlaces), fine(coefficients[k]))
	}
	return sum
}

// interpolate returns the coefficients, from the constant up, of the polynomial
// that meets f at Chebyshev's nodes.
func interpolate(f func(float64) float64, degree int) []float64 {
	n := degree + 1
	sum, previous, current := make([]float64, n), make([]float64, n+1), make([]float64, n+1)
	current[0], previous[1] = 1, 1 // T₀ is 1, and T₋₁ is T₁, which is u
	for k := range n {
		var weight float64
		for node := range n {
			angle := math.Pi * (float64(node) + 0.5) / float64(n)
			weight += f(math.Cos(angle)) * math.Cos(float64(k)*angle) * float64(min(k+1, 2)) / float64(n)
		}
		next := make([]float64, n+1)
		for i := range n {
			sum[i] += weight * current[i]
			next[i+1] = 2*current[i] - previous[i+1]
		}
		next[0] = -previous[0]
		previous, current = current, next
	}
	return sum
}

// exp2 returns 2^t as an integer, for a fine t. It stops at the largest int64.
func (s *Session) exp2(t Column) Column {
	n := len(t)
	exponent := s.toNumber(s.plus(t, fineOne), 64) // one more, so that [1/2, 1) rounds to 1
	whole := exponent[finePlaces:]
	u := s.plus(Scale(s.fromNumber(exponent[:finePlaces], n), 2), -fineOne)
	halved := s.approximate(u, 7, func(u float64) float64 { return math.Exp2((u - 1) / 2) })
	// The power 2^63 does not fit, so work with the negations.
	power := s.Constant(-1, n)
	for k, set := range whole[:6] {
		power = s.choose(set, Scale(power, 1<<(1<<k)), power)
	}
	result := s.mulShifted(Scale(halved, -1), power, finePlaces)
	fits := s.none(append([]bits{s.negative(result)}, whole[6:]...)...)
	result = s.choose(fits, result, s.Constant(math.MaxInt64, n))
	return s.where(s.not(exponent[63]), result)
}

// log2 returns the fine logarithm of the integers x, and whether they are positive,
// without which it means nothing.
func (s *Session) log2(x Column) (logarithm Column, positive bits) {
	digits := s.toNumber(x, 64)
	sign, zero := digits[63], make(bits, len(digits[0]))
	// Shift the leading one to the top; the shifts not taken spell its place.
	place := make(number, 6)
	for k := 5; k >= 0; k-- {
		span := 1 << k
		empty := s.none(digits[64-span:]...)
		shifted := slices.Concat(repeat(zero, span), digits[:64-span])
		digits = xorAll(digits, s.andAll(repeat(empty, 64), xorAll(digits, shifted)))
		place[k] = s.not(empty)
	}
	u := s.plus(s.fromNumber(digits[62-finePlaces:63], len(x)), -fineOne)
	fraction := s.approximate(u, 11, func(u float64) float64 { return math.Log2((u + 3) / 2) })
	return combine(fraction, s.fromNumber(place, len(x)), fineOne), s.and(digits[63], s.not(sign))
}

// root returns √x·2^places for the integers x, or 0 where they are negative.
func (s *Session) root(x Column, places int64) Column {
	logarithm, positive := s.log2(x)
	return s.where(positive, s.exp2(s.plus(s.shift(logarithm, 1), places*fineOne)))
}

// sine returns the fine sine of fixed-point radians plus some quarters of a turn.
func (s *Session) sine(x Column, quarters int64) Column {
	// In units of 2^-64 of a turn, the ring's own wrapping drops the whole turns.
	const perUnit, perRadian = 11199533475044, 66890 // 2^46/2π: the whole part, and 18 more bits
	turns := combine(Scale(x, perUnit), s.shift(x, FractionBits), perRadian)
	u := s.shift(s.plus(turns, quarters<<62), 63-finePlaces)
	return s.approximate(u, 15, func(u float64) float64 { return math.Sin(math.Pi * u) })
}

// angle returns the fine angle of the point (x, y), whose coordinates have one scale.
func (s *Session) angle(y, x Column) Column {
	west, south := s.negative(x), s.negative(y)
	x, y = s.negateWhere(west, x), s.negateWhere(south, y)
	steep := s.negative(Sub(x, y))
	short := s.choose(steep, x, y)
	slope := s.divideByNumber(short, s.toNumber(Sub(Add(x, y), short), 64), finePlaces+1, towardZero)
	angle := s.approximate(s.plus(slope, -fineOne), 12, func(u float64) float64 { return math.Atan((u + 1) / 2) })
	angle = s.choose(steep, s.plus(Scale(angle, -1), fine(math.Pi/2)), angle)
	angle = s.choose(west, s.plus(Scale(angle, -1), fine(math.Pi)), angle)
	return s.negateWhere(south, angle)
}
