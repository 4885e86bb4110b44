package estimate

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// A Key is an equality between the values of two relations.
type Key struct{ Left, Right *Column }

// Selectivity returns the fraction of all pairs of rows that agree on the keys.
// Several keys between the same two sources are taken for one foreign key.
func Selectivity(keys []Key) float64 {
	fraction := 1.0
	for i, key := range keys {
		together := func(k Key) bool { return k.Left.source == key.Left.source && k.Right.source == key.Right.source }
		if slices.ContainsFunc(keys[:i], together) {
			continue
		}
		product, largest := 1.0, 1.0
		for _, k := range keys[i:] {
			if together(k) {
				n := values(k.Left, k.Right)
				product, largest = product*n, max(largest, n)
			}
		}
		fraction /= max(min(product, key.Left.source.rows, key.Right.source.rows), largest)
	}
	return fraction
}

// values returns the number of values among which a and b meet.
//
// The column with the smaller domain refers to the other. If filters left the other
// with no more values than that, they are taken to be among those referred to, as
// when one year is picked from a calendar that spans centuries.
func values(a, b *Column) float64 {
	if a.domain > b.domain {
		a, b = b, a
	}
	all, referred := b.domainBeside(a), a.domain
	if a.ranged && b.ranged && b.span > 0 {
		referred = max(referred, all*min(a.span/b.span, 1))
	}
	if b.Distinct <= referred {
		return max(referred, 1)
	}
	return max(all, 1)
}

// domainBeside returns c's domain in the light of other's, to which it is joined: one
// that was not counted is no denser than a partner that looks like a key.
func (c *Column) domainBeside(other *Column) float64 {
	switch {
	case c.counted, c.ranged && !other.ranged, other.domain < other.source.rows/2, other.domain <= 1:
		return c.domain
	case c.ranged && other.ranged && other.span > 0:
		return min(c.domain, other.domain*max(c.span/other.span, 1))
	}
	return min(c.domain, other.domain)
}

// Matched returns the fraction of probe's rows whose value build holds.
func Matched(probe, build Column) float64 {
	return min(build.Distinct/values(&probe, &build), 1)
}

// A Match says how the rows of a join's inputs find each other.
type Match struct {
	// PerLeft is the mean number of matches of a left row.
	PerLeft float64
	// Left and Right are the fractions of each input that have a match.
	Left, Right float64
}

// Matching estimates the matches of j between two inputs.
func Matching(j *plan.Join, left, right *Relation) Match {
	keys := make([]Key, len(j.Keys))
	leftKeys, rightKeys := make([]*expr.Expr, len(keys)), make([]*expr.Expr, len(keys))
	for i, key := range j.Keys {
		l, r := left.Describe(key.Left), right.Describe(key.Right)
		keys[i], leftKeys[i], rightKeys[i] = Key{&l, &r}, key.Left, key.Right
	}
	fraction, residual := Selectivity(keys), 1.0
	if j.Condition != nil {
		residual = Side(max(left.Rows, right.Rows), left, right).Selectivity(j.Condition)
	}
	return Match{
		PerLeft: right.Rows * fraction * residual,
		Left:    min(right.Groups(rightKeys)*fraction, right.Rows*fraction*residual, 1),
		Right:   min(left.Groups(leftKeys)*fraction, left.Rows*fraction*residual, 1),
	}
}

// unmatched returns the fraction of rows that an anti join keeps. Nobody writes one
// that is sure to keep nothing.
func unmatched(matched float64) float64 { return max(1-matched, 0.2) }

// Growth returns the output rows per left row of a join that is not right or full.
func (m Match) Growth(kind plan.JoinKind) float64 {
	switch kind {
	case plan.SemiJoin:
		return m.Left
	case plan.AntiJoin:
		return unmatched(m.Left)
	case plan.LeftJoin:
		return m.PerLeft + 1 - m.Left
	case plan.MarkJoin, plan.SingleJoin:
		return 1
	default:
		return m.PerLeft
	}
}

func join(j *plan.Join, left, right *Relation) *Relation {
	m := Matching(j, left, right)
	rows := left.Rows * m.Growth(j.Kind)
	switch j.Kind {
	case plan.AntiJoin:
		return left.thinned(unmatched(m.Left))
	case plan.RightAntiJoin:
		return right.thinned(unmatched(m.Right))
	case plan.SemiJoin:
		return left.thinned(m.Left).equate(j.Keys, left, right)
	case plan.RightSemiJoin:
		return right.thinned(m.Right).equate(j.Keys, left, right)
	case plan.MarkJoin:
		return left
	case plan.InnerJoin:
		return Side(bounded(rows), left.thinned(m.Left), right.thinned(m.Right)).equate(j.Keys, left, right)
	case plan.RightJoin:
		rows += right.Rows * (1 - m.Right)
	case plan.FullJoin:
		rows += right.Rows*(1-m.Right) + left.Rows*(1-m.Left)
	}
	return Side(bounded(rows), left, right)
}

func bounded(rows float64) float64 { return min(max(rows, 1), MaxRows) }

// equate leaves the key columns of r with only the values that both inputs have.
func (r *Relation) equate(keys []plan.JoinKey, left, right *Relation) *Relation {
	for _, key := range keys {
		a, b := left.Describe(key.Left), right.Describe(key.Right)
		for _, side := range []*expr.Expr{key.Left, key.Right} {
			if c := r.find(underCasts(side).Column); c != nil {
				c.Distinct, c.nulls = min(c.Distinct, a.Distinct, b.Distinct), 0
			}
		}
	}
	return r
}
