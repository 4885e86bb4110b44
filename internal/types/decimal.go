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
	q, r := widen(a.Abs()).divide(b.Abs())
	return Int128{Lo: q.w0, Hi: int64(q.w1)}.negateIf(a.Hi^b.Hi < 0), r.negateIf(a.Hi < 0)
}

// MulDivRound returns a*b/c with halves rounded away from zero, and whether that
// fits. The product cannot overflow. c must not be zero.
func MulDivRound(a, b, c Int128) (Int128, bool) {
	divisor := c.Abs()
	q, r := multiply(a.Abs(), b.Abs()).divide(divisor)
	rest := divisor.Sub(r)
	_, borrow := bits.Sub64(r.Lo, rest.Lo, 0)
	_, borrow = bits.Sub64(uint64(r.Hi), uint64(rest.Hi), borrow)
	return q.plus(1 - borrow).signed(a.Hi^b.Hi^c.Hi < 0)
}

// Rescale converts a decimal between scales, rounding halves away from zero, and
// reports whether the result has at most MaxPrecision digits.
func (a Int128) Rescale(from, to int) (Int128, bool) {
	switch {
	case from-to > MaxPrecision || a == Int128{}:
		return Int128{}, true
	case to == from:
		return a, a.FitsPrecision(MaxPrecision)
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

// A uint256 is an intermediate result, least significant word first. Unlike an array, it stays in registers.
type uint256 struct{ w0, w1, w2, w3 uint64 }

// widen takes a as unsigned.
func widen(a Int128) uint256 { return uint256{w0: a.Lo, w1: uint64(a.Hi)} }

// multiply takes both factors as unsigned.
func multiply(a, b Int128) (p uint256) {
	p.w1, p.w0 = bits.Mul64(a.Lo, b.Lo)
	p.w3, p.w2 = bits.Mul64(uint64(a.Hi), uint64(b.Hi))
	return p.plusMiddle(a.Lo, uint64(b.Hi)).plusMiddle(uint64(a.Hi), b.Lo)
}

// plusMiddle adds x*y, shifted up by one word.
func (n uint256) plusMiddle(x, y uint64) uint256 {
	hi, lo := bits.Mul64(x, y)
	n.w1, lo = bits.Add64(n.w1, lo, 0)
	n.w2, lo = bits.Add64(n.w2, hi, lo)
	n.w3 += lo
	return n
}

func (n uint256) plus(x uint64) uint256 {
	n.w0, x = bits.Add64(n.w0, x, 0)
	n.w1, x = bits.Add64(n.w1, 0, x)
	n.w2, x = bits.Add64(n.w2, 0, x)
	n.w3 += x
	return n
}

func (n uint256) signed(negative bool) (Int128, bool) {
	return Int128{Lo: n.w0, Hi: int64(n.w1)}.negateIf(negative), n.w3|n.w2|n.w1>>63 == 0
}

// divide takes d as unsigned. It is Knuth's algorithm D, whose estimate of each
// quotient word is exact for a divisor of two words.
func (n uint256) divide(d Int128) (q uint256, remainder Int128) {
	if d.Hi == 0 {
		var r uint64
		q.w3, r = divide2by1(0, n.w3, d.Lo)
		q.w2, r = divide2by1(r, n.w2, d.Lo)
		q.w1, r = divide2by1(r, n.w1, d.Lo)
		q.w0, r = bits.Div64(r, n.w0, d.Lo)
		return q, Int128{Lo: r}
	}
	shift := bits.LeadingZeros64(uint64(d.Hi))
	d1, d0 := uint64(d.Hi)<<shift|d.Lo>>(64-shift), d.Lo<<shift
	r1, r0 := n.w3>>(64-shift), n.w3<<shift|n.w2>>(64-shift)
	q.w2, r1, r0 = divide3by2(r1, r0, n.w2<<shift|n.w1>>(64-shift), d1, d0)
	q.w1, r1, r0 = divide3by2(r1, r0, n.w1<<shift|n.w0>>(64-shift), d1, d0)
	q.w0, r1, r0 = divide3by2(r1, r0, n.w0<<shift, d1, d0)
	return q, Int128{Lo: r0>>shift | r1<<(64-shift), Hi: int64(r1 >> shift)}
}

// divide2by1 is bits.Div64, without the instruction's cost if the quotient is zero.
func divide2by1(u1, u0, d uint64) (q, r uint64) {
	if u1 == 0 && u0 < d {
		return 0, u0
	}
	return bits.Div64(u1, u0, d)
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
