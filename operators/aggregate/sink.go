package aggregate

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
)

// How a driver's table grows. It is judged each time it reaches its capacity: if rows
// have been falling into known groups it may grow on, up to a size that still mostly
// fits in cache, unless those were only the newest groups. If hardly any have,
// looking keys up is wasted, and for a while rows go straight to the partitions.
const (
	firstCapacity  = 64 << 10
	cachedCapacity = 256 << 10
	directCapacity = 4 << 20
	minRepeatShare = 32 // at least one row in this many must find its group
	appendCapacity = 16 << 10
	appendRows     = 2 << 20
)

type sink struct {
	aggregation *aggregation
	evaluator   *expr.Evaluator
	store       *store // nil once handed over

	capacity int
	rows     int // since the table was last empty, or since it began appending
}

func (a *aggregation) newSink(input []expr.ColumnID) (pipeline.Sink, error) {
	evaluator, err := expr.NewEvaluator(a.inputs, input, a.graph.Env)
	if err != nil {
		return nil, err
	}
	s, err := a.newStore(0, a.inputRows)
	if err != nil {
		return nil, err
	}
	return &sink{aggregation: a, evaluator: evaluator, store: s, capacity: firstCapacity}, nil
}

func (s *sink) Consume(b *vector.Batch) error {
	inputs, err := s.evaluator.Eval(b)
	if err != nil {
		return err
	}
	if s.aggregation.op.Phase == plan.Final {
		err = s.store.table.merge(inputs, b.Rows)
	} else {
		err = s.update(inputs, b.Rows)
	}
	if err != nil {
		return err
	}
	if s.rows += b.Rows; s.store.table.len() >= s.capacity {
		if err := s.adapt(s.store.table.groups[:b.Rows]); err != nil {
			return err
		}
	}
	return s.store.account()
}

func (s *sink) update(inputs []*vector.Vector, rows int) error {
	t := s.store.table
	groups := t.assign(inputs, rows)
	inputs = inputs[t.keys:]
	for i, accumulator := range t.accumulators {
		call := &s.aggregation.op.Calls[i]
		n := len(call.Args) + len(call.OrderBy)
		args := inputs[:n]
		var filter *vector.Vector
		if inputs = inputs[n:]; call.Filter != nil {
			filter, inputs = inputs[0], inputs[1:]
		}
		if err := accumulator.Update(groups, args, filter); err != nil {
			return err
		}
	}
	return nil
}

// adapt decides what to do with a table that has reached its capacity, given the
// groups of the last batch.
func (s *sink) adapt(groups []uint32) error {
	t := s.store.table
	clustered := int(slices.Min(groups)) >= t.len()-2*vector.MaxRows
	// A larger table costs more to look in, and should have found more.
	repeats := (s.rows-t.len())*minRepeatShare >= s.rows*max(min(t.len(), cachedCapacity)/firstCapacity, 1)
	hopeful := s.mayLast()
	switch {
	case t.appending && s.rows < appendRows:
		return s.store.flush()
	case t.appending:
		t.appending, s.capacity = false, firstCapacity
	case !repeats && !hopeful:
		t.appending, s.capacity = true, appendCapacity
	case hopeful, !clustered && t.len() < s.lastCapacity():
		s.capacity = t.len() + t.len()/2
		return nil
	}
	s.rows, t.grouper.Expect = 0, min(t.len(), s.capacity) // the next table will be like this one
	return s.store.flush()
}

// mayLast reports whether the first table might take all of the input, and so spare the
// partitions. Coded keys are cheap enough to look up that this is worth a try.
func (s *sink) mayLast() bool {
	a, t := s.aggregation, s.store.table
	rows := a.inputRows / int64(a.graph.Scheduler.Threads())
	return s.store.partitions == nil && t.grouper.IsCoded() && t.len() < cachedCapacity && rows <= 2*cachedCapacity
}

// lastCapacity is where a table stops growing. Cache misses are worth more to one that
// absorbs most of its rows, and cost less in one that does not hash.
func (s *sink) lastCapacity() int {
	switch t := s.store.table; {
	case t.grouper.IsDirect():
		return directCapacity
	case s.rows > 2*t.len():
		return 4 * cachedCapacity
	}
	return cachedCapacity
}

func (s *sink) Spillable() int64 {
	if s.store.table.keys == 0 {
		return 0
	}
	return s.store.reservation.Held()
}

func (s *sink) Spill() error { return s.store.spill() }

func (s *sink) Finish() error {
	a := s.aggregation
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stores, s.store = append(a.stores, s.store), nil
	return nil
}

func (s *sink) Close() {
	if s.store != nil {
		s.store.release()
	}
}
