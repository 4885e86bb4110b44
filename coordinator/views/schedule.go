package views

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// pollInterval is the time between looks at the files and plain views that a view reads.
	pollInterval = time.Second
	// sampleInterval is the time between the epochs of a view that stay in the history unasked.
	sampleInterval = time.Minute
	// maxLookPause bounds the pause between two looks for views that are due.
	maxLookPause = 50 * time.Millisecond
	// maxRest bounds the rest after an incremental round, which is as long as the round.
	maxRest = time.Second
	// buildRests is how many times as long as a build or a failure took the view then rests.
	buildRests = 3
)

// afterFailure spaces the tries of a view that fails.
var afterFailure = sleep.Backoff{First: 50 * time.Millisecond, Longest: 3200 * time.Millisecond}

// Run starts a round for each family in which a view is due, until ctx ends.
func (m *Manager) Run(ctx context.Context) {
	var rounds sync.WaitGroup
	defer rounds.Wait()
	ended, timer := make(chan struct{}, 1), time.NewTimer(0)
	defer timer.Stop()
	for {
		state, start := m.state(), time.Now()
		ready, next := m.due(state, start)
		for _, family := range ready {
			rounds.Go(func() {
				// Each view's failure is in its tracker.
				_, _ = m.round(ctx, request{views: family})
				m.release(family)
				sleep.Wake(ended)
			})
		}
		// However many commits and views there are, looking takes a small share of one thread.
		time.Sleep(min(10*time.Since(start), maxLookPause))
		timer.Reset(time.Until(next))
		select {
		case <-state.Replaced():
		case <-ended:
		case <-timer.C:
		case <-ctx.Done():
			return
		}
	}
}

// due returns the families that are to have a round, marked busy, and when to look again
// if nothing is committed before.
func (m *Manager) due(state *catalog.State, now time.Time) (ready [][]plan.TableID, next time.Time) {
	all, next := families(state), now.Add(time.Hour)
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.trackers, func(view plan.TableID, _ *tracker) bool { return state.Table(view) == nil })
	for _, family := range all {
		busy, first := false, next
		for _, r := range family {
			t := m.tracker(r)
			if r.lastChange(state) == 0 {
				t.behind = time.Time{}
			} else if t.behind.IsZero() {
				t.behind = now
			}
			if at, ok := t.dueAt(state, r); ok && at.Before(first) {
				first = at
			}
			busy = busy || t.busy
		}
		switch {
		case busy:
		case first.After(now):
			next = first
		default:
			for _, r := range family {
				m.tracker(r).busy = true
			}
			ready = append(ready, tablesOf(family))
		}
	}
	return ready, next
}

func (m *Manager) release(views []plan.TableID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, view := range views {
		if t := m.trackers[view]; t != nil {
			t.busy = false
		}
	}
}

// dueAt returns when a view is to be looked at, if it is to be at all.
func (t *tracker) dueAt(state *catalog.State, r Record) (at time.Time, ok bool) {
	changed, wait := r.lastChange(state), r.Interval
	if isDataError(t.failure) && changed <= t.failedAt {
		changed = 0 // the same rows would fail again
	}
	switch {
	case !r.scheduled():
		return at, false
	case t.failure != nil && !isDataError(t.failure):
		wait = 0
	case changed == 0 && !r.Polled:
		return at, false
	case changed == 0:
		wait = max(wait, pollInterval)
	}
	if at = t.checked.Add(wait); at.Before(t.notBefore) {
		at = t.notBefore
	}
	return at, true
}

// isDataError reports whether err comes from the values of some row.
func isDataError(err error) bool {
	if err == nil {
		return false
	}
	code := sqlerr.CodeOf(err)
	return strings.HasPrefix(string(code), "22") || code == sqlerr.CardinalityViolation
}
