package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// A subquery is the right side of a join whose left side is not yet known.
type subquery struct {
	join *plan.Join
	node *plan.Node
	// results are the columns that stand for it in expressions.
	results []plan.Column
	// liftedBy is the last grouping that restated it.
	liftedBy *grouping
}

// await notes a subquery, and returns its results.
func (b *binder) await(join *plan.Join, node *plan.Node, results ...plan.Column) []*expr.Expr {
	join.Lateral = true
	sub := &subquery{join: join, node: node, results: results}
	refs := make([]*expr.Expr, len(results))
	for i, c := range results {
		b.subqueries[c.ID], refs[i] = sub, c.Ref()
	}
	return refs
}

func (b *binder) subLink(s *scope, n *pg.SubLink) *expr.Expr {
	r := b.query(n.Subselect.GetSelectStmt(), s)
	switch n.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return b.mark(withoutOutput(r.node), nil)
	case pg.SubLinkType_ANY_SUBLINK, pg.SubLinkType_ALL_SUBLINK:
		return b.quantified(s, n, r)
	default:
	}
	if len(r.columns) != 1 {
		fail(n.Location, sqlerr.SyntaxError, "subquery must return only one column")
	}
	if n.SubLinkType != pg.SubLinkType_ARRAY_SUBLINK {
		return b.rowSubquery(r)[0]
	}
	list := b.namer.Column("array", types.List(r.columns[0].Type))
	collect := plan.AggregateCall{Name: "array_agg", Args: []*expr.Expr{r.columns[0].Ref()}, OrderBy: r.order, Out: list}
	if _, sorted := r.node.Op.(*plan.Sort); sorted {
		r.node = r.node.Inputs[0]
	}
	found := b.await(&plan.Join{}, plan.New(&plan.Aggregate{Calls: []plan.AggregateCall{collect}}, r.node), list)[0]
	return b.coalesce(n.Location, found, expr.Constant(list.Type, types.NestedValue(list.Type)))
}

// rowSubquery returns the columns of a subquery that may have at most one row.
func (b *binder) rowSubquery(r *relation) []*expr.Expr {
	join := &plan.Join{Kind: plan.SingleJoin}
	if exactly, atMost := rowBounds(r.node); exactly {
		join.Kind = plan.InnerJoin
	} else if atMost {
		join.Kind = plan.LeftJoin
	}
	return b.await(join, r.node, r.columns...)
}

// rowBounds reports whether n is sure to have exactly one row, and at most one.
func rowBounds(n *plan.Node) (exactly, atMost bool) {
	switch op := n.Op.(type) {
	case *plan.Project, *plan.Sort, *plan.Window:
		return rowBounds(n.Inputs[0])
	case *plan.Filter:
		_, atMost = rowBounds(n.Inputs[0])
	case *plan.Limit:
		_, atMost = rowBounds(n.Inputs[0])
		atMost = atMost || op.Count == 0 || op.Count == 1
	case *plan.Aggregate:
		exactly = len(op.Keys) == 0 && op.Sets == nil
	case *plan.Values:
		exactly = len(op.Rows) == 1
	}
	return exactly, exactly || atMost
}

// withoutOutput drops the top of a plan that has no bearing on whether it has rows.
func withoutOutput(n *plan.Node) *plan.Node {
	for ; ; n = n.Inputs[0] {
		switch op := n.Op.(type) {
		case *plan.Project, *plan.Sort, *plan.Window:
		case *plan.Limit:
			if op.Offset > 0 || op.Count == 0 {
				return n
			}
		case *plan.Aggregate:
			if len(op.Keys) == 0 || op.Sets != nil {
				return n
			}
		default:
			return n
		}
	}
}

func (b *binder) mark(node *plan.Node, test *expr.Expr) *expr.Expr {
	join := &plan.Join{Kind: plan.MarkJoin, Mark: b.namer.Column("mark", types.Bool), Test: test}
	return b.await(join, node, join.Mark)[0]
}

var oppositeComparisons = map[string]string{
	expr.Equal: expr.NotEqual, expr.Less: expr.GreaterEqual, expr.Greater: expr.LessEqual,
	expr.NotEqual: expr.Equal, expr.GreaterEqual: expr.Less, expr.LessEqual: expr.Greater,
}

// quantified binds IN, ANY or ALL over the subquery r.
func (b *binder) quantified(s *scope, n *pg.SubLink, r *relation) *expr.Expr {
	left, right := b.operand(s, n.Testexpr).values, make([]*expr.Expr, len(r.columns))
	for i, c := range r.columns {
		right[i] = c.Ref()
	}
	if len(right) > len(left) {
		fail(n.Location, sqlerr.SyntaxError, "subquery has too many columns")
	} else if len(right) < len(left) {
		fail(n.Location, sqlerr.SyntaxError, "subquery has too few columns")
	}
	operator := expr.Equal
	if len(n.OperName) > 0 {
		operator = functionName(n.OperName, n.Location)
	}
	if n.SubLinkType == pg.SubLinkType_ANY_SUBLINK {
		return b.mark(r.node, b.compareRows(n.Location, operator, left, right))
	}
	// It holds for all rows if it fails for none.
	if opposite, ok := oppositeComparisons[operator]; ok {
		return not(b.mark(r.node, b.compareRows(n.Location, opposite, left, right)))
	}
	return not(b.mark(r.node, not(b.compareRows(n.Location, operator, left, right))))
}

// waits reports whether e needs a subquery that is not yet in the plan.
func (b *binder) waits(e *expr.Expr) bool {
	return len(b.subqueries) > 0 && e != nil && (b.subqueries[e.Column] != nil || slices.ContainsFunc(e.Args, b.waits))
}

// readsThroughSubqueries is reads, looking also into the subqueries that e waits for.
func (b *binder) readsThroughSubqueries(e *expr.Expr, set plan.ColumnSet) bool {
	found := traits.Reads(e, set)
	e.Walk(func(x *expr.Expr) {
		if sub := b.subqueries[x.Column]; sub != nil && !found {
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
		node = b.claim(node, sub)
		if reached != nil && !reached.IsVolatile() {
			if sub.join.Kind == plan.SingleJoin {
				sub.join.Condition = reached
			}
			outer := plan.SetOf(node.Columns())
			rewriteExprs(sub.node, func(e *expr.Expr) *expr.Expr { return guard(e, reached, outer, false) })
		}
		return plan.New(sub.join, node, sub.node)
	}
	for i, arg := range e.Args {
		switch {
		case e.Op == expr.OpCase && i%2 == 1:
			node = b.attachWhere(node, arg, andThen(reached, e.Args[i-1]))
			reached = andThen(reached, when(e.Args[i-1], expr.Bool(false), expr.Bool(true)))
		case e.Op == expr.OpCoalesce:
			node = b.attachWhere(node, arg, reached)
			reached = andThen(reached, expr.Predicate(expr.IsNull, arg))
		default:
			node = b.attachWhere(node, arg, reached)
		}
	}
	return node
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
		if sub != nil && uses[mark.Column] == 1 && sub.join.Kind == plan.MarkJoin && (kind == plan.SemiJoin || sub.join.Test == nil) {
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
