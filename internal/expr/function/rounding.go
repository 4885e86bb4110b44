package function

import (
	"math"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/types"
)

func rounding() []definition {
	return []definition{
		def("round(double) double", "The nearest whole number; halves go to the even one.", floatFunc(math.RoundToEven)).safe(),
		def("trunc(double) double", "The whole part.", floatFunc(math.Trunc)).safe(),
		def("ceil ceiling(double) double", "Rounds up.", floatFunc(math.Ceil)).safe(),
		def("floor(double) double", "Rounds down.", floatFunc(math.Floor)).safe(),
		def("round(numeric, integer?) numeric", "Rounds to some decimals, or none; halves go away from zero.", roundDecimal).
			typed(typeRounded).safeIf(resultHasRoom),
		def("trunc(numeric, integer?) numeric", "Drops all but some decimals, or all.", roundDecimal).typed(typeRounded).safeIf(resultHasRoom),
		def("ceil ceiling floor(numeric) numeric", "Rounds up, or down.", roundDecimal).typed(typeRounded).safeIf(resultHasRoom),
		def("round trunc(bigint, integer) numeric", "", roundDecimal).typed(typeRounded),
		def("round trunc(double, integer) double", "As for numeric. PostgreSQL lacks these two.", roundFloats),
		def("sign(double) double", "-1, 0 or 1.", floatFunc(floatSignum)).safe(),
		def("sign(numeric) numeric", "-1, 0 or 1.", perRow(decimalSignum)).typed(returns(types.Decimal(1, 0))).safe(),
		def("scale min_scale(numeric) integer", "The number of decimals, or of those that matter.", perRow(scaleOf)).safe(),
		def("trim_scale(numeric) numeric", "The number itself: a column has one scale.", plain(relabel)).safe(),
		def("numeric(any) numeric", "`x::numeric`, which keeps the scale of an integer, a numeric or a literal.", plain(relabel)).typed(typeBareNumeric).safe(),
	}
}

func returns(t types.Type) func(*Call) error {
	return func(c *Call) error {
		c.Result = t
		return nil
	}
}

func typeBareNumeric(c *Call) error {
	t := c.Args[0]
	if c.Result = types.Numeric; isExact(t) || isText(t) {
		c.Result = decimalFor(t, c.constants[0])
	}
	c.Args[0] = c.Result
	return nil
}

func typeRounded(c *Call) error {
	t, scale := decimalFor(c.Args[0], c.constants[0]), 0
	if decimals, ok := c.constant(1); ok {
		scale = int(min(max(decimals.Int(), 0), int64(types.MaxPrecision-wholeDigits(t))))
	} else if len(c.Args) > 1 {
		scale = int(t.Scale)
	}
	c.Args[0], c.Result = t, decimal(wholeDigits(t)+1, scale)
	return nil
}

func roundDecimal(c *Call) Kernel {
	from := int(c.Args[0].Scale)
	general := perRow(func(c *Call, a row) (types.Value, error) {
		kept := min(a.intOr(1, 0), from)
		x, ok := dropDigits(c.name, a[0].Int128(), from-kept).Rescale(kept, int(c.Result.Scale))
		return exact(c.Result, x, ok)
	})(c)
	if decimals, ok := c.constant(1); len(c.Args) == 1 || ok && decimals.Int() >= 0 {
		return rescale(c.Args[0], c.Result, c.name, general)
	}
	return general
}

// dropDigits divides x by 10^n, and rounds as the named function does.
func dropDigits(name string, x types.Int128, n int) types.Int128 {
	if name == "round" || n > types.MaxPrecision {
		rounded, _ := x.Rescale(n, 0)
		return rounded
	}
	quotient, remainder := x.QuoRem(types.Pow10(n))
	if side := remainder.Sign(); name != "trunc" && (side < 0) == (name == "floor") {
		return quotient.Add(types.Int128From(int64(side)))
	}
	return quotient
}

func roundFloats(c *Call) Kernel {
	truncates := c.name == "trunc"
	return mapping2(func(f float64, decimals int32) (float64, error) {
		if rounded, ok := roundByScaling(f, int(decimals), truncates); ok {
			return rounded, nil
		}
		v, err := roundByDigits(c.name, f, int(decimals))
		return v.Float(), err
	})
}

// roundByScaling is roundByDigits for a float that is far enough from where the answer
// changes for the errors of arithmetic not to matter.
func roundByScaling(f float64, decimals int, truncates bool) (_ float64, ok bool) {
	if decimals < 0 || decimals > exactPowers || f == 0 {
		return f, f == 0 && decimals >= 0
	}
	factor := math.Pow10(decimals)
	scaled := math.Abs(f) * factor
	if !truncates {
		scaled += 0.5
	}
	whole, margin := math.Floor(scaled), scaled*1e-15
	ok = scaled-whole > margin && whole+1-scaled > margin
	if whole == 0 {
		return 0, ok
	}
	return math.Copysign(whole/factor, f), ok
}

// roundByDigits rounds the shortest decimal that stands for the float.
func roundByDigits(name string, f float64, kept int) (types.Value, error) {
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e") // a numeric holds few powers
	exponent, _ := strconv.Atoi(power)
	t, x, err := types.ParseNumeric(mantissa)
	if scale := int(t.Scale) - exponent; err == nil && kept < scale {
		digits := types.AppendDecimal(nil, dropDigits(name, x.Int128(), scale-kept), 0)
		return types.Parse(types.Float64, string(digits)+"e"+strconv.Itoa(-kept), nil)
	}
	return types.FloatValue(f), nil
}

func floatSignum(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return 0
	}
	return math.Copysign(1, x)
}

func decimalSignum(_ *Call, a row) (types.Value, error) { return integer(a[0].Int128().Sign()) }

func scaleOf(c *Call, a row) (types.Value, error) {
	scale := int(c.Args[0].Scale)
	for dropped := 1; c.name == "min_scale" && scale > 0; dropped++ {
		if _, remainder := a[0].Int128().QuoRem(types.Pow10(dropped)); remainder.Sign() != 0 {
			break
		}
		scale--
	}
	return integer(scale)
}
