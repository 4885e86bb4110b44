package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/internal/traits"
)

// simplifyAggregates leaves each aggregation fewer keys to hash and calls to update,
// and computes the others from its result.
func (o *optimizer) simplifyAggregates() {
	o.bottomUp(func(n *plan.Node) *plan.Node {
		a, ok := n.Op.(*plan.Aggregate)
		if !ok || isVolatile(n) {
			return n
		}
		o.mergeProjects(n)
		derived := slices.Concat(o.splitShiftedSums(a), dropRepeatedCalls(a))
		if a.Sets == nil {
			derived = append(derived, dropDependentKeys(a)...)
		}
		return extend(n, derived...)
	})
}

func dropRepeatedCalls(a *plan.Aggregate) (derived []plan.Assignment) {
	var kept []plan.AggregateCall
	for _, c := range a.Calls {
		if i := slices.IndexFunc(kept, func(k plan.AggregateCall) bool { return sameCall(k, c) }); i >= 0 {
			derived = append(derived, plan.Assignment{Column: c.Out, Expr: kept[i].Out.Ref()})
		} else {
			kept = append(kept, c)
		}
	}
	a.Calls = kept
	return derived
}

// dropDependentKeys removes the keys that are constant or computed from other keys.
// One always stays, because an aggregation without keys has a row even without input.
func dropDependentKeys(a *plan.Aggregate) (derived []plan.Assignment) {
	plain := plan.ColumnSet{}
	for _, key := range a.Keys {
		if key.Passes() && !traits.MayBeLoose(key.Column.Type) {
			plain[key.Column.ID] = true
		}
	}
	derived, kept := partition(a.Keys, func(key plan.Assignment) bool { return computes(key) && plain.Covers(key.Expr) })
	if len(kept) == 0 && len(derived) > 0 {
		kept, derived = derived[:1:1], derived[1:]
	}
	a.Keys = kept
	return derived
}

// splitShiftedSums computes sum(x + c) as sum(x) + c * count(x), where several sums
// then share the two calls.
func (o *optimizer) splitShiftedSums(a *plan.Aggregate) (derived []plan.Assignment) {
	shifted, others := partition(a.Calls, func(c plan.AggregateCall) bool {
		if c.Name != "sum" || c.Distinct || c.Filter != nil {
			return false
		}
		arg := c.Args[0]
		shifts := (arg.IsCall("+") || arg.IsCall("-")) && len(arg.Args) == 2
		return shifts && arg.Type.IsInteger() && arg.Args[0].Type.IsInteger() && arg.Args[1].Op == expr.OpConstant
	})
	for len(shifted) > 0 {
		x := shifted[0].Args[0].Args[0]
		var family []plan.AggregateCall
		family, shifted = partition(shifted, func(c plan.AggregateCall) bool { return c.Args[0].Args[0].Equal(x) })
		sum, count := o.call("sum", x), o.call("count", x)
		results, err := shiftedResults(family, sum.Out, count.Out)
		if len(family) <= 2 || err != nil {
			others = append(others, family...)
			continue
		}
		others, derived = append(others, sum, count), append(derived, results...)
	}
	if len(derived) > 0 {
		// The new calls go first, so that they are the ones kept of any that repeat.
		slices.Reverse(others)
		a.Calls = others
	}
	return derived
}

func shiftedResults(family []plan.AggregateCall, sum, count plan.Column) ([]plan.Assignment, error) {
	var results []plan.Assignment
	for _, c := range family {
		shift, err := expr.Call("*", castTo(count.Ref(), sum.Type), c.Args[0].Args[1])
		if err != nil {
			return nil, err
		}
		total, err := expr.Call(c.Args[0].Name, sum.Ref(), shift)
		if err != nil {
			return nil, err
		}
		results = append(results, plan.Assignment{Column: c.Out, Expr: castTo(total, c.Out.Type)})
	}
	return results, nil
}
