// Package aggregate is the hash aggregation. It is not a supported API.
//
// Each driver groups its rows in a table of its own. A table that grows too large for
// the processor's cache, or for memory, is emptied as rows of state into partitions,
// which can spill. At the end, small tables are merged into one. Otherwise all go to
// the partitions, and the next pipeline's drivers merge and emit one partition each,
// splitting again any that does not fit.
package aggregate

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
)

// An aggregation is what the drivers of one Aggregate node share.
type aggregation struct {
	graph      *pipeline.Graph
	part       *pipeline.Part
	op         *plan.Aggregate
	file       *spill.File
	stateTypes []types.Type
	// inputs are evaluated for each batch: the keys, then for each call its Inputs and
	// filter, or in the Final phase its state.
	inputs    []*expr.Expr
	inputRows int64 // estimated

	mu     sync.Mutex
	stores []*store // of the drivers that have finished; the largest first, once planned
	// heldBytes is what the partitions of the result still hold in memory.
	heldBytes int64

	// partitioned is decided when the input ends. If it is false, the result is the
	// table of stores[0]; otherwise it is in that store's partitions.
	partitioned bool
	// claimed counts the batches or partitions of the result that drivers have taken.
	claimed atomic.Int64
}

// Build adds an Aggregate node over input.
func Build(g *pipeline.Graph, node *plan.Node, input *pipeline.Stream) (*pipeline.Stream, error) {
	a := &aggregation{graph: g, part: g.Part(node, "aggregate"), op: node.Op.(*plan.Aggregate), file: g.Spill.NewFile()}
	a.inputRows = int64(min(node.Inputs[0].Rows, 1<<60))
	if err := a.describe(); err != nil {
		return nil, err
	}
	g.Defer(a.release)
	consumed := input.Into(a.part, func() (pipeline.Sink, error) { return a.newSink(input.IDs()) }, a.plan)
	combined := g.Job(a.part, a.combineTasks, a.combine, consumed)
	output := g.Source(a.part, node.Columns(), a.outputDrivers, func() (pipeline.Source, error) {
		return a.newSource(plan.Types(node.Columns())), nil
	}, combined)
	output.Drained(func() error {
		a.release()
		return nil
	})
	return output, nil
}

func (a *aggregation) describe() error {
	if a.op.Sets != nil {
		return sqlerr.New(sqlerr.Internal, "grouping sets were not lowered")
	}
	for _, key := range a.op.Keys {
		a.inputs, a.stateTypes = append(a.inputs, key.Expr), append(a.stateTypes, key.Column.Type)
	}
	for i := range a.op.Calls {
		call := &a.op.Calls[i]
		signature, err := call.Signature()
		if err != nil {
			return err
		}
		if call.Distinct && !signature.Collects {
			return sqlerr.New(sqlerr.Internal, "%s(DISTINCT) was not lowered", call.Name)
		}
		a.stateTypes = append(a.stateTypes, signature.State...)
		if a.op.Phase == plan.Final {
			for _, state := range call.State {
				a.inputs = append(a.inputs, state.Ref())
			}
			continue
		}
		if a.inputs = append(a.inputs, Inputs(call)...); call.Filter != nil {
			a.inputs = append(a.inputs, call.Filter)
		}
	}
	return nil
}

// plan chooses how to combine the drivers' stores.
func (a *aggregation) plan() error {
	if len(a.stores) == 0 { // no driver ran
		s, err := a.newStore(0, 0)
		if err != nil {
			return err
		}
		a.stores = append(a.stores, s)
	}
	slices.SortFunc(a.stores, func(x, y *store) int { return y.table.len() - x.table.len() })
	var groups int
	var size int64
	for _, s := range a.stores {
		a.partitioned = a.partitioned || s.partitions != nil
		groups, size = groups+s.table.len(), size+s.table.size()
	}
	// Merging a group costs one thread about 2/5 of what partitioning and then merging
	// it costs all of them.
	merged := groups - a.stores[0].table.len()
	slow := 2*merged*a.graph.Scheduler.Threads() > 5*groups
	limit := a.graph.Memory.Limit()
	if len(a.op.Keys) > 0 && (merged > firstCapacity && slow || limit > 0 && size > limit/4) {
		a.partitioned = true
	}
	return nil
}

func (a *aggregation) combineTasks() int {
	if a.partitioned {
		return len(a.stores)
	}
	return min(len(a.stores)-1, 1)
}

// combine empties one store's table into its partitions, or merges a batch of the
// last table into the first.
func (a *aggregation) combine(task int) error {
	if a.partitioned {
		s := a.stores[task]
		// Leave room for the tables that will merge the partitions, and for what follows.
		if limit := a.graph.Memory.Limit(); limit > 0 && s.size()*int64(len(a.stores)) > limit/4 {
			return s.spill()
		}
		if err := s.flush(); err != nil {
			return err
		}
		return s.account()
	}
	into, last := a.stores[0], a.stores[len(a.stores)-1]
	from := int(a.claimed.Load())
	if n := min(last.table.len()-from, vector.MaxRows); n > 0 {
		a.claimed.Add(int64(n))
		if err := last.table.export(from, n, last.states, true); err != nil {
			return err
		}
		if err := into.table.merge(last.states.Columns, n); err != nil {
			return err
		}
		return wait.ErrYield
	}
	a.claimed.Store(0)
	last.release()
	if a.stores = a.stores[:len(a.stores)-1]; len(a.stores) > 1 {
		return wait.ErrYield
	}
	into.reservation.TryResize(into.size()) // plan has seen that it fits
	return nil
}

func (a *aggregation) outputDrivers() int {
	first := a.stores[0]
	if !a.partitioned {
		const batchesPerDriver = 4
		return (first.table.len() + batchesPerDriver*vector.MaxRows - 1) / (batchesPerDriver * vector.MaxRows)
	}
	for _, s := range a.stores[1:] {
		first.partitions.Absorb(s.partitions)
		s.release()
	}
	a.stores = a.stores[:1]
	a.heldBytes = first.size()
	first.reservation.TryResize(a.heldBytes) // the others have just released as much
	return spill.Fanout
}

func (a *aggregation) release() {
	for _, s := range a.stores {
		s.release()
	}
	if a.stores != nil {
		a.part.Count(plan.BytesSpilled, a.file.Written())
	}
	a.stores = nil
	a.file.Close()
}
