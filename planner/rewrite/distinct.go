package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// lowerDistinctCalls turns an aggregation with DISTINCT calls into two. The lower one
// also groups by their arguments, so that the upper one sees each value once.
func (o *optimizer) lowerDistinctCalls() {
	o.bottomUp(func(n *plan.Node) *plan.Node {
		a, ok := n.Op.(*plan.Aggregate)
		if !ok {
			return n
		}
		passes, plain := distinctPasses(a)
		if len(passes) == 0 {
			return n
		}
		s := &stack{lower: plan.Aggregate{Keys: slices.Clone(a.Keys)}, upper: plan.Aggregate{Keys: plan.Pass(plan.Assigned(a.Keys)...)}}
		input := n.Inputs[0]
		if len(passes) == 1 && allCombine(plain) {
			o.stackOnePass(s, passes[0], plain)
		} else {
			input = o.stackPasses(s, passes, plain, input)
		}
		return extend(plan.New(&s.upper, plan.New(&s.lower, input)), s.results...)
	})
}

// distinctPasses groups the DISTINCT calls that need lowering by their inputs, each of
// which takes a pass over the rows. It also returns the other calls.
func distinctPasses(a *plan.Aggregate) (passes [][]plan.AggregateCall, plain []plan.AggregateCall) {
	for i := range a.Calls {
		a.Calls[i].Distinct = a.Calls[i].Distinct && !traits.IgnoresRepeats(a.Calls[i].Name)
	}
	distinct, plain := partition(a.Calls, func(c plan.AggregateCall) bool { return c.Distinct && !collects(&c) })
	for len(distinct) > 0 {
		var pass []plan.AggregateCall
		pass, distinct = partition(distinct, func(c plan.AggregateCall) bool { return sameInputs(c, distinct[0]) })
		passes = append(passes, pass)
	}
	return passes, plain
}

// addDistinct has the upper aggregation compute the calls of one pass. place returns
// the column in which the lower one groups by an argument.
func addDistinct(s *stack, pass []plan.AggregateCall, place func(*expr.Expr) plan.Column) {
	args := slices.Clone(pass[0].Args)
	for i, arg := range args {
		if i > 0 && arg.Op == expr.OpConstant {
			continue // a parameter, such as a quantile's fraction
		}
		if condition := pass[0].Filter; condition != nil {
			// All these aggregates skip NULLs.
			arg = &expr.Expr{Op: expr.OpCase, Type: arg.Type, Args: []*expr.Expr{condition, arg, null(arg.Type)}}
		}
		args[i] = place(arg).Ref()
	}
	for _, c := range pass {
		s.upper.Calls = append(s.upper.Calls, plan.AggregateCall{Name: c.Name, Args: slices.Clone(args), Out: c.Out})
	}
}

// stackOnePass computes the plain calls for each distinct value, and combines them.
func (o *optimizer) stackOnePass(s *stack, pass, plain []plan.AggregateCall) {
	addDistinct(s, pass, func(arg *expr.Expr) plan.Column { return o.intern(&s.lower.Keys, "", arg) })
	for _, c := range plain {
		o.addCombined(s, c, combiner(c), nil)
	}
}

// stackPasses repeats each row once for each pass, with the other passes' arguments
// made NULL, and once more for the plain calls. It returns the lower aggregation's input.
func (o *optimizer) stackPasses(s *stack, passes [][]plan.AggregateCall, plain []plan.AggregateCall, input *plan.Node) *plan.Node {
	// Keys are computed before the rows are repeated, since they may be volatile.
	carried := plan.Pass(columnsIn(input, callReads(plain))...)
	computed, _ := partition(s.lower.Keys, computes)
	for _, key := range s.lower.Keys {
		if !slices.Contains(plan.IDs(plan.Assigned(carried)), key.Column.ID) {
			carried = append(carried, plan.Pass(key.Column)...)
		}
	}
	s.lower.Keys = slices.Clone(s.upper.Keys)

	x := &plan.Expand{Out: plan.Assigned(carried), Rows: make([][]*expr.Expr, len(passes)+min(len(plain), 1))}
	for r := range x.Rows {
		x.Rows[r] = mapped(x.Out, plan.Column.Ref)
	}
	// only adds a key that is e in one of the repeats and NULL in the others.
	only := func(repeat int, e *expr.Expr) plan.Column {
		c := o.Namer.Column("", e.Type)
		x.Out, s.lower.Keys = append(x.Out, c), append(s.lower.Keys, plan.Pass(c)...)
		for r := range x.Rows {
			x.Rows[r] = append(x.Rows[r], null(e.Type))
		}
		x.Rows[repeat][len(x.Out)-1] = e
		return c
	}
	for i, pass := range passes {
		addDistinct(s, pass, func(arg *expr.Expr) plan.Column { return only(i, arg) })
	}
	if len(plain) > 0 {
		isPlain := only(len(passes), expr.Constant(types.Bool, types.BoolValue(true))).Ref()
		for _, c := range plain {
			c.Filter = expr.And(isPlain, c.Filter)
			o.addCombined(s, c, "any_value", isPlain)
		}
	}
	return plan.New(x, extend(input, computed...))
}
