// Package expr is the scalar expression: its tree, its typing rules, the
// functions it can call, and the one evaluator that runs it over batches.
package expr

import (
	"slices"

	"github.com/querndb/quern/internal/types"
)

// ColumnID names a column within one query's plan. Ids start at 1.
type ColumnID int32

// Op is the form of an expression. The numbers travel in plans.
type Op uint8

// The forms. Anything that evaluates all its arguments is a call, operators
// included; the others are here because they evaluate only what they need.
const (
	OpColumn   Op = iota
	OpConstant    // Value
	OpCall        // Name(Args...), with Args already cast to what the function takes
	OpCast        // Args[0] as Type
	OpAnd         // two or more Args
	OpOr          // two or more Args
	OpCase        // when, then, when, then, ..., else; the else is always present
	OpCoalesce    // the first of Args that is not NULL
	OpIn          // Args[0] IN (Args[1:]), which are constants of its type
)

// The names of the calls that the planner reasons about. Both sides of a
// comparison have the same layout and, for decimals, the same scale.
const (
	Equal        = "="
	NotEqual     = "<>"
	Less         = "<"
	LessEqual    = "<="
	Greater      = ">"
	GreaterEqual = ">="
	NotDistinct  = "is_not_distinct_from"
	Not          = "not"
	IsNull       = "is_null"
	IsNotNull    = "is_not_null"
	Like         = "like"
)

// An Expr is a typed expression. It is immutable, so trees may share parts.
type Expr struct {
	Op     Op
	Type   types.Type
	Column ColumnID
	Value  types.Value
	Name   string
	Args   []*Expr
	// Position is the 1-based byte offset in the statement, for errors; 0 if none.
	Position int
}

// Column refers to a column.
func Column(id ColumnID, t types.Type) *Expr { return &Expr{Op: OpColumn, Type: t, Column: id} }

// Constant returns value as an expression.
func Constant(t types.Type, value types.Value) *Expr {
	return &Expr{Op: OpConstant, Type: t, Value: value}
}

// Bool returns the constant true or false.
func Bool(b bool) *Expr { return Constant(types.Bool, types.BoolValue(b)) }

// Predicate calls a boolean function on arguments that need no cast.
func Predicate(name string, args ...*Expr) *Expr {
	return &Expr{Op: OpCall, Type: types.Bool, Name: name, Args: args}
}

// And joins conditions, skipping nil ones. With none it is true.
func And(terms ...*Expr) *Expr { return connect(OpAnd, terms) }

// Or joins conditions, skipping nil ones. With none it is false.
func Or(terms ...*Expr) *Expr { return connect(OpOr, terms) }

func connect(op Op, terms []*Expr) *Expr {
	var flat []*Expr
	for _, term := range terms {
		flat = append(flat, term.terms(op)...)
	}
	switch len(flat) {
	case 0:
		return Bool(op == OpAnd)
	case 1:
		return flat[0]
	}
	return &Expr{Op: op, Type: types.Bool, Args: flat}
}

// Conjuncts splits e at its ANDs. A nil or constant true e has none.
func (e *Expr) Conjuncts() []*Expr { return e.terms(OpAnd) }

// Disjuncts splits e at its ORs. A nil or constant false e has none.
func (e *Expr) Disjuncts() []*Expr { return e.terms(OpOr) }

func (e *Expr) terms(op Op) []*Expr {
	if e == nil || e.Op == OpConstant && e.Value == types.BoolValue(op == OpAnd) {
		return nil
	}
	if e.Op != op {
		return []*Expr{e}
	}
	var terms []*Expr
	for _, arg := range e.Args {
		terms = append(terms, arg.terms(op)...)
	}
	return terms
}

// IsCall reports whether e calls the named function.
func (e *Expr) IsCall(name string) bool { return e.Op == OpCall && e.Name == name }

// Equal reports whether e and f are the same tree, wherever they were written.
func (e *Expr) Equal(f *Expr) bool {
	if e == f || e == nil || f == nil {
		return e == f
	}
	return e.Op == f.Op && e.Column == f.Column && e.Name == f.Name && e.Value == f.Value &&
		e.Type.Equal(f.Type) && slices.EqualFunc(e.Args, f.Args, (*Expr).Equal)
}

// Walk calls visit on e and everything below it, parents first. e may be nil.
func (e *Expr) Walk(visit func(*Expr)) {
	if e == nil {
		return
	}
	visit(e)
	for _, arg := range e.Args {
		arg.Walk(visit)
	}
}

// Columns returns the columns that e reads, each once.
func (e *Expr) Columns() []ColumnID {
	var ids []ColumnID
	e.Walk(func(x *Expr) {
		if x.Op == OpColumn && !slices.Contains(ids, x.Column) {
			ids = append(ids, x.Column)
		}
	})
	return ids
}

// Rewrite returns e with every node replaced by what replace returns for it,
// children first. Unchanged subtrees are shared. e may be nil.
func (e *Expr) Rewrite(replace func(*Expr) *Expr) *Expr {
	if e == nil {
		return nil
	}
	result := e
	for i, arg := range e.Args {
		rewritten := arg.Rewrite(replace)
		if rewritten == arg {
			continue
		}
		if result == e {
			changed := *e
			changed.Args = slices.Clone(e.Args)
			result = &changed
		}
		result.Args[i] = rewritten
	}
	return replace(result)
}

// Substitute returns e with the given columns replaced.
func (e *Expr) Substitute(columns map[ColumnID]*Expr) *Expr {
	return e.Rewrite(func(x *Expr) *Expr {
		if with := columns[x.Column]; x.Op == OpColumn && with != nil {
			return with
		}
		return x
	})
}

// TypesOf returns the type of each expression.
func TypesOf(exprs []*Expr) []types.Type {
	ts := make([]types.Type, len(exprs))
	for i, e := range exprs {
		ts[i] = e.Type
	}
	return ts
}
