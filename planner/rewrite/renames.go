package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// A renaming maps column ids to the ids that replace them.
type renaming map[expr.ColumnID]expr.ColumnID

func (r renaming) id(id expr.ColumnID) expr.ColumnID {
	if to, ok := r[id]; ok {
		return to
	}
	return id
}

func (r renaming) ids(ids []expr.ColumnID) []expr.ColumnID { return mapped(ids, r.id) }

func (r renaming) expr(e *expr.Expr) *expr.Expr {
	return e.Rewrite(func(x *expr.Expr) *expr.Expr {
		if x.Op == expr.OpColumn {
			if to, ok := r[x.Column]; ok {
				return expr.Column(to, x.Type)
			}
		}
		return x
	})
}

// apply renames every column that n's operator mentions.
func (r renaming) apply(n *plan.Node) {
	plan.Visitor{
		Expr:   func(e **expr.Expr) { *e = r.expr(*e) },
		Column: func(c *plan.Column) { c.ID = r.id(c.ID) },
		Source: func(id *expr.ColumnID) { *id = r.id(*id) },
	}.Visit(n.Op)
	if scan, ok := n.Op.(*plan.SpoolScan); ok {
		scan.From = r.ids(scan.From)
	}
}

// clone copies a tree, and gives its columns new ids.
func (o *optimizer) clone(root *plan.Node) (*plan.Node, renaming) {
	copied, columns := root.Clone(o.Namer)
	renamed := make(renaming, len(columns))
	for id, ref := range columns {
		renamed[id] = ref.Column
	}
	return copied, renamed
}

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
		n.Op = plan.CopyOp(n.Op) // The binder's operators may share their lists.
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
