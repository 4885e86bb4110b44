package pipes

import (
	"context"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
	steps "github.com/querndb/quern/internal/step"
)

const (
	// After a step a pipe rests, so that changes gather: longer for a folder, where each step is a file.
	peerRest, folderRest = 100 * time.Millisecond, time.Second
	// An attempt that fails is not made again for so many times as long as it took, within a limit.
	failureRests, maxFailureRest = 3, time.Minute
)

// afterFailure spaces a pipe's tries. The longest pause is too short for a table's writers to
// overrun the history that is kept for it.
var afterFailure = sleep.Backoff{First: 100 * time.Millisecond, Longest: 1600 * time.Millisecond}

var errDropped = sqlerr.New(sqlerr.UndefinedObject, "the pipe was dropped")

// An outlet is the way to a pipe's target. After any error it is only closed.
type outlet interface {
	// open returns the commit through which the target has the table's changes, or nowhere.
	// No step from an earlier outlet takes effect after that.
	open(ctx context.Context, at progress) (plan.Commit, error)
	// deliver makes a step durable at the target, whole or not at all.
	deliver(ctx context.Context, s step) error
	close()
}

// A runner is the goroutine of one pipe, and the only writer of its offsets.
type runner struct {
	*Manager
	pipe   pipe
	stream string
	// delivers is false for a stopped pipe, whose runner only fills the backlog.
	delivers bool
	outlet   outlet // nil until it is open

	cancel context.CancelFunc
	ended  chan struct{}
	hurry  chan struct{} // holds one notice
	// failure is that of the last round.
	failure atomic.Pointer[failure]
}

type failure struct {
	err   error
	begun time.Time
}

func (m *Manager) startRunner(ctx context.Context, p pipe, at progress) *runner {
	r := &runner{Manager: m, pipe: p, stream: at.Stream, delivers: at.Running, ended: make(chan struct{}), hurry: make(chan struct{}, 1)}
	ctx, r.cancel = context.WithCancel(ctx)
	go r.run(ctx)
	return r
}

func (r *runner) run(ctx context.Context) {
	defer close(r.ended)
	defer r.hangUp()
	for failures := 0; ctx.Err() == nil; {
		state, begun := r.state(), time.Now()
		if !r.isDue(state) {
			r.failure.Store(nil)
			sleep.Unless(ctx, glance, r.hurry)
			select {
			case <-state.Replaced():
			case <-ctx.Done():
			}
			continue
		}
		if err := r.round(ctx, r.delivers); err != nil {
			r.backOff(ctx, &failure{err, begun}, failures)
			failures++
			continue
		}
		r.failure.Store(nil)
		if failures = 0; r.delivers && r.pipe.Format == "" {
			sleep.Unless(ctx, peerRest, r.hurry)
		} else {
			sleep.Unless(ctx, folderRest, r.hurry)
		}
	}
}

// backOff returns when it is time to try again, and saves the table's changes until then.
func (r *runner) backOff(ctx context.Context, last *failure, earlier int) {
	if r.hangUp(); earlier == 0 && ctx.Err() == nil {
		// The message may quote the user's data.
		r.Log.Warn("a pipe failed, and will try again", "pipe", r.pipe.name, "sqlstate", sqlerr.CodeOf(last.err))
	}
	r.failure.Store(last)
	until := time.Now().Add(min(failureRests*time.Since(last.begun), maxFailureRest))
	for sleep.Unless(ctx, afterFailure.Pause(earlier), r.hurry) && time.Now().Before(until) {
		_ = r.round(ctx, false) // the failure to show is the delivery's
	}
}

func (r *runner) isDue(state *catalog.State) bool {
	at, err := r.progress(state)
	return err == nil && (state.Usage(r.pipe.Table).Changed > at.Saved || r.delivers && (r.outlet == nil || r.pipe.owes(state, at)))
}

func (r *runner) hangUp() {
	if r.outlet != nil {
		r.outlet.close()
		r.outlet = nil
	}
}

func (r *runner) progress(state *catalog.State) (progress, error) {
	at, _ := progresses.Get(state, r.pipe.name)
	if at.Stream != r.stream {
		return at, errDropped
	}
	return at, nil
}

// update commits a change to the pipe's progress, and with it any writes.
func (r *runner) update(ctx context.Context, change func(*catalog.Draft, *progress) error, writes ...*ledger.Write) error {
	return r.commit(ctx, func(d *catalog.Draft) error {
		at, err := r.progress(d.State)
		if err == nil {
			err = change(d, &at)
			progresses.Put(d, r.pipe.name, at)
		}
		return err
	}, writes...)
}

func (r *runner) hold(from plan.Commit) (*ledger.Hold, error) {
	return r.Host.Ledger().Hold(map[plan.TableID]plan.Commit{r.pipe.Table: from})
}

// round delivers what it can, and otherwise saves it. Its hold outlasts the kept history,
// however long the target takes to fail.
func (r *runner) round(ctx context.Context, deliver bool) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			r.Log.Error("a pipe panicked", "pipe", r.pipe.name, "cause", cause, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.Internal, "internal error: %v", cause)
		}
	}()
	at, err := r.progress(r.state())
	if err != nil {
		return err
	}
	hold, err := r.hold(at.Saved)
	if sqlerr.CodeOf(err) == sqlerr.SnapshotTooOld {
		r.Log.Warn("a pipe has lost its table's history, and will send a snapshot", "pipe", r.pipe.name)
		return r.startOver(ctx)
	} else if err != nil {
		return err
	}
	defer hold.Release()
	if !deliver {
		return r.save(ctx)
	}
	if err = r.deliver(ctx); err != nil {
		_ = r.save(ctx) // the next round tries again, and the first cause is the one to show
	}
	return err
}

func (r *runner) startOver(ctx context.Context) error {
	hold, err := r.hold(plan.Latest)
	if err != nil {
		return err
	}
	defer hold.Release()
	return r.update(ctx, func(d *catalog.Draft, at *progress) error {
		at.Snapshot, at.Delivered, at.Saved = true, hold.State.Commit(), hold.State.Commit()
		if err := emptied(d, r.pipe.Backlog); err != nil {
			return err
		}
		return hold.Keep(d, r.pipe.ref())
	})
}

// deliver sends the snapshot, the backlog and the table's changes, as far as they are owed.
func (r *runner) deliver(ctx context.Context) error {
	if err := r.permit(r.state(), r.pipe); err != nil {
		return err
	}
	if r.outlet == nil {
		if err := r.open(ctx); err != nil {
			return err
		}
	}
	state, begun := r.state(), time.Now()
	at, err := r.progress(state)
	if err != nil || !r.pipe.owes(state, at) {
		return err
	}
	s := step{after: at.Delivered, through: state.Commit(), snapshot: at.Snapshot}
	if !at.Snapshot && at.Delivered < at.Saved {
		s.through, s.saved, begun = at.Saved, true, at.Since
	}
	if err := r.outlet.deliver(ctx, s); err != nil {
		return err
	}
	steps.Reach("pipe.delivered")
	if err := r.advance(ctx, s.through, begun); err != nil || !s.saved {
		return err
	}
	return r.deliver(ctx)
}

// open learns from the target where the pipe stands.
func (r *runner) open(ctx context.Context) error {
	at, err := r.progress(r.state())
	if err != nil {
		return err
	}
	r.outlet = r.newOutlet(r.pipe, r.stream)
	switch offset, err := r.outlet.open(ctx, at); {
	case err != nil:
		return err
	case offset < at.Delivered:
		return r.update(ctx, func(_ *catalog.Draft, at *progress) error {
			at.Claimed, at.Snapshot = true, true
			return nil
		})
	case offset > at.Delivered || !at.Claimed || at.Snapshot:
		return r.advance(ctx, offset, at.Since)
	}
	return nil
}

// advance records that the target has all through a commit, which is held or was saved.
func (r *runner) advance(ctx context.Context, through plan.Commit, since time.Time) error {
	at, err := r.progress(r.state())
	if err != nil {
		return err
	}
	hold, err := r.hold(max(through, at.Saved))
	if err != nil {
		return err
	}
	defer hold.Release()
	return r.update(ctx, func(d *catalog.Draft, at *progress) error {
		at.Claimed, at.Snapshot, at.Delivered, at.Saved, at.Since = true, false, through, max(through, at.Saved), since
		if at.Delivered == at.Saved {
			if err := emptied(d, r.pipe.Backlog); err != nil {
				return err
			}
		}
		return hold.Keep(d, r.pipe.ref())
	})
}

// save moves the table's changes to the backlog. It needs none of the owner's rights, and
// runs neither filter nor plugin, since any of those may be what keeps them from the target.
func (r *runner) save(ctx context.Context) error {
	hold, err := r.hold(plan.Latest)
	if err != nil {
		return err
	}
	defer hold.Release()
	state, p := hold.State, r.pipe
	at, err := r.progress(state)
	if err != nil || state.Usage(p.Table).Changed <= at.Saved {
		return err
	}
	s, err := r.newScope(access.Admin, nil)
	if err != nil {
		return err
	}
	sql, err := p.read(s, step{after: at.Saved, through: state.Commit()})
	if err != nil {
		return err
	}
	query, err := s.query(ctx, sql)
	if err != nil {
		return err
	}
	logical, since := query.Plan, r.owedSince(p, at)
	logical.Root = task.Modify(logical.Namer, plan.Modify{Table: state.Table(p.Backlog).Plan(), Insert: true}, logical.Root)
	write, err := r.Host.Stage(ctx, asTask(access.Admin, "backlog of pipe "+p.name, logical))
	if err != nil {
		return err
	}
	defer r.Host.Ledger().Rollback(write)
	return r.update(ctx, func(d *catalog.Draft, at *progress) error {
		at.Saved, at.Since = state.Commit(), since
		return hold.Keep(d, p.ref())
	}, write)
}
