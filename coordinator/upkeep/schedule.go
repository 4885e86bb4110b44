package upkeep

import (
	"context"
	"sync"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
)

// Run makes the rewrites that fall due, until ctx ends. regions are those in which an
// earlier run may have left some undone.
func (k *Keeper) Run(ctx context.Context, regions []plan.RegionID) {
	var running sync.WaitGroup
	for _, region := range regions {
		running.Go(func() { k.takeStock(ctx, region) })
	}
	for range flushers {
		running.Go(func() { k.work(ctx, &k.flushing, k.nextFlush) })
	}
	k.work(ctx, &k.merging, k.nextMerge)
	running.Wait()
}

// Finish makes the flushes that are due, and waits for those under way. Without it, a
// process that exits after each write would leave more in memory every time.
func (k *Keeper) Finish(ctx context.Context) error {
	var due []place
	k.mu.Lock()
	for at, s := range k.shares {
		if s.flush.busy || k.isFull(s) {
			due = append(due, at)
		}
	}
	k.mu.Unlock()
	return inEach(ctx, due, func(ctx context.Context, at place) error { return k.flush(ctx, at, false) })
}

// takeStock learns what a region holds, as soon as it answers.
func (k *Keeper) takeStock(ctx context.Context, region plan.RegionID) {
	for {
		states, err := k.engine.Survey(ctx, region)
		for _, state := range states {
			found := share{memory: state.MemoryBytes, pieces: int64(state.MemoryPieces)}
			if table := k.engine.Catalog().State().Table(state.Table); table != nil && dueForMerge(table, state) != nil {
				found.churn = churnBytes
			}
			if found.pieces+found.churn > 0 {
				k.add(place{state.Table, region}, found)
			}
		}
		if err == nil || sqlerr.CodeOf(err) == sqlerr.UndefinedTable {
			return
		}
		if !sleep.For(ctx, k.limits.Interval) {
			return
		}
	}
}

// work does the jobs of a lane. next, called under k.mu, returns one that is due, or else
// says whether one will be.
func (k *Keeper) work(ctx context.Context, l *lane, next func(now time.Time) (job func(context.Context), later bool)) {
	for ctx.Err() == nil {
		k.mu.Lock()
		job, later := next(time.Now())
		k.mu.Unlock()
		if job != nil {
			l.nudge() // there may be more
			job(ctx)
			continue
		}
		var again <-chan time.Time
		if later {
			again = time.After(k.limits.Interval)
		}
		select {
		case <-l.wake:
		case <-again:
		case <-ctx.Done():
		}
	}
}

// nextFlush picks the largest share that is full or, past the budget, the largest of all.
func (k *Keeper) nextFlush(now time.Time) (job func(context.Context), later bool) {
	staying := k.memory
	for _, s := range k.index.flushing {
		staying -= s.memory
	}
	var chosen *share
	var where place
	candidates := 0
	for rank := fullRank; rank > 0 && chosen == nil && (rank == fullRank || staying > k.limits.Budget); rank-- {
		for at, s := range k.index.ranked[rank] {
			switch {
			case s.flush.busy:
			case s.flush.next.After(now):
				later = true
			case chosen == nil || s.memory > chosen.memory:
				chosen, where = s, at
			}
			if candidates++; chosen != nil && candidates >= maxCandidates {
				break
			}
		}
	}
	if chosen == nil {
		return nil, later
	}
	chosen.flush.busy = true
	k.file(where, chosen)
	return func(ctx context.Context) { k.endTurn(ctx, where, &chosen.flush, k.flush(ctx, where, true), 0) }, false
}

// nextMerge picks the share that has waited longest for a look at its segments.
func (k *Keeper) nextMerge(now time.Time) (job func(context.Context), later bool) {
	var chosen *share
	var where place
	candidates := 0
	for at, s := range k.index.churned {
		switch {
		case s.merge.next.After(now):
			later = true
		case chosen == nil || s.merge.next.Before(chosen.merge.next):
			chosen, where = s, at
		}
		if candidates++; chosen != nil && candidates >= maxCandidates {
			break
		}
	}
	if chosen == nil {
		return nil, later
	}
	chosen.merge.busy, chosen.churn = true, 0
	k.file(where, chosen)
	return func(ctx context.Context) {
		merged, err := k.rewrite(ctx, rewrite{place: where, lane: &k.merging, background: true, choose: dueForMerge})
		rest := k.limits.Interval
		if merged { // its commit was noted, and there may be more to do
			rest = 0
		} else if err != nil {
			k.add(where, share{churn: churnBytes})
		}
		k.endTurn(ctx, where, &chosen.merge, err, rest)
	}, false
}

func (k *Keeper) endTurn(ctx context.Context, at place, t *turn, err error, rest time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil {
		t.failures = 0
	} else if ctx.Err() == nil {
		rest = sleep.Backoff{First: k.limits.Interval, Longest: longestRest * k.limits.Interval}.Pause(t.failures)
		t.failures++
		k.log.Warn("a table could not be flushed or compacted", "table", at.table, "region", at.region, "again_in", rest, "cause", err)
	}
	t.busy, t.next = false, time.Now().Add(rest)
	k.subtract(at, share{})
}
