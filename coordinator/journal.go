package coordinator

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/coordinator/history"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
)

const (
	// maxUnfiled bounds the statements that have ended and wait for a slow disk. Further
	// ones are left out of the history.
	maxUnfiled = 4096
	// filingPatience is how long a reader waits for the last reports of queries that have ended.
	filingPatience = time.Second
	// routineLimit is the time from which a routine statement is filed all the same.
	routineLimit = time.Second
)

// A journal holds the records of the statements that run, and files each in the
// history when it has ended, on a goroutine that no client waits for.
type journal struct {
	store   *history.Store
	log     *slog.Logger
	metrics *queryMetrics
	slow    atomic.Int64 // a time.Duration

	filing           sync.WaitGroup
	unfiled, dropped atomic.Int64

	mu   sync.Mutex
	live map[string]*record
}

func newJournal(config Config) *journal {
	var dir string
	if config.DataDir != "" {
		dir = filepath.Join(config.DataDir, "history")
	}
	j := &journal{store: history.NewStore(dir, config.History, config.Log), log: config.Log, live: map[string]*record{}}
	j.slow.Store(int64(config.SlowQuery))
	return j
}

func (j *journal) open(r *record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.live[r.id] = r
}

func (j *journal) close(r *record) {
	if j.unfiled.Add(1) > maxUnfiled {
		j.dropped.Add(1)
		j.forget(r)
		return
	}
	j.filing.Go(func() {
		defer j.forget(r)
		j.file(r)
	})
}

func (j *journal) forget(r *record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.live, r.id)
	j.unfiled.Add(-1)
	close(r.filed)
}

func (j *journal) file(r *record) {
	defer func() {
		if cause := recover(); cause != nil {
			j.log.Error("describing a query panicked", "query", r.id, "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	if a := r.statement.query.latest.Load(); a != nil {
		<-a.settled
	}
	if r.routine {
		if q, _, _ := r.measure(); q.State == history.Finished && q.Attempts <= 1 && q.Elapsed < routineLimit && j.levelOf(q) == slog.LevelDebug {
			j.metrics.count(q, false)
			return
		}
	}
	q, profile := r.describe()
	j.metrics.count(q, r.statement.ReturnsRows)
	if err := j.store.Add(q, profile); err != nil {
		j.log.Warn("a query is left out of the history", "query", q.ID, "cause", err)
	}
	// Neither text nor message is logged, as they may quote the user's data.
	j.log.Log(telemetry.Join(context.Background(), r.trace), j.levelOf(q), "query ended",
		"query", q.ID, "user", q.User, "state", q.State, "sqlstate", q.SQLState, "rows", q.Rows, "attempts", q.Attempts,
		"elapsed_ms", milliseconds(q.Elapsed), "queued_ms", milliseconds(q.Queued), "cpu_ms", milliseconds(q.CPU), "bytes_spilled", q.BytesSpilled)
}

// levelOf keeps for an operator the queries that were slow, refused, or failed by the
// system rather than by their own text or data.
func (j *journal) levelOf(q history.Query) slog.Level {
	systemClasses := []string{"08", "53", "58", "XX"}
	switch slow := time.Duration(j.slow.Load()); {
	case q.SQLState == string(sqlerr.InsufficientPrivilege), slices.Contains(systemClasses, q.SQLState[:min(2, len(q.SQLState))]):
		return slog.LevelWarn
	case slow > 0 && q.Elapsed >= slow:
		return slog.LevelInfo
	}
	return slog.LevelDebug
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (j *journal) records() []*record {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Values(j.live))
}

// find returns the record of a statement that is not yet filed, if viewer may see it.
func (j *journal) find(viewer history.Viewer, id string) *record {
	j.mu.Lock()
	defer j.mu.Unlock()
	if r := j.live[id]; r != nil && viewer.Sees(r.owner) {
		return r
	}
	return nil
}

// catchUp lets a client see the whole profile of the statement that it ran last.
func (j *journal) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, filingPatience)
	defer cancel()
	for _, r := range j.records() {
		if r.ended() {
			select {
			case <-r.filed:
			case <-ctx.Done():
			}
		}
	}
}

// Queries returns the running and past statements that viewer may see, newest first.
func (c *Coordinator) Queries(ctx context.Context, viewer history.Viewer) []history.Query {
	c.journal.catchUp(ctx)
	// A record enters the store before it leaves the journal, so this order misses none.
	byID := map[string]history.Query{}
	for _, r := range c.journal.records() {
		byID[r.id], _ = r.summary()
	}
	for _, q := range c.journal.store.Queries() {
		byID[q.ID] = q
	}
	maps.DeleteFunc(byID, func(_ string, q history.Query) bool { return !viewer.Sees(q.User) })
	return slices.SortedFunc(maps.Values(byID), func(a, b history.Query) int {
		return cmp.Or(b.Start.Compare(a.Start), cmp.Compare(b.ID, a.ID))
	})
}

// Profile returns a statement with its plan and the instances that have ended. One that
// viewer may not see is reported as not existing.
func (c *Coordinator) Profile(ctx context.Context, viewer history.Viewer, id string) (history.Query, *history.Profile, error) {
	c.journal.catchUp(ctx)
	return c.journal.profile(viewer, id)
}

func (j *journal) profile(viewer history.Viewer, id string) (history.Query, *history.Profile, error) {
	if r := j.find(viewer, id); r != nil {
		q, profile := r.describe()
		return q, profile, nil
	}
	q, profile, err := j.store.Find(id)
	if q.ID == "" || !viewer.Sees(q.User) {
		return history.Query{}, nil, sqlerr.New(sqlerr.UndefinedObject, "query %.64q is not in the history", id)
	}
	return q, profile, err
}

// QueryProgress returns how far a running statement has come, from 0 to 1.
func (c *Coordinator) QueryProgress(ctx context.Context, viewer history.Viewer, id string) float64 {
	if r := c.journal.find(viewer, id); r != nil {
		if a := r.statement.query.latest.Load(); a != nil {
			return a.poll(ctx)
		}
	}
	return 0
}

// CancelQuery ends a running statement that viewer may see, with SQLSTATE 57014.
func (c *Coordinator) CancelQuery(viewer history.Viewer, id string) error {
	r := c.journal.find(viewer, id)
	if r == nil || r.ended() {
		return sqlerr.New(sqlerr.UndefinedObject, "query %.64q is not running", id)
	}
	c.config.Log.InfoContext(telemetry.Join(context.Background(), r.trace), "cancelling a query", "query", id, "by", viewer.User)
	r.cancel(sqlerr.New(sqlerr.QueryCanceled, "canceling statement at the request of user %q", viewer.User))
	return nil
}
