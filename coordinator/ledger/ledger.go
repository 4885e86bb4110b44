// Package ledger orders the reads and writes of native tables. It names the statements
// that stage changes, locks tables, keeps the history that readers need, and tells each
// region what became of every statement. It is not a supported API.
//
// Commits themselves are made in the catalog, which has all the durable state. What
// the ledger loses in a crash, it makes good with the floor: the statements of a new run sort
// above all earlier ones, and a region hears that only after it has heard every commit.
package ledger

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

// Config sets up a Ledger.
type Config struct {
	Catalog *catalog.Catalog
	// Decide gives verdicts to their region's leader. It fails with ErrNoRegion if the
	// region has been deleted.
	Decide func(context.Context, *cluster.Verdicts) error
	// Patience is how long a write waits for a region that is behind.
	Patience time.Duration
	// MaxUndelivered is how far behind that is; 0 is the default.
	MaxUndelivered int
	Log            *slog.Logger
}

const defaultMaxUndelivered = 8192

// A Ledger is safe for concurrent use. It does nothing until it is first used.
type Ledger struct {
	Locks
	config  Config
	alive   context.Context
	stop    context.CancelFunc
	running sync.WaitGroup // couriers

	mu       sync.Mutex
	start    uint64 // 0 until it is counted
	sequence uint64
	// open are the writes that may yet commit, in order.
	open []*Write
	// committing counts the calls of Commit in progress, by the last commit before each.
	committing map[plan.Commit]int
	committed  signal
	commits    int64

	tables map[plan.TableID]*history // of those that are held or kept

	couriers map[plan.RegionID]*courier
	// delivered is the last commit that each region is known to have taken.
	delivered map[plan.RegionID]plan.Commit
	closing   bool
}

// New returns a ledger, which must be closed.
func New(config Config) *Ledger {
	config.MaxUndelivered = cmp.Or(config.MaxUndelivered, defaultMaxUndelivered)
	l := &Ledger{
		config:     config,
		committing: make(map[plan.Commit]int),
		tables:     make(map[plan.TableID]*history),
		couriers:   make(map[plan.RegionID]*courier),
		delivered:  make(map[plan.RegionID]plan.Commit),
	}
	state := config.Catalog.State()
	for _, k := range keeps.All(state) {
		l.history(k.Table, state)
	}
	l.alive, l.stop = context.WithCancel(context.Background())
	return l
}

func (l *Ledger) state() *catalog.State { return l.config.Catalog.State() }

// Close gives the regions their last verdicts, for as long as grace. What they miss, the
// next run delivers.
func (l *Ledger) Close(grace time.Duration) {
	l.mu.Lock()
	l.closing = true
	for _, c := range l.couriers {
		c.hurry()
	}
	l.mu.Unlock()
	defer time.AfterFunc(grace, l.stop).Stop()
	l.running.Wait()
	l.stop()
}

// Levels count what a ledger holds. All but Commits return to 0 when it is idle.
type Levels struct {
	// Commits are those made since it started.
	Commits int64
	// OpenWrites may yet commit. LockWaits wait for a table.
	OpenWrites, LockWaits int
	// Undelivered counts each commit once for every region that has yet to take it.
	Undelivered int
}

// Levels returns the counts as they are now.
func (l *Ledger) Levels() Levels {
	waits := l.Waiting()
	l.mu.Lock()
	defer l.mu.Unlock()
	levels := Levels{Commits: l.commits, OpenWrites: len(l.open), LockWaits: waits}
	for region := range l.couriers {
		levels.Undelivered += len(l.undelivered(region, l.state()))
	}
	return levels
}

// A signal wakes all that wait for the next time it is sent. Ledger.mu guards it.
type signal struct{ c chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.c == nil {
		s.c = make(chan struct{})
	}
	return s.c
}

func (s *signal) send() {
	if s.c != nil {
		close(s.c)
		s.c = nil
	}
}
