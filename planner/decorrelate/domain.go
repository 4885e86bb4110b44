package decorrelate

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/internal/traits"
)

// A domain is the distinct values of the left columns that the right side of a
// lateral join reads.
type domain struct {
	*decorrelator
	columns []plan.Column
	outer   plan.ColumnSet
	// source has the columns. It is never itself part of the plan, only copied.
	source *plan.Node
	// recursions holds, for each Recursive that the domain is being pushed through,
	// the columns of its working table that carry the domain.
	recursions map[plan.SpoolID][]plan.Column
}

// joinOnDomain removes a lateral join whose left side reads no outer column.
func (d *decorrelator) joinOnDomain(n *plan.Node) *plan.Node {
	if d.namer.Exhausted() {
		d.err = sqlerr.New(sqlerr.StatementTooComplex, "statement has too many correlated subqueries")
		return n
	}
	join, right := *n.Op.(*plan.Join), n.Inputs[1]
	// The old left side is consumed, and must not answer for n's columns any longer.
	n.Inputs[0] = d.withDomains(n.Inputs[0])
	left, m := d.newDomain(n.Inputs[0], right)
	if row := findSingleRow(right); row != nil && traits.PlanReads(row.source, m.outer) {
		// Only an aggregate gets here: flatten takes every Values.
		input, keys := m.push(row.source.Inputs[0])
		aggregate := row.source.Op.(*plan.Aggregate)
		substitute(aggregate, m.replacing(keys))
		groups := plan.New(&plan.Aggregate{Keys: plan.Pass(keys...), Calls: aggregate.Calls}, d.withDomains(input))
		return d.joinGroups(n, left, groups, same(m.columns, keys), row.steps)
	}
	columns := n.Columns()
	right, keys := m.push(right)
	join.Lateral, join.Condition = false, conjunction(same(m.columns, keys), join.Condition)
	return project(plan.New(&join, left, d.withDomains(right)), columns, nil)
}

// newDomain returns the domain of right, and what is to stand for left.
func (d *decorrelator) newDomain(left, right *plan.Node) (*plan.Node, *domain) {
	read := plan.ColumnSet{}
	note := plan.Visitor{Expr: func(e **expr.Expr) {
		(*e).Walk(func(x *expr.Expr) { read[x.Column] = true })
	}}
	right.Walk(func(n *plan.Node) { note.Visit(n.Op) })
	columns := slices.DeleteFunc(slices.Clone(left.Columns()), func(c plan.Column) bool { return !read[c.ID] })

	left, columns = d.distinguish(left, columns, traits.HoldsVolatile(right))
	if !isCheap(left) {
		if !d.readsWorkingTable(left) {
			left = d.spool(left)
		} else if traits.HoldsVolatile(left) {
			d.err = sqlerr.Unsupported("a volatile function under a correlated subquery in a recursive term")
		}
	}
	return left, &domain{d, columns, plan.SetOf(columns), left, map[plan.SpoolID][]plan.Column{}}
}

// distinguish adds to left, and to the columns of its domain, what keeps apart the rows that
// are equal in those columns and yet may not share a result.
func (d *decorrelator) distinguish(left *plan.Node, columns []plan.Column, volatile bool) (*plan.Node, []plan.Column) {
	if volatile && !d.readsWorkingTable(left) { // only a spool keeps its rows' numbers
		numbered, number := d.numbered(left, nil, nil)
		return numbered, append(columns, number)
	}
	var exact []plan.Assignment
	for _, c := range columns {
		if traits.IsLoose(c.Type) {
			e := traits.Exact(c.Ref())
			exact = append(exact, plan.Assignment{Column: d.namer.Column(c.Name, e.Type), Expr: e})
		}
	}
	if len(exact) == 0 {
		return left, columns
	}
	return plan.New(&plan.Project{Out: append(plan.Pass(left.Columns()...), exact...)}, left), append(columns, plan.Assigned(exact)...)
}

// spool returns a scan, with the same columns, of a new spool that holds n.
func (d *decorrelator) spool(n *plan.Node) *plan.Node {
	root, _ := n.Clone(d.namer)
	id := d.namer.Spool()
	d.spools = append(d.spools, plan.Spool{ID: id, Root: root})
	return plan.New(&plan.SpoolScan{Spool: id, Out: slices.Clone(n.Columns()), From: plan.IDs(root.Columns())})
}

// isCheap reports whether to run n again rather than keep its rows. That must give
// the same rows.
func isCheap(n *plan.Node) bool {
	switch n.Op.(type) {
	case *plan.Scan, *plan.SpoolScan, *plan.Series, *plan.Values, *plan.Filter, *plan.Project:
		return !traits.IsVolatile(n.Op) && (len(n.Inputs) == 0 || isCheap(n.Inputs[0]))
	}
	return false
}

func (d *decorrelator) readsWorkingTable(n *plan.Node) bool {
	scan, ok := n.Op.(*plan.SpoolScan)
	return ok && d.workingTables[scan.Spool] || slices.ContainsFunc(n.Inputs, d.readsWorkingTable)
}

// scan returns a new node that emits the domain.
func (m *domain) scan() (*plan.Node, []plan.Column) {
	source, copies := m.source.Clone(m.namer)
	keys := slices.Clone(m.columns)
	for i, c := range keys {
		keys[i].ID = copies[c.ID].Column
	}
	return plan.New(&plan.Aggregate{Keys: plan.Pass(keys...)}, source), keys
}

// newKeys returns new columns to carry the domain.
func (m *domain) newKeys() []plan.Column {
	keys := make([]plan.Column, len(m.columns))
	for i, c := range m.columns {
		keys[i] = m.namer.Column(c.Name, c.Type)
	}
	return keys
}

// replacing maps the outer columns to keys.
func (m *domain) replacing(keys []plan.Column) map[expr.ColumnID]*expr.Expr {
	with := make(map[expr.ColumnID]*expr.Expr, len(keys))
	for i, c := range m.columns {
		with[c.ID] = keys[i].Ref()
	}
	return with
}

// same is true where a and b hold the same value of the domain, NULLs included.
func same(a, b []plan.Column) *expr.Expr {
	terms := make([]*expr.Expr, len(a))
	for i := range a {
		terms[i] = expr.Predicate(expr.NotDistinct, a[i].Ref(), b[i].Ref())
	}
	return expr.And(terms...)
}
