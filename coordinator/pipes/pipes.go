// Package pipes sends the changes of native tables to folders and to other clusters, and
// takes in those that other clusters send. It is not a supported API.
//
// The target is the authority on how far a pipe has come: it takes a step whole or not at
// all, together with the commit at which the step ends. After any failure the pipe asks it.
//
// While changes cannot be delivered they move to a hidden table, the backlog, so that the
// pipe keeps none of its table's history, which is bounded.
package pipes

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
	"github.com/querndb/quern/storage/files"
)

// glance is the least time between two looks at the catalog, however often it changes.
const glance = 50 * time.Millisecond

// A Host is the coordinator.
type Host interface {
	Catalog() *catalog.Catalog
	Ledger() *ledger.Ledger
	Survey(context.Context, plan.RegionID, ...plan.TableID) ([]cluster.TableState, error)
	Query(context.Context, task.Query, task.Receive) error
	Copy(context.Context, task.Query) (rows int64, err error)
	Stage(context.Context, task.Query) (*ledger.Write, error)
	Commit(context.Context, catalog.Edit, ...*ledger.Write) (plan.Commit, error)
}

// Config sets up a Manager.
type Config struct {
	Host Host
	// Files confines the folders that pipes write.
	Files files.System
	// Peers may be nil.
	Peers Peers
	// Unload has the workers forget the modules that are no longer in the catalog.
	Unload func(context.Context, planner.Command)
	Log    *slog.Logger
}

// A Manager runs the pipes of one coordinator. It is safe for concurrent use.
type Manager struct {
	Config

	// arranging is held while runners start and end. It guards alive, which is Run's context.
	arranging sync.Mutex
	alive     context.Context
	runners   sync.Map // of *runner, by the pipe's name
}

// New returns a manager, which moves nothing until Run.
func New(config Config) *Manager { return &Manager{Config: config} }

func (m *Manager) state() *catalog.State { return m.Host.Catalog().State() }

// Run keeps a runner for every pipe, until ctx ends.
func (m *Manager) Run(ctx context.Context) {
	m.arranging.Lock()
	m.alive = ctx
	m.arranging.Unlock()
	defer m.arrange()
	for ctx.Err() == nil {
		state := m.state()
		m.arrange()
		select {
		case <-state.Replaced():
			sleep.For(ctx, glance)
		case <-ctx.Done():
		}
	}
}

// arrange makes the runners match the catalog. Those that did not have ended when it returns.
func (m *Manager) arrange() {
	m.arranging.Lock()
	defer m.arranging.Unlock()
	if m.alive == nil {
		return
	}
	state := m.state()
	for name, value := range m.runners.Range {
		r := value.(*runner)
		if now, _ := progresses.Get(state, r.pipe.name); m.alive.Err() != nil || now.Stream != r.stream || now.Running != r.delivers {
			r.cancel()
			<-r.ended
			m.runners.Delete(name)
		}
	}
	for name, at := range progresses.All(state) {
		if m.runner(name) == nil && m.alive.Err() == nil {
			p, _ := find(state, name)
			m.runners.Store(name, m.startRunner(m.alive, p, at))
		}
	}
}

// wake has Run begin, if it has not: an embedded engine waits until a region is first needed.
func (m *Manager) wake(ctx context.Context, table *catalog.Table) (err error) {
	m.arranging.Lock()
	asleep := m.alive == nil
	m.arranging.Unlock()
	if asleep {
		_, err = m.Host.Survey(ctx, table.Regions[0], table.ID)
	}
	return err
}

// runner returns that of a pipe, or nil.
func (m *Manager) runner(name string) *runner {
	value, _ := m.runners.Load(name)
	r, _ := value.(*runner)
	return r
}

func (m *Manager) commit(ctx context.Context, edit catalog.Edit, writes ...*ledger.Write) error {
	_, err := m.Host.Commit(ctx, edit, writes...)
	return err
}
