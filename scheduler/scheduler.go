// Package scheduler runs cooperative drivers on a fixed number of threads, so
// that short work passes long work, and asks drivers to spill when memory runs
// short. It knows no SQL. It is not a supported API.
package scheduler

import (
	"context"
	"fmt"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/panjf2000/ants/v2"

	"github.com/querndb/quern/internal/memory"
)

// Config sizes a Scheduler.
type Config struct {
	// Threads is how many drivers run at once; 0 means one per processor.
	Threads int
	// Memory, if set, is the tree whose refusals make drivers spill.
	Memory *memory.Account
}

// A Scheduler owns the driver pool and the pool for blocking I/O.
type Scheduler struct {
	threads int
	drivers *ants.Pool
	io      *ants.Pool
	busy    sync.WaitGroup

	// urgent is the lowest level with a runnable task, or numLevels.
	urgent atomic.Int32

	mu     sync.Mutex
	work   sync.Cond
	queue  levelQueue
	tasks  map[*task]struct{}
	closed bool
}

// New starts a scheduler. It must be closed.
func New(config Config) (*Scheduler, error) {
	s := &Scheduler{threads: config.Threads, tasks: make(map[*task]struct{})}
	if s.threads <= 0 {
		s.threads = runtime.GOMAXPROCS(0)
	}
	s.work.L = &s.mu
	s.urgent.Store(numLevels)
	var err error
	if s.drivers, err = ants.NewPool(s.threads, ants.WithDisablePurge(true)); err != nil {
		return nil, fmt.Errorf("starting the driver pool: %w", err)
	}
	// Unbounded, because ants has no queue: a full pool would block a driver.
	if s.io, err = ants.NewPool(-1); err != nil {
		s.drivers.Release()
		return nil, fmt.Errorf("starting the I/O pool: %w", err)
	}
	for range s.threads {
		s.submit(s.drivers, s.loop)
	}
	if config.Memory != nil {
		config.Memory.OnPressure(s.reclaim)
	}
	return s, nil
}

// Threads returns how many drivers can run at once.
func (s *Scheduler) Threads() int { return s.threads }

// Tasks returns the number of drivers that have not ended.
func (s *Scheduler) Tasks() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.tasks)
}

// IO runs work that blocks, away from the drivers' threads. It does not wait.
func (s *Scheduler) IO(work func()) { s.submit(s.io, work) }

func (s *Scheduler) submit(pool *ants.Pool, work func()) {
	s.busy.Add(1)
	counted := func() {
		defer s.busy.Done()
		pprof.SetGoroutineLabels(context.Background()) // not those of the driver that grew the pool
		work()
	}
	if pool.Submit(counted) != nil {
		go counted() // the pool is closed, but somebody waits for this work
	}
}

// Close waits for every driver to end, so cancel their groups first.
func (s *Scheduler) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.work.Broadcast()
	s.busy.Wait()
	const idleExit = 5 * time.Second
	_ = s.drivers.ReleaseTimeout(idleExit) // fails only if closed before
	_ = s.io.ReleaseTimeout(idleExit)
}

// loop is one thread: it runs the most deserving task for a slice, for ever.
func (s *Scheduler) loop() {
	for t := s.take(); t != nil; t = s.take() {
		t.runSlice()
	}
}

func (s *Scheduler) take() *task {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		if t := s.queue.pop(); t != nil {
			s.urgent.Store(s.queue.lowest())
			t.state = running
			return t
		}
		if s.closed && len(s.tasks) == 0 {
			return nil
		}
		s.work.Wait()
	}
}

// enqueue makes t runnable. The caller holds s.mu.
func (s *Scheduler) enqueue(t *task) {
	t.state, t.queuedAt = queued, time.Now()
	s.queue.push(t, levelOf(time.Duration(t.group.used.Load())))
	s.urgent.Store(s.queue.lowest())
	s.work.Signal()
}

// minReclaim is the least that is worth taking from a driver.
const minReclaim = 4 << 20

// reclaim asks the driver that could free the most to spill, waking it if it is parked.
func (s *Scheduler) reclaim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	var victim *task
	most := int64(minReclaim)
	for t := range s.tasks {
		if size := t.driver.Spillable(); size > most {
			victim, most = t, size
		}
	}
	if victim != nil {
		victim.spill.Store(true)
		victim.wakeLocked()
	}
}
