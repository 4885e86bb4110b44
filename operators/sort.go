package operators

import (
	"math"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/operators/order"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/storage/format"
)

// isSorted reports whether node is a Sort or a TopN, or projections of one.
func isSorted(node *plan.Node) bool {
	switch node.Op.(type) {
	case *plan.Project:
		return isSorted(node.Inputs[0])
	case *plan.Sort, *plan.TopN:
		return true
	}
	return false
}

// sort returns the wanted rows of a node that isSorted.
func (c *compiler) sort(node *plan.Node, wanted order.Range) (*pipeline.Stream, error) {
	if op, ok := node.Op.(*plan.Project); ok {
		input, err := c.sort(node.Inputs[0], wanted)
		if err != nil {
			return nil, err
		}
		return project(c.g, node, op, input), nil
	}
	var publish func(format.KeyFilter)
	if op, ok := node.Op.(*plan.TopN); ok && op.Filter != 0 {
		publish = func(filter format.KeyFilter) { c.filters.Publish(op.Filter, filter) }
		if c.prefers[op.Filter] = -1; op.Keys[0].Descending {
			c.prefers[op.Filter] = 1
		}
	}
	input, err := c.stream(node.Inputs[0])
	if err != nil {
		return nil, err
	}
	return order.Sort(c.g, node, input, wanted, publish), nil
}

// limitSorted leaves a Limit to the sort below it, which then need not put the other
// rows in order. The limiter stays, to count the rows for the profile.
func (c *compiler) limitSorted(node *plan.Node, op *plan.Limit) (*pipeline.Stream, error) {
	wanted := order.Range{From: int(op.Offset), To: math.MaxInt}
	if op.Count != plan.NoLimit && op.Count < math.MaxInt-op.Offset {
		wanted.To = int(op.Offset + op.Count)
	}
	input, err := c.sort(node.Inputs[0], wanted)
	if err != nil {
		return nil, err
	}
	return limit(c.g, node, &plan.Limit{Count: plan.NoLimit}, input), nil
}
