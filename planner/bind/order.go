package bind

import (
	"math"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// outputTerm binds a term of ORDER BY or DISTINCT ON, where a bare name is first
// sought in the select list.
func (b *binder) outputTerm(s *scope, n *pg.Node, clauseName string) *expr.Expr {
	if e := s.selected(n, clauseName); e != nil {
		return e
	}
	unshared := s.block.unshared
	e := b.typed(b.in(s, orderByClause, n))
	if s.block.unshared != unshared {
		s.block.written = append(s.block.written, writtenTarget{n, e})
	}
	return e
}

// selected returns the entry of the select list that n names, numbers or repeats, or nil.
func (s *scope) selected(n *pg.Node, clauseName string) *expr.Expr {
	if ref := n.GetColumnRef(); len(ref.GetFields()) == 1 {
		return lookupOutput(s.outputs, lastName(ref.Fields), clauseName, ref.Location)
	}
	for _, target := range s.block.written {
		if sameTree(target.tree.ProtoReflect(), n.ProtoReflect()) {
			return target.value
		}
	}
	constant := n.GetAConst()
	if constant == nil {
		return nil
	}
	if constant.GetIval() == nil {
		fail(constant.Location, sqlerr.SyntaxError, "non-integer constant in %s", clauseName)
	}
	position := int(constant.GetIval().Ival)
	if position < 1 || position > len(s.outputs) {
		fail(constant.Location, sqlerr.InvalidColumnReference, "%s position %d is not in select list", clauseName, position)
	}
	return s.outputs[position-1].value
}

func sortKey(by *pg.SortBy, e *expr.Expr) plan.SortKey {
	key := plan.SortKey{Expr: e, Descending: by.SortbyDir == pg.SortByDir_SORTBY_DESC}
	if by.SortbyDir == pg.SortByDir_SORTBY_USING {
		operator := lastName(by.UseOp)
		if operator != expr.Less && operator != expr.Greater {
			fail(by.Location, sqlerr.WrongObjectType, "operator %s is not a valid ordering operator", operator)
		}
		key.Descending = operator == expr.Greater
	}
	key.NullsFirst = by.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST ||
		key.Descending && by.SortbyNulls != pg.SortByNulls_SORTBY_NULLS_LAST
	return key
}

// sortKeys binds the ORDER BY of an aggregate or a window.
func (b *binder) sortKeys(s *scope, list []*pg.Node) []plan.SortKey {
	var keys []plan.SortKey
	for _, n := range list {
		keys = append(keys, sortKey(n.GetSortBy(), b.typed(b.expr(s, n.GetSortBy().Node))))
	}
	return keys
}

func (b *binder) sameOrder(x, y []plan.SortKey) bool {
	return slices.EqualFunc(x, y, func(x, y plan.SortKey) bool {
		return x.Descending == y.Descending && x.NullsFirst == y.NullsFirst && b.same(x.Expr, y.Expr)
	})
}

// limit sorts r by its order, and applies OFFSET and LIMIT or FETCH.
func (b *binder) limit(q *pg.SelectStmt, s *scope, r *relation) *relation {
	offset := b.rowCount(s, q.LimitOffset, "OFFSET", sqlerr.InvalidOffset)
	count := b.rowCount(s, q.LimitCount, "LIMIT", sqlerr.InvalidLimit)
	if q.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES {
		if count == nil {
			fail(locate(q.LimitCount), sqlerr.InvalidLimit, "row count cannot be null in FETCH FIRST ... WITH TIES clause")
		}
		if count.Op != expr.OpConstant || count.Value.Int() > 0 {
			r.node, count = b.keepRanks("rank", r, nil, b.lastRow(offset, count)), nil
		}
	}
	limit := &plan.Limit{Count: plan.NoLimit}
	if offset != nil && offset.Op != expr.OpConstant || count != nil && count.Op != expr.OpConstant {
		r.node = b.keepRanks("row_number", r, offset, b.lastRow(offset, count))
	} else {
		if offset != nil {
			limit.Offset = offset.Value.Int()
		}
		if count != nil && count.Value.Int() <= math.MaxInt64-limit.Offset {
			limit.Count = count.Value.Int()
		}
	}
	if len(r.order) > 0 {
		r.node = plan.New(&plan.Sort{Keys: slices.Clone(r.order)}, r.node)
	}
	if limit.Offset > 0 || limit.Count != plan.NoLimit {
		r.node = plan.New(limit, r.node)
	}
	return r
}

// rowCount binds the argument of LIMIT or OFFSET. It is nil if absent or NULL.
func (b *binder) rowCount(s *scope, n *pg.Node, clauseName string, negative sqlerr.Code) *expr.Expr {
	if n == nil {
		return nil
	}
	e := b.bigintArgument(s, n, clauseName)
	switch {
	case e.Op != expr.OpConstant:
	case e.Value.IsNull():
		if b.session.Describe {
			return bigint(1)
		}
		return nil
	case e.Value.Int() < 0:
		fail(locate(n), negative, "%s must not be negative", clauseName)
	}
	return e
}

// invariant binds an expression that may not read the rows of its own SELECT.
func (b *binder) invariant(s *scope, n *pg.Node, clauseName string) *expr.Expr {
	before := s.block.references
	e := b.in(s, clause{name: clauseName}, n)
	if s.block.references != before {
		fail(locate(n), sqlerr.InvalidColumnReference, "argument of %s must not contain variables", clauseName)
	}
	return e
}

func (b *binder) bigintArgument(s *scope, n *pg.Node, clauseName string) *expr.Expr {
	e := b.invariant(s, n, clauseName)
	if !e.Type.IsNumber() && e.Type.Kind != types.KindUnknown {
		fail(locate(n), sqlerr.DatatypeMismatch, "argument of %s must be type bigint, not type %s", clauseName, e.Type)
	}
	return b.fold(b.cast(e, types.Int64, locate(n)))
}

// lastRow returns the number of the last row that a limit keeps, or nil for all.
func (b *binder) lastRow(offset, count *expr.Expr) *expr.Expr {
	if offset == nil || count == nil {
		return count
	}
	return b.fold(b.call(nowhere, "+", b.coalesce(nowhere, offset, bigint(0)), count))
}

// keepRanks keeps the rows of r to which the ranking function gives a number in
// (after, last]. A bound that is nil or NULL is no bound.
func (b *binder) keepRanks(function string, r *relation, after, last *expr.Expr) *plan.Node {
	node, number := b.number(function, r.node, nil, r.order)
	var terms []*expr.Expr
	if after != nil {
		terms = append(terms, expr.Predicate(expr.Greater, number, b.fold(b.coalesce(nowhere, after, bigint(0)))))
	}
	if last != nil {
		terms = append(terms, expr.Predicate(expr.LessEqual, number, b.fold(b.coalesce(nowhere, last, bigint(math.MaxInt64)))))
	}
	return filtered(b.attach(node, terms...), terms...)
}

// number adds the column of a ranking function to n.
func (b *binder) number(function string, n *plan.Node, partition []*expr.Expr, order []plan.SortKey) (*plan.Node, *expr.Expr) {
	call := plan.WindowCall{Name: function, Frame: defaultFrame, Out: b.namer.Column(function, types.Int64)}
	window := &plan.Window{PartitionBy: partition, OrderBy: slices.Clone(order), Calls: []plan.WindowCall{call}}
	return plan.New(window, n), call.Out.Ref()
}
