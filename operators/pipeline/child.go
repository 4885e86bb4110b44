package pipeline

import (
	"slices"

	"github.com/querndb/quern/internal/plan"
)

// StartChild runs, from one of g's drivers, a graph made from g's Resources. g fails if
// the child does, ends only after it, and reports its figures. done is called when the
// child has ended, well or not.
func (g *Graph) StartChild(child *Graph, done func(error)) {
	g.run.active.Add(1)
	child.Start(g.run.cancel, func(err error) {
		g.fail(err)
		g.adopt(child.Profile())
		done(err)
		g.leave()
	})
}

// adopt adds a child's figures to those of the same pipelines in earlier children.
func (g *Graph) adopt(pipelines []plan.PipelineProfile) {
	g.run.mu.Lock()
	defer g.run.mu.Unlock()
	for _, p := range pipelines {
		i := slices.IndexFunc(g.run.adopted, func(earlier plan.PipelineProfile) bool {
			return slices.EqualFunc(earlier.Operators, p.Operators, func(a, b plan.OperatorProfile) bool {
				return a.Node == b.Node && a.Name == b.Name
			})
		})
		if i < 0 {
			g.run.adopted = append(g.run.adopted, p)
			continue
		}
		total := &g.run.adopted[i]
		addProfile(total, p.Operators)
		for j, op := range p.Operators {
			sum := &total.Operators[j]
			sum.PeakMemory = max(sum.PeakMemory, op.PeakMemory)
			if op.Counters != nil { // replaces the old map, which Profile may have shared
				for name, n := range sum.Counters {
					op.Counters[name] += n
				}
				sum.Counters = op.Counters
			}
		}
	}
}
