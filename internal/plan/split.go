package plan

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
)

// Split returns the two phases that together compute a's keys and calls, with new
// columns for the states. It leaves out a's Sets.
func (a *Aggregate) Split(namer *Namer) (partial, final *Aggregate) {
	partial = &Aggregate{Phase: Partial, Keys: slices.Clone(a.Keys)}
	final = &Aggregate{Phase: Final, Keys: Pass(Assigned(a.Keys)...)}
	for _, call := range a.Calls {
		s, _ := call.Signature() // A failure shows in validation.
		call.State = nil
		for _, t := range s.State {
			call.State = append(call.State, namer.Column(call.Out.Name, t))
		}
		partial.Calls = append(partial.Calls, call)
		call.Args, call.State, call.Filter = slices.Clone(call.Args), slices.Clone(call.State), nil
		final.Calls = append(final.Calls, call)
	}
	return partial, final
}

// Mean returns what avg would give, as a t, from the sum and the count of its values, or
// nil if they cannot be divided. The sum must be NULL wherever the count is 0.
func Mean(sum, count *expr.Expr, t types.Type) *expr.Expr {
	name, args := "mean_of", []*expr.Expr{sum, count}
	if sum.Type.IsFloat() {
		name = "/"
	} else if sum.Type.Kind != types.KindInterval {
		args = append(args, expr.Constant(t, types.IntValue(0)))
	}
	mean, err := expr.Call(name, args...)
	if err != nil {
		return nil
	}
	return &expr.Expr{Op: expr.OpCase, Type: mean.Type, Args: []*expr.Expr{expr.Predicate(expr.IsNotNull, sum), mean, expr.Constant(mean.Type, types.Null)}}
}
