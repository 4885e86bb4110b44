package join

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
)

// A sink adds one driver's rows to the shared table, or once that has spilled, to
// partitions of its own.
type sink struct {
	join      *join
	evaluator *expr.Evaluator
	rows      vector.Batch
	keys      []*vector.Vector
	held      int64 // by the table, when this driver last saw it
	overflow  *partitioner
}

func (j *join) newSink() (pipeline.Sink, error) {
	evaluator, err := expr.NewEvaluator(j.computed, plan.IDs(j.right), j.graph.Env)
	if err != nil {
		return nil, err
	}
	return &sink{join: j, evaluator: evaluator, overflow: j.newPartitioner(j.build, j.rowTypes, 0)}, nil
}

func (s *sink) Consume(b *vector.Batch) error {
	j := s.join
	computed, err := s.evaluator.Eval(b)
	if err != nil {
		return err
	}
	s.rows = vector.Batch{Rows: b.Rows, Columns: append(append(s.rows.Columns[:0], b.Columns...), computed...)}
	for i, column := range s.rows.Columns {
		s.rows.Columns[i] = column.Dense() // gathers before the lock is taken
	}
	s.keys = j.keysOf(&s.rows, s.keys[:0])
	j.anyRow.Store(true)
	if j.nullAware && s.keys[0].Validity().CountNulls(b.Rows) > 0 {
		j.anyNullKey.Store(true)
	}
	if appended, err := s.appendToTable(); appended || err != nil {
		return err
	}
	return s.overflow.add(&s.rows, s.keys)
}

// keysOf appends the key columns of build rows to dst.
func (j *join) keysOf(rows *vector.Batch, dst []*vector.Vector) []*vector.Vector {
	for _, column := range j.keyColumns {
		dst = append(dst, rows.Columns[column])
	}
	return dst
}

func (s *sink) appendToTable() (bool, error) {
	j := s.join
	if s.held = 0; j.spilled.Load() {
		return false, nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.spilled.Load() {
		return false, nil
	}
	j.table.rows.Append(&s.rows)
	// A table cannot spill once it is probed, so it must leave room for what follows.
	size, limit := j.table.size(), j.graph.Memory.Limit()
	if j.graph.Fits(&j.reservation, size) && (limit == 0 || size <= limit/2) && j.table.rows.Rows < maxTableRows {
		s.held = size
		return true, nil
	}
	return true, j.spillTable()
}

// spillTable moves the table's rows to disk. The caller holds j.mu.
func (j *join) spillTable() error {
	if j.spilled.Swap(true) {
		return nil
	}
	j.buildParts = spill.NewPartitions(j.file, j.rowTypes, 0)
	p := j.newPartitioner(j.build, j.rowTypes, 0)
	defer p.release()
	slice := vector.NewBatch(j.rowTypes)
	defer slice.Release()
	const sliceRows = 16 << 10
	for from := 0; from < j.table.rows.Rows; from += sliceRows {
		slice.Slice(j.table.rows, from, min(j.table.rows.Rows-from, sliceRows))
		if err := p.add(slice, j.keysOf(slice, nil)); err != nil {
			return err
		}
	}
	j.table.release()
	j.reservation.Release()
	return p.moveTo(j.buildParts)
}

func (s *sink) Spillable() int64 { return s.held }

func (s *sink) Spill() error {
	s.join.mu.Lock()
	defer s.join.mu.Unlock()
	return s.join.spillTable()
}

func (s *sink) Finish() error {
	s.join.mu.Lock()
	defer s.join.mu.Unlock()
	return s.overflow.moveTo(s.join.buildParts)
}

func (s *sink) Close() { s.overflow.release() }
