package rewrite

import (
	"cmp"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
)

// joinSizes estimates the join of any set of a graph's leaves, the same in whatever
// order they are joined.
type joinSizes struct {
	graph  *joinGraph
	leaves []*estimate.Relation
	// order lists the leaves in the order in which an estimate takes them in. Large
	// tables come first, because they are the ones that refer to the others.
	order []int
	// edges holds for each leaf its equalities with those before it in order. The
	// leaves with which it shares the most come first.
	edges [][]edge
	// growth is the factor by which each leaf multiplies the rows, keys aside.
	growth []float64
	// termFractions and termSides give each term's selectivity and, if it can be
	// hashed, the leaves of its two sides.
	termFractions []float64
	termSides     [][2]leafSet

	known map[leafSet]float64
	// keys and classes are scratch space.
	keys    []estimate.Key
	classes []int
}

type edge struct {
	partner, class int
	key            estimate.Key
}

func newJoinSizes(g *joinGraph, estimates *estimate.Estimator) *joinSizes {
	z := &joinSizes{graph: g, known: map[leafSet]float64{}}
	largest := 1.0
	tables := make([]float64, len(g.leaves))
	for i, l := range g.leaves {
		r := estimates.Of(l.node)
		z.leaves, z.order, z.growth = append(z.leaves, r), append(z.order, i), append(z.growth, r.Rows)
		largest, tables[i] = max(largest, r.Rows), r.Rows
		if scan, ok := l.node.Op.(*plan.Scan); ok {
			tables[i] = scan.Table.Rows
		}
	}
	slices.SortStableFunc(z.order, func(a, b int) int { return cmp.Compare(tables[b], tables[a]) })
	all := estimate.Side(largest, z.leaves...)
	for i, l := range g.leaves {
		if l.join != nil {
			z.growth[i] = estimate.Matching(l.join, all, z.leaves[i]).Growth(l.join.Kind)
		}
	}
	for _, t := range g.terms {
		var sides [2]leafSet
		if g.separates(t.expr) {
			sides = [2]leafSet{g.leavesOf(t.expr.Args[0]), g.leavesOf(t.expr.Args[1])}
		}
		z.termFractions, z.termSides = append(z.termFractions, all.Selectivity(t.expr)), append(z.termSides, sides)
	}
	z.findEdges()
	return z
}

func (z *joinSizes) findEdges() {
	z.edges = make([][]edge, len(z.leaves))
	for c, class := range z.graph.classes {
		values := mapped(class, func(m member) estimate.Column { return z.leaves[m.leaf].Describe(m.expr) })
		for i, m := range class {
			for k, partner := range class {
				if slices.Index(z.order, partner.leaf) < slices.Index(z.order, m.leaf) {
					z.edges[m.leaf] = append(z.edges[m.leaf], edge{partner.leaf, c, estimate.Key{Left: &values[k], Right: &values[i]}})
				}
			}
		}
	}
	for _, edges := range z.edges {
		shared := make([]int, len(z.leaves))
		for _, e := range edges {
			shared[e.partner]++
		}
		slices.SortStableFunc(edges, func(a, b edge) int {
			return cmp.Or(cmp.Compare(shared[b.partner], shared[a.partner]), cmp.Compare(a.partner, b.partner))
		})
	}
}

func (z *joinSizes) rows(set leafSet) float64 {
	if rows, ok := z.known[set]; ok {
		return rows
	}
	rows := 1.0
	for _, i := range z.order {
		if !set.has(1 << i) {
			continue
		}
		z.keys, z.classes = z.keys[:0], z.classes[:0]
		for _, e := range z.edges[i] {
			if set.has(1<<e.partner) && !slices.Contains(z.classes, e.class) {
				z.keys, z.classes = append(z.keys, e.key), append(z.classes, e.class)
			}
		}
		rows = min(rows*z.growth[i]*estimate.Selectivity(z.keys), estimate.MaxRows)
	}
	for i, t := range z.graph.terms {
		if set.has(t.leaves) {
			rows *= z.termFractions[i]
		}
	}
	z.known[set] = max(rows, 1)
	return z.known[set]
}
