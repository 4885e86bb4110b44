package bind

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A grouping restates expressions over the rows of FROM as ones over their groups.
type grouping struct {
	*binder
	scope *scope
	keys  []plan.Assignment
	// input are the columns that are gone, unless they are keys.
	input plan.ColumnSet
	// calls are the values of grouping(), and of the time of a grid's series.
	calls map[expr.ColumnID]*expr.Expr
}

// liftOutput is lift for a whole term, which may be a constant that is also a key.
func (g *grouping) liftOutput(e *expr.Expr) *expr.Expr {
	for _, key := range g.keys {
		if g.same(key.Expr, e) {
			return key.Column.Ref()
		}
	}
	return g.lift(e)
}

// lift restates e, and the subqueries that it is waiting for. e may be nil.
func (g *grouping) lift(e *expr.Expr) *expr.Expr {
	if e == nil || e.Op == expr.OpConstant {
		return e
	}
	for _, key := range g.keys {
		if g.same(key.Expr, e) {
			return key.Column.Ref()
		}
	}
	// A comparison with a constant sheds a widening cast, though the cast be the key.
	for _, key := range g.keys {
		if key.Expr.Op == expr.OpCast && g.same(key.Expr.Args[0], e) && widens(e.Type, key.Expr.Type) {
			return g.cast(key.Column.Ref(), e.Type, nowhere)
		}
	}
	if e.Op == expr.OpColumn {
		return g.liftColumn(e)
	}
	lifted := *e
	lifted.Args = make([]*expr.Expr, len(e.Args))
	for i, arg := range e.Args {
		lifted.Args[i] = g.lift(arg)
	}
	return &lifted
}

// widens reports whether a cast keeps every value exactly.
func widens(from, to types.Type) bool {
	if from.IsNumber() && to.IsNumber() {
		return !from.IsFloat() && !to.IsFloat() && to.Scale >= from.Scale && (to.Kind == types.KindDecimal || from.IsInteger())
	}
	return from.Kind == types.KindDate && to.Kind == types.KindTimestamp
}

func (g *grouping) liftColumn(e *expr.Expr) *expr.Expr {
	if value := g.calls[e.Column]; value != nil {
		return value
	}
	if g.input[e.Column] {
		g.ungrouped(e)
	}
	if sub := g.subqueries[e.Column]; sub != nil && sub.liftedBy != g {
		sub.liftedBy, sub.value = g, g.lift(sub.value)
		if sub.join != nil {
			sub.join.Test = g.lift(sub.join.Test)
			rewriteExprs(sub.node, g.lift)
		}
	}
	return e
}

func (g *grouping) ungrouped(e *expr.Expr) {
	name := g.scope.nameOf(e)
	for _, t := range g.scope.tables {
		for _, v := range t.columns {
			if t.name != "" && v.value.Equal(e) {
				name = t.name + "." + v.name
			}
		}
	}
	fail(location(e.Position-1), sqlerr.GroupingError,
		"column %q must appear in the GROUP BY clause or be used in an aggregate function", name)
}

// liftBlock restates the window calls and set-returning calls of k.
func (g *grouping) liftBlock(k *block) {
	visitor := plan.Visitor{Expr: func(e **expr.Expr) { *e = g.lift(*e) }}
	for _, window := range k.windows {
		visitor.Visit(window)
	}
	visitor.Visit(&plan.Unnest{Lists: k.sets})
}
