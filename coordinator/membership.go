package coordinator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/querndb/quern/coordinator/regions"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// A member is one run of one worker.
type member struct {
	cluster.Worker
	registration cluster.Registration
	// alive ends, with the reason as its cause, when the worker is lost.
	alive context.Context
	lose  context.CancelCauseFunc
	// node is nil if it has no node directory.
	node *regions.Worker

	// functions has the hash of the module that it was sent for each function.
	functions sync.Map
	triggers  sentTriggers
	// viewJobs has the cluster.MaintenanceID of each job that it was asked to start.
	viewJobs sync.Map

	// Guarded by membership.mu.
	mode     cluster.Mode
	levels   cluster.Levels
	load     cluster.Load
	jobs     []cluster.Job
	quotaUse []plan.Quota
}

const embeddedName = "embedded"

func (w *member) name() string { return cmp.Or(w.registration.DataNode, embeddedName) }

// membership is the pool of workers. A worker joins by registering, and is dropped
// when it stops answering heartbeats. One dropped by mistake registers again.
type membership struct {
	config   Config
	regions  *regions.Manager
	watchers sync.WaitGroup

	mu      sync.Mutex
	members map[string]*member // by name
	changed chan struct{}      // closed and replaced when a worker joins or changes its mode
	closed  bool
	// orphans are the latest queries that a worker could not be told to cancel.
	orphans []orphan
}

type orphan struct {
	host  cluster.Incarnation
	query cluster.QueryID
}

const maxOrphans = 4096

func newMembership(config Config, placer *regions.Manager) *membership {
	return &membership{config: config, regions: placer, members: make(map[string]*member), changed: make(chan struct{})}
}

func (m *membership) embed(worker cluster.Worker, registration cluster.Registration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w := m.add(worker, registration)
	m.watchers.Go(func() { m.watch(w) }) // for its mode, which a full disk changes
}

func (m *membership) register(registration cluster.Registration) error {
	if registration.DataNode == "" || registration.Exchange == "" || m.config.Dial == nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "a worker must register with its datanode and exchange addresses")
	}
	if err := m.regions.Check(registration); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return sqlerr.New(sqlerr.AdminShutdown, "the coordinator is shutting down")
	}
	if known := m.members[registration.DataNode]; known != nil {
		if known.registration.Incarnation == registration.Incarnation {
			known.jobs = registration.Jobs
			m.setMode(known, registration.Mode)
			if known.node != nil {
				m.regions.Hear(known.node, registration)
			}
			return nil
		}
		m.drop(known, errRestarted)
	}
	remote := m.config.Dial(registration.DataNode)
	w := m.add(remote, registration)
	m.config.Log.Info("worker joined", "worker", w.name(), "threads", registration.Threads)
	m.watchers.Go(func() {
		defer remote.Close()
		m.watch(w)
	})
	return nil
}

var errRestarted = errors.New("it restarted")

func (m *membership) add(worker cluster.Worker, registration cluster.Registration) *member {
	w := &member{Worker: worker, registration: registration, jobs: registration.Jobs}
	w.alive, w.lose = context.WithCancelCause(context.Background())
	m.members[w.name()] = w
	if registration.Raft != "" || registration.DataNode == "" {
		w.node = m.regions.Join(worker.Holder(), registration)
	}
	m.setMode(w, registration.Mode)
	return w
}

func (m *membership) setMode(w *member, mode cluster.Mode) {
	if w.mode != mode {
		if w.mode = mode; w.node != nil {
			m.regions.SetMode(w.node, mode)
		}
		close(m.changed)
		m.changed = make(chan struct{})
	}
}

func (m *membership) drop(w *member, why error) {
	if m.members[w.name()] != w {
		return
	}
	delete(m.members, w.name())
	if w.node != nil {
		m.regions.Lose(w.node)
	}
	w.lose(sqlerr.New(sqlerr.ConnectionFailure, "worker %s was lost: %v", w.name(), why))
	if w.mode == cluster.ModeRemoving {
		m.config.Log.Info("worker left", "worker", w.name())
	} else {
		m.config.Log.Warn("worker lost", "worker", w.name(), "cause", why)
	}
}

// holder returns the worker that is a node, or nil if it has been lost.
func (m *membership) holder(node cluster.Node) *member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.members[cmp.Or(node.DataNode, embeddedName)]
}

// available returns the workers that take new queries, ordered by name, once there is one.
func (m *membership) available(ctx context.Context, toWrite bool) ([]*member, error) {
	if workers, _ := m.current(toWrite); len(workers) > 0 {
		return workers, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, m.config.WorkerWait,
		sqlerr.New(sqlerr.InsufficientResources, "no worker could take the query within %v", m.config.WorkerWait).
			WithHint("Start one with \"quern worker\", or raise the coordinator's --worker-wait."))
	defer cancel()
	return m.await(ctx, 1, toWrite)
}

func (m *membership) await(ctx context.Context, n int, toWrite bool) ([]*member, error) {
	for {
		workers, changed := m.current(toWrite)
		if len(workers) >= n {
			return workers, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (m *membership) current(toWrite bool) (workers []*member, changed <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(m.sorted(), func(w *member) bool {
		return w.mode == cluster.ModeRemoving || toWrite && w.mode == cluster.ModeReadOnly
	}), m.changed
}

func (m *membership) all() []*member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sorted()
}

func (m *membership) sorted() []*member {
	return slices.SortedFunc(maps.Values(m.members), func(a, b *member) int { return strings.Compare(a.name(), b.name()) })
}

func (m *membership) close() {
	m.mu.Lock()
	m.closed = true
	for _, w := range m.members {
		w.lose(nil)
	}
	clear(m.members)
	m.mu.Unlock()
	m.watchers.Wait()
}

// inParallel calls do for every item at once, and waits for all.
func inParallel[T any](items []T, do func(int, T)) {
	if len(items) == 0 {
		return
	}
	var others sync.WaitGroup
	for i, item := range items[1:] {
		others.Go(func() { do(i+1, item) })
	}
	do(0, items[0])
	others.Wait()
}
