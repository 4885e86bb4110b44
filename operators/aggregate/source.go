package aggregate

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
)

func (a *aggregation) newSource(columns []types.Type) pipeline.Source {
	if a.partitioned {
		return &partitionSource{aggregation: a, out: vector.NewBatch(columns)}
	}
	return &tableSource{aggregation: a, out: vector.NewBatch(columns)}
}

// A tableSource emits its share of the one merged table.
type tableSource struct {
	aggregation *aggregation
	out         *vector.Batch
}

func (s *tableSource) Next() (*vector.Batch, error) {
	a := s.aggregation
	t, rows := a.stores[0].table, a.graph.BatchRows()
	from := int(a.claimed.Add(int64(rows))) - rows
	if from >= t.len() {
		return nil, nil
	}
	return s.out, t.export(from, min(t.len()-from, rows), s.out, a.op.Phase == plan.Partial)
}

func (s *tableSource) Close() { s.out.Release() }

// A partitionSource claims partitions, and merges and emits each.
type partitionSource struct {
	aggregation *aggregation
	out         *vector.Batch
	reader      spill.Reader

	todo    []pendingPartition // the last is being merged
	page    int
	store   *store        // what that has merged so far, or else what is being emitted
	merged  *spill.Buffer // the partition whose strings store borrows
	emitted int
	merging bool
}

type pendingPartition struct {
	rows  *spill.Buffer
	level int // at which to split it
}

func (s *partitionSource) Next() (*vector.Batch, error) {
	switch {
	case s.merging:
		return nil, s.mergePage()
	case s.store != nil && s.emitted < s.store.table.len():
		from, n := s.emitted, min(s.store.table.len()-s.emitted, s.aggregation.graph.BatchRows())
		s.emitted += n
		return s.out, s.store.table.export(from, n, s.out, s.aggregation.op.Phase == plan.Partial)
	}
	s.dropStore()
	if !s.claim() {
		return nil, nil
	}
	next := s.todo[len(s.todo)-1]
	var err error
	if s.store, err = s.aggregation.newStore(next.level, next.rows.Rows()); err != nil {
		return nil, err
	}
	const presized = 1 << 18 // more rows than this may well be far fewer groups
	s.store.table.grouper.Expect = int(min(next.rows.Rows(), presized))
	s.merging, s.page, s.emitted = true, 0, 0
	return nil, wait.ErrYield
}

// claim makes sure that there is a partition to do, or reports that none is left.
func (s *partitionSource) claim() bool {
	a := s.aggregation
	for len(s.todo) == 0 {
		i := a.claimed.Add(1) - 1
		if i >= spill.Fanout {
			return false
		}
		if part := a.stores[0].partitions.Parts[i]; part.Rows() > 0 {
			s.todo = append(s.todo, pendingPartition{rows: part, level: 1})
		}
	}
	return true
}

func (s *partitionSource) mergePage() error {
	current := s.todo[len(s.todo)-1]
	if s.page == current.rows.Pages() {
		return s.endMerge(current)
	}
	page, err := s.reader.Page(current.rows, s.page)
	if err != nil {
		return err
	}
	s.store.table.grouper.Borrow = current.rows.InMemory(s.page)
	s.page++
	if err := s.store.table.merge(page.Columns, page.Rows); err != nil {
		return err
	}
	if err := s.store.account(); err != nil {
		return err
	}
	return wait.ErrYield
}

func (s *partitionSource) endMerge(merged pendingPartition) error {
	s.todo, s.merging, s.merged = s.todo[:len(s.todo)-1], false, merged.rows
	if s.store.partitions == nil {
		return wait.ErrYield
	}
	if err := s.store.spill(); err != nil {
		return err
	}
	for _, part := range s.store.partitions.Parts {
		if part.Rows() > 0 {
			s.todo = append(s.todo, pendingPartition{rows: part, level: merged.level + 1})
		}
	}
	s.store.partitions = nil // its parts are all on disk, and now ours
	return wait.ErrYield
}

func (s *partitionSource) dropStore() {
	if s.store != nil {
		s.store.release()
		s.store = nil
	}
	if s.merged != nil {
		s.aggregation.drop(s.merged)
		s.merged = nil
	}
}

func (s *partitionSource) Close() {
	s.dropStore()
	s.reader.Close()
	s.out.Release()
}

// drop frees a partition that has been merged. Only those of the first level can
// have rows in memory.
func (a *aggregation) drop(partition *spill.Buffer) {
	freed := partition.Size()
	partition.Release()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.heldBytes -= freed
	a.stores[0].reservation.TryResize(a.heldBytes)
}
