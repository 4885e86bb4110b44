package cover

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/internal/traits"
)

const (
	// smallView is the rows that are never worth avoiding.
	smallView = 10_000
	// keyedShare is how many times smaller than its tables a view must be, to be filtered in
	// place of a table whose sort key would skip most rows.
	keyedShare = 16
)

// A match pairs the leaves of a view's block with some of a query's, whose terms imply the view's.
type match struct {
	Candidate
	namer *plan.Namer
	// others are the query's remaining leaves, and residue the terms that the view does not apply.
	others  []*leaf
	residue []*expr.Expr
	// before names the values in the view's rows, and after in those that pass the residue.
	before, after *naming
	viewTerms     []*expr.Expr
	queryTerms    []*expr.Expr
	scan          *plan.Scan
}

// first returns what use makes of the first match that it can, or nil.
func (r *rewriter) first(c Candidate, view, query *block, use func(*match) *answer) *answer {
	if len(view.leaves) > len(query.leaves) {
		return nil
	}
	for pairing := range pairings(view.leaves, query.leaves) {
		m := &match{Candidate: c, namer: r.query.Namer, viewTerms: view.terms, queryTerms: query.terms}
		m.others = slices.DeleteFunc(slices.Clone(query.leaves), func(l *leaf) bool { return slices.Contains(pairing, l) })
		if slices.ContainsFunc(m.others, func(l *leaf) bool { return l.node == nil }) {
			continue
		}
		labels := make(map[expr.ColumnID]expr.ColumnID, len(pairing))
		for i, l := range view.leaves {
			labels[l.id] = pairing[i].id
		}
		m.before, m.after = newNaming(labels, view.terms), newNaming(labels, query.terms)
		joinedAlike := func(l *leaf) bool {
			return m.after.ofSet(l.on) == m.after.ofSet(pairing[slices.Index(view.leaves, l)].on)
		}
		if !all(view.leaves, joinedAlike) || !all(view.terms, func(term *expr.Expr) bool { return m.after.implies(query.terms, term) }) {
			continue
		}
		m.residue = slices.DeleteFunc(slices.Clone(query.terms), func(term *expr.Expr) bool { return m.before.implies(view.terms, term) })
		if !m.pays(pairing) {
			continue
		}
		m.scan = &plan.Scan{Table: c.Table}
		for i, field := range c.Table.Fields[:len(c.columns)] {
			m.scan.Read, m.scan.Fields = append(m.scan.Read, r.query.Namer.Column(field.Name, field.Type)), append(m.scan.Fields, i)
		}
		if a := use(m); a != nil {
			return a
		}
	}
	return nil
}

// pays reports whether filtering the view seems cheaper than filtering the leaves that it stands for.
func (m *match) pays(leaves []*leaf) bool {
	if len(m.residue) == 0 || m.Table.Rows <= smallView {
		return true
	}
	scanned, share := 0.0, 1.0
	for _, l := range leaves {
		if l.table == nil {
			return true
		}
		scanned += l.table.Rows
		if n := l.table.Native; n != nil && len(n.SortKey) > 0 {
			key := l.atom(strconv.Itoa(int(n.Fields[n.SortKey[0]].ID)), l.table.Fields[n.SortKey[0]].Type)
			if slices.ContainsFunc(m.residue, func(term *expr.Expr) bool {
				t, ok := asTest(term)
				return ok && m.after.of(t.subject) == m.after.of(key)
			}) {
				share = keyedShare
			}
		}
	}
	return m.Table.Rows*share <= scanned
}

// A supply computes a query's expressions from the columns of a view and of other leaves.
type supply struct {
	*naming
	columns map[string]*expr.Expr
}

// supply offers the view's columns that values has an expression for.
func (m *match) supply(names *naming, values []*expr.Expr) supply {
	s := supply{names, map[string]*expr.Expr{}}
	for _, term := range m.viewTerms {
		if t, ok := asTest(term); ok && t.isConstant() {
			s.columns[names.of(t.subject)] = term.Args[1]
		}
	}
	for _, l := range m.others {
		for _, c := range l.node.Columns() {
			s.columns[names.of(l.out[c.ID])] = c.Ref()
		}
	}
	for i, value := range values {
		if value != nil {
			s.columns[names.of(value)] = m.scan.Read[i].Ref()
		}
	}
	return s
}

// isConstant reports whether just one value passes t.
func (t test) isConstant() bool {
	return t.comparison == expr.Equal && len(t.values) == 1 && !traits.MayBeLoose(t.subject.Type)
}

// derive returns nil if it cannot.
func (s supply) derive(e *expr.Expr) *expr.Expr {
	return rebuilt(e, func(x *expr.Expr) *expr.Expr { return s.columns[s.of(x)] })
}

// deriveAll restates every expression of op in place, and reports whether it could.
func (s supply) deriveAll(op plan.Op) bool {
	ok := true
	plan.Visitor{Expr: func(e **expr.Expr) {
		*e = s.derive(*e)
		ok = ok && *e != nil
	}}.Visit(op)
	return ok
}

// An answer is a plan for some of the columns of a node.
type answer struct {
	// node shares the query's leaves, and so their ids.
	node    *plan.Node
	columns map[expr.ColumnID]*expr.Expr
	table   *plan.Table
	others  int
}

func (a *answer) isBetterThan(b *answer) bool {
	return cmp.Or(cmp.Compare(a.others, b.others), cmp.Compare(a.table.Rows, b.table.Rows)) < 0
}

// emit returns a node with the given columns, which are NULL where the answer has none.
func (a *answer) emit(namer *plan.Namer, columns []plan.Column) *plan.Node {
	node, renamed := a.node.Clone(namer)
	return plan.New(&plan.Project{Out: mapped(columns, func(c plan.Column) plan.Assignment {
		return plan.Assignment{Column: c, Expr: cmp.Or(a.columns[c.ID].Substitute(renamed), null(c.Type))}
	})}, node)
}

// rows returns an answer with no columns yet: the view's rows, joined to the other leaves
// and filtered by the residue. It is nil if that takes more than values.
func (m *match) rows(values []*expr.Expr) *answer {
	a := &answer{node: plan.New(m.scan), columns: map[expr.ColumnID]*expr.Expr{}, table: m.Table, others: len(m.others)}
	for _, l := range m.others {
		a.node = plan.New(&plan.Join{}, a.node, l.node)
	}
	s := m.supply(m.before, values)
	terms := mapped(m.residue, s.derive)
	if slices.Contains(terms, nil) {
		return nil
	}
	if len(terms) > 0 {
		a.node = plan.New(&plan.Filter{Condition: expr.And(terms...)}, a.node)
	}
	return a
}

// selection answers n, whose block is b, with one row for each of the view's that matches.
func (m *match) selection(n *plan.Node, b *block, wanted plan.ColumnSet) *answer {
	a := m.rows(m.columns)
	if a == nil {
		return nil
	}
	s := m.supply(m.after, m.columns)
	for _, c := range n.Columns() {
		if !wanted[c.ID] {
			continue
		}
		if a.columns[c.ID] = s.derive(b.out[c.ID]); a.columns[c.ID] == nil {
			return nil
		}
	}
	if len(b.order) > 0 {
		sort := &plan.Sort{Keys: slices.Clone(b.order)}
		if a.node = plan.New(sort, a.node); !s.deriveAll(sort) {
			return nil
		}
	}
	return a
}
