package pipeline

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/spill"
	"github.com/querndb/quern/scheduler"
)

// Resources are what the operators of one instance draw on.
type Resources struct {
	// Ctx ends when the instance fails or is cancelled.
	Ctx       context.Context
	Scheduler *scheduler.Scheduler
	// Group runs the drivers; it is made from Ctx.
	Group    *scheduler.Group
	Memory   *memory.Account
	Spill    *spill.Space
	Settings plan.Settings
	Env      expr.Env
	// Turns, if set, are taken by the drivers.
	Turns *Turns
}

// BatchRows returns the most rows that a source should emit at once.
func (r *Resources) BatchRows() int {
	if n := r.Settings.BatchRows; n > 0 && n < vector.MaxRows {
		return n
	}
	return vector.MaxRows
}

// Fits resizes a spillable operator's reservation, and reports whether the operator
// may keep that much. A small amount is always allowed, so that it makes progress.
func (r *Resources) Fits(reservation *memory.Reservation, size int64) bool {
	const alwaysAllowed = 2 << 20
	return (reservation.TryResize(size) || size <= alwaysAllowed) && !r.Settings.ForceSpill
}

// A Graph is the pipelines of one instance, and the order among them. One goroutine
// builds it and then calls Start.
type Graph struct {
	Resources

	steps    []*Step
	parts    []*Part
	gates    []*Step
	cleanups []func()
	run      run
}

// NewGraph returns an empty graph.
func NewGraph(resources Resources) *Graph { return &Graph{Resources: resources} }

// A Part is one operator's role in a graph, such as the build of a join. It is the
// unit of profiles and of memory accounts.
type Part struct {
	Memory *memory.Account

	node     plan.NodeID
	name     string
	mu       sync.Mutex
	counters map[string]int64
}

// Part adds a part of the given node.
func (g *Graph) Part(node *plan.Node, name string) *Part {
	p := &Part{Memory: g.Memory.Child(name), node: node.ID, name: name}
	g.parts = append(g.parts, p)
	return p
}

// Count adds n to one of the part's counters. It takes a lock, so is not for each batch.
func (p *Part) Count(counter string, n int64) {
	if n == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counters == nil {
		p.counters = make(map[string]int64)
	}
	p.counters[counter] += n
}

// Defer has cleanup called once no driver is left, however the graph ended.
func (g *Graph) Defer(cleanup func()) { g.cleanups = append(g.cleanups, cleanup) }

// Gated calls build, and holds back all that it adds until gate has finished.
func (g *Graph) Gated(gate *Step, build func()) {
	g.gates = append(g.gates, gate)
	build()
	g.gates = g.gates[:len(g.gates)-1]
}

type stage[T any] struct {
	part *Part
	open func() (T, error)
}

// A Step is a node of the graph: a pipeline, or only something to do once other
// steps have finished.
type Step struct {
	source    stage[Source]
	operators []stage[Operator]
	sink      stage[Sink] // absent from a Job
	drivers   func() int  // nil if the step is no pipeline
	end       func() error

	followers []*Step
	// pending counts unfinished predecessors, and then unfinished drivers.
	pending atomic.Int32
	profile plan.PipelineProfile // guarded by the run's lock
}

func (g *Graph) add(step *Step, after []*Step) *Step {
	for _, earlier := range slices.Concat(after, g.gates) {
		earlier.followers = append(earlier.followers, step)
		step.pending.Add(1)
	}
	g.steps = append(g.steps, step)
	return step
}

// After adds a step that calls do, briefly, once the given steps have finished.
func (g *Graph) After(do func() error, after ...*Step) *Step { return g.add(&Step{end: do}, after) }

// Job adds parallel work that makes no rows. Once the given steps have finished,
// tasks says how many there are, and then do is called for each, on any thread. It
// is called again for a task for as long as it returns wait.ErrYield.
func (g *Graph) Job(part *Part, tasks func() int, do func(task int) error, after ...*Step) *Step {
	var (
		total   int
		claimed atomic.Int64
	)
	open := func() (Source, error) {
		return &jobSource{claim: func() (int, bool) {
			task := int(claimed.Add(1)) - 1
			return task, task < total
		}, do: do}, nil
	}
	drivers := func() int {
		total = tasks()
		return total
	}
	return g.add(&Step{source: stage[Source]{part, open}, drivers: drivers}, after)
}

type jobSource struct {
	NoClose
	claim   func() (int, bool)
	do      func(int) error
	task    int
	working bool
}

func (j *jobSource) Next() (*vector.Batch, error) {
	if !j.working {
		if j.task, j.working = j.claim(); !j.working {
			return nil, nil
		}
	}
	if err := j.do(j.task); err != nil {
		return nil, err
	}
	j.working = false
	return nil, wait.ErrYield
}

// A Stream is the rows of a plan node: pipelines that still lack their sink. It has
// several branches after a union, or an operator that emits more once its input
// has ended. Each stream is extended or ended exactly once.
type Stream struct {
	Columns []plan.Column

	graph    *Graph
	branches []*Step
}

// Source starts a stream once the given steps have finished. drivers is called then,
// and says how many drivers could be kept busy: 0 if there are no rows, and 1 if
// their order matters. open is called for each driver.
func (g *Graph) Source(part *Part, columns []plan.Column, drivers func() int, open func() (Source, error), after ...*Step) *Stream {
	step := g.add(&Step{source: stage[Source]{part, open}, drivers: drivers}, after)
	return &Stream{Columns: columns, graph: g, branches: []*Step{step}}
}

// One is the drivers of a source that is serial or ordered.
func One() int { return 1 }

// IDs returns the id of each column, as expr.NewEvaluator wants them.
func (s *Stream) IDs() []expr.ColumnID { return plan.IDs(s.Columns) }

// Then passes the stream through an operator, which open makes for each driver.
func (s *Stream) Then(part *Part, columns []plan.Column, open func() (Operator, error)) *Stream {
	for _, branch := range s.branches {
		branch.operators = append(branch.operators, stage[Operator]{part, open})
	}
	return &Stream{Columns: columns, graph: s.graph, branches: s.branches}
}

// With returns the rows of s and of other, which has the same columns.
func (s *Stream) With(other *Stream) *Stream {
	return &Stream{Columns: s.Columns, graph: s.graph, branches: slices.Concat(s.branches, other.branches)}
}

// Drained returns a step that calls do, if it is not nil, once every driver that
// has read from the stream so far is closed.
func (s *Stream) Drained(do func() error) *Step { return s.graph.After(do, s.branches...) }

// Into ends the stream in a sink, which open makes for each driver. It returns
// Drained(end).
func (s *Stream) Into(part *Part, open func() (Sink, error), end func() error) *Step {
	for _, branch := range s.branches {
		branch.sink = stage[Sink]{part, open}
	}
	return s.Drained(end)
}
