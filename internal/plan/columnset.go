package plan

import "github.com/querndb/quern/internal/expr"

// A ColumnSet is a set of column ids. The zero value is empty.
type ColumnSet map[expr.ColumnID]bool

// SetOf returns the set of the columns' ids.
func SetOf(columns []Column) ColumnSet {
	s := make(ColumnSet, len(columns))
	for _, c := range columns {
		s[c.ID] = true
	}
	return s
}

// Has reports whether id is in s.
func (s ColumnSet) Has(id expr.ColumnID) bool { return s[id] }

// AddRead adds the columns that e reads. e may be nil.
func (s ColumnSet) AddRead(e *expr.Expr) {
	e.Walk(func(x *expr.Expr) {
		if x.Op == expr.OpColumn {
			s[x.Column] = true
		}
	})
}

// Covers reports whether every column that e reads is in s.
func (s ColumnSet) Covers(e *expr.Expr) bool {
	if e.Op == expr.OpColumn {
		return s[e.Column]
	}
	for _, arg := range e.Args {
		if !s.Covers(arg) {
			return false
		}
	}
	return true
}
