package incremental

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// A flow is a plan for rows with signed weights. Making another flow from it uses it up.
// A nil flow is known to have no rows, and what is made from it is nil too: so an epoch
// has no operators for the sources that did not change.
type flow struct {
	e    *epoch
	node *plan.Node
	// columns and weight are over the node's columns.
	columns []*expr.Expr
	weight  *expr.Expr
	// rows is a guess that chooses the stored side of a join, and nothing else.
	rows float64

	// grows says that no weight is negative, and net that no row comes twice.
	grows, net bool
	// phantoms says that there may be rows whose weights cancel out, and which exist neither
	// before the epoch nor after. Nothing that can fail may be computed from those.
	phantoms bool
}

// inserted returns the rows of n, each with weight 1.
func (e *epoch) inserted(n *plan.Node, rows float64) *flow {
	return &flow{e: e, node: n, columns: refs(n.Columns()), weight: bigint(1), rows: rows, grows: true}
}

// with returns f with other columns, which are over its node.
func (f flow) with(columns ...*expr.Expr) *flow {
	f.columns, f.net = columns, false
	return &f
}

// weighted returns f with another weight, which is over its node.
func (f flow) weighted(weight *expr.Expr) *flow {
	f.weight, f.grows, f.net = weight, false, false
	return &f
}

// where keeps the rows that meet a condition over f's node.
func (f flow) where(condition *expr.Expr) *flow {
	f.node = plan.New(&plan.Filter{Condition: condition}, f.node)
	return &f
}

// first keeps the first n columns.
func (f *flow) first(n int) *flow {
	if f == nil {
		return nil
	}
	return f.with(f.columns[:n]...)
}

func (f *flow) negated() *flow {
	if f == nil {
		return nil
	}
	return f.weighted(expr.Fold(call("-", f.weight), expr.Env{}))
}

// deletions keeps the rows with negative weights.
func (f *flow) deletions() *flow {
	if f == nil || f.grows {
		return nil
	}
	return f.where(negative(f.weight))
}

// computed returns f with columns and a weight that cost nothing to read again.
func (f flow) computed() *flow {
	exprs := plus(f.columns, f.weight)
	isPlain := func(e *expr.Expr) bool { return e.Op == expr.OpColumn || e.Op == expr.OpConstant }
	if !slices.ContainsFunc(exprs, func(e *expr.Expr) bool { return !isPlain(e) }) {
		return &f
	}
	project, passed := &plan.Project{}, plan.ColumnSet{}
	for i, e := range exprs {
		switch {
		case !isPlain(e):
			c := f.e.column(e.Type)
			project.Out, exprs[i] = append(project.Out, plan.Assignment{Column: c, Expr: e}), c.Ref()
		case e.Op == expr.OpColumn && !passed[e.Column]:
			project.Out, passed[e.Column] = append(project.Out, plan.Pass(plan.Column{ID: e.Column, Name: "v", Type: e.Type})...), true
		}
	}
	f.node, f.columns, f.weight = plan.New(project, f.node), exprs[:len(f.columns)], exprs[len(f.columns)]
	return &f
}

// flat returns f with a node that emits exactly its columns, and then its weight unless
// that is constant. No column is then a constant, as the keys of a join must not be.
func (f flow) flat() *flow {
	exprs := f.columns
	if f.weight.Op != expr.OpConstant {
		exprs = plus(exprs, f.weight)
	}
	f.node = f.e.emit(f.node, exprs)
	out := refs(f.node.Columns())
	if f.columns = out[:len(f.columns)]; len(out) > len(f.columns) {
		f.weight = out[len(f.columns)]
	}
	return &f
}

// union returns the rows of all the flows, whose columns have the same types.
func union(flows ...*flow) *flow {
	flows = slices.DeleteFunc(slices.Clone(flows), func(f *flow) bool { return f == nil })
	switch len(flows) {
	case 0:
		return nil
	case 1:
		return flows[0]
	}
	u := &flow{e: flows[0].e, grows: true}
	u.node = u.e.unite(mapped(flows, func(f *flow) *plan.Node {
		u.rows, u.grows, u.phantoms = u.rows+f.rows, u.grows && f.grows, u.phantoms || f.phantoms
		return u.e.emit(f.node, plus(f.columns, f.weight))
	}))
	out := refs(u.node.Columns())
	u.columns, u.weight = out[:len(out)-1], out[len(out)-1]
	return u
}

// cancelling is union for terms that may stand for rows that never existed.
func cancelling(terms ...*flow) *flow {
	u := union(terms...)
	if u != nil && !u.grows && !slices.Contains(terms, u) {
		u.phantoms = true
	}
	return u
}

// A summary is one aggregate of a group.
type summary struct {
	name string
	arg  *expr.Expr
}

// grouped returns a row for each group: its keys, and then its summaries. These are over
// f's node, and each result has the type of its argument.
func (f *flow) grouped(keys []*expr.Expr, summaries ...summary) *flow {
	a := &plan.Aggregate{Keys: f.e.assign(keys)}
	columns := refs(plan.Assigned(a.Keys))
	for _, s := range summaries {
		c := plan.AggregateCall{Name: s.name, Args: []*expr.Expr{s.arg}}
		c.Out = f.e.column(must(c.Signature()).Result)
		a.Calls, columns = append(a.Calls, c), append(columns, cast(c.Out.Ref(), s.arg.Type))
	}
	return f.e.inserted(plan.New(a, f.node), f.rows).with(columns...).computed()
}

// merged returns each row once, with the named aggregate of its weights unless that is 0.
func (f *flow) merged(aggregate string) *flow {
	n := len(f.columns)
	g := f.grouped(mapped(f.columns, traits.Exact), summary{aggregate, f.weight})
	g = g.where(expr.Predicate(expr.NotEqual, g.columns[n], bigint(0))).weighted(g.columns[n]).first(n)
	g.columns = slices.Clone(g.columns)
	for i, c := range f.columns {
		g.columns[i] = fromExact(g.columns[i], c.Type)
	}
	g.grows, g.net = f.grows, true
	return g
}

// consolidated returns f with no row twice.
func (f *flow) consolidated() *flow {
	if f == nil || f.net {
		return f
	}
	return f.merged("sum")
}

// settled returns f with no deletion that an insertion undoes.
func (f *flow) settled() *flow {
	if f == nil || f.grows {
		return f
	}
	return f.consolidated()
}

// readyFor returns f without phantoms, if one could make these expressions fail.
func (f *flow) readyFor(exprs ...*expr.Expr) *flow {
	if f != nil && f.phantoms && slices.ContainsFunc(exprs, (*expr.Expr).CanFail) {
		return f.consolidated()
	}
	return f
}

// running adds a column to f: the sum of value over the rows up to each one. All three
// are over f's node. With no order, the rows of a partition come in any.
func (f *flow) running(value *expr.Expr, partition []*expr.Expr, order []plan.SortKey) *flow {
	c := plan.AggregateCall{Name: "sum", Args: []*expr.Expr{value}}
	sum := f.e.column(must(c.Signature()).Result)
	frame := plan.Frame{Unit: plan.FrameRows, End: plan.FrameBound{Kind: plan.CurrentRow}}
	calls := []plan.WindowCall{{Name: c.Name, Args: c.Args, Frame: frame, Out: sum}}
	out := f.with(plus(f.columns, cast(sum.Ref(), types.Int64))...)
	out.node = plan.New(&plan.Window{PartitionBy: partition, OrderBy: order, Calls: calls}, f.node)
	return out
}

// unnested adds a column for the elements of each list, which is over f's node.
func (f *flow) unnested(ordinality bool, lists ...*expr.Expr) *flow {
	u := &plan.Unnest{}
	for _, list := range lists {
		u.Lists = append(u.Lists, plan.Assignment{Column: f.e.column(list.Type.Elem()), Expr: list})
	}
	out := f.with(plus(f.columns, refs(plan.Assigned(u.Lists))...)...)
	if ordinality {
		u.Ordinality = f.e.column(types.Int64)
		out.columns = append(out.columns, u.Ordinality.Ref())
	}
	out.node = plan.New(u, f.node)
	return out
}

// alike returns the keys on which the values match, NULLs too.
func alike(left, right []*expr.Expr) []plan.JoinKey {
	keys := make([]plan.JoinKey, len(left))
	for i := range keys {
		keys[i] = plan.JoinKey{Left: left[i], Right: right[i], NullsEqual: true}
	}
	return keys
}

// joined returns the join of two flat flows. Right is the one that is stored.
func joined(j *plan.Join, left, right *flow) *flow {
	out := *left
	out.node = plan.New(j, left.node, right.node)
	if j.Kind == plan.InnerJoin {
		out.columns, out.weight = slices.Concat(left.columns, right.columns), times(left.weight, right.weight)
		out.rows = max(left.rows, right.rows)
		out.grows, out.net, out.phantoms = left.grows && right.grows, left.net && right.net, left.phantoms || right.phantoms
	}
	return &out
}
