package coordinator

import "github.com/querndb/quern/internal/plan"

const (
	// shortRows is the most rows, over all its operators, of a query that counts as short.
	shortRows = 2 << 20
	// valueBytes is the guess at one value kept by a join, an aggregate or a sort.
	valueBytes = 16
	// threadBytes is the guess at one thread's scan buffers and exchange blocks.
	threadBytes = 16 << 20
	// A share is at most a half, because a query that needs more spills in any case.
	leastShare, greatestShare = 1.0 / 32, 1.0 / 2
)

// estimateDemand judges a query by the planner's estimates. A wrong one costs
// time, never the answer.
func estimateDemand(fragments []*plan.Fragment, workers []*member) demand {
	var rows, kept float64
	keep := func(n *plan.Node) { kept += n.Rows * float64(len(n.Columns())+1) * valueBytes }
	for _, fragment := range fragments {
		fragment.Walk(func(n *plan.Node) {
			rows += n.Rows
			switch op := n.Op.(type) {
			case *plan.Scan:
				rows += op.Table.Rows
			case *plan.Join:
				keep(n.Inputs[1])
			case *plan.Aggregate, *plan.Sort, *plan.Window:
				keep(n)
			}
		})
	}
	d := demand{share: leastShare, short: rows <= shortRows}
	for _, w := range workers {
		if memory := w.registration.Memory; memory > 0 {
			need := kept/float64(len(workers)) + float64(w.registration.Threads)*threadBytes
			d.share = min(max(d.share, need/float64(memory)), greatestShare)
		}
	}
	return d
}
