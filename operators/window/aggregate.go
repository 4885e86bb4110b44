package window

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/aggregate"
)

// yieldRows is about how many rows an aggregate reads before it yields.
const yieldRows = 64 << 10

// A framedAggregate computes an aggregate once for each distinct frame.
type framedAggregate struct {
	framer      *framer
	folder      folder
	reservation memory.Reservation

	// pending are the batch's frames that differ from the one before; nil between batches.
	pending  frames
	previous []int // the cuts of the last frame, of any batch
	// results has the result for the frame before the batch, then for those pending.
	results *vector.Vector
	codes   []uint32
	out     *vector.Vector
}

// A folder aggregates frames.
type folder interface {
	// fold appends the result of each frame to results. After wait.ErrYield it is called
	// again with the same arguments.
	fold(f frames, results *vector.Vector) error
	size() int64
	close()
}

func (w *window) prepareAggregate(call *plan.WindowCall, frame func() *framer) func() (function, error) {
	spec := &plan.AggregateCall{Name: call.Name, Args: call.Args, Filter: call.Filter, Out: call.Out}
	inputs := aggregate.Inputs(spec)
	if call.Filter != nil {
		inputs = append(inputs, call.Filter)
	}
	args := w.prepareArguments(inputs...)
	w.wholePartitions = true
	return func() (function, error) {
		folder, err := newFolder(spec, &feeder{args: args(), filtered: call.Filter != nil}, w.graph.Env)
		if err != nil {
			return nil, err
		}
		return &framedAggregate{
			framer: frame(), folder: folder, reservation: memory.Reservation{Account: w.part.Memory},
			results: vector.Of(call.Out.Type, types.Null), out: vector.New(call.Out.Type),
		}, nil
	}
}

func newFolder(call *plan.AggregateCall, feeder *feeder, env expr.Env) (folder, error) {
	accumulator, err := aggregate.NewAccumulator(call, env)
	if err != nil {
		return nil, err
	}
	if accumulator.Signature.Collects {
		return &collectingFolder{feeder: feeder, accumulator: accumulator, result: vector.New(call.Out.Type)}, nil
	}
	return newMergingFolder(call, feeder, accumulator, env)
}

func (a *framedAggregate) evaluate(b *batch) (*vector.Vector, error) {
	if a.pending == nil {
		all, err := a.framer.frames(b)
		if err != nil {
			return nil, err
		}
		a.keepDistinct(all)
		carried := a.results.Value(a.results.Len() - 1)
		a.results.Reset(1)
		a.results.SetValue(0, carried)
	}
	fresh := len(a.pending[0])
	if fresh > 0 {
		if err := a.folder.fold(a.pending, a.results); err != nil {
			return nil, err
		}
	}
	if a.pending = nil; fresh == b.rows {
		a.out.Slice(a.results, 1, fresh)
	} else {
		a.out.SetDictionary(a.results, a.codes)
	}
	return a.out, a.reservation.Resize(a.folder.size() + a.results.Size())
}

// keepDistinct sets pending, and the code of each row's result.
func (a *framedAggregate) keepDistinct(all frames) {
	codes := resized(a.codes, len(all[0]))
	clear(codes)
	// Cuts never decrease, so if the last frame is the one before the batch, all are.
	if slices.EqualFunc(all, a.previous, func(cuts []int, previous int) bool { return cuts[len(cuts)-1] == previous }) {
		for list := range all {
			all[list] = all[list][:0]
		}
		a.pending, a.codes = all, codes
		return
	}
	if a.previous == nil {
		a.previous, codes[0] = make([]int, len(all)), 1
	}
	for list, cuts := range all {
		previous := a.previous[list]
		for i, cut := range cuts {
			codes[i] |= uint32(min(uint(cut-previous), 1))
			previous = cut
		}
		a.previous[list] = previous
	}
	for list, cuts := range all {
		kept := 0
		for i, isNew := range codes {
			cuts[kept] = cuts[i]
			kept += int(isNew)
		}
		all[list] = cuts[:kept]
	}
	for i := 1; i < len(codes); i++ {
		codes[i] += codes[i-1]
	}
	a.pending, a.codes = all, codes
}

func (a *framedAggregate) close() {
	a.framer.close()
	a.folder.close()
	a.results.Release()
	a.out.Release()
	a.reservation.Release()
}

// A feeder reads a call's inputs into accumulators.
type feeder struct {
	args     arguments // the inputs, then the filter if there is one
	filtered bool
	values   []*vector.Vector
	groups   []uint32
}

// feed adds the rows that start at from to the given groups, one for each.
func (f *feeder) feed(to *aggregate.Accumulator, from int, groups []uint32) (err error) {
	if len(groups) == 0 {
		return nil
	}
	if f.values, err = f.args.read(f.values[:0], from, len(groups)); err != nil {
		return err
	}
	if last := len(f.values) - 1; f.filtered {
		return to.Update(groups, f.values[:last], f.values[last])
	}
	return to.Update(groups, f.values, nil)
}

// feedGroup adds the rows from one position up to another to one group.
func (f *feeder) feedGroup(to *aggregate.Accumulator, from, end int, group uint32) error {
	for ; from < end; from += len(f.groups) {
		f.groups = repeated(f.groups, group, min(end-from, vector.MaxRows))
		if err := f.feed(to, from, f.groups); err != nil {
			return err
		}
	}
	return nil
}

func repeated(groups []uint32, group uint32, n int) []uint32 {
	groups = resized(groups, n)
	for i := range groups {
		groups[i] = group
	}
	return groups
}

// A collectingFolder is for aggregates that keep their inputs, such as array_agg. Their
// states are as large as their frames, so each frame is read anew.
type collectingFolder struct {
	*feeder
	accumulator *aggregate.Accumulator
	result      *vector.Vector
	done        int // frames
}

func (c *collectingFolder) fold(f frames, results *vector.Vector) error {
	for read := 0; c.done < len(f[0]); c.done++ {
		if read > yieldRows {
			return wait.ErrYield
		}
		c.accumulator.Release()
		c.accumulator.Grow(1)
		for list := 0; list < len(f); list += 2 {
			if err := c.feedGroup(c.accumulator, f[list][c.done], f[list+1][c.done], 0); err != nil {
				return err
			}
		}
		if err := c.accumulator.Result(0, 1, c.result); err != nil {
			return err
		}
		results.Append(c.result)
		read += f.size(c.done)
	}
	c.done = 0
	return nil
}

func (c *collectingFolder) size() int64 { return c.accumulator.Size() }

func (c *collectingFolder) close() {
	c.args.close()
	c.accumulator.Release()
	c.result.Release()
}
