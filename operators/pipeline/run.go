package pipeline

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/scheduler"
)

// run is the state of a started graph.
type run struct {
	cancel context.CancelCauseFunc
	done   func(error)
	// active counts the drivers that have not ended, and whoever is starting more.
	active atomic.Int32

	mu  sync.Mutex
	err error
	// adopted are the pipelines of child graphs.
	adopted []plan.PipelineProfile
}

// Start runs the graph. The first failure is passed to cancel, which must end Ctx.
// done is called once, with that failure or nil, when no driver is left and the
// graph's memory is released.
func (g *Graph) Start(cancel context.CancelCauseFunc, done func(error)) {
	g.run.cancel, g.run.done = cancel, done
	g.run.active.Store(1)
	first := slices.DeleteFunc(slices.Clone(g.steps), func(s *Step) bool { return s.pending.Load() > 0 })
	for _, step := range first {
		g.launch(step)
	}
	g.leave()
}

// Discard releases a graph that will not be started.
func (g *Graph) Discard() {
	for _, cleanup := range slices.Backward(g.cleanups) {
		cleanup()
	}
	g.cleanups = nil
	for _, part := range g.parts {
		part.Memory.Close()
	}
}

func (g *Graph) launch(step *Step) {
	drivers := 0
	if step.drivers != nil && !g.attempt(func() error {
		drivers = min(step.drivers(), g.Scheduler.Threads())
		return nil
	}) {
		return
	}
	if drivers == 0 {
		g.finish(step)
		return
	}
	g.run.mu.Lock()
	step.profile.Start, step.profile.Drivers = time.Now(), drivers
	g.run.mu.Unlock()
	step.pending.Store(int32(drivers))
	g.run.active.Add(int32(drivers))
	for range drivers {
		g.Group.Go(newDriver(g, step))
	}
}

func (g *Graph) finish(step *Step) {
	if !g.attempt(step.end) {
		return
	}
	for _, follower := range step.followers {
		if follower.pending.Add(-1) == 0 {
			g.launch(follower)
		}
	}
}

// attempt calls do, if it is not nil, unless the graph has failed. It reports
// whether the graph may go on.
func (g *Graph) attempt(do func() error) bool {
	err := context.Cause(g.Ctx)
	if err == nil && do != nil {
		err = guarded(do)
	}
	g.fail(err)
	return err == nil
}

func guarded(do func() error) (err error) {
	defer scheduler.Recover(&err)
	return do()
}

func (g *Graph) fail(err error) {
	if err == nil {
		return
	}
	g.run.cancel(err)
	g.run.mu.Lock()
	defer g.run.mu.Unlock()
	g.run.err = context.Cause(g.Ctx) // the first cause, whoever gave it
}

// driverEnded records a driver's figures, and moves on if it was its step's last.
func (g *Graph) driverEnded(d *driver, err error) {
	g.fail(err)
	g.run.mu.Lock()
	addProfile(&d.step.profile, d.stats)
	g.run.mu.Unlock()
	if d.step.pending.Add(-1) == 0 {
		g.finish(d.step)
	}
	g.leave()
}

func (g *Graph) leave() {
	if g.run.active.Add(-1) > 0 {
		return
	}
	g.fail(guarded(func() error {
		g.Discard()
		return nil
	}))
	g.run.done(g.run.err)
}

func addProfile(p *plan.PipelineProfile, stats []plan.OperatorProfile) {
	p.End = time.Now()
	if p.Operators == nil {
		p.Operators = stats
		return
	}
	for i, s := range stats {
		total := &p.Operators[i]
		total.Rows += s.Rows
		total.CPU += s.CPU
		for reason, waited := range s.Waits {
			total.Waits[reason] += waited
		}
	}
}

// parts returns the step's parts from source to sink.
func (s *Step) parts() []*Part {
	parts := []*Part{s.source.part}
	for _, op := range s.operators {
		parts = append(parts, op.part)
	}
	if s.sink.part != nil {
		parts = append(parts, s.sink.part)
	}
	return parts
}

// Profile returns the figures of the drivers that have ended. A part's memory and
// counters are given with the first pipeline in which it ran.
func (g *Graph) Profile() []plan.PipelineProfile {
	g.run.mu.Lock()
	defer g.run.mu.Unlock()
	var pipelines []plan.PipelineProfile
	reported := make(map[*Part]bool)
	for _, step := range g.steps {
		p := step.profile
		if p.Operators == nil {
			continue
		}
		p.Operators = slices.Clone(p.Operators)
		for i, part := range step.parts() {
			op := &p.Operators[i]
			op.Node, op.Name = part.node, part.name
			if !reported[part] {
				reported[part] = true
				part.mu.Lock()
				op.PeakMemory, op.Counters = part.Memory.Peak(), maps.Clone(part.counters)
				part.mu.Unlock()
			}
		}
		pipelines = append(pipelines, p)
	}
	for _, p := range g.run.adopted {
		p.Operators = slices.Clone(p.Operators)
		pipelines = append(pipelines, p)
	}
	return pipelines
}
