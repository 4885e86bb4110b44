// Package operators turns a fragment into pipelines and runs them. The simple
// operators are here; each larger one has a package below. It is not a supported API.
package operators

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/wasm"
	"github.com/querndb/quern/operators/dynamic"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
	"github.com/querndb/quern/operators/trigger"
	"github.com/querndb/quern/scheduler"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/storage/native"
)

// An Instance is a fragment, this worker's share of its input, and what it runs on.
type Instance struct {
	Fragment *plan.Fragment
	// Index is this instance's place among the Count of its fragment.
	Index, Count int
	Splits       map[plan.NodeID][]plan.Split
	Settings     plan.Settings

	// Memory is the instance's account. The caller closes it after the end.
	Memory    *memory.Account
	Scheduler *scheduler.Scheduler
	Store     *storage.Store
	Spill     *spill.Space
	Exchange  cluster.Exchange
	// Functions, Triggers and Turns may be nil.
	Functions *wasm.Library
	Triggers  *trigger.Host
	Turns     *pipeline.Turns
	// Native opens the worker's native tables. It is called only if the instance uses one.
	Native func() (native.Node, error)
}

// An Execution is a running instance.
type Execution struct {
	instance Instance
	graph    *pipeline.Graph
	filters  dynamic.Registry
	// workDone and workTotal count the bytes of splits, and the rows of series.
	workDone, workTotal atomic.Int64

	start, end time.Time
	done       chan struct{}
	err        error
}

// Start plans the instance's pipelines and schedules them. Ending ctx stops them.
func Start(ctx context.Context, instance Instance) (*Execution, error) {
	env := expr.Env{Now: instance.Settings.Now}
	if name := instance.Settings.TimeZone; name != "" {
		var err error
		if env.Zone, err = types.LoadZone(name); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	sandbox := instance.Functions.NewSandbox(ctx, instance.Memory)
	env.Done, env.Sandbox = ctx.Done(), sandbox
	group := instance.Scheduler.NewGroup(ctx)
	if instance.Settings.Background {
		group.Demote()
	}
	e := &Execution{instance: instance, start: time.Now(), done: make(chan struct{})}
	e.graph = pipeline.NewGraph(pipeline.Resources{
		Ctx: ctx, Scheduler: instance.Scheduler, Group: group, Turns: instance.Turns,
		Memory: instance.Memory, Spill: instance.Spill, Settings: instance.Settings, Env: env,
	})
	finish := func(err error) {
		sandbox.Close()
		group.Close()
		cancel(nil)
		e.end, e.err = time.Now(), err
		close(e.done)
	}
	if err := e.compile(); err != nil {
		e.graph.Discard()
		finish(err)
		return nil, err
	}
	e.graph.Start(cancel, finish)
	return e, nil
}

// Done is closed once no driver is left and the operators' memory is released.
func (e *Execution) Done() <-chan struct{} { return e.done }

// Err returns, after Done, the first failure or the context's cause; nil on success.
func (e *Execution) Err() error { return e.err }

// Profile returns what the instance did. It is whole only after Done.
func (e *Execution) Profile() *plan.Profile {
	p := &plan.Profile{Start: e.start, End: time.Now(), PeakMemory: e.instance.Memory.Peak()}
	select {
	case <-e.done:
		p.End = e.end
	default:
	}
	p.Pipelines = e.graph.Profile()
	return p
}

// Progress returns the share, from 0 to 1, of its own input that the instance has read.
func (e *Execution) Progress() float64 {
	return float64(e.workDone.Load()) / float64(max(e.workTotal.Load(), 1))
}
