package incremental

import (
	"fmt"
	"hash"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// A relation is a node of a circuit.
type relation interface {
	columnTypes() []types.Type
	number() int
	// delta plans how the rows change, and the writes that keep the relation's state in
	// step. It is called at most once for an epoch.
	delta(*epoch) *flow
}

// A shape is what every relation has.
type shape struct {
	id    int
	types []types.Type
}

func (s *shape) columnTypes() []types.Type { return s.types }

func (s *shape) number() int { return s.id }

func columnsOf(r relation) []*expr.Expr { return positions(r.columnTypes()) }

// A circuit holds the relations and tables of a view while they are made.
type circuit struct {
	sources   []*plan.Table
	spools    map[plan.SpoolID]scope
	tables    []*table
	indexes   []*index
	relations int
	// description takes in all that decides what the tables hold, and no name or statistic.
	description hash.Hash
}

// newShape numbers and describes a relation.
func (c *circuit) newShape(columns []types.Type, description ...any) shape {
	c.relations++
	c.describe(append(description, columns)...)
	return shape{c.relations, columns}
}

func (c *circuit) describe(parts ...any) {
	for _, part := range parts {
		switch part := part.(type) {
		case relation:
			c.describe("#", part.number())
		case []*expr.Expr:
			c.describe(len(part))
			for _, e := range part {
				c.describe(e.Op, e.Type, e.Column, e.Name, e.Value.IsNull(), e.Value.Int128().Hi, e.Value.Int(), e.Value.Str(), e.Args)
			}
		default:
			text := fmt.Sprint(part)
			_, _ = fmt.Fprintf(c.description, "%d:%s", len(text), text) // a hash takes anything
		}
	}
}

// A source is some fields of the rows of a table that pass filters, which cannot fail.
type source struct {
	shape
	index int
	// fields are those of the columns, and then those that only the filters read.
	fields  []int
	filters []*expr.Expr
}

func (c *circuit) source(t *plan.Table, fields []int, width int, filters []*expr.Expr) relation {
	s := &source{index: sourceIndex(c.sources, t), fields: fields, filters: filters}
	columns := mapped(fields[:width], func(field int) types.Type { return t.Fields[field].Type })
	identities := mapped(fields, func(field int) string {
		if t.Native == nil {
			return t.Fields[field].Name
		}
		return fmt.Sprint(t.Native.ID, t.Native.Fields[field].ID)
	})
	s.shape = c.newShape(columns, "source", s.index, identities, filters)
	return s
}

func (s *source) delta(e *epoch) *flow {
	t := e.inputs[s.index]
	if t == nil {
		return nil
	}
	width, isFeed := len(s.types), t.Native != nil && t.Native.Changes
	scan := &plan.Scan{Table: t, Fields: slices.Clone(s.fields), FilterOnly: len(s.fields) - width}
	column := func(field int) plan.Column { return e.namer.Column(t.Fields[field].Name, t.Fields[field].Type) }
	scan.Read = mapped(s.fields, column)
	scan.Filters = allOver(s.filters, refs(scan.Read))
	f := e.inserted(plan.New(scan), t.Rows)
	if !isFeed {
		return f
	}
	weight := column(len(t.Fields) - 1)
	scan.Read, scan.Fields = slices.Insert(scan.Read, width, weight), slices.Insert(scan.Fields, width, len(t.Fields)-1)
	// This drops the rows that came and went, and the updates of columns that are not read.
	return f.weighted(weight.Ref()).consolidated()
}

// A constant is a Values or a Series.
type constant struct {
	shape
	node *plan.Node
}

func (c *circuit) constant(n *plan.Node) relation {
	switch op := n.Op.(type) {
	case *plan.Values:
		c.describe(len(op.Rows), slices.Concat(op.Rows...))
	case *plan.Series:
		c.describe(op.Start, op.Stop, op.Step)
	}
	return &constant{c.newShape(plan.Types(n.Columns()), "constant"), n}
}

func (c *constant) delta(e *epoch) *flow {
	if !e.building {
		return nil
	}
	n, _ := c.node.Clone(e.namer)
	return e.inserted(n, 1)
}

// A mapping changes each row of its input apart from the others, and so needs no state.
type mapping struct {
	shape
	input relation
	exprs []*expr.Expr
	apply func(f *flow, exprs []*expr.Expr) *flow
}

func (m *mapping) delta(e *epoch) *flow {
	f := e.changes(m.input).read().readyFor(m.exprs...)
	if f == nil {
		return nil
	}
	f = f.computed()
	return m.apply(f, allOver(m.exprs, f.columns))
}

func (c *circuit) project(input relation, exprs []*expr.Expr) relation {
	if slices.EqualFunc(exprs, columnsOf(input), (*expr.Expr).Equal) {
		return input
	}
	apply := func(f *flow, exprs []*expr.Expr) *flow { return f.with(exprs...) }
	return &mapping{c.newShape(expr.TypesOf(exprs), "project", input, exprs), input, exprs, apply}
}

// filter keeps the rows that meet all of the conditions, of which nil ones are skipped.
func (c *circuit) filter(input relation, conditions ...*expr.Expr) relation {
	terms := expr.And(conditions...).Conjuncts()
	if len(terms) == 0 {
		return input
	}
	apply := func(f *flow, terms []*expr.Expr) *flow { return f.where(expr.And(terms...)) }
	return &mapping{c.newShape(input.columnTypes(), "filter", input, terms), input, terms, apply}
}

// unnest is as plan.Unnest.
func (c *circuit) unnest(input relation, lists []*expr.Expr, ordinality bool) relation {
	columns := plus(input.columnTypes(), mapped(expr.TypesOf(lists), types.Type.Elem)...)
	if ordinality {
		columns = append(columns, types.Int64)
	}
	apply := func(f *flow, lists []*expr.Expr) *flow { return f.unnested(ordinality, lists...) }
	return &mapping{c.newShape(columns, "unnest", input, lists), input, lists, apply}
}

// A concatenation is UNION ALL.
type concatenation struct {
	shape
	inputs []relation
}

func (c *circuit) concatenate(inputs ...relation) relation {
	if len(inputs) == 1 {
		return inputs[0]
	}
	return &concatenation{c.newShape(inputs[0].columnTypes(), "union", mapped(inputs, relation.number)), inputs}
}

func (c *concatenation) delta(e *epoch) *flow {
	return union(mapped(c.inputs, func(input relation) *flow { return e.changes(input).read() })...)
}
