// Package worker runs the instances of fragments, from their arrival to the report of
// their end. It is not a supported API.
//
// A Worker opens no socket. Package datanode serves one to other processes.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/retain"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wasm"
	"github.com/querndb/quern/operators/spill"
	"github.com/querndb/quern/operators/trigger"
	"github.com/querndb/quern/scheduler"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/native"
	"github.com/querndb/quern/worker/holder"
)

// DefaultCache is the Config.Cache that gives the cache its usual share of the memory.
const DefaultCache = -1

// closeGrace is how long Close waits for the coordinator to take the last reports.
const closeGrace = time.Second

// Config sets up a Worker.
type Config struct {
	// Threads is how many drivers run at once; 0 means one per processor.
	Threads int
	// Memory bounds the process; 0 means most of what the machine or its cgroup has.
	Memory int64
	// Cache is the part of Memory that keeps column data between queries. 0 keeps none.
	Cache int64
	// SpillDir holds what does not fit in memory; "" means the temporary folder.
	SpillDir string
	// SpillLimit bounds the bytes of all spill files; 0 means no limit.
	SpillLimit int64
	// Files is what scans and writes may reach; nil means all that the process may.
	Files files.System
	// Node says where the worker keeps its share of native tables. The zero value keeps none.
	Node holder.Config
	// TLS, if set, secures the exchange.
	TLS *tls.Config
	// OwnsProcess lets the worker tune Go's runtime to Threads and Memory. A library
	// leaves that to its host.
	OwnsProcess bool
	// Now is the clock by which ended instances are forgotten; nil means time.Now.
	Now func() time.Time
}

// A Worker implements cluster.Worker. It is safe for concurrent use.
type Worker struct {
	incarnation cluster.Incarnation
	now         func() time.Time
	budget      Budget
	memory      *memory.Account
	scheduler   *scheduler.Scheduler
	store       *storage.Store
	holder      *holder.Holder
	spillDir    string
	spill       *spill.Space
	exchange    *exchange.Manager
	execute     func(*instance) (execution, error)
	tally       tally
	functions   wasm.Library
	triggers    *trigger.Host

	// reporting ends the reports that are still on their way when the worker has closed.
	reporting     context.Context
	stopReporting context.CancelFunc
	closeOnce     sync.Once

	mu          sync.Mutex
	coordinator cluster.Coordinator
	mode        cluster.Mode
	closed      bool
	queries     map[cluster.QueryID]*query
	jobs        map[*Job]struct{}
	allowances  map[plan.Quota]*allowance
	unlimited   allowance
	records     *retain.Map[cluster.InstanceID, cluster.Status]
	cancelled   *retain.Map[Scope, *stop]
	viewJobs    map[cluster.MaintenanceID]*viewJob
	stoppedJobs *retain.Map[cluster.MaintenanceID, struct{}]
	// unreported counts the jobs, and the instances that are running or being reported.
	// settled is closed when that comes to 0.
	unreported int
	settled    chan struct{}
}

// A query is the instances of one query that have not ended.
type query struct {
	allowance *allowance
	memory    *memory.Account
	instances map[cluster.InstanceID]*instance
}

// New returns a worker, which must be closed.
func New(config Config) (*Worker, error) {
	if config.Threads < 0 {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the number of threads cannot be %d", config.Threads)
	}
	if config.Threads == 0 {
		config.Threads = runtime.GOMAXPROCS(0)
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	budget, err := divide(config.Memory, config.Cache)
	if err != nil {
		return nil, err
	}
	w := &Worker{
		incarnation: cluster.Incarnation(rand.Text()),
		now:         config.Now,
		budget:      budget,
		memory:      memory.NewRoot(budget.Queries),
		spillDir:    cmp.Or(config.SpillDir, os.TempDir()),
		spill:       spill.NewSpace(config.SpillDir, config.SpillLimit),
		mode:        cluster.ModeRunning,
		queries:     map[cluster.QueryID]*query{},
		jobs:        map[*Job]struct{}{},
		viewJobs:    map[cluster.MaintenanceID]*viewJob{},
		stoppedJobs: retain.New[cluster.MaintenanceID, struct{}](cluster.Retention),
		allowances:  map[plan.Quota]*allowance{},
		records:     retain.New[cluster.InstanceID, cluster.Status](cluster.Retention),
		cancelled:   retain.New[Scope, *stop](cluster.Retention),
	}
	if w.scheduler, err = scheduler.New(scheduler.Config{Threads: config.Threads, Memory: w.memory}); err != nil {
		return nil, err
	}
	if config.OwnsProcess {
		tuneRuntime(budget, config.Threads)
	}
	w.execute = w.startOperators
	w.triggers, w.unlimited.memory = trigger.NewHost(w.memory), w.memory
	w.store = storage.New(storage.Config{Files: config.Files, CacheBytes: budget.Cache})
	config.Node.Deleted = func(container int64) { native.Forget(w.store.Parquet(), container) }
	w.holder = holder.New(config.Node, budget.Rows)
	w.exchange = exchange.New(exchange.Config{TLS: config.TLS, Now: config.Now})
	w.reporting, w.stopReporting = context.WithCancel(context.Background())
	return w, nil
}

// Attach says where to report the instances that end from now on.
func (w *Worker) Attach(coordinator cluster.Coordinator) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.coordinator = coordinator
}

// Exchange returns the worker's exchange, which an embedded coordinator shares.
func (w *Worker) Exchange() *exchange.Manager { return w.exchange }

// Store returns the worker's tables and their caches.
func (w *Worker) Store() *storage.Store { return w.store }

// Holder implements cluster.Worker.
func (w *Worker) Holder() cluster.Holder { return w.holder }

// Directory is Holder, for those who serve it.
func (w *Worker) Directory() *holder.Holder { return w.holder }

// Triggers implements cluster.Worker.
func (w *Worker) Triggers() cluster.Triggers { return w.triggers }

// TriggerHost is Triggers, for those who serve it.
func (w *Worker) TriggerHost() *trigger.Host { return w.triggers }

// Memory returns the root of the accounts of queries.
func (w *Worker) Memory() *memory.Account { return w.memory }

// Budget returns how the worker divided its memory.
func (w *Worker) Budget() Budget { return w.budget }

// SpillDir returns the folder of the spill files.
func (w *Worker) SpillDir() string { return w.spillDir }

// Threads returns how many drivers run at once.
func (w *Worker) Threads() int { return w.scheduler.Threads() }

// SetMode changes what work the worker takes.
func (w *Worker) SetMode(mode cluster.Mode) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.mode = mode
}

// Mode returns what work the worker takes. A full disk makes a running one read-only.
func (w *Worker) Mode() cluster.Mode {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.currentMode()
}

func (w *Worker) currentMode() cluster.Mode {
	if w.mode != cluster.ModeRemoving && w.holder.Full() {
		return cluster.ModeReadOnly
	}
	return w.mode
}

// Heartbeat describes the worker.
func (w *Worker) Heartbeat(context.Context) (cluster.Health, error) {
	w.Sweep()
	w.mu.Lock()
	defer w.mu.Unlock()
	health := cluster.Health{Incarnation: w.incarnation, Mode: w.currentMode(), QuotaUse: w.quotaUse(), Levels: cluster.Levels{
		ReservedBytes: w.memory.Used(),
		SpillFiles:    int(w.spill.Files()),
		Goroutines:    runtime.NumGoroutine(),
		Connections:   w.exchange.Connections(),
	}}
	for _, q := range w.queries {
		health.Instances += len(q.instances)
	}
	return health, nil
}

// ClearCache drops what the worker keeps of files between queries.
func (w *Worker) ClearCache(context.Context) error {
	w.store.ClearCache()
	return nil
}

// Sweep forgets what is older than cluster.Retention, and returns the number of
// entries left in the registries of the worker and its exchange. Starts and heartbeats
// sweep too.
func (w *Worker) Sweep() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expire()
	return len(w.queries) + w.records.Len() + w.cancelled.Len() + w.stoppedJobs.Len() + w.exchange.Sweep()
}

func (w *Worker) expire() {
	now := w.now()
	w.records.Expire(now, nil)
	w.cancelled.Expire(now, nil)
	w.stoppedJobs.Expire(now, nil)
}

// Drain refuses new queries, and waits until those that the worker has are reported.
func (w *Worker) Drain(ctx context.Context) error {
	w.SetMode(cluster.ModeRemoving)
	select {
	case <-w.whenSettled():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *Worker) whenSettled() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.settled == nil {
		w.settled = make(chan struct{})
		close(w.settled)
	}
	return w.settled
}

// Close aborts the running instances with 57P01, and waits for them.
func (w *Worker) Close() (err error) {
	w.closeOnce.Do(func() {
		w.mu.Lock()
		w.closed = true
		for j := range w.jobs {
			j.cancel(errShutdown)
		}
		w.mu.Unlock()
		w.stopAll(func(*instance) bool { return true }, &stop{cluster.Aborted, errShutdown})
		grace := time.AfterFunc(closeGrace, w.stopReporting)
		<-w.whenSettled()
		grace.Stop()
		w.stopReporting()
		w.triggers.Close()
		w.exchange.Close()
		w.scheduler.Close()
		err = w.holder.Close() // first, since it drops from the store's cache what it deletes
		w.store.Close()
	})
	return err
}
