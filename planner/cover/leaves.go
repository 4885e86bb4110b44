package cover

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/internal/traits"
)

// maxValues bounds the rows of a VALUES list that are compared.
const maxValues = 1000

// newLeaf returns one with no columns yet. n may be nil.
func (d *describer) newLeaf(n *plan.Node, rows string) *leaf {
	d.last += d.step
	l := &leaf{id: d.last, rows: rows, out: map[expr.ColumnID]*expr.Expr{}}
	if d.blocks != nil { // what is in a spool must stay there
		l.node = n
	}
	return l
}

// alone returns the block of just l.
func (l *leaf) alone() *block { return &block{leaves: []*leaf{l}, out: l.out} }

// unique describes a node that no view can stand for.
func (d *describer) unique(n *plan.Node) *block {
	d.sawUnique = true
	b := d.positional(n, fmt.Sprint("unique ", d.last))
	b.leaves[0].node = nil
	return b
}

// positional describes a leaf whose columns go by their places.
func (d *describer) positional(n *plan.Node, rows string) *block {
	l := d.newLeaf(n, rows)
	for i, c := range n.Columns() {
		l.out[c.ID] = l.atom(fmt.Sprint(i), c.Type)
	}
	return l.alone()
}

func (d *describer) scan(n *plan.Node, scan *plan.Scan) *block {
	t := scan.Table
	if t.Native != nil && (t.Native.At != plan.Latest || t.Native.Changes || t.Native.Only != nil) {
		return nil
	}
	l := d.newLeaf(n, Source(t))
	l.table, d.sources = t, append(d.sources, l.rows)
	for i, c := range scan.Read {
		name := scan.Fields[i]
		if t.Native != nil {
			name = int(t.Native.Fields[name].ID)
		} else if hasInstant(c.Type) {
			d.zoned = true // a file may leave the zone out
		}
		l.out[c.ID] = l.atom(strconv.Itoa(name), c.Type)
	}
	b := l.alone()
	if len(scan.Filters) > 0 {
		filter, ok := d.restate(&plan.Filter{Condition: expr.And(scan.Filters...)}, l.out).(*plan.Filter)
		if !ok {
			return nil
		}
		b.terms = filter.Condition.Conjuncts()
	}
	return b
}

func (d *describer) values(n *plan.Node, values *plan.Values) *block {
	if len(values.Rows) > maxValues {
		return nil
	}
	values, ok := d.restate(values, nil).(*plan.Values)
	if !ok {
		return nil
	}
	names := newNaming(nil, nil)
	return d.positional(n, digest("values", digest(mapped(values.Rows, func(row []*expr.Expr) string { return digest(names.all(row)...) })...)))
}

// union describes UNION ALL, whose branches may come in any order, or a recursive query.
func (d *describer) union(n *plan.Node, kind string, from [][]expr.ColumnID) *block {
	type branch struct {
		rows    string
		columns []string
	}
	branches := make([]branch, len(from))
	for i, input := range n.Inputs {
		in := d.describe(input)
		names, rows := in.canonical()
		branches[i] = branch{rows, mapped(from[i], func(id expr.ColumnID) string { return names.of(in.out[id]) })}
	}
	if kind != "union" { // the rows of one round decide those of the next
		return d.positional(n, digest(kind, digest(mapped(branches, func(b branch) string { return digest(b.rows, digest(b.columns...)) })...)))
	}
	slices.SortStableFunc(branches, func(a, b branch) int { return strings.Compare(a.rows, b.rows) })
	l := d.newLeaf(n, digest(kind, digest(mapped(branches, func(b branch) string { return b.rows })...)))
	for i, c := range n.Columns() {
		l.out[c.ID] = l.atom(digest(mapped(branches, func(b branch) string { return b.columns[i] })...), c.Type)
	}
	return l.alone()
}

// hide gives l an atom for each column of a block. They are not seen through, since an
// outer join makes them NULL whatever they are computed from.
func (l *leaf) hide(in *block, names *naming, side string) {
	for id, e := range in.out {
		l.out[id] = l.atom(digest(side, names.of(e)), e.Type)
	}
}

func (d *describer) fullJoin(n *plan.Node, j *plan.Join, left, right *block) *block {
	leftNames, leftRows := left.canonical()
	rightNames, rightRows := right.canonical()
	if rightRows < leftRows {
		left, leftNames, leftRows, right, rightNames, rightRows = right, rightNames, rightRows, left, leftNames, leftRows
	}
	l := d.newLeaf(n, "")
	l.hide(left, leftNames, "left")
	l.hide(right, rightNames, "right")
	on, ok := d.joinTerms(j, l.out)
	if !ok {
		return nil
	}
	l.rows = digest("full", leftRows, rightRows, newNaming(map[expr.ColumnID]expr.ColumnID{l.id: 0}, nil).ofSet(on))
	return l.alone()
}

// rowwise describes a limit, a window or an unnest, each of which passes its input's columns up.
func (d *describer) rowwise(n *plan.Node, op plan.Op, in *block) *block {
	names, rows := in.canonical()
	l := d.newLeaf(n, "")
	b := l.alone()
	passed := func(e *expr.Expr) *expr.Expr {
		return e.Rewrite(func(x *expr.Expr) *expr.Expr {
			if x.Op == expr.OpColumn {
				return l.atom(names.of(x), x.Type)
			}
			return x
		})
	}
	for id, e := range in.out {
		l.out[id] = passed(e)
	}
	switch op := op.(type) {
	case *plan.Limit:
		l.rows = digest(fmt.Sprint("limit ", op.Offset, op.Count), rows)
		b.order = mapped(in.order, func(key plan.SortKey) plan.SortKey {
			key.Expr = passed(key.Expr)
			return key
		})
		if in.order == nil {
			b.order = nil
		}
	case *plan.Unnest:
		if in.order != nil {
			return nil // the order of its result has no keys
		}
		lists := mapped(op.Lists, func(a plan.Assignment) string { return names.of(a.Expr) })
		l.rows = digest("unnest", rows, digest(lists...))
		for i, a := range op.Lists {
			l.out[a.Column.ID] = l.atom(fmt.Sprint("element ", i), a.Column.Type)
		}
		if op.Ordinality.ID != 0 {
			l.out[op.Ordinality.ID] = l.atom("ordinality", op.Ordinality.Type)
		}
	case *plan.Window:
		l.rows = digest("window", rows)
		for _, c := range op.Calls {
			f := c.Frame
			l.out[c.Out.ID] = l.atom(digest(c.Name, digest(names.all(c.Args)...), names.of(c.Filter), names.ofSet(op.PartitionBy), names.ofOrder(op.OrderBy),
				fmt.Sprint(f.Unit, f.Start.Kind, f.End.Kind, f.Exclude), names.of(f.Start.Offset), names.of(f.End.Offset)), c.Out.Type)
		}
	}
	return b
}

// A grouping is an aggregate, over the atoms of its input.
type grouping struct {
	*plan.Aggregate
	input *block
}

// aggregate takes the conditions on one key for conditions on the groups, so that it makes
// no difference whether they were written in WHERE or in HAVING.
func (d *describer) aggregate(n *plan.Node, a *plan.Aggregate, in *block) *block {
	keys, rest := mapped(a.Keys, func(key plan.Assignment) *expr.Expr { return key.Expr }), *in
	var lifted []*expr.Expr
	rest.terms = slices.DeleteFunc(slices.Clone(in.terms), func(term *expr.Expr) bool {
		for _, key := range a.Keys {
			if a.Sets != nil || traits.MayBeLoose(key.Expr.Type) || key.Expr.Op == expr.OpConstant {
				continue
			}
			if over := replaced(term, key.Expr, key.Column.Ref()); over != nil && over != term {
				lifted = append(lifted, over)
				return true
			}
		}
		return false
	})
	names, rows := rest.canonical(keys...)
	l := d.newLeaf(n, digest("aggregate", rows))
	l.grouping = &grouping{a, in}
	for i, key := range a.Keys {
		if l.out[key.Column.ID] = l.atom(names.of(key.Expr), key.Column.Type); a.Sets != nil {
			l.out[key.Column.ID].Name = fmt.Sprint("key ", i)
		}
	}
	for _, c := range a.Calls {
		l.out[c.Out.ID] = l.atom(names.ofCall(c), c.Out.Type)
	}
	if a.Sets != nil {
		l.rows, l.out[a.SetIndex.ID] = digest(l.rows, digest(names.all(keys)...), fmt.Sprint(a.Sets)), l.atom("set", a.SetIndex.Type)
	}
	b := l.alone()
	b.terms = mapped(lifted, func(term *expr.Expr) *expr.Expr { return term.Substitute(l.out) })
	return b
}

// replaced returns e with something in place of a part, or nil if it also reads other columns.
func replaced(e, part, with *expr.Expr) *expr.Expr {
	return rebuilt(e, func(x *expr.Expr) *expr.Expr {
		if x.Equal(part) {
			return with
		}
		return nil
	})
}

// rebuilt returns e with its largest parts replaced by what find has for them, or nil if that
// leaves a column. It returns e itself if that reads none.
func rebuilt(e *expr.Expr, find func(*expr.Expr) *expr.Expr) *expr.Expr {
	if e.Op == expr.OpConstant {
		return e
	}
	if found := find(e); found != nil || e.Op == expr.OpColumn {
		return found
	}
	args := mapped(e.Args, func(arg *expr.Expr) *expr.Expr { return rebuilt(arg, find) })
	switch {
	case slices.Contains(args, nil):
		return nil
	case slices.Equal(args, e.Args):
		return e
	}
	changed := *e
	changed.Args = args
	return &changed
}
