package incremental

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// An accumulator is one stored figure of each group.
type accumulator struct {
	// name is count, sum, exact_sum, min or max.
	name string
	// arg is a column of the grouping's input.
	arg *expr.Expr
}

func (a accumulator) isExtreme() bool { return a.name == "min" || a.name == "max" }

// term returns what a weighted value adds to the accumulator. For an extreme it is the
// value if that is inserted.
func (a accumulator) term(value, weight *expr.Expr) *expr.Expr {
	switch {
	case a.name == "count":
		return choose(notNull(value), weight, bigint(0))
	case a.name == "exact_sum":
		return call("exact_term", value, weight)
	case a.isExtreme():
		return when(positive(weight), value)
	case value.Type.Kind == types.KindInterval:
		return times(value, weight)
	}
	wide := types.Decimal(types.MaxPrecision, int(value.Type.Scale))
	return cast(times(cast(value, wide), weight), wide)
}

// combine returns the aggregate that adds up terms.
func (a accumulator) combine(terms *expr.Expr) summary {
	if a.name == "count" {
		return summary{"sum", terms}
	}
	return summary{a.name, terms}
}

// A grouping emits, for each group of its input, the keys and then the accumulators. Its
// table has a row for each group: those, and last the number of the group's rows.
//
// Keys that are equal but not the same are one group, which shows any of them.
type grouping struct {
	shape
	input relation
	// keys counts the input's first columns, which it is grouped by.
	keys         int
	accumulators []accumulator
	// total says that there are no keys, and one group even when there are no rows.
	total bool
	table *table
	// values keep the keys and the argument of each extreme, by the accumulator's index, to
	// find the next when the extreme is deleted.
	values map[int]*index
}

func (c *circuit) group(input relation, keys int, accumulators []accumulator, total bool) *grouping {
	g := &grouping{input: input, keys: keys, accumulators: accumulators, total: total, values: map[int]*index{}}
	keyColumns := columnsOf(input)[:keys]
	columns := expr.TypesOf(keyColumns)
	for i, a := range accumulators {
		columns = append(columns, a.term(a.arg, bigint(1)).Type)
		c.describe(a.name, []*expr.Expr{a.arg})
		if !a.isExtreme() {
			continue
		}
		if earlier := slices.IndexFunc(accumulators[:i], func(b accumulator) bool { return b.isExtreme() && b.arg.Equal(a.arg) }); earlier >= 0 {
			g.values[i] = g.values[earlier]
		} else {
			g.values[i] = c.index(c.distinguish(c.project(c.filter(input, notNull(a.arg)), plus(keyColumns, a.arg))), keyColumns, nil)
		}
	}
	g.table = c.newTable(plus(columns, types.Int64), keyColumns, false)
	g.shape = c.newShape(columns, "grouping", input, total)
	return g
}

// distinguish has a relation's changes name each row once, even when all are insertions.
func (c *circuit) distinguish(input relation) relation {
	apply := func(f *flow, _ []*expr.Expr) *flow { return f.consolidated() }
	return &mapping{c.newShape(input.columnTypes(), "distinguish", input), input, nil, apply}
}

// delta replaces each group that a change touches.
func (g *grouping) delta(e *epoch) *flow {
	changes := e.changes(g.input)
	if changes == nil {
		return nil
	}
	for i := range g.accumulators {
		if values := g.values[i]; values != nil {
			e.changes(values)
		}
	}
	if len(g.values) > 0 {
		changes = changes.read().settled().share()
	}
	var old *shared
	if g.total && !e.building {
		all, _ := g.table.scan(e, true, 0)
		old = all.share()
	} else {
		old = g.table.find(changes.read(), search{kind: plan.SemiJoin, keys: g.table.keys, ids: true}).share()
	}
	groups := g.add(changes.read(), old.read().first(g.table.width))
	if !changes.grows && len(g.values) > 0 {
		groups = g.findExtremes(e, groups.share())
	}
	current := g.living(groups.first(g.table.width)).share()
	g.table.remove(e, old.read())
	g.table.insert(e, current.read())
	return union(current.read().first(len(g.types)), old.read().first(len(g.types)).negated())
}

// add returns the old groups with the changes added in. After the table's columns come,
// for each extreme, the best value that was deleted.
func (g *grouping) add(changes, old *flow) *flow {
	terms := slices.Clone(changes.columns[:g.keys])
	var deleted []*expr.Expr
	for _, a := range g.accumulators {
		value := over(a.arg, changes.columns)
		if terms = append(terms, a.term(value, changes.weight)); a.isExtreme() {
			deleted = append(deleted, when(negative(changes.weight), value))
		}
	}
	if old != nil {
		old = old.with(plus(old.columns, mapped(expr.TypesOf(deleted), null)...)...)
	}
	return g.combine(union(changes.with(slices.Concat(terms, []*expr.Expr{changes.weight}, deleted)...), old))
}

// combine merges partial groups, which have the table's columns and perhaps those that add adds.
func (g *grouping) combine(f *flow) *flow {
	figures := f.columns[g.keys:]
	var summaries []summary
	for i, a := range g.accumulators {
		summaries = append(summaries, a.combine(figures[i]))
	}
	summaries = append(summaries, summary{"sum", figures[len(summaries)]})
	for _, a := range g.accumulators {
		if a.isExtreme() && len(summaries) < len(figures) {
			summaries = append(summaries, a.combine(figures[len(summaries)]))
		}
	}
	return f.grouped(f.columns[:g.keys], summaries...)
}

func (g *grouping) living(groups *flow) *flow {
	if g.total {
		return groups
	}
	return groups.where(positive(groups.columns[g.table.width-1]))
}

// findExtremes corrects the extremes that may have been deleted, from the values that
// their groups have left.
func (g *grouping) findExtremes(e *epoch, groups *shared) *flow {
	kept := groups.read()
	kept.columns = slices.Clone(kept.columns)
	parts, deleted := []*flow{nil}, g.table.width
	for i, a := range g.accumulators {
		if !a.isExtreme() {
			continue
		}
		column, comparison := g.keys+i, map[string]string{"min": expr.LessEqual, "max": expr.GreaterEqual}[a.name]
		isStale := func(f *flow) *expr.Expr { return expr.Predicate(comparison, f.columns[deleted], f.columns[column]) }
		kept.columns[column] = choose(isStale(kept), null(a.arg.Type), kept.columns[column])

		stale := groups.read()
		left := g.values[i].current(e, stale.where(isStale(stale)).first(g.keys).share())
		found := slices.Concat(left.columns[:g.keys], mapped(g.types[g.keys:], null), []*expr.Expr{bigint(0)})
		found[column] = left.columns[g.keys]
		parts = append(parts, left.with(found...))
		deleted++
	}
	parts[0] = kept.first(g.table.width)
	return g.combine(union(parts...))
}

// current returns, each once, the rows that the index has after this epoch for some keys.
func (x *index) current(e *epoch, keys *shared) *flow {
	wanted := keys.read().flat()
	changes := e.changes(x).read()
	if changes != nil {
		changes = changes.flat()
		changes = joined(&plan.Join{Kind: plan.SemiJoin, Keys: alike(allOver(x.table.keys, changes.columns), wanted.columns)}, changes, wanted)
	}
	stored := x.table.find(keys.read(), search{kind: plan.SemiJoin, keys: positions(expr.TypesOf(keys.columns))})
	return union(stored, changes).consolidated()
}
