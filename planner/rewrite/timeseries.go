package rewrite

import (
	"slices"
	"time"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// aggregatePanes aggregates rows before they are repeated for each sliding window that
// holds them. Windows are made of panes, within which all rows are in the same windows.
func (o *optimizer) aggregatePanes() {
	o.bottomUp(func(n *plan.Node) *plan.Node {
		a, ok := n.Op.(*plan.Aggregate)
		if !ok || a.Phase != plan.Complete || isVolatile(n) || slices.ContainsFunc(a.Calls, func(c plan.AggregateCall) bool { return collects(&c) }) {
			return n
		}
		below, conditions := n.Inputs[0], []*expr.Expr(nil)
		if f, ok := below.Op.(*plan.Filter); ok && !isVolatile(below) {
			below, conditions = below.Inputs[0], f.Condition.Conjuncts()
		}
		unnest, ok := below.Op.(*plan.Unnest)
		if !ok || len(unnest.Lists) != 1 || unnest.Ordinality.ID != 0 || isVolatile(below) {
			return n
		}
		windows := unnest.Lists[0]
		pane, window := o.paneOf(windows.Expr), plan.SetOf([]plan.Column{windows.Column})
		if pane == nil || !computableOn(a.Calls, below.Inputs[0], false) || !window.Covers(expr.And(conditions...)) {
			return n
		}
		partial, final := a.Split(o.Namer)
		partial.Keys = nil
		for i, key := range a.Keys {
			if window.Covers(key.Expr) {
				final.Keys[i] = key
			} else if outputs(below.Inputs[0]).Covers(key.Expr) && movable(key.Expr) {
				partial.Keys = append(partial.Keys, key)
			} else {
				return n
			}
		}
		start := o.name("pane", pane)
		partial.Keys = append(partial.Keys, start)
		return plan.New(final, filter(repeatPanes(plan.New(partial, below.Inputs[0]), start.Column.Ref(), windows), conditions))
	})
}

// maxExpandedWindows is the most windows for each pane that are computed by subtraction.
const maxExpandedWindows = 64

// repeatPanes gives each row of panes, which starts at start, to each of its windows.
func repeatPanes(panes *plan.Node, start *expr.Expr, windows plan.Assignment) *plan.Node {
	list := *windows.Expr
	list.Args = slices.Clone(list.Args)
	list.Args[2], windows.Expr = start, &list
	width, step := list.Args[0].Value.Duration(), list.Args[1].Value.Duration()
	if width.Months|width.Days|step.Months|step.Days != 0 || width.Micros%step.Micros != 0 || width.Micros/step.Micros > maxExpandedWindows {
		return plan.New(&plan.Unnest{Lists: []plan.Assignment{windows}}, panes)
	}
	expand := &plan.Expand{Out: append(slices.Clone(panes.Columns()), windows.Column)}
	for back := int64(0); back < width.Micros; back += step.Micros {
		earlier := expr.Constant(types.Interval, types.DurationValue(types.Duration{Micros: back}))
		window := &expr.Expr{Op: expr.OpCall, Type: start.Type, Name: "-", Args: []*expr.Expr{start, earlier}}
		expand.Rows = append(expand.Rows, append(mapped(panes.Columns(), plan.Column.Ref), window))
	}
	isNot := func(infinity int64) *expr.Expr {
		return expr.Predicate(expr.NotEqual, start, expr.Constant(start.Type, types.IntValue(infinity)))
	}
	return plan.New(expand, filter(panes, []*expr.Expr{isNot(types.TimestampNegInfinity), isNot(types.TimestampInfinity)}))
}

// paneOf returns the start of a row's pane, or nil unless e is time_windows on a fixed grid.
func (o *optimizer) paneOf(e *expr.Expr) *expr.Expr {
	varies := func(arg *expr.Expr) bool { return arg.Op != expr.OpConstant || arg.Value.IsNull() }
	if !e.IsCall("time_windows") || slices.ContainsFunc(e.Args[:2], varies) || slices.ContainsFunc(e.Args[3:], varies) {
		return nil
	}
	width, step := e.Args[0].Value.Duration(), e.Args[1].Value.Duration()
	daysVary := e.Args[2].Type.Kind == types.KindTimestampTZ &&
		(o.env.Location() != time.UTC || len(e.Args) > 3 && e.Args[3].Type.Kind == types.KindText)
	var length types.Duration
	switch times := int32(width.Span().Float64() / step.Span().Float64()); {
	case width == types.Duration{Months: times * step.Months, Days: times * step.Days, Micros: int64(times) * step.Micros}:
		length = step
	case width.Months|step.Months != 0, daysVary && width.Days|step.Days != 0:
		return nil
	default:
		length.Micros = gcd(int64(width.Span().Lo), int64(step.Span().Lo))
	}
	pane, err := expr.Call("time_bucket", append([]*expr.Expr{expr.Constant(types.Interval, types.DurationValue(length))}, e.Args[2:]...)...)
	if err != nil {
		return nil
	}
	return pane
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// maxLatestCalls is the most scans that are made of one series, for its ends.
const maxLatestCalls = 8

// seekEnds answers first, last, and min or max of a time, without GROUP BY, on a native table,
// from a top-n for each. Its scan starts with the segment that reaches furthest, and then skips the others.
func (o *optimizer) seekEnds() {
	o.bottomUp(func(n *plan.Node) *plan.Node {
		a, ok := n.Op.(*plan.Aggregate)
		if !ok || a.Phase != plan.Complete || len(a.Keys) > 0 || len(a.Calls) > maxLatestCalls || isVolatile(n) {
			return n
		}
		scan, ok := n.Inputs[0].Op.(*plan.Scan)
		if !ok || scan.Table.Native == nil || isVolatile(n.Inputs[0]) || !seeksOnlyEnds(a.Calls) {
			return n
		}
		var joined *plan.Node
		for _, call := range a.Calls {
			if one := o.seekEnd(call, n.Inputs[0]); joined == nil {
				joined = one
			} else {
				joined = plan.New(&plan.Join{}, joined, one)
			}
		}
		return joined
	})
}

// seeksOnlyEnds reports whether the calls are first, last, min or max, all of one time.
func seeksOnlyEnds(calls []plan.AggregateCall) bool {
	var time *expr.Expr
	for _, c := range calls {
		isEnd := c.Name == "first" || c.Name == "last"
		if !isEnd && c.Name != "min" && c.Name != "max" || c.Filter != nil || !movable(c.Args[0]) {
			return false
		}
		if last := c.Args[len(c.Args)-1]; last.Op != expr.OpColumn || time != nil && !last.Equal(time) {
			return false
		}
		time = c.Args[len(c.Args)-1]
	}
	return time != nil && (time.Type.IsDateOrTimestamp() || slices.ContainsFunc(calls, func(c plan.AggregateCall) bool { return len(c.Args) > 1 }))
}

func (o *optimizer) seekEnd(call plan.AggregateCall, scanned *plan.Node) *plan.Node {
	input, copies := scanned.Clone(o.Namer)
	scan, top := input.Op.(*plan.Scan), &plan.TopN{Count: 1}
	call.Args = mapped(call.Args, func(arg *expr.Expr) *expr.Expr { return arg.Substitute(copies) })
	for _, arg := range slices.Backward(call.Args) {
		scan.Filters = append(slices.Clip(scan.Filters), expr.Predicate(expr.IsNotNull, arg))
		top.Keys = append(top.Keys, plan.SortKey{Expr: arg, Descending: call.Name == "last" || call.Name == "max"})
	}
	return plan.New(&plan.Aggregate{Calls: []plan.AggregateCall{call}}, plan.New(top, input))
}
