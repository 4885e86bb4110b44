// Package join is the hash join and the nested-loop join, which is a hash join with no
// keys. It is not a supported API.
//
// The right input is appended to one table, which is then indexed. The left input's
// drivers probe it, and emit selections of both sides' rows: a column is gathered only
// if something reads it. A last pipeline emits the build rows that right and full joins
// owe. If the table does not fit in memory, both inputs go to partitions on disk
// instead, and that last pipeline joins them a partition at a time.
package join

import (
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/dynamic"
	"github.com/querndb/quern/operators/keys"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
)

// Peers is what a join shares with the rest of its query.
type Peers struct {
	// Instances is how many instances contribute to a filter that crosses the exchange.
	Instances int
	// Publish is called once for each of the join's filters, before it is probed.
	Publish func(plan.FilterSource, *dynamic.KeySet) error
	// Lend, if set, is a pipeline.Graph.Job that may read the table while it is probed.
	Lend func(Built) error
}

// Built is a join's table.
type Built struct {
	// Rows start with the right input's columns. They are nil if the join has spilled.
	Rows *vector.Batch
	Keys []*vector.Vector
	// Matched is set if the join keeps track of which rows have found a match so far.
	Matched func(row uint32) bool
	Part    *pipeline.Part
}

// A join is what the drivers of one Join node share.
type join struct {
	shape
	graph        *pipeline.Graph
	build, probe *pipeline.Part
	peers        Peers

	// These describe the whole right input, however it is partitioned.
	anyRow, anyNullKey atomic.Bool

	mu          sync.Mutex
	table       *table
	reservation memory.Reservation
	phases      []phase
	sets        []*dynamic.KeySet // for op.RuntimeFilters; nil ones if the join spilled
	file        *spill.File
	// The partitions of both inputs; nil unless the join has spilled.
	buildParts, probeParts *spill.Partitions
	spilled                atomic.Bool
	spillers               []*partitioner
	// claimed counts the build rows, or the partitions, that the last pipeline has taken.
	claimed atomic.Int64
}

// Build adds a Join node. It calls left for the probe side once the build side is in the
// graph, so that none of the former starts before the runtime filters are ready.
func Build(g *pipeline.Graph, node *plan.Node, right *pipeline.Stream, left func() (*pipeline.Stream, error), peers Peers) (*pipeline.Stream, error) {
	j := &join{
		shape: shape{op: node.Op.(*plan.Join), left: node.Inputs[0].Columns(), right: right.Columns},
		graph: g, peers: peers, file: g.Spill.NewFile(),
		build: g.Part(node, "join build"), probe: g.Part(node, "join probe"),
	}
	if j.op.Lateral {
		return nil, sqlerr.New(sqlerr.Internal, "a lateral join was not decorrelated")
	}
	j.describe()
	j.sets = make([]*dynamic.KeySet, len(j.op.RuntimeFilters))
	j.table, j.reservation.Account = j.newTable(), j.build.Memory
	g.Defer(j.release)

	var (
		input *pipeline.Stream
		err   error
	)
	built := j.addBuild(right)
	g.Gated(built, func() { input, err = left() })
	if err != nil {
		return nil, err
	}
	probed := input.Then(j.probe, node.Columns(), j.newProbe)
	readers := []*pipeline.Step{probed.Drained(j.endProbe)}
	if peers.Lend != nil {
		readers = append(readers, g.Job(j.build, pipeline.One, j.lend, built))
	}
	last := g.Source(j.probe, node.Columns(), j.lastDrivers, j.newLastSource, readers...)
	last.Drained(func() error {
		j.release()
		return nil
	})
	return probed.With(last), nil
}

// addBuild returns the step after which the join can be probed.
func (j *join) addBuild(right *pipeline.Stream) *pipeline.Step {
	const maxPhases = 4 // three for the index, and one for the filters
	step := right.Into(j.build, j.newSink, j.endBuild)
	for i := range maxPhases {
		tasks := func() int {
			if i >= len(j.phases) {
				return 0
			}
			return j.phases[i].tasks
		}
		step = j.graph.Job(j.build, tasks, func(task int) error {
			j.phases[i].do(task)
			return nil
		}, step)
	}
	return j.graph.After(j.publishFilters, step)
}

func (j *join) endBuild() error {
	if j.spilled.Load() {
		j.probeParts = spill.NewPartitions(j.file, plan.Types(j.left), 0)
		return nil
	}
	j.phases = j.seal(j.table, j.graph.Scheduler.Threads())
	j.phases = append(j.phases, phase{len(j.sets), j.summarizeKey})
	if j.table.rows.Rows < hashTaskRows { // not worth a trip through the scheduler
		runPhases(j.phases)
		j.phases = nil
	}
	return nil
}

// summarizeKey makes the set for one runtime filter.
func (j *join) summarizeKey(filter int) {
	source, parts := j.op.RuntimeFilters[filter], 1
	if len(source.Exchanges) > 0 {
		parts = j.peers.Instances
	}
	var bitmap *keys.Bitmap
	if index, ok := j.table.index.(*integerIndex); ok {
		bitmap = index.bitmap
	}
	j.sets[filter] = dynamic.NewKeySet(j.table.keys[source.Key], parts, bitmap)
}

func (j *join) publishFilters() error {
	for i, set := range j.sets {
		if set == nil {
			set = dynamic.Everything()
		}
		if err := j.peers.Publish(j.op.RuntimeFilters[i], set); err != nil {
			return err
		}
	}
	return nil
}

func (j *join) lend(int) error {
	if j.spilled.Load() {
		return j.peers.Lend(Built{Part: j.build})
	}
	built := Built{Rows: j.table.rows, Keys: j.table.keys, Part: j.build}
	if j.tracksBuild {
		built.Matched = func(row uint32) bool { return j.table.matched[row/32].Load()>>(row%32)&1 != 0 }
	}
	return j.peers.Lend(built)
}

func (j *join) lastDrivers() int {
	switch {
	case j.spilled.Load():
		return spill.Fanout
	case j.tracksBuild:
		return (j.table.rows.Rows + 4*vector.MaxRows - 1) / (4 * vector.MaxRows)
	}
	return 0
}

func (j *join) release() {
	if j.table == nil {
		return
	}
	j.table.release()
	j.table = nil
	j.reservation.Release()
	j.build.Count(plan.BytesSpilled, j.file.Written())
	j.file.Close()
}
