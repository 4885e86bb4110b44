package scheduler

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) // ants starts a default pool on import
}

type testDriver struct {
	run       func(Slice) error
	spillable atomic.Int64
	spilled   chan struct{}
	ended     chan error
}

func start(g *Group, run func(Slice) error) *testDriver {
	d := &testDriver{run: run, spilled: make(chan struct{}, 1), ended: make(chan error, 1)}
	g.Go(d)
	return d
}

func (d *testDriver) Run(s Slice) error { return d.run(s) }
func (d *testDriver) Spillable() int64  { return d.spillable.Load() }
func (d *testDriver) End(err error)     { d.ended <- err }

func (d *testDriver) Spill() error {
	d.spillable.Store(0)
	d.spilled <- struct{}{}
	return nil
}

func newScheduler(tb testing.TB, config Config) *Scheduler {
	tb.Helper()
	s, err := New(config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

func TestNoWakeUpIsLost(t *testing.T) {
	g := newScheduler(t, Config{Threads: 2}).NewGroup(t.Context())
	var (
		turn   atomic.Int64
		signal wait.Signal
	)
	const turns = 20000
	player := func(parity int64) func(Slice) error {
		return func(Slice) error {
			blocked := signal.Wait(wait.Peers)
			now := turn.Load()
			if now >= turns {
				return nil
			}
			if now%2 == parity {
				turn.Add(1)
				signal.Notify()
			}
			return blocked
		}
	}
	even, odd := start(g, player(0)), start(g, player(1))
	if err := errors.Join(<-even.ended, <-odd.ended); err != nil || turn.Load() != turns {
		t.Fatalf("played %d turns: %v", turn.Load(), err)
	}
}

func TestCancelEndsParkedAndBusyDrivers(t *testing.T) {
	s := newScheduler(t, Config{Threads: 1})
	ctx, cancel := context.WithCancelCause(t.Context())
	g := s.NewGroup(ctx)
	var never wait.Signal
	parked := start(g, func(Slice) error { return never.Wait(wait.Input) })
	running := make(chan struct{})
	busy := start(g, func(slice Slice) error {
		close(running)
		for !slice.Over(0) {
			time.Sleep(time.Millisecond)
		}
		return wait.ErrYield
	})
	<-running
	cause := errors.New("stop")
	cancel(cause)
	if a, b := <-parked.ended, <-busy.ended; !errors.Is(a, cause) || !errors.Is(b, cause) {
		t.Fatalf("ended with %v and %v", a, b)
	}
}

func TestPanicFailsOnlyItsDriver(t *testing.T) {
	g := newScheduler(t, Config{Threads: 1}).NewGroup(t.Context())
	if err := <-start(g, func(Slice) error { panic("bug") }).ended; sqlerr.CodeOf(err) != sqlerr.Internal {
		t.Fatalf("got %v", err)
	}
	if err := <-start(g, func(Slice) error { return nil }).ended; err != nil {
		t.Fatal(err)
	}
}

func TestPressureSpillsTheLargestDriverEvenIfParked(t *testing.T) {
	root := memory.NewRoot(100 << 20)
	g := newScheduler(t, Config{Threads: 1, Memory: root}).NewGroup(t.Context())
	var never wait.Signal
	park := func(Slice) error { return never.Wait(wait.Input) }
	small, large := start(g, park), start(g, park)
	small.spillable.Store(10 << 20)
	large.spillable.Store(60 << 20)
	if root.TryReserve(101 << 20) {
		t.Fatal("reserved past the limit")
	}
	<-large.spilled
	if small.Spillable() == 0 {
		t.Fatal("the smaller driver spilled too")
	}
}

func TestLevelsShareTimeByHalves(t *testing.T) {
	var q levelQueue
	for level := range numLevels {
		q.push(&task{}, level)
	}
	var turns [numLevels]int
	for range 3100 {
		next := q.pop()
		turns[next.level]++
		q.charge(next.level, time.Millisecond)
		q.push(next, next.level)
	}
	if want := [numLevels]int{1600, 800, 400, 200, 100}; turns != want {
		t.Fatalf("turns are %v, want %v", turns, want)
	}
}

func TestAnIdleLevelSavesNothingUp(t *testing.T) {
	var q levelQueue
	q.push(&task{}, 1)
	for range 1000 {
		next := q.pop()
		q.charge(1, time.Millisecond)
		q.push(next, 1)
	}
	q.push(&task{}, 0)
	first := 0
	for next := q.pop(); next.level == 0; next = q.pop() {
		first++
		q.charge(0, time.Millisecond)
		q.push(next, 0)
	}
	if first < 1 || first > 3 {
		t.Fatalf("the new level ran %d turns before the old one ran again", first)
	}
}

func BenchmarkYield(b *testing.B) {
	g := newScheduler(b, Config{Threads: 1}).NewGroup(b.Context())
	left := b.N
	d := start(g, func(Slice) error {
		if left--; left > 0 {
			return wait.ErrYield
		}
		return nil
	})
	if err := <-d.ended; err != nil {
		b.Fatal(err)
	}
}
