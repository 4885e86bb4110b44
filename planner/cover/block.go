package cover

import (
	"fmt"
	"maps"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// Past these bounds, a part of a query is left as it is.
const (
	maxExprSize = 5000
	maxNodes    = 5000
)

// A block is the rows of the product of its leaves for which all its terms are true.
//
// Its expressions are over atoms: column references whose Column is the id of a leaf, and
// whose Name tells the columns of that leaf apart by what they hold.
type block struct {
	leaves []*leaf
	// terms are in the order in which they are applied, as one may guard the next.
	terms []*expr.Expr
	order []plan.SortKey
	// out has the columns of the node that the block describes.
	out map[expr.ColumnID]*expr.Expr
}

// A leaf is a table, or an operator that a block cannot see through.
type leaf struct {
	id expr.ColumnID
	// rows is equal for leaves that have the same rows, and so the same atoms.
	rows string
	// on is set for the inner side of a left, semi, anti or mark join. Such a leaf extends or
	// drops each row of the others by itself, so it too can be joined in any order.
	on []*expr.Expr
	// node, if set, computes the leaf alone, and out has its columns.
	node *plan.Node
	out  map[expr.ColumnID]*expr.Expr

	table    *plan.Table // of a scan
	grouping *grouping   // of an aggregate
}

func (l *leaf) atom(name string, t types.Type) *expr.Expr {
	return &expr.Expr{Op: expr.OpColumn, Type: t, Column: l.id, Name: name}
}

func (b *block) columnsOf(n *plan.Node) []*expr.Expr {
	return mapped(n.Columns(), func(c plan.Column) *expr.Expr { return b.out[c.ID] })
}

// A describer makes the blocks of one query.
type describer struct {
	env    expr.Env
	spools map[plan.SpoolID]*plan.Node
	// working are the recursive queries that enclose the node, outermost first.
	working []*plan.Recursive
	// blocks is nil inside a spool, which has other leaves for each of its readers.
	blocks map[*plan.Node]*block
	// Leaves are numbered upwards in a query and downwards in a view.
	last, step expr.ColumnID
	nodes      int

	sources          []string
	sawUnique, zoned bool
}

func newDescriber(q *plan.Query, env expr.Env, step expr.ColumnID) *describer {
	d := &describer{env: env, step: step, spools: map[plan.SpoolID]*plan.Node{}, blocks: map[*plan.Node]*block{}}
	for _, spool := range q.Spools {
		d.spools[spool.ID] = spool.Root
	}
	return d
}

func (d *describer) describe(n *plan.Node) *block {
	b := d.blocks[n]
	if b != nil {
		return b
	}
	if d.nodes++; !traits.IsVolatile(n.Op) && d.nodes <= maxNodes {
		b = d.describeOp(n)
	}
	if b == nil {
		b = d.unique(n)
	}
	if d.blocks != nil {
		d.blocks[n] = b
	}
	return b
}

// describeOp returns nil if n is like nothing else.
func (d *describer) describeOp(n *plan.Node) *block {
	switch op := n.Op.(type) {
	case *plan.Scan:
		return d.scan(n, op)
	case *plan.SpoolScan:
		return d.spoolScan(n, op)
	case *plan.Values:
		return d.values(n, op)
	case *plan.Series:
		return d.positional(n, fmt.Sprint("series ", op.Start, op.Stop, op.Step))
	case *plan.Union:
		return d.union(n, "union", op.From)
	case *plan.Recursive:
		d.working = append(d.working, op)
		defer func() { d.working = d.working[:len(d.working)-1] }()
		return d.union(n, fmt.Sprint("recursive ", op.Distinct), op.From)
	case *plan.Join:
		return d.join(n, op)
	case *plan.Filter, *plan.Project, *plan.Sort, *plan.Limit, *plan.Window, *plan.Unnest, *plan.Aggregate:
		in := *d.describe(n.Inputs[0])
		if restated := d.restate(n.Op, in.out); restated != nil {
			return d.over(n, restated, &in)
		}
	}
	return nil
}

// over describes a node with one input, whose block it may change. op is over that's atoms.
func (d *describer) over(n *plan.Node, op plan.Op, in *block) *block {
	switch op := op.(type) {
	case *plan.Filter:
		in.terms = slices.Concat(in.terms, op.Condition.Conjuncts())
	case *plan.Project:
		in.out = make(map[expr.ColumnID]*expr.Expr, len(op.Out))
		for _, a := range op.Out {
			in.out[a.Column.ID] = a.Expr
		}
	case *plan.Sort:
		in.order = op.Keys
	case *plan.Aggregate:
		return d.aggregate(n, op, in)
	default:
		return d.rowwise(n, op, in)
	}
	return in
}

// restate returns a copy of op whose expressions are over atoms, or nil if one grows too large.
func (d *describer) restate(op plan.Op, columns map[expr.ColumnID]*expr.Expr) plan.Op {
	op, fits := plan.CopyOp(op), true
	plan.Visitor{Expr: func(e **expr.Expr) {
		*e = (*e).Substitute(columns)
		if room := maxExprSize; !fitsIn(*e, &room) {
			fits = false
		} else if (*e).Op != expr.OpColumn {
			*e = expr.Fold(*e, d.env)
			(*e).Walk(func(x *expr.Expr) { d.zoned = d.zoned || readsZone(x) })
		}
	}}.Visit(op)
	if !fits {
		return nil
	}
	return op
}

func fitsIn(e *expr.Expr, room *int) bool {
	*room--
	return *room >= 0 && !slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return !fitsIn(arg, room) })
}

// readsZone reports whether e itself, apart from its arguments, may depend on the time zone.
func readsZone(e *expr.Expr) bool {
	if e.Op != expr.OpCast && e.Op != expr.OpCall || mirrored[e.Name] != "" || e.IsCall(expr.IsNull) || e.IsCall(expr.IsNotNull) {
		return false
	}
	return hasInstant(e.Type) || slices.ContainsFunc(expr.TypesOf(e.Args), hasInstant)
}

func hasInstant(t types.Type) bool {
	return t.Kind == types.KindTimestampTZ || t.IsNested() && slices.ContainsFunc(t.Fields(), func(f types.Field) bool { return hasInstant(f.Type) })
}

func (d *describer) spoolScan(n *plan.Node, scan *plan.SpoolScan) *block {
	if depth := slices.IndexFunc(d.working, func(r *plan.Recursive) bool { return r.Spool == scan.Spool }); depth >= 0 {
		l := d.newLeaf(n, fmt.Sprint("working table ", len(d.working)-depth))
		for i, c := range scan.Out {
			l.out[c.ID] = l.atom(fmt.Sprint(slices.Index(plan.IDs(d.working[depth].Out), scan.From[i])), c.Type)
		}
		return l.alone()
	}
	root, blocks := d.spools[scan.Spool], d.blocks
	if root == nil {
		return nil
	}
	d.blocks = nil
	b := *d.describe(root)
	d.blocks = blocks
	from := b.out
	b.out = make(map[expr.ColumnID]*expr.Expr, len(scan.Out))
	for i, c := range scan.Out {
		b.out[c.ID] = from[scan.From[i]]
	}
	return &b
}

func (d *describer) join(n *plan.Node, j *plan.Join) *block {
	kind, left, right := j.Kind, d.describe(n.Inputs[0]), d.describe(n.Inputs[1])
	if kind == plan.RightJoin {
		kind, left, right = plan.LeftJoin, right, left
	}
	switch kind {
	case plan.InnerJoin:
	case plan.FullJoin:
		return d.fullJoin(n, j, left, right)
	case plan.LeftJoin, plan.SingleJoin, plan.SemiJoin, plan.AntiJoin, plan.MarkJoin:
		names, rows := right.canonical()
		l := d.newLeaf(nil, digest(kind.String(), rows))
		l.hide(right, names, "")
		if kind == plan.MarkJoin {
			l.out[j.Mark.ID] = l.atom("mark", j.Mark.Type)
		}
		right = l.alone()
	default:
		return nil
	}
	b := &block{leaves: slices.Concat(left.leaves, right.leaves), terms: slices.Concat(left.terms, right.terms), out: merged(left.out, right.out)}
	on, ok := d.joinTerms(j, b.out)
	switch {
	case !ok:
		return nil
	case kind == plan.InnerJoin:
		b.terms = append(b.terms, on...)
	default:
		right.leaves[0].on = on
	}
	return b
}

// joinTerms returns what a match requires.
func (d *describer) joinTerms(j *plan.Join, columns map[expr.ColumnID]*expr.Expr) (terms []*expr.Expr, ok bool) {
	if j, ok = d.restate(j, columns).(*plan.Join); !ok {
		return nil, false
	}
	for _, key := range j.Keys {
		terms = append(terms, expr.Predicate(map[bool]string{false: expr.Equal, true: expr.NotDistinct}[key.NullsEqual], key.Left, key.Right))
	}
	if j.Test != nil {
		terms = append(terms, expr.Predicate("the test of a mark", j.Test))
	}
	return append(terms, j.Condition.Conjuncts()...), true
}

func merged(a, b map[expr.ColumnID]*expr.Expr) map[expr.ColumnID]*expr.Expr {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return both
}
