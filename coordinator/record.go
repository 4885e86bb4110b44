package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/coordinator/history"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/explain"
)

// A record follows a statement from its start until it is in the history. The
// statement only notes its stages; all the describing is left to whoever looks.
type record struct {
	id, owner string
	// trace is the traceparent of the statement's span, or "".
	trace     string
	statement *Statement
	cancel    context.CancelCauseFunc
	rows      atomic.Int64
	// routine is as in task.Query. Only the statement and its filing touch it.
	routine bool
	// filed closes when the record has left the journal.
	filed chan struct{}

	mu                        sync.Mutex
	state                     history.State
	fragments                 []*plan.Fragment
	planning, queued, elapsed time.Duration
	attempts                  int
	err                       *sqlerr.Error
}

// viewer is the session's user, as the history knows users.
func (s *Session) viewer() history.Viewer {
	return history.Viewer{User: s.user.Name, Admin: s.IsSuperuser()}
}

// runRecorded runs the statement, and records it unless it concerns only its session.
func (s *Statement) runRecorded(ctx context.Context, emit Emit) (tag string, err error) {
	switch s.command.(type) {
	case nil, *planner.Set, *planner.SetModes, *planner.Show, *planner.Transaction:
		return s.run(ctx, emit)
	}
	err = s.recorded(ctx, func(ctx context.Context, r *record) (err error) {
		tag, err = s.run(ctx, func(ctx context.Context, b *vector.Batch) error {
			r.rows.Add(int64(b.Rows))
			return emit(ctx, b)
		})
		return err
	})
	return tag, err
}

// recordFailure records a statement that err, if it is not nil, keeps from running.
func (s *Statement) recordFailure(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return s.recorded(ctx, func(context.Context, *record) error { return err })
}

// recorded runs the body of a statement as an entry of the history, a span of its
// caller's trace, and something that CancelQuery can end.
func (s *Statement) recorded(ctx context.Context, body func(context.Context, *record) error) (err error) {
	c := s.session.c
	r := &record{id: string(c.newQueryID()), owner: s.session.user.Name, statement: s, state: history.Planning, filed: make(chan struct{})}
	if parent := cmp.Or(telemetry.ParentInComment(s.sql), telemetry.Parent(ctx), s.caller, s.query.settings.traceParent); parent != telemetry.Parent(ctx) {
		ctx = telemetry.Join(ctx, parent)
	}
	ctx, span := telemetry.StartQuery(ctx, r.id)
	ctx, r.cancel = context.WithCancelCause(ctx)
	defer r.cancel(nil)
	r.trace = span.Parent()
	s.query.record, s.query.trace = r, r.trace
	c.journal.open(r)

	err = errPanicked
	defer func() {
		if isInterruption(ctx, err) {
			err = context.Cause(ctx)
		}
		span.End(err)
		r.end(err)
		c.journal.close(r)
	}()
	telemetry.Labelled(ctx, r.id, func(ctx context.Context) { err = body(ctx, r) })
	return err
}

var errPanicked = sqlerr.New(sqlerr.Internal, "internal error: the statement panicked")

// planned notes the plan, which no longer changes. The statement then waits its turn.
func (r *record) planned(fragments []*plan.Fragment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state, r.fragments, r.planning = history.Queued, fragments, time.Since(r.statement.start)
}

// nextAttempt returns the id of an attempt that is about to start: the statement's
// own, and for a retry that with its number.
func (r *record) nextAttempt() cluster.QueryID {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state = history.Running
	if r.attempts++; r.attempts > 1 {
		return cluster.QueryID(fmt.Sprintf("%sr%d", r.id, r.attempts))
	}
	r.queued = time.Since(r.statement.start) - r.planning
	return cluster.QueryID(r.id)
}

func (r *record) end(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.elapsed = time.Since(r.statement.start)
	switch {
	case r.state == history.Planning:
		r.planning = r.elapsed
	case r.state == history.Queued && err != nil:
		r.queued = r.elapsed - r.planning
	}
	if r.state = history.Finished; err != nil {
		if r.state, r.err = history.Failed, sqlerr.From(err); r.err.Code == sqlerr.QueryCanceled {
			r.state = history.Cancelled
		}
	}
}

func (r *record) ended() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.Ended()
}

// summary describes the statement as it is now, without its usage.
func (r *record) summary() (q history.Query, hadSecret bool) {
	s := r.statement
	q = history.Query{
		ID: r.id, User: r.owner, TraceID: telemetry.TraceID(r.trace), Start: s.start, Rows: r.rows.Load(),
		Application: history.Clip(s.query.settings.applicationName, history.MaxLineBytes),
	}
	q.SQL, hadSecret = history.Describe(s.sql)
	if a := s.query.latest.Load(); a != nil {
		q.Workers = len(a.workers)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	q.State, q.Attempts = r.state, r.attempts
	q.Planning, q.Queued, q.Elapsed = r.planning, r.queued, cmp.Or(r.elapsed, time.Since(s.start))
	if r.state == history.Queued {
		q.Queued = q.Elapsed - q.Planning
	}
	if r.err != nil {
		if q.SQLState = string(r.err.Code); !hadSecret {
			q.Error = history.Clip(r.err.Message, history.MaxLineBytes)
		}
	}
	return q, hadSecret
}

// describe adds the plan to the summary, and the instances that have ended.
func (r *record) describe() (history.Query, *history.Profile) {
	q, profile, hadSecret := r.measure()
	r.mu.Lock()
	fragments := r.fragments
	r.mu.Unlock()

	for _, n := range explain.Nodes(fragments) {
		profile.Nodes = append(profile.Nodes, describeNode(n, hadSecret))
	}
	return q, profile
}

// measure is describe without the plan.
func (r *record) measure() (q history.Query, profile *history.Profile, hadSecret bool) {
	q, hadSecret = r.summary()
	profile = new(history.Profile)
	if a := r.statement.query.latest.Load(); a != nil {
		profile.Instances = a.instances(q.Start)
	}
	q.Usage = profile.Usage()
	return q, profile, hadSecret
}

func describeNode(n explain.Node, hadSecret bool) history.Node {
	_, kind, _ := strings.Cut(fmt.Sprintf("%T", n.Op), ".")
	node := history.Node{ID: n.ID, Fragment: n.Fragment, Kind: kind, Title: kind, Sources: n.Sources}
	if !math.IsNaN(n.Rows) {
		node.EstimatedRows = math.Round(min(max(n.Rows, 0), math.MaxFloat64))
	}
	if !hadSecret {
		node.Title = history.Clip(n.Title, history.MaxLineBytes)
		for _, line := range n.Details {
			node.Details = append(node.Details, history.Clip(line, history.MaxLineBytes))
		}
	}
	return node
}

// An ending is the report of an instance that ran, and where it did.
type ending struct {
	cluster.Report
	host *member
}

func (a *attempt) instances(origin time.Time) (instances []history.Instance) {
	a.mu.Lock()
	endings := slices.Clone(a.endings)
	a.mu.Unlock()
	for _, e := range endings {
		in := history.Instance{Fragment: e.ID.Fragment, Index: e.ID.Index, Worker: e.host.name(), State: strings.ToLower(string(e.State))}
		instances = append(instances, history.NewInstance(in, e.Profile, origin))
	}
	slices.SortFunc(instances, func(a, b history.Instance) int {
		return cmp.Or(cmp.Compare(a.Fragment, b.Fragment), cmp.Compare(a.Index, b.Index))
	})
	return instances
}

// ID returns the statement's id in the history once it has run, or "" if it is of a
// kind that is not kept.
func (s *Statement) ID() string {
	if s.query.record == nil {
		return ""
	}
	return s.query.record.id
}
