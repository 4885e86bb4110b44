package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/estimate"
)

// collectedCopies is how many times over a collecting aggregate may hold a group's values,
// as its state grows, is merged and is decoded.
const collectedCopies = 4

// rankLargeSamples keeps a percentile, a median or a mode from collecting a group that may
// be larger than memory. A window, which spills whatever the size of a partition, ranks
// the rows instead, and the call is given only those that decide its result.
func (o *optimizer) rankLargeSamples() {
	if o.memory == 0 {
		return
	}
	estimates := estimate.New(o.Query)
	o.bottomUp(func(n *plan.Node) *plan.Node {
		a, ok := n.Op.(*plan.Aggregate)
		if !ok || !slices.ContainsFunc(a.Calls, canRank) || isVolatile(n) {
			return n
		}
		rows := estimates.Rows(n.Inputs[0])
		r := &ranking{o: o, node: n.Inputs[0], groups: mapped(a.Keys, func(k plan.Assignment) *expr.Expr { return k.Expr })}
		for i, call := range a.Calls {
			if !canRank(call) {
				continue
			}
			if width := estimate.Width([]plan.Column{{Type: call.Args[0].Type}}); rows*width*collectedCopies > float64(o.memory) {
				a.Calls[i] = r.narrow(call)
			}
		}
		return plan.New(a, r.node)
	})
}

func canRank(call plan.AggregateCall) bool {
	switch call.Name {
	case "median", "mode":
		return !call.Distinct
	case "percentile_cont", "percentile_disc":
		return call.Args[1].Type.Kind != types.KindList
	}
	return false
}

// A ranking stacks windows on an aggregate's input.
type ranking struct {
	o      *optimizer
	node   *plan.Node
	groups []*expr.Expr
}

// narrow returns a call that has the result of the given one, and sees at most two rows.
func (r *ranking) narrow(call plan.AggregateCall) plan.AggregateCall {
	x := call.Args[0]
	if call.Filter != nil {
		x = choose(call.Filter, x, null(x.Type))
	}
	if value := r.o.name("", x); computes(value) {
		r.node, x = extend(r.node, value), value.Column.Ref()
	}
	order := plan.SortKey{Expr: x, Descending: len(call.OrderBy) > 0 && call.OrderBy[0].Descending}
	narrowed := plan.AggregateCall{Name: call.Name, Args: []*expr.Expr{x}, OrderBy: []plan.SortKey{order}, Out: call.Out}
	if call.Name == "mode" {
		_, copies := r.window(append(slices.Clip(r.groups), x), nil, x)
		place, _ := r.window(r.groups, []plan.SortKey{{Expr: copies, Descending: true}, order}, x)
		narrowed.Filter = expr.Predicate(expr.Equal, place, float(1))
		return narrowed
	}

	place, count := r.window(r.groups, narrowed.OrderBy, x)
	given := float(0.5)
	if call.Name == "median" {
		narrowed.Name = "percentile_cont"
	} else {
		given = call.Args[1]
	}
	// A fraction that is not valid gets the first row, over which the call itself refuses it.
	valid := expr.And(expr.Predicate(expr.GreaterEqual, given, float(0)), expr.Predicate(expr.LessEqual, given, float(1)))
	fraction := choose(valid, given, float(0))
	if call.Name == "percentile_disc" {
		wanted := arithmetic("ceil", arithmetic("*", fraction, count))
		narrowed.Args = append(narrowed.Args, given)
		narrowed.Filter = expr.Predicate(expr.Equal, place, choose(expr.Predicate(expr.Less, wanted, float(1)), float(1), wanted))
		return narrowed
	}
	rank, from0 := arithmetic("*", fraction, arithmetic("-", count, float(1))), arithmetic("-", place, float(1))
	low, high := arithmetic("floor", rank), arithmetic("ceil", rank)
	narrowed.Args = append(narrowed.Args, choose(valid, arithmetic("-", rank, low), given))
	narrowed.Filter = expr.Or(expr.Predicate(expr.Equal, from0, low), expr.Predicate(expr.Equal, from0, high))
	return narrowed
}

// window returns, as floats, each row's place from 1 and its partition's count of x.
func (r *ranking) window(partitionBy []*expr.Expr, orderBy []plan.SortKey, x *expr.Expr) (place, count *expr.Expr) {
	whole := plan.Frame{Unit: plan.FrameRows, Start: plan.FrameBound{Kind: plan.UnboundedPreceding}, End: plan.FrameBound{Kind: plan.UnboundedFollowing}}
	w := &plan.Window{PartitionBy: slices.Clone(partitionBy), OrderBy: slices.Clone(orderBy), Calls: []plan.WindowCall{
		{Name: "row_number", Frame: whole, Out: r.o.Namer.Column("place", types.Int64)},
		{Name: "count", Args: []*expr.Expr{x}, Frame: whole, Out: r.o.Namer.Column("count", types.Int64)},
	}}
	r.node = plan.New(w, r.node)
	return surely(expr.Cast(w.Calls[0].Out.Ref(), types.Float64)), surely(expr.Cast(w.Calls[1].Out.Ref(), types.Float64))
}

func float(f float64) *expr.Expr { return expr.Constant(types.Float64, types.FloatValue(f)) }

func arithmetic(name string, floats ...*expr.Expr) *expr.Expr {
	return surely(expr.Call(name, floats...))
}

func choose(condition, then, otherwise *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCase, Type: then.Type, Args: []*expr.Expr{condition, then, otherwise}}
}

// surely is for an expression whose types are known to resolve.
func surely(e *expr.Expr, err error) *expr.Expr {
	if err != nil {
		panic(err)
	}
	return e
}
