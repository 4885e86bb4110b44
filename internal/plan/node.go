// Package plan is the query plan, from the binder's first tree to the fragments
// that workers run. One set of operators serves every stage; those that only the
// planner sees say so.
//
// Expressions name columns by id, not by position. An id is defined once, and
// keeps its meaning in every node that passes it up. A plan is immutable once it
// leaves the planner.
package plan

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
)

// NodeID names a node in profiles and in the assignment of splits. The last pass
// of the planner numbers the nodes of a query from 1.
type NodeID int32

// A Node is an operator applied to its inputs.
type Node struct {
	ID     NodeID
	Op     Op
	Inputs []*Node
	// Rows is the estimated output over all instances; 0 before estimation.
	Rows float64
}

// An Op is what a node does: a pointer to one of this package's operator structs.
type Op interface {
	// columns returns the output of a node with these inputs.
	columns(inputs []*Node) []Column
}

// New returns a node.
func New(op Op, inputs ...*Node) *Node { return &Node{Op: op, Inputs: inputs} }

// Columns returns the node's output, in order. The caller must not change it.
func (n *Node) Columns() []Column { return n.Op.columns(n.Inputs) }

// Walk calls visit on n and every node below it, parents first.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, input := range n.Inputs {
		input.Walk(visit)
	}
}

// A Column is one output of a node. The name is only for people.
type Column struct {
	ID   expr.ColumnID
	Name string
	Type types.Type
}

// Ref returns the expression that reads c.
func (c Column) Ref() *expr.Expr { return expr.Column(c.ID, c.Type) }

// IDs returns the id of each column.
func IDs(columns []Column) []expr.ColumnID {
	ids := make([]expr.ColumnID, len(columns))
	for i, c := range columns {
		ids[i] = c.ID
	}
	return ids
}

// Types returns the type of each column.
func Types(columns []Column) []types.Type {
	ts := make([]types.Type, len(columns))
	for i, c := range columns {
		ts[i] = c.Type
	}
	return ts
}

// An Assignment computes a column. One that only passes an input column up keeps
// that column's id.
type Assignment struct {
	Column Column
	Expr   *expr.Expr
}

// Pass returns the assignments that pass columns up unchanged.
func Pass(columns ...Column) []Assignment {
	assignments := make([]Assignment, len(columns))
	for i, c := range columns {
		assignments[i] = Assignment{Column: c, Expr: c.Ref()}
	}
	return assignments
}

// Assigned returns the column of each assignment.
func Assigned(assignments []Assignment) []Column {
	columns := make([]Column, len(assignments))
	for i, a := range assignments {
		columns[i] = a.Column
	}
	return columns
}

// A SortKey is one term of an ORDER BY.
type SortKey struct {
	Expr       *expr.Expr
	Descending bool
	NullsFirst bool
}

// A Namer hands out the ids of one query. The zero value is ready to use.
type Namer struct {
	column expr.ColumnID
	spool  SpoolID
}

// Column returns a column with a new id.
func (n *Namer) Column(name string, t types.Type) Column {
	n.column++
	return Column{ID: n.column, Name: name, Type: t}
}

// Spool returns a new spool id.
func (n *Namer) Spool() SpoolID {
	n.spool++
	return n.spool
}

// A Query is a whole plan, before it is cut into fragments.
type Query struct {
	// Root's columns, in order, are the result.
	Root *Node
	// Spools come before any spool that reads them.
	Spools []Spool
	Namer  *Namer
}

// SpoolID names a Spool, or the working table of a Recursive.
type SpoolID int32

// A Spool is a subplan that runs once, however many SpoolScans read it. It refers
// to no outer column.
type Spool struct {
	ID   SpoolID
	Root *Node
}
