package coordinator

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/quotas"
	"github.com/querndb/quern/coordinator/retention"
	"github.com/querndb/quern/coordinator/views"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner/distribute"
	"github.com/querndb/quern/planner/rewrite"
)

const (
	maxAttempts = 8
	retryPause  = 20 * time.Millisecond // doubled for each loss that no worker accounts for
	// roomPatience is how long a query that ran out of memory waits for others to end.
	roomPatience = time.Minute
)

// A query is a plan on its way through the workers. Every attempt runs the same
// fragments over the same versions of the same files, and the same snapshot.
type query struct {
	c        *Coordinator
	settings settings
	env      expr.Env
	trace    string
	record   *record
	// write is the plan's Write, if it has one.
	write *plan.Write
	// input is nil but for COPY FROM STDIN.
	input *input
	// native is nil unless the plan has a native table, and is pinned.
	native *nativePart
	// created is the table that CREATE TABLE AS fills.
	created *catalog.Table
	// epoch is nil unless the plan is one of a view's.
	epoch *views.Epoch
	// coverable says that the plan is a statement's, all of whose tables its user may read.
	coverable bool
	// answeredFrom are the materialized views that stand in for parts of the plan.
	answeredFrom []views.Use

	fragments []*plan.Fragment
	splits    map[plan.NodeID][]plan.Split
	// width is the most workers that the fragments may run on.
	width  int
	demand demand

	latest atomic.Pointer[attempt]
}

// plan optimizes logical, which it consumes, and cuts it up for the workers there are.
func (q *query) plan(ctx context.Context, logical *plan.Query) error {
	retention.Enforce(logical, q.c.catalog.State(), q.created, q.c.config.Clock.Now())
	q.settings.worker.Quota = quotas.MeterOf(ctx).OnWorkers()
	if err := q.pin(ctx, logical); err != nil {
		return err
	}
	env := q.env
	env.Done = ctx.Done()
	workers, err := q.candidates(ctx)
	if err != nil {
		return err
	}
	if err := rewrite.Optimize(logical, rewrite.Options{Env: env, Memory: q.leastMemory(workers), Minimal: !q.settings.rewrites}); err != nil {
		return err
	}
	scattered := q.readsScattered(logical)
	if q.width = len(workers); q.replaces() != nil {
		q.width = 1 // a rewrite runs where its region is
	} else if scattered {
		q.width = max(q.width, 2) // the others may be about to join
	}
	q.fragments, err = distribute.Fragments(logical, distribute.Options{Workers: q.width, JoinDistribution: q.settings.joinDistribution, Scattered: scattered})
	if err != nil {
		return err
	}
	if err := q.connectInput(); err != nil {
		return err
	}
	q.splits = make(map[plan.NodeID][]plan.Split)
	for _, fragment := range q.fragments {
		for _, n := range scans(fragment) {
			if q.splits[n.ID], err = q.splitsOf(ctx, n.Op.(*plan.Scan)); err != nil {
				return err
			}
		}
	}
	q.demand = estimateDemand(q.fragments, workers)
	q.record.planned(q.fragments)
	return nil
}

func scans(fragment *plan.Fragment) (nodes []*plan.Node) {
	fragment.Walk(func(n *plan.Node) {
		if _, ok := n.Op.(*plan.Scan); ok {
			nodes = append(nodes, n)
		}
	})
	return nodes
}

// run sends the result to emit, holding back its first hold bytes so that the
// query can start again until then.
func (q *query) run(ctx context.Context, hold int64, emit Emit) error {
	held := &heldRows{limit: hold, space: q.c.spill, memory: memory.Reservation{Account: q.c.results}, emit: emit}
	defer held.discard()
	if parts := q.replaces(); parts != nil && parts.MemoryThrough > 0 {
		// Flushes are few and small, and the writes that fill the slots may be waiting for one.
		if err := q.retry(ctx, held); err != nil {
			return err
		}
		return held.release(ctx)
	}
	leave, err := q.c.admission.enter(ctx, q.demand)
	for tried := 1; err == nil; tried++ {
		crowded := q.c.admission.watch()
		if err = q.runAdmitted(ctx, held, leave); err == nil {
			return held.release(ctx)
		}
		if sqlerr.CodeOf(err) == sqlerr.OutOfMemory && !held.released && crowded() {
			held.discard()
			leave, err = q.awaitMoreRoom(ctx, err, tried)
		}
	}
	return err
}

func (q *query) runAdmitted(ctx context.Context, held *heldRows, leave func()) error {
	leave = sync.OnceFunc(leave)
	defer leave()
	defer context.AfterFunc(ctx, leave)() // even if emit does not return
	return q.retry(ctx, held)
}

// awaitMoreRoom queues again, for a larger share, a query that ran out of memory among
// others. It returns that failure once it has been tried often enough.
func (q *query) awaitMoreRoom(ctx context.Context, failure error, tried int) (leave func(), err error) {
	if q.demand = q.demand.larger(); tried == maxAttempts {
		return nil, failure
	}
	sleep.For(ctx, lingerTime) // or its own attempt would count as another query
	q.c.config.Log.WarnContext(ctx, "retrying a query with more memory", "cause", failure)
	ctx, cancel := context.WithTimeoutCause(ctx, roomPatience, failure)
	defer cancel()
	return q.c.admission.enter(ctx, q.demand)
}

func (q *query) retry(ctx context.Context, held *heldRows) error {
	var avoided suspects
	// An attempt that rules out a replica is not counted, as a query may read any number of regions.
	for tried, counted := 1, 0; ; tried++ {
		workers, err := q.crew(ctx, &avoided)
		if err == nil && q.modifies() {
			err = q.beginWrite(ctx)
		}
		if err != nil {
			return err
		}
		if err = q.try(ctx, workers, held); err == nil && q.epoch != nil {
			err = q.latest.Load().awaitEpochReports(ctx)
		}
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil || held.refused:
			return err
		case !cluster.IsLoss(err) && (held.released || !avoided.excuse(q.latest.Load())):
			return err
		case held.released:
			return sqlerr.New(sqlerr.ConnectionFailure, "the result is incomplete: %v, after rows had been sent", err).
				WithHint("Run the query again. With SET result_hold = 'all' no row is sent before the last is safe.")
		}
		narrowed := q.native != nil && q.native.readers.blame(q.latest.Load().firstToFail())
		if !narrowed {
			if counted++; counted == maxAttempts {
				return sqlerr.New(sqlerr.ConnectionFailure, "the query failed on each of its %d attempts: %v", tried, err)
			}
		}
		held.discard()
		q.doubtTriggers()
		q.c.config.Log.WarnContext(ctx, "retrying a query", "query", q.latest.Load().id, "cause", err)
		if q.c.members.verify(ctx, workers) && cluster.IsLoss(err) {
			if !narrowed {
				sleep.For(ctx, retryPause<<min(avoided.unexplained, counted-1))
			}
			avoided.noteUnexplained(err, workers)
		}
		if culprit, fault := q.latest.Load().ownFault(); fault != nil {
			if !avoided.excuse(q.latest.Load()) {
				return fault
			}
			avoided.full, avoided.isolated = culprit, nil
		}
	}
}

// try makes one attempt. If the query writes, what a failed attempt staged is removed.
func (q *query) try(ctx context.Context, workers []*member, held *heldRows) (err error) {
	fragments := q.fragments
	if q.write != nil {
		staged := *q.write // the instances of an earlier attempt may still read theirs
		if err := q.c.config.Store.Stage(ctx, &staged); err != nil {
			return err
		}
		fragments, q.write = withWrite(fragments, &staged), &staged
		defer func() {
			if err != nil {
				q.abortWrite()
			}
		}()
	}
	layout, err := q.lay(fragments, workers)
	if err != nil {
		return err
	}
	result, err := q.c.config.Exchange.OpenResult(layout.Result, q.c.results)
	if err != nil {
		return err
	}
	defer result.Close()

	a, end := q.launch(ctx, layout, workers)
	q.latest.Store(a)
	defer end()
	for {
		var batch *vector.Batch
		if batch, err = result.Next(a.running); err == nil && batch == nil {
			a.stop(errComplete)
			return nil
		}
		if err == nil {
			err = held.add(ctx, batch)
		}
		if err != nil {
			a.stop(err)
			return err
		}
	}
}

// profiles waits for the instances of a query that has run, and returns what they did.
func (q *query) profiles(ctx context.Context) (map[int32][]*plan.Profile, error) {
	a := q.latest.Load()
	select {
	case <-a.settled:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.profiles, nil
}
