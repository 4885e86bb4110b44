// Package upkeep keeps native tables quick to read and no larger than they need be. It
// flushes rows from memory into segments, merges small segments, and purges deleted rows
// and dropped columns. Each of those is a rewrite: a query that reads some parts of a table
// in one region, and whose commit puts new segments in their place. It is not a supported API.
package upkeep

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
)

// An Engine is the coordinator.
type Engine interface {
	Ledger() *ledger.Ledger
	Catalog() *catalog.Catalog
	Survey(context.Context, plan.RegionID, ...plan.TableID) ([]cluster.TableState, error)
	Stage(context.Context, task.Query) (*ledger.Write, error)
	Commit(context.Context, catalog.Edit, ...*ledger.Write) (plan.Commit, error)
}

// Limits say when a rewrite is due. Each has a default for 0.
type Limits struct {
	// A table's share of a region is flushed once it has FlushBytes or FlushPieces in memory.
	FlushBytes, FlushPieces int64
	// Budget bounds the memory of all shares together. Past it, the largest are flushed.
	Budget int64
	// Interval is the least time between two looks at the segments of one share.
	Interval time.Duration
}

const (
	// churnBytes is how much may be written to a share before its segments are looked at.
	churnBytes = 64 << 10
	// flushers run at once, so that a table that is locked for long holds up no other.
	flushers = 4
	// A share whose rewrites fail rests for an Interval at first, and at last for this many.
	longestRest = 64
)

// A Keeper decides when to rewrite what. It follows the commits to know where to look,
// and asks the region what is there before it acts.
type Keeper struct {
	engine Engine
	limits Limits
	log    *slog.Logger

	mu     sync.Mutex
	shares map[place]*share
	index  index
	memory int64 // of all shares
	counts Counts

	// Flushes and merges take different parts, so a table can have one of each at a time.
	flushing, merging lane
}

// A place is one table in one region.
type place struct {
	table  plan.TableID
	region plan.RegionID
}

// A share is an estimate of what a place holds. Only one that may need work has any.
type share struct {
	// memory counts the bytes and overhead of pieces.
	memory, pieces int64
	// churn is what was written since the segments were looked at.
	churn        int64
	flush, merge turn
	// rank is its place in the index.
	rank int
}

// A turn is a share's standing in one lane.
type turn struct {
	busy     bool
	failures int
	next     time.Time
}

type lane struct {
	locks ledger.Locks
	wake  chan struct{} // holds one token
}

func (l *lane) nudge() { sleep.Wake(l.wake) }

// Counts are the keeper's figures.
type Counts struct {
	// Flushes and Merges have been committed, and wrote Rows.
	Flushes, Merges, Rows int64
	// Unflushed estimates the bytes that one replica of every region has in memory.
	Unflushed int64
}

// New returns a keeper. It rewrites only on request until Run is called.
func New(engine Engine, limits Limits, log *slog.Logger) *Keeper {
	limits.FlushBytes, limits.FlushPieces = cmp.Or(limits.FlushBytes, 16<<20), cmp.Or(limits.FlushPieces, 4096)
	limits.Budget, limits.Interval = cmp.Or(limits.Budget, 64<<20), cmp.Or(limits.Interval, time.Second)
	k := &Keeper{engine: engine, limits: limits, log: log, shares: make(map[place]*share)}
	k.flushing.wake, k.merging.wake = make(chan struct{}, 1), make(chan struct{}, 1)
	return k
}

// Counts returns the figures as they are now.
func (k *Keeper) Counts() Counts {
	k.mu.Lock()
	defer k.mu.Unlock()
	counts := k.counts
	counts.Unflushed = k.memory
	return counts
}

// Note takes the effects of a write that has committed.
func (k *Keeper) Note(effects []ledger.Effect) {
	for _, e := range effects {
		more := share{memory: e.Memory(), churn: e.Bytes}
		if e.Deleted > 0 || e.Rewrite {
			more.churn = churnBytes
		}
		if more.memory > 0 {
			more.pieces = 1
		}
		k.add(place{e.Table, e.Region}, more)
	}
}

// Review has a table's segments looked at, as after one of its columns was dropped.
func (k *Keeper) Review(table *catalog.Table) {
	for _, region := range table.Regions {
		k.add(place{table.ID, region}, share{churn: churnBytes})
	}
}

// Forget takes note that a table has lost all its rows.
func (k *Keeper) Forget(table *catalog.Table) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, region := range table.Regions {
		if at := (place{table.ID, region}); k.shares[at] != nil {
			k.subtract(at, *k.shares[at])
		}
	}
}

func (k *Keeper) add(at place, more share) {
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.shares[at]
	if s == nil {
		s = &share{merge: turn{next: time.Now().Add(k.limits.Interval)}}
		k.shares[at] = s
	}
	quiet := s.churn < churnBytes
	s.memory, s.pieces, s.churn = s.memory+more.memory, s.pieces+more.pieces, s.churn+more.churn
	k.file(at, s)
	if k.memory += more.memory; !s.flush.busy && (k.isFull(s) || k.memory > k.limits.Budget) {
		k.flushing.nudge()
	}
	if quiet && s.churn >= churnBytes {
		k.merging.nudge()
	}
}

// subtract forgets a share that is left with nothing. k.mu is held.
func (k *Keeper) subtract(at place, less share) {
	s := k.shares[at]
	k.memory -= min(s.memory, less.memory)
	s.memory, s.pieces, s.churn = max(s.memory-less.memory, 0), max(s.pieces-less.pieces, 0), max(s.churn-less.churn, 0)
	k.file(at, s)
	if s.memory == 0 && s.churn < churnBytes && !s.flush.busy && !s.merge.busy {
		delete(k.shares, at)
	}
}

func (k *Keeper) isFull(s *share) bool {
	return s.memory >= k.limits.FlushBytes || s.pieces >= k.limits.FlushPieces
}
