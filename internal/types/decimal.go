package types

import (
	"math"
	"math/bits"
	"strconv"
)

var powersOfTen = func() (powers [MaxPrecision + 1]Int128) {
	powers[0].Lo = 1
	for i := 1; i < len(powers); i++ {
		powers[i], _ = powers[i-1].Mul(Int128From(10))
	}
	return powers
}()

// Pow10 returns 10^n, for n from 0 to MaxPrecision.
func Pow10(n int) Int128 { return powersOfTen[n] }

// Sign returns -1, 0 or 1.
func (a Int128) Sign() int { return a.Cmp(Int128{}) }

// Abs returns the magnitude of a. That of the least value is right only as unsigned.
func (a Int128) Abs() Int128 { return a.negateIf(a.Hi < 0) }

func (a Int128) negateIf(negative bool) Int128 {
	if negative {
		return a.Neg()
	}
	return a
}

// below compares as unsigned.
func (a Int128) below(b Int128) bool {
	return uint64(a.Hi) < uint64(b.Hi) || a.Hi == b.Hi && a.Lo < b.Lo
}

// FitsPrecision reports whether a has at most the given number of digits.
func (a Int128) FitsPrecision(digits int) bool { return a.Abs().below(powersOfTen[digits]) }

// Digits returns the number of decimal digits in a; none in zero.
func (a Int128) Digits() int {
	digits := 0
	for digits <= MaxPrecision && !a.FitsPrecision(digits) {
		digits++
	}
	return digits
}

// Mul returns a*b, and whether that fits.
func (a Int128) Mul(b Int128) (Int128, bool) {
	if a.IsInt64() && b.IsInt64() {
		return Mul64(int64(a.Lo), int64(b.Lo)), true
	}
	return multiply(a.Abs(), b.Abs()).signed(a.Hi^b.Hi < 0)
}

// QuoRem divides, truncating towards zero. b must not be zero.
func (a Int128) QuoRem(b Int128) (quotient, remainder Int128) {
	n := a.Abs()
	q, r := uint256{n.Lo, uint64(n.Hi)}.divide(b.Abs())
	return Int128{Lo: q[0], Hi: int64(q[1])}.negateIf(a.Hi^b.Hi < 0), r.negateIf(a.Hi < 0)
}

// MulDivRound returns a*b/c with halves rounded away from zero, and whether that
// fits. The product cannot overflow. c must not be zero.
func MulDivRound(a, b, c Int128) (Int128, bool) {
	divisor := c.Abs()
	q, r := multiply(a.Abs(), b.Abs()).divide(divisor)
	if !r.below(divisor.Sub(r)) {
		for i, carry := 0, uint64(1); i < len(q); i++ {
			q[i], carry = bits.Add64(q[i], 0, carry)
		}
	}
	return q.signed(a.Hi^b.Hi^c.Hi < 0)
}

// Rescale converts a decimal between scales, rounding halves away from zero, and
// reports whether the result has at most MaxPrecision digits.
func (a Int128) Rescale(from, to int) (Int128, bool) {
	switch {
	case from-to > MaxPrecision || a == Int128{}:
		return Int128{}, true
	case to-from > MaxPrecision:
		return Int128{}, false
	case to < from:
		return MulDivRound(a, Pow10(0), Pow10(from-to))
	}
	scaled, ok := a.Mul(Pow10(to - from))
	return scaled, ok && scaled.FitsPrecision(MaxPrecision)
}

// Float64 returns the nearest float to a.
func (a Int128) Float64() float64 {
	if a.IsInt64() {
		return float64(int64(a.Lo))
	}
	return a.ScaledFloat64(0)
}

// ScaledFloat64 returns the nearest float to a / 10^scale.
func (a Int128) ScaledFloat64(scale int) float64 {
	if m := a.Abs(); m.Hi == 0 && m.Lo <= 1<<53 && scale <= 22 {
		return float64(int64(a.Lo)) / math.Pow10(scale) // both are exact, so it rounds once
	}
	if m, divisor := a.Abs(), Pow10(scale); divisor.Hi == 0 && m.Hi >= 0 {
		return float64(a.Sign()) * quotientAsFloat(m, divisor.Lo)
	}
	var buf [48]byte
	f, _ := strconv.ParseFloat(string(AppendDecimal(buf[:0], a, scale)), 64)
	return f
}

// quotientAsFloat rounds once: it divides to 63 or 64 bits, and sets the lowest if
// anything was left over.
func quotientAsFloat(m Int128, divisor uint64) float64 {
	hi, lo := uint64(m.Hi), m.Lo
	length := bits.Len64(lo)
	if hi != 0 {
		length = 64 + bits.Len64(hi)
	}
	var lost uint64
	shift := bits.Len64(divisor) + 63 - length
	if shift >= 0 {
		hi, lo = hi<<shift|lo>>max(64-shift, 0)<<max(shift-64, 0), lo<<shift
	} else {
		hi, lo, lost = hi>>-shift, lo>>-shift|hi<<(64+shift), lo<<(64+shift)
	}
	quotient, remainder := bits.Div64(hi, lo, divisor)
	return math.Ldexp(float64(quotient|min(lost|remainder, 1)), -shift)
}

// A uint256 is an intermediate result, least significant word first.
type uint256 [4]uint64

// multiply takes both factors as unsigned.
func multiply(a, b Int128) (p uint256) {
	for i, x := range [...]uint64{a.Lo, uint64(a.Hi)} {
		for j, y := range [...]uint64{b.Lo, uint64(b.Hi)} {
			hi, lo := bits.Mul64(x, y)
			var carry uint64
			p[i+j], carry = bits.Add64(p[i+j], lo, 0)
			p[i+j+1], carry = bits.Add64(p[i+j+1], hi, carry)
			if i+j+2 < len(p) {
				p[i+j+2] += carry
			}
		}
	}
	return p
}

func (n uint256) signed(negative bool) (Int128, bool) {
	return Int128{Lo: n[0], Hi: int64(n[1])}.negateIf(negative), n[3]|n[2]|n[1]>>63 == 0
}

// divide takes d as unsigned. It is Knuth's algorithm D, whose estimate of each
// quotient word is exact for a divisor of two words.
func (n uint256) divide(d Int128) (q uint256, remainder Int128) {
	if d.Hi == 0 {
		var r uint64
		for i := len(n) - 1; i >= 0; i-- {
			if r|n[i] != 0 {
				q[i], r = bits.Div64(r, n[i], d.Lo)
			}
		}
		return q, Int128{Lo: r}
	}
	shift := bits.LeadingZeros64(uint64(d.Hi))
	d1, d0 := uint64(d.Hi)<<shift|d.Lo>>(64-shift), d.Lo<<shift
	r1, r0 := n[3]>>(64-shift), n[3]<<shift|n[2]>>(64-shift)
	for i := 2; i >= 0; i-- {
		next := n[i] << shift
		if i > 0 {
			next |= n[i-1] >> (64 - shift)
		}
		q[i], r1, r0 = divide3by2(r1, r0, next, d1, d0)
	}
	return q, Int128{Lo: r0>>shift | r1<<(64-shift), Hi: int64(r1 >> shift)}
}

// divide3by2 needs the top bit of d1 set, and u2:u1 below d1:d0.
func divide3by2(u2, u1, u0, d1, d0 uint64) (q, r1, r0 uint64) {
	var rest, overflow uint64
	if u2 == d1 {
		q = math.MaxUint64
		rest, overflow = bits.Add64(u1, d1, 0)
	} else {
		q, rest = bits.Div64(u2, u1, d1)
	}
	hi, lo := bits.Mul64(q, d0)
	for overflow == 0 && (hi > rest || hi == rest && lo > u0) {
		q--
		rest, overflow = bits.Add64(rest, d1, 0)
		hi, lo = bits.Mul64(q, d0)
	}
	r0, borrow := bits.Sub64(u0, lo, 0)
	return q, rest - hi - borrow, r0
}
