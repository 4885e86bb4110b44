package incremental

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// An index is a relation whose rows are also kept in a bag, by key.
type index struct {
	shape
	input relation
	table *table
	// matchable is true of the rows that are worth keeping: those that can ever match.
	matchable []*expr.Expr
}

// index returns the index of a relation, which joins may share. keys are columns of it.
func (c *circuit) index(input relation, keys, matchable []*expr.Expr) *index {
	same := func(a, b []*expr.Expr) bool { return slices.EqualFunc(a, b, (*expr.Expr).Equal) }
	for _, x := range c.indexes {
		if x.input == input && same(x.table.keys, keys) && same(x.matchable, matchable) {
			return x
		}
	}
	x := &index{c.newShape(input.columnTypes(), "index", input, matchable), input, c.newTable(input.columnTypes(), keys, true), matchable}
	c.indexes = append(c.indexes, x)
	return x
}

func (x *index) delta(e *epoch) *flow {
	changes := e.changes(x.input).read().settled().share()
	kept := changes
	if changes != nil && len(x.matchable) > 0 {
		f := changes.read()
		kept = f.where(over(expr.And(x.matchable...), f.columns)).share()
	}
	x.table.apply(e, kept)
	return changes.read()
}

// A pairing says which rows of two relations match.
type pairing struct {
	left, right relation
	// keys compare a column of each.
	keys []plan.JoinKey
	// condition is over the left's columns and then the right's. It may be nil.
	condition *expr.Expr
}

func leftKey(key plan.JoinKey) *expr.Expr { return key.Left }

func rightKey(key plan.JoinKey) *expr.Expr { return key.Right }

// matchable returns the conditions under which a row of one side can have a match.
func (p pairing) matchable(side func(plan.JoinKey) *expr.Expr) (terms []*expr.Expr) {
	for _, key := range p.keys {
		if !key.NullsEqual {
			terms = append(terms, notNull(side(key)))
		}
	}
	return terms
}

// A product is an inner join on keys alone.
type product struct {
	shape
	left, right *index
	keys        []plan.JoinKey
}

// inner returns the pairs that match.
func (c *circuit) inner(p pairing) relation {
	j := &product{keys: p.keys}
	j.left = c.index(p.left, mapped(p.keys, leftKey), p.matchable(leftKey))
	j.right = c.index(p.right, mapped(p.keys, rightKey), p.matchable(rightKey))
	j.shape = c.newShape(slices.Concat(p.left.columnTypes(), p.right.columnTypes()), "product", j.left, j.right)
	return c.filter(j, p.condition)
}

// delta is L ⋈ ΔR + ΔL ⋈ R + ΔL ⋈ ΔR, where L and R are as they were.
func (j *product) delta(e *epoch) *flow {
	left, right := e.changes(j.left), e.changes(j.right)
	var both *flow
	if left != nil && right != nil {
		both = j.pairs(left.read().flat(), right.read().flat())
	}
	return cancelling(
		j.left.table.find(right.read(), search{keys: j.right.table.keys}),
		rotated(j.right.table.find(left.read(), search{keys: j.left.table.keys}), len(j.right.types)),
		both)
}

// pairs joins two flows, storing the one that seems smaller.
func (j *product) pairs(left, right *flow) *flow {
	keys := mapped(j.keys, func(key plan.JoinKey) plan.JoinKey {
		key.Left, key.Right = over(key.Left, left.columns), over(key.Right, right.columns)
		if left.rows < right.rows {
			key.Left, key.Right = key.Right, key.Left
		}
		return key
	})
	if left.rows < right.rows {
		return rotated(joined(&plan.Join{Keys: keys}, right, left), len(right.columns))
	}
	return joined(&plan.Join{Keys: keys}, left, right)
}

// rotated moves the first n columns of f to the end.
func rotated(f *flow, n int) *flow {
	if f == nil {
		return nil
	}
	return f.with(slices.Concat(f.columns[n:], f.columns[:n])...)
}

// A marking adds to each row of a relation whether its key is in a set. Semi, anti and
// outer joins are made of it. The set counts its members, so that only the first match
// and the last cost more than a lookup.
type marking struct {
	shape
	rows *index
	// keys are over the rows. They are those of the index, or their exact forms.
	keys []*expr.Expr
	set  *grouping
}

// marked returns the left rows with a last column that says whether each has a match.
// pairs is inner(p) if the caller has it, or else nil.
func (c *circuit) marked(p pairing, pairs relation) relation {
	keys, matchable := mapped(p.keys, leftKey), p.matchable(leftKey)
	var members relation
	if p.condition == nil {
		members = c.project(c.filter(p.right, p.matchable(rightKey)...), mapped(p.keys, rightKey))
	} else {
		// Whether a row has a match depends only on those of its columns that are compared.
		for _, column := range columnsOf(p.left) {
			if slices.Contains(p.condition.Columns(), column.Column) {
				intern(&keys, column)
			}
		}
		if keys = mapped(keys, traits.Exact); pairs == nil {
			pairs = c.inner(p)
		}
		members = c.project(pairs, keys)
	}
	m := &marking{rows: c.index(p.left, keys, matchable), keys: keys, set: c.group(members, len(keys), nil, false)}
	m.shape = c.newShape(plus(p.left.columnTypes(), types.Bool), "marking", m.rows, m.set)
	return m
}

// delta marks the changed rows by the new set, and turns over the marks of the old rows
// whose keys have entered or left it.
func (m *marking) delta(e *epoch) *flow {
	rows, moves := e.changes(m.rows), e.changes(m.set).read().settled().share()
	width, setKeys := len(m.rows.types), columnsOf(m.set)
	var changed, gained, lost *flow
	if rows != nil {
		changed = rows.read()
		mark := expr.Bool(false)
		stayed := m.set.table.find(rows.read(), search{kind: plan.SemiJoin, keys: m.keys}).first(len(m.keys))
		if members := union(stayed, moves.read()); members != nil {
			if !members.grows {
				members = members.grouped(members.columns, summary{"sum", members.weight})
				members = members.where(positive(members.columns[len(m.keys)])).first(len(m.keys))
			}
			changed, members = changed.flat(), members.flat()
			j := &plan.Join{Kind: plan.MarkJoin, Keys: alike(allOver(m.keys, changed.columns), members.columns), Mark: e.column(types.Bool)}
			changed, mark = joined(j, changed, members), j.Mark.Ref()
		}
		changed = changed.with(plus(changed.columns, mark)...)
	}
	if turned := m.rows.table.find(moves.read(), search{keys: setKeys}).first(width).share(); turned != nil {
		gained, lost = turned.read(), turned.read().negated()
		gained, lost = gained.with(plus(gained.columns, expr.Bool(true))...), lost.with(plus(lost.columns, expr.Bool(false))...)
	}
	return cancelling(changed, gained, lost)
}

// unmatched returns the left rows that have no match. pairs is as in marked.
func (c *circuit) unmatched(p pairing, pairs relation) relation {
	marked := c.marked(p, pairs)
	columns := columnsOf(marked)
	return c.filter(marked, not(columns[len(columns)-1]))
}

// outer returns a left or a full join.
func (c *circuit) outer(p pairing, full bool) relation {
	pairs := c.inner(p)
	left, right := columnsOf(p.left), columnsOf(p.right)
	padding := func(r relation) []*expr.Expr { return mapped(r.columnTypes(), null) }
	parts := []relation{pairs, c.project(c.unmatched(p, pairs), slices.Concat(left, padding(p.right)))}
	if full {
		columns := columnsOf(pairs)
		mirror := pairing{left: p.right, right: p.left, keys: mapped(p.keys, func(key plan.JoinKey) plan.JoinKey {
			return plan.JoinKey{Left: key.Right, Right: key.Left, NullsEqual: key.NullsEqual}
		})}
		swapped := c.project(pairs, slices.Concat(columns[len(left):], columns[:len(left)]))
		columns = columnsOf(swapped)
		mirror.condition = over(p.condition, slices.Concat(columns[len(right):], columns[:len(right)]))
		parts = append(parts, c.project(c.unmatched(mirror, swapped), slices.Concat(padding(p.left), right)))
	}
	return c.concatenate(parts...)
}
