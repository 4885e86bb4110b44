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
	n.EachExpr(func(e **expr.Expr) { *e = r.expr(*e) })
	n.EachOutput(func(c *plan.Column) { c.ID = r.id(c.ID) })
	switch op := n.Op.(type) {
	case *plan.SpoolScan:
		op.From = r.ids(op.From)
	case *plan.Union:
		op.From = mapped(op.From, r.ids)
	case *plan.Recursive:
		op.From = mapped(op.From, r.ids)
	case *plan.Aggregate:
		for i := range op.Calls {
			op.Calls[i].State = mapped(op.Calls[i].State, func(c plan.Column) plan.Column {
				c.ID = r.id(c.ID)
				return c
			})
		}
	}
}

// repeatable reports whether a copy of n yields the same rows as n.
func repeatable(n *plan.Node) bool {
	return !holds(n, func(n *plan.Node) bool {
		return isVolatile(n) || is[*plan.Limit](n) || is[*plan.TopN](n) || is[*plan.Recursive](n)
	})
}

// clone copies a tree that holds no Recursive, and gives its columns new ids.
func (o *optimizer) clone(root *plan.Node) (*plan.Node, renaming) {
	renamed := renaming{}
	var clone func(*plan.Node) *plan.Node
	clone = func(n *plan.Node) *plan.Node {
		out := plan.New(copyOp(n.Op), mapped(n.Inputs, clone)...)
		out.EachOutput(func(c *plan.Column) {
			if _, ok := renamed[c.ID]; !ok {
				renamed[c.ID] = o.Namer.Column(c.Name, c.Type).ID
			}
		})
		renamed.apply(out)
		return out
	}
	return clone(root), renamed
}

func shallow[T any](p *T) *T {
	copied := *p
	return &copied
}

// copyOp copies op so that no rule's change to the copy shows in op.
func copyOp(op plan.Op) plan.Op {
	switch op := op.(type) {
	case *plan.Scan:
		c := shallow(op)
		c.Read, c.Fields, c.Filters = slices.Clone(op.Read), slices.Clone(op.Fields), slices.Clone(op.Filters)
		return c
	case *plan.Values:
		return &plan.Values{Out: slices.Clone(op.Out), Rows: mapped(op.Rows, slices.Clone)}
	case *plan.Expand:
		return &plan.Expand{Out: slices.Clone(op.Out), Rows: mapped(op.Rows, slices.Clone)}
	case *plan.SpoolScan:
		return &plan.SpoolScan{Spool: op.Spool, Out: slices.Clone(op.Out), From: slices.Clone(op.From)}
	case *plan.Union:
		return &plan.Union{Out: slices.Clone(op.Out), From: mapped(op.From, slices.Clone)}
	case *plan.Project:
		return &plan.Project{Out: slices.Clone(op.Out)}
	case *plan.Unnest:
		return &plan.Unnest{Lists: slices.Clone(op.Lists), Ordinality: op.Ordinality}
	case *plan.Sort:
		return &plan.Sort{Keys: slices.Clone(op.Keys)}
	case *plan.TopN:
		return &plan.TopN{Keys: slices.Clone(op.Keys), Count: op.Count}
	case *plan.Series:
		return shallow(op)
	case *plan.Filter:
		return shallow(op)
	case *plan.Limit:
		return shallow(op)
	case *plan.Join:
		c := shallow(op)
		c.Keys = slices.Clone(op.Keys)
		return c
	case *plan.Aggregate:
		c := shallow(op)
		c.Keys, c.Calls = slices.Clone(op.Keys), mapped(op.Calls, copyCall)
		return c
	case *plan.Window:
		calls := mapped(op.Calls, func(c plan.WindowCall) plan.WindowCall {
			c.Args = slices.Clone(c.Args)
			return c
		})
		return &plan.Window{PartitionBy: slices.Clone(op.PartitionBy), OrderBy: slices.Clone(op.OrderBy), Calls: calls}
	}
	return op
}

func copyCall(c plan.AggregateCall) plan.AggregateCall {
	c.Args, c.OrderBy, c.State = slices.Clone(c.Args), slices.Clone(c.OrderBy), slices.Clone(c.State)
	return c
}
