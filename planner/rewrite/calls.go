package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// collects reports whether a call keeps its inputs, and so has no useful partial state.
func collects(c *plan.AggregateCall) bool {
	s, err := c.Signature()
	return err != nil || s.Collects
}

// call returns a call, with a new column, of an aggregate that takes args as they are.
func (o *optimizer) call(name string, args ...*expr.Expr) plan.AggregateCall {
	s, _ := expr.ResolveAggregate(name, expr.TypesOf(args)) // A failure shows in validation.
	return plan.AggregateCall{Name: name, Args: args, Out: o.Namer.Column(name, s.Result)}
}

// countsRows reports whether the aggregate is 0, rather than NULL, over no rows.
func countsRows(name string) bool {
	return name == "count" || name == "regr_count" || name == "approx_count_distinct"
}

// combiner returns the aggregate that makes c's result for a group out of its results
// for parts of the group, or "".
func combiner(c plan.AggregateCall) string {
	switch {
	case c.Distinct:
		return ""
	case c.Name == "count", c.Name == "sum" && c.Out.Type.Kind != types.KindFloat32:
		return "sum"
	case traits.IgnoresRepeats(c.Name), c.Name == "bit_xor":
		return c.Name
	}
	return ""
}

func allCombine(calls []plan.AggregateCall) bool {
	return !slices.ContainsFunc(calls, func(c plan.AggregateCall) bool { return combiner(c) == "" })
}

// A stack is two aggregations, one over the other, that together compute some calls.
type stack struct {
	lower, upper plan.Aggregate
	// results make the calls' columns out of upper's, where they are not the same.
	results []plan.Assignment
}

// addCombined has the lower aggregation compute c, and the upper one apply the named
// aggregate to its results where the condition, which may be nil, is true.
func (o *optimizer) addCombined(s *stack, c plan.AggregateCall, name string, condition *expr.Expr) {
	out := c.Out
	c.Out = o.Namer.Column(out.Name, out.Type)
	upper := o.call(name, c.Out.Ref())
	upper.Filter = condition
	result := castTo(upper.Out.Ref(), out.Type)
	if countsRows(c.Name) {
		result = &expr.Expr{Op: expr.OpCoalesce, Type: out.Type, Args: []*expr.Expr{result, integer(out.Type, 0)}}
	}
	if result.Op == expr.OpColumn {
		upper.Out = out
	} else {
		s.results = append(s.results, plan.Assignment{Column: out, Expr: result})
	}
	s.lower.Calls, s.upper.Calls = append(s.lower.Calls, c), append(s.upper.Calls, upper)
}

// castTo converts between numeric types.
func castTo(e *expr.Expr, t types.Type) *expr.Expr {
	if e.Type.Equal(t) {
		return e
	}
	return &expr.Expr{Op: expr.OpCast, Type: t, Args: []*expr.Expr{e}}
}

// callReads returns the columns that the calls read.
func callReads(calls []plan.AggregateCall) plan.ColumnSet {
	read := plan.ColumnSet{}
	plan.New(&plan.Aggregate{Calls: calls}).EachExpr(func(e **expr.Expr) { read.AddRead(*e) })
	return read
}

// columnsIn returns the columns of n that are in the set, each once.
func columnsIn(n *plan.Node, set plan.ColumnSet) []plan.Column {
	var columns []plan.Column
	for _, c := range n.Columns() {
		if set[c.ID] && !slices.Contains(plan.IDs(columns), c.ID) {
			columns = append(columns, c)
		}
	}
	return columns
}

func sameCall(a, b plan.AggregateCall) bool {
	sameKey := func(a, b plan.SortKey) bool {
		return a.Descending == b.Descending && a.NullsFirst == b.NullsFirst && a.Expr.Equal(b.Expr)
	}
	return a.Name == b.Name && a.Distinct == b.Distinct && sameInputs(a, b) && slices.EqualFunc(a.OrderBy, b.OrderBy, sameKey)
}

func sameInputs(a, b plan.AggregateCall) bool {
	return a.Filter.Equal(b.Filter) && slices.EqualFunc(a.Args, b.Args, (*expr.Expr).Equal)
}
