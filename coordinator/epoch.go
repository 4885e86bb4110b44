package coordinator

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/querndb/quern/coordinator/views"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
)

// viewJobs names the jobs that workers have for views in this run. The zero value has none.
type viewJobs struct {
	mu              sync.Mutex
	ids             map[plan.TableID]cluster.MaintenanceID
	lastTransaction int64
}

// next returns a view's job, and a transaction for an attempt of it.
func (j *viewJobs) next(view plan.TableID) (cluster.MaintenanceID, int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.ids == nil {
		j.ids = make(map[plan.TableID]cluster.MaintenanceID)
	}
	if _, found := j.ids[view]; !found {
		j.ids[view] = cluster.MaintenanceID{Hi: rand.Int64(), Lo: int64(view)}
	}
	j.lastTransaction++
	return j.ids[view], j.lastTransaction
}

func (j *viewJobs) remove(view plan.TableID) (id cluster.MaintenanceID, found bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	id, found = j.ids[view]
	delete(j.ids, view)
	return id, found
}

// RunEpoch implements views.Host. An epoch is a statement like any other, but that its
// instances start as the tasks of its view's job, and that it commits only once every
// worker has reported the offsets that were planned.
func (c *Coordinator) RunEpoch(ctx context.Context, epoch *views.Epoch) error {
	defer c.stopIfDropped(epoch.Before.Table)
	return c.runTask(ctx, epoch.Query, func(ctx context.Context, s *Statement) error {
		s.query.epoch = epoch
		step.Reach("epoch.planned")
		w, err := s.query.stage(ctx, epoch.Query.Plan)
		if err != nil {
			return err // the attempt has told its workers
		}
		defer c.ledger.Rollback(w)
		inserted, deleted := w.Rows()
		s.query.record.rows.Store(max(inserted, deleted))
		step.Reach("epoch.reported")
		commit, err := c.Commit(ctx, epoch.Edit, w)
		if err != nil {
			s.query.latest.Load().conclude(cluster.ViewTask{Kind: cluster.AbortEpoch})
			return err
		}
		step.Reach("epoch.committed")
		reached := make(map[plan.TableID]plan.Commit)
		maps.Copy(reached, epoch.Next.Offsets)
		for _, effect := range w.Effects {
			reached[effect.Table] = commit
		}
		s.query.latest.Load().conclude(cluster.ViewTask{Kind: cluster.CommitEpoch, Reached: reached, Committed: time.Now()})
		return nil
	})
}

// stopIfDropped has the workers close the job of a view that is no more.
func (c *Coordinator) stopIfDropped(view plan.TableID) {
	if c.catalog.State().Table(view) != nil {
		return
	}
	if id, found := c.viewJobs.remove(view); found {
		for _, w := range c.members.all() {
			if _, started := w.viewJobs.LoadAndDelete(id); started {
				c.tell(w, &cluster.ViewTask{Kind: cluster.StopMaintenance, ViewHeader: cluster.ViewHeader{Job: id, View: view}})
			}
		}
	}
}

// tell sends a task on which nothing depends: the catalog has decided, and the next
// START_EPOCH, or the end of this run, supersedes it.
func (c *Coordinator) tell(w *member, task *cluster.ViewTask) {
	if c.beginWork() != nil {
		return
	}
	go func() {
		defer c.busy.Done()
		ctx, cancel := context.WithTimeout(c.alive, c.config.WorkerTimeout)
		defer cancel()
		if err := w.maintain(ctx, task); err != nil {
			c.config.Log.Debug("a worker did not take a view's task", "worker", w.name(), "job", task.Job, "cause", err)
		}
	}()
}

func (w *member) maintain(ctx context.Context, task *cluster.ViewTask) error {
	return w.Maintainer(w.registration.Views).Maintain(ctx, task)
}

// An epochPart is what an attempt has if it is one at an epoch.
type epochPart struct {
	header  cluster.ViewHeader
	options views.Options
	// consumed has the offsets of each share that finished. attempt.mu guards it.
	consumed map[int64][]cluster.Offset
}

// nextEpochPart returns that of the query's next attempt, or nil if it is no epoch.
func (q *query) nextEpochPart() *epochPart {
	e := q.epoch
	if e == nil {
		return nil
	}
	header := cluster.ViewHeader{View: e.Before.Table, Schema: e.Name.Schema, Name: e.Name.Name, Epoch: cluster.Epoch{Number: e.Next.Epoch, Start: time.Now()}}
	header.Job, header.Epoch.Transaction = q.c.viewJobs.next(header.View)
	return &epochPart{header: header, options: e.Before.Options, consumed: make(map[int64][]cluster.Offset)}
}

// address returns task as one for a share of the attempt.
func (e *epochPart) address(share int, task cluster.ViewTask) *cluster.ViewTask {
	task.ViewHeader, task.Share = e.header, int64(share)
	return &task
}

// startEpoch first starts the job on a worker that is new to it, or has forgotten it.
func (a *attempt) startEpoch(share int, w *member) error {
	e := a.epoch
	start := e.address(share, cluster.ViewTask{
		Kind: cluster.StartEpoch, Instances: a.shares[share],
		MaxScanRows: cmp.Or(e.options.MaxScanRows, views.DefaultMaxScanRows), MaxExecMillis: cmp.Or(e.options.MaxExecMillis, views.DefaultMaxExecMillis),
	})
	defer step.Reach("epoch.sent")
	if _, started := w.viewJobs.Swap(e.header.Job, true); started {
		if err := w.maintain(a.running, start); err == nil || sqlerr.CodeOf(err) != sqlerr.NoSuchViewJob {
			return err
		}
	}
	if err := w.maintain(a.running, e.address(share, cluster.ViewTask{Kind: cluster.StartMaintenance, Owner: a.c.incarnation})); err != nil {
		return err
	}
	err := w.maintain(a.running, start)
	if err != nil && sqlerr.CodeOf(err) == sqlerr.NoSuchViewJob {
		// It has yet to register with this run, and took the job for an orphan.
		return sqlerr.New(sqlerr.ConnectionFailure, "worker %s did not keep the view's job", w.name())
	}
	return err
}

// abortEpoch counts a job that is gone as aborted, since its instances went with it.
func (a *attempt) abortEpoch(ctx context.Context, share int, w *member) error {
	err := w.maintain(ctx, a.epoch.address(share, cluster.ViewTask{Kind: cluster.AbortEpoch}))
	if err != nil && (sqlerr.CodeOf(err) == sqlerr.NoSuchViewJob || sqlerr.CodeOf(err) == sqlerr.ViewTaskSuperseded) {
		return nil
	}
	return err
}

// conclude tells the workers what became of an attempt that they have all reported.
func (a *attempt) conclude(verdict cluster.ViewTask) {
	for i, w := range a.workers {
		if len(a.shares[i]) > 0 {
			a.c.tell(w, a.epoch.address(i, verdict))
		}
	}
}

// ReportEpoch takes the end of a worker's share. A repeat, or that of another attempt, is dropped.
func (c *Coordinator) ReportEpoch(ctx context.Context, report *cluster.EpochReport) error {
	if len(report.Instances) == 0 {
		return nil
	}
	c.mu.Lock()
	a := c.attempts[report.Instances[0].ID.Query]
	c.mu.Unlock()
	if a == nil || a.epoch == nil || report.Job != a.epoch.header.Job || report.Epoch.Transaction != a.epoch.header.Epoch.Transaction {
		return nil
	}
	a.mu.Lock()
	if _, repeated := a.epoch.consumed[report.Share]; !repeated && report.Finished() {
		a.epoch.consumed[report.Share] = report.Offsets
	}
	a.mu.Unlock()
	return c.Report(ctx, report.Instances...)
}

// awaitEpochReports follows a whole result. It fails as a loss if a worker gives no report.
func (a *attempt) awaitEpochReports(ctx context.Context) error {
	select {
	case <-a.reported:
	case <-a.settled:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	err := a.checkEpochReports()
	if err != nil {
		a.conclude(cluster.ViewTask{Kind: cluster.AbortEpoch})
	}
	return err
}

func (a *attempt) checkEpochReports() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, share := range a.shares {
		switch offsets, finished := a.epoch.consumed[int64(i)]; {
		case len(share) == 0:
		case !finished:
			return sqlerr.New(sqlerr.ConnectionFailure, "worker %s did not report that it finished the epoch", a.workers[i].name())
		case !slices.Equal(offsets, cluster.EndOffsets(share)):
			return sqlerr.New(sqlerr.ProtocolViolation, "worker %s reported other offsets than the epoch's", a.workers[i].name())
		}
	}
	return nil
}
