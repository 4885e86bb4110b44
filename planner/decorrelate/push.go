package decorrelate

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// dependsOn reports whether the rows of n vary with the value of the domain.
func (m *domain) dependsOn(n *plan.Node) bool { return traits.PlanReads(n, m.outer) || m.carriedBy(n) }

// carriedBy reports whether n reads a working table that carries the domain.
func (m *domain) carriedBy(n *plan.Node) bool {
	scan, ok := n.Op.(*plan.SpoolScan)
	return ok && m.recursions[scan.Spool] != nil || len(m.recursions) > 0 && slices.ContainsFunc(n.Inputs, m.carriedBy)
}

// push consumes n, and returns a plan that emits n's rows for every value of the
// domain, with that value in the further columns keys.
func (m *domain) push(n *plan.Node) (_ *plan.Node, keys []plan.Column) {
	if !m.dependsOn(n) {
		values, keys := m.scan()
		if row, ok := n.Op.(*plan.Values); ok && len(row.Out) == 0 && len(row.Rows) == 1 {
			return values, keys
		}
		return plan.New(&plan.Join{}, n, values), keys
	}
	switch op := n.Op.(type) {
	case *plan.Values:
		return m.pushValues(op)
	case *plan.SpoolScan:
		keys = m.newKeys()
		op.Out, op.From = slices.Concat(op.Out, keys), slices.Concat(op.From, plan.IDs(m.recursions[op.Spool]))
		return n, keys
	case *plan.Join:
		return m.pushJoin(n, op)
	case *plan.Union:
		keys = m.newKeys()
		op.Out = slices.Concat(op.Out, keys)
		m.pushBranches(n, op.From)
		return n, keys
	case *plan.Recursive:
		keys = m.newKeys()
		op.Out, m.recursions[op.Spool] = slices.Concat(op.Out, keys), keys
		m.pushBranches(n, op.From)
		return n, keys
	case *plan.Sort:
		return m.push(n.Inputs[0])
	case *plan.Limit:
		input, order := limited(n)
		input, keys = m.push(input)
		substitute(&plan.Sort{Keys: order}, m.replacing(keys))
		return m.limitEach(input, op, refs(keys), order), keys
	case *plan.Aggregate:
		return m.pushAggregate(n, op)
	}
	n.Inputs[0], keys = m.push(n.Inputs[0])
	substitute(n.Op, m.replacing(keys))
	switch op := n.Op.(type) {
	case *plan.Project:
		op.Out = slices.Concat(op.Out, plan.Pass(keys...))
	case *plan.Window:
		op.PartitionBy = append(refs(keys), op.PartitionBy...)
	case *plan.Expand:
		return n, m.expandKeys(op, keys)
	}
	return n, keys
}

func (m *domain) pushValues(op *plan.Values) (*plan.Node, []plan.Column) {
	values, keys := m.scan()
	expand := &plan.Expand{Out: op.Out, Rows: op.Rows}
	substitute(expand, m.replacing(keys))
	return plan.New(expand, values), m.expandKeys(expand, keys)
}

// expandKeys has op repeat keys in every row, and returns the columns that do.
func (m *domain) expandKeys(op *plan.Expand, keys []plan.Column) []plan.Column {
	out := m.newKeys()
	op.Out = slices.Concat(op.Out, out)
	for i, row := range op.Rows {
		op.Rows[i] = slices.Concat(row, refs(keys))
	}
	return out
}

func (m *domain) pushBranches(n *plan.Node, from [][]expr.ColumnID) {
	for i, input := range n.Inputs {
		var keys []plan.Column
		n.Inputs[i], keys = m.push(input)
		from[i] = slices.Concat(from[i], plan.IDs(keys))
	}
}

func (m *domain) pushJoin(n *plan.Node, op *plan.Join) (*plan.Node, []plan.Column) {
	left, right := &n.Inputs[0], &n.Inputs[1]
	if op.Kind == plan.RightJoin || op.Kind == plan.InnerJoin && !op.Lateral && !m.dependsOn(*left) {
		left, right = right, left
	}
	var keys, rightKeys []plan.Column
	*left, keys = m.push(*left)
	with := m.replacing(keys)
	substitute(op, with)
	switch {
	case op.Lateral:
		// The right side now reads the domain from its own left, and gets its turn later.
		if m.carriedBy(*right) {
			m.err = sqlerr.Unsupported("a correlated recursive query that names itself in a LATERAL subquery")
		}
		(*right).Walk(func(n *plan.Node) { substitute(n.Op, with) })
	case op.Kind == plan.FullJoin || m.dependsOn(*right):
		*right, rightKeys = m.push(*right)
		op.Condition = conjunction(same(keys, rightKeys), op.Condition)
	}
	if op.Kind != plan.FullJoin {
		return n, keys
	}
	merged, out := m.newKeys(), plan.Pass(n.Columns()...)
	for i, c := range merged {
		out = append(out, plan.Assignment{Column: c, Expr: coalesce(keys[i].Ref(), rightKeys[i].Ref())})
	}
	return plan.New(&plan.Project{Out: out}, n), merged
}

func (m *domain) pushAggregate(n *plan.Node, op *plan.Aggregate) (*plan.Node, []plan.Column) {
	input, keys := m.push(n.Inputs[0])
	substitute(op, m.replacing(keys))
	var present *expr.Expr
	if len(op.Keys) == 0 || slices.ContainsFunc(op.Sets, func(set []int) bool { return len(set) == 0 }) {
		// Every value of the domain is owed a row, so one without input gets a row of
		// padding that no call sees.
		input, present = m.marked(input)
		values, all := m.scan()
		input, keys = plan.New(&plan.Join{Kind: plan.LeftJoin, Condition: same(all, keys)}, values, input), all
		for i, call := range op.Calls {
			op.Calls[i].Filter = expr.And(present, call.Filter)
		}
	}
	n.Inputs[0] = input
	if op.Sets == nil {
		op.Keys = slices.Concat(op.Keys, plan.Pass(keys...))
		return n, keys
	}
	out := m.newKeys()
	var owed []*expr.Expr
	for i, set := range op.Sets {
		if len(set) == 0 {
			index := expr.Constant(op.SetIndex.Type, types.IntValue(int64(i)))
			owed = append(owed, expr.Predicate(expr.Equal, op.SetIndex.Ref(), index))
		}
	}
	for k, c := range out {
		for i, set := range op.Sets {
			op.Sets[i] = append(slices.Clip(set), len(op.Keys))
		}
		op.Keys = append(op.Keys, plan.Assignment{Column: c, Expr: keys[k].Ref()})
	}
	if present == nil {
		return n, out
	}
	// The padding makes a group in the other sets too, which must go.
	rows := m.namer.Column("rows", types.Int64)
	op.Calls = append(op.Calls, plan.AggregateCall{Name: "count", Args: []*expr.Expr{present}, Out: rows})
	return filter(n, expr.Or(append(owed, expr.Predicate(expr.Greater, rows.Ref(), bigint(0)))...)), out
}
