// Package views keeps materialized views current. It is not a supported API.
//
// A view is a native table, a definition, hidden tables of state, and a Record. An epoch
// is one statement: its rows, its state and its offsets commit together or not at all, so
// nothing here needs to survive a crash.
//
// Views that read one another are a family, and advance in rounds: each in turn, sources
// first, to the same commit. So a view that reads both a table and a view of that table
// sees them agree.
package views

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner"
)

// How many epochs, and how many builds or full refreshes, may run at once. The rest of the
// workers' time is for queries.
const maxEpochs, maxBuilds = 4, 2

// A Host is the coordinator.
type Host interface {
	Catalog() *catalog.Catalog
	Ledger() *ledger.Ledger
	Regions(ctx context.Context, schema string) ([]plan.RegionID, error)
	DeleteExpired(ctx context.Context, tables ...plan.TableID) error
	Stage(ctx context.Context, query task.Query) (*ledger.Write, error)
	Commit(ctx context.Context, edit catalog.Edit, writes ...*ledger.Write) (plan.Commit, error)
	// RunEpoch stages an epoch's plan and commits it. After an error the view is as it was, or
	// else the commit was made.
	RunEpoch(ctx context.Context, epoch *Epoch) error
}

// An Epoch is one step of a view, ready to run. Its tables are locked, and its sources held.
type Epoch struct {
	// Before is the record before it, and Next what the record becomes.
	Before Record
	Next   Progress
	Name   planner.Name
	// Build says that it fills the view anew, from snapshots rather than changes.
	Build bool
	Query task.Query
	// Edit must commit with what Query stages. It fails if the view has moved on.
	Edit catalog.Edit
}

// A Manager maintains the views of one coordinator. It is safe for concurrent use.
type Manager struct {
	host Host
	log  *slog.Logger
	// turns let one round at a time have a view. They are not the locks of its tables.
	turns          ledger.Locks
	epochs, builds chan struct{}

	mu       sync.Mutex
	trackers map[plan.TableID]*tracker
}

// A tracker is what is known of a view in this run alone. Manager.mu guards it.
type tracker struct {
	// busy says that Run has started a round of its family.
	busy bool
	// notBefore ends its rest after a round, and checked is when the last one began.
	notBefore, checked time.Time
	// behind is when it was first seen to lack a change, or zero.
	behind time.Time
	// budget is how many changed rows fit in MaxExecMillis; 0 if there is no sign of a limit.
	budget int64
	took   time.Duration
	// sampled is the start of the last epoch that was sure to stay in the history.
	sampled time.Time
	// bound is its last definition, if that reads no files.
	bound *definition
	// described is the definition as it was last bound for a query.
	described description

	// failure is that of the last attempt, which saw the changes up to failedAt.
	failure  error
	failedAt plan.Commit
	failures int
}

// New returns a manager, which does nothing unasked until Run.
func New(host Host, log *slog.Logger) *Manager {
	return &Manager{
		host: host, log: log, trackers: map[plan.TableID]*tracker{},
		epochs: make(chan struct{}, maxEpochs), builds: make(chan struct{}, maxBuilds),
	}
}

func (m *Manager) state() *catalog.State { return m.host.Catalog().State() }

// tracker returns that of a view. m.mu is held.
func (m *Manager) tracker(r Record) *tracker {
	if m.trackers[r.Table] == nil {
		m.trackers[r.Table] = &tracker{behind: r.Refreshed, checked: r.Refreshed}
	}
	return m.trackers[r.Table]
}

// track calls f with the tracker of a view, and returns a copy of what f leaves. f may be nil.
func (m *Manager) track(r Record, f func(*tracker)) tracker {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.tracker(r)
	if f != nil {
		f(t)
	}
	return *t
}
