package decorrelate

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/estimate"
)

// An asOf is a lateral join to the nearest row in time:
//
//	(SELECT … FROM r WHERE r.key = l.key AND r.t <= l.t ORDER BY r.t DESC LIMIT 1)
//
// The rows of both sides are sorted together, and each left row takes the last right row
// before it. On a domain, it would take time in proportion to the pairs of rows.
type asOf struct {
	*pulled
	// keys are equal, and time is ordered, between the sides.
	keys []plan.JoinKey
	time plan.JoinKey
	// strict leaves out a right row at the very time, and forward takes a later one.
	strict, forward bool
	// ties are the rest of the ORDER BY.
	ties []plan.SortKey
	// checks hold of the nearest row if they hold of any.
	checks []*expr.Expr
}

// findAsOf returns nil unless the lateral join n is an as-of join.
func (d *decorrelator) findAsOf(n *plan.Node) *asOf {
	kind, right := n.Op.(*plan.Join).Kind, n.Inputs[1]
	limit, ok := right.Op.(*plan.Limit)
	if !ok || limit.Count != 1 || limit.Offset != 0 || kind != plan.InnerJoin && kind != plan.LeftJoin {
		return nil
	}
	p := puller{d, plan.SetOf(n.Inputs[0].Columns())}
	input, order := limited(right)
	in := p.pull(input)
	if len(order) == 0 || !p.isLocal(&plan.Sort{Keys: order}, in) {
		return nil
	}
	a := &asOf{pulled: in, forward: !order[0].Descending, ties: order[1:]}
	for _, predicate := range in.predicates {
		if !a.classify(p, predicate, order[0].Expr) {
			return nil
		}
	}
	if a.time.Left == nil {
		return nil
	}
	return a
}

// classify finds the part that a predicate plays, if it has one.
func (a *asOf) classify(p puller, e, ordered *expr.Expr) bool {
	if e.IsVolatile() {
		return false
	}
	if inner, ok := p.equality(e); ok {
		key, ok := unified(e, inner)
		a.keys = append(a.keys, key)
		return ok && !p.needsOuterRow(key.Right, a.pulled)
	}
	if p.outer.Covers(e) {
		a.checks = append(a.checks, e)
		return true
	}
	if e.Op != expr.OpCall || !slices.Contains([]string{expr.Less, expr.LessEqual, expr.Greater, expr.GreaterEqual}, e.Name) {
		return false
	}
	inner := slices.IndexFunc(e.Args, func(arg *expr.Expr) bool { return sameOrder(arg, ordered, a.node) })
	if inner < 0 || !p.outer.Covers(e.Args[1-inner]) {
		return false
	}
	if later := (e.Name == expr.Greater || e.Name == expr.GreaterEqual) == (inner == 0); later != a.forward {
		a.checks = append(a.checks, e) // a tolerance
		return true
	}
	first, ok := a.time.Left == nil, false
	a.time, ok = unified(e, inner)
	a.strict = e.Name == expr.Less || e.Name == expr.Greater
	return first && ok
}

// unified returns the sides of a comparison, in one type.
func unified(e *expr.Expr, inner int) (plan.JoinKey, bool) {
	both, err := expr.Unify(e.Args[1-inner], e.Args[inner])
	if err != nil {
		return plan.JoinKey{}, false
	}
	return plan.JoinKey{Left: both[0], Right: both[1], NullsEqual: e.IsCall(expr.NotDistinct)}, true
}

// sameOrder reports whether e, over n's columns, orders rows as the column ordered does.
func sameOrder(e, ordered *expr.Expr, n *plan.Node) bool {
	if e.Equal(ordered) {
		return true
	}
	if project, ok := n.Op.(*plan.Project); ok {
		if slices.ContainsFunc(project.Out, func(a plan.Assignment) bool { return a.Column.ID == ordered.Column && a.Expr.Equal(e) }) {
			return true
		}
	}
	if e.Op != expr.OpCast {
		return false
	}
	from, to := e.Args[0].Type, e.Type
	exact := from.Kind == types.KindDate && to.Kind == types.KindTimestamp ||
		from.IsInteger() && (to.IsInteger() || to.Kind == types.KindDecimal)
	return exact && sameOrder(e.Args[0], ordered, n)
}

// joinAsOf removes the lateral join n, whose left side reads no outer column.
func (d *decorrelator) joinAsOf(n *plan.Node, a *asOf) *plan.Node {
	join, columns := n.Op.(*plan.Join), n.Columns()
	left, right := d.withDomains(n.Inputs[0]), d.withDomains(a.node)
	present := []*expr.Expr{expr.Predicate(expr.IsNotNull, a.time.Right)}
	for _, key := range a.keys {
		if !key.NullsEqual {
			present = append(present, expr.Predicate(expr.IsNotNull, key.Right))
		}
	}
	left, right = d.keepWantedKeys(left, filter(right, present...), a.keys)

	m := &merger{namer: d.namer}
	window := &plan.Window{}
	for _, key := range a.keys {
		window.PartitionBy = append(window.PartitionBy, m.add(key.Left, key.Right))
	}
	time, isRight := m.add(a.time.Left, a.time.Right), m.add(nil, expr.Bool(true))
	window.OrderBy = []plan.SortKey{{Expr: time, Descending: a.forward, NullsFirst: true}, {Expr: isRight, NullsFirst: a.strict}}
	for _, tie := range a.ties {
		window.OrderBy = append(window.OrderBy, plan.SortKey{Expr: m.add(nil, tie.Expr), Descending: !tie.Descending, NullsFirst: !tie.NullsFirst})
	}
	nearest := func(name string, value *expr.Expr) *expr.Expr {
		call := plan.WindowCall{Name: plan.PresentUpTo, Args: []*expr.Expr{value, isRight}, Out: d.namer.Column(name, value.Type)}
		call.Frame.End.Kind = plan.CurrentRow
		window.Calls = append(window.Calls, call)
		return call.Out.Ref()
	}
	values := map[expr.ColumnID]*expr.Expr{}
	for _, c := range left.Columns() {
		values[c.ID] = m.add(c.Ref(), nil)
	}
	for _, c := range right.Columns() {
		values[c.ID] = nearest(c.Name, m.add(nil, c.Ref()))
	}
	matched := expr.Predicate(expr.IsNotNull, nearest("matched", isRight))
	rows := filter(plan.New(window, m.union(left, right)), expr.Predicate(expr.IsNull, isRight))

	checks := append(slices.Clone(a.checks), join.Condition.Substitute(a.deferred).Conjuncts()...)
	for _, check := range checks {
		matched = when(matched, check.Substitute(values), expr.Bool(false))
	}
	if join.Kind == plan.InnerJoin {
		rows = filter(rows, matched)
	}
	out := make([]plan.Assignment, len(columns))
	for i, c := range columns {
		e, isDeferred := a.deferred[c.ID]
		if out[i] = (plan.Assignment{Column: c, Expr: values[c.ID]}); isDeferred {
			out[i].Expr = e.Substitute(values)
		}
		if i >= len(n.Inputs[0].Columns()) && (isDeferred || len(checks) > 0) {
			out[i].Expr = when(matched, out[i].Expr, null(c.Type))
		}
	}
	return plan.New(&plan.Project{Out: out}, rows)
}

// fewLeftRows is how many times smaller a left side must be for its keys to be worth
// looking up before the sort.
const fewLeftRows = 100

// keepWantedKeys drops the right rows whose keys no left row has, if those are few.
func (d *decorrelator) keepWantedKeys(left, right *plan.Node, keys []plan.JoinKey) (_, _ *plan.Node) {
	estimates := estimate.New(&plan.Query{Root: left, Spools: d.spools})
	if len(keys) == 0 || d.readsWorkingTable(left) || d.readsWorkingTable(right) || estimates.Rows(left)*fewLeftRows > estimates.Rows(right) {
		return left, right
	}
	if !isCheap(left) {
		left = d.spool(left)
	}
	wanted, copies := left.Clone(d.namer)
	terms := make([]*expr.Expr, len(keys))
	for i, key := range keys {
		if terms[i] = expr.Predicate(expr.Equal, key.Right, key.Left.Substitute(copies)); key.NullsEqual {
			terms[i].Name = expr.NotDistinct
		}
	}
	return left, plan.New(&plan.Join{Kind: plan.SemiJoin, Condition: expr.And(terms...)}, right, wanted)
}

// A merger lays out the columns of the UNION ALL of two sides.
type merger struct {
	namer *plan.Namer
	out   []plan.Column
	sides [2][]*expr.Expr
}

// add returns a column that has a value on each side, where nil means any.
func (m *merger) add(left, right *expr.Expr) *expr.Expr {
	for i, c := range m.out {
		if (left == nil || left.Equal(m.sides[0][i])) && (right == nil || right.Equal(m.sides[1][i]) && right.Op != expr.OpConstant) {
			return c.Ref()
		}
	}
	if left == nil {
		left = null(right.Type)
	} else if right == nil {
		right = null(left.Type)
	}
	m.out = append(m.out, m.namer.Column("merged", left.Type))
	m.sides[0], m.sides[1] = append(m.sides[0], left), append(m.sides[1], right)
	return m.out[len(m.out)-1].Ref()
}

// union gives the inputs' columns new ids, which frees theirs for the join's result.
func (m *merger) union(inputs ...*plan.Node) *plan.Node {
	union := plan.New(&plan.Union{Out: m.out})
	for side, input := range inputs {
		input, copies := input.Clone(m.namer)
		out := make([]plan.Assignment, len(m.out))
		for i, e := range m.sides[side] {
			out[i] = plan.Assignment{Column: m.namer.Column(m.out[i].Name, e.Type), Expr: e.Substitute(copies)}
		}
		op := union.Op.(*plan.Union)
		op.From = append(op.From, plan.IDs(plan.Assigned(out)))
		union.Inputs = append(union.Inputs, plan.New(&plan.Project{Out: out}, input))
	}
	return union
}
