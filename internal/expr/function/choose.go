package function

import (
	"math/bits"
	"slices"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func nullIf(*Call) Kernel {
	differ := newComparer("<>")
	var mask []uint64
	return func(out *vector.Vector, in *Input) error {
		mask = resize(mask, vector.ValidityWords(in.Rows))
		err := differ.test(mask, in)
		out.Reset(0)
		out.AppendViews(in.Args[0])
		second := validityOf(in.Args[1])
		for w, word := range mask {
			for equal := ^word & validWord(second, w); equal != 0; equal &= equal - 1 {
				if i := w<<6 + bits.TrailingZeros64(equal); i < in.Rows {
					out.SetNull(i)
				}
			}
		}
		return err
	}
}

func extreme(c *Call) Kernel {
	sign := 1
	if c.name == "least" {
		sign = -1
	}
	general := perRow(func(c *Call, a row) (types.Value, error) {
		best := a[0]
		for _, v := range a[1:] {
			if !v.IsNull() && (best.IsNull() || types.Compare(c.Result, v, best) == sign) {
				best = v
			}
		}
		return best, nil
	})(c)
	return func(out *vector.Vector, in *Input) error {
		layout := in.Args[0].Layout()
		switch unsuited := func(v *vector.Vector) bool { return v.Layout() != layout || validityOf(v) != nil }; {
		case layout != types.LayoutInt32 && layout != types.LayoutInt64, slices.ContainsFunc(in.Args, unsuited):
			return general(out, in)
		case layout == types.LayoutInt32:
			extremeIntegers(reset[int32](out, in), in, sign > 0)
		default:
			out.ResetNarrow(in.Rows)
			extremeIntegers(vector.Values[int64](out), in, sign > 0)
		}
		return nil
	}
}

func extremeIntegers[T int32 | int64](best []T, in *Input, greatest bool) {
	copy(best, vector.Values[T](in.Args[0].Dense()))
	for _, arg := range in.Args[1:] {
		for i, x := range vector.Values[T](arg.Dense())[:len(best)] {
			if greatest {
				best[i] = max(best[i], x)
			} else {
				best[i] = min(best[i], x)
			}
		}
	}
}

func countNulls(c *Call, a row) (types.Value, error) {
	count := 0
	for _, v := range a {
		if v.IsNull() == (c.name == "num_nulls") {
			count++
		}
	}
	return integer(count)
}
