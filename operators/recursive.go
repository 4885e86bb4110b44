package operators

import (
	"sync"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/keys"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
)

// A recursion is the state of one Recursive node. It is also the node's only source,
// which emits the rows of each round before it starts the next.
type recursion struct {
	compiler *compiler
	node     *plan.Node
	op       *plan.Recursive
	part     *pipeline.Part
	file     *spill.File

	// working has the rows of the last round, of which emitted pages have gone out.
	working *spill.Buffer
	emitted int
	reader  spill.Reader
	started bool // the round over working

	mu       sync.Mutex
	added    *spill.Buffer // by the round that is running, or has just ended
	running  bool
	failure  error
	ended    wait.Signal
	held     memory.Reservation // for working and added
	seen     *keys.Grouper      // nil unless the rows must be distinct
	seenHeld memory.Reservation
	groups   []uint32
	fresh    *vector.Batch
}

func (c *compiler) recursive(node *plan.Node, op *plan.Recursive, first *pipeline.Stream) *pipeline.Stream {
	r := &recursion{compiler: c, node: node, op: op, part: c.g.Part(node, "recursion"), file: c.g.Spill.NewFile()}
	r.working, r.added, r.fresh = r.newBuffer(), r.newBuffer(), vector.NewBatch(plan.Types(op.Out))
	r.held.Account, r.seenHeld.Account = r.part.Memory, r.part.Memory
	if op.Distinct {
		r.seen, r.groups = keys.NewGrouper(plan.Types(op.Out), vector.MaxRows, c.g.Settings.ZeroHashes), make([]uint32, vector.MaxRows)
	}
	c.g.Defer(r.release)
	after := []*pipeline.Step{r.collect(first, r.part, op.From[0])}
	node.Inputs[1].Walk(func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.SpoolScan); ok && c.spools[scan.Spool] != nil && c.spools[scan.Spool].filled != nil {
			after = append(after, c.spools[scan.Spool].filled)
		}
	})
	return c.g.Source(r.part, op.Out, pipeline.One, func() (pipeline.Source, error) { return r, nil }, after...)
}

func (r *recursion) newBuffer() *spill.Buffer { return spill.NewBuffer(r.file, plan.Types(r.op.Out)) }

// collect has the given columns of input added to the round's rows.
func (r *recursion) collect(input *pipeline.Stream, part *pipeline.Part, from []expr.ColumnID) *pipeline.Step {
	picked := positionsOf(from, input.Columns)
	return input.Into(part, func() (pipeline.Sink, error) { return &roundSink{recursion: r, picked: picked}, nil }, nil)
}

type roundSink struct {
	pipeline.NoClose
	recursion *recursion
	picked    []int
	batch     vector.Batch
}

func (s *roundSink) Consume(b *vector.Batch) error {
	s.batch = vector.Batch{Rows: b.Rows, Columns: s.batch.Columns[:0]}
	for _, column := range s.picked {
		s.batch.Columns = append(s.batch.Columns, b.Columns[column])
	}
	return s.recursion.add(&s.batch)
}

func (*roundSink) Finish() error { return nil }

func (r *recursion) add(b *vector.Batch) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen != nil {
		known := r.seen.Len()
		r.seen.Assign(b.Columns, r.groups[:b.Rows])
		if err := r.seenHeld.Resize(r.seen.Size()); err != nil {
			return err
		}
		b = r.fresh
		b.Slice(r.seen.Keys(), known, r.seen.Len()-known)
	}
	r.added.Append(b)
	// These rows cannot spill once they are read, so they must leave room for the next round.
	g, size := r.compiler.g, r.added.Size()
	if share := g.Memory.Limit() / 8; g.Fits(&r.held, r.working.Size()+size) && (share == 0 || size <= share) {
		return nil
	}
	return r.added.Spill()
}

func (r *recursion) Next() (*vector.Batch, error) {
	if r.emitted < r.working.Pages() {
		r.emitted++
		return r.reader.Page(r.working, r.emitted-1)
	}
	if r.emitted > 0 {
		if err := r.startRound(); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.running:
		return nil, r.ended.Wait(wait.Peers)
	case r.failure != nil || r.added.Rows() == 0:
		return nil, r.failure
	}
	r.working.Release()
	r.working, r.added, r.emitted, r.started = r.added, r.working, 0, false
	return nil, wait.ErrYield
}

// startRound runs the second input over the working table, unless that has been done.
func (r *recursion) startRound() error {
	if r.started {
		return nil
	}
	outer := r.compiler
	// An Execution of its own keeps one round's runtime filters from the next.
	c := newCompiler(&Execution{instance: outer.instance, graph: pipeline.NewGraph(outer.g.Resources)})
	for id, s := range outer.spools {
		c.spools[id] = &spool{columns: s.columns, rows: s.rows}
	}
	c.spools[r.op.Spool] = &spool{columns: r.op.Out, rows: r.working}
	input, err := c.stream(r.node.Inputs[1])
	if err != nil {
		c.g.Discard()
		return err
	}
	r.collect(input, c.g.Part(r.node, "recursion round"), r.op.From[1])
	r.started, r.running = true, true
	r.part.Count("rounds", 1)
	outer.g.StartChild(c.g, func(err error) {
		r.mu.Lock()
		r.running, r.failure = false, err
		r.mu.Unlock()
		r.ended.Notify()
	})
	return nil
}

// Close leaves the rows to release, as a cancelled round may still be running.
func (r *recursion) Close() { r.reader.Close() }

func (r *recursion) release() {
	r.working.Release()
	r.added.Release()
	if r.seen != nil {
		r.seen.Release()
	}
	r.part.Count(plan.BytesSpilled, r.file.Written())
	r.file.Close()
}
