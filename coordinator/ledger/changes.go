package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/querndb/quern/internal/plan"
)

// A Change sums up what the commits from First to Last did to one table. They are one
// commit, unless the table's changes were too many to keep apart.
type Change struct {
	First, Last              plan.Commit
	Inserted, Deleted, Bytes int64
	Cleared                  bool
	// Time is that of First.
	Time time.Time

	memory int64
}

// maxChanges bounds a table's history. Past it, the older entries are merged in pairs.
const maxChanges = 4096

// Changes returns the changes to a table after since, in order. Rewrites are none. known
// is false unless the table has been held by name, or kept, since then in this run. Commits later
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

func (l *Ledger) noteChanges(writes []*Write, first plan.Commit, receipt Receipt) {
	base := Change{First: first, Last: receipt.Commit, Time: time.Now()}
	note := func(table plan.TableID, change Change) {
		if h := l.tables[table]; h != nil {
			h.add(base.plus(change), l.oldest(table, l.state(), receipt.Commit))
			l.tidy(table)
		}
	}
	for _, table := range receipt.Cleared {
		note(table.ID, Change{Cleared: true})
	}
	for _, w := range writes {
		for _, e := range w.Effects {
			if !e.Rewrite && e.Inserted+e.Deleted > 0 {
				note(e.Table, Change{Inserted: e.Inserted, Deleted: e.Deleted, Bytes: e.Bytes, memory: e.Memory()})
			}
		}
	}
}

// plus adds what a later change did.
func (c Change) plus(later Change) Change {
	c.Last, c.Cleared = max(c.Last, later.Last), c.Cleared || later.Cleared
	c.Inserted, c.Deleted, c.Bytes = c.Inserted+later.Inserted, c.Deleted+later.Deleted, c.Bytes+later.Bytes
	c.memory += later.memory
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

// settled returns the newest commit up to which all changes have been noted. Those that
// share a sync return from the catalog in any order.
func (l *Ledger) settled() plan.Commit {
	settled := l.state().Commit()
	for before := range l.committing {
		settled = min(settled, before)
	}
	return settled
}

// AwaitCommit returns a commit later than after, as soon as there is one up to which
// Changes is complete.
func (l *Ledger) AwaitCommit(ctx context.Context, after plan.Commit) (plan.Commit, error) {
	for {
		l.mu.Lock()
		settled, next := l.settled(), l.committed.next()
		l.mu.Unlock()
		if settled > after {
			return settled, nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}
