package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
)

// minSplitReduction is how many rows must fall into each group for joining the groups
// to cost next to nothing.
const minSplitReduction = 20

// splitDistinctCalls gives each argument of DISTINCT an aggregation of its own, over a
// spool of the input, and joins their groups. Narrow keys hash several times faster than
// the wide ones that a single aggregation would need.
func (o *optimizer) splitDistinctCalls() {
	estimates := estimate.New(o.Query)
	o.addingSpools(func(n *plan.Node) (*plan.Node, []plan.Spool) {
		a, ok := n.Op.(*plan.Aggregate)
		if !ok || isVolatile(n) {
			return n, nil
		}
		parts, plain := distinctPasses(a)
		if input := n.Inputs[0]; len(parts) == 0 || len(parts) == 1 && (allCombine(plain) || !is[*plan.Scan](input)) ||
			len(a.Keys) > 0 && estimates.Rows(n)*minSplitReduction > estimates.Rows(input) {
			return n, nil
		}
		// The spool gets new ids, because a key may have the id of the column that it passes.
		root, renamed := o.clone(n.Inputs[0])
		n.EachExpr(func(e **expr.Expr) { *e = renamed.expr(*e) })
		spool := plan.Spool{ID: o.Namer.Spool(), Root: root}
		return o.joinParts(a, spool), []plan.Spool{spool}
	})
}

// joinParts computes a, whose input is now the spool, as one aggregation for each pass
// and one for the plain calls.
func (o *optimizer) joinParts(a *plan.Aggregate, spool plan.Spool) *plan.Node {
	parts, plain := distinctPasses(a)
	if len(plain) > 0 {
		parts = append(parts, plain)
	}
	var joined *plan.Node
	var keys []plan.Column
	columns := columnsIn(spool.Root, outputs(spool.Root))
	for _, calls := range parts {
		scan := &plan.SpoolScan{Spool: spool.ID, Out: o.fresh(columns), From: plan.IDs(columns)}
		part := plan.CopyOp(&plan.Aggregate{Keys: a.Keys, Calls: calls}).(*plan.Aggregate)
		n := plan.New(part, plan.New(scan))
		defined := definitions(supplied(columns, plan.IDs(scan.Out)))
		n.EachExpr(func(e **expr.Expr) { *e = (*e).Substitute(defined) })
		for i, key := range part.Keys {
			part.Keys[i] = o.name(key.Column.Name, key.Expr)
		}
		if joined == nil {
			joined, keys = n, plan.Assigned(part.Keys)
			continue
		}
		j := &plan.Join{}
		for i, key := range part.Keys {
			j.Keys = append(j.Keys, plan.JoinKey{Left: keys[i].Ref(), Right: key.Column.Ref(), NullsEqual: true})
		}
		joined = plan.New(j, joined, n)
	}
	return project(joined, slices.Concat(supplied(plan.Assigned(a.Keys), plan.IDs(keys)), plan.Pass(results(a)...)))
}

func results(a *plan.Aggregate) []plan.Column {
	return mapped(a.Calls, func(c plan.AggregateCall) plan.Column { return c.Out })
}
