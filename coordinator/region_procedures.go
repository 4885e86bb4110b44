package coordinator

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

func (c *Coordinator) regionProcedures() []procedure.Procedure {
	// change describes a procedure that takes ids and returns nothing.
	change := func(name string, do func(context.Context, []types.Value) error, ids ...string) procedure.Procedure {
		return procedure.Procedure{
			Name: name, Parameters: catalog.Fields(types.Int32, ids...), Required: len(ids),
			Run: procedure.NoRows(func(ctx context.Context, call procedure.Call) error { return do(ctx, call.Args) }),
		}
	}
	return []procedure.Procedure{
		change("move_replica", func(ctx context.Context, ids []types.Value) error {
			return c.regions.MoveReplica(ctx, plan.RegionID(ids[0].Int()), cluster.NodeID(ids[1].Int()), cluster.NodeID(ids[2].Int()))
		}, "region", "from_node", "to_node"),
		change("move_leader", func(ctx context.Context, ids []types.Value) error {
			return c.regions.MoveLead(ctx, plan.RegionID(ids[0].Int()), cluster.NodeID(ids[1].Int()))
		}, "region", "to_node"),
		change("drain_worker", func(ctx context.Context, ids []types.Value) error {
			return c.regions.Drain(ctx, cluster.NodeID(ids[0].Int()))
		}, "node"),
		{Name: "scrub", Results: slices.Concat(catalog.Fields(types.Int32, "node"), catalog.Fields(types.Int64, "checked", "damaged", "repaired")), Run: c.scrub},
	}
}

func (c *Coordinator) scrub(ctx context.Context, _ procedure.Call) (rows [][]types.Value, err error) {
	var mu sync.Mutex
	err = c.regions.AtEveryNode(ctx, func(node cluster.Node, holder cluster.Holder) error {
		s, err := holder.Scrub(ctx)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		rows = append(rows, []types.Value{types.IntValue(int64(node.ID)), types.IntValue(s.Checked), types.IntValue(s.Damaged), types.IntValue(s.Repaired)})
		return nil
	})
	slices.SortFunc(rows, func(a, b []types.Value) int { return cmp.Compare(a[0].Int(), b[0].Int()) })
	return rows, err
}
