package incremental

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// A circuit names columns by their place, so that it owes nothing to the ids of the plan
// that it came from: in its expressions, column i+1 is the input's column i.

// positions returns the references to columns of the given types.
func positions(ts []types.Type) []*expr.Expr {
	exprs := make([]*expr.Expr, len(ts))
	for i, t := range ts {
		exprs[i] = expr.Column(expr.ColumnID(i+1), t)
	}
	return exprs
}

// over returns an expression of a circuit as one over the given columns. e may be nil.
func over(e *expr.Expr, columns []*expr.Expr) *expr.Expr {
	return e.Rewrite(func(x *expr.Expr) *expr.Expr {
		if x.Op == expr.OpColumn {
			return columns[x.Column-1]
		}
		return x
	})
}

func allOver(exprs, columns []*expr.Expr) []*expr.Expr {
	return mapped(exprs, func(e *expr.Expr) *expr.Expr { return over(e, columns) })
}

func refs(columns []plan.Column) []*expr.Expr { return mapped(columns, plan.Column.Ref) }

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// plus returns a new list of items and more.
func plus[T any](items []T, more ...T) []T { return slices.Concat(items, more) }

// intern returns the index of e in a list, to which it adds e if it must.
func intern(list *[]*expr.Expr, e *expr.Expr) int {
	if i := slices.IndexFunc(*list, e.Equal); i >= 0 {
		return i
	}
	*list = append(*list, e)
	return len(*list) - 1
}

// must is for what this package puts together from types that it knows to fit.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("incremental: %v", err))
	}
	return value
}

func call(name string, args ...*expr.Expr) *expr.Expr { return must(expr.Call(name, args...)) }

func cast(e *expr.Expr, to types.Type) *expr.Expr { return must(expr.Cast(e, to)) }

func bigint(i int64) *expr.Expr { return expr.Constant(types.Int64, types.IntValue(i)) }

func null(t types.Type) *expr.Expr { return expr.Constant(t, types.Null) }

func not(e *expr.Expr) *expr.Expr { return expr.Predicate(expr.Not, e) }

func isNull(e *expr.Expr) *expr.Expr { return expr.Predicate(expr.IsNull, e) }

func notNull(e *expr.Expr) *expr.Expr { return expr.Predicate(expr.IsNotNull, e) }

func positive(e *expr.Expr) *expr.Expr { return expr.Predicate(expr.Greater, e, bigint(0)) }

func negative(e *expr.Expr) *expr.Expr { return expr.Predicate(expr.Less, e, bigint(0)) }

func choose(condition, then, otherwise *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCase, Type: then.Type, Args: []*expr.Expr{condition, then, otherwise}}
}

// when is e if the condition is true or nil, and otherwise NULL.
func when(condition, e *expr.Expr) *expr.Expr {
	if condition == nil {
		return e
	}
	return choose(condition, e, null(e.Type))
}

func orZero(e *expr.Expr) *expr.Expr { return must(expr.Coalesce(e, bigint(0))) }

// times multiplies by a weight.
func times(e, weight *expr.Expr) *expr.Expr {
	switch one := bigint(1); {
	case weight.Equal(one):
		return e
	case e.Equal(one):
		return weight
	}
	return call("*", e, weight)
}

// lookupKey is the number by which rows with these values are stored.
func lookupKey(values []*expr.Expr) *expr.Expr {
	if len(values) == 0 {
		return bigint(0)
	}
	return call("lookup_key", values...)
}

// fromExact undoes traits.Exact, for a value of type t.
func fromExact(e *expr.Expr, t types.Type) *expr.Expr {
	if traits.IsLoose(t) {
		return call("field", e, expr.Constant(types.Text, types.StringValue("f1")))
	}
	return e
}
