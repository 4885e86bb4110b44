package rewrite

import (
	"math"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
)

// maxExhaustive is the most parts whose every order is tried. The time for that
// triples with each.
const maxExhaustive = 11

// The costs of a hash join, in units of one lookup in a table that fits the cache.
const (
	buildCost     = 3.0     // for each row stored
	byteCost      = 1. / 16 // for each byte of those rows
	rejectCost    = 0.3     // for each row probed: one that has no match is mostly dropped in its scan
	outputCost    = 0.5     // for each row emitted
	cachedRows    = 1 << 15 // the largest table that fits the cache
	missesPerLog2 = 0.35    // the extra cost of a lookup for each doubling past that
)

// A part is the cheapest known way to join some leaves.
type part struct {
	leaves leafSet
	// neighbors are the leaves that share a class with one of these.
	neighbors   leafSet
	rows, width float64
	cost        float64
	// left probes right. Both are nil for one leaf.
	left, right *part
}

// A joinSearch finds a cheap order for a graph: by dynamic programming over all bushy
// trees, after joining greedily until few enough parts are left.
type joinSearch struct {
	*joinGraph
	sizes *joinSizes
}

func newJoinSearch(g *joinGraph, estimates *estimate.Estimator) joinSearch {
	return joinSearch{g, newJoinSizes(g, estimates)}
}

func (s joinSearch) best() *part {
	parts := make([]*part, len(s.leaves))
	for i := range parts {
		parts[i] = &part{leaves: 1 << i, rows: s.sizes.leaves[i].Rows, width: s.payload(i)}
		for _, class := range s.classes {
			if leaves := classLeaves(class); leaves.has(1 << i) {
				parts[i].neighbors |= leaves
			}
		}
	}
	for len(parts) > 1 {
		if len(parts) <= maxExhaustive {
			parts = s.exhaust(parts)
		}
		if len(parts) > 1 {
			parts = s.joinSmallest(parts)
		}
	}
	return parts[0]
}

// payload returns the width of the columns that a leaf brings besides its keys.
func (s joinSearch) payload(i int) float64 {
	l := s.leaves[i]
	if l.join != nil && l.join.Kind != plan.LeftJoin && l.join.Kind != plan.SingleJoin {
		return 0
	}
	keys := plan.ColumnSet{}
	for _, m := range slices.Concat(s.classes...) {
		keys.AddRead(m.expr)
	}
	_, others := partition(l.node.Columns(), func(c plan.Column) bool { return keys[c.ID] })
	return estimate.Width(others)
}

// A link is how two parts can be joined.
type link uint8

const (
	forbidden link = iota
	unrelated      // a cross product
	compared       // by a condition, but not by keys
	keyed
)

// link says how a and b can be joined; b is the one that may be an outer leaf.
func (s joinSearch) link(a, b *part) link {
	if s.outerJoin(a) != nil {
		return forbidden
	}
	if j := s.outerJoin(b); j != nil {
		switch {
		case !a.leaves.has(s.leaves[b.leaves.first()].needs):
			return forbidden
		case len(j.Keys) > 0, j.Test != nil && j.Condition == nil:
			return keyed
		}
		return compared
	}
	if a.neighbors&b.leaves != 0 {
		return keyed
	}
	result := unrelated
	for i, t := range s.terms {
		if !(a.leaves | b.leaves).has(t.leaves) || a.leaves.has(t.leaves) || b.leaves.has(t.leaves) {
			continue
		}
		if sides := s.sizes.termSides[i]; sides[0] != 0 && (a.leaves.has(sides[0]) && b.leaves.has(sides[1]) || b.leaves.has(sides[0]) && a.leaves.has(sides[1])) {
			return keyed
		}
		result = compared
	}
	return result
}

// join returns the cheaper way to join a and b, and how they are linked.
func (s joinSearch) join(a, b *part, worst link) (part, bool) {
	if s.outerJoin(a) != nil {
		a, b = b, a
	}
	how := s.link(a, b)
	if how < worst {
		return part{}, false
	}
	p := part{leaves: a.leaves | b.leaves, neighbors: a.neighbors | b.neighbors, width: a.width + b.width, left: a, right: b}
	p.rows = s.sizes.rows(p.leaves)
	cost, flipped := hashCost(a, b, p.rows), hashCost(b, a, p.rows)
	if j := s.outerJoin(b); j == nil && flipped < cost {
		p.left, p.right, cost = b, a, flipped
	} else if j != nil && j.Kind != plan.MarkJoin && j.Kind != plan.SingleJoin {
		cost = min(cost, flipped*markingPenalty) // chooseBuildSides flips it.
	}
	if how != keyed {
		cost += a.rows * b.rows
	}
	p.cost = a.cost + b.cost + cost
	return p, true
}

func hashCost(probe, build *part, out float64) float64 {
	lookup := 1.0
	if build.rows > cachedRows {
		_, doublings := math.Frexp(build.rows / cachedRows)
		lookup += missesPerLog2 * float64(doublings)
	}
	return build.rows*(buildCost+build.width*byteCost)*lookup + probe.rows*rejectCost + min(probe.rows, out)*lookup + out*outputCost
}

// exhaust finds the best plan for every set of parts that can be joined without a cross
// product, and returns the fewest such plans that cover them all.
func (s joinSearch) exhaust(parts []*part) []*part {
	best := make([]*part, 1<<len(parts))
	for i, p := range parts {
		best[1<<i] = p
	}
	for set := 3; set < len(best); set++ {
		var cheapest part
		rest := set & (set - 1)
		for b := rest; b != 0; b = (b - 1) & rest {
			x, y := best[set^b], best[b]
			if x == nil || y == nil || cheapest.left != nil && x.cost+y.cost >= cheapest.cost {
				continue
			}
			if p, ok := s.join(x, y, compared); ok && (cheapest.left == nil || p.cost < cheapest.cost) {
				cheapest = p
			}
		}
		if cheapest.left != nil {
			best[set] = new(cheapest)
		}
	}
	var cover []*part
	for left := len(best) - 1; left != 0; {
		largest := 0
		for set := left; set != 0; set = (set - 1) & left {
			if best[set] != nil && leafSet(set).size() > leafSet(largest).size() {
				largest = set
			}
		}
		cover, left = append(cover, best[largest]), left^largest
	}
	return cover
}

// joinSmallest joins the two parts whose join costs least, by keys if any two can be.
func (s joinSearch) joinSmallest(parts []*part) []*part {
	for worst := keyed; ; worst-- {
		var best part
		least := math.Inf(1)
		for i, a := range parts {
			for _, b := range parts[:i] {
				// Rows that a join adds burden every later one.
				p, ok := s.join(a, b, worst)
				if cost := p.cost - a.cost - b.cost + buildCost*p.rows; ok && (best.left == nil || cost < least) {
					best, least = p, cost
				}
			}
		}
		if best.left != nil {
			parts = slices.DeleteFunc(parts, func(p *part) bool { return best.leaves.has(p.leaves) })
			return append(parts, &best)
		}
	}
}
