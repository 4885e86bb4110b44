package order

import (
	"slices"
	"sort"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A batchReader lends batches until it returns nil.
type batchReader interface {
	Next() (*vector.Batch, error)
}

// A merger interleaves sorted inputs, in rounds. No row that has yet to be read can
// come before the least of the batches' last rows, so each round takes the rows up to
// that one and sorts them. That is as quick as a heap, and needs no code for each type.
type merger struct {
	keys      []Key
	batchRows int
	inputs    []*mergeInput

	round   *table
	sorter  radixSorter
	sorting *sorting
	pending []uint32 // the rows of round that are still to be emitted
	out     *vector.Batch
}

type mergeInput struct {
	reader batchReader // nil once it has ended
	batch  *vector.Batch
	at     int // the first row of batch that is not merged
	taken  int // rows in this round
}

func newMerger(columns []types.Type, keys []Key, batchRows int, readers []batchReader) *merger {
	m := &merger{keys: keys, batchRows: batchRows, round: newTable(columns, keys), out: vector.NewBatch(columns)}
	m.round.borrows = true
	for _, reader := range readers {
		m.inputs = append(m.inputs, &mergeInput{reader: reader})
	}
	return m
}

// Next lends the next rows. It passes on an input's request to be called again.
func (m *merger) Next() (*vector.Batch, error) {
	if len(m.pending) == 0 {
		m.endRound()
		if err := m.refill(); err != nil || len(m.inputs) == 0 {
			return nil, err
		}
		if only := m.chooseRows(); only != nil {
			n := min(only.taken, m.batchRows)
			m.out.Slice(only.batch, only.at, n)
			only.at += n
			return m.out, nil
		}
		for _, in := range m.inputs {
			m.round.append(in.batch, in.at, in.taken)
			in.at += in.taken
		}
		m.sorting = newSorting(m.round, Everything)
		m.sorting.complete(&m.sorter)
		m.pending = m.sorting.order
	}
	n := min(len(m.pending), m.batchRows)
	m.round.gather(m.pending[:n], m.out)
	m.pending = m.pending[n:]
	return m.out, nil
}

// refill gives every input some rows, and drops those that have ended.
func (m *merger) refill() (err error) {
	for _, in := range m.inputs {
		if in.reader == nil || in.batch != nil && in.at < in.batch.Rows {
			continue
		}
		in.at = 0
		if in.batch, err = in.reader.Next(); err != nil {
			in.batch = nil
			return err
		}
		if in.batch == nil {
			in.reader = nil
		}
	}
	m.inputs = slices.DeleteFunc(m.inputs, func(in *mergeInput) bool { return in.reader == nil })
	return nil
}

// chooseRows sets what each input gives to the round. If only one gives any, it
// returns that one.
func (m *merger) chooseRows() *mergeInput {
	bound := slices.MinFunc(m.inputs, func(a, b *mergeInput) int {
		return compareRows(m.keys, a.batch, a.batch.Rows-1, b.batch, b.batch.Rows-1)
	})
	only := bound
	for _, in := range m.inputs {
		if in.taken = in.batch.Rows - in.at; in == bound {
			continue
		}
		in.taken = sort.Search(in.taken, func(i int) bool {
			return compareRows(m.keys, in.batch, in.at+i, bound.batch, bound.batch.Rows-1) > 0
		})
		if in.taken > 0 {
			only = nil
		}
	}
	return only
}

func (m *merger) endRound() {
	if m.sorting != nil {
		m.sorting.release()
		m.round.clear()
		m.sorting = nil
	}
}

func (m *merger) Close() {
	m.endRound()
	m.sorter.release()
	m.out.Release()
}
