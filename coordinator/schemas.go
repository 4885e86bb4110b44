package coordinator

import (
	"context"
	"time"

	"github.com/querndb/quern/coordinator/schemas"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
)

// startSchemas must come before any feature that may define something as it starts.
func (c *Coordinator) startSchemas() {
	copies := schemas.New(schemaHost{c}, c.config.Dial != nil, c.config.Log)
	copies.EndAbandoned(c.alive, time.Now())
	c.offer(copies.Procedures()...)
	c.chore(copies.Run)
	c.busy.Go(func() { // a view can be barred while no native table is in use
		for sleep.For(c.alive, schemas.IdleLimit/10) {
			copies.EndAbandoned(c.alive, time.Now().Add(-schemas.IdleLimit))
		}
	})
}

// A schemaHost is a schemas.Host.
type schemaHost struct{ *Coordinator }

func (h schemaHost) SchemaRegion(schema string) plan.RegionID {
	region, _ := h.regions.Of(schema)
	return region
}

func (h schemaHost) DataRegions(schema string) []plan.RegionID {
	_, data := h.regions.Of(schema)
	return data
}

func (h schemaHost) EditSchema(ctx context.Context, region plan.RegionID, step cluster.SchemaStep, edit cluster.SchemaEdit) error {
	return h.askRegion(ctx, region, func(ctx context.Context, leader cluster.Regions) error {
		return leader.(cluster.Holder).EditSchema(ctx, region, step, edit)
	})
}

// ForgetSeries passes over a node that does not answer. Its cache goes by revision, so that
// costs it only memory.
func (h schemaHost) ForgetSeries(ctx context.Context, patterns []string) error {
	return h.regions.AtEveryNode(ctx, func(_ cluster.Node, holder cluster.Holder) error {
		ctx, cancel := context.WithTimeout(ctx, h.config.WorkerTimeout/2)
		defer cancel()
		if err := holder.ForgetSeries(ctx, patterns); ctx.Err() == nil {
			return err
		}
		return nil
	})
}
