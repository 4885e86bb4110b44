package aggregate

import (
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/keys"
)

// A table is a set of groups and their aggregates. Its rows of state are the keys and
// then each call's state columns, which is also what the Partial phase emits.
type table struct {
	keys         int
	grouper      *keys.Grouper // nil with no keys, when there is always one group
	accumulators []*Accumulator
	groups       []uint32 // of the current batch
	// appending gives every row a group of its own, for input that hardly repeats a key.
	appending bool
}

func (a *aggregation) newTable(rows int64) (*table, error) {
	t := &table{keys: len(a.op.Keys), groups: memory.Zeroed[uint32](vector.MaxRows)}
	if t.keys > 0 {
		t.grouper = keys.NewGrouper(a.stateTypes[:t.keys], rows, a.graph.Settings.ZeroHashes)
	}
	for i := range a.op.Calls {
		accumulator, err := NewAccumulator(&a.op.Calls[i], a.graph.Env)
		if err != nil {
			return nil, err
		}
		if t.keys == 0 {
			accumulator.Grow(1)
		}
		t.accumulators = append(t.accumulators, accumulator)
	}
	return t, nil
}

func (t *table) len() int {
	if t.grouper == nil {
		return 1
	}
	return t.grouper.Len()
}

// assign returns the group of each row, whose keys lead columns.
func (t *table) assign(columns []*vector.Vector, rows int) []uint32 {
	groups := t.groups[:rows]
	switch {
	case t.grouper == nil:
		return groups
	case t.appending:
		t.grouper.AssignNew(columns[:t.keys], groups)
	default:
		t.grouper.Assign(columns[:t.keys], groups)
	}
	for _, accumulator := range t.accumulators {
		accumulator.growAssumingRows(t.grouper.Len())
	}
	return groups
}

// merge adds rows of state.
func (t *table) merge(columns []*vector.Vector, rows int) error {
	groups := t.assign(columns, rows)
	columns = columns[t.keys:]
	for _, accumulator := range t.accumulators {
		n := len(accumulator.Signature.State)
		if err := accumulator.Merge(groups, columns[:n]); err != nil {
			return err
		}
		columns = columns[n:]
	}
	return nil
}

// export makes out borrow n groups: their rows of state, or else their results.
func (t *table) export(from, n int, out *vector.Batch, states bool) error {
	out.Rows = n
	for i, column := range out.Columns[:t.keys] {
		column.Slice(t.grouper.Keys().Columns[i], from, n)
	}
	columns := out.Columns[t.keys:]
	for _, accumulator := range t.accumulators {
		var err error
		width := 1
		if states {
			width = len(accumulator.Signature.State)
			err = accumulator.State(from, n, columns[:width])
		} else {
			err = accumulator.Result(from, n, columns[0])
		}
		if err != nil {
			return err
		}
		columns = columns[width:]
	}
	return nil
}

func (t *table) size() int64 {
	var size int64
	if t.grouper != nil {
		size = t.grouper.Size()
	}
	for _, accumulator := range t.accumulators {
		size += accumulator.Size()
	}
	return size
}

// reset frees every group of a table with keys, which then expects about rows more.
func (t *table) reset(rows int64) {
	t.grouper.Release()
	t.grouper.Reset(rows)
	for _, accumulator := range t.accumulators {
		accumulator.Release()
	}
}

func (t *table) release() {
	if t.grouper != nil {
		t.grouper.Release()
	}
	for _, accumulator := range t.accumulators {
		accumulator.Release()
	}
	free(&t.groups)
}
