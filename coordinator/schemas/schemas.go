// Package schemas keeps each schema region a copy of its schema's tables, views and types,
// and takes the steps of a drop that follow its commit. It is not a supported API.
//
// No statement waits for it. The catalog is the only authority: a copy is written whole once
// in each run of the coordinator and after any failure, and otherwise only where it differs.
package schemas

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/planner"
)

const (
	// linger is how long changes gather before they are sent, unless a reader asks for them.
	linger = 100 * time.Millisecond
	// retryPause follows a failure.
	retryPause = time.Second
)

// A Host is the coordinator.
type Host interface {
	Catalog() *catalog.Catalog
	Ledger() *ledger.Ledger
	Commit(context.Context, catalog.Edit, ...*ledger.Write) (plan.Commit, error)
	Regions(ctx context.Context, schema string) ([]plan.RegionID, error)
	Survey(context.Context, plan.RegionID, ...plan.TableID) ([]cluster.TableState, error)

	// SchemaRegion returns 0 for a schema that has no regions. It does not block.
	SchemaRegion(schema string) plan.RegionID
	// DataRegions is Regions, but makes none.
	DataRegions(schema string) []plan.RegionID
	// EditSchema and ForgetSeries are those of cluster.Schemas: at the leader, and at every node.
	EditSchema(context.Context, plan.RegionID, cluster.SchemaStep, cluster.SchemaEdit) error
	ForgetSeries(ctx context.Context, patterns []string) error
}

// A Manager is safe for concurrent use.
type Manager struct {
	host Host
	log  *slog.Logger
	// eager is false where no other process can read a copy, which is then written only on request.
	eager bool
	edits atomic.Int64
	wake  chan struct{} // holds one token

	mu sync.Mutex
	// latest is the catalog as of the last change that the copies' dirty names include.
	latest *catalog.State
	copies map[string]*schemaCopy
	// due are the schemas that Run is to tend, and busy those that it is tending.
	due, busy map[string]bool
}

// New returns a manager that follows the catalog, in which nothing may be being defined.
func New(host Host, eager bool, log *slog.Logger) *Manager {
	m := &Manager{
		host: host, log: log, eager: eager, wake: make(chan struct{}, 1), latest: host.Catalog().State(),
		copies: map[string]*schemaCopy{}, due: map[string]bool{}, busy: map[string]bool{},
	}
	for schema := range m.latest.Schemas() {
		if eager || len(maps.Collect(m.latest.Removals(schema))) > 0 { // a cluster may have left some
			m.schedule(schema)
		}
	}
	host.Catalog().Follow(m)
	return m
}

// Copies implements catalog.Follower.
func (m *Manager) Copies(schema string) bool { return m.eager && m.host.SchemaRegion(schema) != 0 }

// Changed implements catalog.Follower.
func (m *Manager) Changed(state *catalog.State, names []planner.Name) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.latest = state
	for _, name := range names {
		if c := m.copies[name.Schema]; c != nil && name.Name != "" {
			c.dirty[name.Name] = true
		}
		if m.eager {
			m.schedule(name.Schema)
		}
	}
}

// schedule is called under mu.
func (m *Manager) schedule(schema string) {
	m.due[schema] = true
	sleep.Wake(m.wake)
}

// Run keeps the copies current and finishes drops, until ctx ends. Each schema has a
// goroutine while it needs one, so that a region that is down holds up no other.
func (m *Manager) Run(ctx context.Context) {
	var tending sync.WaitGroup
	defer tending.Wait()
	for {
		select {
		case <-m.wake:
		case <-ctx.Done():
			return
		}
		sleep.For(ctx, linger)
		m.mu.Lock()
		for schema := range m.due {
			if !m.busy[schema] {
				m.busy[schema] = true
				delete(m.due, schema)
				tending.Go(func() { m.tend(ctx, schema) })
			}
		}
		m.mu.Unlock()
	}
}

func (m *Manager) tend(ctx context.Context, schema string) {
	err := m.settle(ctx, schema)
	if err != nil && ctx.Err() == nil {
		m.log.Debug("a schema region is behind the catalog", "schema", schema, "cause", err)
		sleep.For(ctx, retryPause)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if delete(m.busy, schema); err != nil || m.due[schema] {
		m.schedule(schema)
	}
}
