package worker

import (
	"context"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
)

// MaxViewJobs bounds the materialized views that a worker takes part in at once.
const MaxViewJobs = 4096

// A viewJob is the worker's part in the upkeep of one view. It holds nothing that a
// restart would miss: the view's state is in native tables. Worker.mu guards it.
type viewJob struct {
	owner cluster.Incarnation
	// latest is the newest transaction of which a task has come, and verdict the kind of
	// the last such task.
	latest  int64
	verdict cluster.ViewTaskKind
	// running is its attempt, until the instances have ended.
	running *epoch
	// reached is that of committed, the newest transaction known to have committed.
	reached   map[plan.TableID]plan.Commit
	committed int64
}

// Maintainer implements cluster.Worker.
func (w *Worker) Maintainer(string) cluster.Maintainer { return w }

// Maintain implements cluster.Maintainer.
func (w *Worker) Maintain(_ context.Context, task *cluster.ViewTask) error {
	if task.Kind == cluster.StartEpoch {
		defer step.Reach("epoch.launched")
	} else {
		defer step.Reach("epoch.told")
	}
	admitted, err := w.takeTask(task)
	if err != nil {
		return err
	}
	return w.launchAll(admitted)
}

func (w *Worker) takeTask(task *cluster.ViewTask) (admitted []*instance, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expire()
	job := w.viewJobs[task.Job]
	_, stopped := w.stoppedJobs.Get(task.Job)
	switch {
	case task.Kind == cluster.StopMaintenance:
		w.stoppedJobs.Put(task.Job, struct{}{}, w.now())
		w.closeJob(task.Job, &stop{cluster.Cancelled, errCancelled})
	case stopped:
		err = sqlerr.New(sqlerr.ViewTaskSuperseded, "job %s has been stopped", task.Job)
	case task.Kind == cluster.StartMaintenance:
		err = w.openJob(task)
	case job == nil:
		err = sqlerr.New(sqlerr.NoSuchViewJob, "the worker has no job %s", task.Job).WithHint("Send START_MAINTENANCE first.")
	case task.Kind == cluster.StartEpoch:
		return w.startEpoch(job, task)
	case task.Kind == cluster.CommitEpoch:
		err = job.commit(task)
	default:
		job.abort(task.Epoch.Transaction)
	}
	return nil, err
}

func (w *Worker) openJob(task *cluster.ViewTask) error {
	switch {
	case w.viewJobs[task.Job] != nil:
	case len(w.viewJobs) >= MaxViewJobs:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a worker can maintain at most %d views", MaxViewJobs)
	default:
		w.viewJobs[task.Job] = &viewJob{owner: task.Owner}
	}
	return nil
}

func (w *Worker) closeJob(id cluster.MaintenanceID, decision *stop) {
	if job := w.viewJobs[id]; job != nil {
		job.running.cancel(decision)
		delete(w.viewJobs, id)
	}
}

// closeOrphanedJobs closes those that have an owner other than current.
func (w *Worker) closeOrphanedJobs(current cluster.Incarnation) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, job := range w.viewJobs {
		if job.owner != "" && job.owner != current {
			w.closeJob(id, &stop{cluster.Aborted, errOrphaned})
		}
	}
}

// ViewJobs counts the views in whose upkeep the worker takes part.
func (w *Worker) ViewJobs() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.viewJobs)
}

// moveTo notes a task of the latest transaction or of a newer one, which ends what runs.
func (j *viewJob) moveTo(transaction int64, verdict cluster.ViewTaskKind) {
	j.running.cancel(&stop{cluster.Cancelled, errCancelled})
	j.latest, j.verdict, j.running = transaction, verdict, nil
}

func (j *viewJob) abort(transaction int64) {
	if transaction > j.latest || transaction == j.latest && j.verdict == cluster.StartEpoch {
		j.moveTo(transaction, cluster.AbortEpoch)
	}
}

func (j *viewJob) commit(task *cluster.ViewTask) error {
	transaction := task.Epoch.Transaction
	if transaction == j.latest && (j.running != nil || j.verdict == cluster.AbortEpoch) {
		return sqlerr.New(sqlerr.WrongState, "transaction %d cannot have committed: it still runs here, or was aborted", transaction)
	}
	if transaction >= j.latest {
		j.moveTo(transaction, cluster.CommitEpoch)
	}
	if transaction > j.committed {
		j.committed, j.reached = transaction, task.Reached
	}
	return nil
}
