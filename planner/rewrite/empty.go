package rewrite

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// dropEmptyRelations removes the work that an input without rows makes pointless.
func (o *optimizer) dropEmptyRelations() {
	o.bottomUp(func(n *plan.Node) *plan.Node {
		if len(o.modified) > 0 && modifies(n) {
			return n
		}
		switch op := n.Op.(type) {
		case *plan.Join:
			return dropEmptyJoin(n, op)
		case *plan.Union:
			return dropEmptyBranches(n, op)
		case *plan.Aggregate:
			if len(op.Keys) == 0 {
				return n
			}
		case *plan.Limit:
			if op.Count == 0 {
				return emptied(n)
			}
		}
		if len(n.Inputs) > 0 && isEmpty(n.Inputs[0]) {
			return emptied(n)
		}
		return n
	})
}

func dropEmptyJoin(n *plan.Node, j *plan.Join) *plan.Node {
	left, right := n.Inputs[0], n.Inputs[1]
	switch {
	case isEmpty(left) && j.Kind == plan.FullJoin:
		return extend(right, nulls(left.Columns())...)
	case isEmpty(left):
		return emptied(n)
	case j.Kind == plan.InnerJoin && isOneRow(left) && len(j.Keys) == 0:
		return filter(right, j.Condition.Conjuncts())
	case !isEmpty(right):
		return n
	}
	switch j.Kind {
	case plan.InnerJoin, plan.SemiJoin:
		return emptied(n)
	case plan.AntiJoin:
		return left
	case plan.MarkJoin:
		return extend(left, plan.Assignment{Column: j.Mark, Expr: expr.Bool(false)})
	default:
		return extend(left, nulls(right.Columns())...)
	}
}

func dropEmptyBranches(n *plan.Node, u *plan.Union) *plan.Node {
	var inputs []*plan.Node
	var from [][]expr.ColumnID
	for i, input := range n.Inputs {
		if !isEmpty(input) {
			inputs, from = append(inputs, input), append(from, u.From[i])
		}
	}
	switch len(inputs) {
	case 0:
		return emptied(n)
	case 1:
		return project(inputs[0], supplied(u.Out, from[0]))
	}
	n.Inputs, u.From = inputs, from
	return n
}
