package operators

import (
	"cmp"
	"maps"
	"sync/atomic"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/operators/aggregate"
	"github.com/querndb/quern/operators/join"
	"github.com/querndb/quern/operators/order"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/window"
	"github.com/querndb/quern/scheduler"
)

// A compiler adds plan nodes to a graph.
type compiler struct {
	*Execution
	g        *pipeline.Graph
	spools   map[plan.SpoolID]*spool
	arrivals map[plan.ExchangeID]*filterArrival
	// prefers is as in format.DynamicFilter.
	prefers map[plan.FilterID]int
	// read has, for some nodes, the only columns of their output that anything reads.
	read map[*plan.Node]plan.ColumnSet
	// spooled counts the bytes that the finished spools keep in memory.
	spooled atomic.Int64
}

func newCompiler(e *Execution) *compiler {
	return &compiler{
		Execution: e, g: e.graph, spools: make(map[plan.SpoolID]*spool),
		arrivals: make(map[plan.ExchangeID]*filterArrival), read: make(map[*plan.Node]plan.ColumnSet),
		prefers: make(map[plan.FilterID]int),
	}
}

func (e *Execution) compile() (err error) {
	defer scheduler.Recover(&err)
	c := newCompiler(e)
	for _, s := range e.instance.Fragment.Spools {
		if err := c.spool(s); err != nil {
			return err
		}
	}
	for _, root := range e.instance.Fragment.Roots {
		if err := c.send(root); err != nil {
			return err
		}
	}
	return nil
}

// stream returns the rows of node.
func (c *compiler) stream(node *plan.Node) (*pipeline.Stream, error) {
	c.noteReads(node)
	switch op := node.Op.(type) {
	case *plan.Scan:
		return c.scan(node, op)
	case *plan.Values:
		return c.values(node, op), nil
	case *plan.Series:
		return c.series(node, op), nil
	case *plan.SpoolScan:
		return c.spoolScan(node, op)
	case *plan.Receive:
		return c.receive(node, op)
	case *plan.Union:
		return c.union(node, op)
	case *plan.Sort, *plan.TopN:
		return c.sort(node, order.Everything)
	case *plan.Limit:
		if isSorted(node.Inputs[0]) {
			return c.limitSorted(node, op)
		}
	case *plan.Join:
		return c.join(node, op)
	case *plan.Modify:
		if _, computed := node.Inputs[0].Op.(*plan.Project); computed && op.Insert && op.ShowsRows {
			return c.modifyComputed(node, op)
		}
	}
	input, err := c.stream(node.Inputs[0])
	if err != nil {
		return nil, err
	}
	switch op := node.Op.(type) {
	case *plan.Filter:
		return filter(c.g, node, op, input), nil
	case *plan.Project:
		return project(c.g, node, op, input), nil
	case *plan.Expand:
		return expand(c.g, node, op, input), nil
	case *plan.Limit:
		return limit(c.g, node, op, input), nil
	case *plan.Aggregate:
		return aggregate.Build(c.g, node, input)
	case *plan.Unnest:
		return unnest(c.g, node, op, input), nil
	case *plan.Window:
		return window.Build(c.g, node, input, c.read[node])
	case *plan.Recursive:
		return c.recursive(node, op, input), nil
	case *plan.Write:
		return c.write(node, op, input), nil
	case *plan.Modify:
		return c.modify(node, op, input)
	default:
		return nil, sqlerr.New(sqlerr.Internal, "a worker cannot run a node of type %T here", op)
	}
}

func (c *compiler) join(node *plan.Node, op *plan.Join) (*pipeline.Stream, error) {
	scatter := cmp.Or(op.Scatter, &plan.Scatter{})
	right, err := c.alongside(node.Inputs[1], scatter.Scattered)
	if err != nil {
		return nil, err
	}
	left := func() (*pipeline.Stream, error) { return c.alongside(node.Inputs[0], scatter.Copied) }
	peers := join.Peers{Instances: c.instance.Count, Publish: c.publishFilter}
	if op.Skew == nil {
		return join.Build(c.g, node, right, left, peers)
	}
	peers.Lend = c.newLender(node, op).lend
	cold, err := join.Build(c.g, node, right, left, peers)
	if err != nil {
		return nil, err
	}
	hot, err := c.hotJoin(node, op)
	if err != nil {
		return nil, err
	}
	return cold.With(hot), nil
}

// noteReads records which columns are read of node's input, where that is plain to see.
func (c *compiler) noteReads(node *plan.Node) {
	var read plan.ColumnSet
	switch op := node.Op.(type) {
	case *plan.Project:
		read = plan.ColumnSet{}
	case *plan.Aggregate:
		if op.Phase != plan.Final {
			read = plan.ColumnSet{}
		}
	case *plan.Filter, *plan.Window:
		read = maps.Clone(c.read[node])
	}
	if read != nil {
		node.EachExpr(func(e **expr.Expr) { read.AddRead(*e) })
		c.read[node.Inputs[0]] = read
	}
}
