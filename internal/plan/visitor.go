package plan

import "github.com/querndb/quern/internal/expr"

// A Visitor sees the parts of an operator that name columns, and may change them
// in place. Any of its functions may be nil.
type Visitor struct {
	// Expr sees each expression that is evaluated, but for optional ones that are absent.
	Expr func(**expr.Expr)
	// Column sees each column that the operator defines or passes by assignment.
	Column func(*Column)
	// Source sees each input column that a Union, a Recursive or a Final reads by id.
	Source func(*expr.ColumnID)
}

// Visit shows v the parts of an operator.
func (v Visitor) Visit(op Op) {
	switch op := op.(type) {
	case *Scan:
		v.columns(op.Read)
		v.exprs(op.Filters)
	case *Values:
		v.table(op.Out, op.Rows)
	case *Expand:
		v.table(op.Out, op.Rows)
	case *Series:
		v.column(&op.Out)
	case *SpoolScan:
		v.columns(op.Out)
	case *Filter:
		v.expr(&op.Condition)
	case *Project:
		v.assignments(op.Out)
	case *Sort:
		v.order(op.Keys)
	case *TopN:
		v.order(op.Keys)
	case *Union:
		v.union(op.Out, op.From)
	case *Recursive:
		v.union(op.Out, op.From)
	case *Unnest:
		v.assignments(op.Lists)
		v.column(&op.Ordinality)
	case *Join:
		v.join(op)
	case *Aggregate:
		v.aggregate(op)
	case *Window:
		v.window(op)
	case *Write:
		v.columns(op.Out)
	case *Modify:
		v.columns(op.Out)
	case *Send:
		v.exprs(op.Keys)
	case *Receive:
		v.columns(op.Out)
		v.order(op.Order)
	}
}

func (v Visitor) expr(e **expr.Expr) {
	if v.Expr != nil {
		v.Expr(e)
	}
}

func (v Visitor) optional(e **expr.Expr) {
	if *e != nil {
		v.expr(e)
	}
}

func (v Visitor) column(c *Column) {
	if v.Column != nil && c.ID != 0 {
		v.Column(c)
	}
}

func (v Visitor) exprs(exprs []*expr.Expr) {
	for i := range exprs {
		v.expr(&exprs[i])
	}
}

func (v Visitor) columns(columns []Column) {
	for i := range columns {
		v.column(&columns[i])
	}
}

func (v Visitor) assignments(assignments []Assignment) {
	for i := range assignments {
		v.expr(&assignments[i].Expr)
		v.column(&assignments[i].Column)
	}
}

func (v Visitor) order(keys []SortKey) {
	for i := range keys {
		v.expr(&keys[i].Expr)
	}
}

func (v Visitor) table(out []Column, rows [][]*expr.Expr) {
	for _, row := range rows {
		v.exprs(row)
	}
	v.columns(out)
}

func (v Visitor) union(out []Column, from [][]expr.ColumnID) {
	v.columns(out)
	if v.Source == nil {
		return
	}
	for _, ids := range from {
		for i := range ids {
			v.Source(&ids[i])
		}
	}
}

func (v Visitor) join(j *Join) {
	for i := range j.Keys {
		v.expr(&j.Keys[i].Left)
		v.expr(&j.Keys[i].Right)
	}
	v.optional(&j.Condition)
	v.optional(&j.Test)
	v.column(&j.Mark)
}

func (v Visitor) aggregate(a *Aggregate) {
	v.assignments(a.Keys)
	for i := range a.Calls {
		call := &a.Calls[i]
		if a.Phase != Final {
			v.exprs(call.Args)
			v.optional(&call.Filter)
			v.order(call.OrderBy)
		} else if v.Source != nil {
			for s := range call.State {
				v.Source(&call.State[s].ID)
			}
		}
		if a.Phase == Partial {
			v.columns(call.State)
		} else {
			v.column(&call.Out)
		}
	}
	v.column(&a.SetIndex)
}

func (v Visitor) window(w *Window) {
	v.exprs(w.PartitionBy)
	v.order(w.OrderBy)
	for i := range w.Calls {
		call := &w.Calls[i]
		v.exprs(call.Args)
		v.optional(&call.Filter)
		v.optional(&call.Frame.Start.Offset)
		v.optional(&call.Frame.End.Offset)
		v.column(&call.Out)
	}
}

// EachExpr calls visit with the place of every expression that n evaluates.
func (n *Node) EachExpr(visit func(**expr.Expr)) { Visitor{Expr: visit}.Visit(n.Op) }

// EachOutput calls visit with the place of every column that n defines or assigns.
func (n *Node) EachOutput(visit func(*Column)) { Visitor{Column: visit}.Visit(n.Op) }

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
