package aggregate

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// An average is a sum and a count, divided at the end.
type average struct {
	sum   function
	count count
}

func newAverage(s expr.AggregateSignature) function { return &average{sum: newSum(s)} }

func (a *average) grow(groups int) {
	a.sum.grow(groups)
	a.count.grow(groups)
}

func (a *average) update(groups []uint32, args []*vector.Vector) error {
	if err := a.sum.update(groups, args); err != nil {
		return err
	}
	return a.count.update(groups, nil)
}

func (a *average) merge(groups []uint32, states []*vector.Vector) error {
	if err := a.sum.merge(groups, states); err != nil {
		return err
	}
	return a.count.merge(groups, states[1:])
}

func (a *average) state(from, n int, out []*vector.Vector) error {
	if err := a.sum.state(from, n, out); err != nil {
		return err
	}
	return a.count.state(from, n, out[1:])
}

func (a *average) result(from, n int, out *vector.Vector) error {
	out.Reset(n)
	counts := a.count.counts[from : from+n]
	switch sum := a.sum.(type) {
	case *floatSum:
		means := vector.Values[float64](out)
		for i, rows := range counts {
			means[i] = sum.sums[from+i] / float64(max(rows, 1))
		}
	case *intervalSum:
		means := vector.Values[types.Duration](out)
		for i, rows := range counts {
			means[i] = sum.sums[from+i].Mean(max(rows, 1))
		}
	case *exactSum:
		means, factor := vector.Values[types.Int128](out), types.Pow10(int(out.Type().Scale-sum.typ.Scale))
		for i, rows := range counts {
			mean, ok := types.MulDivRound(sum.total(from+i), factor, types.Int128From(max(rows, 1)))
			if !ok || !mean.FitsPrecision(types.MaxPrecision) {
				return types.NumericOverflow(out.Type())
			}
			means[i] = mean
		}
	}
	return nil
}

func (a *average) size() int64 { return a.sum.size() + a.count.size() }

func (a *average) release() {
	a.sum.release()
	a.count.release()
}
