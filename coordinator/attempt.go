package coordinator

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// reportGrace is how long after a whole result its instances may take to end
	// unprompted, as nearly all do. It saves each query a round of calls.
	reportGrace = 20 * time.Millisecond
	// pollInterval is the time between looks for an instance whose report went astray.
	pollInterval = 2 * time.Second
)

// An attempt is one run of a query's instances on a fixed set of workers. It lives
// until each instance has been reported or written off.
type attempt struct {
	c       *Coordinator
	id      cluster.QueryID
	workers []*member
	shares  [][]*cluster.Instance // of each worker
	epoch   *epochPart            // nil unless it is one at an epoch of a view

	// running ends with the first failure as its cause, or when the caller is done.
	running context.Context
	stop    context.CancelCauseFunc
	// settled closes when nothing of the attempt is known to run any more.
	settled chan struct{}

	mu       sync.Mutex
	pending  map[cluster.InstanceID]*member
	reported chan struct{} // closes when pending empties
	profiles map[int32][]*plan.Profile
	endings  []ending
	fault    error   // the first failure that is the query's own, rather than a loss
	culprit  *member // where that arose
	// casualty had the first failure of any kind, which is injury.
	casualty *member
	injury   error
}

// errComplete stops an attempt whose whole result was read.
var errComplete = sqlerr.New(sqlerr.Internal, "the query is complete")

// launch starts the instances of layout. The caller must stop the attempt, and a
// failure to start stops it too.
func (c *Coordinator) launch(ctx context.Context, layout *cluster.Layout, workers []*member, epoch *epochPart) *attempt {
	a := &attempt{
		c: c, id: layout.Result.ID.Query, workers: workers, epoch: epoch,
		shares:   make([][]*cluster.Instance, len(workers)),
		settled:  make(chan struct{}),
		pending:  make(map[cluster.InstanceID]*member),
		reported: make(chan struct{}),
		profiles: make(map[int32][]*plan.Profile),
	}
	a.running, a.stop = context.WithCancelCause(ctx)
	for _, instance := range slices.Concat(layout.Instances...) {
		i := slices.IndexFunc(workers, func(w *member) bool { return w.registration.Exchange == instance.Address })
		a.shares[i] = append(a.shares[i], instance)
		a.pending[instance.ID] = workers[i]
	}
	c.mu.Lock()
	c.attempts[a.id] = a
	c.mu.Unlock()

	started := make(chan struct{})
	c.busy.Go(func() { a.supervise(started) })
	inParallel(workers, a.startShare)
	close(started)
	return a
}

func (a *attempt) startShare(i int, w *member) {
	if len(a.shares[i]) == 0 {
		return
	}
	err := a.c.supplyFunctions(a.running, w, externsOf(a.shares[i]))
	if err == nil {
		err = a.supplyTriggers(w, triggersOf(a.shares[i]))
	}
	switch {
	case err != nil:
	case a.epoch != nil:
		err = a.startEpoch(i, w)
	default:
		err = w.Start(a.running, a.shares[i]...)
	}
	if err != nil {
		if a.running.Err() == nil {
			a.mu.Lock()
			a.noteFailure(w, err)
			a.mu.Unlock()
		}
		a.stop(err)
		a.writeOff(w)
	}
}

// noteFailure keeps the first. a.mu is held.
func (a *attempt) noteFailure(w *member, err error) {
	if a.casualty == nil {
		a.casualty, a.injury = w, err
	}
}

// supervise stops the attempt when a worker is lost, and the instances when the
// attempt stops.
func (a *attempt) supervise(started <-chan struct{}) {
	for _, w := range a.workers {
		defer context.AfterFunc(w.alive, func() {
			if len(a.unreported(w)) > 0 {
				a.stop(context.Cause(w.alive))
				a.writeOff(w)
			}
		})()
	}
	<-started
	for sleep.For(a.running, pollInterval) {
		a.poll(a.running)
	}
	failed := context.Cause(a.running) != errComplete //nolint:errorlint // it is never wrapped
	if failed || sleep.Unless(context.Background(), reportGrace, a.reported) {
		inParallel(a.workers, func(i int, w *member) { a.cancelShare(i, w, failed) })
		sleep.Unless(context.Background(), a.c.config.WorkerTimeout, a.reported)
	}
	a.c.mu.Lock()
	delete(a.c.attempts, a.id)
	a.c.mu.Unlock()
	close(a.settled)
}

// cancelShare insists for as long as the worker may be alive, since instances that
// miss the call would hold their memory for ever.
func (a *attempt) cancelShare(i int, w *member, failed bool) {
	if len(a.shares[i]) == 0 {
		return
	}
	const tries, pause = 5, 100 * time.Millisecond
	for range tries {
		ctx, cancel := context.WithTimeout(w.alive, a.c.config.WorkerTimeout)
		var err error
		if failed && a.epoch != nil {
			err = a.abortEpoch(ctx, i, w)
		} else {
			err = w.Cancel(ctx, a.id, failed)
		}
		cancel()
		if err == nil {
			return
		}
		if !sleep.For(w.alive, pause) || a.c.alive.Err() != nil {
			break
		}
	}
	a.c.members.cancelOnReturn(w, a.id)
	a.writeOff(w)
}

func (a *attempt) report(r cluster.Report) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pending[r.ID] == nil {
		return
	}
	if r.Profile != nil {
		a.profiles[r.ID.Fragment] = append(a.profiles[r.ID.Fragment], r.Profile)
		a.endings = append(a.endings, ending{r, a.pending[r.ID]})
	}
	if r.Err != nil {
		if r.State == cluster.Failed {
			a.noteFailure(a.pending[r.ID], r.Err)
		}
		if a.fault == nil && r.State == cluster.Failed && !cluster.IsLoss(r.Err) {
			a.fault, a.culprit = r.Err, a.pending[r.ID]
		}
		if cluster.IsLoss(r.Err) {
			a.pending[r.ID].doubtFunctions()
		}
		a.stop(r.Err)
	}
	a.forget(r.ID)
}

func (a *attempt) forget(id cluster.InstanceID) {
	if delete(a.pending, id); len(a.pending) == 0 {
		close(a.reported)
	}
}

// writeOff expects no more reports from w.
func (a *attempt) writeOff(w *member) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for id, host := range a.pending {
		if host == w {
			a.forget(id)
		}
	}
}

func (a *attempt) unreported(w *member) (ids []cluster.InstanceID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for id, host := range a.pending {
		if host == w {
			ids = append(ids, id)
		}
	}
	return ids
}

// poll asks about the instances that have not been reported, stops the attempt if
// one has failed or vanished, and returns the share of the work that is done.
func (a *attempt) poll(ctx context.Context) (progress float64) {
	done, total := make([]float64, len(a.workers)), make([]float64, len(a.workers))
	inParallel(a.workers, func(i int, w *member) {
		running := a.unreported(w)
		for _, instance := range a.shares[i] {
			share, weight := 1.0, instanceWeight(instance)
			if slices.Contains(running, instance.ID) {
				share = a.pollInstance(ctx, w, instance.ID)
			}
			done[i] += share * weight
			total[i] += weight
		}
	})
	return sum(done) / sum(total)
}

func (a *attempt) pollInstance(ctx context.Context, w *member, id cluster.InstanceID) (progress float64) {
	ctx, cancel := context.WithTimeout(ctx, a.c.config.WorkerTimeout)
	defer cancel()
	status, err := w.Status(ctx, id)
	switch {
	case err != nil: // heartbeats decide whether the worker is lost
	case status.State == cluster.NoSuchInstance:
		a.stop(sqlerr.New(sqlerr.ConnectionFailure, "worker %s no longer knows of instance %s", w.name(), id))
	case status.Err != nil:
		a.report(cluster.Report{ID: id, State: status.State, Err: status.Err})
	}
	return status.Progress
}

// instanceWeight is an instance's part in the progress of its query.
func instanceWeight(instance *cluster.Instance) float64 {
	weight := 1.0
	instance.Fragment.Walk(func(n *plan.Node) {
		if len(n.Inputs) == 0 {
			weight += n.Rows / float64(instance.Count)
		}
	})
	return weight
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// ownFault returns the failure, if any has been reported, that another attempt would repeat,
// and the worker that reported it.
func (a *attempt) ownFault() (*member, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.culprit, a.fault
}

// firstToFail returns the worker that first refused an instance or reported a failed one, and
// why. Both may be nil.
func (a *attempt) firstToFail() (*member, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.casualty, a.injury
}
