package catalog

import (
	"context"
	"crypto/rand"
	"maps"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// An Edit changes a draft. It runs while other commits wait, perhaps on another
// goroutine, so it must not block. If it fails, the draft is dropped.
type Edit func(*Draft) error

// A request is a call of Commit.
type request struct {
	edit   Edit
	writes []Write

	done   chan struct{} // closed once the results are set
	commit plan.Commit
	err    error
}

// A queue holds the commits that have come since the last write to the file began.
type queue struct {
	mu      sync.Mutex
	waiting []*request
}

func (q *queue) add(r *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, r)
}

// withdraw reports whether r was still waiting.
func (q *queue) withdraw(r *request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	before := len(q.waiting)
	q.waiting = slices.DeleteFunc(q.waiting, func(other *request) bool { return other == r })
	return len(q.waiting) < before
}

func (q *queue) takeAll() []*request {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.waiting
	q.waiting = nil
	return taken
}

// Commit applies edit, which may be nil, and then gives each write the next number. All
// of that becomes durable and visible at once, or none of it. The tables that edit drops
// or clears lose their rows at the first of those numbers, and take one if there is no write.
//
// It returns the newest commit as it then is. After an error nothing has changed, unless it is
// sqlerr.TransactionResolutionUnknown: the catalog then takes no more changes, and a restart
// settles it. Concurrent calls share one write to the disk.
func (c *Catalog) Commit(ctx context.Context, edit Edit, writes ...Write) (plan.Commit, error) {
	if err := context.Cause(ctx); err != nil {
		return 0, err
	}
	r := &request{edit: edit, writes: writes, done: make(chan struct{})}
	c.queue.add(r)
	select {
	case <-r.done:
	case c.turn <- struct{}{}:
		if !r.finished() {
			c.commitAll(c.queue.takeAll())
		}
		<-c.turn
	case <-ctx.Done():
		if c.queue.withdraw(r) {
			return 0, context.Cause(ctx)
		}
		<-r.done
	}
	return r.commit, r.err
}

func (r *request) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// commitAll answers requests. The caller has the turn.
func (c *Catalog) commitAll(requests []*request) {
	before := c.State()
	state, changes, follower := before, changeSet{}, c.follower.Load()
	for _, r := range requests {
		d := state.draft()
		var own changeSet
		if own, r.err = r.apply(d, state, follower); r.err == nil {
			state, r.commit = d.State, d.Commit()
			maps.Copy(changes, own)
		}
	}
	var err error
	if len(changes) > 0 {
		if state, err = c.save(state, changes); err == nil {
			c.state.Store(state)
			close(before.replaced)
			if names := changedNames(before, state, changes); names != nil && follower != nil {
				(*follower).Changed(state, names)
			}
		}
	}
	for _, r := range requests {
		if err != nil && r.err == nil {
			r.commit, r.err = 0, err
		}
		close(r.done)
	}
}

// apply must survive a panic, since other callers wait on this goroutine.
func (r *request) apply(d *Draft, before *State, follower *Follower) (_ changeSet, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = sqlerr.New(sqlerr.Internal, "internal error in a change to the catalog: %v\n%s", cause, debug.Stack())
		}
	}()
	if r.edit != nil {
		if err := r.edit(d); err != nil {
			return nil, err
		}
	}
	if r.edit != nil && follower != nil {
		if err := d.noteRemovals(before, *follower); err != nil {
			return nil, err
		}
	}
	writes := r.writes
	if len(writes) == 0 && len(d.cleared) > 0 {
		writes = []Write{{}}
	}
	for _, write := range writes {
		if err := d.record(write); err != nil {
			return nil, err
		}
	}
	if err := d.checkSpace(before, writes); err != nil {
		return nil, err
	}
	return d.changes()
}

// save makes changes durable, and takes the chance to forget what has been delivered.
func (c *Catalog) save(state *State, changes changeSet) (*State, error) {
	if c.broken != nil {
		return nil, c.broken
	}
	d := state.draft()
	delivered := c.delivered.pending()
	for region, through := range delivered {
		d.forgetVerdicts(region, through)
	}
	for ref := range d.dirty {
		changes[ref] = nil
	}
	if c.file != nil {
		if err := c.file.save(d.State, changes); err != nil {
			if sqlerr.CodeOf(err) == sqlerr.TransactionResolutionUnknown {
				c.broken = sqlerr.New(sqlerr.IOError, "the catalog takes no changes, since an earlier one could not be synced").
					WithHint("Check the disk, and restart the coordinator.")
			}
			return nil, err
		}
	}
	c.delivered.forgotten(delivered)
	return d.State, nil
}

// An Identity tells one run of a coordinator from every other.
type Identity struct {
	// Cluster is random, and lasts as long as the data directory.
	Cluster string `json:"cluster,omitempty"`
	// Start counts the runs that have called Start, from 1.
	Start uint64 `json:"start,omitempty"`
}

// Start returns this run's identity, which the first call makes durable.
func (c *Catalog) Start(ctx context.Context) (Identity, error) {
	if identity := c.State().Identity(); identity.Start == c.start {
		return identity, nil
	}
	_, err := c.Commit(ctx, func(d *Draft) error {
		d.count(func(n *counters) {
			if n.Start = c.start; n.Cluster == "" {
				n.Cluster = rand.Text()
			}
		})
		return nil
	})
	if err != nil {
		return Identity{}, err
	}
	return c.State().Identity(), nil
}
