package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
	"github.com/querndb/quern/planner/internal/traits"
)

// How many rows must fall into each early group for grouping twice to pay. Less is
// needed when the aggregation above would have had a table of the same size anyway.
const (
	earlyReduction          = 20
	earlyReductionSameTable = 4
)

// aggregateEarly groups one input of a join before the join, when an aggregation above
// reads only that input's values and the join would otherwise see many times the rows.
func (o *optimizer) aggregateEarly() {
	estimates := estimate.New(o.Query)
	o.bottomUp(func(n *plan.Node) *plan.Node { return o.aggregateBelowJoin(n, estimates) })
}

func (o *optimizer) aggregateBelowJoin(n *plan.Node, estimates *estimate.Estimator) *plan.Node {
	a, ok := n.Op.(*plan.Aggregate)
	if !ok || a.Phase == plan.Final || slices.ContainsFunc(a.Calls, func(c plan.AggregateCall) bool { return collects(&c) }) {
		return n
	}
	joined := n.Inputs[0]
	j, ok := joined.Op.(*plan.Join)
	// Results that can be combined are, as that leaves a join exactly one row per group.
	combines := a.Phase == plan.Complete && allCombine(a.Calls)
	if !ok || j.Kind != plan.InnerJoin && (j.Kind != plan.LeftJoin || !combines) || isVolatile(n) || isVolatile(joined) {
		return n
	}
	side, keys := earlyGrouping(n, estimates)
	if len(keys) == 0 {
		return n
	}
	rejoin := func(lower *plan.Aggregate) *plan.Node {
		lower.Keys = plan.Pass(keys...)
		inputs := slices.Clone(joined.Inputs)
		inputs[side] = o.aggregateBelowJoin(plan.New(lower, inputs[side]), estimates)
		return plan.New(j, inputs...)
	}
	switch {
	case combines:
		s := &stack{upper: plan.Aggregate{Keys: a.Keys}}
		for _, c := range a.Calls {
			o.addCombined(s, c, combiner(c), nil)
		}
		return extend(plan.New(&s.upper, rejoin(&s.lower)), s.results...)
	case a.Phase == plan.Partial:
		out := slices.Concat(a.Keys, plan.Pass(states(a)...))
		return project(rejoin(&plan.Aggregate{Phase: plan.Partial, Calls: a.Calls}), out)
	default:
		partial, final := a.Split(o.Namer)
		final.Keys = a.Keys
		return plan.New(final, rejoin(partial))
	}
}

// earlyGrouping returns which input of the join below an aggregation is worth grouping
// first, and by what. If neither is, there are no keys.
func earlyGrouping(n *plan.Node, estimates *estimate.Estimator) (side int, keys []plan.Column) {
	a, joined := n.Op.(*plan.Aggregate), n.Inputs[0]
	grouped, computedFrom := plan.ColumnSet{}, plan.ColumnSet{}
	note := func(e **expr.Expr) {
		if grouped.AddRead(*e); (*e).Op != expr.OpColumn {
			computedFrom.AddRead(*e)
		}
	}
	joined.EachExpr(note)
	for _, key := range a.Keys {
		note(&key.Expr)
	}
	for side, input := range joined.Inputs {
		if !computableOn(a.Calls, input, side == 1 && joined.Op.(*plan.Join).Kind == plan.LeftJoin) {
			continue
		}
		keys := columnsIn(input, grouped)
		if slices.ContainsFunc(keys, func(c plan.Column) bool { return computedFrom[c.ID] && traits.IsLoose(c.Type) }) {
			continue
		}
		groups := estimates.Of(input).Groups(mapped(keys, plan.Column.Ref))
		reduction := min(estimates.Rows(input), estimates.Rows(joined)) / groups
		if reduction >= earlyReduction || reduction >= earlyReductionSameTable && groups <= 2*estimates.Rows(n) {
			return side, keys
		}
	}
	return 0, nil
}

// computableOn reports whether the calls can be computed from one input of a join, rows
// without a match included. If the join extends that input with NULLs, the calls must
// be sure to skip those rows.
func computableOn(calls []plan.AggregateCall, input *plan.Node, extended bool) bool {
	columns := outputs(input)
	for _, c := range calls {
		if extended && (len(c.Args) == 0 || !c.Args[0].IsStrictIn(columns.Has)) {
			return false
		}
	}
	return !evaluates(plan.New(&plan.Aggregate{Calls: calls}), func(e *expr.Expr) bool { return !columns.Covers(e) || !movable(e) })
}
