package plan

import "github.com/querndb/quern/internal/expr"

// EachExpr calls visit with the place of every expression that n evaluates, so that
// the planner can replace it. Optional expressions that are absent are skipped.
func (n *Node) EachExpr(visit func(**expr.Expr)) {
	v := slotVisitor(visit)
	switch op := n.Op.(type) {
	case *Scan:
		v.list(op.Filters)
	case *Values:
		v.rows(op.Rows)
	case *Filter:
		v(&op.Condition)
	case *Project:
		v.assignments(op.Out)
	case *Expand:
		v.rows(op.Rows)
	case *Sort:
		v.order(op.Keys)
	case *TopN:
		v.order(op.Keys)
	case *Unnest:
		v.assignments(op.Lists)
	case *Join:
		v.join(op)
	case *Aggregate:
		v.aggregate(op)
	case *Window:
		v.window(op)
	case *Send:
		v.list(op.Keys)
	case *Receive:
		v.order(op.Order)
	}
}

type slotVisitor func(**expr.Expr)

func (v slotVisitor) optional(e **expr.Expr) {
	if *e != nil {
		v(e)
	}
}

func (v slotVisitor) list(exprs []*expr.Expr) {
	for i := range exprs {
		v(&exprs[i])
	}
}

func (v slotVisitor) rows(rows [][]*expr.Expr) {
	for _, row := range rows {
		v.list(row)
	}
}

func (v slotVisitor) assignments(assignments []Assignment) {
	for i := range assignments {
		v(&assignments[i].Expr)
	}
}

func (v slotVisitor) order(keys []SortKey) {
	for i := range keys {
		v(&keys[i].Expr)
	}
}

func (v slotVisitor) join(j *Join) {
	for i := range j.Keys {
		v(&j.Keys[i].Left)
		v(&j.Keys[i].Right)
	}
	v.optional(&j.Condition)
	v.optional(&j.Test)
}

func (v slotVisitor) aggregate(a *Aggregate) {
	v.assignments(a.Keys)
	if a.Phase == Final {
		return
	}
	for i := range a.Calls {
		call := &a.Calls[i]
		v.list(call.Args)
		v.optional(&call.Filter)
		v.order(call.OrderBy)
	}
}

func (v slotVisitor) window(w *Window) {
	v.list(w.PartitionBy)
	v.order(w.OrderBy)
	for i := range w.Calls {
		call := &w.Calls[i]
		v.list(call.Args)
		v.optional(&call.Filter)
		v.optional(&call.Frame.Start.Offset)
		v.optional(&call.Frame.End.Offset)
	}
}

// EachOutput calls visit with the place of every column that n itself lists as an
// output, whether it defines the column or passes it up.
func (n *Node) EachOutput(visit func(*Column)) {
	list := func(columns []Column) {
		for i := range columns {
			visit(&columns[i])
		}
	}
	assigned := func(assignments []Assignment) {
		for i := range assignments {
			visit(&assignments[i].Column)
		}
	}
	switch op := n.Op.(type) {
	case *Scan:
		list(op.Read)
	case *Values:
		list(op.Out)
	case *Series:
		visit(&op.Out)
	case *SpoolScan:
		list(op.Out)
	case *Receive:
		list(op.Out)
	case *Expand:
		list(op.Out)
	case *Union:
		list(op.Out)
	case *Recursive:
		list(op.Out)
	case *Write:
		list(op.Out)
	case *Project:
		assigned(op.Out)
	case *Unnest:
		assigned(op.Lists)
		if op.Ordinality.ID != 0 {
			visit(&op.Ordinality)
		}
	case *Join:
		if op.Kind == MarkJoin {
			visit(&op.Mark)
		}
	case *Window:
		for i := range op.Calls {
			visit(&op.Calls[i].Out)
		}
	case *Aggregate:
		assigned(op.Keys)
		for i := range op.Calls {
			if op.Phase == Partial {
				list(op.Calls[i].State)
			} else {
				visit(&op.Calls[i].Out)
			}
		}
		if op.Sets != nil {
			visit(&op.SetIndex)
		}
	}
}

// Passes reports whether a only passes an input column up.
func (a Assignment) Passes() bool {
	return a.Expr.Op == expr.OpColumn && a.Expr.Column == a.Column.ID
}

// Passes reports whether every row of e passes the input column id up.
func (e *Expand) Passes(id expr.ColumnID) bool {
	for i, c := range e.Out {
		if c.ID != id {
			continue
		}
		for _, row := range e.Rows {
			if !(Assignment{Column: c, Expr: row[i]}).Passes() {
				return false
			}
		}
		return true
	}
	return false
}
