package function

import (
	"math"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// CastKernel returns the kernel of a cast, or an error if there is no such cast.
func CastKernel(from, to types.Type, s Session) (Kernel, error) {
	convert, err := Converter(from, to, s)
	if err != nil {
		return nil, err
	}
	c := &Call{Session: s, Args: []types.Type{from}, Result: to}
	general := perRow(func(_ *Call, a row) (types.Value, error) { return convert(a[0]) })(c)
	switch {
	case keepsBits(from, to, s):
		return relabel, nil
	case isText(to):
		return appending(func(dst []byte, _ *Call, a row) ([]byte, error) { return s.appendAsText(dst, from, a[0]), nil })(c), nil
	case isText(from):
		return parsing(to, s), nil
	case from.IsFloat() && to.IsInteger():
		return toInteger(general), nil
	case from.IsFloat() && to.Kind == types.KindDecimal:
		return toDecimal(from, to, general), nil
	case isExact(from) && isExact(to):
		return rescale(from, to, "round", general), nil
	case isExact(from) && to.Kind == types.KindFloat64:
		return toFloat(int(from.Scale), general), nil
	case from.Kind == types.KindDate && to.IsDateOrTimestamp() && (to.Kind == types.KindTimestamp || s.isUTC()):
		return mapping(func(days int32) (int64, error) { return midnight(int64(days)) }), nil
	case to.Kind == types.KindDate && from.IsDateOrTimestamp() && (from.Kind == types.KindTimestamp || s.isUTC()):
		return mapping(func(micros int64) (int32, error) { return int32(dateOf(micros)), nil }), nil
	}
	return general, nil
}

// keepsBits reports whether a cast changes only the type.
func keepsBits(from, to types.Type, s Session) bool {
	switch {
	case from.Equal(to), isText(to) && (isText(from) || from.Kind == types.KindJSON):
		return true
	case from.IsFloat():
		return to.Kind == types.KindFloat64
	case isExact(from) && isExact(to):
		return from.Scale == to.Scale && CastIsSafe(from, to) && (from.Layout() == types.LayoutInt32) == (to.Layout() == types.LayoutInt32)
	}
	return from.IsDateOrTimestamp() && to.IsDateOrTimestamp() && from.Layout() == to.Layout() && s.isUTC()
}

// relabel makes out borrow the first argument's values.
func relabel(out *vector.Vector, in *Input) error {
	out.Slice(in.Args[0].Dense(), 0, in.Rows)
	return nil
}

// parsing reads text as another type.
func parsing(to types.Type, s Session) Kernel {
	return func(out *vector.Vector, in *Input) error {
		strs := flat[vector.String](in, 0)
		out.Reset(in.Rows)
		for i := range strs {
			if in.Valid.IsNull(i) {
				continue
			}
			v, err := s.parse(to, strs[i].Str())
			if err != nil {
				return err
			}
			if to.Kind == types.KindJSON { // which is the same bytes
				vector.Values[vector.String](out)[i] = strs[i]
			} else {
				out.SetValue(i, v)
			}
		}
		return nil
	}
}

// toInteger rounds floats, and leaves to general a batch in which one is beyond a bigint.
func toInteger(general Kernel) Kernel {
	var rounded []int64
	return func(out *vector.Vector, in *Input) error {
		rounded = resize(rounded, in.Rows)
		for i, f := range flat[float64](in, 0) {
			if rounded[i] = int64(math.RoundToEven(f)); !(math.Abs(f) < 1<<62) && !in.Valid.IsNull(i) {
				return general(out, in)
			}
		}
		if out.Type().Layout() == types.LayoutInt32 {
			return narrowIntegers(out, rounded, in)
		}
		vector.Borrow(out, rounded, nil)
		return nil
	}
}

// toDecimal rounds floats straight to the scale, unless one is so near a half that rounding it
// first to its sure digits could matter. It leaves to general a batch with a result beyond an int64.
func toDecimal(from, to types.Type, general Kernel) Kernel {
	factor, limit, doubt := math.Pow10(int(to.Scale)), math.Pow10(int(to.Precision)), math.Pow10(1-sureDigits(from))
	var unscaled []int64
	return func(out *vector.Vector, in *Input) error {
		unscaled = resize(unscaled, in.Rows)
		for i, f := range flat[float64](in, 0) {
			scaled := f * factor
			rounded := math.RoundToEven(scaled)
			if math.Abs(scaled-rounded)+math.Abs(scaled)*doubt < 0.5 && math.Abs(rounded) < limit {
				unscaled[i] = int64(rounded)
				continue
			}
			if unscaled[i] = 0; in.Valid.IsNull(i) {
				continue
			}
			v, err := convertNumber(from, to, types.FloatValue(f))
			if err != nil || !v.Int128().IsInt64() {
				return general(out, in)
			}
			unscaled[i] = v.Int()
		}
		vector.Borrow(out, unscaled, nil)
		return nil
	}
}

func toFloat(scale int, general Kernel) Kernel {
	const exactBits = 53 // of a float64, which with an exact power make the division round once
	if scale > exactPowers {
		return general
	}
	var source integers
	divisor := math.Pow10(scale)
	return func(out *vector.Vector, in *Input) error {
		values, ok := source.int64s(in.Args[0])
		results := reset[float64](out, in)
		if !ok {
			for i, x := range flat[types.Int128](in, 0) {
				results[i] = x.ScaledFloat64(scale)
			}
			return nil
		}
		if scale == 0 {
			for i, x := range values[:len(results)] {
				results[i] = float64(x)
			}
			return nil
		}
		for i, x := range values[:len(results)] {
			if results[i] = float64(x) / divisor; uint64(x+1<<exactBits) > 2<<exactBits {
				results[i] = types.Int128From(x).ScaledFloat64(scale)
			}
		}
		return nil
	}
}
