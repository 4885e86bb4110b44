package coordinator

import "github.com/querndb/quern/internal/plan"

const (
	// shortRows is the most rows, over all its operators, of a query that counts as short.
	shortRows = 2 << 20
	// valueBytes is the guess at one value of a row, in a table or on its way.
	valueBytes = 16
	// columnBytes is what one thread's scan needs for a column: a page and a dictionary.
	columnBytes = 2 << 20
	// exchangeBytes is what the two ends of an exchange hold when it is full.
	exchangeBytes = 8 << 20
	// A share is at most half of its lane, because a query that needs more spills in any case.
	greatestLongShare, greatestShortShare = longLane / 2, shortLane / 2
)

// estimateDemand judges a query by the planner's estimates. A wrong one costs
// time, never the answer.
func estimateDemand(fragments []*plan.Fragment, workers []*member) demand {
	// kept is divided among the workers. Scans and exchanges cost each worker the same.
	var rows, kept, scanning, sending float64
	bytes := func(n *plan.Node) float64 { return n.Rows * float64(len(n.Columns())+1) * valueBytes }
	for _, fragment := range fragments {
		fragment.Walk(func(n *plan.Node) {
			rows += n.Rows
			switch op := n.Op.(type) {
			case *plan.Scan:
				rows += op.Table.Rows
				scanning += float64(len(op.Read)) * min(op.Table.Rows*valueBytes, columnBytes)
			case *plan.Send:
				sending += min(bytes(n), exchangeBytes)
			case *plan.Join:
				kept += bytes(n.Inputs[1])
			case *plan.Aggregate, *plan.Sort, *plan.Window:
				kept += bytes(n)
			}
		})
	}
	d, greatest := demand{short: rows <= shortRows}, greatestLongShare
	if d.short {
		greatest = greatestShortShare
	}
	for _, w := range workers {
		if r := w.registration; r.Memory > 0 {
			need := kept/float64(len(workers)) + scanning*float64(r.Threads) + sending
			d.share = min(max(d.share, need/float64(r.Memory)), greatest)
		}
	}
	return d
}

// larger returns what to ask for after running out of memory among other queries: the
// whole short lane, then the whole long one, and at last the workers to itself.
func (d demand) larger() demand {
	switch {
	case d.short && d.share < shortLane:
		return demand{share: shortLane, short: true}
	case d.share < longLane:
		return demand{share: longLane}
	}
	return demand{share: longLane, alone: true}
}

// leastMemory returns what the planner may count on each worker to have; 0 for any amount.
func (q *query) leastMemory(workers []*member) (least int64) {
	if q.settings.worker.ForceSpill {
		return 1
	}
	least = q.settings.worker.Quota.Memory
	for _, w := range workers {
		if memory := w.registration.Memory; least == 0 || memory > 0 && memory < least {
			least = memory
		}
	}
	return least
}
