package upkeep

import (
	"context"
	"fmt"
	"slices"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// A rewrite replaces some parts of a table in one region.
type rewrite struct {
	place
	lane       *lane
	background bool
	// choose picks the parts, all but their Region, or returns nil if there is nothing to do.
	choose func(*catalog.Table, cluster.TableState) *plan.Parts
}

// rewrite reports whether there was anything to do. It first runs beside other writers. If
// one of them deletes rows meanwhile, which the new segments would bring back, it runs again
// with the table locked, and then at full priority, as others wait for it.
func (k *Keeper) rewrite(ctx context.Context, r rewrite) (done bool, err error) {
	turn, err := r.lane.locks.Acquire(ctx, r.table)
	if err != nil {
		return false, err
	}
	defer turn.Release()
	defer func() {
		if err != nil && k.engine.Catalog().State().Table(r.table) == nil {
			err = nil // it was dropped meanwhile
		}
	}()
	if done, err = k.try(ctx, r, false); sqlerr.CodeOf(err) != sqlerr.SerializationFailure {
		return done, err
	}
	lock, err := k.engine.Ledger().Acquire(ctx, r.table)
	if err != nil {
		return false, err
	}
	defer lock.Release()
	r.background = false
	return k.try(ctx, r, true)
}

func (k *Keeper) try(ctx context.Context, r rewrite, locked bool) (done bool, err error) {
	l := k.engine.Ledger()
	table := k.engine.Catalog().State().Table(r.table)
	if table == nil {
		return false, nil
	}
	// The query's snapshot comes after the survey, and so has all the parts that it names.
	states, err := k.engine.Survey(ctx, r.region, r.table)
	if err != nil || len(states) == 0 {
		return false, err
	}
	parts := r.choose(table, states[0])
	if parts == nil {
		return false, nil
	}
	parts.Region = r.region
	w, err := k.engine.Stage(ctx, rewriteQuery(table.Plan(), parts, r.background))
	if err != nil {
		return false, err
	}
	defer l.Rollback(w)
	if !locked {
		lock, err := l.Acquire(ctx, r.table)
		if err != nil {
			return false, err
		}
		defer lock.Release()
	}
	w.Effects[0].Bytes -= bytesOf(parts, states[0])
	if _, err := k.engine.Commit(ctx, nil, w); err != nil {
		return false, err
	}
	k.count(r.lane, w)
	return true, nil
}

func (k *Keeper) count(l *lane, w *ledger.Write) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if l == &k.flushing {
		k.counts.Flushes++
	} else {
		k.counts.Merges++
	}
	rows, _ := w.Rows()
	k.counts.Rows += rows
}

func bytesOf(parts *plan.Parts, state cluster.TableState) (bytes int64) {
	if parts.MemoryThrough > 0 {
		bytes = state.MemoryBytes - int64(state.MemoryPieces)*cluster.PieceOverhead
	}
	for _, segment := range state.Segments {
		if slices.Contains(parts.Segments, segment.First) {
			bytes += segment.Bytes
		}
	}
	return bytes
}

func rewriteQuery(table *plan.Table, parts *plan.Parts, background bool) task.Query {
	source, namer := table.At(plan.Latest), new(plan.Namer)
	source.Native.Only = parts
	rows := task.Scan(namer, source)
	if len(table.Native.SortKey) > 0 {
		sort := new(plan.Sort)
		for _, field := range table.Native.SortKey {
			sort.Keys = append(sort.Keys, plan.SortKey{Expr: rows.Columns()[field].Ref()})
		}
		rows = plan.New(sort, rows)
	}
	label := fmt.Sprintf("-- flush %s in region %d", table.Name, parts.Region)
	if len(parts.Segments) > 0 {
		label = fmt.Sprintf("-- compact %d segments of %s in region %d", len(parts.Segments), table.Name, parts.Region)
	}
	root := task.Modify(namer, plan.Modify{Table: table, Insert: true, Replaces: parts}, rows)
	return task.Query{Options: task.Options{Background: background}, Label: label, Plan: &plan.Query{Root: root, Namer: namer}}
}

// flush writes out all that a place has in memory.
func (k *Keeper) flush(ctx context.Context, at place, background bool) error {
	var before share
	k.mu.Lock()
	if s := k.shares[at]; s != nil {
		before = share{memory: s.memory, pieces: s.pieces}
	}
	k.mu.Unlock()
	_, err := k.rewrite(ctx, rewrite{at, &k.flushing, background, func(_ *catalog.Table, state cluster.TableState) *plan.Parts {
		if state.MemoryPieces == 0 {
			return nil
		}
		return &plan.Parts{MemoryThrough: state.Applied}
	}})
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil && k.shares[at] != nil {
		k.subtract(at, before)
	}
	return err
}
