package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"

	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/operators/pipeline"
)

// An instance runs until its execution has ended, then flushes until its receivers have
// taken its blocks. Whatever would stop it early cancels its context, so the first
// cause wins.
type instance struct {
	*cluster.Instance
	ctx    context.Context
	cancel context.CancelCauseFunc
	memory *memory.Account
	// epoch is nil unless it is a part of one.
	epoch *epoch
	turns *pipeline.Turns // nil unless its user has a quota on threads

	// endpoint and execution are set by launch, as far as it gets.
	endpoint  *exchange.Endpoint
	execution atomic.Pointer[execution]
	flushing  atomic.Bool
}

func newInstance(description *cluster.Instance, query *memory.Account) *instance {
	in := &instance{Instance: description, memory: query.Child(fmt.Sprintf("fragment %d", description.ID.Fragment))}
	in.ctx, in.cancel = context.WithCancelCause(telemetry.InstanceContext(description))
	return in
}

// launch joins the instance to its peers and hands its drivers to the scheduler.
func (in *instance) launch(w *Worker) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.ErrorContext(in.ctx, "planning an instance panicked", "instance", in.ID, "panic", cause, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.Internal, "cannot plan fragment %d: %v", in.ID.Fragment, cause)
		}
	}()
	if in.ctx.Err() != nil {
		return context.Cause(in.ctx)
	}
	if in.endpoint, err = w.exchange.Open(in.Instance, in.memory, in.cancel); err != nil {
		return err
	}
	execution, err := w.execute(in)
	if err == nil {
		in.execution.Store(&execution)
	}
	return err
}

// wait returns when a launched instance has no more to do, with what cut it short.
func (in *instance) wait() error {
	execution := *in.execution.Load()
	<-execution.Done()
	if err := execution.Err(); err != nil {
		return err
	}
	in.flushing.Store(true)
	return in.endpoint.Drain(in.ctx)
}

// outcome returns the final state that err means, and its cause.
func (in *instance) outcome(err error) (cluster.State, *sqlerr.Error) {
	if errors.Is(err, context.Canceled) && in.ctx.Err() != nil {
		err = context.Cause(in.ctx)
	}
	decision, stopped := errors.AsType[*stop](err)
	switch {
	case stopped && decision.state != cluster.Finished:
		return decision.state, decision.cause
	case err != nil && !stopped && !errors.Is(err, exchange.ErrAbandoned):
		return cluster.Failed, sqlerr.From(err)
	case in.endpoint != nil && in.endpoint.Err() != nil && !in.wasStopped(): // it failed while the last channels closed
		return cluster.Failed, sqlerr.From(in.endpoint.Err())
	}
	return cluster.Finished, nil
}

// wasStopped reports whether a stop was the first thing to interrupt the instance.
func (in *instance) wasStopped() bool {
	_, stopped := errors.AsType[*stop](context.Cause(in.ctx))
	return stopped
}

func (in *instance) status() cluster.Status {
	status := cluster.Status{State: cluster.Running}
	if in.flushing.Load() {
		status.State, status.Progress = cluster.Flushing, 1
	} else if execution := in.execution.Load(); execution != nil {
		status.Progress = (*execution).Progress()
	}
	return status
}

// supervise sees an instance to its end. err is what its launch returned.
func (w *Worker) supervise(in *instance, err error) {
	if err == nil {
		err = in.wait()
	}
	report := cluster.Report{ID: in.ID}
	report.State, report.Err = in.outcome(err)
	if execution := in.execution.Load(); execution != nil {
		report.Profile = (*execution).Profile()
	}
	w.disconnect(in, report)
	coordinator := w.retire(in, report)
	defer w.settle()

	telemetry.RecordInstance(in.Trace, report)
	w.tally.note(in.ctx, report)
	if in.epoch != nil {
		defer w.reportEpoch(in, report, coordinator)
		// Its peers may be waiting for it, so a failure cannot wait for them.
		if report.State == cluster.Finished {
			return
		}
	}
	if coordinator == nil {
		return
	}
	if err := coordinator.Report(w.reporting, report); err != nil && report.State == cluster.Failed {
		slog.WarnContext(in.ctx, "could not report a failed instance", "instance", in.ID, "sqlstate", report.Err.Code, "error", err)
	}
}

// disconnect closes the instance's channels. Only one that ended of its own accord, with
// nothing more to give, tells its senders so.
func (w *Worker) disconnect(in *instance, report cluster.Report) {
	var cause error
	if report.Err != nil {
		cause = report.Err
	} else if decision, stopped := errors.AsType[*stop](context.Cause(in.ctx)); stopped {
		cause = decision.cause
	}
	if in.endpoint != nil {
		in.endpoint.Close(cause)
	} else {
		w.exchange.Refuse(in.ID, cause)
	}
}

// retire frees an instance, leaves a record in its place, and returns whom to tell.
func (w *Worker) retire(in *instance, report cluster.Report) cluster.Coordinator {
	record := cluster.Status{State: report.State, Err: report.Err, End: w.now(), Progress: 1}
	if report.State != cluster.Finished {
		record.Progress = in.status().Progress
	}
	in.cancel(nil)
	in.memory.Close()

	w.mu.Lock()
	defer w.mu.Unlock()
	w.records.Put(in.ID, record, record.End)
	q := w.queries[in.ID.Query]
	if delete(q.instances, in.ID); len(q.instances) == 0 {
		delete(w.queries, in.ID.Query)
		q.memory.Close()
		w.disallow(q.allowance)
	}
	return w.coordinator
}

// unsettle counts a new instance or job. The caller holds w.mu.
func (w *Worker) unsettle() {
	if w.unreported++; w.unreported == 1 {
		w.settled = make(chan struct{})
	}
}

// settle notes that an instance has been reported, or a job closed.
func (w *Worker) settle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.unreported--; w.unreported == 0 {
		close(w.settled)
	}
}
