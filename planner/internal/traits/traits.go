// Package traits holds the facts about values, calls and plans on which the soundness of
// more than one stage of the planner rests.
package traits

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// IsLoose reports whether equal values of t can be told apart, as 0 and -0 can, or a month
// and 30 days. A group shows any one of them, so its key cannot stand for its rows' values.
func IsLoose(t types.Type) bool { return t.IsFloat() || t.Kind == types.KindInterval }

// MayBeLoose is IsLoose, but also true of the types that can hold a loose value.
func MayBeLoose(t types.Type) bool { return IsLoose(t) || t.IsNested() || t.Kind == types.KindJSON }

// Exact returns what sorts as e does, and is equal only for the very same values. Materialized
// views store it.
func Exact(e *expr.Expr) *expr.Expr {
	if !IsLoose(e.Type) {
		return e
	}
	row, err := expr.Call("row", e)
	if err != nil {
		panic(err) // a row takes any type
	}
	return &expr.Expr{Op: expr.OpCase, Type: row.Type, Args: []*expr.Expr{expr.Predicate(expr.IsNotNull, e), row, expr.Constant(row.Type, types.Null)}}
}

// IgnoresRepeats reports whether the aggregate is the same with and without DISTINCT.
func IgnoresRepeats(aggregate string) bool {
	return slices.Contains([]string{"min", "max", "any_value", "bool_and", "bool_or", "bit_and", "bit_or"}, aggregate)
}

// Evaluates reports whether one of op's expressions passes the test.
func Evaluates(op plan.Op, test func(*expr.Expr) bool) bool {
	found := false
	plan.Visitor{Expr: func(e **expr.Expr) { found = found || test(*e) }}.Visit(op)
	return found
}

// IsVolatile reports whether op may give other rows each time that it runs on the same input.
func IsVolatile(op plan.Op) bool { return Evaluates(op, (*expr.Expr).IsVolatile) }

// HoldsVolatile reports whether the operator of n, or one below it, IsVolatile.
func HoldsVolatile(n *plan.Node) bool {
	return IsVolatile(n.Op) || slices.ContainsFunc(n.Inputs, HoldsVolatile)
}

// Reads reports whether e, which may be nil, reads any of the columns.
func Reads(e *expr.Expr, columns plan.ColumnSet) bool {
	return e != nil && (e.Op == expr.OpColumn && columns[e.Column] ||
		slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return Reads(arg, columns) }))
}

// PlanReads reports whether an expression of n, or of a node below it, reads any of the columns.
func PlanReads(n *plan.Node, columns plan.ColumnSet) bool {
	return Evaluates(n.Op, func(e *expr.Expr) bool { return Reads(e, columns) }) ||
		slices.ContainsFunc(n.Inputs, func(input *plan.Node) bool { return PlanReads(input, columns) })
}
