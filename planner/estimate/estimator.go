package estimate

import (
	"math"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// The growth assumed where nothing tells it.
const (
	guessedElements = 10
	guessedRounds   = 10
)

// An Estimator describes the nodes of one query. It remembers its answers, so a node
// must not change after it was asked about, unless its output stays the same.
type Estimator struct {
	query     *plan.Query
	relations map[*plan.Node]*Relation
	// domains are the bounds that the query's joins put on fields.
	domains map[field]float64
}

// A field is the same in every scan of a table.
type field struct {
	table string
	index int
}

// New returns an estimator for q.
func New(q *plan.Query) *Estimator {
	e := &Estimator{query: q, relations: map[*plan.Node]*Relation{}, domains: map[field]float64{}}
	e.learnDomains()
	return e
}

// learnDomains bounds each joined field by its partner, so that a foreign key has
// the size of what it refers to wherever the query groups or joins by it.
func (e *Estimator) learnDomains() {
	type scanned struct {
		table *plan.Table
		index int
	}
	fields := map[expr.ColumnID]scanned{}
	var keys []plan.JoinKey
	visit := func(n *plan.Node) {
		switch op := n.Op.(type) {
		case *plan.Scan:
			for i, c := range op.Read {
				fields[c.ID] = scanned{op.Table, op.Fields[i]}
			}
		case *plan.Join:
			keys = append(keys, op.Keys...)
		}
	}
	for _, spool := range e.query.Spools {
		spool.Root.Walk(visit)
	}
	e.query.Root.Walk(visit)
	for _, key := range keys {
		l, r := fields[underCasts(key.Left).Column], fields[underCasts(key.Right).Column]
		if l.table == nil || r.table == nil {
			continue
		}
		// Only the larger table can be the one that refers to the other.
		if l.table.Rows < r.table.Rows {
			l, r = r, l
		}
		if a, b := e.field(l.table, l.index), e.field(r.table, r.index); a.ranged && b.ranged {
			e.domains[field{l.table.Name, l.index}] = a.domainBeside(&b)
		}
	}
}

// field describes a field of a whole table, without its id.
func (e *Estimator) field(t *plan.Table, index int) Column {
	c := Column{domain: bounded(t.Rows), source: &source{bounded(t.Rows)}}
	if t.Stats != nil {
		stats, typ := t.Stats[index], t.Fields[index].Type
		low, step, hasLow := number(typ, stats.Min)
		high, _, hasHigh := number(typ, stats.Max)
		if hasLow && hasHigh && low <= high {
			c.ranged, c.low, c.high, c.span, c.step = true, low, high, high-low+step, step
			if step > 0 {
				c.domain = min(c.domain, math.Round(c.span/step))
			}
		}
		switch {
		case typ.IsInteger() && c.span == t.Rows: // surely the rows' own numbers
			c.counted = true
		case stats.Distinct >= 1:
			c.domain, c.counted = min(c.domain, stats.Distinct), true
		}
		c.nulls = stats.NullFraction
	}
	if learned, ok := e.domains[field{t.Name, index}]; ok {
		c.domain = min(c.domain, learned)
	}
	c.domain = max(c.domain, 1)
	c.Distinct = c.domain
	return c
}

// Rows estimates the output of n.
func (e *Estimator) Rows(n *plan.Node) float64 { return e.Of(n).Rows }

// Of describes the output of n.
func (e *Estimator) Of(n *plan.Node) *Relation {
	r := e.relations[n]
	if r == nil {
		r = e.derive(n)
		e.relations[n] = r
	}
	return r
}

func (e *Estimator) derive(n *plan.Node) *Relation {
	switch op := n.Op.(type) {
	case *plan.Scan:
		return e.scan(op)
	case *plan.Values:
		return opaque(op.Out, float64(len(op.Rows)))
	case *plan.Series:
		return series(op)
	case *plan.SpoolScan:
		return e.spoolScan(op)
	case *plan.Union:
		return e.union(op, n.Inputs)
	case *plan.Join:
		return join(op, e.Of(n.Inputs[0]), e.Of(n.Inputs[1]))
	}
	in := e.Of(n.Inputs[0])
	switch op := n.Op.(type) {
	case *plan.Filter:
		return in.Filtered(op.Condition.Conjuncts())
	case *plan.Project:
		return in.project(op.Out)
	case *plan.Aggregate:
		return in.aggregate(op, n.Columns())
	case *plan.Expand:
		return in.expand(op)
	case *plan.TopN:
		return in.thinned(min(float64(op.Count)/in.Rows, 1))
	case *plan.Limit:
		if op.Count != plan.NoLimit {
			return in.thinned(min(float64(op.Count)/in.Rows, 1))
		}
	case *plan.Unnest:
		return Side(bounded(in.Rows*guessedElements), in)
	case *plan.Recursive:
		return opaque(op.Out, in.Rows*guessedRounds)
	case *plan.Write:
		return opaque(op.Out, 1)
	case *plan.Modify:
		return opaque(op.Out, float64(len(op.Table.Native.Regions)))
	}
	return in
}

// opaque describes rows of which nothing else is known.
func opaque(columns []plan.Column, rows float64) *Relation {
	r := &Relation{Rows: bounded(rows)}
	shared := unknown(0, r.Rows)
	for _, c := range columns {
		shared.id = c.ID
		r.columns = append(r.columns, shared)
	}
	return r
}

func series(s *plan.Series) *Relation {
	r := opaque([]plan.Column{s.Out}, (float64(s.Stop)-float64(s.Start))/float64(s.Step)+1)
	c := &r.columns[0]
	c.low, c.high = float64(min(s.Start, s.Stop)), float64(max(s.Start, s.Stop))
	c.counted, c.ranged, c.step, c.span = true, true, 1, c.high-c.low+1
	return r
}

func (e *Estimator) scan(s *plan.Scan) *Relation {
	r := &Relation{Rows: bounded(s.Table.Rows), columns: make([]Column, len(s.Read))}
	table := &source{r.Rows}
	for i, index := range s.Fields {
		r.columns[i] = e.field(s.Table, index)
		r.columns[i].id, r.columns[i].source = s.Read[i].ID, table
	}
	return r.Filtered(s.Filters)
}

func (e *Estimator) spoolScan(s *plan.SpoolScan) *Relation {
	i := slices.IndexFunc(e.query.Spools, func(spool plan.Spool) bool { return spool.ID == s.Spool })
	if i < 0 {
		return opaque(s.Out, guessedRounds) // a working table
	}
	return e.Of(e.query.Spools[i].Root).renamed(s.From, s.Out)
}

// renamed returns the columns from of r as out, with one source of their own.
func (r *Relation) renamed(from []expr.ColumnID, out []plan.Column) *Relation {
	result := opaque(out, r.Rows)
	for i, id := range from {
		if c := r.find(id); c != nil {
			own := result.columns[i]
			result.columns[i] = *c
			result.columns[i].id, result.columns[i].source = own.id, own.source
		}
	}
	return result
}

func (e *Estimator) union(u *plan.Union, inputs []*plan.Node) *Relation {
	r := e.Of(inputs[0]).renamed(u.From[0], u.Out)
	for i := 1; i < len(inputs); i++ {
		branch := e.Of(inputs[i]).renamed(u.From[i], u.Out)
		r.Rows = bounded(r.Rows + branch.Rows)
		for j := range r.columns {
			c, other := &r.columns[j], branch.columns[j]
			if other.domain == 1 {
				c.domain++ // Branches label their rows with different constants.
			}
			c.domain = max(c.domain, other.domain)
			c.Distinct = min(c.Distinct+other.Distinct, c.domain)
			c.low, c.high, c.span = min(c.low, other.low), max(c.high, other.high), max(c.span, other.span)
			c.ranged, c.counted = c.ranged && other.ranged, c.counted && other.counted
			c.source.rows = r.Rows
		}
	}
	return r
}

func (r *Relation) project(assignments []plan.Assignment) *Relation {
	out := &Relation{Rows: r.Rows, columns: make([]Column, len(assignments))}
	for i, a := range assignments {
		out.columns[i] = r.Describe(a.Expr)
		out.columns[i].id = a.Column.ID
	}
	return out
}

func (r *Relation) aggregate(a *plan.Aggregate, columns []plan.Column) *Relation {
	keys := make([]*expr.Expr, len(a.Keys))
	for i, key := range a.Keys {
		keys[i] = key.Expr
	}
	out := opaque(columns, r.Groups(keys))
	for i, c := range r.project(a.Keys).columns {
		c.Distinct = min(c.Distinct, out.Rows)
		out.columns[i] = c
	}
	return out
}

func (r *Relation) expand(x *plan.Expand) *Relation {
	out := opaque(x.Out, r.Rows*float64(len(x.Rows)))
	for i := range x.Out {
		c := &out.columns[i]
		c.Distinct, c.domain, c.counted = float64(len(x.Rows)), float64(len(x.Rows)), true
		for _, row := range x.Rows {
			if row[i].Op != expr.OpConstant {
				*c = r.Describe(row[i])
				c.id = x.Out[i].ID
				break
			}
		}
	}
	return out
}

// Annotate sets Rows on every node of the query.
func (e *Estimator) Annotate() {
	set := func(n *plan.Node) { n.Rows = e.Rows(n) }
	for _, spool := range e.query.Spools {
		spool.Root.Walk(set)
	}
	e.query.Root.Walk(set)
}
