package exchange

import (
	"context"
	"errors"
	"sync"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/wait"
)

// An outlet or inlet aims to hold no more than its budget: a share of the memory
// limit, up to maxBudget.
const (
	budgetShare = 16
	maxBudget   = 32 << 20
)

// ErrAbandoned interrupts an instance whose rows nobody wants any more. It is not a
// failure.
var ErrAbandoned = errors.New("every receiver has closed its channel")

var errClosed = sqlerr.New(sqlerr.QueryCanceled, "the instance has ended")

// noteColumns are the columns of the edges of runtime filters, asks and grants.
var noteColumns = []types.Type{types.Bytes}

// An Endpoint is one instance's ends of all its channels. It implements
// cluster.Exchange.
type Endpoint struct {
	manager   *Manager
	id        cluster.InstanceID
	address   string
	interrupt func(error)
	// ctx ends the calls in progress. It is cancelled only by a failure: the last
	// acknowledgements and closes may outlive an instance that ends well.
	ctx   context.Context
	abort context.CancelFunc

	// These maps do not change after Open.
	outlets  map[plan.ExchangeID]*outlet
	inlets   map[plan.ExchangeID]*inlet
	channels map[int32]*channel

	// mu guards all that changes in the endpoint, its outlets, inlets, channels and feeds.
	mu      sync.Mutex
	account *memory.Account // nil once closed
	err     error
	closed  bool
	drained wait.Signal
}

// Open joins an instance to its peers, and charges its blocks to account. interrupt is
// called with the endpoint's first failure, and with ErrAbandoned; it must not block.
func (m *Manager) Open(instance *cluster.Instance, account *memory.Account, interrupt func(error)) (*Endpoint, error) {
	e := &Endpoint{
		manager: m, id: instance.ID, address: instance.Address, interrupt: interrupt,
		outlets: map[plan.ExchangeID]*outlet{}, inlets: map[plan.ExchangeID]*inlet{}, channels: map[int32]*channel{},
	}
	e.ctx, e.abort = context.WithCancel(context.Background())
	if err := e.build(instance, account.Limit()); err != nil {
		return nil, err
	}
	e.account = account.Child("exchange")
	early, err := m.register(e)
	if err != nil {
		e.account.Close()
		return nil, err
	}
	for _, ev := range early {
		if err := ev.apply(e); err != nil {
			e.Close(err)
			return nil, err
		}
	}
	return e, nil
}

// build makes an outlet or inlet for each edge of the instance's fragment.
func (e *Endpoint) build(instance *cluster.Instance, memoryLimit int64) error {
	if err := instance.CheckPeers(); err != nil {
		return err
	}
	budget := int64(maxBudget)
	if memoryLimit > 0 {
		budget = min(budget, memoryLimit/budgetShare)
	}
	edges := edgesOfRows(instance.Fragment)
	shapeOf := func(id plan.ExchangeID) shape {
		if s, ok := edges[id]; ok {
			return s
		}
		return shape{routing: plan.Broadcast, columns: noteColumns, side: true}
	}
	for id, receivers := range instance.Outputs {
		o := &outlet{endpoint: e, id: id, shape: shapeOf(id)}
		o.connect(receivers, budget, instance.Settings.BlockBytes)
		e.outlets[id] = o
	}
	for id, senders := range instance.Inputs {
		s := shapeOf(id)
		in := &inlet{endpoint: e, columns: s.columns, reason: wait.Input}
		if s.side {
			in.reason = wait.Filter
		}
		in.connect(senders, budget, instance.Settings.BlockBytes)
		e.inlets[id] = in
	}
	return nil
}

// A shape is what an edge carries, and how.
type shape struct {
	routing plan.Routing
	columns []types.Type
	// side marks an edge that carries a little beside a query's rows, such as a runtime
	// filter. It never parks its sender, nor keeps it alive.
	side bool
}

// edgesOfRows returns the shapes of f's edges, but for the side ones that carry noteColumns.
func edgesOfRows(f *plan.Fragment) map[plan.ExchangeID]shape {
	edges := map[plan.ExchangeID]shape{}
	f.Walk(func(n *plan.Node) {
		switch op := n.Op.(type) {
		case *plan.Send:
			edges[op.Exchange] = shape{routing: op.Routing, columns: plan.Types(n.Columns())}
			if op.Skew != nil {
				edges[op.Skew.Hot] = shape{routing: plan.RoundRobin, columns: plan.Types(n.Columns())}
			}
			if s := op.Scatters; s != nil {
				edges[s.Scattered] = shape{routing: plan.RoundRobin, columns: plan.Types(n.Columns())}
				edges[s.Notice] = shape{routing: plan.Broadcast, columns: noteColumns}
			}
			if s := op.Copies; s != nil {
				edges[s.Copied] = shape{routing: plan.Broadcast, columns: plan.Types(n.Columns())}
				edges[s.Notice] = shape{routing: plan.Broadcast, columns: noteColumns}
			}
		case *plan.Receive:
			edges[op.Exchange] = shape{columns: plan.Types(op.Out)}
		case *plan.Join:
			if s := op.Scatter; s != nil {
				edges[s.Copied] = shape{columns: plan.Types(n.Inputs[0].Columns())}
				edges[s.Scattered] = shape{columns: plan.Types(n.Inputs[1].Columns())}
			}
			if op.Skew != nil {
				edges[op.Skew.Hot] = shape{columns: plan.Types(n.Inputs[0].Columns())}
				edges[op.Skew.Lent] = shape{routing: plan.Broadcast, columns: plan.Types(n.Inputs[1].Columns()), side: true}
			}
		}
	})
	return edges
}

func (e *Endpoint) linkTo(peer cluster.Peer) link {
	if peer.Address == e.address {
		return localLink{e.manager}
	}
	return &e.manager.remote
}

// Outlet returns the sending end of an edge that leaves the instance's fragment.
func (e *Endpoint) Outlet(id plan.ExchangeID) cluster.Outlet { return e.outlets[id] }

// Inlet returns the receiving end of an edge that enters the instance's fragment.
func (e *Endpoint) Inlet(id plan.ExchangeID) cluster.Inlet { return e.inlets[id] }

// Err returns the endpoint's first failure, if it has had one.
func (e *Endpoint) Err() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err
}

// Drain is called when the instance has made all its rows. It closes the inlets, and
// waits until every receiver has taken its blocks or closed its channel.
func (e *Endpoint) Drain(ctx context.Context) error {
	e.closeInlets()
	for _, o := range e.outlets {
		if !o.side { // to end an unfinished filter would say that no key passes
			o.Finish()
		}
	}
	for {
		blocked := e.drained.Wait(wait.Credit)
		if done, err := e.isDrained(); done {
			return err
		}
		select {
		case <-blocked.Ready():
		case <-ctx.Done():
			if done, err := e.isDrained(); done {
				return err
			}
			return context.Cause(ctx)
		}
	}
}

func (e *Endpoint) isDrained() (bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range e.channels {
		if e.err == nil && c.outlet.finished && !c.done() {
			return false, nil
		}
	}
	return true, e.err
}

// Close frees everything. With a nil cause it tells the senders that no more is wanted.
// After a failure it tells nobody: the coordinator cancels the peers.
func (e *Endpoint) Close(cause error) {
	var reason *sqlerr.Error
	if cause == nil {
		e.closeInlets()
	} else {
		reason = sqlerr.From(cause)
		e.abort()
	}
	e.manager.unregister(e.id, reason)

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return
	}
	e.closed = true
	if e.err == nil {
		e.err = cause
	}
	for _, c := range e.channels {
		c.discard()
	}
	for _, in := range e.inlets {
		in.discard()
	}
	e.account.Close()
	e.account = nil
	e.wakeAll()
}

func (e *Endpoint) closeInlets() {
	for _, in := range e.inlets {
		in.Close()
	}
}

// The methods below run under the lock.

func (e *Endpoint) fail(err error) {
	if e.err == nil && !e.closed {
		e.err = err
		e.interrupt(err)
		e.wakeAll()
	}
}

// usable returns why drivers may no longer use the endpoint, if so.
func (e *Endpoint) usable() error {
	if e.err == nil && e.closed {
		return errClosed
	}
	return e.err
}

func (e *Endpoint) wakeAll() {
	for _, o := range e.outlets {
		o.credit.Notify()
	}
	for _, in := range e.inlets {
		in.arrival.Notify()
	}
	e.drained.Notify()
}

// noteAbandoned interrupts the instance if none of its rows is wanted.
func (e *Endpoint) noteAbandoned() {
	for _, o := range e.outlets {
		if !o.side && !o.Abandoned() {
			return
		}
	}
	e.interrupt(ErrAbandoned)
}
