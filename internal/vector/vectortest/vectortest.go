// Package vectortest makes random vectors for tests.
package vectortest

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// Types has a type of each layout.
var Types = []types.Type{types.Bool, types.Int32, types.Int64, types.Float64, types.Decimal(38, 2), types.Interval, types.Text}

// Values returns n values drawn from about distinct. Half of all calls give some NULLs,
// and a quarter spread their numbers widely.
func Values(r *rand.Rand, t types.Type, n, distinct int) []types.Value {
	values := make([]types.Value, n)
	nulls, spread := r.IntN(2) == 0, r.IntN(4) == 0
	for i := range values {
		if values[i] = types.Null; !nulls || r.IntN(5) > 0 {
			values[i] = value(t, int64(r.IntN(distinct)-distinct/3), spread && r.IntN(2) == 0)
		}
	}
	return values
}

func value(t types.Type, k int64, spread bool) types.Value {
	switch t.Layout() {
	case types.LayoutBool:
		return types.BoolValue(k&1 == 1)
	case types.LayoutFloat64:
		if spread {
			return types.FloatValue([]float64{math.NaN(), math.Copysign(0, -1), math.Inf(1), math.Inf(-1)}[k&3])
		}
		return types.FloatValue(float64(k) / 2)
	case types.LayoutInterval:
		if spread {
			return types.DurationValue(types.Duration{Micros: k * types.MicrosPerDay})
		}
		return types.DurationValue(types.Duration{Days: int32(k)})
	case types.LayoutString:
		return types.StringValue(strings.Repeat(strconv.FormatInt(k, 10), int(k&15)))
	default:
		if !spread {
			return types.IntValue(k)
		}
		if t.Layout() == types.LayoutInt128 {
			return types.Int128Value(types.Mul64(k, 1<<62))
		}
		return types.IntValue(k << (8*t.Layout().Width() - 18))
	}
}

// Encode returns a vector of values, in any encoding that can hold them.
func Encode(r *rand.Rand, t types.Type, values []types.Value) *vector.Vector {
	entries, codes, known := vector.New(t), make([]uint32, len(values)), make(map[types.Value]uint32)
	if t.Layout() == types.LayoutInt128 && r.IntN(2) == 0 {
		entries.ResetNarrow(0)
	}
	flat := r.IntN(2) == 0
	for i, v := range values {
		code, ok := known[v]
		if !ok || flat {
			code = uint32(entries.Len())
			entries.AppendValue(v)
		}
		known[v], codes[i] = code, code
	}
	switch {
	case flat:
		return entries
	case entries.Len() == 1:
		entries.MakeConstant(len(values))
		return entries
	case r.IntN(2) == 0:
		entries.Freeze()
	}
	v := vector.New(t)
	v.SetDictionary(entries, codes)
	return v
}

// Read returns the rows of v.
func Read(v *vector.Vector) []types.Value {
	values := make([]types.Value, v.Len())
	for i := range values {
		values[i] = v.Value(i)
	}
	return values
}
