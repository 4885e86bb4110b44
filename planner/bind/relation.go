package bind

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A relation is a bound query.
type relation struct {
	node *plan.Node
	// columns are what the query selects, under distinct ids. The node may emit more.
	columns []plan.Column
	// order is the query's ORDER BY, as references to the node's columns.
	order []plan.SortKey
	// literals holds, by index, the columns that are untyped literals. They are text
	// unless a set operation finds them another type.
	literals map[int]*expr.Expr
	// timeColumn is as in Relation.
	timeColumn string
}

// value returns the expression for column i, untyped if it is a literal.
func (r *relation) value(i int) *expr.Expr {
	if literal := r.literals[i]; literal != nil {
		return literal
	}
	return r.columns[i].Ref()
}

// values returns the value of each column.
func (r *relation) values() []*expr.Expr {
	values := make([]*expr.Expr, len(r.columns))
	for i := range values {
		values[i] = r.value(i)
	}
	return values
}

// renamed returns r as node, which emits r's columns under other ids.
func (r *relation) renamed(node *plan.Node, with map[expr.ColumnID]*expr.Expr) *relation {
	result := &relation{node: node, columns: slices.Clone(r.columns), order: slices.Clone(r.order)}
	for i, c := range r.columns {
		result.columns[i].ID = with[c.ID].Column
	}
	for i, key := range r.order {
		result.order[i].Expr = key.Expr.Substitute(with)
	}
	return result
}

// rename gives the first columns the names of an alias.
func (r *relation) rename(what, name string, aliases []string, at location) {
	if len(aliases) > len(r.columns) {
		fail(at, sqlerr.InvalidColumnReference, "%s %q has %d columns available but %d columns specified",
			what, name, len(r.columns), len(aliases))
	}
	for i, alias := range aliases {
		r.columns[i].Name = alias
	}
}

// A projection collects the assignments of an operator over some input.
type projection struct {
	namer *plan.Namer
	// passable are the input's columns that no assignment has passed up yet.
	passable plan.ColumnSet
	out      []plan.Assignment
}

func (b *binder) newProjection(input *plan.Node) *projection {
	return &projection{namer: b.namer, passable: plan.SetOf(input.Columns())}
}

// add returns a column of its own that holds e.
func (p *projection) add(name string, e *expr.Expr) plan.Column {
	column := plan.Column{ID: e.Column, Name: name, Type: e.Type}
	if e.Op == expr.OpColumn && p.passable[e.Column] {
		delete(p.passable, e.Column)
	} else {
		column = p.namer.Column(name, e.Type)
	}
	p.out = append(p.out, plan.Assignment{Column: column, Expr: e})
	return column
}

// find returns the index of the assignment of e, or -1.
func (p *projection) find(e *expr.Expr) int {
	return slices.IndexFunc(p.out, func(a plan.Assignment) bool { return a.Expr.Equal(e) })
}

// share returns a column that holds e, adding one only if there is none.
func (p *projection) share(name string, e *expr.Expr) plan.Column {
	if i := p.find(e); i >= 0 {
		return p.out[i].Column
	}
	return p.add(name, e)
}

// rewriteExprs replaces every expression in the plan n.
func rewriteExprs(n *plan.Node, replace func(*expr.Expr) *expr.Expr) {
	visitor := plan.Visitor{Expr: func(e **expr.Expr) { *e = replace(*e) }}
	n.Walk(func(n *plan.Node) { visitor.Visit(n.Op) })
}

// exprsOf returns the expressions of op.
func exprsOf(op plan.Op) []*expr.Expr {
	var exprs []*expr.Expr
	plan.Visitor{Expr: func(e **expr.Expr) { exprs = append(exprs, *e) }}.Visit(op)
	return exprs
}

// oneRow returns the input of a SELECT without FROM.
func oneRow() *plan.Node { return plan.New(&plan.Values{Rows: [][]*expr.Expr{{}}}) }

func filtered(n *plan.Node, terms ...*expr.Expr) *plan.Node {
	if len(terms) == 0 {
		return n
	}
	return plan.New(&plan.Filter{Condition: expr.And(terms...)}, n)
}

func distinct(n *plan.Node, columns []plan.Column) *plan.Node {
	if len(columns) == 0 {
		return plan.New(&plan.Limit{Count: 1}, n)
	}
	return plan.New(&plan.Aggregate{Keys: plan.Pass(columns...)}, n)
}

func text(s string) *expr.Expr { return expr.Constant(types.Text, types.StringValue(s)) }

func integer(i int64) *expr.Expr { return expr.Constant(types.Int32, types.IntValue(i)) }

func bigint(i int64) *expr.Expr { return expr.Constant(types.Int64, types.IntValue(i)) }

func null(t types.Type) *expr.Expr { return expr.Constant(t, types.Null) }

func not(e *expr.Expr) *expr.Expr { return expr.Predicate(expr.Not, e) }

// when is CASE, on results of one type.
func when(condition, then, otherwise *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCase, Type: then.Type, Args: []*expr.Expr{condition, then, otherwise}}
}
