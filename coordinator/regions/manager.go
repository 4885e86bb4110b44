// Package regions decides which workers hold each region, and keeps it so as workers
// come and go. It is not a supported API.
//
// The stored layout says where replicas should be. A loop compares it with what the
// workers report and takes one repeatable step for each region, so a coordinator that
// restarts simply carries on.
package regions

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
)

const (
	// Replication is how many replicas a region has, given as many nodes.
	Replication = 3
	// MaxDataRegions bounds the data regions of a schema.
	MaxDataRegions = 16
	// DefaultReplaceAfter is the default of Config.ReplaceAfter.
	DefaultReplaceAfter = 10 * time.Minute
)

// Config sets up a Manager.
type Config struct {
	Store Store
	// Needed reports whether a schema's regions must be kept. Those that need not are deleted.
	Needed func(schema string, data []plan.RegionID) bool
	// Newest, if set, returns the last commit that was made.
	Newest func() plan.Commit
	// ReplaceAfter is how long a node may be lost before its replicas are made again elsewhere.
	ReplaceAfter time.Duration
	// Patience is how long a statement waits for a worker or a leader, and CallTimeout how
	// long a worker may take over one step.
	Patience, CallTimeout time.Duration
	// Complete says that every worker joins before the first statement, so that there is
	// no use in waiting for another.
	Complete bool
	// Lasting says that Store outlives the process.
	Lasting bool
	Log     *slog.Logger
}

// A Manager is safe for concurrent use.
type Manager struct {
	config  Config
	started time.Time
	alive   context.Context
	stop    context.CancelFunc
	loop    sync.WaitGroup

	awake chan struct{}
	wake  func()
	kick  chan struct{} // holds one request for a pass

	// forming is held while a schema's regions are made or given up, and saving while the
	// layout is changed. They are taken in that order, and before mu.
	forming gate
	saving  sync.Mutex

	mu     sync.Mutex
	layout *layout
	// unsettled, if not 0, is the first id of the regions that are being made.
	unsettled plan.RegionID
	workers   []*Worker
	nodes     map[cluster.NodeID]*Worker // those admitted and not lost
	// lastSeen has every node admitted since the start, and when it was lost if it was.
	lastSeen map[cluster.NodeID]time.Time
	leaders  map[plan.RegionID]cluster.NodeID
	// unbalanced asks the loop to even out leaders. It is not always set, so that a lead
	// that was moved by hand stays until the pool next changes.
	unbalanced bool
	// reserved counts, by schema, the callers of Reserve.
	reserved map[string]int
	// troubles has, for each region, the last failure of a step.
	troubles map[plan.RegionID]string
	changed  chan struct{} // closed and replaced when a node comes or goes, and after a pass
}

// New reads the layout. The manager must be closed.
func New(config Config) (*Manager, error) {
	config.ReplaceAfter = cmp.Or(config.ReplaceAfter, DefaultReplaceAfter)
	stored, err := loadLayout(config.Store)
	if err != nil {
		return nil, err
	}
	m := &Manager{
		config: config, started: time.Now(), layout: stored,
		awake: make(chan struct{}), kick: make(chan struct{}, 1), forming: newGate(), changed: make(chan struct{}),
		nodes: map[cluster.NodeID]*Worker{}, lastSeen: map[cluster.NodeID]time.Time{},
		leaders: map[plan.RegionID]cluster.NodeID{}, troubles: map[plan.RegionID]string{},
	}
	m.wake = sync.OnceFunc(func() { close(m.awake) })
	m.alive, m.stop = context.WithCancel(context.Background())
	m.loop.Go(m.run)
	return m, nil
}

// Close stops the loop. What it had begun goes on at the next start.
func (m *Manager) Close() {
	m.stop()
	m.loop.Wait()
}

// Awake is closed once the node directories are in use: when a statement first needs a
// region, or a worker of another process joins a lasting cluster. Chores wait for
// it, so that an embedded query on files opens nothing.
func (m *Manager) Awake() <-chan struct{} { return m.awake }

// Review has the loop look at the regions soon, as after a schema was dropped.
func (m *Manager) Review() { sleep.Wake(m.kick) }

// announce wakes those who await a change. The caller holds mu.
func (m *Manager) announce() {
	close(m.changed)
	m.changed = make(chan struct{})
}

// await calls done under mu, now and after every change, until it is true or fails.
func (m *Manager) await(ctx context.Context, done func() (bool, error)) error {
	for {
		m.mu.Lock()
		finished, err := done()
		changed := m.changed
		m.mu.Unlock()
		if finished || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// A gate is a mutex that a caller can give up waiting for.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

func (g gate) enter(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (g gate) leave() { <-g }

// each calls do for every item at once, and returns the errors in the items' order.
func each[T any](items []T, do func(T) error) []error {
	errs := make([]error, len(items))
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { errs[i] = do(item) })
	}
	all.Wait()
	return errs
}
