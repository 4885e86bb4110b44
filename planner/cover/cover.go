// Package cover answers parts of a query from materialized views. It does no I/O, and is
// not a supported API.
//
// Both a view and each part of a query are described as a block: the product of some
// leaves, the conditions on it, and the expressions that it selects. A block owes nothing to
// aliases, to the order of joins or to where a condition was written. A view covers a block
// if its leaves are among the block's, the block's conditions imply its own, and whatever
// else the block needs can be computed from its columns.
package cover

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// maxPasses bounds how often a query is searched, since one view can make way for another.
const maxPasses = 4

// A View describes a definition. It is immutable.
type View struct {
	// Digest is equal for two definitions only if they give the same rows.
	Digest string
	// Sources has the Source of each table that it reads.
	Sources []string
	// Zoned says that its rows may depend on the time zone.
	Zoned bool

	*block
	columns []*expr.Expr
	// groups is set if the view has a row for every group of some block.
	groups *groups
}

// Describe returns the view of a bound, decorrelated query, which it does not change. It
// returns nil if no query can be answered from that.
func Describe(definition *plan.Query, env expr.Env) *View {
	d := newDescriber(definition, env, -1)
	b := d.describe(definition.Root)
	if d.sawUnique || len(d.sources) == 0 {
		return nil
	}
	v := &View{block: b, columns: b.columnsOf(definition.Root), Sources: slices.Compact(slices.Sorted(slices.Values(d.sources))), Zoned: d.zoned}
	v.groups = groupsOf(b, v.columns)
	names, rows := b.canonical()
	v.Digest = fmt.Sprintf("%x", digest(rows, digest(names.all(v.columns)...)))
	return v
}

// Source identifies what a scan reads: a native table, or exactly these versions of some files.
func Source(t *plan.Table) string {
	if t.Native != nil {
		return NativeSource(t.Native.ID)
	}
	parts := []string{fmt.Sprintf("%q %d %q", t.Format, t.PathFields, t.Options)}
	for _, field := range t.Fields {
		parts = append(parts, field.Name, field.Type.String())
	}
	for _, file := range t.Files {
		parts = append(parts, fmt.Sprintf("%q %d %q %q %v", file.Path, file.Size, file.Version, file.Options, file.PathValues))
	}
	return fmt.Sprintf("%s%x", FilesPrefix, digest(parts...))
}

// NativeSource is the Source of a native table.
func NativeSource(id plan.TableID) string { return "table " + strconv.FormatInt(int64(id), 10) }

// FilesPrefix starts the Source of every table of files.
const FilesPrefix = "files "

// A Candidate is a view whose rows are good enough for a query.
type Candidate struct {
	*View
	// Table holds the rows, in its first fields. Its Rows must be set.
	Table *plan.Table
}

// Rewrite makes a bound, decorrelated query read views wherever they cover it. It returns
// the tables of those that it used, each once.
func Rewrite(q *plan.Query, env expr.Env, candidates []Candidate) (used []*plan.Table) {
	if len(candidates) == 0 {
		return nil
	}
	for range maxPasses {
		r := rewriter{describer: newDescriber(q, env, 1), query: q, candidates: candidates, read: map[plan.SpoolID]plan.ColumnSet{}}
		q.Root = r.visit(q.Root, plan.SetOf(q.Root.Columns()), true)
		for i, spool := range slices.Backward(q.Spools) {
			if wanted := r.read[spool.ID]; wanted == nil {
				q.Spools = slices.Delete(q.Spools, i, i+1)
			} else {
				q.Spools[i].Root = r.visit(spool.Root, wanted, true)
			}
		}
		if len(r.used) == 0 {
			break
		}
		for _, table := range r.used {
			if !slices.Contains(used, table) {
				used = append(used, table)
			}
		}
	}
	return used
}

type rewriter struct {
	*describer
	query      *plan.Query
	candidates []Candidate
	used       []*plan.Table
	// read has the columns that are wanted of each spool.
	read map[plan.SpoolID]plan.ColumnSet
}

// visit returns a node with the columns of n, the values of those that are wanted, and if
// ordered is set its order. Parents come first, so the largest part that is covered is replaced.
func (r *rewriter) visit(n *plan.Node, wanted plan.ColumnSet, ordered bool) *plan.Node {
	if best := r.bestAnswer(n, wanted, ordered); best != nil {
		r.used = append(r.used, best.table)
		n = best.emit(r.query.Namer, n.Columns())
		n.Walk(r.readWhole)
		return n
	}
	switch op := n.Op.(type) {
	case *plan.Filter, *plan.Project, *plan.Unnest:
	case *plan.Join, *plan.Sort:
		ordered = false
	case *plan.Aggregate:
		ordered = slices.ContainsFunc(op.Calls, heedsOrder)
	case *plan.SpoolScan:
		r.noteRead(n, wanted.Has)
	case *plan.Recursive:
		n.Walk(r.readWhole)
		return n
	default:
		ordered = true
	}
	below := wantedOfInputs(n, wanted)
	for i, input := range n.Inputs {
		n.Inputs[i] = r.visit(input, below, ordered)
	}
	return n
}

func heedsOrder(c plan.AggregateCall) bool {
	signature, err := c.Signature()
	return err != nil || signature.Collects || signature.Extern != nil
}

func (r *rewriter) readWhole(n *plan.Node) { r.noteRead(n, func(expr.ColumnID) bool { return true }) }

func (r *rewriter) noteRead(n *plan.Node, wanted func(expr.ColumnID) bool) {
	if scan, ok := n.Op.(*plan.SpoolScan); ok {
		if r.read[scan.Spool] == nil {
			r.read[scan.Spool] = plan.ColumnSet{}
		}
		for i, id := range scan.From {
			r.read[scan.Spool][id] = r.read[scan.Spool][id] || wanted(scan.Out[i].ID)
		}
	}
}

// wantedOfInputs returns the columns on which the wanted ones of n depend.
func wantedOfInputs(n *plan.Node, wanted plan.ColumnSet) plan.ColumnSet {
	below := plan.ColumnSet{}
	switch op := n.Op.(type) {
	case *plan.Project:
		for _, a := range op.Out {
			if wanted[a.Column.ID] || a.Expr.IsVolatile() {
				below.AddRead(a.Expr)
			}
		}
		return below
	case *plan.Write, *plan.Modify:
		return plan.SetOf(n.Inputs[0].Columns())
	}
	maps.Copy(below, wanted)
	plan.Visitor{Expr: func(e **expr.Expr) { below.AddRead(*e) }, Source: func(id *expr.ColumnID) { below[*id] = true }}.Visit(n.Op)
	return below
}

// bestAnswer returns the cheapest way to get n's wanted columns from a view, or nil.
func (r *rewriter) bestAnswer(n *plan.Node, wanted plan.ColumnSet, ordered bool) (best *answer) {
	b := new(*r.describe(n))
	if !ordered {
		b.order = nil
	}
	_, aggregates := n.Op.(*plan.Aggregate)
	consider := func(a *answer) {
		if a != nil && (best == nil || a.isBetterThan(best)) && !r.splitsSpool(n, a.node) {
			best = a
		}
	}
	for _, c := range r.candidates {
		consider(r.first(c, c.block, b, func(m *match) *answer { return m.selection(n, b, wanted) }))
		if have, want := c.groups, b.leaves[0].grouping; aggregates && have != nil && want != nil && want.input.order == nil {
			consider(r.first(c, have.input, want.input, func(m *match) *answer { return m.rollUp(have, want, wanted) }))
		}
	}
	return best
}

// splitsSpool reports whether replacing a node would take some readers from a spool and leave
// others. They must all see the same rows, down to the last digit of a sum of floats.
func (r *rewriter) splitsSpool(n, with *plan.Node) bool {
	if len(r.query.Spools) == 0 {
		return false
	}
	before := r.readers(n, n)
	for spool, count := range r.readers(n, with) {
		if count < before[spool] {
			return true
		}
	}
	return false
}

// readers counts those of each spool, if a node were replaced.
func (r *rewriter) readers(replaced, with *plan.Node) map[plan.SpoolID]int {
	counts := map[plan.SpoolID]int{}
	var visit func(*plan.Node)
	visit = func(n *plan.Node) {
		if n == replaced {
			n = with
		}
		if scan, ok := n.Op.(*plan.SpoolScan); ok {
			counts[scan.Spool]++
		}
		for _, input := range n.Inputs {
			visit(input)
		}
	}
	visit(r.query.Root)
	for _, spool := range slices.Backward(r.query.Spools) {
		if counts[spool.ID] > 0 {
			visit(spool.Root)
		}
	}
	return counts
}

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
