package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// rankingFunctions are the window functions that are also hypothetical-set aggregates.
var rankingFunctions = []string{"rank", "dense_rank", "percent_rank", "cume_dist"}

// hypotheticalRank binds name(values) WITHIN GROUP (ORDER BY keys), the rank that a
// row of those values would have, by counting the rows that come before it.
func (b *binder) hypotheticalRank(s *scope, name string, n *pg.FuncCall) *expr.Expr {
	at := n.Location
	if len(n.Args) != len(n.AggOrder) {
		fail(at, sqlerr.UndefinedFunction, "%s takes one argument for each ORDER BY expression", name)
	}
	values := b.exprs(s, n.Args)
	for i, value := range values {
		if values[i] = b.fold(value); values[i].Op != expr.OpConstant {
			refuse(at, "%s WITHIN GROUP of something that is not a constant", name)
		}
	}
	count := func(onlyEarlier bool) *expr.Expr {
		return b.addAggregate(s, "count", &pg.FuncCall{AggStar: true, Location: at}, func() plan.AggregateCall {
			keys, call := b.sortKeys(s, n.AggOrder), plan.AggregateCall{Filter: b.filterClause(s, n)}
			if onlyEarlier {
				call.Filter = andThen(call.Filter, b.precedes(at, keys, values, name == "cume_dist"))
			}
			if name == "dense_rank" {
				peers := make([]*expr.Expr, len(keys))
				for i, key := range keys {
					peers[i] = key.Expr
				}
				call.Distinct, call.Args = true, []*expr.Expr{b.call(at, "row", peers...)}
			}
			return call
		})
	}
	plusOne := func(e *expr.Expr) *expr.Expr { return b.call(at, "+", e, bigint(1)) }
	switch earlier := count(true); name {
	case "percent_rank":
		return b.call(at, "/", b.cast(earlier, types.Float64, at), b.call(at, "greatest", count(false), bigint(1)))
	case "cume_dist":
		return b.call(at, "/", b.cast(plusOne(earlier), types.Float64, at), plusOne(count(false)))
	default:
		return plusOne(earlier)
	}
}

// precedes is true for a row whose keys sort before the constant values or, with orTies, equal them.
func (b *binder) precedes(at location, keys []plan.SortKey, values []*expr.Expr, orTies bool) *expr.Expr {
	result := expr.Bool(orTies)
	for i, key := range slices.Backward(keys) {
		operator := expr.Less
		if key.Descending {
			operator = expr.Greater
		}
		before := b.coalesce(at, b.call(at, operator, key.Expr, values[i]), expr.Bool(key.NullsFirst != values[i].Value.IsNull()))
		result = when(b.call(at, expr.NotDistinct, key.Expr, values[i]), result, before)
	}
	return result
}
