package incremental

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/internal/traits"
)

const (
	// maxTop bounds OFFSET plus LIMIT. Every epoch sorts about twice as many rows.
	maxTop = 100_000
	// spareRows are kept, besides as many again as are shown, so that few deletions make a
	// top read all of its input.
	spareRows = 64
)

// A top is ORDER BY with LIMIT and OFFSET. It keeps all of its input, and apart from that
// its leaders: every row up to some point in the order.
type top struct {
	shape
	all     *index
	leaders *table
	// order breaks every tie, so that the same rows are chosen each time.
	order []plan.SortKey
	// The rows shown are those after offset, up to end.
	offset, end int64
}

func (c *circuit) top(input relation, order []plan.SortKey, limit *plan.Limit) (relation, error) {
	switch {
	case limit.Count == plan.NoLimit:
		return nil, unmaintainable("it has OFFSET without LIMIT")
	case limit.Count > maxTop-limit.Offset:
		return nil, unmaintainable(fmt.Sprintf("its LIMIT and OFFSET come to more than %d rows", maxTop))
	}
	t := &top{all: c.index(input, nil, nil), order: slices.Clone(order), offset: limit.Offset, end: limit.Offset + limit.Count}
	for _, column := range columnsOf(input) {
		t.order = append(t.order, plan.SortKey{Expr: traits.Exact(column)})
	}
	for _, key := range t.order {
		c.describe([]*expr.Expr{key.Expr}, key.Descending, key.NullsFirst)
	}
	t.leaders = c.newTable(input.columnTypes(), nil, true)
	t.shape = c.newShape(input.columnTypes(), "top", t.all, t.offset, t.end)
	return t, nil
}

func (t *top) delta(e *epoch) *flow {
	changes := e.changes(t.all)
	if changes == nil {
		return nil
	}
	if e.building {
		leaders := t.best(changes.read().consolidated()).share()
		t.leaders.insert(e, leaders.read())
		return t.shown(leaders.read())
	}
	stored, _ := t.leaders.scan(e, false, 0)
	old := stored.consolidated().share()
	known := t.stillLeading(old.read(), changes.read()).share()

	count := known.read()
	count = count.grouped(nil, summary{"sum", count.weight})
	tooFew := count.where(expr.Predicate(expr.Less, orZero(count.columns[0]), bigint(t.end))).first(0).share()
	// A row that is found both ways has the same weight in each.
	leaders := t.best(union(known.read(), t.all.current(e, tooFew)).merged("max")).share()

	t.leaders.apply(e, union(leaders.read(), old.read().negated()).consolidated().share())
	return union(t.shown(leaders.read()), t.shown(old.read()).negated())
}

// stillLeading applies to the leaders the changes that are not beyond the last of them.
func (t *top) stillLeading(leaders, changes *flow) *flow {
	width := len(t.types)
	f := union(leaders.with(plus(leaders.columns, bigint(1))...), changes.with(plus(changes.columns, bigint(0))...))
	f = f.grouped(mapped(f.columns[:width], traits.Exact), summary{"sum", f.weight}, summary{"max", f.columns[width]})
	columns, wasLeader := slices.Clone(f.columns[:width]), f.columns[width+1]
	for i, typ := range t.types {
		columns[i] = fromExact(columns[i], typ)
	}
	f = f.weighted(f.columns[width]).with(columns...)
	f = f.running(wasLeader, nil, t.orderOf(f, true))
	return f.where(expr.And(positive(f.columns[width]), positive(f.weight))).first(width)
}

// best keeps the rows of f, which has none twice, that are to lead.
func (t *top) best(f *flow) *flow {
	if len(t.order) == 0 {
		return f
	}
	f = f.computed()
	f.node = plan.New(&plan.TopN{Keys: t.orderOf(f, false), Count: 2*t.end + spareRows}, f.node)
	return f
}

// shown gives each leader the number of its copies that fall between offset and end.
func (t *top) shown(leaders *flow) *flow {
	f := leaders.running(leaders.weight, nil, t.orderOf(leaders, false))
	through := f.columns[len(t.types)]
	copies := call("-", call("least", through, bigint(t.end)), call("greatest", call("-", through, f.weight), bigint(t.offset)))
	f = f.weighted(copies).first(len(t.types)).computed()
	f.grows = true
	return f.where(positive(f.weight))
}

func (t *top) orderOf(f *flow, reversed bool) []plan.SortKey {
	return mapped(t.order, func(key plan.SortKey) plan.SortKey {
		return plan.SortKey{Expr: over(key.Expr, f.columns), Descending: key.Descending != reversed, NullsFirst: key.NullsFirst != reversed}
	})
}
