package coordinator

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// maxOvertakes is how often short queries may take a slot that the oldest long one
	// could have had.
	maxOvertakes = 32
	// The shares of the long queries that run add up to at most longLane, and those of
	// the short ones to shortLane. The two overlap, as long queries spill to make room.
	longLane, shortLane = 1.0, 0.5
	// tinyShare is too little to wait for.
	tinyShare = 1.0 / 128
	// shortTime is how long a query may run before it counts as long, whatever was expected.
	shortTime = time.Second
	// lingerTime is how long the workers are taken to hold a query's memory after it has left.
	lingerTime = 100 * time.Millisecond
)

// A demand is what a query is expected to ask of the workers.
type demand struct {
	// share is the part of each worker's memory, from 0 to 1.
	share float64
	short bool
	// alone marks a long query beside which only tiny short ones may run.
	alone bool
}

// admission decides when a query may start. Short queries pass long ones. Each kind
// starts in order, while its shares of memory fit; what a query needs beyond its share,
// it spills.
type admission struct {
	maxRunning, maxQueued int

	mu        sync.Mutex
	running   map[*ticket]struct{}
	queue     []*ticket
	overtakes int
	started   uint64
	left      time.Time // when a running query last did
}

type ticket struct {
	demand
	admitted chan struct{}
	aging    *time.Timer // of a short query that runs
}

func newAdmission(maxRunning, maxQueued int) *admission {
	return &admission{maxRunning: maxRunning, maxQueued: maxQueued, running: make(map[*ticket]struct{})}
}

// enter waits for the query's turn. The query then calls leave when it ends.
func (a *admission) enter(ctx context.Context, d demand) (leave func(), err error) {
	t := &ticket{demand: d, admitted: make(chan struct{})}
	leave = func() { a.leave(t) }

	a.mu.Lock()
	a.queue = append(a.queue, t)
	a.admit()
	// A queue whose bound was lowered may be over it, though t has started.
	bound := a.maxQueued
	full := len(a.queue) > bound && a.queue[len(a.queue)-1] == t
	if full {
		a.queue = a.queue[:len(a.queue)-1]
	}
	a.mu.Unlock()
	if full {
		return nil, sqlerr.New(sqlerr.ConfigurationLimit, "the queue is full: %d queries already wait to run", bound).
			WithHint("Try again later, or raise the coordinator's --max-queued or --max-running.")
	}
	select {
	case <-t.admitted:
		return leave, nil
	case <-ctx.Done():
		leave()
		return nil, context.Cause(ctx)
	}
}

func (a *admission) leave(t *ticket) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, ran := a.running[t]; ran {
		a.left = time.Now()
	}
	delete(a.running, t)
	if t.aging != nil {
		t.aging.Stop()
	}
	a.queue = slices.DeleteFunc(a.queue, func(queued *ticket) bool { return queued == t })
	a.admit()
}

// admit starts the queries that may start now. It and the methods that it calls need a.mu.
func (a *admission) admit() {
	for len(a.running) < a.maxRunning {
		short := a.nextShort()
		next := a.firstLong()
		switch {
		case next < 0 || !a.hasRoomForLong(a.queue[next].demand):
			next = short
		case short >= 0 && a.overtakes < maxOvertakes:
			next = short
			a.overtakes++
		default:
			a.overtakes = 0
		}
		if next < 0 {
			return
		}
		t := a.queue[next]
		a.queue = slices.Delete(a.queue, next, next+1)
		a.running[t] = struct{}{}
		a.started++
		if t.short {
			t.aging = time.AfterFunc(shortTime, func() { a.age(t) })
		}
		close(t.admitted)
	}
}

func (a *admission) age(t *ticket) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t.short = false
	a.admit()
}

// nextShort returns the place in the queue of a short query that may start, or -1.
func (a *admission) nextShort() int {
	first := slices.IndexFunc(a.queue, func(t *ticket) bool { return t.short })
	if first < 0 {
		return first
	}
	if count, used := a.lane(true); (count == 0 || used+a.queue[first].share <= shortLane) && !a.isShortLaneTaken() {
		return first
	}
	return slices.IndexFunc(a.queue, func(t *ticket) bool { return t.short && t.share <= tinyShare })
}

// firstLong returns the place in the queue of the oldest long query, or -1.
func (a *admission) firstLong() int {
	return slices.IndexFunc(a.queue, func(t *ticket) bool { return !t.short })
}

// isShortLaneTaken reports whether a query runs alone, or waits only for short ones to do so.
func (a *admission) isShortLaneTaken() bool {
	long, _ := a.lane(false)
	next := a.firstLong()
	return a.oneRunsAlone() || long == 0 && next >= 0 && a.queue[next].alone
}

func (a *admission) oneRunsAlone() bool {
	for t := range a.running {
		if t.alone {
			return true
		}
	}
	return false
}

// lane counts the running queries of one kind, and adds their shares. Tiny short ones
// are left out, so that a stream of them cannot hold up a larger one.
func (a *admission) lane(short bool) (count int, used float64) {
	for t := range a.running {
		if t.short == short && (!short || t.share > tinyShare) {
			count, used = count+1, used+t.share
		}
	}
	return count, used
}

// watch, called by a running query, returns a function that tells whether any other has
// run beside it since, or had only just left.
func (a *admission) watch() (crowded func() bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	shared, started := len(a.running) > 1 || time.Since(a.left) < lingerTime, a.started
	return func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return shared || a.started != started
	}
}

// hasRoomForLong keeps a quarter of the slots for short queries.
func (a *admission) hasRoomForLong(d demand) bool {
	long, used := a.lane(false)
	if d.alone {
		short, _ := a.lane(true)
		return long+short == 0
	}
	return long == 0 || !a.oneRunsAlone() && used+d.share <= longLane && long < a.maxRunning-a.maxRunning/4
}

// setBounds ends no query, and takes none out of the queue.
func (a *admission) setBounds(maxRunning, maxQueued int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.maxRunning, a.maxQueued = maxRunning, maxQueued
	a.admit()
}

func (a *admission) counts() (running, queued int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.running), len(a.queue)
}
