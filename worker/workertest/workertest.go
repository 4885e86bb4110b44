// Package workertest has plans and a coordinator for tests of workers.
package workertest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/types"
)

// Endless is a number of rows that no test sees the end of.
const Endless = 1 << 60

var lastQuery atomic.Int64

// Series lays out a new query that shuffles the numbers from 1 to n among the workers at
// the given exchange addresses, and gathers them at template.Address.
func Series(template cluster.Instance, n int64, workers ...string) *cluster.Layout {
	const shuffle = plan.ResultExchange + 1
	column := plan.Column{ID: 1, Name: "n", Type: types.Int64}
	send := &plan.Send{Exchange: shuffle, Routing: plan.Shuffle}
	send.Keys = append(send.Keys, column.Ref())
	fragments := []*plan.Fragment{
		{ID: 0, Roots: []*plan.Node{plan.New(&plan.Send{Exchange: plan.ResultExchange}, plan.New(&plan.Receive{Exchange: shuffle, Out: []plan.Column{column}}))}},
		{ID: 1, Roots: []*plan.Node{plan.New(send, plan.New(&plan.Series{Out: column, Start: 1, Stop: n, Step: 1}))}},
	}
	template.ID.Query = cluster.QueryID(fmt.Sprint("query.", lastQuery.Add(1)))
	layout, err := cluster.Lay(template, fragments, [][]string{workers, workers})
	if err != nil {
		panic(err)
	}
	return layout
}

// Share returns the instances of one of the workers of a Series.
func Share(layout *cluster.Layout, worker int) []*cluster.Instance {
	return []*cluster.Instance{layout.Instances[0][worker], layout.Instances[1][worker]}
}

// Sum reads the result of a Series, and adds it up.
func Sum(ctx context.Context, m *exchange.Manager, layout *cluster.Layout) (sum int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, rpctest.Deadline)
	defer cancel()
	result, err := m.OpenResult(layout.Result, nil)
	if err != nil {
		return 0, err
	}
	defer result.Close()
	for {
		batch, err := result.Next(ctx)
		if batch == nil {
			return sum, err
		}
		for i := range batch.Rows {
			sum += batch.Columns[0].Peek(i).Int()
		}
	}
}

// A Coordinator only remembers what it is told.
type Coordinator struct {
	Incarnation cluster.Incarnation

	reports, workers sync.Map

	mu     sync.Mutex
	epochs []*cluster.EpochReport
}

// Register remembers a worker.
func (c *Coordinator) Register(_ context.Context, worker cluster.Registration) (cluster.Incarnation, error) {
	c.workers.Store(worker.DataNode, worker)
	return c.Incarnation, nil
}

// Report remembers reports.
func (c *Coordinator) Report(_ context.Context, reports ...cluster.Report) error {
	for _, report := range reports {
		c.reports.Store(report.ID, report)
	}
	return nil
}

// ReportEpoch remembers a report.
func (c *Coordinator) ReportEpoch(_ context.Context, report *cluster.EpochReport) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epochs = append(c.epochs, report)
	return nil
}

// Epochs returns the reports of epochs so far.
func (c *Coordinator) Epochs() []*cluster.EpochReport {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.epochs)
}

// AwaitWorker waits until the worker at a DataNode address has registered in a mode.
func (c *Coordinator) AwaitWorker(t testing.TB, address string, mode cluster.Mode) (found cluster.Registration) {
	t.Helper()
	rpctest.Eventually(t, "the worker is "+string(mode), func() bool {
		value, _ := c.workers.Load(address)
		found, _ = value.(cluster.Registration)
		return found.Mode == mode
	})
	return found
}

// AwaitReport waits for the report of an instance.
func (c *Coordinator) AwaitReport(t testing.TB, id cluster.InstanceID) (found cluster.Report) {
	t.Helper()
	rpctest.Eventually(t, id.String()+" is reported", func() (ok bool) {
		value, _ := c.reports.Load(id)
		found, ok = value.(cluster.Report)
		return ok
	})
	return found
}

// AwaitIdle waits until a worker holds nothing.
func AwaitIdle(t testing.TB, w cluster.Worker) {
	t.Helper()
	rpctest.Eventually(t, "the worker is idle", func() bool {
		health, err := w.Heartbeat(context.Background())
		return err == nil && health.Instances == 0 && health.ReservedBytes == 0 && health.SpillFiles == 0
	})
}
