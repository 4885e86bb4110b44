package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
)

// When grouping sets are worth an aggregation and a spool each.
const (
	minChainedRows = 20_000
	minChainedSets = 3
	maxChainedSets = 32
)

// chainGroupingSets computes each grouping set from the results of the smallest one that
// contains it, so that the coarse levels of a ROLLUP or CUBE see few rows and few keys.
func (o *optimizer) chainGroupingSets() {
	estimates := estimate.New(o.Query)
	o.addingSpools(func(n *plan.Node) (*plan.Node, []plan.Spool) {
		a, ok := n.Op.(*plan.Aggregate)
		if !ok || len(a.Sets) < minChainedSets || len(a.Sets) > maxChainedSets || modifies(n) {
			return n, nil
		}
		// Until joins are ordered, the estimate of the groups themselves can be far too low.
		isLarge := func(n *plan.Node) bool { return len(n.Inputs) == 0 && estimates.Rows(n) >= minChainedRows }
		calls, means := o.splitMeans(a.Calls)
		if len(a.Keys) == 0 || !allCombine(calls) || !holds(n, isLarge) {
			return n, nil
		}
		chained, spools := o.chain(a, calls, n.Inputs[0])
		return extend(chained, means...), spools
	})
}

// splitMeans replaces each avg by a sum and a count, and returns what divides them. A
// volatile one stays, since the two would see different values.
func (o *optimizer) splitMeans(calls []plan.AggregateCall) (split []plan.AggregateCall, means []plan.Assignment) {
	for _, c := range calls {
		if c.Name == "avg" && !c.Distinct && !c.Args[0].IsVolatile() && !c.Filter.IsVolatile() {
			sum, count := o.call("sum", c.Args...), o.call("count", slices.Clone(c.Args)...)
			sum.Filter, count.Filter = c.Filter, c.Filter
			if mean := plan.Mean(sum.Out.Ref(), count.Out.Ref(), c.Out.Type); mean != nil {
				split, means = append(split, sum, count), append(means, plan.Assignment{Column: c.Out, Expr: mean})
				continue
			}
		}
		split = append(split, c)
	}
	return split, means
}

// A level is the spooled groups of one set.
type level struct {
	plan.Spool
	// keys has the column of each key in the set, by its index among all the keys.
	keys    map[int]plan.Column
	results []plan.Column
}

func (l *level) contains(set []int) bool {
	return !slices.ContainsFunc(set, func(k int) bool { return l.keys[k].ID == 0 })
}

// chain returns the rows of a, with the given calls, as a union of the spools that it also returns.
func (o *optimizer) chain(a *plan.Aggregate, calls []plan.AggregateCall, input *plan.Node) (*plan.Node, []plan.Spool) {
	levels := []*level{o.finestLevel(a.Keys, calls, input)}
	// smallest returns the level with the fewest keys among those that contain a set.
	smallest := func(set []int) *level {
		containing, _ := partition(levels, func(l *level) bool { return l.contains(set) })
		return slices.MinFunc(containing, func(x, y *level) int { return len(x.keys) - len(y.keys) })
	}
	sets := mapped(a.Sets, func(set []int) []int { return slices.Compact(slices.Sorted(slices.Values(set))) })
	for _, set := range slices.SortedStableFunc(slices.Values(sets), func(x, y []int) int { return len(y) - len(x) }) {
		if finer := smallest(set); len(finer.keys) > len(set) {
			levels = append(levels, o.coarserLevel(finer, set, calls))
		}
	}
	branches := make([]*plan.Node, len(sets))
	for index, set := range sets {
		l := smallest(set)
		values := o.fresh(l.results)
		scan, keys := o.readLevel(l, set, values)
		out := nulls(o.fresh(plan.Assigned(a.Keys)))
		for i, k := range set {
			out[k] = plan.Pass(keys[i])[0]
		}
		branches[index] = project(scan, append(append(out, plan.Pass(values...)...), o.name(a.SetIndex.Name, integer(a.SetIndex.Type, index))))
	}
	out := append(append(plan.Assigned(a.Keys), results(&plan.Aggregate{Calls: calls})...), a.SetIndex)
	return union(out, branches...), mapped(levels, func(l *level) plan.Spool { return l.Spool })
}

// finestLevel groups the input by all the keys.
func (o *optimizer) finestLevel(keys []plan.Assignment, calls []plan.AggregateCall, input *plan.Node) *level {
	a := &plan.Aggregate{Calls: slices.Clone(calls)}
	l := &level{keys: map[int]plan.Column{}, results: o.fresh(results(a))}
	for k, key := range keys {
		l.keys[k] = o.intern(&a.Keys, key.Column.Name, key.Expr)
	}
	for i, c := range l.results {
		a.Calls[i].Out = c
	}
	l.Spool = plan.Spool{ID: o.Namer.Spool(), Root: plan.New(a, input)}
	return l
}

// coarserLevel combines the groups of a finer level.
func (o *optimizer) coarserLevel(finer *level, set []int, calls []plan.AggregateCall) *level {
	l, s := &level{keys: map[int]plan.Column{}, results: o.fresh(finer.results)}, &stack{}
	for i, c := range calls {
		c.Out = l.results[i]
		o.addCombined(s, c, combiner(c), nil)
	}
	scan, keys := o.readLevel(finer, set, results(&s.lower))
	for i, k := range set {
		l.keys[k] = keys[i]
	}
	s.upper.Keys = plan.Pass(keys...)
	l.Spool = plan.Spool{ID: o.Namer.Spool(), Root: extend(plan.New(&s.upper, scan), s.results...)}
	return l
}

// readLevel returns a scan of l's results as the given columns, and of the keys of a set as new ones.
func (o *optimizer) readLevel(l *level, set []int, values []plan.Column) (scan *plan.Node, keys []plan.Column) {
	from := mapped(set, func(k int) plan.Column { return l.keys[k] })
	keys = o.fresh(from)
	return plan.New(&plan.SpoolScan{Spool: l.ID, Out: slices.Concat(keys, values), From: plan.IDs(slices.Concat(from, l.results))}), keys
}
