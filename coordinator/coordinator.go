// Package coordinator runs SQL on a pool of workers. It keeps the sessions, the
// catalog and the list of workers; it plans each query, sends out its instances,
// reads the result, and tries again when a worker is lost. It is not a supported API.
package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/continuous"
	"github.com/querndb/quern/coordinator/history"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/pipes"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/coordinator/quotas"
	"github.com/querndb/quern/coordinator/regions"
	"github.com/querndb/quern/coordinator/retention"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/coordinator/upkeep"
	"github.com/querndb/quern/coordinator/views"
	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/operators/spill"
	"github.com/querndb/quern/storage"
)

// The defaults of Config.
const (
	DefaultMaxRunning    = 64
	DefaultMaxQueued     = 1024
	DefaultWorkerTimeout = 5 * time.Second
	DefaultLockLease     = time.Minute
	DefaultWorkerWait    = 10 * time.Second
)

// Config sets up a Coordinator. It borrows Store and Exchange, which are required.
type Config struct {
	Store    *storage.Store
	Exchange *exchange.Manager
	// Address is where workers reach Exchange; "" if the only worker shares it.
	Address string
	// Dial returns a client of the worker at a DataNode address, without waiting for
	// it. If it is nil, no worker can register.
	Dial func(address string) RemoteWorker

	// Tables is a folder whose files and folders are tables; it may be "".
	Tables string
	// DataDir holds the catalog. If it is "", the catalog lasts until Close.
	DataDir string
	// SpillDir holds the results that do not fit in memory; "" is the system's temporary folder.
	SpillDir string
	// SpillLimit bounds their bytes; 0 means no limit.
	SpillLimit int64

	// MaxRunning and MaxQueued bound the queries that run, and that wait to.
	MaxRunning, MaxQueued int
	// WorkerTimeout is how long a worker may be silent before it counts as lost.
	WorkerTimeout time.Duration
	// WorkerWait is how long a query waits when there is no worker.
	WorkerWait time.Duration
	// ReplaceAfter is how long a worker may be lost before its replicas are made elsewhere.
	ReplaceAfter time.Duration
	// OwnWorkers says that the coordinator's process starts all the workers, and that no
	// other will come. It is implied if Dial is nil.
	OwnWorkers bool
	// LockLease is how long a transaction may hold a lock that another statement waits for,
	// unless its session has set idle_in_transaction_session_timeout.
	LockLease time.Duration
	// Upkeep says when native tables are flushed and compacted.
	Upkeep upkeep.Limits
	// Clock is the time for retention and continuous queries; nil is the machine's.
	Clock task.Clock
	// IdleTimeout is the default of the idle_result_timeout setting; 0 means none.
	IdleTimeout time.Duration

	// AlwaysAsk demands a password of every login, even while access.Admin has none.
	AlwaysAsk bool
	// FirstPassword, if it is set, becomes the password of an access.Admin that has none.
	FirstPassword string

	// Peers are the clusters that pipes may reach; nil means none.
	Peers pipes.Peers

	// History bounds the past queries that are kept: in DataDir, or else in memory.
	History history.Retention
	// SlowQuery is the time from which a query is logged; 0 means none is for that.
	SlowQuery time.Duration

	// Log may be nil.
	Log *slog.Logger
}

// A RemoteWorker is a worker in another process.
type RemoteWorker interface {
	cluster.Worker
	Close()
}

// A Coordinator is safe for concurrent use. It implements cluster.Coordinator.
type Coordinator struct {
	config      Config
	incarnation cluster.Incarnation
	catalog     *catalog.Catalog
	gate        *access.Gate
	members     *membership
	regions     *regions.Manager
	ledger      *ledger.Ledger
	keeper      *upkeep.Keeper
	views       *views.Manager
	viewJobs    viewJobs
	sweeper     *retention.Sweeper
	continuous  *continuous.Manager
	pipes       *pipes.Manager
	quotas      *quotas.Manager
	homes       triggerHomes
	statistics  *statistics
	admission   *admission
	spill       *spill.Space
	results     *memory.Account
	journal     *journal
	procedures  map[string]*procedure.Procedure

	lastQuery atomic.Uint64
	turns     atomic.Uint64 // attempts so far
	draining  atomic.Bool
	alive     context.Context
	shutDown  context.CancelCauseFunc
	busy      sync.WaitGroup // statements, the attempts that outlive them, and chores

	mu          sync.Mutex
	attempts    map[cluster.QueryID]*attempt
	sessions    int
	lastSession int32
}

// New returns a coordinator with no workers yet. It must be closed.
func New(config Config) (*Coordinator, error) {
	config.MaxRunning = cmp.Or(config.MaxRunning, DefaultMaxRunning)
	config.MaxQueued = cmp.Or(config.MaxQueued, DefaultMaxQueued)
	config.WorkerTimeout = cmp.Or(config.WorkerTimeout, DefaultWorkerTimeout)
	config.WorkerWait = cmp.Or(config.WorkerWait, DefaultWorkerWait)
	config.LockLease = cmp.Or(config.LockLease, DefaultLockLease)
	config.Clock = cmp.Or[task.Clock](config.Clock, task.SystemClock{})
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	tables, err := catalog.Open(catalog.Config{Store: config.Store, Tables: config.Tables, DataDir: config.DataDir})
	if err != nil {
		return nil, err
	}
	placer, err := openRegions(config, tables)
	if err != nil {
		return nil, errors.Join(err, tables.Close())
	}
	c := &Coordinator{
		config:      config,
		incarnation: cluster.Incarnation(rand.Text()[:12]),
		catalog:     tables,
		gate:        access.NewGate(access.GateConfig{Policy: tables.Policy, AlwaysAsk: config.AlwaysAsk, Log: config.Log, Now: time.Now}),
		members:     newMembership(config, placer),
		regions:     placer,
		admission:   newAdmission(config.MaxRunning, config.MaxQueued),
		spill:       spill.NewSpace(config.SpillDir, config.SpillLimit),
		results:     memory.NewRoot(resultMemory),
		journal:     newJournal(config),
		procedures:  make(map[string]*procedure.Procedure),
		attempts:    make(map[cluster.QueryID]*attempt),
	}
	c.alive, c.shutDown = context.WithCancelCause(context.Background())
	c.offer(c.clearCacheProcedure())
	c.offer(c.regionProcedures()...)
	c.startFeatures()
	if err := c.secure(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close cancels every statement, and waits until the workers have been told.
func (c *Coordinator) Close() error {
	c.finishFlushes()
	c.mu.Lock()
	c.shutDown(sqlerr.New(sqlerr.AdminShutdown, "the coordinator is shutting down"))
	c.mu.Unlock()
	c.busy.Wait()
	c.journal.filing.Wait()
	c.ledger.Close(lastVerdictsGrace)
	c.regions.Close()
	c.members.close()
	return c.catalog.Close()
}

// Embed adds a worker of this process, which shares Config.Exchange and cannot be lost.
func (c *Coordinator) Embed(worker cluster.Worker, threads int, memory int64) {
	c.members.embed(worker, cluster.Registration{Mode: cluster.ModeRunning, Threads: threads, Memory: memory})
}

// Register adds a worker of another process, or notes its new mode.
func (c *Coordinator) Register(_ context.Context, worker cluster.Registration) (cluster.Incarnation, error) {
	return c.incarnation, c.members.register(worker)
}

// AwaitWorkers returns once n workers take queries.
func (c *Coordinator) AwaitWorkers(ctx context.Context, n int) error {
	_, err := c.members.await(ctx, n, false)
	c.regions.Settle(ctx)
	return err
}

// Report takes the ends of instances. Those of a query that is over are dropped.
func (c *Coordinator) Report(_ context.Context, reports ...cluster.Report) error {
	for _, report := range reports {
		c.mu.Lock()
		a := c.attempts[report.ID.Query]
		c.mu.Unlock()
		if a != nil {
			a.report(report)
		}
	}
	return nil
}

// Levels count what a coordinator holds. All but Sessions return to 0 when it is idle.
type Levels struct {
	Sessions, Running, Queued, Attempts, SpillFiles int
	// ResultBytes is the memory of the results that are held, or on their way.
	ResultBytes int64
}

// Levels returns the counts as they are now.
func (c *Coordinator) Levels() Levels {
	running, queued := c.admission.counts()
	c.mu.Lock()
	defer c.mu.Unlock()
	return Levels{
		Sessions: c.sessions, Running: running, Queued: queued, Attempts: len(c.attempts),
		SpillFiles: int(c.spill.Files()), ResultBytes: c.results.Used(),
	}
}

func (c *Coordinator) newQueryID() cluster.QueryID {
	return cluster.QueryID(fmt.Sprintf("%s_%d", c.incarnation, c.lastQuery.Add(1)))
}

// beginWork counts a statement in busy, unless Close has begun.
func (c *Coordinator) beginWork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alive.Err() != nil {
		return context.Cause(c.alive)
	}
	c.busy.Add(1)
	return nil
}
