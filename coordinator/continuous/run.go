package continuous

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/step"
)

const (
	// maxRunning bounds the runs at once.
	maxRunning = 4
	// runTimeout ends a run, which then counts as failed.
	runTimeout = time.Hour
	// longestSleep lets it notice a clock that was set, a restore, and a drop by CASCADE.
	longestSleep = time.Second
)

// afterFailure spaces the tries of a run that fails.
var afterFailure = sleep.Backoff{First: time.Second, Longest: 64 * time.Second}

// Run starts the runs that fall due, until ctx ends.
func (m *Manager) Run(ctx context.Context) {
	var runs sync.WaitGroup
	defer runs.Wait()
	for {
		select {
		case <-m.clock.After(m.startDue(ctx, &runs)):
		case <-m.wake:
		case <-ctx.Done():
			return
		}
	}
}

// startDue also ends the runs of queries that were dropped. It returns how long to sleep.
func (m *Manager) startDue(ctx context.Context, runs *sync.WaitGroup) (sleep time.Duration) {
	type candidate struct {
		name string
		record
		*tracker
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	state, now, sleep := m.state(), m.clock.Now(), longestSleep
	gone, room := maps.Clone(m.trackers), maxRunning
	var due []candidate
	for name, r := range records.All(state) {
		delete(gone, r.ID)
		switch t := m.tracker(r); {
		case t.cancel != nil:
			room--
		case t.due.After(now):
			sleep = min(sleep, t.due.Sub(now))
		case !t.notBefore.After(now):
			due = append(due, candidate{name, r, t})
		}
	}
	for id, t := range gone {
		if delete(m.trackers, id); t.cancel != nil {
			t.cancel()
		}
	}
	// They take turns, so that one with much to catch up on holds up no other.
	slices.SortStableFunc(due, func(a, b candidate) int { return a.began.Compare(b.began) })
	for _, c := range due[:min(len(due), room)] {
		var running context.Context
		running, c.cancel = context.WithCancel(ctx)
		c.began = now
		runs.Go(func() {
			m.end(running, c.name, c.tracker, m.advance(running, c.name, ownerOf(state, c.name), c.record, now))
		})
	}
	return sleep
}

// tracker returns that of a query. m.mu is held.
func (m *Manager) tracker(r record) *tracker {
	t := m.trackers[r.ID]
	if t == nil {
		t = &tracker{}
		m.trackers[r.ID] = t
	}
	if t.due.IsZero() || t.tick != r.Next {
		t.tick = r.Next
		t.due, _ = r.tick(r.Next) // a run will report the error
	}
	return t
}

// advance runs one window, and moves the schedule past it.
func (m *Manager) advance(ctx context.Context, name, owner string, r record, now time.Time) (err error) {
	tick := r.Next
	if r.Discard {
		if tick, err = r.latest(now); err != nil {
			return err
		}
	}
	start, end, err := r.window(tick)
	if err == nil && start.Before(end) {
		err = m.host.ExecuteCQ(ctx, cluster.ContinuousRun{Name: scheduledPrefix + r.ID, SQL: r.SQL, User: owner, Zone: r.Zone, Start: start, End: end, Timeout: runTimeout})
	}
	if err != nil {
		return err
	}
	step.Reach("continuous.written")
	_, err = m.host.Catalog().Commit(ctx, func(d *catalog.Draft) error {
		if stored, _ := records.Get(d.State, name); stored.ID == r.ID {
			stored.Next, stored.Runs, stored.Skipped = tick+1, stored.Runs+1, stored.Skipped+tick-r.Next
			records.Put(d, name, stored)
		}
		return nil
	})
	return err
}

func (m *Manager) end(ctx context.Context, name string, t *tracker, err error) {
	defer m.nudge()
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.clock.Now()
	if err == nil {
		t.failures, t.notBefore = 0, time.Time{}
	} else {
		if ctx.Err() == nil && (t.failure == nil || t.failure.Error() != err.Error()) {
			m.log.Warn("a continuous query failed", "name", name, "cause", err)
		}
		t.failures, t.notBefore = t.failures+1, now.Add(afterFailure.Pause(t.failures))
	}
	t.cancel()
	t.cancel, t.failure, t.took = nil, err, now.Sub(t.began)
}
