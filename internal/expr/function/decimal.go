package function

import (
	"math/bits"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// The scales of results that cannot be exact.
const (
	quotientScale      = 16
	leastQuotientScale = 6
	leastRatioScale    = 12 // when the divisor is wide too, as a sum or a count is
	maxProductScale    = 26 // beyond this, a product that may overflow is rounded
	roundedScale       = 18
)

// decimal returns the type with the given digits on each side of the point, or as many as fit.
func decimal(whole, scale int) types.Type {
	return types.Decimal(min(max(whole+scale, 1), types.MaxPrecision), scale)
}

func wholeDigits(t types.Type) int { return int(t.Precision) - int(t.Scale) }

// alignScales brings two decimal arguments to one scale, and returns their digits.
func alignScales(c *Call) (whole, scale int) {
	a, b := c.Args[0], c.Args[1]
	scale = int(max(a.Scale, b.Scale))
	c.Args[0], c.Args[1] = decimal(wholeDigits(a), scale), decimal(wholeDigits(b), scale)
	return max(wholeDigits(a), wholeDigits(b)), scale
}

func typeSum(c *Call) error {
	whole, scale := alignScales(c)
	c.Result = decimal(whole+1, scale)
	return nil
}

func typeProduct(c *Call) error {
	a, b := c.Args[0], c.Args[1]
	scale := int(a.Scale + b.Scale)
	if scale > maxProductScale && a.Precision+b.Precision > types.MaxPrecision {
		scale = int(max(a.Scale, b.Scale, roundedScale))
	}
	c.Result = decimal(wholeDigits(a)+wholeDigits(b), scale)
	return nil
}

func typeQuotient(c *Call) error {
	a, b := c.Args[0], c.Args[1]
	whole, least := wholeDigits(a)+int(b.Scale), leastQuotientScale
	if b.Precision > types.NarrowPrecision {
		least = leastRatioScale
	}
	c.Result = decimal(whole, max(min(quotientScale, types.MaxPrecision-whole), least, int(a.Scale)))
	return nil
}

func typeRemainder(c *Call) error {
	whole, scale := alignScales(c)
	if c.Result = decimal(whole, scale); c.name == "div" {
		c.Result = decimal(whole+scale, 0)
	}
	return nil
}

// resultHasRoom reports whether the result's precision was not cut short by the limit.
func resultHasRoom(c *Call) bool { return c.Result.Precision < types.MaxPrecision }

// decimalArithmetic adds, subtracts or multiplies, in int64 for as long as a batch allows.
func decimalArithmetic(c *Call) Kernel {
	op := c.name[0]
	var left, right integers
	if dropped := int(c.Args[0].Scale+c.Args[1].Scale) - int(c.Result.Scale); op == '*' && dropped > 0 {
		return wideDecimals(c, func(a, b types.Int128) (types.Int128, bool, error) {
			product, ok := types.MulDivRound(a, b, types.Pow10(dropped))
			return product, ok, nil
		})
	}
	return func(out *vector.Vector, in *Input) error {
		a, aNarrow := left.int64s(in.Args[0])
		b, bNarrow := right.int64s(in.Args[1])
		if aNarrow && bNarrow {
			out.ResetNarrow(in.Rows)
			if arithmetic64(op, vector.Values[int64](out), a, b, in.Valid) {
				return nil
			}
		}
		if c.Result.Layout() != types.LayoutInt128 ||
			!arithmetic128(op, reset[types.Int128](out, in), left.int128s(in.Args[0]), right.int128s(in.Args[1]), in.Valid) {
			return outOfRange(c.Result)
		}
		return nil
	}
}

// arithmetic128 reports whether every valid row has at most MaxPrecision digits.
// A sum that wraps has more.
func arithmetic128(op byte, dst, a, b []types.Int128, valid vector.Validity) bool {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		ok := true
		switch op {
		case '+':
			dst[i] = a[i].Add(b[i])
		case '-':
			dst[i] = a[i].Sub(b[i])
		default:
			dst[i], ok = a[i].Mul(b[i])
		}
		if (!ok || !dst[i].FitsPrecision(types.MaxPrecision)) && !valid.IsNull(i) {
			return false
		}
	}
	return true
}

// wideDecimals makes a kernel that works in 128 bits. The result is narrow if it can be.
func wideDecimals(c *Call, f func(a, b types.Int128) (result types.Int128, ok bool, err error)) Kernel {
	var left, right, results integers
	return func(out *vector.Vector, in *Input) error {
		a, b := left.int128s(in.Args[0]), right.int128s(in.Args[1])
		results.widened, results.narrowed = resize(results.widened, in.Rows), resize(results.narrowed, in.Rows)
		narrow := true
		for i := range in.Rows {
			if in.Valid.IsNull(i) {
				continue
			}
			result, ok, err := f(a[i], b[i])
			if err != nil {
				return err
			}
			if !ok || !result.FitsPrecision(types.MaxPrecision) {
				return outOfRange(c.Result)
			}
			results.widened[i], results.narrowed[i], narrow = result, int64(result.Lo), narrow && result.IsInt64()
		}
		if narrow || c.Result.Layout() == types.LayoutInt64 {
			vector.Borrow(out, results.narrowed, nil)
		} else {
			vector.Borrow(out, results.widened, nil)
		}
		return nil
	}
}

func decimalQuotient(c *Call) Kernel {
	shift := int(c.Result.Scale) - int(c.Args[0].Scale) + int(c.Args[1].Scale)
	factor, excess := types.Pow10(min(shift, types.MaxPrecision)), max(shift-types.MaxPrecision, 0)
	general := wideDecimals(c, func(a, b types.Int128) (types.Int128, bool, error) {
		if b == (types.Int128{}) {
			return b, false, errDivisionByZero
		}
		a, scaled := a.Mul(types.Pow10(excess))
		quotient, ok := types.MulDivRound(a, factor, b)
		return quotient, scaled && ok, nil
	})
	if shift > types.NarrowPrecision+1 || c.Result.Layout() != types.LayoutInt128 {
		return general
	}
	var left, right integers
	return func(out *vector.Vector, in *Input) error {
		a, aNarrow := left.int64s(in.Args[0])
		b, bNarrow := right.int64s(in.Args[1])
		if !aNarrow || !bNarrow || !divideNarrow(reset[types.Int128](out, in), a, b, factor.Lo, in.Valid) {
			return general(out, in)
		}
		return nil
	}
}

// divideNarrow sets dst to a*factor/b, rounded, unless it meets a zero divisor.
// A factor of up to 10^19 cannot make it overflow.
func divideNarrow(dst []types.Int128, a, b []int64, factor uint64, valid vector.Validity) bool {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		divisor := uint64(max(b[i], -b[i]))
		if divisor == 0 {
			if valid.IsNull(i) {
				continue
			}
			return false
		}
		hi, lo := bits.Mul64(uint64(max(a[i], -a[i])), factor)
		lo, carry := bits.Add64(lo, divisor/2, 0)
		hi += carry
		quotient := types.Int128{Hi: int64(hi / divisor)}
		if quotient.Lo, _ = bits.Div64(hi%divisor, lo, divisor); a[i]^b[i] < 0 {
			quotient = quotient.Neg()
		}
		dst[i] = quotient
	}
	return true
}

func decimalRemainder(c *Call) Kernel {
	wantsQuotient := c.name == "div"
	return wideDecimals(c, func(a, b types.Int128) (types.Int128, bool, error) {
		if b == (types.Int128{}) {
			return b, false, errDivisionByZero
		}
		quotient, remainder := a.QuoRem(b)
		if wantsQuotient {
			return quotient, true, nil
		}
		return remainder, true, nil
	})
}

func typeSaturated(c *Call) error {
	scale, ok := c.constant(1)
	if !ok || scale.Int() < int64(c.Args[0].Scale) || scale.Int() > types.MaxPrecision {
		return invalid("the scale of %s must be a constant within range", c.name)
	}
	c.Result = types.Decimal(types.MaxPrecision, int(scale.Int()))
	return nil
}

// saturatingRescale gives ±10^38, which is beyond every decimal, for a value that does not fit.
func saturatingRescale(c *Call) Kernel {
	from, to := c.Args[0], c.Result
	return rescale(from, to, "round", perRow(func(_ *Call, a row) (types.Value, error) {
		x, ok := a[0].Int128().Rescale(int(from.Scale), int(to.Scale))
		if !ok {
			x, _ = types.Pow10(types.MaxPrecision).Mul(types.Int128From(int64(a[0].Int128().Sign())))
		}
		return types.Int128Value(x), nil
	})(c))
}
