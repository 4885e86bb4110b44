package plan

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
)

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
		result := New(CopyOp(n.Op))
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

// CopyOp returns a copy of op that shares nothing that a Visitor can change.
func CopyOp(op Op) Op {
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
	case *Modify:
		c := *op
		c.Times, c.Out = slices.Clone(op.Times), slices.Clone(op.Out)
		return &c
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
