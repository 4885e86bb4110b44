package rewrite

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
)

const (
	// entryBytes is what a row of a hash table costs beyond its columns.
	entryBytes = 32
	// markingPenalty is the extra cost of a join that must remember which of its build
	// rows were matched.
	markingPenalty = 1.5
)

// chooseBuildSides makes the smaller input of each join the one that is stored.
func (o *optimizer) chooseBuildSides() {
	estimates := estimate.New(o.Query)
	size := func(n *plan.Node) float64 { return estimates.Rows(n) * (entryBytes + estimate.Width(n.Columns())) }
	o.walk(func(n *plan.Node) {
		j, ok := n.Op.(*plan.Join)
		if !ok {
			return
		}
		if _, ok := mirrored[j.Kind]; !ok || len(j.Keys) == 0 && j.Kind != plan.InnerJoin {
			return
		}
		left := size(n.Inputs[0])
		if mirrored[j.Kind] != j.Kind {
			left *= markingPenalty
		}
		if left < size(n.Inputs[1]) {
			flip(n, j)
		}
	})
}
