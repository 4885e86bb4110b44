package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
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
	call := plan.AggregateCall{Distinct: n.AggDistinct}
	k := s.owner(func() {
		defer s.block.enter(aggregateArguments)()
		call.Args, call.OrderBy, call.Filter = b.exprs(s, n.Args), b.sortKeys(s, n.AggOrder), b.filterClause(s, n)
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
	for _, earlier := range k.aggregates {
		if earlier.Name == call.Name && earlier.Distinct == call.Distinct && earlier.Filter.Equal(call.Filter) &&
			slices.EqualFunc(earlier.Args, call.Args, (*expr.Expr).Equal) && sameOrder(earlier.OrderBy, call.OrderBy) {
			return earlier.Out.Ref()
		}
	}
	call.Out = b.namer.Column(name, result)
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
		for _, key := range call.OrderBy {
			if !slices.ContainsFunc(call.Args, key.Expr.Equal) {
				fail(n.Location, sqlerr.InvalidColumnReference, "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list")
			}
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
	collect := b.aggregateCall
	if n.Over != nil {
		collect = b.windowCall
	}
	list := collect(s, "array_agg", n)
	array := b.call(n.Location, "to_json", list)
	// Normalizing gives PostgreSQL's spacing, but would reorder the keys of json objects.
	if element := list.Type.Elem(); name == "jsonb_agg" || !element.IsNested() && element.Kind != types.KindJSON {
		return b.call(n.Location, "jsonb", array)
	}
	return array
}
