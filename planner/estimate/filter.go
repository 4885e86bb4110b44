package estimate

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
)

// The fractions of rows that pass when statistics cannot say.
const (
	guessed        = 1.0 / 3
	guessedPattern = 0.05
	// guessedValues is assumed of a column that is compared with a constant and of
	// which nothing is known: people mostly select by categories.
	guessedValues = 25
)

// Filtered returns r after the conditions.
func (r *Relation) Filtered(conditions []*expr.Expr) *Relation {
	if len(conditions) == 0 {
		return r
	}
	narrowed := &Relation{Rows: r.Rows, columns: slices.Clone(r.columns)}
	out := r.thinned(narrowed.keep(expr.And(conditions...)))
	for i, c := range narrowed.columns {
		c.Distinct = max(min(c.Distinct, out.columns[i].Distinct), 1)
		out.columns[i] = c
	}
	return out
}

// Selectivity returns the fraction of r for which condition is true.
func (r *Relation) Selectivity(condition *expr.Expr) float64 {
	scratch := Relation{Rows: r.Rows}
	for _, id := range condition.Columns() {
		if c := r.find(id); c != nil {
			scratch.columns = append(scratch.columns, *c)
		}
	}
	return scratch.keep(condition)
}

// keep returns the fraction of rows for which e is true, and narrows r's columns to
// the values that pass. A second bound on a column thus sees only what the first left.
func (r *Relation) keep(e *expr.Expr) float64 {
	switch e.Op {
	case expr.OpAnd:
		return r.keepAll(e.Args)
	case expr.OpOr:
		return r.keepAny(e)
	case expr.OpConstant:
		if e.Value.Bool() {
			return 1
		}
		return 0
	case expr.OpIn:
		return r.keepValues(e.Args[0], float64(len(e.Args)-1))
	case expr.OpCall:
		return r.keepCall(e)
	}
	return 0.5
}

// keepAll takes the ORs last. An OR narrows no column, so a term that follows from one, as
// those that the optimizer derives do, would otherwise count a second time.
func (r *Relation) keepAll(terms []*expr.Expr) float64 {
	fraction := 1.0
	for _, ors := range []bool{false, true} {
		for _, term := range terms {
			if (term.Op == expr.OpOr) == ors {
				fraction *= r.keep(term)
			}
		}
	}
	return fraction
}

func (r *Relation) keepAny(e *expr.Expr) float64 {
	sum, none := 0.0, 1.0
	for _, term := range e.Args {
		fraction := r.Selectivity(term)
		sum, none = sum+fraction, none*(1-fraction)
	}
	if len(e.Columns()) == 1 {
		return min(sum, 1) // Alternatives for one column seldom overlap.
	}
	return 1 - none
}

func (r *Relation) keepCall(e *expr.Expr) float64 {
	switch e.Name {
	case expr.Not:
		return max(1-r.Selectivity(e.Args[0]), guessedPattern)
	case expr.IsNull:
		return max(r.Describe(e.Args[0]).nulls, 0.01)
	case expr.IsNotNull:
		return 1 - r.Describe(e.Args[0]).nulls
	case expr.NotEqual:
		return max(1-r.Selectivity(expr.Predicate(expr.Equal, e.Args...)), 0.5)
	case expr.Equal, expr.NotDistinct:
		for i, side := range e.Args {
			if e.Args[1-i].Op == expr.OpConstant {
				return r.keepValues(side, 1)
			}
		}
		left, right := r.Describe(e.Args[0]), r.Describe(e.Args[1])
		return 1 / values(&left, &right)
	case expr.Less, expr.LessEqual, expr.Greater, expr.GreaterEqual:
		below := e.Name == expr.Less || e.Name == expr.LessEqual
		strict := e.Name == expr.Less || e.Name == expr.Greater
		if e.Args[0].Op == expr.OpConstant {
			return r.keepRange(e.Args[1], e.Args[0], !below, strict)
		}
		return r.keepRange(e.Args[0], e.Args[1], below, strict)
	}
	if len(e.Args) > 1 && e.Args[1].Op == expr.OpConstant {
		return guessedPattern // LIKE and its kin
	}
	return guessed
}

// keepValues keeps the rows in which e has one of n values.
func (r *Relation) keepValues(e *expr.Expr, n float64) float64 {
	c := r.Describe(e)
	among := c.Distinct
	if !c.counted && !c.ranged {
		among = min(among, max(guessedValues, 3*n))
	}
	if column := r.find(underCasts(e).Column); column != nil {
		column.Distinct, column.nulls = min(n, c.Distinct), 0
		if among < c.Distinct {
			column.domain = among
		}
	}
	return min(n/among, 1) * (1 - c.nulls)
}

// keepRange keeps the rows in which e is below, or else above, bound.
func (r *Relation) keepRange(e, bound *expr.Expr, below, strict bool) float64 {
	c := r.find(underCasts(e).Column)
	if c == nil || !c.ranged || bound.Op != expr.OpConstant {
		return guessed
	}
	x, _, ok := number(bound.Type, bound.Value)
	if !ok {
		return guessed
	}
	before, gap := c.high-c.low+c.step, 0.0
	if strict {
		gap = c.step
	}
	if below {
		c.high = max(min(c.high, x-gap), c.low)
	} else {
		c.low = min(max(c.low, x+gap), c.high)
	}
	if before <= 0 {
		return 1
	}
	fraction := max((c.high-c.low+c.step)/before, 1/c.Distinct)
	present := 1 - c.nulls
	c.Distinct, c.nulls = max(c.Distinct*fraction, 1), 0
	return fraction * present
}
