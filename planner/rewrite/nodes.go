package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// transform replaces every node of a tree by f's answer, inputs first.
func transform(n *plan.Node, f func(*plan.Node) *plan.Node) *plan.Node {
	for i, input := range n.Inputs {
		n.Inputs[i] = transform(input, f)
	}
	return f(n)
}

// is reports whether n's operator is a T.
func is[T plan.Op](n *plan.Node) bool {
	_, ok := n.Op.(T)
	return ok
}

// holds reports whether n or a node below it passes the test.
func holds(n *plan.Node, test func(*plan.Node) bool) bool {
	return test(n) || slices.ContainsFunc(n.Inputs, func(input *plan.Node) bool { return holds(input, test) })
}

// evaluates reports whether one of n's own expressions passes the test.
func evaluates(n *plan.Node, test func(*expr.Expr) bool) bool { return traits.Evaluates(n.Op, test) }

func isVolatile(n *plan.Node) bool { return traits.IsVolatile(n.Op) }

func outputs(n *plan.Node) plan.ColumnSet { return plan.SetOf(n.Columns()) }

// filter returns n under a Filter, if there are any conditions.
func filter(n *plan.Node, conditions []*expr.Expr) *plan.Node {
	if len(conditions) == 0 {
		return n
	}
	return plan.New(&plan.Filter{Condition: expr.And(conditions...)}, n)
}

// project returns n under a Project, unless that would change nothing.
func project(n *plan.Node, out []plan.Assignment) *plan.Node {
	same := func(a plan.Assignment, c plan.Column) bool { return a.Passes() && a.Column.ID == c.ID }
	if slices.EqualFunc(out, n.Columns(), same) {
		return n
	}
	return plan.New(&plan.Project{Out: out}, n)
}

// extend returns n with more columns.
func extend(n *plan.Node, more ...plan.Assignment) *plan.Node {
	return project(n, append(plan.Pass(n.Columns()...), more...))
}

// emptied returns a relation with n's columns and no rows, to replace n.
func emptied(n *plan.Node) *plan.Node {
	seen := plan.ColumnSet{}
	var out []plan.Column
	for _, c := range n.Columns() {
		if !seen[c.ID] {
			seen[c.ID], out = true, append(out, c)
		}
	}
	return plan.New(&plan.Values{Out: out})
}

func isEmpty(n *plan.Node) bool {
	values, ok := n.Op.(*plan.Values)
	return ok && len(values.Rows) == 0
}

// oneRow returns a relation of one row and no columns.
func oneRow() *plan.Node { return plan.New(&plan.Values{Rows: [][]*expr.Expr{{}}}) }

func isOneRow(n *plan.Node) bool {
	values, ok := n.Op.(*plan.Values)
	return ok && len(values.Rows) == 1 && len(values.Out) == 0
}

func null(t types.Type) *expr.Expr { return expr.Constant(t, types.Null) }

func integer(t types.Type, i int) *expr.Expr { return expr.Constant(t, types.IntValue(int64(i))) }

// nulls returns the assignments that make the columns NULL.
func nulls(columns []plan.Column) []plan.Assignment {
	out := make([]plan.Assignment, len(columns))
	for i, c := range columns {
		out[i] = plan.Assignment{Column: c, Expr: null(c.Type)}
	}
	return out
}

// definitions maps each assigned column to its expression.
func definitions(assignments []plan.Assignment) map[expr.ColumnID]*expr.Expr {
	m := make(map[expr.ColumnID]*expr.Expr, len(assignments))
	for _, a := range assignments {
		m[a.Column.ID] = a.Expr
	}
	return m
}

// supplied returns the assignments that give out the values of the columns from.
func supplied(out []plan.Column, from []expr.ColumnID) []plan.Assignment {
	assignments := make([]plan.Assignment, len(out))
	for i, c := range out {
		assignments[i] = plan.Assignment{Column: c, Expr: expr.Column(from[i], c.Type)}
	}
	return assignments
}

// name returns the assignment of e to a new column or, if e is a column, to itself.
func (o *optimizer) name(label string, e *expr.Expr) plan.Assignment {
	if e.Op == expr.OpColumn {
		return plan.Assignment{Column: plan.Column{ID: e.Column, Name: label, Type: e.Type}, Expr: e}
	}
	return plan.Assignment{Column: o.Namer.Column(label, e.Type), Expr: e}
}

// fresh returns columns like the given ones, with new ids.
func (o *optimizer) fresh(columns []plan.Column) []plan.Column {
	out := make([]plan.Column, len(columns))
	for i, c := range columns {
		out[i] = o.Namer.Column(c.Name, c.Type)
	}
	return out
}

// union returns the UNION ALL of branches whose columns match out by position.
func union(out []plan.Column, branches ...*plan.Node) *plan.Node {
	u := &plan.Union{Out: out}
	for _, branch := range branches {
		u.From = append(u.From, plan.IDs(branch.Columns()))
	}
	return plan.New(u, branches...)
}

// partition splits items into those that pass the test and the others.
func partition[T any](items []T, test func(T) bool) (passed, others []T) {
	for _, item := range items {
		if test(item) {
			passed = append(passed, item)
		} else {
			others = append(others, item)
		}
	}
	return passed, others
}

// mapped returns f of each item.
func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
