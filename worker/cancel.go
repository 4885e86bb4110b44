package worker

import (
	"context"
	"math"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
)

var (
	errCancelled = sqlerr.From(context.Canceled)
	errShutdown  = sqlerr.New(sqlerr.AdminShutdown, "the worker is shutting down")
	errOrphaned  = sqlerr.New(sqlerr.ConnectionFailure, "the worker lost the coordinator of the query")
)

// A stop is a decision, made outside an instance, on how it is to end. It is the cause
// of the instance's context.
type stop struct {
	state cluster.State
	cause *sqlerr.Error
}

func (s *stop) Error() string { return s.cause.Error() }

func (s *stop) Unwrap() error { return s.cause }

// every is the fragment or index of a Scope that covers them all.
const every = math.MinInt32

// A Scope is the instances that a cancel applies to.
type Scope struct{ id cluster.InstanceID }

// QueryScope covers a query.
func QueryScope(query cluster.QueryID) Scope { return FragmentScope(query, every) }

// FragmentScope covers the instances of one fragment.
func FragmentScope(query cluster.QueryID, fragment int32) Scope {
	return Scope{cluster.InstanceID{Query: query, Fragment: fragment, Index: every}}
}

// InstanceScope covers one instance.
func InstanceScope(id cluster.InstanceID) Scope { return Scope{id} }

func scopesOf(id cluster.InstanceID) [3]Scope {
	return [...]Scope{QueryScope(id.Query), FragmentScope(id.Query, id.Fragment), InstanceScope(id)}
}

// Cancel ends every instance of a query, those that have yet to arrive too.
func (w *Worker) Cancel(_ context.Context, query cluster.QueryID, failed bool) error {
	w.CancelScope(QueryScope(query), failed)
	return nil
}

// CancelScope ends the instances in scope, now or when they arrive: as Cancelled if
// their query failed, and otherwise as Finished. It does not wait for them.
func (w *Worker) CancelScope(scope Scope, failed bool) {
	decision := &stop{cluster.Finished, errCancelled}
	if failed {
		decision.state = cluster.Cancelled
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, repeated := w.cancelled.Get(scope); !repeated {
		w.cancelled.Put(scope, decision, w.now())
	}
	if q := w.queries[scope.id.Query]; q != nil {
		for _, in := range q.instances {
			w.applyCancels(in)
		}
	}
}

// applyCancels runs under the lock.
func (w *Worker) applyCancels(in *instance) {
	for _, scope := range scopesOf(in.ID) {
		if decision, ok := w.cancelled.Get(scope); ok {
			in.cancel(decision)
		}
	}
}

// Queries returns the queries that have an instance running here.
func (w *Worker) Queries() []cluster.QueryID {
	w.mu.Lock()
	defer w.mu.Unlock()
	ids := make([]cluster.QueryID, 0, len(w.queries))
	for id := range w.queries {
		ids = append(ids, id)
	}
	return ids
}

// AbortOrphans aborts the instances and the jobs of views that have an owner other than
// current, which is "" if there is no coordinator.
func (w *Worker) AbortOrphans(current cluster.Incarnation) {
	w.closeOrphanedJobs(current)
	w.stopAll(func(in *instance) bool { return in.Owner != "" && in.Owner != current }, &stop{cluster.Aborted, errOrphaned})
}

func (w *Worker) stopAll(chosen func(*instance) bool, decision *stop) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, q := range w.queries {
		for _, in := range q.instances {
			if chosen(in) {
				in.cancel(decision)
			}
		}
	}
}
