package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators"
	"github.com/querndb/quern/scheduler"
	"github.com/querndb/quern/storage"
)

// A Job is work that an ordinary goroutine directs, on the threads and the memory that
// queries use. A worker drains and stops its jobs as it does its instances.
type Job struct {
	worker *Worker
	ctx    context.Context
	cancel context.CancelCauseFunc
	memory *memory.Account
	group  *scheduler.Group
}

// Admit begins a job, which must be closed. It is cancelled when ctx ends.
func (w *Worker) Admit(ctx context.Context, name string) (*Job, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || w.mode == cluster.ModeRemoving {
		return nil, errShutdown
	}
	j := &Job{worker: w, memory: w.memory.Child(name)}
	j.ctx, j.cancel = context.WithCancelCause(ctx)
	j.group = w.scheduler.NewGroup(j.ctx)
	w.jobs[j] = struct{}{}
	w.unsettle()
	return j, nil
}

// Context ends when the job is cancelled or closed, or the worker shuts down.
func (j *Job) Context() context.Context { return j.ctx }

// Cancel ends the job's context. The first cause wins.
func (j *Job) Cancel(cause error) { j.cancel(cause) }

// Memory returns the job's account.
func (j *Job) Memory() *memory.Account { return j.memory }

// Store returns the worker's tables.
func (j *Job) Store() *storage.Store { return j.worker.store }

// Coordinator runs SQL over the catalog of the pool that the worker is in.
func (j *Job) Coordinator() cluster.Executor { return j.worker }

// MayWrite reports whether the worker's mode lets the job write files.
func (j *Job) MayWrite() bool {
	j.worker.mu.Lock()
	defer j.worker.mu.Unlock()
	return j.worker.mode != cluster.ModeReadOnly
}

// Close frees the job, none of whose calls may still be running.
func (j *Job) Close() {
	j.group.Close()
	j.cancel(nil)
	j.memory.Close()
	j.worker.mu.Lock()
	delete(j.worker.jobs, j)
	j.worker.mu.Unlock()
	j.worker.settle()
}

// Execute runs a fragment that is a whole query, and waits for it.
func (j *Job) Execute(fragment *plan.Fragment, splits map[plan.NodeID][]plan.Split, settings plan.Settings, edges cluster.Exchange) (*plan.Profile, error) {
	account := j.memory.Child("query")
	defer account.Close()
	w := j.worker
	execution, err := operators.Start(j.ctx, operators.Instance{
		Fragment: fragment, Count: 1, Splits: splits, Settings: settings,
		Memory: account, Scheduler: w.scheduler, Store: w.store, Spill: w.spill, Exchange: edges,
	})
	if err != nil {
		return nil, err
	}
	<-execution.Done()
	return execution.Profile(), execution.Err()
}

// InOrder calls step for 0 to n-1 on the scheduler, and waits. Steps must not block,
// and should take about a millisecond. It stops at the first error.
func (j *Job) InOrder(n int, step func(i int) error) error { return j.steps(n, 1, step) }

// InParallel is InOrder with as many steps at once as there are threads.
func (j *Job) InParallel(n int, step func(i int) error) error {
	return j.steps(n, j.worker.Threads(), step)
}

func (j *Job) steps(n, threads int, step func(int) error) error {
	s := &steps{n: int64(n), step: step}
	for range min(n, threads) {
		s.running.Add(1)
		j.group.Go(s)
	}
	s.running.Wait()
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// steps is a driver that may be scheduled several times over.
type steps struct {
	n       int64
	step    func(int) error
	claimed atomic.Int64
	failure atomic.Pointer[error]
	running sync.WaitGroup
}

func (s *steps) Run(slice scheduler.Slice) error {
	for s.failure.Load() == nil {
		i := s.claimed.Add(1) - 1
		if i >= s.n {
			break
		}
		if err := s.step(int(i)); err != nil {
			return err
		}
		if slice.Over(time.Since(slice.Start)) {
			return wait.ErrYield
		}
	}
	return nil
}

func (*steps) Spillable() int64 { return 0 }

func (*steps) Spill() error { return nil }

func (s *steps) End(err error) {
	if err != nil {
		s.failure.CompareAndSwap(nil, &err)
	}
	s.running.Done()
}
