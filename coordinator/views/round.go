package views

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// minBudget is the fewest rows to which MaxExecMillis cuts an epoch. Below it, the time is
// that of committing, and smaller epochs would only fall further behind.
const minBudget = 1000

// A request asks for a round.
type request struct {
	// views are to advance, with the views that they read: all of them if forced, and
	// otherwise those that are due or follow every change. Other tables among them are held.
	views  []plan.TableID
	forced bool
	// asker, of a forced round, is told the cause of a failure only in views of their own.
	asker Caller
	// then, if set, is called at the end, while nothing else can move those views. The
	// round then goes all the way to the newest commit.
	then func(through plan.Commit) error
}

// round advances views to one commit, which it returns. A forced one ends at the first failure.
func (m *Manager) round(ctx context.Context, q request) (through plan.Commit, err error) {
	turn, err := m.turns.Acquire(ctx, tablesOf(relatives(m.state(), q.views))...)
	if err != nil {
		return 0, err
	}
	defer turn.Release()
	views, place := withSources(m.state(), q.views), new(seat)
	defer place.leave()
	if needsOnlyEpochs(m.state(), views) {
		// The commit is chosen after the wait, so that the round takes in what came meanwhile.
		if err := place.take(ctx, m.epochs); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	held := map[plan.TableID]plan.Commit{}
	for _, table := range q.views {
		held[table] = plan.Latest
	}
	for _, r := range views {
		for source := range r.Offsets {
			held[source] = plan.Latest
		}
	}
	hold, err := m.host.Ledger().Hold(held)
	if err != nil {
		return 0, err
	}
	defer hold.Release()

	// They are read again, so that none takes in a write from after it was paused.
	views = slices.DeleteFunc(withSources(hold.State, q.views), func(r Record) bool { return !q.forced && !m.takesPart(hold.State, r, start) })
	if through = hold.State.Commit(); q.then == nil {
		through = m.bound(hold.State, views)
	}
	var rest time.Duration
	for _, r := range views {
		if q.forced && r.Paused && !slices.Contains(q.views, r.Table) {
			if state := m.state(); r.lastChange(state) != 0 {
				return 0, sqlerr.New(sqlerr.WrongState, "materialized view %q, which it reads, is paused", nameOf(state, r.Table)).WithHint("Resume or refresh that first.")
			}
			continue
		}
		if q.forced {
			m.track(r, func(t *tracker) { t.sampled = time.Time{} })
		}
		owed, err := m.attempt(ctx, r, through, place, q.asker.Settings)
		if err != nil && q.forced {
			return 0, m.disclose(ctx, err, r, q.asker.User.Name)
		}
		rest += owed
	}
	m.rest(views, start, rest, through < hold.State.Commit())
	if q.then != nil {
		err = q.then(through)
	}
	return through, err
}

func needsOnlyEpochs(state *catalog.State, views []Record) bool {
	return slices.ContainsFunc(views, func(r Record) bool { return r.lastChange(state) != 0 }) &&
		!slices.ContainsFunc(views, func(r Record) bool { return r.Polled || r.Reason != "" || !r.Populated() })
}

// disclose returns what a role may know of a view's failure, whose message may quote a value
// from a table that only the owner can read.
func (m *Manager) disclose(ctx context.Context, failure error, r Record, role string) error {
	state := m.state()
	if view := state.Definition(r.Table); view == nil || ctx.Err() != nil || state.Policy().Rights(role).Has(view.Owner) {
		return failure
	}
	return sqlerr.New(sqlerr.CodeOf(failure), "materialized view %q, which it reads, has stopped", nameOf(state, r.Table)).WithHint("Its owner can see why.")
}

func (m *Manager) takesPart(state *catalog.State, r Record, now time.Time) bool {
	t := m.track(r, nil)
	at, ok := t.dueAt(state, r)
	return ok && !at.After(now) || r.follows() && t.failure == nil
}

// attempt advances one view, notes how that went, and returns the rest that it has earned.
func (m *Manager) attempt(ctx context.Context, r Record, through plan.Commit, place *seat, settings map[string]string) (rest time.Duration, err error) {
	var done outcome
	if err = m.checkSources(r); err == nil {
		done, err = m.advance(ctx, r, through, place, settings)
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	m.track(r, func(t *tracker) {
		if err == nil {
			t.succeed(r, done)
			return
		}
		if table := m.state().Table(r.Table); table != nil && (t.failure == nil || t.failure.Error() != err.Error()) {
			m.log.WarnContext(ctx, "a materialized view has stopped", "view", table.QualifiedName().String(), "cause", err)
		}
		t.notBefore = time.Now().Add(max(afterFailure.Pause(t.failures), buildRests*done.took))
		t.failure, t.failedAt, t.failures = err, through, t.failures+1
	})
	if done.built {
		return buildRests * done.took, err
	}
	return min(done.took, maxRest), err
}

func (t *tracker) succeed(r Record, done outcome) {
	t.failure, t.failures = nil, 0
	if done.took == 0 {
		return
	}
	t.took = done.took
	switch allowed := time.Duration(cmp.Or(r.MaxExecMillis, DefaultMaxExecMillis)) * time.Millisecond; {
	case done.built:
	case done.took > allowed:
		t.budget = max(int64(float64(done.rows)*allowed.Seconds()/done.took.Seconds()), minBudget)
	case 2*done.took < allowed:
		t.budget = min(2*t.budget, maxBound)
	}
}

// checkSources keeps a view from running ahead of one that it reads and that should have
// moved with it.
func (m *Manager) checkSources(r Record) error {
	state := m.state()
	for _, source := range r.sources() {
		if read, isView := RecordOf(state, source); isView && read.follows() && m.track(read, nil).failure != nil {
			return sqlerr.New(sqlerr.WrongState, "materialized view %q, which it reads, has stopped", nameOf(state, source))
		}
	}
	return nil
}

// rest lets others have the workers for a time, unless the views have more to catch up on.
func (m *Manager) rest(views []Record, start time.Time, rest time.Duration, unfinished bool) {
	for _, r := range views {
		m.track(r, func(t *tracker) {
			if t.failure != nil || !unfinished {
				t.checked = start
			}
			if t.failure == nil && !unfinished {
				t.notBefore, t.behind = time.Now().Add(rest), start
			}
		})
	}
}

// bound returns the commit to which the views can go within their bounds on an epoch.
func (m *Manager) bound(state *catalog.State, views []Record) plan.Commit {
	through := state.Commit()
	for _, r := range views {
		t := m.track(r, nil)
		if t.failure != nil || r.Reason != "" || !r.Populated() || r.restored(state) {
			// What mends a failure may be in any later commit, and a build reads no changes.
			return state.Commit()
		}
		limit := cmp.Or(r.MaxScanRows, DefaultMaxScanRows)
		changes, _ := m.changes(r)
		var rows int64
		for i, change := range changes {
			if rows += change.Inserted + change.Deleted; i > 0 && rows > min(limit, cmp.Or(t.budget, limit)) {
				through = min(through, changes[i-1].Last)
				break
			}
		}
	}
	for _, r := range relatives(state, tablesOf(views)) {
		through = max(through, r.Through)
	}
	return through
}

// changes returns the commits that a view lacks, in order, and whether all are known.
func (m *Manager) changes(r Record) (all []ledger.Change, known bool) {
	known = true
	for source, offset := range r.Offsets {
		changes, ok := m.host.Ledger().Changes(source, offset)
		all, known = append(all, changes...), known && ok
	}
	slices.SortFunc(all, func(a, b ledger.Change) int { return cmp.Compare(a.Last, b.Last) })
	return all, known
}

var errDropped = sqlerr.New(sqlerr.UndefinedTable, "the materialized view was dropped")

func nameOf(state *catalog.State, view plan.TableID) string {
	if table := state.Table(view); table != nil {
		return table.Plan().Name
	}
	return ""
}
