// Package estimate guesses how many rows each part of a plan yields, from little
// more than row counts and the least and greatest value of each field. Its answers
// choose between correct plans; no result depends on them. It is not a supported API.
package estimate

import (
	"math"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// MaxRows keeps products of many inputs finite.
const MaxRows = 1e100

// A Relation describes the output of a node. It is immutable once returned.
type Relation struct {
	Rows    float64
	columns []Column
}

// A Column describes the values of a column or an expression.
type Column struct {
	id expr.ColumnID
	// Distinct counts the values that are left; domain, those before any filter.
	Distinct, domain float64
	// counted says that domain was measured. Otherwise it is only an upper bound.
	counted bool
	// low and high bound the values, if ranged; span is their distance before any
	// filter. step is the least distance between two values, or 0.
	ranged                bool
	low, high, span, step float64
	nulls                 float64
	// source is shared by the columns that come from one table or grouping.
	source *source
}

// A source has no more combinations of values than it has rows.
type source struct{ rows float64 }

// Side returns the description of rows rows that have the columns of all the parts.
func Side(rows float64, parts ...*Relation) *Relation {
	r := &Relation{Rows: rows}
	for _, part := range parts {
		r.columns = append(r.columns, part.columns...)
	}
	return r
}

func (r *Relation) find(id expr.ColumnID) *Column {
	for i := range r.columns {
		if r.columns[i].id == id {
			return &r.columns[i]
		}
	}
	return nil
}

// unknown describes values of which only the number of rows is known.
func unknown(id expr.ColumnID, rows float64) Column {
	return Column{id: id, Distinct: rows, domain: rows, source: &source{rows}}
}

// Describe returns what is known of the values of e over r.
func (r *Relation) Describe(e *expr.Expr) Column {
	if c := r.find(underCasts(e).Column); c != nil {
		return *c
	}
	if c, ok := r.describeBuckets(e); ok {
		return c
	}
	c := Column{Distinct: 1, domain: 1, counted: true}
	for _, id := range e.Columns() {
		read := r.find(id)
		if read == nil {
			return unknown(0, r.Rows)
		}
		c.Distinct, c.domain, c.counted = c.Distinct*read.Distinct, c.domain*read.domain, false
		if c.source == nil || read.source.rows > c.source.rows {
			c.source = read.source
		}
	}
	if c.source == nil {
		c.source = &source{1}
	}
	c.Distinct, c.domain = min(c.Distinct, r.Rows), min(c.domain, c.source.rows)
	if e.Type.Kind == types.KindBool {
		c.Distinct, c.domain, c.counted = 2, 2, true
	}
	return c
}

// describeBuckets describes a time_bucket of a known width, over times in a known range.
func (r *Relation) describeBuckets(e *expr.Expr) (c Column, ok bool) {
	if !e.IsCall("time_bucket") || e.Args[0].Op != expr.OpConstant || e.Args[0].Value.IsNull() {
		return c, false
	}
	c = r.Describe(e.Args[1])
	days := e.Args[0].Value.Duration().Span().Float64() / types.MicrosPerDay
	c.Distinct, c.domain, c.counted = min(c.Distinct, (c.high-c.low)/days+1), min(c.domain, c.span/days+1), false
	return c, c.ranged
}

// underCasts strips the casts that keep a value's place on the number line.
func underCasts(e *expr.Expr) *expr.Expr {
	for e.Op == expr.OpCast && e.Type.Layout() != types.LayoutString && e.Args[0].Type.Layout() != types.LayoutString {
		e = e.Args[0]
	}
	return e
}

// number places a value on the line that ranges are measured on: times count days.
// It also returns the least distance between two values of the type.
func number(t types.Type, v types.Value) (x, step float64, ok bool) {
	switch {
	case v.IsNull():
		return 0, 0, false
	case t.IsInteger(), t.Kind == types.KindDate, t.Kind == types.KindBool:
		return float64(v.Int()), 1, true
	case t.IsFloat():
		return v.Float(), 0, math.Abs(v.Float()) < MaxRows
	case t.Kind == types.KindDecimal && v.Int128().IsInt64():
		step = math.Pow10(-int(t.Scale))
		return float64(v.Int()) * step, step, true
	case t.Kind == types.KindTimestamp, t.Kind == types.KindTimestampTZ, t.Kind == types.KindTime:
		return float64(v.Int()) / types.MicrosPerDay, 0, true
	}
	return 0, 0, false
}

// thinned returns r with only the given fraction of its rows, chosen at random.
func (r *Relation) thinned(fraction float64) *Relation {
	out := &Relation{Rows: max(r.Rows*fraction, 1), columns: slices.Clone(r.columns)}
	if fraction >= 1 {
		return out
	}
	for i := range out.columns {
		c := &out.columns[i]
		repeats := max(r.Rows/c.Distinct, 1)
		c.Distinct = max(c.Distinct*(1-math.Pow(1-fraction, repeats)), 1)
	}
	return out
}

// Groups estimates the distinct combinations of keys in r.
func (r *Relation) Groups(keys []*expr.Expr) float64 {
	type part struct {
		source *source
		groups float64
	}
	var parts []part
	for _, key := range keys {
		c := r.Describe(key)
		i := slices.IndexFunc(parts, func(p part) bool { return p.source == c.source })
		if i < 0 {
			parts = append(parts, part{c.source, c.Distinct})
		} else {
			parts[i].groups = min(parts[i].groups*c.Distinct, r.survivors(c.source))
		}
	}
	groups := 1.0
	for _, p := range parts {
		groups = min(groups*p.groups, r.Rows)
	}
	return max(groups, 1)
}

// survivors bounds the rows of s that are left in r, by a column that tells them apart.
func (r *Relation) survivors(s *source) float64 {
	rows := s.rows
	for _, c := range r.columns {
		if c.source == s && c.domain >= s.rows {
			rows = min(rows, c.Distinct)
		}
	}
	return rows
}

// Width estimates the bytes that a row of these columns takes in a buffer.
func Width(columns []plan.Column) float64 {
	const stringBody = 16
	width := 0
	for _, c := range columns {
		width += c.Type.Layout().Width()
		if c.Type.Layout() == types.LayoutString {
			width += stringBody
		}
	}
	return float64(width)
}
