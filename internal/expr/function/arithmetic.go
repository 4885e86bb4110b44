package function

import (
	"math"

	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func arithmetic() []definition {
	return []definition{
		def("+ - *(anyint, anyint) anyint", "Adds, subtracts or multiplies. Overflow is an error.", integerArithmetic),
		def("/ % mod(anyint, anyint) anyint", "The quotient, truncated towards zero, or the remainder.", integerDivision).safeIf(hasPlainDivisor),
		def("+ - * /(anyfloat, anyfloat) anyfloat", "Arithmetic in floating point.", floatArithmetic),
		def("+ -(numeric, numeric) numeric", "Exact, at the larger scale.", decimalArithmetic).typed(typeSum).safeIf(resultHasRoom),
		def("*(numeric, numeric) numeric", "Exact, at the sum of the scales.", decimalArithmetic).typed(typeProduct).safeIf(resultHasRoom),
		def("/(numeric, numeric) numeric", "The quotient, rounded as described above.", decimalQuotient).typed(typeQuotient),
		def("% mod(numeric, numeric) numeric", "The remainder.", decimalRemainder).typed(typeRemainder),
		def("div(numeric, numeric) numeric", "The quotient, truncated towards zero.", decimalRemainder).typed(typeRemainder),
		def("- @ abs(anyint) anyint", "The negation, or the magnitude.", integerSign),
		def("- @ abs(anyfloat) anyfloat", "The negation, or the magnitude.", floatSign).safe(),
		def("- @ abs(numeric) numeric", "The negation, or the magnitude.", integerSign).safe(),
		def("+(anyint) anyint", "The number itself.", plain(relabel)).safe(),
		def("+(anyfloat) anyfloat", "The number itself.", plain(relabel)).safe(),
		def("+(numeric) numeric", "The number itself.", plain(relabel)).safe(),
		def("saturating_rescale(numeric, integer) numeric", "", saturatingRescale).typed(typeSaturated).safe(),
	}
}

var (
	errDivisionByZero = sqlerr.New(sqlerr.DivisionByZero, "division by zero")
	errFloatOverflow  = sqlerr.New(sqlerr.NumericOutOfRange, "value out of range: overflow")
	errFloatUnderflow = sqlerr.New(sqlerr.NumericOutOfRange, "value out of range: underflow")
)

func outOfRange(t types.Type) error {
	if t.Kind == types.KindDecimal {
		return types.NumericOverflow(t)
	}
	return sqlerr.New(sqlerr.NumericOutOfRange, "%s out of range", t)
}

// integerBits returns the width of an integer type.
func integerBits(t types.Type) int { return 16 << (t.Kind - types.KindInt16) }

// fits reports whether an integer or decimal type holds x.
func fits(t types.Type, x types.Int128) bool {
	if t.Kind == types.KindDecimal {
		return x.FitsPrecision(int(t.Precision))
	}
	return x.IsInt64() && int64(x.Lo)>>(integerBits(t)-1) == x.Hi
}

// exact returns x as a value of an integer or decimal type, if ok and if it fits.
func exact(t types.Type, x types.Int128, ok bool) (types.Value, error) {
	if !ok || !fits(t, x) {
		return types.Null, outOfRange(t)
	}
	return types.Int128Value(x), nil
}

func integerArithmetic(c *Call) Kernel {
	op := c.name[0]
	if c.Result.Kind == types.KindInt64 {
		return func(out *vector.Vector, in *Input) error {
			if !arithmetic64(op, reset[int64](out, in), flat[int64](in, 0), flat[int64](in, 1), in.Valid) {
				return outOfRange(c.Result)
			}
			return nil
		}
	}
	var left, right integers
	var wide []int64
	return func(out *vector.Vector, in *Input) error {
		a, _ := left.int64s(in.Args[0])
		b, _ := right.int64s(in.Args[1])
		wide = resize(wide, in.Rows)
		arithmetic64(op, wide, a, b, nil)
		return narrowIntegers(out, wide, in)
	}
}

// narrowIntegers makes values the rows of out, a smallint or integer vector.
func narrowIntegers(out *vector.Vector, values []int64, in *Input) error {
	results, width := reset[int32](out, in), integerBits(out.Type())
	var biased int64
	bias := int64(1) << (width - 1)
	for i, x := range values[:len(results)] {
		results[i] = int32(x)
		biased |= x + bias
	}
	if biased>>width == 0 {
		return nil
	}
	for i, x := range values {
		if (x+bias)>>width != 0 && !in.Valid.IsNull(i) {
			return outOfRange(out.Type())
		}
	}
	return nil
}

// arithmetic64 adds, subtracts or multiplies, and reports whether every valid row fits.
func arithmetic64(op byte, dst, a, b []int64, valid vector.Validity) bool {
	if op == '+' && simd.Add64(dst, a, b) || op == '-' && simd.Subtract64(dst, a, b) || op == '*' && simd.MultiplySmall(dst, a, b) {
		return true
	}
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		var result types.Int128
		switch op {
		case '*':
			result = types.Mul64(a[i], b[i])
		case '+':
			result = types.Int128From(a[i]).Add(types.Int128From(b[i]))
		default:
			result = types.Int128From(a[i]).Sub(types.Int128From(b[i]))
		}
		if dst[i] = int64(result.Lo); !result.IsInt64() && !valid.IsNull(i) {
			return false
		}
	}
	return true
}

func hasPlainDivisor(c *Call) bool {
	divisor, ok := c.constant(1)
	return ok && divisor.Int() > 0
}

func integerDivision(c *Call) Kernel {
	if c.Result.Kind == types.KindInt64 {
		return divideIntegers[int64](c)
	}
	return divideIntegers[int32](c)
}

func divideIntegers[T int32 | int64](c *Call) Kernel {
	least, remainder := T(-1)<<(integerBits(c.Result)-1), c.name != "/"
	return func(out *vector.Vector, in *Input) error {
		results, a, b := reset[T](out, in), flat[T](in, 0), flat[T](in, 1)
		for i := range results {
			switch x, y := a[i], b[i]; {
			case y == 0 || y == -1 && x == least && !remainder:
				if in.Valid.IsNull(i) {
					continue
				}
				if y == 0 {
					return errDivisionByZero
				}
				return outOfRange(c.Result)
			case remainder:
				results[i] = x % y
			default:
				results[i] = x / y
			}
		}
		return nil
	}
}

func integerSign(c *Call) Kernel {
	negate := c.name == "-"
	slow := perRow(func(c *Call, a row) (types.Value, error) {
		if negate {
			return exact(c.Result, a[0].Int128().Neg(), true)
		}
		return exact(c.Result, a[0].Int128().Abs(), true)
	})(c)
	var source integers
	var signed []int64
	return func(out *vector.Vector, in *Input) error {
		values, ok := source.int64s(in.Args[0])
		signed = resize(signed, len(values))
		for i, x := range values {
			if signed[i] = -x; !negate {
				signed[i] = max(x, -x)
			}
			ok = ok && x != math.MinInt64
		}
		switch {
		case !ok:
			return slow(out, in)
		case c.Result.Layout() == types.LayoutInt32:
			return narrowIntegers(out, signed, in)
		}
		vector.Borrow(out, signed, nil)
		return nil
	}
}

func floatSign(c *Call) Kernel {
	if c.name == "-" {
		return mapping(func(x float64) (float64, error) { return -x, nil })
	}
	return mapping(func(x float64) (float64, error) { return math.Abs(x), nil })
}

func floatArithmetic(c *Call) Kernel {
	op, single := c.name[0], c.Result.Kind == types.KindFloat32
	return func(out *vector.Vector, in *Input) error {
		results, a, b := reset[float64](out, in), flat[float64](in, 0), flat[float64](in, 1)
		floatLoop(op, results, a, b)
		for i, r := range results {
			if single {
				r = float64(float32(r))
				results[i] = r
			}
			// Only zero, the infinities and NaN can be the result of an error.
			if math.Float64bits(r)<<1-1 >= 0x7ff<<53-1 && !in.Valid.IsNull(i) {
				if err := checkFloat(op, a[i], b[i], r); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func floatLoop(op byte, dst, a, b []float64) {
	a, b = a[:len(dst)], b[:len(dst)]
	switch op {
	case '+':
		for i := range dst {
			dst[i] = a[i] + b[i]
		}
	case '-':
		for i := range dst {
			dst[i] = a[i] - b[i]
		}
	case '*':
		for i := range dst {
			dst[i] = a[i] * b[i]
		}
	default:
		for i := range dst {
			dst[i] = a[i] / b[i]
		}
	}
}

func checkFloat(op byte, a, b, result float64) error {
	switch {
	case op == '/' && b == 0 && !math.IsNaN(a):
		return errDivisionByZero
	case math.IsInf(result, 0) && !math.IsInf(a, 0) && !math.IsInf(b, 0):
		return errFloatOverflow
	case result == 0 && a != 0 && (op == '*' && b != 0 || op == '/' && !math.IsInf(b, 0)):
		return errFloatUnderflow
	}
	return nil
}
