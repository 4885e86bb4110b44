package retention

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

const (
	// A table is swept this many times in its period, within the bounds on the time between.
	sweepsPerPeriod    = 100
	minPause, maxPause = time.Second, 10 * time.Minute
	// lockPatience is how long a sweep in the background waits for one table before the next.
	lockPatience = 5 * time.Second
)

// A Host is the coordinator.
type Host interface {
	Catalog() *catalog.Catalog
	Ledger() *ledger.Ledger
	Query(context.Context, task.Query, task.Receive) error
	Stage(context.Context, task.Query) (*ledger.Write, error)
	Commit(context.Context, catalog.Edit, ...*ledger.Write) (plan.Commit, error)
}

// A Sweeper deletes expired rows. It is safe for concurrent use.
type Sweeper struct {
	host  Host
	clock task.Clock
	log   *slog.Logger
}

// New returns a sweeper, which does nothing unasked until Run.
func New(host Host, clock task.Clock, log *slog.Logger) *Sweeper { return &Sweeper{host, clock, log} }

// A visit is what the last sweep of a table found.
type visit struct {
	at time.Time
	// No row is older than oldest, for as long as changed is the last commit to the table.
	oldest  int64
	changed plan.Commit
}

// Run sweeps the tables that may have expired rows, until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	var visits map[plan.TableID]visit
	for ctx.Err() == nil {
		state, next := s.host.Catalog().State(), map[plan.TableID]visit{}
		for table, r := range state.Retentions() {
			last, now, usage := visits[table.ID], s.clock.Now(), state.Usage(table.ID)
			pause := time.Duration(min(max(r.Micros/sweepsPerPeriod, minPause.Microseconds()), maxPause.Microseconds())) * time.Microsecond
			mayHaveExpired := usage.Rows > 0 && (usage.Changed != last.changed || last.oldest < r.Cutoff(now))
			if mayHaveExpired && now.Sub(last.at).Abs() >= pause && ctx.Err() == nil {
				var err error
				if last, err = s.sweep(ctx, table.ID, true); err != nil && ctx.Err() == nil {
					s.log.Warn("could not delete the expired rows of a table", "table", table.QualifiedName().String(), "cause", err)
				}
				last.at = now
			}
			next[table.ID] = last
		}
		visits = next
		select {
		case <-s.clock.After(minPause):
		case <-ctx.Done():
		}
	}
}

// Sweep deletes what has expired by now in some tables, which need have no retention.
func (s *Sweeper) Sweep(ctx context.Context, tables ...plan.TableID) error {
	for _, table := range tables {
		if _, err := s.sweep(ctx, table, false); err != nil {
			return err
		}
	}
	return nil
}

// sweep locks a table only once it has seen an expired row.
func (s *Sweeper) sweep(ctx context.Context, id plan.TableID, background bool) (visit, error) {
	var found visit
	expired := false
	err := s.holding(id, func(state *catalog.State, table *catalog.Table, r catalog.Retention) (err error) {
		if found.changed = state.Usage(id).Changed; state.Usage(id).Rows > 0 {
			found.oldest, err = s.oldest(ctx, task.Options{Background: background}, table.Plan().At(state.Commit()), r.Column.ID)
			expired = found.oldest < r.Cutoff(s.clock.Now())
		}
		return err
	})
	if err != nil {
		return visit{}, err
	} else if !expired {
		return found, nil
	}
	waiting := ctx
	if background {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, lockPatience)
		defer cancel()
	}
	lock, err := s.host.Ledger().Acquire(waiting, id)
	if err != nil {
		return visit{}, err
	}
	defer lock.Release()
	return visit{}, s.holding(id, func(state *catalog.State, table *catalog.Table, r catalog.Retention) error {
		return s.deleteExpired(ctx, state, table, r)
	})
}

// holding calls use while a table is held as of a state, unless it has no retention.
func (s *Sweeper) holding(id plan.TableID, use func(*catalog.State, *catalog.Table, catalog.Retention) error) error {
	hold, err := s.host.Ledger().Hold(map[plan.TableID]plan.Commit{id: plan.Latest})
	if err != nil {
		return err
	}
	defer hold.Release()
	table := hold.State.Table(id)
	if r, ok := hold.State.Retention(table); ok {
		return use(hold.State, table, r)
	}
	return nil
}

// oldest returns the least value of a time field, or infinity.
func (s *Sweeper) oldest(ctx context.Context, options task.Options, table *plan.Table, id plan.FieldID) (oldest int64, err error) {
	namer := new(plan.Namer)
	rows := task.Scan(namer, table)
	time := rows.Columns()[task.FieldIndex(table, id)]
	first := plan.New(&plan.TopN{Keys: []plan.SortKey{{Expr: time.Ref()}}, Count: 1}, plan.New(&plan.Project{Out: plan.Pass(time)}, rows))
	query := task.Query{Options: options, Label: fmt.Sprintf("-- look for expired rows in %q", table.Name), Plan: &plan.Query{Root: first, Namer: namer}}
	oldest = types.TimestampInfinity
	err = s.host.Query(ctx, query, func(b *vector.Batch) error {
		if b.Rows > 0 && !b.Columns[0].Value(0).IsNull() {
			oldest = b.Columns[0].Value(0).Int()
		}
		return nil
	})
	return oldest, err
}

// deleteExpired needs the table locked, and held as of state. Since others may wait for the
// lock, it never runs in the background.
func (s *Sweeper) deleteExpired(ctx context.Context, state *catalog.State, table *catalog.Table, r catalog.Retention) error {
	step.Reach("sweep.begun")
	defer step.Reach("sweep.ended")
	cutoff := r.Cutoff(s.clock.Now())
	deletion := task.Delete(table.Plan(), state.Commit(), r.Column.ID, func(time *expr.Expr) *expr.Expr { return task.CompareTime(time, expr.Less, cutoff) })
	write, err := s.host.Stage(ctx, task.Query{Label: fmt.Sprintf("-- delete the expired rows of %q", table.Plan().Name), Plan: deletion})
	if err != nil {
		return err
	}
	defer s.host.Ledger().Rollback(write)
	step.Reach("sweep.staged")
	_, err = s.host.Commit(ctx, func(d *catalog.Draft) error {
		// After a raise, queries may have seen some of these rows again.
		if now, ok := d.Retention(d.Table(table.ID)); !ok || now.Micros > r.Micros {
			return errRaised
		}
		return nil
	}, write)
	if errors.Is(err, errRaised) {
		return nil
	}
	return err
}

var errRaised = sqlerr.New(sqlerr.SerializationFailure, "the retention was raised")
