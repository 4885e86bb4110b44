// Package continuous runs continuous queries: an INSERT that is run for one window of time
// after another. It is not a supported API.
//
// A run replaces the target's rows in its window, in one commit, so it may be repeated. The
// schedule moves on in a later commit: after a crash between the two, the window runs again.
package continuous

import (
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
	"github.com/querndb/quern/planner"
)

// A Host is the coordinator.
type Host interface {
	Catalog() *catalog.Catalog
	Ledger() *ledger.Ledger
	Bind(ctx context.Context, options task.Options, sql string, parameters ...planner.Parameter) (planner.Command, error)
	Stage(context.Context, task.Query) (*ledger.Write, error)
	Commit(context.Context, catalog.Edit, ...*ledger.Write) (plan.Commit, error)
	// ExecuteCQ hands a run to a worker, which has the coordinator call run_continuous_query.
	ExecuteCQ(context.Context, cluster.ContinuousRun) error
}

// A record is a continuous query in the catalog. Its JSON is a stored format.
type record struct {
	// ID tells it from an earlier one of its name.
	ID     string       `json:"id"`
	SQL    string       `json:"sql"`
	Path   []string     `json:"path"`
	Target plan.TableID `json:"target"`
	// Source is the table that was filtered to the window when it was made. It is 0 if the
	// query filters by itself, and in older records.
	Source plan.TableID `json:"source,omitempty"`
	schedule
	// Discard has it skip to the newest window when it is late.
	Discard bool `json:"discard,omitempty"`

	// Next is the number of the first tick that has neither run nor been skipped.
	Next    int64 `json:"next"`
	Runs    int64 `json:"runs,omitempty"`
	Skipped int64 `json:"skipped,omitempty"`
}

var records = catalog.Kind[record]("continuous query") // by name

// scheduledPrefix and a record's ID name a run of the schedule's. Such a run has the record's
// search path, for which executeCQ has no field, and cannot outlive the record.
const scheduledPrefix = "scheduled:"

// A Manager has the continuous queries of one coordinator. It is safe for concurrent use.
type Manager struct {
	host  Host
	clock task.Clock
	log   *slog.Logger
	wake  chan struct{} // holds one token

	mu       sync.Mutex
	trackers map[string]*tracker // by ID
}

// A tracker is what is known of a query in this run alone. Manager.mu guards it.
type tracker struct {
	// cancel ends its run, and is nil between runs.
	cancel context.CancelFunc
	// due is the time of the tick with the number tick, if that is known.
	tick      int64
	due       time.Time
	notBefore time.Time

	began    time.Time
	took     time.Duration
	failure  error
	failures int
}

// New returns a manager, which does nothing unasked until Run.
func New(host Host, clock task.Clock, log *slog.Logger) *Manager {
	return &Manager{host: host, clock: clock, log: log, wake: make(chan struct{}, 1), trackers: map[string]*tracker{}}
}

func (m *Manager) state() *catalog.State { return m.host.Catalog().State() }

func (m *Manager) nudge() { sleep.Wake(m.wake) }

func ownerOf(state *catalog.State, name string) string { return state.Ties(records.Ref(name)).Owner }
