package worker

import (
	"log/slog"
	"slices"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
)

// An epoch is the worker's share of one attempt: ordinary instances, which are reported
// together. Worker.mu guards it.
type epoch struct {
	job       *viewJob
	task      *cluster.ViewTask
	instances []*instance
	ended     []cluster.Report
}

// startEpoch admits the instances of an attempt that is news. w.mu is held.
func (w *Worker) startEpoch(job *viewJob, task *cluster.ViewTask) ([]*instance, error) {
	switch transaction := task.Epoch.Transaction; {
	case transaction > job.latest:
	case transaction == job.latest && job.verdict != cluster.AbortEpoch:
		return nil, nil
	default:
		return nil, sqlerr.New(sqlerr.ViewTaskSuperseded, "transaction %d has been aborted, or overtaken by %d", transaction, job.latest)
	}
	seen := map[cluster.InstanceID]bool{}
	for _, in := range task.Instances {
		if seen[in.ID] || w.knows(in.ID) || in.ID.Query != task.Instances[0].ID.Query {
			return nil, sqlerr.New(sqlerr.ProtocolViolation, "the instances of an epoch must be new, and of one query: %s is not", in.ID)
		}
		seen[in.ID] = true
		if err := job.checkReads(in); err != nil {
			return nil, err
		}
	}
	admitted, err := w.enroll(task.Instances)
	if err != nil {
		return nil, err
	}
	job.moveTo(task.Epoch.Transaction, cluster.StartEpoch)
	job.running = &epoch{job: job, task: task, instances: admitted}
	for _, in := range admitted {
		in.epoch = job.running
	}
	return admitted, nil
}

// checkReads refuses to take in changes that the view has, or to read state that it has left.
func (j *viewJob) checkReads(in *cluster.Instance) error {
	for _, table := range in.NativeScans {
		from := table.At
		if table.Changes {
			from = table.Since
		}
		if reached := j.reached[table.ID]; from < reached {
			return sqlerr.New(sqlerr.WrongState, "the epoch reads table %d from commit %d, and the view has reached %d", table.ID, from, reached)
		}
	}
	return nil
}

// cancel does nothing on nil.
func (e *epoch) cancel(decision *stop) {
	if e == nil {
		return
	}
	for _, in := range e.instances {
		in.cancel(decision)
	}
}

// reportEpoch notes the end of an epoch's instance, and after the last tells coordinator,
// which may be nil.
func (w *Worker) reportEpoch(in *instance, end cluster.Report, coordinator cluster.Coordinator) {
	e := in.epoch
	w.mu.Lock()
	e.ended = append(e.ended, end)
	last := len(e.ended) == len(e.instances)
	if last && e.job.running == e {
		e.job.running = nil
	}
	w.mu.Unlock()
	if !last || coordinator == nil {
		return
	}
	report := &cluster.EpochReport{ViewHeader: e.task.ViewHeader, Instances: e.ended, Regions: writtenRegions(e.task.Instances)}
	if _, report.Node = w.holder.Identity(); report.Finished() {
		report.Offsets = cluster.EndOffsets(e.task.Instances)
	}
	step.Reach("epoch.ended")
	if err := coordinator.ReportEpoch(w.reporting, report); err != nil && report.Finished() {
		slog.WarnContext(in.ctx, "could not report an epoch", "view", report.Name, "epoch", report.Epoch.Number, "error", err)
	}
}

func writtenRegions(instances []*cluster.Instance) (regions []plan.RegionID) {
	for _, in := range instances {
		in.Fragment.Walk(func(n *plan.Node) {
			if modify, ok := n.Op.(*plan.Modify); ok {
				regions = append(regions, modify.Table.Native.Regions...)
			}
		})
	}
	slices.Sort(regions)
	return slices.Compact(regions)
}
