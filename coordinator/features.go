package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/querndb/quern/coordinator/backup"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/loads"
	"github.com/querndb/quern/coordinator/pipes"
	"github.com/querndb/quern/coordinator/quotas"
	"github.com/querndb/quern/coordinator/regions"
	"github.com/querndb/quern/coordinator/upkeep"
	"github.com/querndb/quern/coordinator/views"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// lastVerdictsGrace is how long Close waits for the regions to hear of the last commits.
	lastVerdictsGrace = time.Second
	// lastFlushesGrace is how long it waits, before that, for the flushes that are due.
	lastFlushesGrace = 2 * time.Second
	// expiryInterval is the time between looks for history that has been kept too long.
	expiryInterval = 5 * time.Second
)

var keepLimits = ledger.KeepLimits{Age: 7 * 24 * time.Hour, Bytes: 64 << 20}

// startFeatures sets up all that is built on native tables. A feature offers its procedures
// and launches its chores here, and lists its tables in systemTables.
func (c *Coordinator) startFeatures() {
	c.ledger = ledger.New(ledger.Config{Catalog: c.catalog, Decide: c.decide, Patience: c.config.WorkerWait, Log: c.config.Log})
	c.statistics = newStatistics(c)
	c.startSchemas()
	c.chore(func(context.Context) { c.ledger.Resume(c.dataRegions()...) })
	c.chore(c.expireKeeps)

	c.quotas = quotas.New(c.catalog, time.Now)
	c.offer(c.quotas.Procedures()...)
	c.offer(c.moveTriggerProcedure())
	c.chore(c.keepTriggers)

	c.keeper = upkeep.New(c, c.config.Upkeep, c.config.Log)
	c.offer(c.keeper.Procedures()...)
	written := c.catalog.State().ReachedRegions()
	c.chore(func(ctx context.Context) { c.keeper.Run(ctx, written) })
	outside := loads.New(c)
	c.offer(outside.Procedures()...)
	c.chore(func(ctx context.Context) {
		for sleep.For(ctx, loads.IdleLimit/10) {
			if err := outside.Expire(ctx, time.Now()); err != nil && ctx.Err() == nil {
				c.config.Log.Warn("could not review the loads of outside clients", "cause", err)
			}
		}
	})
	c.offer(backup.Procedures(c, c.config.Store)...)
	c.startSeries()
	c.pipes = pipes.New(pipes.Config{Host: c, Files: c.config.Store.Files(), Peers: c.config.Peers, Unload: c.settleFunctions, Log: c.config.Log})
	c.offer(c.pipes.Procedures()...)
	c.chore(c.pipes.Run)

	c.views = views.New(c, c.config.Log)
	c.chore(c.views.Run)
}

// chore runs work on a goroutine of its own, from when native tables are first in use. Close
// ends its context, and waits for it.
func (c *Coordinator) chore(work func(context.Context)) {
	c.busy.Go(func() {
		select {
		case <-c.regions.Awake():
			work(c.alive)
		case <-c.alive.Done():
		}
	})
}

func (c *Coordinator) dataRegions() (ids []plan.RegionID) {
	for _, route := range c.regions.DataRegions() {
		ids = append(ids, route.Region)
	}
	return ids
}

func (c *Coordinator) finishFlushes() {
	ctx, cancel := context.WithTimeout(c.alive, lastFlushesGrace)
	defer cancel()
	if err := c.keeper.Finish(ctx); err != nil {
		c.config.Log.Debug("left a flush for the next start", "cause", err)
	}
}

// askRegion is AtLeader with a limit on each call, since a replica that is frozen would keep
// it from the one that has taken over.
func (c *Coordinator) askRegion(ctx context.Context, region plan.RegionID, ask func(context.Context, cluster.Regions) error) error {
	return c.regions.AtLeader(ctx, region, func(replica cluster.Regions) error {
		call, cancel := context.WithTimeout(ctx, c.config.WorkerTimeout/2)
		defer cancel()
		err := ask(call, replica)
		if err != nil && call.Err() != nil && ctx.Err() == nil {
			return sqlerr.New(sqlerr.ConnectionFailure, "a replica of region %d did not answer in time", region)
		}
		return err
	})
}

func (c *Coordinator) decide(ctx context.Context, verdicts *cluster.Verdicts) error {
	err := c.askRegion(ctx, verdicts.Region, func(ctx context.Context, leader cluster.Regions) error { return leader.Decide(ctx, verdicts) })
	if errors.Is(err, regions.ErrGone) {
		return ledger.ErrNoRegion
	}
	return err
}

// followCommit tells those that keep estimates what a commit did. before is a state from
// before it.
func (c *Coordinator) followCommit(before *catalog.State, receipt ledger.Receipt, edited bool, writes []*ledger.Write) {
	for _, table := range receipt.Cleared {
		c.keeper.Forget(table)
		c.statistics.forget(table.ID)
		c.stopIfDropped(table.ID)
	}
	for _, w := range writes {
		c.keeper.Note(w.Effects)
		c.statistics.note(w.Effects)
	}
	for _, table := range receipt.Altered {
		if old := before.Table(table.ID); old != nil && old.DroppedColumns() != table.DroppedColumns() {
			c.keeper.Review(table)
		}
	}
	if edited {
		now := c.catalog.State()
		for schema := range before.Schemas() {
			if !now.HasSchema(schema) {
				c.regions.Review()
			}
		}
	}
}

func (c *Coordinator) expireKeeps(ctx context.Context) {
	for sleep.For(ctx, expiryInterval) {
		expired, err := c.ledger.Expire(ctx, keepLimits, time.Now())
		if err != nil && ctx.Err() == nil {
			c.config.Log.Warn("could not review the history that is kept of tables", "cause", err)
		}
		for _, k := range expired {
			c.config.Log.Warn("gave up the history of a table, as its reader is too far behind", "table", k.Table, "kind", k.Owner.Kind, "reader", k.Owner.Name)
		}
	}
}
