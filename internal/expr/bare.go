package expr

// BareColumn returns the column whose value e is, perhaps as a wider integer, or 0.
func (e *Expr) BareColumn() ColumnID {
	for e.Op == OpCast && e.Type.IsInteger() && e.Args[0].Type.IsInteger() && e.Type.Kind >= e.Args[0].Type.Kind {
		e = e.Args[0]
	}
	return e.Column
}
