package rewrite

import (
	"maps"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// matchesOnce reports whether no row can match two rows of right, j's right input.
func matchesOnce(j *plan.Join, right *plan.Node) bool {
	fixed := plan.ColumnSet{}
	for _, key := range j.Keys {
		if id := key.Right.BareColumn(); id != 0 {
			fixed[id] = true
		}
	}
	return uniqueOn(right, fixed)
}

// uniqueOn reports whether no two rows of n agree on all the given columns. Files
// declare no keys, so only grouping and limits can prove it.
func uniqueOn(n *plan.Node, columns plan.ColumnSet) bool {
	switch op := n.Op.(type) {
	case *plan.Values:
		return len(op.Rows) <= 1
	case *plan.Aggregate:
		return op.Phase != plan.Partial && op.Sets == nil && !slices.ContainsFunc(op.Keys, func(key plan.Assignment) bool {
			return !columns[key.Column.ID] && key.Expr.Op != expr.OpConstant
		})
	case *plan.Limit:
		return op.Count == 0 || op.Count == 1 || uniqueOn(n.Inputs[0], columns)
	case *plan.TopN:
		return op.Count <= 1 || uniqueOn(n.Inputs[0], columns)
	case *plan.Filter, *plan.Sort, *plan.Window:
		return uniqueOn(n.Inputs[0], columns)
	case *plan.Project:
		below := maps.Clone(columns)
		for _, a := range op.Out {
			if columns[a.Column.ID] {
				below[a.Expr.BareColumn()] = true
			}
		}
		return uniqueOn(n.Inputs[0], below)
	case *plan.Join:
		switch op.Kind {
		case plan.SemiJoin, plan.AntiJoin, plan.MarkJoin, plan.SingleJoin:
			return uniqueOn(n.Inputs[0], columns)
		case plan.InnerJoin, plan.LeftJoin:
			return uniqueOn(n.Inputs[0], columns) && matchesOnce(op, n.Inputs[1])
		}
	}
	return false
}

// neverEmpty reports whether n is sure to have a row.
func neverEmpty(n *plan.Node) bool {
	switch op := n.Op.(type) {
	case *plan.Values:
		return len(op.Rows) > 0
	case *plan.Aggregate:
		return len(op.Keys) == 0
	case *plan.Project, *plan.Sort, *plan.Window:
		return neverEmpty(n.Inputs[0])
	}
	return false
}
