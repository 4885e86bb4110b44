package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A subquery is the right side of a join whose left side is not yet known.
type subquery struct {
	join *plan.Join
	node *plan.Node
	// value is set in the place of those two by once.
	value *expr.Expr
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
	for i, e := range left {
		left[i] = b.once(s, e)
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
