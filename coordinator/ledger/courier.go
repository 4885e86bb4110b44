package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
)

const (
	// linger is how long verdicts gather while no reader waits for them. Each delivery
	// costs the region a sync, which a lone writer's next statement would queue behind.
	linger = 10 * time.Millisecond
	// idleInterval is the time between looks at a floor or a horizon that is held back.
	idleInterval = 500 * time.Millisecond
	// maxBatch bounds the commits of one delivery, and the rollbacks that are kept for
	// one. The floor sweeps what further ones staged.
	maxBatch = 2048
)

// afterFailure spaces the tries of a delivery.
var afterFailure = sleep.Backoff{First: 10 * time.Millisecond, Longest: time.Second}

// ErrNoRegion tells the ledger that a region has been deleted.
var ErrNoRegion = errors.New("the region no longer exists")

// A courier brings one region its verdicts. It lives while the region is owed anything.
type courier struct {
	region        plan.RegionID
	news, urgency chan struct{} // each holds one token

	// Guarded by Ledger.mu.
	rollbacks []plan.StatementID
	// ended is the highest statement that may have staged here. A piece of it may come
	// after its verdict, so the floor has to pass it.
	ended plan.StatementID
	// told are the last verdicts taken.
	told     cluster.Verdicts
	failure  error
	progress signal
}

func (c *courier) hurry() { sleep.Wake(c.urgency) }

func (c *courier) expect(statement plan.StatementID) {
	c.ended = max(c.ended, statement)
	sleep.Wake(c.news)
}

func (c *courier) rollBack(statement plan.StatementID) {
	if len(c.rollbacks) < maxBatch {
		c.rollbacks = append(c.rollbacks, statement)
	}
	c.expect(statement)
}

// courier returns the region's, which it starts if need be. l.mu is held.
func (l *Ledger) courier(region plan.RegionID) *courier {
	c := l.couriers[region]
	if c == nil {
		c = &courier{region: region, news: make(chan struct{}, 1), urgency: make(chan struct{}, 1)}
		if !l.closing {
			l.couriers[region] = c
			l.running.Go(func() { l.serve(c) })
		}
	}
	return c
}

// Resume has regions hear the commits that an earlier run left undelivered, and then
// drop what else it staged.
func (l *Ledger) Resume(regions ...plan.RegionID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, region := range regions {
		l.courier(region).expect("")
	}
}

// undelivered returns the commits that a region is not known to have taken. l.mu is held.
func (l *Ledger) undelivered(region plan.RegionID, state *catalog.State) []cluster.Verdict {
	return state.Undelivered(region, l.delivered[region])
}

// Await returns the commit that a replica of region must have applied before a table is
// read there as of at, and has that delivered without delay. The table may be AllTables.
func (l *Ledger) Await(region plan.RegionID, table plan.TableID, at plan.Commit) plan.Commit {
	state := l.state()
	at = min(at, state.Reached(region))
	if state.Table(table) != nil { // its readers need not wait for the writers of others
		usage := state.Usage(table)
		at = min(at, max(usage.Changed, usage.Rewritten))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if at > l.delivered[region] {
		l.courier(region).hurry()
	}
	return at
}

func (l *Ledger) serve(c *courier) {
	timer := time.NewTimer(idleInterval)
	defer timer.Stop()
	rest := func(d time.Duration, news <-chan struct{}) (woken bool) {
		timer.Reset(d)
		select {
		case <-news:
			return true
		case <-c.urgency:
		case <-timer.C:
		case <-l.alive.Done():
		}
		return false
	}
	for failures := 0; l.alive.Err() == nil; {
		if failures > 0 {
			rest(afterFailure.Pause(failures-1), nil)
		} else if rest(idleInterval, c.news) {
			rest(linger, nil)
		}
		err := l.deliver(c)
		if l.retire(c, err) {
			return
		}
		if failures++; err == nil {
			failures = 0
		}
	}
}

// deliver tells the region all that it is owed now.
func (l *Ledger) deliver(c *courier) error {
	for {
		// Without a start there is no floor, and on a full disk none can be counted. The
		// commits must go all the same, as readers wait for them.
		failure := l.ensureStart(l.alive)
		verdicts, through, more := l.compose(c)
		if verdicts == nil {
			return failure
		}
		if err := l.config.Decide(l.alive, verdicts); err != nil {
			return err
		}
		step.Reach("commit.delivered")
		l.config.Catalog.Delivered(c.region, through)
		l.mu.Lock()
		l.delivered[c.region] = through
		c.rollbacks = slices.Delete(c.rollbacks, 0, len(verdicts.Rollbacks))
		c.told = cluster.Verdicts{Floor: verdicts.Floor, Horizon: verdicts.Horizon, Held: verdicts.Held}
		c.progress.send()
		l.mu.Unlock()
		if !more {
			return failure
		}
	}
}

// compose returns the region's next verdicts, or nil if they would tell it nothing. With
// them it has every commit up to through; more says that later ones did not fit.
func (l *Ledger) compose(c *courier) (verdicts *cluster.Verdicts, through plan.Commit, more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// A write ends, under l.mu, only after the catalog has its commit. So every statement below
	// this floor that committed is among those read next, or was delivered before.
	verdicts = &cluster.Verdicts{Region: c.region, Rollbacks: slices.Clone(c.rollbacks)}
	if l.start != 0 {
		verdicts.Floor = l.floor()
	}
	state := l.state()
	verdicts.Commits, through = l.undelivered(c.region, state), state.Reached(c.region)
	if more = len(verdicts.Commits) > maxBatch; more {
		for _, later := range verdicts.Commits[maxBatch:] {
			if later.Statement != "" {
				verdicts.Floor = min(verdicts.Floor, later.Statement)
			}
		}
		verdicts.Commits = verdicts.Commits[:maxBatch]
		through = verdicts.Commits[maxBatch-1].Commit
	}
	verdicts.Horizon, verdicts.Held = l.horizon(state, through)

	sweeps := c.told.Floor <= c.ended && verdicts.Floor > c.told.Floor
	frees := verdicts.Horizon != c.told.Horizon || !maps.Equal(verdicts.Held, c.told.Held)
	if len(verdicts.Commits)+len(verdicts.Rollbacks) == 0 && !sweeps && !frees {
		return nil, through, false
	}
	return verdicts, through, more
}

// retire notes how a delivery went, and ends the courier if it has no more to do.
func (l *Ledger) retire(c *courier, err error) (retired bool) {
	gone := errors.Is(err, ErrNoRegion)
	if gone {
		l.config.Catalog.Delivered(c.region, l.state().Commit())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case gone || l.closing:
	case err != nil && c.failure == nil:
		l.config.Log.Warn("a region takes no verdicts", "region", c.region, "cause", err)
	case err == nil && c.failure != nil:
		l.config.Log.Info("a region takes verdicts again", "region", c.region)
	}
	c.failure = err
	state := l.state()
	owed := len(c.rollbacks)+len(l.undelivered(c.region, state)) > 0
	settled := !owed && c.told.Floor > c.ended && len(c.told.Held) == 0 && c.told.Horizon == state.Reached(c.region)
	if retired = gone || settled || l.closing && (err != nil || !owed); retired {
		delete(l.couriers, c.region)
		c.progress.send()
	} else if l.closing {
		c.hurry()
	}
	return retired
}

// awaitRoom waits, for a time, until region is not too far behind.
func (l *Ledger) awaitRoom(ctx context.Context, region plan.RegionID) error {
	var patience <-chan time.Time
	for {
		l.mu.Lock()
		if !l.isBehind(region) {
			l.mu.Unlock()
			return nil
		}
		c := l.courier(region)
		c.expect("")
		progress, failure := c.progress.next(), c.failure
		l.mu.Unlock()
		if patience == nil {
			patience = time.After(l.config.Patience)
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-patience:
			refusal := sqlerr.New(sqlerr.InsufficientResources, "region %d takes no more writes until it has applied the %d that it is behind", region, l.config.MaxUndelivered)
			if failure != nil {
				return refusal.WithHint("It last answered: %v.", failure)
			}
			return refusal
		}
	}
}

func (l *Ledger) isBehind(region plan.RegionID) bool {
	state, limit := l.state(), l.config.MaxUndelivered
	return state.Reached(region)-l.delivered[region] >= plan.Commit(limit) && len(l.undelivered(region, state)) >= limit
}
