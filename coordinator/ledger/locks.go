package ledger

import (
	"context"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/plan"
)

// Locks are the tables' locks. Each is exclusive, and is given in the order asked for.
// The zero value is ready to use.
type Locks struct {
	mu sync.Mutex
	// queues start with the holder. A table that is free has none.
	queues  map[plan.TableID][]*claim
	waiting int
}

// A claim is one Lock's place in one table's queue.
type claim struct {
	lock    *Lock
	granted chan struct{}
}

// A Lock holds some tables until it is released.
type Lock struct {
	locks  *Locks
	tables []plan.TableID // those whose queues it is in

	wanted chan struct{} // closed and replaced when a claim queues behind it
}

// Acquire waits for the locks of tables. They are taken in the order of their ids, so
// callers that hold one Lock at a time cannot deadlock.
func (l *Locks) Acquire(ctx context.Context, tables ...plan.TableID) (*Lock, error) {
	lock := &Lock{locks: l, wanted: make(chan struct{})}
	for _, table := range slices.Compact(slices.Sorted(slices.Values(tables))) {
		granted := l.enqueue(lock, table)
		if granted == nil {
			continue
		}
		select {
		case <-granted:
		case <-ctx.Done():
			lock.Release()
			return nil, context.Cause(ctx)
		}
	}
	return lock, nil
}

// enqueue returns nil if the table was free.
func (l *Locks) enqueue(lock *Lock, table plan.TableID) (granted <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queues == nil {
		l.queues = make(map[plan.TableID][]*claim)
	}
	c := &claim{lock: lock}
	if queue := l.queues[table]; len(queue) > 0 {
		c.granted = make(chan struct{})
		l.waiting++
		holder := queue[0].lock
		close(holder.wanted)
		holder.wanted = make(chan struct{})
	}
	l.queues[table], lock.tables = append(l.queues[table], c), append(lock.tables, table)
	return c.granted
}

// Waiting counts those that wait for a lock.
func (l *Locks) Waiting() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.waiting
}

// Release frees the tables. It may be called again, and on nil.
func (k *Lock) Release() {
	if k == nil {
		return
	}
	l := k.locks
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, table := range k.tables {
		i := slices.IndexFunc(l.queues[table], func(c *claim) bool { return c.lock == k })
		queue := slices.Delete(l.queues[table], i, i+1)
		if len(queue) == 0 {
			delete(l.queues, table)
			continue
		}
		l.queues[table] = queue
		if l.waiting--; i == 0 {
			close(queue[0].granted)
		}
	}
	k.tables = nil
}

// AwaitRival returns true once another waits for one of k's tables, or false when ctx ends.
func (k *Lock) AwaitRival(ctx context.Context) bool {
	for {
		k.locks.mu.Lock()
		rivalled := slices.ContainsFunc(k.tables, func(table plan.TableID) bool { return len(k.locks.queues[table]) > 1 })
		wanted := k.wanted
		k.locks.mu.Unlock()
		if rivalled {
			return true
		}
		select {
		case <-wanted:
		case <-ctx.Done():
			return false
		}
	}
}
