package function

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

func mathematics() []definition {
	inexact := returns(types.Decimal(types.MaxPrecision, quotientScale))
	const degree = math.Pi / 180
	return []definition{
		def("sqrt |/(double) double", "The square root.", plain(mapping(squareRoot))),
		def("cbrt ||/(double) double", "The cube root.", floatFunc(math.Cbrt)).safe(),
		def("exp(double) double", "e to the power.", plain(mapping(exponential))),
		def("ln(double) double", "The natural logarithm.", plain(mapping(logarithm(math.Log)))),
		def("log log10(double) double", "The logarithm to base 10.", plain(mapping(logarithm(log10)))),
		def("power pow ^(double, double) double", "Raises to a power.", plain(mapping2(power))),
		def("sqrt exp ln log log10(numeric) numeric", "The same, to 16 decimals, with the accuracy of a float.", perRow(throughFloat)).typed(inexact),
		def("log(numeric, numeric) numeric", "The logarithm of the second to the base of the first.", perRow(throughFloat)).typed(inexact),
		def("power pow ^(numeric, numeric) numeric", "Raises to a power: exactly for a whole exponent, up to 16 decimals.", perRow(decimalPower)).typed(typePower),
		def("pi() double", "π.", perRow(func(*Call, row) (types.Value, error) { return types.FloatValue(math.Pi), nil })).safe(),
		def("degrees(double) double", "Radians as degrees.", floatFunc(func(x float64) float64 { return x / degree })),
		def("radians(double) double", "Degrees as radians.", floatFunc(func(x float64) float64 { return x * degree })),
		def("sin cos tan cot asin acos atan(double) double", "Trigonometry in radians.", namedFloatFunc),
		def("sind cosd tand cotd asind acosd atand(double) double", "Trigonometry in degrees.", namedFloatFunc),
		def("atan2 atan2d(double, double) double", "The angle of the point (x, y), given y and x.", angle).safe(),
		def("sinh cosh tanh asinh acosh atanh(double) double", "The hyperbolic functions.", namedFloatFunc),
		def("erf erfc gamma lgamma(double) double", "The error and gamma functions.", namedFloatFunc),
		def("gcd lcm(anyint, anyint) anyint", "The greatest common divisor, or the least common multiple.", perRow(divisors)),
		def("factorial(bigint) numeric", "n!, up to 33!.", perRow(factorial)).typed(returns(types.Decimal(types.MaxPrecision, 0))),
		def("width_bucket(double, double, double, integer) integer", "Which of n equal buckets between two bounds holds a value.", perRow(widthBucket)),
		def("width_bucket(T, T[]) integer", "Which bucket holds a value, given their sorted lower bounds.", perRow(thresholdBucket)),
		def("random() double", "A random number from 0 up to 1.", perRow(randomFraction)).with(Volatile).safe(),
		def("random(anyint, anyint) anyint", "A random integer between two bounds, both included.", perRow(randomInteger)).with(Volatile),
		def("random_normal(double?, double?) double", "A normally distributed number, given the mean and standard deviation.", perRow(randomNormal)).
			with(Volatile).safe(),
	}
}

func bitwise() []definition {
	return []definition{
		def("& | #(anyint, anyint) anyint", "Bitwise AND, OR and exclusive OR.", bitOperator).safe(),
		def("~(anyint) anyint", "Bitwise NOT.", perRow(func(_ *Call, a row) (types.Value, error) { return integer(^a[0].Int()) })).safe(),
		def("<< >>(anyint, integer) anyint", "Shifts the bits.", perRow(shiftBits)).safe(),
	}
}

func bitOperator(c *Call) Kernel {
	if c.Result.Kind == types.KindInt64 {
		return combineBits[int64](c.name[0])
	}
	return combineBits[int32](c.name[0])
}

func combineBits[T int32 | int64](op byte) Kernel {
	return mapping2(func(a, b T) (T, error) {
		switch op {
		case '&':
			return a & b, nil
		case '|':
			return a | b, nil
		}
		return a ^ b, nil
	})
}

func shiftBits(c *Call, a row) (types.Value, error) {
	width := integerBits(c.Result)
	count := a.int(1) & (max(width, 32) - 1)
	if c.name == ">>" {
		return integer(a[0].Int() >> count)
	}
	return integer(a[0].Int() << count << (64 - width) >> (64 - width))
}

var errInputRange = sqlerr.New(sqlerr.NumericOutOfRange, "input is out of range")

// floatFunc makes the kernel of f, for which a number that gives NaN is out of range.
func floatFunc(f func(float64) float64) builder {
	return plain(mapping(func(x float64) (float64, error) {
		y := f(x)
		if math.IsNaN(y) && !math.IsNaN(x) {
			return 0, errInputRange
		}
		return y, nil
	}))
}

func namedFloatFunc(c *Call) Kernel {
	inDegrees := func(f func(float64) float64) func(float64) float64 {
		return func(x float64) float64 { return snap(f(x)*180/math.Pi, 15) }
	}
	sind := func(x float64) float64 { return snap(math.Sin(math.Mod(x, 360)*math.Pi/180), 0.5) }
	return floatFunc(map[string]func(float64) float64{
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "cot": func(x float64) float64 { return 1 / math.Tan(x) },
		"asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sind": sind, "cosd": func(x float64) float64 { return sind(90 - x) },
		"tand":  func(x float64) float64 { return snap(sind(x)/sind(90-x), 1) },
		"cotd":  func(x float64) float64 { return snap(sind(90-x)/sind(x), 1) },
		"asind": inDegrees(math.Asin), "acosd": inDegrees(math.Acos), "atand": inDegrees(math.Atan),
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh, "asinh": math.Asinh, "acosh": math.Acosh, "atanh": math.Atanh,
		"erf": math.Erf, "erfc": math.Erfc, "gamma": math.Gamma,
		"lgamma": func(x float64) float64 {
			y, _ := math.Lgamma(x)
			return y
		},
	}[c.name])(c)
}

// snap moves x to a multiple of step that only rounding error keeps it from.
func snap(x, step float64) float64 {
	if near := math.Round(x/step) * step; math.Abs(x-near) < 1e-15*max(math.Abs(near), 0.25) {
		return near + 0
	}
	return x
}

func angle(c *Call) Kernel {
	if c.name == "atan2d" {
		return mapping2(func(y, x float64) (float64, error) { return snap(math.Atan2(y, x)*180/math.Pi, 15), nil })
	}
	return mapping2(func(y, x float64) (float64, error) { return math.Atan2(y, x), nil })
}

func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); math.Abs(whole) < 309 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func squareRoot(x float64) (float64, error) {
	if x < 0 {
		return 0, sqlerr.New(sqlerr.InvalidPowerArgument, "cannot take square root of a negative number")
	}
	return math.Sqrt(x), nil
}

func exponential(x float64) (float64, error) {
	y := math.Exp(x)
	if math.IsInf(x, 0) {
		return y, nil
	}
	return y, checkFloat('*', 1, 1, y)
}

func logarithm(f func(float64) float64) func(float64) (float64, error) {
	return func(x float64) (float64, error) {
		switch {
		case x == 0:
			return 0, sqlerr.New(sqlerr.InvalidLogarithmArgument, "cannot take logarithm of zero")
		case x < 0:
			return 0, sqlerr.New(sqlerr.InvalidLogarithmArgument, "cannot take logarithm of a negative number")
		}
		return f(x), nil
	}
}

func power(x, y float64) (float64, error) {
	switch result := math.Pow(x, y); {
	case x == 0 && y < 0:
		return 0, sqlerr.New(sqlerr.InvalidPowerArgument, "zero raised to a negative power is undefined")
	case x < 0 && y != math.Floor(y) && !math.IsNaN(y):
		return 0, sqlerr.New(sqlerr.InvalidPowerArgument, "a negative number raised to a non-integer power yields a complex result")
	case math.IsInf(x, 0) || math.IsInf(y, 0):
		return result, nil
	default:
		return result, checkFloat('*', x, 1, result)
	}
}

// throughFloat computes a function of decimals in floating point.
func throughFloat(c *Call, a row) (types.Value, error) {
	arg := func(i int) float64 { return a[i].Int128().ScaledFloat64(int(c.Args[i].Scale)) }
	var y float64
	var err error
	switch x := arg(0); {
	case c.name == "sqrt":
		y, err = squareRoot(x)
	case c.name == "exp":
		y, err = exponential(max(x, -700))
	case c.name == "ln":
		y, err = logarithm(math.Log)(x)
	case len(a) == 1:
		y, err = logarithm(log10)(x)
	case c.name != "log":
		y, err = power(x, arg(1))
	case x == 1:
		err = errDivisionByZero
	default:
		_, err = logarithm(math.Log)(min(x, arg(1)))
		y = math.Log(arg(1)) / math.Log(x)
	}
	if err != nil {
		return types.Null, err
	}
	return types.Parse(c.Result, strconv.FormatFloat(snap(y, 1), 'e', -1, 64), nil)
}

func typePower(c *Call) error {
	scale := quotientScale
	if n, ok := c.constant(1); ok && c.Args[1].Scale == 0 && n.Int128().FitsPrecision(3) && n.Int() >= 0 {
		scale = min(int(c.Args[0].Scale)*int(n.Int()), scale)
	}
	c.Result = types.Decimal(types.MaxPrecision, scale)
	return nil
}

func decimalPower(c *Call, a row) (types.Value, error) {
	n, fraction := a[1].Int128().QuoRem(types.Pow10(int(c.Args[1].Scale)))
	if fraction.Sign() != 0 || !n.FitsPrecision(3) || a[0].Int128().Sign() == 0 {
		return throughFloat(c, a)
	}
	base, _ := new(big.Rat).SetString(types.Format(c.Args[0], a[0], nil))
	if n.Sign() < 0 {
		base.Inv(base)
	}
	exponent := new(big.Int).SetUint64(n.Abs().Lo)
	base.SetFrac(new(big.Int).Exp(base.Num(), exponent, nil), new(big.Int).Exp(base.Denom(), exponent, nil))
	return types.Parse(c.Result, base.FloatString(int(c.Result.Scale)), nil)
}

func divisors(c *Call, a row) (types.Value, error) {
	x, y := a[0].Int128().Abs().Lo, a[1].Int128().Abs().Lo
	gcd := x
	for rest := y; rest != 0; {
		gcd, rest = rest, gcd%rest
	}
	if c.name == "gcd" || gcd == 0 {
		return exact(c.Result, types.Int128{Lo: gcd}, true)
	}
	lcm, ok := types.Int128{Lo: x / gcd}.Mul(types.Int128{Lo: y})
	return exact(c.Result, lcm, ok)
}

func factorial(c *Call, a row) (types.Value, error) {
	if a[0].Int() < 0 {
		return types.Null, sqlerr.New(sqlerr.NumericOutOfRange, "factorial of a negative number is undefined")
	}
	product, ok := types.Int128From(1), true
	for n := int64(2); ok && n <= a[0].Int(); n++ {
		product, ok = product.Mul(types.Int128From(n))
	}
	return exact(c.Result, product, ok)
}

func widthBucket(c *Call, a row) (types.Value, error) {
	x, low, high, count := a[0].Float(), a[1].Float(), a[2].Float(), a[3].Int()
	if count <= 0 || low == high || math.IsNaN(x+low*0+high*0) {
		return types.Null, sqlerr.New(sqlerr.InvalidBucketArgument, "width_bucket needs a count above zero, two different finite bounds, and no NaN")
	}
	if low > high {
		x, low, high = -x, -low, -high
	}
	switch {
	case x < low:
		return integer(0)
	case x >= high:
		return exact(c.Result, types.Int128From(count+1), true)
	}
	return integer(min(int64(snap(float64(count)*(x/2-low/2)/(high/2-low/2), 1)), count-1) + 1)
}

func thresholdBucket(c *Call, a row) (types.Value, error) {
	bounds := c.elements(a, 1)
	if slices.Contains(bounds, types.Null) {
		return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "thresholds array must not contain NULLs")
	}
	above := slices.IndexFunc(bounds, func(bound types.Value) bool { return types.Compare(c.Args[0], a[0], bound) < 0 })
	if above < 0 {
		above = len(bounds)
	}
	return integer(above)
}

func randomFraction(*Call, row) (types.Value, error) { return types.FloatValue(rand.Float64()), nil }

func randomInteger(_ *Call, a row) (types.Value, error) {
	low, high := a[0].Int(), a[1].Int()
	if low > high {
		return types.Null, invalid("lower bound must be less than or equal to upper bound")
	}
	if choices := uint64(high-low) + 1; choices != 0 {
		return integer(low + int64(rand.Uint64N(choices)))
	}
	return integer(int64(rand.Uint64()))
}

func randomNormal(_ *Call, a row) (types.Value, error) {
	parameters := [...]float64{0, 1}
	for i, v := range a {
		parameters[i] = v.Float()
	}
	return types.FloatValue(parameters[0] + parameters[1]*rand.NormFloat64()), nil
}
