package order

import (
	"math"
	"math/bits"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A threshold passes the values that a key puts before value. It is a format.KeyFilter.
type threshold struct {
	Key
	typ   types.Type
	value types.Value
	// keepsEqual passes value too, as a later key may decide.
	keepsEqual bool
}

func (t *threshold) passes(v types.Value) bool {
	c := t.compare(t.typ, v, t.value)
	return c < 0 || c == 0 && t.keepsEqual
}

func (t *threshold) MayMatch(low, high types.Value) bool { return t.passes(low) || t.passes(high) }

func (t *threshold) KeepsNulls() bool { return t.passes(types.Null) }

func (t *threshold) Select(v *vector.Vector, rows []uint32) []uint32 {
	if v.Len() <= vector.MaxRows {
		if kept, ok := t.selectIntegers(v, rows); ok {
			return kept
		}
	}
	signs := memory.Alloc[int8](v.Len())
	defer memory.Free(signs)
	t.signs(signs, v.Dense())
	n, limit := 0, int8(simd.Bit(t.keepsEqual))
	rows = rows[:len(signs)]
	for row, sign := range signs {
		rows[n] = uint32(row)
		n += int(simd.Bit(sign < limit))
	}
	return rows[:n]
}

// selectIntegers is Select for the commonest case. It reports false for any other.
func (t *threshold) selectIntegers(v *vector.Vector, rows []uint32) ([]uint32, bool) {
	if v.Layout() != types.LayoutInt32 && v.Layout() != types.LayoutInt64 || t.value.IsNull() || !t.value.Int128().IsInt64() {
		return nil, false
	}
	low, high, step := int64(math.MinInt64), int64(math.MaxInt64), int64(simd.Bit(!t.keepsEqual))
	if v.Layout() == types.LayoutInt32 {
		low, high = math.MinInt32, math.MaxInt32
	}
	switch bound := t.value.Int(); {
	case bound <= low || bound >= high:
		return nil, false
	case t.Descending:
		low = bound + step
	default:
		high = bound - step
	}
	var words [vector.MaxRows / 64]uint64
	mask := words[:vector.ValidityWords(v.Len())]
	if v = v.Dense(); v.Layout() == types.LayoutInt32 {
		simd.Between32(mask, vector.Values[int32](v), int32(low), int32(high))
	} else {
		simd.Between64(mask, vector.Values[int64](v), low, high)
	}
	if valid, nulls := v.Validity(), onesIf(t.NullsFirst); valid != nil {
		for i := range mask {
			mask[i] = mask[i]&valid[i] | nulls&^valid[i]
		}
		if loose := v.Len() % 64; loose != 0 {
			mask[len(mask)-1] &= 1<<loose - 1
		}
	}
	return appendMarked(rows[:0], mask), true
}

func appendMarked(rows []uint32, mask []uint64) []uint32 {
	for i, word := range mask {
		for ; word != 0; word &= word - 1 {
			rows = append(rows, uint32(i*64+bits.TrailingZeros64(word)))
		}
	}
	return rows
}

// signs sets each sign to -1, 0 or 1 as that row of v, which is flat, comes before,
// with or after the threshold.
func (t *threshold) signs(signs []int8, v *vector.Vector) {
	nullSide := 1 - 2*int8(simd.Bit(t.NullsFirst))
	if t.value.IsNull() {
		for i := range signs {
			signs[i] = -nullSide * int8(simd.Bit(!v.Validity().IsNull(i)))
		}
		return
	}
	t.compareValues(signs, v)
	if t.Descending {
		for i, sign := range signs {
			signs[i] = -sign
		}
	}
	if valid := v.Validity(); valid != nil {
		for i := range signs {
			if valid.IsNull(i) {
				signs[i] = nullSide
			}
		}
	}
}

func (t *threshold) compareValues(signs []int8, v *vector.Vector) {
	switch layout := v.Layout(); {
	case layout == types.LayoutInt32:
		compareIntegers(signs, vector.Values[int32](v), t.value.Int())
	case layout == types.LayoutInt64 && t.value.Int128().IsInt64():
		compareIntegers(signs, vector.Values[int64](v), t.value.Int())
	case layout == types.LayoutFloat64:
		bound := types.FloatKey(t.value.Float())
		for i, f := range vector.Values[float64](v) {
			signs[i] = signOf(types.FloatKey(f), bound)
		}
	case layout == types.LayoutString:
		bound, views := vector.View(memory.AsBytes(t.value.Str())), vector.Values[vector.String](v)
		for i := range views {
			signs[i] = int8(views[i].Compare(&bound))
		}
	default:
		for i := range signs {
			signs[i] = int8(types.Compare(t.typ, v.Peek(i), t.value))
		}
	}
}

func compareIntegers[T int32 | int64](signs []int8, values []T, bound int64) {
	signs = signs[:len(values)]
	for i, x := range values {
		signs[i] = signOf(int64(x), bound)
	}
}

func signOf(a, b int64) int8 { return int8(simd.Bit(a > b)) - int8(simd.Bit(a < b)) }
