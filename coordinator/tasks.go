package coordinator

// This file is what the features that are built on native tables may ask of the coordinator,
// besides Execute. Each is a package of its own, with an interface of the methods that it
// needs; features.go starts them.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

// Catalog is for reading, and for records. An edit that may drop or clear a native table
// must go through Commit.
func (c *Coordinator) Catalog() *catalog.Catalog { return c.catalog }

// Ledger has the tables' locks, the holds on their history, and news of commits.
func (c *Coordinator) Ledger() *ledger.Ledger { return c.ledger }

// Regions returns those for a new table of a schema, and makes them if it is the first.
func (c *Coordinator) Regions(ctx context.Context, schema string) ([]plan.RegionID, error) {
	return c.regions.Ensure(ctx, schema)
}

// ReserveRegions is Regions for a schema that is not yet in the catalog. They are deleted
// if it still is not on release.
func (c *Coordinator) ReserveRegions(ctx context.Context, schema string) (_ []plan.RegionID, release func(), err error) {
	return c.regions.Reserve(ctx, schema)
}

// Bind parses and binds one statement with a role's rights, for the caller to run its plan.
func (c *Coordinator) Bind(ctx context.Context, options task.Options, sql string, parameters ...planner.Parameter) (planner.Command, error) {
	session, err := c.taskSession(options)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	statement, err := session.Prepare(ctx, sql, parameters...)
	if err != nil {
		return nil, err
	}
	return statement.command, nil
}

// RunSQL runs one statement with a role's rights, and returns its command tag. receive may
// be nil.
func (c *Coordinator) RunSQL(ctx context.Context, options task.Options, receive task.Receive, sql string, parameters ...planner.Parameter) (tag string, err error) {
	session, err := c.taskSession(options)
	if err != nil {
		return "", err
	}
	defer session.Close()
	statement, err := session.Prepare(ctx, sql, parameters...)
	if err != nil {
		return "", err
	}
	return statement.Run(ctx, emitTo(receive))
}

// Query runs a plan that changes nothing.
func (c *Coordinator) Query(ctx context.Context, query task.Query, receive task.Receive) error {
	return c.runTask(ctx, query, func(ctx context.Context, s *Statement) error {
		rows, err := s.selectRows(ctx, query.Plan, emitTo(receive))
		s.query.record.rows.Store(rows)
		return err
	})
}

// Copy runs a plan whose root is a plan.Write, publishes the files, and counts their rows.
func (c *Coordinator) Copy(ctx context.Context, query task.Query) (rows int64, err error) {
	err = c.runTask(ctx, query, func(ctx context.Context, s *Statement) error {
		w, err := s.copyTo(ctx, &planner.Copy{Plan: query.Plan, Write: query.Plan.Root.Op.(*plan.Write)})
		if err != nil {
			return err
		}
		rows = s.query.record.rows.Load()
		return w.publish(ctx)
	})
	return rows, err
}

// Stage runs a plan whose result is the rows of its plan.Modify nodes, of which it may have
// several under a Union. Nothing shows until the write is given to Commit; otherwise it must
// be given to Ledger.Rollback. The caller first locks the tables from which it deletes.
func (c *Coordinator) Stage(ctx context.Context, query task.Query) (w *ledger.Write, err error) {
	err = c.runTask(ctx, query, func(ctx context.Context, s *Statement) (err error) {
		if w, err = s.query.stage(ctx, query.Plan); err == nil {
			inserted, deleted := w.Rows()
			s.query.record.rows.Store(max(inserted, deleted))
		}
		return err
	})
	return w, err
}

// Commit makes an edit of the catalog, which may be nil, and any number of writes durable
// and visible at once, as Ledger.Commit describes. It returns the last of their numbers.
func (c *Coordinator) Commit(ctx context.Context, edit catalog.Edit, writes ...*ledger.Write) (_ plan.Commit, err error) {
	span, start, before := telemetry.StartStep(ctx, "commit"), time.Now(), c.catalog.State()
	defer func() { span.End(err) }()
	receipt, err := c.ledger.Commit(ctx, edit, writes...)
	if err != nil {
		return 0, err
	}
	c.journal.metrics.countCommit(writes, time.Since(start))
	c.followCommit(before, receipt, edit != nil, writes)
	return receipt.Commit, nil
}

// Survey describes some tables in a region, or with none all, as of every commit that was
// made before the call.
func (c *Coordinator) Survey(ctx context.Context, region plan.RegionID, tables ...plan.TableID) (states []cluster.TableState, err error) {
	// A survey of all tables that finds none does not say how far the replica has come.
	named := tables
	if len(tables) == 0 {
		named = []plan.TableID{ledger.AllTables}
	}
	var await plan.Commit
	for _, table := range named {
		await = max(await, c.ledger.Await(region, table, c.catalog.State().Commit()))
	}
	err = c.askRegion(ctx, region, func(ctx context.Context, replica cluster.Regions) (err error) {
		switch states, err = replica.Survey(ctx, region, named...); {
		case err != nil:
		case slices.ContainsFunc(states, func(state cluster.TableState) bool { return state.Applied < await }):
			err = sqlerr.New(sqlerr.ConnectionFailure, "region %d has yet to apply commit %d", region, await)
		case len(tables) == 0:
			states, err = replica.Survey(ctx, region)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return states, nil
}

// taskSession returns a session that must be closed.
func (c *Coordinator) taskSession(options task.Options) (*Session, error) {
	user, err := c.catalog.Policy().UserOf(cmp.Or(options.Role, access.Admin))
	if err != nil {
		return nil, err
	}
	s := c.NewSessionAs(user)
	s.unthrottled = true
	s.settings.worker.Background, s.settings.resultHold, s.settings.idleTimeout = options.Background, holdAll, 0
	for name, value := range options.Settings {
		if err := s.Configure(name, value); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func (c *Coordinator) runTask(ctx context.Context, query task.Query, body func(context.Context, *Statement) error) error {
	session, err := c.taskSession(query.Options)
	if err != nil {
		return err
	}
	defer session.Close()
	s := session.newStatement(ctx, query.Label)
	s.query.settings.rewrites = s.query.settings.rewrites && !query.Verbatim
	if !query.Now.IsZero() {
		s.query.env.Now = query.Now.UnixMicro()
	}
	return s.guard(ctx, func(ctx context.Context) error {
		return s.recorded(ctx, func(ctx context.Context, r *record) error {
			defer s.query.unpin()
			r.routine = query.Routine
			return body(ctx, s)
		})
	})
}

func emitTo(receive task.Receive) Emit {
	return func(_ context.Context, b *vector.Batch) error {
		if receive == nil {
			return nil
		}
		return receive(b)
	}
}
