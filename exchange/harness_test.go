package exchange

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
)

func TestMain(m *testing.M) {
	runBenchmarkPeer()
	goleak.VerifyTestMain(m)
}

// edge is the exchange under test. Its rows are a number and that number as text.
const edge plan.ExchangeID = 2

var rowTypes = []types.Type{types.Int64, types.Text}

func label(n int64) string { return fmt.Sprint("a row numbered ", n)[n%15:] }

// A node is a manager on loopback, as a process would have it.
type node struct {
	*Manager
	address string
	memory  *memory.Account
}

// newNode returns a node whose calls from others go by rule, unless that is nil.
func newNode(t testing.TB, limit int64, rule rpctest.Rule) *node {
	listener := rpctest.Listen(t)
	n := &node{Manager: New(Config{}), address: listener.Addr().String(), memory: memory.NewRoot(limit)}
	n.Serve(listener)
	if rule != nil {
		n.address = rpctest.NewProxy(t, n.address, rule).Address
	}
	t.Cleanup(func() {
		n.Close()
		if n.memory.Used() != 0 || n.memory.Children() != 0 || n.earlyBytes != 0 {
			t.Errorf("%d bytes in %d accounts, and %d of events, are left", n.memory.Used(), n.memory.Children(), n.earlyBytes)
		}
	})
	return n
}

var lastQuery atomic.Int64

// layEdge returns instances at the given addresses, joined by edge.
func layEdge(routing plan.Routing, columns []types.Type, blockBytes int, from, to []string) (senders, receivers []*cluster.Instance) {
	var out []plan.Column
	for _, t := range columns {
		out = append(out, plan.Column{Type: t})
	}
	fragments := []*plan.Fragment{
		{ID: 0, Roots: []*plan.Node{plan.New(&plan.Send{Exchange: plan.ResultExchange}, plan.New(&plan.Receive{Exchange: edge, Out: out}))}},
		{ID: 1, Roots: []*plan.Node{plan.New(&plan.Send{Exchange: edge, Routing: routing}, plan.New(&plan.Values{Out: out}))}},
	}
	template := cluster.Instance{ID: cluster.InstanceID{Query: cluster.QueryID(fmt.Sprint("q", lastQuery.Add(1)))}}
	template.Settings.BlockBytes = blockBytes
	layout, err := cluster.Lay(template, fragments, [][]string{to, from})
	if err != nil {
		panic(err)
	}
	for _, receiver := range layout.Instances[0] { // the tests want no result
		receiver.Fragment, receiver.Outputs = &plan.Fragment{Roots: fragments[0].Roots[0].Inputs}, nil
	}
	return layout.Instances[1], layout.Instances[0]
}

// An end is an open instance.
type end struct {
	*Endpoint
	ctx context.Context
}

func (n *node) start(t testing.TB, instance *cluster.Instance) end {
	limited, stop := context.WithTimeout(context.Background(), rpctest.Deadline)
	ctx, interrupt := context.WithCancelCause(limited)
	e, err := n.Open(instance, n.memory, interrupt)
	if err != nil {
		panic(err)
	}
	t.Cleanup(func() {
		e.Close(context.Canceled)
		stop()
	})
	return end{e, ctx}
}

// patiently repeats a call while it is blocked.
func (e end) patiently(call func() error) error {
	for {
		err := call()
		blocked, ok := errors.AsType[*wait.Blocked](err)
		if !ok {
			return err
		}
		select {
		case <-blocked.Ready():
		case <-e.ctx.Done():
			return context.Cause(e.ctx)
		}
	}
}

func numbered(from, to int64) *vector.Batch {
	b := vector.NewBatch(rowTypes)
	b.Reset(int(to - from))
	for n := from; n < to; n++ {
		b.Columns[0].SetValue(int(n-from), types.IntValue(n))
		b.Columns[1].SetValue(int(n-from), types.StringValue(label(n)))
	}
	return b
}

// write is a driver that sends the rows numbered from up to to.
func (e end) write(from, to int64) error {
	w := e.Outlet(edge).NewWriter()
	for ; from < to && !e.Outlet(edge).Abandoned(); from += vector.MaxRows {
		if err := e.patiently(w.Ready); err != nil {
			return err
		}
		b := numbered(from, min(from+vector.MaxRows, to))
		if err := w.Write(b, b.Columns[:1]); err != nil {
			return err
		}
	}
	return w.Flush()
}

// produce is the whole life of a sender with one driver.
func (e end) produce(from, to int64) error {
	err := e.write(from, to)
	if err == nil {
		err = e.Drain(e.ctx)
	}
	if errors.Is(err, ErrAbandoned) {
		err = e.Err()
	}
	e.Close(err)
	return err
}

// next appends the numbers of one batch, and reports whether there was one.
func (e end) next(r cluster.BlockReader, rows *[]int64) (bool, error) {
	var b *vector.Batch
	if err := e.patiently(func() (err error) { b, err = r.Next(); return err }); b == nil {
		return false, err
	}
	for i := range b.Rows {
		n := b.Columns[0].Peek(i).Int()
		if got := b.Columns[1].Peek(i).Str(); got != label(n) || b.Rows > vector.MaxRows {
			return false, fmt.Errorf("row %d of a batch of %d says %q", n, b.Rows, got)
		}
		*rows = append(*rows, n)
	}
	return true, nil
}

// read is a driver that returns the numbers of the rows it gets.
func (e end) read(sender int) (rows []int64, err error) {
	r := e.Inlet(edge).NewReader(sender)
	for more := true; more; {
		more, err = e.next(r, &rows)
	}
	return rows, err
}

// consume is the whole life of a receiver with one driver.
func (e end) consume() ([]int64, error) {
	rows, err := e.read(cluster.AnySender)
	e.Close(err)
	return rows, err
}

func (e end) stalled() bool { return e.outlets[edge].stalled.Load() }

// checkOnce checks that the parts hold each number below n, once.
func checkOnce(t testing.TB, n int, parts ...[]int64) {
	t.Helper()
	seen := make([]int, n)
	for _, rows := range parts {
		for _, row := range rows {
			seen[row]++
		}
	}
	for row, times := range seen {
		if times != 1 {
			t.Fatalf("row %d arrived %d times", row, times)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}
