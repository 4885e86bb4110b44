package bind

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// This file puts into a plan the subqueries that its expressions wait for.

// waits reports whether e needs a subquery that is not yet in the plan.
func (b *binder) waits(e *expr.Expr) bool {
	return len(b.subqueries) > 0 && e != nil && (b.subqueries[e.Column] != nil || slices.ContainsFunc(e.Args, b.waits))
}

// readsThroughSubqueries is reads, looking also into the subqueries that e waits for.
func (b *binder) readsThroughSubqueries(e *expr.Expr, set plan.ColumnSet) bool {
	found := traits.Reads(e, set)
	e.Walk(func(x *expr.Expr) {
		switch sub := b.subqueries[x.Column]; {
		case sub == nil || found:
		case sub.value != nil:
			found = b.readsThroughSubqueries(sub.value, set)
		default:
			found = traits.PlanReads(sub.node, set) || b.readsThroughSubqueries(sub.join.Test, set)
		}
	})
	return found
}

// attach joins to node the subqueries that exprs wait for.
func (b *binder) attach(node *plan.Node, exprs ...*expr.Expr) *plan.Node {
	for _, e := range exprs {
		node = b.attachWhere(node, e, nil)
	}
	return node
}

// attachWhere is attach for an expression that is evaluated only on rows where
// reached holds. A subquery's second row, or a bad value that it takes from the
// outer row, is an error only on those.
func (b *binder) attachWhere(node *plan.Node, e, reached *expr.Expr) *plan.Node {
	if !b.waits(e) {
		return node
	}
	if sub := b.subqueries[e.Column]; sub != nil {
		if reached.IsVolatile() {
			reached = nil // it would not come out the same again
		}
		if sub.value != nil {
			return b.attachValue(node, sub, reached)
		}
		return b.attachJoin(node, sub, reached)
	}
	for i, arg := range e.Args {
		switch {
		case e.Op == expr.OpCase && i%2 == 1:
			node = b.attachWhere(node, arg, andThen(reached, e.Args[i-1]))
			reached = andThen(reached, when(e.Args[i-1], expr.Bool(false), expr.Bool(true)))
		case e.Op == expr.OpCoalesce:
			node = b.attachWhere(node, arg, reached)
			reached = andThen(reached, expr.Predicate(expr.IsNull, arg))
		case e.Op == expr.OpOr && i > 0 && b.waits(arg):
			node = b.attachWhere(node, arg, andThen(reached, when(expr.Or(e.Args[:i]...), expr.Bool(false), expr.Bool(true))))
		case e.Op == expr.OpAnd && i > 0 && b.waits(arg):
			node = b.attachWhere(node, arg, andThen(reached, b.coalesce(nowhere, expr.And(e.Args[:i]...), expr.Bool(true))))
		default:
			node = b.attachWhere(node, arg, reached)
		}
	}
	return node
}

func (b *binder) attachJoin(node *plan.Node, sub *subquery, reached *expr.Expr) *plan.Node {
	node = b.claim(node, sub)
	if reached != nil {
		if sub.join.Kind == plan.SingleJoin {
			sub.join.Condition = reached
		}
		outer := plan.SetOf(node.Columns())
		rewriteExprs(sub.node, func(e *expr.Expr) *expr.Expr { return guard(e, reached, outer, false) })
	}
	return plan.New(sub.join, node, sub.node)
}

func (b *binder) attachValue(node *plan.Node, sub *subquery, reached *expr.Expr) *plan.Node {
	computed := plan.Assignment{Column: sub.results[0], Expr: sub.value}
	delete(b.subqueries, computed.Column.ID)
	if node = b.attachWhere(node, sub.value, reached); reached != nil {
		computed.Expr = when(reached, sub.value, null(sub.value.Type))
	}
	passed := slices.DeleteFunc(slices.Clone(node.Columns()), func(c plan.Column) bool { return b.barred[c.ID] != nil })
	return plan.New(&plan.Project{Out: append(plan.Pass(passed...), computed)}, node)
}

// guard makes NULL, where reached does not hold, each part of e that reads only outer
// columns and could cause an error: by itself, or as an operand of what may fail.
func guard(e, reached *expr.Expr, outer plan.ColumnSet, operand bool) *expr.Expr {
	if !traits.Reads(e, outer) || !operand && !e.CanFail() {
		return e
	}
	onlyOuter := true
	e.Walk(func(x *expr.Expr) { onlyOuter = onlyOuter && (x.Op != expr.OpColumn || outer[x.Column]) })
	if onlyOuter {
		return when(reached, e, null(e.Type))
	}
	guarded := *e
	guarded.Args = make([]*expr.Expr, len(e.Args))
	for i, arg := range e.Args {
		guarded.Args[i] = guard(arg, reached, outer, operand || e.Type.Kind != types.KindBool)
	}
	return &guarded
}

// andThen is AND, evaluated in order. First may be nil.
func andThen(first, second *expr.Expr) *expr.Expr {
	if first == nil {
		return second
	}
	return when(first, second, expr.Bool(false))
}

// claim stops waiting for sub, and returns node ready to be its left side.
func (b *binder) claim(node *plan.Node, sub *subquery) *plan.Node {
	for _, c := range sub.results {
		delete(b.subqueries, c.ID)
	}
	// The test also reads sub's own columns, which nothing waits for.
	return b.attach(node, sub.join.Test)
}

// filter keeps the rows of node for which condition, which may be nil, holds. The
// terms without subqueries go first, so that those run for fewer rows.
func (b *binder) filter(node *plan.Node, condition *expr.Expr) *plan.Node {
	var plain, waiting []*expr.Expr
	for _, term := range condition.Conjuncts() {
		if b.waits(term) {
			waiting = append(waiting, term)
		} else {
			plain = append(plain, term)
		}
	}
	node = filterBelowLaterals(node, plain)
	uses := map[expr.ColumnID]int{}
	expr.And(waiting...).Walk(func(e *expr.Expr) { uses[e.Column]++ })
	for _, term := range waiting {
		mark, kind := term, plan.SemiJoin
		if term.IsCall(expr.Not) {
			mark, kind = term.Args[0], plan.AntiJoin
		}
		sub := b.subqueries[mark.Column]
		if sub != nil && sub.join != nil && uses[mark.Column] == 1 && sub.join.Kind == plan.MarkJoin && (kind == plan.SemiJoin || sub.join.Test == nil) {
			node = plan.New(&plan.Join{Kind: kind, Condition: sub.join.Test, Lateral: true}, b.claim(node, sub), sub.node)
		} else {
			node = filtered(b.attach(node, term), term)
		}
	}
	return node
}

// filterBelowLaterals filters node, putting each term below the lateral joins whose
// right side it does not read. Decorrelation may have to compute a left side on its
// own, out of the optimizer's reach.
func filterBelowLaterals(node *plan.Node, terms []*expr.Expr) *plan.Node {
	join, ok := node.Op.(*plan.Join)
	if !ok || len(terms) == 0 || join.Kind == plan.RightJoin || join.Kind == plan.FullJoin || !hasLateral(node) {
		return filtered(node, terms...)
	}
	right := plan.SetOf(node.Inputs[1].Columns())
	right[join.Mark.ID] = true
	var below, above []*expr.Expr
	for _, term := range terms {
		if traits.Reads(term, right) || term.IsVolatile() {
			above = append(above, term)
		} else {
			below = append(below, term)
		}
	}
	node.Inputs[0] = filterBelowLaterals(node.Inputs[0], below)
	return filtered(node, above...)
}

func hasLateral(node *plan.Node) bool {
	join, ok := node.Op.(*plan.Join)
	return ok && (join.Lateral || hasLateral(node.Inputs[0]))
}
