package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// An operand is one value, or the members of a row written out as (a, b).
type operand struct {
	values []*expr.Expr
	isRow  bool
}

func (b *binder) operand(s *scope, n *pg.Node) operand {
	row := n.GetRowExpr()
	if row == nil {
		return operand{values: []*expr.Expr{b.expr(s, n)}}
	}
	o := operand{isRow: true}
	for _, arg := range row.Args {
		members, expanded := b.expandStar(s, arg)
		if !expanded {
			o.values = append(o.values, b.expr(s, arg))
		}
		for _, member := range members {
			o.values = append(o.values, member.value)
		}
	}
	return o
}

// against binds what left is compared with. Against a row, a subquery is a row.
func (b *binder) against(s *scope, left operand, n *pg.Node) operand {
	if link := n.GetSubLink(); left.isRow && link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
		return operand{b.rowSubquery(b.query(link.Subselect.GetSelectStmt(), s)), true}
	}
	return b.operand(s, n)
}

// whole returns o as one value.
func (b *binder) whole(o operand, at location) *expr.Expr {
	if o.isRow {
		return b.call(at, "row", o.values...)
	}
	return o.values[0]
}

// spread returns the members of o if it is a row or a struct, and otherwise o alone.
func (b *binder) spread(o operand, at location) []*expr.Expr {
	if o.isRow || o.values[0].Type.Kind != types.KindStruct {
		return o.values
	}
	var values []*expr.Expr
	for _, member := range b.members(o.values[0], at) {
		values = append(values, member.value)
	}
	return values
}

func (b *binder) operator(s *scope, n *pg.A_Expr) *expr.Expr {
	name, at := functionName(n.Name, n.Location), n.Location
	if n.Lexpr == nil {
		return b.call(at, name, b.expr(s, n.Rexpr))
	}
	left := b.operand(s, n.Lexpr)
	if left.isRow || n.Kind != pg.A_Expr_Kind_AEXPR_OP {
		checkRepeatable(at, left.values...)
	}
	switch n.Kind {
	case pg.A_Expr_Kind_AEXPR_OP_ANY:
		return b.call(at, "any_op", b.whole(left, at), b.expr(s, n.Rexpr), text(name))
	case pg.A_Expr_Kind_AEXPR_OP_ALL:
		return b.call(at, "all_op", b.whole(left, at), b.expr(s, n.Rexpr), text(name))
	case pg.A_Expr_Kind_AEXPR_DISTINCT:
		return not(b.compare(at, expr.NotDistinct, left, b.operand(s, n.Rexpr)))
	case pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return b.compare(at, expr.NotDistinct, left, b.operand(s, n.Rexpr))
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return b.call(at, "nullif", b.whole(left, at), b.expr(s, n.Rexpr))
	case pg.A_Expr_Kind_AEXPR_IN:
		if name == expr.NotEqual {
			return not(b.inList(s, left, n))
		}
		return b.inList(s, left, n)
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN,
		pg.A_Expr_Kind_AEXPR_BETWEEN_SYM, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		return b.between(s, left, n)
	default:
		return b.compare(at, name, left, b.against(s, left, n.Rexpr))
	}
}

// checkRepeatable bounds operands that are spelled out more than once, as that of
// BETWEEN is. Nested, they would double the tree at every level.
func checkRepeatable(at location, operands ...*expr.Expr) {
	size := 0
	for _, e := range operands {
		e.Walk(func(*expr.Expr) {
			if size++; size > MaxOperandSize {
				fail(at, sqlerr.StatementTooComplex, "operand expands to more than %d terms", MaxOperandSize)
			}
		})
	}
}

// compare applies a binary operator, to rows member by member.
func (b *binder) compare(at location, operator string, left, right operand) *expr.Expr {
	if left.isRow && right.isRow {
		return b.compareRows(at, operator, left.values, right.values)
	}
	return b.call(at, operator, b.whole(left, at), b.whole(right, at))
}

func (b *binder) compareRows(at location, operator string, left, right []*expr.Expr) *expr.Expr {
	if len(left) != len(right) {
		fail(at, sqlerr.SyntaxError, "unequal number of entries in row expressions")
	}
	if len(left) == 0 {
		refuse(at, "comparing rows of zero length")
	}
	checkRepeatable(at, right...)
	pair := func(operator string, i int) *expr.Expr {
		e := b.call(at, operator, left[i], right[i])
		if e.Type.Kind != types.KindBool {
			fail(at, sqlerr.DatatypeMismatch, "row comparison operator must yield type boolean, not type %s", e.Type.Kind)
		}
		return e
	}
	last := len(left) - 1
	result := pair(operator, last)
	for i := last - 1; i >= 0; i-- {
		switch operator {
		case expr.Equal, expr.NotDistinct:
			result = expr.And(pair(operator, i), result)
		case expr.NotEqual:
			result = expr.Or(pair(operator, i), result)
		case expr.Less, expr.LessEqual, expr.Greater, expr.GreaterEqual:
			result = expr.Or(pair(operator[:1], i), expr.And(pair(expr.Equal, i), result))
		default:
			refuse(at, "operator %s on rows", operator)
		}
	}
	return result
}

func (b *binder) inList(s *scope, left operand, n *pg.A_Expr) *expr.Expr {
	items := n.Rexpr.GetList().Items
	if !left.isRow {
		return b.build(n.Location, slices.Concat(left.values, b.exprs(s, items)), func(args ...*expr.Expr) (*expr.Expr, error) {
			return expr.In(args[0], args[1:]...)
		})
	}
	terms := make([]*expr.Expr, len(items))
	for i, item := range items {
		terms[i] = b.compare(n.Location, expr.Equal, left, b.operand(s, item))
	}
	return expr.Or(terms...)
}

func (b *binder) between(s *scope, x operand, n *pg.A_Expr) *expr.Expr {
	bounds, at := n.Rexpr.GetList().Items, n.Location
	low, high := b.operand(s, bounds[0]), b.operand(s, bounds[1])
	checkRepeatable(at, slices.Concat(low.values, high.values)...)
	inside := func(low, high operand) *expr.Expr {
		return expr.And(b.compare(at, expr.GreaterEqual, x, low), b.compare(at, expr.LessEqual, x, high))
	}
	outside := func(low, high operand) *expr.Expr {
		return expr.Or(b.compare(at, expr.Less, x, low), b.compare(at, expr.Greater, x, high))
	}
	switch n.Kind {
	case pg.A_Expr_Kind_AEXPR_BETWEEN:
		return inside(low, high)
	case pg.A_Expr_Kind_AEXPR_NOT_BETWEEN:
		return outside(low, high)
	case pg.A_Expr_Kind_AEXPR_BETWEEN_SYM:
		return expr.Or(inside(low, high), inside(high, low))
	default:
		return expr.And(outside(low, high), outside(high, low))
	}
}
