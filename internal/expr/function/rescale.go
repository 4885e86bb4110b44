package function

import (
	"math"

	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// rescale converts between integers and decimals, rounding as the named function does. It
// leaves to general any batch with a result beyond an int64.
func rescale(from, to types.Type, rounding string, general Kernel) Kernel {
	shift := int(to.Scale) - int(from.Scale)
	if max(shift, -shift) > types.NarrowPrecision {
		return general
	}
	factor, limit := int64(types.Pow10(max(shift, -shift)).Lo), int64(math.MaxInt64)
	if to.Kind == types.KindDecimal && to.Precision <= types.NarrowPrecision {
		limit = int64(types.Pow10(int(to.Precision)).Lo) - 1
	}
	down := newDropper(rounding, max(-shift, 0))
	var source integers
	var scaled []int64
	return func(out *vector.Vector, in *Input) error {
		values, ok := source.int64s(in.Args[0])
		if shift < 0 {
			scaled = resize(scaled, in.Rows)
			values, ok = scaled, down.dropAll(scaled, in.Args[0].Dense()) && withinLimit(scaled, limit)
		} else if ok && (shift != 0 || limit != math.MaxInt64) {
			scaled = resize(scaled, len(values))
			values, ok = scaled, scaleUp(scaled, values, factor, limit)
		}
		switch {
		case !ok:
			return general(out, in)
		case to.Layout() == types.LayoutInt32:
			return narrowIntegers(out, values, in)
		}
		vector.Borrow(out, values, nil)
		return nil
	}
}

// scaleUp multiplies, and reports whether no result exceeds limit in magnitude.
func scaleUp(dst, src []int64, factor, limit int64) bool {
	limit /= factor
	var outside int64
	for i, x := range src[:len(dst)] {
		dst[i] = x * factor
		outside |= (limit - x) | (limit + x)
	}
	return outside >= 0 || limit > math.MaxInt64/2 && withinLimit(src, limit)
}

func withinLimit(values []int64, limit int64) bool {
	for _, x := range values {
		if x > limit || x < -limit {
			return false
		}
	}
	return true
}

// A dropper is dropDigits for a batch.
type dropper struct {
	name    string
	digits  int
	divisor int64
	// A remainder of up or more rounds up, and one of down or less rounds down.
	up, down int64
}

func newDropper(name string, digits int) dropper {
	divisor := int64(types.Pow10(digits).Lo)
	d := dropper{name: name, digits: digits, divisor: divisor, up: divisor, down: -divisor}
	switch name {
	case "round":
		d.up, d.down = divisor/2, -divisor/2
	case "ceil", "ceiling":
		d.up = 1
	case "floor":
		d.down = -1
	}
	return d
}

func (d *dropper) drop(x int64) int64 {
	quotient, remainder := x/d.divisor, x%d.divisor
	return quotient + int64(simd.Bit(remainder >= d.up)) - int64(simd.Bit(remainder <= d.down))
}

// dropAll reports whether every result fits in an int64.
func (d *dropper) dropAll(dst []int64, src *vector.Vector) bool {
	if src.Layout() == types.LayoutInt64 {
		for i, x := range vector.Values[int64](src)[:len(dst)] {
			dst[i] = d.drop(x)
		}
		return true
	}
	for i, x := range vector.Values[types.Int128](src)[:len(dst)] {
		if x.IsInt64() {
			dst[i] = d.drop(int64(x.Lo))
			continue
		}
		if x = dropDigits(d.name, x, d.digits); !x.IsInt64() {
			return false
		}
		dst[i] = int64(x.Lo)
	}
	return true
}
