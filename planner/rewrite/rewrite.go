// Package rewrite turns a bound query into the plan that runs best. It applies a
// fixed list of rules, most of which have a file each. It is not a supported API.
//
// Because expressions name columns by id, a rule may reorder a node's columns or
// leave it more than it had. Only the result is positional, and it is put together
// last.
package rewrite

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
)

// Options guide Optimize.
type Options struct {
	// Env is what constants are folded under.
	Env expr.Env
	// Memory is the bytes that one worker has for queries; 0 means any amount.
	Memory int64
	// Minimal applies only the rules without which a plan cannot run.
	Minimal bool
	// Trace, if set, sees the plan before the first rule and after each. An error
	// from it ends the rewriting.
	Trace func(rule string, q *plan.Query) error
}

type rule struct {
	name  string
	apply func(*optimizer)
}

var minimalRules = []rule{
	{"lower grouping sets", (*optimizer).lowerGroupingSets},
	{"lower distinct calls", (*optimizer).lowerDistinctCalls},
	{"find join keys", (*optimizer).findJoinKeys},
	{"sort spools", (*optimizer).sortSpools},
}

var allRules = []rule{
	{"inline lone spools", (*optimizer).inlineLoneSpools},
	{"drop renames", (*optimizer).dropRenames},
	{"prune columns", (*optimizer).pruneColumns},
	{"fold constants", (*optimizer).foldConstants},
	{"simplify aggregates", (*optimizer).simplifyAggregates},
	{"chain grouping sets", (*optimizer).chainGroupingSets},
	{"lower grouping sets", (*optimizer).lowerGroupingSets},
	{"split distinct calls", (*optimizer).splitDistinctCalls},
	{"lower distinct calls", (*optimizer).lowerDistinctCalls},
	{"push filters", (*optimizer).pushFilters},
	{"plan spools", (*optimizer).planSpools},
	{"drop empty relations", (*optimizer).dropEmptyRelations},
	{"drop useless sorts", (*optimizer).dropUselessSorts},
	{"push limits", (*optimizer).pushLimits},
	{"drop renames", (*optimizer).dropRenames},
	{"share subplans", (*optimizer).shareSubplans},
	{"prune columns", (*optimizer).pruneColumns},
	{"lift projections", (*optimizer).liftProjections},
	{"order joins", (*optimizer).orderJoins},
	{"aggregate early", (*optimizer).aggregateEarly},
	{"rank large samples", (*optimizer).rankLargeSamples},
	{"aggregate panes", (*optimizer).aggregatePanes},
	{"seek the ends of series", (*optimizer).seekEnds},
	{"prune and narrow", (*optimizer).pruneAndNarrow},
	{"choose build sides", (*optimizer).chooseBuildSides},
	{"place runtime filters", (*optimizer).placeRuntimeFilters},
}

// An optimizer holds a query while it is rewritten.
type optimizer struct {
	*plan.Query
	env    expr.Env
	memory int64
	// result computes the query's columns from Root's, and then the input of each Modify.
	result []plan.Assignment
	// modified has the part of result that is each Modify's input, by its first output.
	modified map[expr.ColumnID][]plan.Assignment
	// lastFilter is the last runtime filter id that was handed out.
	lastFilter plan.FilterID
}

// Optimize rewrites q in place, and sets the estimated rows of every node.
func Optimize(q *plan.Query, options Options) error {
	// A Write takes its input by position, so that is the result to preserve.
	top := &q.Root
	q.Root.Walk(func(n *plan.Node) {
		if _, ok := n.Op.(*plan.Write); ok {
			top = &n.Inputs[0]
		}
	})
	o := &optimizer{
		Query:  &plan.Query{Root: *top, Spools: q.Spools, Namer: q.Namer},
		env:    options.Env,
		memory: options.Memory,
		result: plan.Pass((*top).Columns()...),
	}
	width := len(o.result)
	o.holdModifiedRows()
	rules := allRules
	if options.Minimal {
		rules = minimalRules
	}
	for _, r := range append([]rule{{"start", func(*optimizer) {}}}, rules...) {
		r.apply(o)
		if options.Trace == nil {
			continue
		}
		if err := options.Trace(r.name, o.traced()); err != nil {
			return fmt.Errorf("after %s: %w", r.name, err)
		}
	}
	*top, q.Spools = o.arrange(o.restoreModifiedRows(o.Root), o.result[:width]), o.Spools
	estimate.New(q).Annotate()
	return nil
}

// arrange returns n with exactly the given columns of the result, each with its own id.
func (o *optimizer) arrange(n *plan.Node, result []plan.Assignment) *plan.Node {
	seen := plan.ColumnSet{}
	result = slices.Clone(result)
	for i := range result {
		a := &result[i]
		if a.Column.ID = a.Expr.Column; seen[a.Column.ID] {
			a.Column = o.Namer.Column(a.Column.Name, a.Column.Type)
		}
		seen[a.Column.ID] = true
	}
	return project(n, result)
}

// eachTree replaces the root of every spool, and then of the query, by f's answer.
func (o *optimizer) eachTree(f func(*plan.Node) *plan.Node) {
	for i := range o.Spools {
		o.Spools[i].Root = f(o.Spools[i].Root)
	}
	o.Root = f(o.Root)
}

// bottomUp replaces every node by f's answer, inputs first.
func (o *optimizer) bottomUp(f func(*plan.Node) *plan.Node) {
	o.eachTree(func(root *plan.Node) *plan.Node { return transform(root, f) })
}

// addingSpools is bottomUp for an f whose answer may read new spools. It leaves a
// Recursive alone, since a spool cannot read the working table.
func (o *optimizer) addingSpools(f func(*plan.Node) (*plan.Node, []plan.Spool)) {
	var spools []plan.Spool
	var visit func(*plan.Node) *plan.Node
	visit = func(n *plan.Node) *plan.Node {
		if is[*plan.Recursive](n) {
			return n
		}
		for i, input := range n.Inputs {
			n.Inputs[i] = visit(input)
		}
		n, added := f(n)
		spools = append(spools, added...)
		return n
	}
	o.eachTree(visit)
	o.Spools = append(o.Spools, spools...)
	o.sortSpools()
}

// walk visits every node of the query, parents first.
func (o *optimizer) walk(visit func(*plan.Node)) {
	for _, spool := range o.Spools {
		spool.Root.Walk(visit)
	}
	o.Root.Walk(visit)
}
