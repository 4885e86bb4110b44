package coordinator

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/planner"
)

// An input is the rows of a COPY FROM STDIN. The coordinator holds them all, spilling
// what is much, so that a slow client keeps no worker waiting and an attempt can be
// repeated. It then sends them through the exchange, as the query's last fragment.
type input struct {
	rows *heldRows
	// connected says that the plan reads them, and fields which of their columns.
	connected bool
	fields    []int
}

// Input describes the rows that the statement needs from its client; nil if it needs none.
func (s *Statement) Input() *planner.Input {
	if modify, ok := s.command.(*planner.Modify); ok {
		return modify.Input
	}
	return nil
}

// Load is Run for a statement with an Input. read is to call emit with all of its rows.
func (s *Statement) Load(ctx context.Context, read func(context.Context, Emit) error) (tag string, err error) {
	c, table := s.session.c, s.Input().Table
	held := &heldRows{limit: holdAll, space: c.spill, memory: memory.Reservation{Account: c.results}}
	defer held.discard()
	held.emit = func(context.Context, *vector.Batch) error { return nil } // they are replayed, never released
	err = s.guard(ctx, func(ctx context.Context) (err error) {
		if err = s.session.checkWritable(); err == nil {
			err = read(ctx, func(ctx context.Context, b *vector.Batch) error {
				table.Rows += float64(b.Rows)
				return held.add(ctx, b)
			})
		}
		return s.recordFailure(ctx, err)
	})
	if err != nil {
		return "", err
	}
	s.query.input = &input{rows: held}
	return s.Run(ctx, nil)
}

// connectInput makes the scan of a client's rows, if there is one, a Receive.
func (q *query) connectInput() error {
	var reader *plan.Node
	var lastExchange plan.ExchangeID
	var lastNode plan.NodeID
	for _, f := range q.fragments {
		out, _ := cluster.Edges(f)
		lastExchange = max(lastExchange, slices.Max(out))
		f.Walk(func(n *plan.Node) {
			if scan, ok := n.Op.(*plan.Scan); ok && scan.Table.Format == plan.Client {
				reader = n
			}
			lastNode = max(lastNode, n.ID)
		})
	}
	if reader == nil {
		return nil
	} else if q.input == nil {
		return sqlerr.Unsupported("COPY FROM STDIN outside the PostgreSQL protocol")
	}
	scan := reader.Op.(*plan.Scan)
	node := func(op plan.Op, inputs ...*plan.Node) *plan.Node {
		lastNode++
		return &plan.Node{ID: lastNode, Op: op, Inputs: inputs, Rows: scan.Table.Rows}
	}
	send := node(&plan.Send{Exchange: lastExchange + 1, Routing: plan.RoundRobin}, node(&plan.Values{Out: scan.Read}))
	q.fragments = append(q.fragments, &plan.Fragment{ID: int32(len(q.fragments)), Roots: []*plan.Node{send}, Single: true})
	received := node(&plan.Receive{Exchange: lastExchange + 1, Out: scan.Read})
	if len(scan.Filters) > 0 {
		received = node(&plan.Project{Out: plan.Pass(reader.Columns()...)}, node(&plan.Filter{Condition: expr.And(scan.Filters...)}, received))
	}
	*reader, q.input.fields, q.input.connected = *received, scan.Fields, true
	return nil
}

// sendsInput reports whether fragment f is the one that sends the input.
func (q *query) sendsInput(f int) bool {
	return q.input != nil && q.input.connected && f == len(q.fragments)-1
}

// launch starts an attempt, and with it the sending of the input. end stops both.
func (q *query) launch(ctx context.Context, layout *cluster.Layout, workers []*member) (a *attempt, end func()) {
	var feeding sync.WaitGroup
	var sender *cluster.Instance
	if last := len(layout.Instances) - 1; q.sendsInput(last) {
		sender, layout.Instances = layout.Instances[last][0], layout.Instances[:last]
	}
	a = q.c.launch(ctx, layout, workers, q.nextEpochPart())
	if sender != nil {
		feeding.Go(func() { q.feed(a, sender) })
	}
	return a, func() {
		a.stop(nil)
		feeding.Wait()
	}
}

// feed sends the input to an attempt, which it stops if it cannot.
func (q *query) feed(a *attempt, sender *cluster.Instance) {
	ctx, cancel := context.WithCancelCause(a.running)
	defer cancel(nil)
	end, err := q.c.config.Exchange.Open(sender, q.c.results, cancel)
	if err == nil {
		if err = q.input.send(ctx, end.Outlet(sender.Fragment.Roots[0].Op.(*plan.Send).Exchange)); err == nil {
			err = end.Drain(ctx)
		}
		end.Close(err)
	}
	if err != nil && !errors.Is(err, exchange.ErrAbandoned) {
		a.stop(err)
	}
}

func (in *input) send(ctx context.Context, outlet cluster.Outlet) error {
	writer, read := outlet.NewWriter(), &vector.Batch{Columns: make([]*vector.Vector, len(in.fields))}
	err := in.rows.replay(ctx, func(ctx context.Context, b *vector.Batch) error {
		if err := wait.Until(ctx, writer.Ready); err != nil {
			return err
		}
		for i, field := range in.fields {
			read.Columns[i] = b.Columns[field]
		}
		read.Rows = b.Rows
		return writer.Write(read, nil)
	})
	if err == nil {
		err = writer.Flush()
	}
	if err == nil {
		outlet.Finish()
	}
	return err
}
