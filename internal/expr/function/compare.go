package function

import (
	"math"
	"math/bits"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func comparisons() []definition {
	return []definition{
		defTest("= <> < <= > >=(T, T) boolean", "Compares. Text goes by its bytes; NaN equals NaN and is above every number.", comparison).safe(),
		defTest("is_not_distinct_from(T, T) boolean", "", notDistinct).safe().with(SeesNulls),
		defTest("in_range(T, T, T) boolean", "", inRange).safe().typed(needsConstants(1, 2)),
		defTest("is_null is_not_null(any) boolean", "", nullTest).safe().with(SeesNulls),
		defTest("not(boolean) boolean", "", negation).safe(),
		def("greatest least(T...) T", "The extreme of the values that are not NULL.", extreme).safe().with(SeesNulls),
		def("nullif(T, T) T", "NULL if the two are equal, and otherwise the first.", nullIf).safe().with(SeesNulls),
		def("num_nulls num_nonnulls(any...) integer", "How many arguments are, or are not, NULL.", perRow(countNulls)).safe().with(SeesNulls),
	}
}

// needsConstants refuses a call in which any of the given arguments varies.
func needsConstants(args ...int) func(*Call) error {
	return func(c *Call) error {
		for _, i := range args {
			if _, ok := c.constant(i); !ok {
				return invalid("argument %d of %s must be a constant that is not NULL", i+1, c.name)
			}
		}
		return nil
	}
}

func invert(mask []uint64) {
	for i := range mask {
		mask[i] = ^mask[i]
	}
}

// A comparer tests a = b, or a < b, which with swapping and negating give every comparison.
type comparer struct {
	equal, swap, negate bool
	keys                [2][]int64
	wide                [2]integers
}

func newComparer(op string) *comparer {
	return &comparer{equal: op == "=" || op == "<>", swap: op == ">" || op == "<=", negate: op == "<>" || op == "<=" || op == ">="}
}

func comparison(c *Call) Test { return newComparer(c.name).test }

func (k *comparer) test(mask []uint64, in *Input) error {
	a, b := in.Args[0], in.Args[1]
	if k.swap || k.equal && a.Encoding() == vector.Constant {
		a, b = b, a
	}
	switch layout := a.Layout(); {
	case layout == types.LayoutString:
		k.strings(mask, a, b)
	case layout == types.LayoutInt128, b.Layout() == types.LayoutInt128, layout == types.LayoutInterval:
		k.wideNumbers(mask, k.spans(0, a), k.spans(1, b))
	case b.Encoding() == vector.Constant:
		c := orderKey(b)
		if k.equal {
			k.between(mask, a, c, c)
		} else {
			k.between(mask, a, c, math.MaxInt64)
			invert(mask)
		}
	case a.Encoding() == vector.Constant:
		k.between(mask, b, math.MinInt64, orderKey(a))
		invert(mask)
	case layout == types.LayoutInt32:
		simd.Compare32(mask, vector.Values[int32](a.Dense()), vector.Values[int32](b.Dense()), k.equal)
	default:
		simd.Compare64(mask, k.orderKeys(0, a), k.orderKeys(1, b), k.equal)
	}
	if k.negate {
		invert(mask)
	}
	return nil
}

func orderKey(constant *vector.Vector) int64 {
	if constant.Layout() == types.LayoutFloat64 {
		return types.FloatKey(constant.Peek(0).Float())
	}
	return constant.Peek(0).Int()
}

// orderKeys returns integers that are in the order of v's booleans, floats or int64s.
func (k *comparer) orderKeys(side int, v *vector.Vector) []int64 {
	if v = v.Dense(); v.Layout() == types.LayoutInt64 {
		return vector.Values[int64](v)
	}
	keys := resize(k.keys[side], v.Len())
	if k.keys[side] = keys; v.Layout() == types.LayoutBool {
		for i, x := range vector.Values[uint8](v)[:len(keys)] {
			keys[i] = int64(x)
		}
		return keys
	}
	for i, x := range vector.Values[float64](v)[:len(keys)] {
		keys[i] = types.FloatKey(x)
	}
	return keys
}

// between marks the rows whose order keys are from lo to hi.
func (k *comparer) between(mask []uint64, v *vector.Vector, lo, hi int64) {
	if v.Layout() == types.LayoutInt32 {
		lo, hi = max(lo, math.MinInt32), min(hi, math.MaxInt32)
	}
	switch {
	case lo > hi:
		clear(mask)
	case v.Layout() == types.LayoutInt32:
		simd.Between32(mask, vector.Values[int32](v.Dense()), int32(lo), int32(hi))
	default:
		simd.Between64(mask, k.orderKeys(0, v), lo, hi)
	}
}

// spans returns decimals, or the lengths of intervals.
func (k *comparer) spans(side int, v *vector.Vector) []types.Int128 {
	buf := &k.wide[side]
	if v.Layout() != types.LayoutInterval {
		return buf.int128s(v)
	}
	buf.widened = resize(buf.widened, v.Len())
	for i, d := range vector.Values[types.Duration](v.Dense()) {
		buf.widened[i] = d.Span()
	}
	return buf.widened
}

func (k *comparer) wideNumbers(mask []uint64, a, b []types.Int128) {
	clear(mask)
	for i, x := range a {
		if k.equal {
			mask[i>>6] |= simd.Bit(x == b[i]) << (i & 63)
		} else {
			mask[i>>6] |= simd.Bit(x.Less(b[i])) << (i & 63)
		}
	}
}

func (k *comparer) strings(mask []uint64, a, b *vector.Vector) {
	left := vector.Values[vector.String](a.Dense())
	if k.equal && b.Encoding() == vector.Constant {
		equalStrings(mask, left, &vector.Values[vector.String](b)[0])
		return
	}
	right := vector.Values[vector.String](b.Dense())
	clear(mask)
	for i := range left {
		if k.equal {
			mask[i>>6] |= simd.Bit(left[i].Equal(&right[i])) << (i & 63)
		} else {
			mask[i>>6] |= simd.Bit(left[i].Compare(&right[i]) < 0) << (i & 63)
		}
	}
}

func equalStrings(mask []uint64, strs []vector.String, want *vector.String) {
	head, tail := want.Words()
	views, care := memory.Cast[simd.StringView](strs), simd.StringView{math.MaxUint64, math.MaxUint64}
	if want.Len() <= vector.InlineSize {
		simd.MatchViews(mask, views, simd.StringView{head, tail}, care)
		return
	}
	simd.MatchViews(mask, views, simd.StringView{head}, simd.StringView{care[0]})
	confirm(mask, func(i int) bool { return strs[i].Equal(want) })
}

// confirm unmarks the rows that fail a closer look.
func confirm(mask []uint64, passes func(row int) bool) {
	for w, word := range mask {
		for ; word != 0; word &= word - 1 {
			bit := bits.TrailingZeros64(word)
			mask[w] &^= simd.Bit(!passes(w<<6+bit)) << bit
		}
	}
}

func inRange(c *Call) Test {
	var k comparer
	lo, hi := *c.constants[1], *c.constants[2]
	narrow := lo.Int128().IsInt64() && hi.Int128().IsInt64()
	return func(mask []uint64, in *Input) error {
		x := in.Args[0]
		if narrow && (x.Layout() == types.LayoutInt32 || x.Layout() == types.LayoutInt64) {
			k.between(mask, x, lo.Int(), hi.Int())
			return nil
		}
		clear(mask)
		for i := range in.Rows {
			v := x.Peek(i)
			mask[i>>6] |= simd.Bit(types.Compare(c.Args[0], lo, v) <= 0 && types.Compare(c.Args[0], v, hi) <= 0) << (i & 63)
		}
		return nil
	}
}

// validWord returns a word of v's validity.
func validWord(valid vector.Validity, w int) uint64 {
	if valid == nil {
		return math.MaxUint64
	}
	return valid[w]
}

func validityOf(v *vector.Vector) vector.Validity {
	if !v.MayHaveNulls() {
		return nil
	}
	return v.Dense().Validity()
}

func notDistinct(*Call) Test {
	equal := newComparer("=")
	return func(mask []uint64, in *Input) error {
		err := equal.test(mask, in)
		left, right := validityOf(in.Args[0]), validityOf(in.Args[1])
		for w := range mask {
			a, b := validWord(left, w), validWord(right, w)
			mask[w] = mask[w]&a&b | ^(a | b)
		}
		return err
	}
}

func nullTest(c *Call) Test {
	return func(mask []uint64, in *Input) error {
		valid := validityOf(in.Args[0])
		for w := range mask {
			mask[w] = validWord(valid, w)
		}
		if c.name == "is_null" {
			invert(mask)
		}
		return nil
	}
}

func negation(*Call) Test {
	return func(mask []uint64, in *Input) error {
		simd.MaskFromBytes(mask, flat[uint8](in, 0))
		invert(mask)
		return nil
	}
}
