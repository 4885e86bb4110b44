package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// Normalize rewrites q in place by rules that use no statistics, so that the result
// depends on the query alone: filters are where they belong, joins have their keys, and
// none is a right join or a needless cross product. q must have no grouping sets.
//
// The stored state of materialized views is laid out after the result. A change to what
// these rules make has such views built again; package incremental's tests tell of it.
func Normalize(q *plan.Query, env expr.Env) {
	o := &optimizer{Query: q, env: env, result: plan.Pass(q.Root.Columns()...)}
	o.inlineLoneSpools()
	o.dropRenames()
	o.pruneColumns()
	o.foldConstants()
	o.pushFilters()
	o.dropRenames()
	o.eachTree(o.connectJoins)
	o.pushFilters()
	o.Root = dropSorts(o.Root, false)
	o.dropUselessSorts()
	o.pruneColumns()
	o.sortSpools()
	o.Root = o.arrange(o.Root, o.result)
}

// connectJoins joins the inputs of inner joins in the order written, but that one with no
// equality to those before it waits until it has one.
func (o *optimizer) connectJoins(n *plan.Node) *plan.Node {
	var (
		inputs []*plan.Node
		terms  []*expr.Expr
		gather func(*plan.Node)
	)
	gather = func(n *plan.Node) {
		if j, ok := n.Op.(*plan.Join); ok && j.Kind == plan.InnerJoin {
			gather(n.Inputs[0])
			gather(n.Inputs[1])
			terms = addTerms(terms, joinTerms(j)...)
			return
		}
		for i, input := range n.Inputs {
			n.Inputs[i] = o.connectJoins(input)
		}
		inputs = append(inputs, n)
	}
	gather(n)
	joined := inputs[0]
	for inputs = inputs[1:]; len(inputs) > 0; {
		left := outputs(joined)
		next := max(0, slices.IndexFunc(inputs, func(input *plan.Node) bool {
			right := outputs(input)
			return slices.ContainsFunc(terms, func(term *expr.Expr) bool {
				_, ok := asKey(term, left, right)
				return ok
			})
		}))
		j := &plan.Join{}
		joined = plan.New(j, joined, inputs[next])
		var own []*expr.Expr
		own, terms = partition(terms, outputs(joined).Covers)
		setJoinTerms(j, own, left, outputs(inputs[next]))
		inputs = slices.Delete(inputs, next, next+1)
	}
	return joined
}
