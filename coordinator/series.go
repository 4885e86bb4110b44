package coordinator

import (
	"context"
	"math/rand/v2"

	"github.com/querndb/quern/coordinator/continuous"
	"github.com/querndb/quern/coordinator/retention"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

// startSeries sets up retention and continuous queries.
func (c *Coordinator) startSeries() {
	c.sweeper = retention.New(c, c.config.Clock, c.config.Log)
	c.offer(c.sweeper.Procedure())
	c.chore(c.sweeper.Run)
	c.continuous = continuous.New(c, c.config.Clock, c.config.Log)
	c.offer(c.continuous.Procedures()...)
	c.chore(c.continuous.Run)
}

// DeleteExpired deletes the rows of some tables that are past their retention.
func (c *Coordinator) DeleteExpired(ctx context.Context, tables ...plan.TableID) error {
	return c.sweeper.Sweep(ctx, tables...)
}

// ExecuteCQ has any worker carry out a run, and waits until it is done or the worker is lost.
func (c *Coordinator) ExecuteCQ(ctx context.Context, run cluster.ContinuousRun) error {
	workers, err := c.members.available(ctx, true)
	if err != nil {
		return err
	}
	w := workers[rand.IntN(len(workers))]
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.alive, func() { cancel(context.Cause(w.alive)) })()
	return w.ExecuteCQ(ctx, run)
}
