package ledger

import (
	"slices"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// SnapshotTooOld is the SQLSTATE of a read of history that was not held.
const SnapshotTooOld sqlerr.Code = "72000"

// AllTables stands, in a hold, for every table.
const AllTables plan.TableID = 0

// A Hold keeps some tables readable as of a commit each, with every change since.
type Hold struct {
	ledger *Ledger
	// Latest was the newest commit when the hold was taken.
	Latest plan.Commit
	at     map[plan.TableID]plan.Commit
}

// history is what is known of a table for as long as it is held.
type history struct {
	holds map[plan.Commit]int
	// changes are in order, and are all those after since.
	changes []Change
	since   plan.Commit
}

func (h *history) oldest(latest plan.Commit) plan.Commit {
	if h != nil {
		for at := range h.holds {
			latest = min(latest, at)
		}
	}
	return latest
}

// Hold holds each table from a commit, which may be plan.Latest. An earlier commit than
// the newest must still be held by another, or the error is SnapshotTooOld.
func (l *Ledger) Hold(tables map[plan.TableID]plan.Commit) (*Hold, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := l.config.Log.LastCommit()
	horizon := l.tables[AllTables].oldest(latest)
	for table, at := range tables {
		if at > latest {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "commit %d has not been made: the newest is %d", at, latest)
		}
		if oldest := l.tables[table].oldest(horizon); at != plan.Latest && at < oldest {
			return nil, sqlerr.New(SnapshotTooOld, "a table is kept from commit %d on, and no longer as of commit %d", oldest, at)
		}
	}
	return l.hold(tables, latest), nil
}

// Reinstate takes again a hold that lasted from an earlier run. Call it before any region
// can hear from this one.
func (l *Ledger) Reinstate(tables map[plan.TableID]plan.Commit) *Hold {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hold(tables, l.config.Log.LastCommit())
}

func (l *Ledger) hold(tables map[plan.TableID]plan.Commit, latest plan.Commit) *Hold {
	hold := &Hold{ledger: l, Latest: latest, at: make(map[plan.TableID]plan.Commit, len(tables))}
	for table, at := range tables {
		if at == plan.Latest {
			at = latest
		}
		if l.tables[table] == nil {
			l.tables[table] = &history{holds: make(map[plan.Commit]int), since: latest}
		}
		l.tables[table].holds[at]++
		hold.at[table] = at
	}
	return hold
}

// Release lets the history go. It may be called again, and on nil.
func (h *Hold) Release() {
	if h == nil {
		return
	}
	l := h.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	for table, at := range h.at {
		holds := l.tables[table].holds
		if holds[at]--; holds[at] == 0 {
			delete(holds, at)
		}
		if len(holds) == 0 {
			delete(l.tables, table)
		}
	}
	h.at = nil
}

// horizon returns the oldest commit that may be read, at most limit, and the tables that
// are held from before it. A later hold is never older than what this returned.
func (l *Ledger) horizon(limit plan.Commit) (horizon plan.Commit, held map[plan.TableID]plan.Commit) {
	horizon = l.tables[AllTables].oldest(limit)
	for table, h := range l.tables {
		if oldest := h.oldest(horizon); oldest < horizon {
			if held == nil {
				held = make(map[plan.TableID]plan.Commit)
			}
			held[table] = oldest
		}
	}
	return horizon, held
}

// A Change sums up what the commits from First to Last did to one table. They are one
// commit, unless the table's changes were too many to keep apart.
type Change struct {
	First, Last              plan.Commit
	Inserted, Deleted, Bytes int64
	Cleared                  bool
	// Time is that of First.
	Time time.Time
}

// maxChanges bounds a table's history. Past it, the older entries are merged in pairs.
const maxChanges = 4096

// Changes returns the changes to a table after since, in order. Rewrites are none. known
// is false unless the table has been held since then, by name, in this run. Commits later
// than what AwaitCommit last returned may be missing, unless their Commit has returned.
func (l *Ledger) Changes(table plan.TableID, since plan.Commit) (changes []Change, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.tables[table]
	if h == nil || since < h.since {
		return nil, false
	}
	return slices.Clone(h.changes[h.after(since):]), true
}

// after returns the index of the first change that ends after a commit.
func (h *history) after(commit plan.Commit) int {
	i, _ := slices.BinarySearchFunc(h.changes, commit, func(c Change, commit plan.Commit) int {
		if c.Last <= commit {
			return -1
		}
		return 1
	})
	return i
}

func (l *Ledger) noteChanges(writes []*Write, receipt Receipt) {
	base := Change{First: receipt.Commit - plan.Commit(max(len(writes)-1, 0)), Last: receipt.Commit, Time: time.Now()}
	note := func(table plan.TableID, change Change) {
		if h := l.tables[table]; h != nil {
			h.add(base.plus(change), h.oldest(receipt.Commit))
		}
	}
	for _, table := range receipt.Cleared {
		note(table.ID, Change{Cleared: true})
	}
	for _, w := range writes {
		for _, e := range w.Effects {
			if !e.Rewrite && e.Inserted+e.Deleted > 0 {
				note(e.Table, Change{Inserted: e.Inserted, Deleted: e.Deleted, Bytes: e.Bytes})
			}
		}
	}
}

// plus adds what a later change did.
func (c Change) plus(later Change) Change {
	c.Last, c.Cleared = max(c.Last, later.Last), c.Cleared || later.Cleared
	c.Inserted, c.Deleted, c.Bytes = c.Inserted+later.Inserted, c.Deleted+later.Deleted, c.Bytes+later.Bytes
	return c
}

// add puts a change in its place, and forgets those up to the oldest hold.
func (h *history) add(change Change, oldest plan.Commit) {
	h.changes, h.since = h.changes[h.after(oldest):], max(h.since, oldest)
	if i := h.after(change.Last - 1); i < len(h.changes) && h.changes[i].First <= change.Last {
		h.changes[i] = h.changes[i].plus(change)
	} else {
		h.changes = slices.Insert(h.changes, i, change)
	}
	if len(h.changes) <= maxChanges {
		return
	}
	const pairs = maxChanges / 4
	for i := range pairs {
		h.changes[i] = h.changes[2*i].plus(h.changes[2*i+1])
	}
	h.changes = slices.Delete(h.changes, pairs, 2*pairs)
}
