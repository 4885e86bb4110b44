package aggregate

import (
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/keys"
	"github.com/querndb/quern/operators/spill"
)

// A store is one driver's groups: a table, and the partitions that it overflows into.
type store struct {
	aggregation *aggregation
	level       int
	rows        int64 // expected
	table       *table
	partitions  *spill.Partitions // nil until the first flush
	reservation memory.Reservation

	states *vector.Batch
	hasher keys.Hasher
}

func (a *aggregation) newStore(level int, rows int64) (*store, error) {
	t, err := a.newTable(rows)
	if err != nil {
		return nil, err
	}
	return &store{
		aggregation: a, level: level, rows: rows, table: t, states: vector.NewBatch(a.stateTypes),
		reservation: memory.Reservation{Account: a.part.Memory}, hasher: keys.Hasher{Zero: a.graph.Settings.ZeroHashes},
	}, nil
}

func (s *store) size() int64 {
	if s.partitions == nil {
		return s.table.size()
	}
	return s.table.size() + s.partitions.Size()
}

// account brings the reservation up to date, spilling if it does not fit. One group
// cannot spill, nor can groups that have used up the hash.
func (s *store) account() error {
	if s.table.keys == 0 || s.level > spill.MaxLevel || s.level > 0 && s.table.len() == 1 && s.partitions == nil {
		return s.reservation.Resize(s.size())
	}
	graph := s.aggregation.graph
	if s.level > 1 && graph.Settings.ForceSpill || graph.Fits(&s.reservation, s.size()) {
		return nil
	}
	return s.spill()
}

// flush empties the table into the partitions.
func (s *store) flush() error { return s.flushEach(func() error { return nil }) }

// spill moves everything to disk, without first needing memory for a second copy.
func (s *store) spill() error {
	const enoughToWrite = 8 << 20
	s.table.grouper.Expect = 0
	err := s.flushEach(func() error {
		if s.partitions.Size() < enoughToWrite {
			return nil
		}
		return s.partitions.Spill()
	})
	if err == nil {
		err = s.partitions.Spill()
	}
	s.reservation.TryResize(s.size())
	return err
}

func (s *store) flushEach(afterSlice func() error) error {
	const sliceRows = 16 << 10 // enough that each partition gets a good run of them
	if s.partitions == nil {
		s.partitions = spill.NewPartitions(s.aggregation.file, s.aggregation.stateTypes, s.level)
	}
	for from := 0; from < s.table.len(); from += sliceRows {
		n := min(s.table.len()-from, sliceRows)
		if err := s.table.export(from, n, s.states, true); err != nil {
			return err
		}
		s.partitions.Append(s.states, s.hasher.Hash(s.states.Columns[:s.table.keys], n))
		if err := afterSlice(); err != nil {
			return err
		}
	}
	s.table.reset(s.rows)
	return nil
}

func (s *store) release() {
	s.table.release()
	if s.partitions != nil {
		s.partitions.Release()
	}
	s.states.Release()
	s.hasher.Release()
	s.reservation.Release()
}
