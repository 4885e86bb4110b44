// Package decorrelate removes the lateral joins of a logical plan, so that no
// subquery runs once per outer row. It is not a supported API.
//
// It works in two passes. The first goes from the leaves up and tries to pull each
// right side's correlated predicates up into its join, which serves most queries
// and costs nothing. The second goes from the root down and handles any join that
// is left, after Neumann and Kemper's "Unnesting Arbitrary Queries": it evaluates
// the right side once over the domain, the distinct outer values, and joins that
// back. Going downwards, the left side of a join never reads an outer column, and
// so can be computed once and shared.
package decorrelate

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// Query rewrites q in place so that it holds no lateral join.
func Query(q *plan.Query) error {
	d := &decorrelator{namer: q.Namer, workingTables: map[plan.SpoolID]bool{}}
	for _, spool := range q.Spools {
		root := d.withDomains(d.withoutDomains(spool.Root))
		d.spools = append(d.spools, plan.Spool{ID: spool.ID, Root: root})
	}
	q.Root = d.withDomains(d.withoutDomains(q.Root))
	q.Spools = d.spools
	return d.err
}

type decorrelator struct {
	namer *plan.Namer
	// spools are finished, each after those that it reads.
	spools []plan.Spool
	// workingTables are those of the Recursive nodes above the current one.
	workingTables map[plan.SpoolID]bool
	err           error
}

func isLateral(n *plan.Node) bool {
	join, ok := n.Op.(*plan.Join)
	return ok && join.Lateral
}

// withoutDomains is the first pass.
func (d *decorrelator) withoutDomains(n *plan.Node) *plan.Node {
	for i, input := range n.Inputs {
		n.Inputs[i] = d.withoutDomains(input)
	}
	if isLateral(n) {
		if flat := d.flatten(n); flat != nil {
			return flat
		}
	}
	return n
}

// withDomains is the second pass.
func (d *decorrelator) withDomains(n *plan.Node) *plan.Node {
	if recursive, ok := n.Op.(*plan.Recursive); ok {
		d.workingTables[recursive.Spool] = true
		defer delete(d.workingTables, recursive.Spool)
	}
	if isLateral(n) {
		if flat := d.flatten(n); flat != nil {
			return d.withDomains(flat)
		}
		if a := d.findAsOf(n); a != nil {
			return d.joinAsOf(n, a)
		}
		return d.joinOnDomain(n)
	}
	for i, input := range n.Inputs {
		n.Inputs[i] = d.withDomains(input)
	}
	return n
}

// flatten returns the equal of a lateral join that needs no domain, or nil.
func (d *decorrelator) flatten(n *plan.Node) *plan.Node {
	join, left, right := *n.Op.(*plan.Join), n.Inputs[0], n.Inputs[1]
	join.Lateral = false
	p := puller{d, plan.SetOf(left.Columns())}
	if !traits.PlanReads(right, p.outer) {
		return plan.New(&join, left, right)
	}
	if row := findSingleRow(right); row != nil {
		return p.extend(n, row)
	}
	pulled := p.pull(right)
	if pulled == nil {
		if join.Kind == plan.InnerJoin {
			return p.unnestInPlace(n)
		}
		return nil
	}
	join.Condition = conjunction(append(pulled.predicates, join.Condition.Substitute(pulled.deferred))...)
	join.Test = join.Test.Substitute(pulled.deferred)
	right = pulled.node
	if len(pulled.deferred) > 0 && (join.Kind == plan.LeftJoin || join.Kind == plan.SingleJoin) {
		var matched *expr.Expr
		right, matched = d.marked(right)
		for id, e := range pulled.deferred {
			pulled.deferred[id] = when(matched, e, null(e.Type))
		}
	}
	return project(plan.New(&join, left, right), n.Columns(), pulled.deferred)
}

// marked adds a column that is true, and so tells a row from an outer join's padding.
func (d *decorrelator) marked(n *plan.Node) (*plan.Node, *expr.Expr) {
	mark := d.namer.Column("matched", types.Bool)
	out := append(plan.Pass(n.Columns()...), plan.Assignment{Column: mark, Expr: expr.Bool(true)})
	return plan.New(&plan.Project{Out: out}, n), mark.Ref()
}

// limitEach applies a limit to each partition of n, whose order is given.
func (d *decorrelator) limitEach(n *plan.Node, limit *plan.Limit, partition []*expr.Expr, order []plan.SortKey) *plan.Node {
	n, number := d.numbered(n, partition, order)
	var bounds []*expr.Expr
	if limit.Offset > 0 {
		bounds = append(bounds, expr.Predicate(expr.Greater, number.Ref(), bigint(limit.Offset)))
	}
	if last := limit.Offset + limit.Count; limit.Count != plan.NoLimit && last >= 0 {
		bounds = append(bounds, expr.Predicate(expr.LessEqual, number.Ref(), bigint(last)))
	}
	return filter(n, bounds...)
}

// numbered adds a column that counts the rows of each partition of n from 1.
func (d *decorrelator) numbered(n *plan.Node, partition []*expr.Expr, order []plan.SortKey) (*plan.Node, plan.Column) {
	number := d.namer.Column("row_number", types.Int64)
	frame := plan.Frame{End: plan.FrameBound{Kind: plan.CurrentRow}}
	calls := []plan.WindowCall{{Name: "row_number", Frame: frame, Out: number}}
	return plan.New(&plan.Window{PartitionBy: partition, OrderBy: order, Calls: calls}, n), number
}

// limited returns the input of a Limit node without its Sort, and that Sort's keys.
func limited(n *plan.Node) (*plan.Node, []plan.SortKey) {
	input := n.Inputs[0]
	if sort, ok := input.Op.(*plan.Sort); ok {
		return input.Inputs[0], sort.Keys
	}
	return input, nil
}

func substitute(op plan.Op, with map[expr.ColumnID]*expr.Expr) {
	plan.Visitor{Expr: func(e **expr.Expr) { *e = (*e).Substitute(with) }}.Visit(op)
}

// project emits columns, computing those in computed and passing the rest.
func project(n *plan.Node, columns []plan.Column, computed map[expr.ColumnID]*expr.Expr) *plan.Node {
	if len(computed) == 0 && slices.Equal(plan.IDs(n.Columns()), plan.IDs(columns)) {
		return n
	}
	out := plan.Pass(columns...)
	for i, c := range columns {
		if e := computed[c.ID]; e != nil {
			out[i].Expr = e
		}
	}
	return plan.New(&plan.Project{Out: out}, n)
}

func filter(n *plan.Node, conditions ...*expr.Expr) *plan.Node {
	if condition := conjunction(conditions...); condition != nil {
		return plan.New(&plan.Filter{Condition: condition}, n)
	}
	return n
}

// conjunction is expr.And, but nil where that is true.
func conjunction(terms ...*expr.Expr) *expr.Expr {
	if all := expr.And(terms...); len(all.Conjuncts()) > 0 {
		return all
	}
	return nil
}

// when is CASE; a nil condition is true.
func when(condition, then, otherwise *expr.Expr) *expr.Expr {
	if condition == nil {
		return then
	}
	return &expr.Expr{Op: expr.OpCase, Type: then.Type, Args: []*expr.Expr{condition, then, otherwise}}
}

func coalesce(a, b *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCoalesce, Type: a.Type, Args: []*expr.Expr{a, b}}
}

func null(t types.Type) *expr.Expr { return expr.Constant(t, types.Null) }

func bigint(i int64) *expr.Expr { return expr.Constant(types.Int64, types.IntValue(i)) }

func refs(columns []plan.Column) []*expr.Expr {
	exprs := make([]*expr.Expr, len(columns))
	for i, c := range columns {
		exprs[i] = c.Ref()
	}
	return exprs
}
