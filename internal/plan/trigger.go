package plan

import (
	"errors"
	"slices"

	"github.com/querndb/quern/internal/expr"
)

// A Trigger passes the new rows of a Modify through a user's code. It is immutable. Its
// expressions are no part of the node's: each list reads columns of its own, numbered from 1.
type Trigger struct {
	// Name and Revision pick the code, which the worker has been sent.
	Name, Revision string
	// Fields index the table's fields that it is given. Args[i] converts Fields[i], which is
	// column i+1, to the type that the code takes.
	Fields []int
	Args   []*expr.Expr
	// Changed[i] converts back what the code returns for Args[i]. An AFTER trigger has none.
	Changed []*expr.Expr
	// Into, if set, inserts the rows that it emits, and Row makes its input of their columns.
	Into *Modify
	Row  []*expr.Expr
}

// WalkTriggers calls visit on the triggers of m, and on those of the tables that they emit into.
func (m *Modify) WalkTriggers(visit func(*Trigger)) {
	for _, t := range m.Triggers {
		if visit(t); t.Into != nil {
			t.Into.WalkTriggers(visit)
		}
	}
}

func checkTriggers(m *Modify) error {
	for _, t := range m.Triggers {
		if !m.Insert || m.Delete || m.Replaces != nil {
			return errors.New("only an insertion can have triggers")
		}
		if len(t.Args) != len(t.Fields) || len(t.Changed) > 0 && len(t.Changed) != len(t.Fields) || slices.Contains(slices.Concat(t.Args, t.Changed, t.Row), nil) {
			return errors.New("a trigger lacks an expression")
		}
		for i, field := range t.Fields {
			if field < 0 || field >= len(m.Table.Fields) || len(t.Changed) > 0 && !t.Changed[i].Type.Equal(m.Table.Fields[field].Type) {
				return errors.New("a trigger does not match the table")
			}
		}
		if t.Into == nil {
			continue
		}
		row := make([]Column, len(t.Row))
		for i, e := range t.Row {
			row[i].Type = e.Type
		}
		if err := checkModify(t.Into, row); err != nil {
			return err
		}
	}
	return nil
}
