package operators

import (
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/order"
	"github.com/querndb/quern/operators/pipeline"
)

func (c *compiler) send(node *plan.Node) error {
	op, ok := node.Op.(*plan.Send)
	if !ok {
		return sqlerr.New(sqlerr.Internal, "a fragment must end in a Send, not %T", node.Op)
	}
	input, err := c.stream(node.Inputs[0])
	if err != nil {
		return err
	}
	part, outlet := c.g.Part(node, "send"), c.instance.Exchange.Outlet(op.Exchange)
	detours := c.detours(part, op)
	open := func() (pipeline.Sink, error) {
		keys, err := expr.NewEvaluator(op.Keys, input.IDs(), c.g.Env)
		if err != nil {
			return nil, err
		}
		writer := outlet.NewWriter()
		for _, d := range detours {
			writer = d.wrap(writer)
		}
		return &sender{outlet: outlet, writer: writer, keys: keys}, nil
	}
	input.Into(part, open, func() error {
		part.Count(plan.BytesSent, outlet.BytesSent())
		outlet.Finish()
		for _, d := range detours {
			if err := d.finish(); err != nil {
				return err
			}
		}
		return nil
	})
	return nil
}

// A detour takes the rows of hot keys out of a shuffle, and sends them by another edge.
type detour interface {
	// wrap returns one driver's writer, which passes the other rows to cold.
	wrap(cold cluster.BlockWriter) cluster.BlockWriter
	// finish is called after every writer's Flush.
	finish() error
}

// detours returns those of a Send. The last sees the rows first.
func (c *compiler) detours(part *pipeline.Part, op *plan.Send) (detours []detour) {
	if op.Skew != nil {
		detours = append(detours, c.newSpreader(part, op.Skew))
	}
	if op.Scatters != nil {
		detours = append(detours, c.newScatterer(part, op.Scatters))
	}
	if op.Copies != nil { // last, since no one owner could lend the rows of a scattered key
		detours = append(detours, c.newCopier(part, op.Copies))
	}
	return detours
}

type sender struct {
	pipeline.NoClose
	outlet cluster.Outlet
	writer cluster.BlockWriter
	keys   *expr.Evaluator
}

func (s *sender) Ready() error {
	if s.outlet.Abandoned() {
		return pipeline.ErrEnough
	}
	return s.writer.Ready()
}

func (s *sender) Consume(b *vector.Batch) error {
	keys, err := s.keys.Eval(b)
	if err != nil {
		return err
	}
	return s.writer.Write(b, keys)
}

func (s *sender) Stalled() error { return s.writer.Flush() }

func (s *sender) Finish() error { return s.writer.Flush() }

func (c *compiler) receive(node *plan.Node, op *plan.Receive) (*pipeline.Stream, error) {
	inlet := c.instance.Exchange.Inlet(op.Exchange)
	if len(op.Order) > 0 {
		return order.Receive(c.g, node, inlet), nil
	}
	part := c.g.Part(node, "receive")
	// Few rows are not worth waking several drivers for.
	drivers := func() int { return int(min(node.Rows/vector.MaxRows, vector.MaxRows)) + 1 }
	stream := c.g.Source(part, op.Out, drivers, func() (pipeline.Source, error) {
		return receiver{BlockReader: inlet.NewReader(cluster.AnySender)}, nil
	})
	stream.Drained(func() error {
		part.Count(plan.BytesReceived, inlet.BytesReceived())
		inlet.Close()
		return nil
	})
	return stream, nil
}

type receiver struct {
	pipeline.NoClose
	cluster.BlockReader
}
