package coordinator

import (
	"context"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/sqlerr"
)

// maxOvertakes is how often short queries may take a slot that the oldest long one
// could have had.
const maxOvertakes = 32

// A demand is what a query is expected to ask of the workers.
type demand struct {
	// share is the part of each worker's memory, from 0 to 1.
	share float64
	short bool
}

// admission decides when a query may start. Short queries pass long ones, and need
// only a slot. Long ones start in order, while their shares of memory fit; what they
// need beyond their share, they spill.
type admission struct {
	maxRunning, maxQueued int

	mu        sync.Mutex
	running   map[*ticket]struct{}
	queue     []*ticket
	overtakes int
}

type ticket struct {
	demand
	admitted chan struct{}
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
	full := len(a.queue) > a.maxQueued
	if full {
		a.queue = a.queue[:len(a.queue)-1]
	}
	a.mu.Unlock()
	if full {
		return nil, sqlerr.New(sqlerr.ConfigurationLimit, "the queue is full: %d queries already wait to run", a.maxQueued).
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
	delete(a.running, t)
	a.queue = slices.DeleteFunc(a.queue, func(queued *ticket) bool { return queued == t })
	a.admit()
}

func (a *admission) admit() {
	for len(a.running) < a.maxRunning {
		short := slices.IndexFunc(a.queue, func(t *ticket) bool { return t.short })
		next := slices.IndexFunc(a.queue, func(t *ticket) bool { return !t.short })
		switch {
		case next < 0 || !a.hasRoomForLong(a.queue[next].share):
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
		close(t.admitted)
	}
}

// hasRoomForLong keeps a quarter of the slots for short queries.
func (a *admission) hasRoomForLong(share float64) bool {
	long := 0
	for t := range a.running {
		if !t.short {
			long++
			share += t.share
		}
	}
	return long == 0 || share <= 1 && long < a.maxRunning-a.maxRunning/4
}

func (a *admission) counts() (running, queued int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.running), len(a.queue)
}
