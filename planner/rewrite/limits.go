package rewrite

import (
	"math"

	"github.com/querndb/quern/internal/plan"
)

// maxTopN is the most rows for which keeping the best beats sorting all, which can spill.
const maxTopN = 100_000

// dropUselessSorts removes the sorts whose order nothing can observe.
func (o *optimizer) dropUselessSorts() {
	for i := range o.Spools {
		o.Spools[i].Root = dropSorts(o.Spools[i].Root, false)
	}
	o.Root = dropSorts(o.Root, true)
}

func dropSorts(n *plan.Node, observed bool) *plan.Node {
	below := false
	switch op := n.Op.(type) {
	case *plan.Sort:
		if !observed {
			return dropSorts(n.Inputs[0], false)
		}
	case *plan.Filter, *plan.Project, *plan.Unnest:
		below = observed
	case *plan.Limit:
		below = true
	case *plan.Aggregate:
		// By custom, array_agg over a sorted subquery sees the rows in order.
		for i := range op.Calls {
			below = below || collects(&op.Calls[i]) && len(op.Calls[i].OrderBy) == 0
		}
	case *plan.Modify:
		// Rows are stored as they come, unless the table has an order of its own.
		below = op.Insert && len(op.Table.Native.SortKey) == 0
	case *plan.Window:
		below = len(op.PartitionBy)+len(op.OrderBy) == 0
	}
	for i, input := range n.Inputs {
		n.Inputs[i] = dropSorts(input, below)
	}
	return n
}

// pushLimits tells the nodes below each Limit how few rows are wanted of them.
func (o *optimizer) pushLimits() {
	o.bottomUp(func(n *plan.Node) *plan.Node {
		limit, ok := n.Op.(*plan.Limit)
		if !ok || limit.Count == plan.NoLimit || limit.Count > math.MaxInt64-limit.Offset {
			return n
		}
		if exact := offerLimit(n.Inputs[0], limit.Offset+limit.Count); exact && limit.Offset == 0 {
			return n.Inputs[0]
		}
		return n
	})
}

// offerLimit lets n stop after its first count rows, and reports whether it will.
func offerLimit(n *plan.Node, count int64) bool {
	switch op := n.Op.(type) {
	case *plan.Project:
		return offerLimit(n.Inputs[0], count)
	case *plan.Sort:
		if count <= maxTopN && len(op.Keys) > 0 {
			n.Op = &plan.TopN{Keys: op.Keys, Count: count}
			return true
		}
	case *plan.Union:
		for _, input := range n.Inputs {
			offerLimit(input, count)
		}
	case *plan.Join:
		if op.Kind == plan.LeftJoin || op.Kind == plan.MarkJoin || op.Kind == plan.SingleJoin {
			if !offerLimit(n.Inputs[0], count) {
				n.Inputs[0] = plan.New(&plan.Limit{Count: count}, n.Inputs[0])
			}
		}
	}
	return false
}
