package ledger

import (
	"math"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// AllTables stands, in a hold, for every table.
const AllTables plan.TableID = 0

// A Hold keeps some tables readable as of a commit each, with every change since.
type Hold struct {
	ledger *Ledger
	// State is the catalog when the hold was taken. Its Commit stands for plan.Latest.
	State *catalog.State
	at    map[plan.TableID]plan.Commit
}

// history is what is known of a table for as long as it is held or kept.
type history struct {
	holds map[plan.Commit]int
	// changes are in order, and are all those after since.
	changes []Change
	since   plan.Commit
}

// history returns that of a table, which begins now if there is none. l.mu is held.
func (l *Ledger) history(table plan.TableID, now *catalog.State) *history {
	if l.tables[table] == nil {
		l.tables[table] = &history{holds: make(map[plan.Commit]int), since: now.Commit()}
	}
	return l.tables[table]
}

// oldest returns the first commit that is held or kept of a table by name, or else limit.
func (l *Ledger) oldest(table plan.TableID, state *catalog.State, limit plan.Commit) plan.Commit {
	if h := l.tables[table]; h != nil {
		for at := range h.holds {
			limit = min(limit, at)
		}
	}
	for _, k := range keeps.Within(state, keepPrefix(table)) {
		limit = min(limit, k.Commit)
	}
	return limit
}

// Hold holds each table from a commit, which may be plan.Latest. An earlier commit than
// the newest must still be held or kept by another, or the error is sqlerr.SnapshotTooOld.
func (l *Ledger) Hold(tables map[plan.TableID]plan.Commit) (*Hold, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.state()
	hold := &Hold{ledger: l, State: state, at: make(map[plan.TableID]plan.Commit, len(tables))}
	for table, at := range tables {
		if at == plan.Latest {
			at = state.Commit()
		} else if at > state.Commit() {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "commit %d has not been made: the newest is %d", at, state.Commit())
		} else if oldest := l.oldest(table, state, l.oldest(AllTables, state, state.Commit())); at < oldest {
			return nil, sqlerr.New(sqlerr.SnapshotTooOld, "a table is kept from commit %d on, and no longer as of commit %d", oldest, at)
		}
		hold.at[table] = at
	}
	for table, at := range hold.at {
		l.history(table, state).holds[at]++
	}
	return hold, nil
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
		l.tidy(table)
	}
	h.at = nil
}

// tidy forgets the history of a table that is neither held nor kept.
func (l *Ledger) tidy(table plan.TableID) {
	if l.oldest(table, l.state(), math.MaxInt64) == math.MaxInt64 {
		delete(l.tables, table)
	}
}

// horizon returns the oldest commit that may be read, at most limit, and the tables that
// are held from before it. A later hold is never older than what this returned.
func (l *Ledger) horizon(state *catalog.State, limit plan.Commit) (horizon plan.Commit, held map[plan.TableID]plan.Commit) {
	horizon = l.oldest(AllTables, state, limit)
	for table := range l.tables {
		if oldest := l.oldest(table, state, horizon); oldest < horizon {
			if held == nil {
				held = make(map[plan.TableID]plan.Commit)
			}
			held[table] = oldest
		}
	}
	return horizon, held
}
