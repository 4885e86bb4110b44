package function

import (
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/querndb/quern/internal/expr/exactsum"
	"github.com/querndb/quern/internal/types"
)

// maintenance lists what only the plans of materialized views call. The results of
// lookup_key and exact_term are stored, so they must never change.
func maintenance() []definition {
	return []definition{
		def("lookup_key(any?...) bigint", "", lookupKey).with(SeesNulls).safe(),
		def("exact_term(double, bigint) bytea", "", exactTerm).safe(),
		def("exact_value(bytea) double", "", perRow(exactValue)),
		def("mean_of(interval, bigint) interval", "", perRow(intervalMean)),
		def("mean_of(numeric, bigint, numeric) numeric", "", perRow(decimalMean)).typed(likeLastArgument),
	}
}

// lookupKey gives equal numbers to arguments that GROUP BY takes for equal. A lone integer
// or time is its own key, so that keys that arrive together are stored together.
func lookupKey(c *Call) Kernel {
	if len(c.Args) == 1 && (c.Args[0].Layout() == types.LayoutInt32 || c.Args[0].Layout() == types.LayoutInt64) {
		return perRow(func(_ *Call, a row) (types.Value, error) {
			if a[0].IsNull() {
				return integer(math.MinInt32)
			}
			return a[0], nil
		})(c)
	}
	var encoded []byte
	return perRow(func(c *Call, a row) (types.Value, error) {
		encoded = encoded[:0]
		for i, v := range a {
			t := c.Args[i]
			switch {
			case v.IsNull():
			case t.IsFloat() && v.Float() == 0:
				v = types.FloatValue(0)
			case t.Kind == types.KindInterval:
				t, v = types.Decimal(types.MaxPrecision, 0), types.Int128Value(v.Duration().Span())
			}
			encoded = types.AppendElement(encoded, t, v)
		}
		return integer(int64(xxhash.Sum64(encoded)))
	})(c)
}

func exactTerm(c *Call) Kernel {
	var term exactsum.Sum
	return appending(func(dst []byte, _ *Call, a row) ([]byte, error) {
		term.Set(a[0].Float(), a[1].Int())
		return term.Append(dst), nil
	})(c)
}

func exactValue(_ *Call, a row) (types.Value, error) {
	var sum exactsum.Sum
	if err := sum.Decode([]byte(a.str(0))); err != nil {
		return types.Null, err
	}
	return types.FloatValue(sum.Float()), nil
}

var errEmptyMean = invalid("a mean needs a positive count, and no smaller a scale than its sum's")

// intervalMean and decimalMean divide a sum by a count exactly as avg does.
func intervalMean(_ *Call, a row) (types.Value, error) {
	if a[1].Int() <= 0 {
		return types.Null, errEmptyMean
	}
	return types.DurationValue(a[0].Duration().Mean(a[1].Int())), nil
}

func decimalMean(c *Call, a row) (types.Value, error) {
	if a[1].Int() <= 0 || c.Result.Scale < c.Args[0].Scale {
		return types.Null, errEmptyMean
	}
	mean, ok := types.MulDivRound(a[0].Int128(), types.Pow10(int(c.Result.Scale-c.Args[0].Scale)), a[1].Int128())
	if !ok || !mean.FitsPrecision(int(c.Result.Precision)) {
		return types.Null, types.NumericOverflow(c.Result)
	}
	return types.Int128Value(mean), nil
}

func likeLastArgument(c *Call) error {
	c.Result = c.Args[len(c.Args)-1]
	return nil
}
