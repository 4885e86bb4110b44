package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
)

// A Driver is work that never blocks its thread. One thread at a time calls it.
type Driver interface {
	// Run works until it is done (nil), its slice is over (wait.ErrYield), it must
	// wait (a *wait.Blocked), or it fails.
	Run(slice Slice) error
	// Spillable returns the bytes that Spill would free. Any goroutine may call it.
	Spillable() int64
	// Spill is called between runs, when memory is short.
	Spill() error
	// End is called once, last: with nil if Run finished, else with what stopped
	// it. A panic in it is not caught.
	End(err error)
}

const (
	// fullSlice is how long a driver keeps its thread while others wait for one.
	fullSlice = 10 * time.Millisecond
	// shortSlice replaces it while younger work waits.
	shortSlice = 500 * time.Microsecond
)

// A Slice is one turn of a driver on a thread.
type Slice struct {
	// Start is when the turn began, after Queued spent waiting for a thread.
	Start  time.Time
	Queued time.Duration

	task *task
}

// Over reports whether a driver that has run for ran since Start should yield. It
// is cheap enough to ask after every batch.
func (s Slice) Over(ran time.Duration) bool {
	t := s.task
	if t.group.cancelled.Load() || t.spill.Load() {
		return true
	}
	return ran >= fullSlice || ran >= shortSlice && int(t.group.scheduler.urgent.Load()) < t.level
}

// A Group is the drivers of one job. They sink through the levels together, and
// are cancelled together.
type Group struct {
	scheduler *Scheduler
	ctx       context.Context
	stop      func() bool
	used      atomic.Int64 // nanoseconds on a thread
	cancelled atomic.Bool
}

// NewGroup returns a group whose drivers end, with ctx's cause, when ctx does. They
// run under its pprof labels.
func (s *Scheduler) NewGroup(ctx context.Context) *Group {
	g := &Group{scheduler: s, ctx: ctx}
	g.stop = context.AfterFunc(ctx, func() {
		g.cancelled.Store(true)
		s.mu.Lock()
		defer s.mu.Unlock()
		for t := range s.tasks {
			if t.group == g {
				t.wakeLocked()
			}
		}
	})
	return g
}

// Demote puts a new group at the last level, where it gives way to all others.
func (g *Group) Demote() { g.used.Store(int64(levelStarts[numLevels-1])) }

// Close detaches a group, whose drivers have all ended, from its context.
func (g *Group) Close() { g.stop() }

// Go makes d runnable.
func (g *Group) Go(d Driver) {
	s, t := g.scheduler, &task{group: g, driver: d}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks[t] = struct{}{}
	s.enqueue(t)
}

type taskState uint8

const (
	queued taskState = iota
	running
	woken // running, and to run again rather than park
	parked
	ended
)

type task struct {
	group  *Group
	driver Driver
	spill  atomic.Bool

	// Guarded by the scheduler's lock, and steady while the task runs.
	level    int
	queuedAt time.Time
	next     *task
	// Guarded by the scheduler's lock.
	state taskState
}

func (t *task) wake() {
	s := t.group.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	t.wakeLocked()
}

func (t *task) wakeLocked() {
	switch t.state {
	case parked:
		t.group.scheduler.enqueue(t)
	case running:
		t.state = woken
	default:
	}
}

func (t *task) runSlice() {
	pprof.SetGoroutineLabels(t.group.ctx)
	defer pprof.SetGoroutineLabels(context.Background())
	s, start := t.group.scheduler, time.Now()
	err := t.run(Slice{Start: start, Queued: start.Sub(t.queuedAt), task: t})
	blocked, isBlocked := errors.AsType[*wait.Blocked](err)
	finished := !wait.IsRetry(err)
	if isBlocked {
		blocked.OnReady(t.wake)
	} else if finished {
		t.driver.End(err)
	}
	ran := time.Since(start)
	t.group.used.Add(int64(ran))

	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue.charge(t.level, ran)
	switch {
	case finished:
		t.state = ended
		delete(s.tasks, t)
		if s.closed {
			s.work.Broadcast()
		}
	case isBlocked && t.state == running:
		t.state = parked
	default:
		s.enqueue(t)
	}
}

func (t *task) run(slice Slice) (err error) {
	defer Recover(&err)
	if t.group.ctx.Err() != nil {
		return context.Cause(t.group.ctx)
	}
	if t.spill.Swap(false) {
		if err := t.driver.Spill(); err != nil {
			return err
		}
	}
	return t.driver.Run(slice)
}

// Recover is deferred to turn a panic into an internal error in *err, so that a bug
// fails one query and not the process.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("a query panicked", "cause", cause, "stack", string(debug.Stack()))
		*err = sqlerr.New(sqlerr.Internal, "internal error: %v", cause)
	}
}
