package plan

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
)

// A Visitor sees the parts of an operator that name columns, and may change them
// in place. Any of its functions may be nil.
type Visitor struct {
	// Expr sees each expression that is not nil.
	Expr func(**expr.Expr)
	// Column sees each column that the operator defines or passes by assignment.
	Column func(*Column)
	// Source sees each input column that a Union or a Recursive reads by id.
	Source func(*expr.ColumnID)
}

// Visit shows v the parts of a logical operator.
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
	}
}

func (v Visitor) expr(e **expr.Expr) {
	if v.Expr != nil && *e != nil {
		v.Expr(e)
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
	v.expr(&j.Condition)
	v.expr(&j.Test)
	v.column(&j.Mark)
}

func (v Visitor) aggregate(a *Aggregate) {
	v.assignments(a.Keys)
	for i := range a.Calls {
		call := &a.Calls[i]
		v.exprs(call.Args)
		v.expr(&call.Filter)
		v.order(call.OrderBy)
		v.column(&call.Out)
		v.columns(call.State)
	}
	v.column(&a.SetIndex)
}

func (v Visitor) window(w *Window) {
	v.exprs(w.PartitionBy)
	v.order(w.OrderBy)
	for i := range w.Calls {
		call := &w.Calls[i]
		v.exprs(call.Args)
		v.expr(&call.Filter)
		v.expr(&call.Frame.Start.Offset)
		v.expr(&call.Frame.End.Offset)
		v.column(&call.Out)
	}
}

// Clone copies a logical plan, giving a new id to each column defined within it.
// It also returns the reference to the copy of each such column.
func (n *Node) Clone(namer *Namer) (*Node, map[expr.ColumnID]*expr.Expr) {
	copies := map[expr.ColumnID]*expr.Expr{}
	rename := Visitor{
		Expr:   func(e **expr.Expr) { *e = (*e).Substitute(copies) },
		Source: func(id *expr.ColumnID) { *id = copies[*id].Column },
		Column: func(c *Column) {
			if copies[c.ID] == nil {
				copies[c.ID] = namer.Column(c.Name, c.Type).Ref()
			}
			c.ID = copies[c.ID].Column
		},
	}
	workingTables := map[SpoolID]SpoolID{}
	var clone func(*Node) *Node
	clone = func(n *Node) *Node {
		result := New(copyOp(n.Op))
		switch op := result.Op.(type) {
		case *Recursive:
			workingTables[op.Spool] = namer.Spool()
			op.Spool = workingTables[op.Spool]
		case *SpoolScan:
			if table, ok := workingTables[op.Spool]; ok {
				op.Spool = table
				for i, id := range op.From {
					column := Column{ID: id, Type: op.Out[i].Type}
					rename.Column(&column)
					op.From[i] = column.ID
				}
			}
		}
		for _, input := range n.Inputs {
			result.Inputs = append(result.Inputs, clone(input))
		}
		rename.Visit(result.Op)
		return result
	}
	return clone(n), copies
}

// copyOp returns a copy of op that shares nothing that a Visitor can change.
func copyOp(op Op) Op {
	switch op := op.(type) {
	case *Scan:
		c := *op
		c.Read, c.Fields, c.Filters = slices.Clone(op.Read), slices.Clone(op.Fields), slices.Clone(op.Filters)
		return &c
	case *Values:
		return &Values{Out: slices.Clone(op.Out), Rows: cloneRows(op.Rows)}
	case *Expand:
		return &Expand{Out: slices.Clone(op.Out), Rows: cloneRows(op.Rows)}
	case *Series:
		return new(*op)
	case *SpoolScan:
		return &SpoolScan{Spool: op.Spool, Out: slices.Clone(op.Out), From: slices.Clone(op.From)}
	case *Filter:
		return new(*op)
	case *Project:
		return &Project{Out: slices.Clone(op.Out)}
	case *Sort:
		return &Sort{Keys: slices.Clone(op.Keys)}
	case *TopN:
		return &TopN{Keys: slices.Clone(op.Keys), Count: op.Count}
	case *Limit:
		return new(*op)
	case *Union:
		return &Union{Out: slices.Clone(op.Out), From: cloneRows(op.From)}
	case *Recursive:
		return &Recursive{Spool: op.Spool, Out: slices.Clone(op.Out), From: cloneRows(op.From), Distinct: op.Distinct}
	case *Unnest:
		return &Unnest{Lists: slices.Clone(op.Lists), Ordinality: op.Ordinality}
	case *Join:
		c := *op
		c.Keys = slices.Clone(op.Keys)
		return &c
	case *Aggregate:
		c := *op
		c.Keys, c.Calls, c.Sets = slices.Clone(op.Keys), slices.Clone(op.Calls), cloneRows(op.Sets)
		for i := range c.Calls {
			call := &c.Calls[i]
			call.Args, call.OrderBy, call.State = slices.Clone(call.Args), slices.Clone(call.OrderBy), slices.Clone(call.State)
		}
		return &c
	case *Window:
		c := &Window{PartitionBy: slices.Clone(op.PartitionBy), OrderBy: slices.Clone(op.OrderBy), Calls: slices.Clone(op.Calls)}
		for i := range c.Calls {
			c.Calls[i].Args = slices.Clone(c.Calls[i].Args)
		}
		return c
	}
	panic(fmt.Sprintf("plan: %T is not part of a logical plan", op))
}

func cloneRows[T any](rows [][]T) [][]T {
	rows = slices.Clone(rows)
	for i, row := range rows {
		rows[i] = slices.Clone(row)
	}
	return rows
}

// MaxColumnIDs bounds the columns that binding may define. Views and subqueries
// that are copied within copies can otherwise grow a plan exponentially.
const MaxColumnIDs = 1 << 19

// Exhausted reports whether n has handed out more than MaxColumnIDs.
func (n *Namer) Exhausted() bool { return n.column > MaxColumnIDs }
