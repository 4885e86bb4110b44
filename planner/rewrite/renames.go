package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// dropRenames gives a column that only copies another that column's id, and removes
// the Projects that are left with nothing to compute. They would hide joins from
// each other.
func (o *optimizer) dropRenames() {
	renamed := renaming{}
	unalias := func(assignments []plan.Assignment) []plan.Assignment {
		seen := plan.ColumnSet{}
		var kept []plan.Assignment
		for _, a := range assignments {
			if a.Expr.Op == expr.OpColumn && !a.Passes() {
				renamed[a.Column.ID], a.Column.ID = a.Expr.Column, a.Expr.Column
			}
			if !seen[a.Column.ID] {
				seen[a.Column.ID], kept = true, append(kept, a)
			}
		}
		return kept
	}
	o.bottomUp(func(n *plan.Node) *plan.Node {
		n.Op = copyOp(n.Op) // The binder's operators may share their lists.
		renamed.apply(n)
		switch op := n.Op.(type) {
		case *plan.Aggregate:
			if op.Sets == nil {
				op.Keys = unalias(op.Keys)
			}
		case *plan.Project:
			if op.Out = unalias(op.Out); !slices.ContainsFunc(op.Out, computes) {
				return n.Inputs[0]
			}
		}
		return n
	})
	for i := range o.result {
		o.result[i].Expr = renamed.expr(o.result[i].Expr)
	}
}

func computes(a plan.Assignment) bool { return !a.Passes() }
