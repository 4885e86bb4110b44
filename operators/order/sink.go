package order

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/pipeline"
)

// A sink collects one driver's rows, and writes them as a run whenever they do not fit.
type sink struct {
	*Sorter
	extender    *extender
	rows        *table
	reservation memory.Reservation
	writer      *runWriter // set while rows is being spilled
	pruner      *pruner    // nil without a cutoff
}

func (s *Sorter) newSink() (pipeline.Sink, error) {
	extender, err := s.schema.newExtender(s.graph.Env)
	if err != nil {
		return nil, err
	}
	k := &sink{Sorter: s, extender: extender, rows: newTable(s.schema.Types, s.keys)}
	k.reservation.Account = s.part.Memory
	k.rows.ample = cmp.Or(s.part.Memory.Limit(), math.MaxInt64) / int64(8*s.graph.Scheduler.Threads())
	if s.cutoff != nil {
		k.pruner = newPruner(s.cutoff, s.schema.Types)
	}
	return k, nil
}

func (k *sink) Consume(b *vector.Batch) error {
	b, err := k.extender.extend(b)
	if err != nil {
		return err
	}
	if k.pruner != nil {
		k.rows = k.pruner.add(k.rows, b)
	} else {
		k.rows.append(b, 0, b.Rows)
	}
	if k.rows.rows > 0 && (!k.graph.Fits(&k.reservation, k.Spillable()) || k.rows.rows > maxTableRows/2) {
		k.writer = newRunWriter(k.rows, k.wanted.To)
	}
	return nil
}

// Ready goes on with a spill that has begun, so that the thread is shared meanwhile.
func (k *sink) Ready() error {
	if k.writer == nil {
		return nil
	}
	if err := k.writer.step(k.file); err != nil {
		return err
	}
	k.addRun(k.writer.run)
	k.drop()
	return nil
}

// Stalled ends a spill that has begun, as others may need the memory.
func (k *sink) Stalled() error {
	for {
		if err := context.Cause(k.graph.Ctx); err != nil {
			return err
		}
		if err := k.Ready(); !errors.Is(err, wait.ErrYield) {
			return err
		}
	}
}

func (k *sink) Spillable() int64 { return k.rows.size() + int64(k.rows.rows)*sortingBytes }

func (k *sink) Spill() error {
	if k.writer == nil && k.rows.rows > 0 {
		k.writer = newRunWriter(k.rows, k.wanted.To)
	}
	return k.Stalled()
}

func (k *sink) Finish() error {
	if err := k.Ready(); err != nil || k.rows.rows == 0 {
		return err
	}
	reserved := k.reservation.Held()
	k.reservation.Release()
	k.addTable(k.rows, reserved)
	k.rows = nil
	return nil
}

// drop frees the rows collected so far.
func (k *sink) drop() {
	if k.writer != nil {
		k.writer.release()
		k.writer = nil
	}
	if k.rows != nil {
		k.rows.clear()
	}
	k.reservation.Release()
}

func (k *sink) Close() {
	k.drop()
	if k.pruner != nil {
		k.pruner.release()
	}
}
