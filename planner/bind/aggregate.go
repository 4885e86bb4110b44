package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// owner runs bind, and returns the innermost block whose columns it used; with
// none, the current one. An aggregate belongs to that block.
func (s *scope) owner(bind func()) *block {
	var blocks []*block
	var before []int
	for outer := s; outer != nil; outer = outer.parent {
		if outer.block != nil {
			blocks, before = append(blocks, outer.block), append(before, outer.block.references)
		}
	}
	bind()
	for i, k := range blocks {
		if k.references != before[i] {
			return k
		}
	}
	return s.block
}

// aggregateCall binds an aggregate that has no OVER clause.
func (b *binder) aggregateCall(s *scope, name string, n *pg.FuncCall) *expr.Expr {
	return b.addAggregate(s, name, n, func() plan.AggregateCall {
		s.block.clause.standalone = n.AggWithinGroup // a direct argument belongs to no row
		args := b.withTime(s, name, b.exprs(s, n.Args), n.Location)
		s.block.clause.standalone = false
		return plan.AggregateCall{Distinct: n.AggDistinct, Args: args, OrderBy: b.sortKeys(s, n.AggOrder), Filter: b.filterClause(s, n)}
	})
}

// addAggregate gives the call that bind returns to the block that it belongs to.
func (b *binder) addAggregate(s *scope, name string, n *pg.FuncCall, bind func() plan.AggregateCall) *expr.Expr {
	var call plan.AggregateCall
	k := s.owner(func() {
		defer s.block.enter(aggregateArguments)()
		call = bind()
	})
	if !k.clause.aggregates {
		fail(n.Location, sqlerr.GroupingError, "aggregate functions are not allowed in %s", k.clause.name)
	}
	results := k.aggregateColumns()
	for _, e := range exprsOf(&plan.Aggregate{Calls: []plan.AggregateCall{call}}) {
		if b.readsThroughSubqueries(e, results) {
			fail(n.Location, sqlerr.GroupingError, "aggregate function calls cannot be nested")
		}
	}
	result := b.resolveAggregate(&call, name, n, k)
	shares := k.mayShare(&plan.Aggregate{Calls: []plan.AggregateCall{call}})
	for _, earlier := range k.aggregates {
		if shares && earlier.Name == call.Name && earlier.Distinct == call.Distinct && earlier.Filter.Equal(call.Filter) &&
			slices.EqualFunc(earlier.Args, call.Args, (*expr.Expr).Equal) && b.sameOrder(earlier.OrderBy, call.OrderBy) {
			return earlier.Out.Ref()
		}
	}
	call.Out = b.namer.Column(function.Shown(name), result)
	k.aggregates = append(k.aggregates, call)
	return call.Out.Ref()
}

func (b *binder) filterClause(s *scope, n *pg.FuncCall) *expr.Expr {
	if n.AggFilter == nil {
		return nil
	}
	c := s.block.clause
	c.name = "FILTER"
	return b.condition(s, c, n.AggFilter)
}

// resolveAggregate gives call its function, and the form that operators expect.
func (b *binder) resolveAggregate(call *plan.AggregateCall, name string, n *pg.FuncCall, k *block) types.Type {
	if n.AggWithinGroup {
		if len(call.OrderBy) != 1 {
			fail(n.Location, sqlerr.UndefinedFunction, "WITHIN GROUP of %s takes one ORDER BY expression", name)
		}
		call.Args = append([]*expr.Expr{call.OrderBy[0].Expr}, call.Args...)
	} else if call.Distinct {
		for i, key := range call.OrderBy {
			arg := b.indexOf(call.Args, key.Expr)
			if arg < 0 {
				fail(n.Location, sqlerr.InvalidColumnReference, "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list")
			}
			call.OrderBy[i].Expr = call.Args[arg]
		}
	}
	signature := b.signature(name, call.Args, n)
	call.Name = signature.Name
	switch {
	case signature.OrderedSet:
		call.OrderBy[0].Expr = call.Args[0]
	case !signature.Collects:
		call.OrderBy = nil
	case call.OrderBy == nil && !call.Distinct && call.Name != "median":
		call.OrderBy = slices.Clone(k.inputOrder)
	}
	if call.Name == "count" && !call.Distinct && len(call.Args) == 1 && call.Args[0].Op == expr.OpConstant && !call.Args[0].Value.IsNull() {
		call.Args = nil
	}
	return signature.Result
}

// signature resolves an aggregate, and casts args in place to what it takes.
func (b *binder) signature(name string, args []*expr.Expr, n *pg.FuncCall) expr.AggregateSignature {
	if name == "count" && len(args) == 0 && !n.AggStar {
		fail(n.Location, sqlerr.WrongObjectType, "count(*) must be used to call a parameterless aggregate function")
	}
	signature, err := expr.ResolveAggregate(name, expr.TypesOf(args))
	switch {
	case signature.OrderedSet && !n.AggWithinGroup:
		fail(n.Location, sqlerr.WrongObjectType, "WITHIN GROUP is required for ordered-set aggregate %s", name)
	case err != nil && wantsNumber(name, args):
		raise(n.Location, sqlerr.From(err).WithHint(textColumnHint))
	case err != nil:
		raise(n.Location, err)
	case n.AggWithinGroup && !signature.OrderedSet:
		fail(n.Location, sqlerr.WrongObjectType, "%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP", name)
	}
	for i, arg := range args {
		args[i] = b.cast(arg, signature.Args[i], n.Location)
	}
	return signature
}

// jsonAggregate binds json_agg or jsonb_agg as the JSON form of array_agg.
func (b *binder) jsonAggregate(s *scope, name string, n *pg.FuncCall) *expr.Expr {
	list := b.collected(s, n, n.Args)
	array := b.call(n.Location, "to_json", list)
	// Normalizing gives PostgreSQL's spacing, but would reorder the keys of json objects.
	if element := list.Type.Elem(); name == "jsonb_agg" || !element.IsNested() && element.Kind != types.KindJSON {
		return b.call(n.Location, "jsonb", array)
	}
	return array
}

// jsonObjectAggregate binds json_object_agg or jsonb_object_agg as an object made of an array of pairs.
func (b *binder) jsonObjectAggregate(s *scope, name string, n *pg.FuncCall) *expr.Expr {
	if len(n.Args) != 2 {
		fail(n.Location, sqlerr.UndefinedFunction, "function %s takes a key and a value", name)
	}
	pair := &pg.Node{Node: &pg.Node_RowExpr{RowExpr: &pg.RowExpr{Args: n.Args, Location: n.Location}}}
	return b.call(n.Location, strings.TrimSuffix(name, "agg")+"of_pairs", b.collected(s, n, []*pg.Node{pair}))
}

// collected binds array_agg of args, with the clauses of the call n.
func (b *binder) collected(s *scope, n *pg.FuncCall, args []*pg.Node) *expr.Expr {
	call := &pg.FuncCall{
		Args: args, AggOrder: n.AggOrder, AggFilter: n.AggFilter, AggDistinct: n.AggDistinct,
		AggWithinGroup: n.AggWithinGroup, Over: n.Over, Location: n.Location,
	}
	if n.Over != nil {
		return b.windowCall(s, "array_agg", call)
	}
	return b.aggregateCall(s, "array_agg", call)
}
