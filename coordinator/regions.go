package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/coordinator/regions"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/step"
	"github.com/querndb/quern/internal/types"
)

func openRegions(config Config, tables *catalog.Catalog) (*regions.Manager, error) {
	store := layoutStore{tables}
	return regions.New(regions.Config{
		Store: store, Needed: store.needed, Newest: func() plan.Commit { return tables.State().Commit() },
		ReplaceAfter: config.ReplaceAfter, Patience: config.WorkerWait, CallTimeout: config.WorkerTimeout,
		Complete: config.OwnWorkers || config.Dial == nil, Lasting: config.DataDir != "", Log: config.Log,
	})
}

// layouts has one record, of where the regions are.
var layouts = catalog.LocalKind[json.RawMessage]("layout")

const layoutName = "regions"

// A layoutStore is the catalog as a regions.Store.
type layoutStore struct{ *catalog.Catalog }

func (s layoutStore) Load() ([]byte, error) {
	layout, _ := layouts.Get(s.State(), layoutName)
	return layout, nil
}

func (s layoutStore) Save(layout []byte, gone []plan.RegionID) error {
	step.Reach("layout.decided")
	defer step.Reach("layout.saved")
	_, err := s.Commit(context.Background(), func(d *catalog.Draft) error {
		layouts.Put(d, layoutName, layout)
		for _, region := range gone {
			d.ForgetRegion(region)
		}
		return nil
	})
	return err
}

// needed also keeps the regions of a table that has outlived the name of its schema.
func (s layoutStore) needed(schema string, data []plan.RegionID) bool {
	state := s.State()
	if state.HasSchema(schema) {
		return true
	}
	for table := range state.Tables() {
		if slices.Contains(table.Regions, data[0]) {
			return true
		}
	}
	return false
}

// idColumn shows 0 as NULL.
func idColumn[T any, N ~int32](name string, get func(*T) N) column[T] {
	return column[T]{types.Field{Name: name, Type: types.Int32}, func(row *T) types.Value {
		if id := get(row); id != 0 {
			return types.IntValue(int64(id))
		}
		return types.Null
	}}
}

var replicaColumns = func() []column[regions.Replica] {
	type row = regions.Replica
	return []column[row]{
		idColumn("region", func(r *row) plan.RegionID { return r.Region }),
		textColumn("schema_name", func(r *row) string { return r.Schema }),
		textColumn("kind", func(r *row) string {
			return map[cluster.RegionKind]string{cluster.DataRegion: "data", cluster.SchemaRegion: "schema"}[r.Kind]
		}),
		idColumn("node", func(r *row) cluster.NodeID { return r.Node.ID }),
		textColumn("datanode", func(r *row) string { return r.Node.DataNode }),
		textColumn("role", func(r *row) string { return r.Role }),
		intColumn("applied_commit", func(r *row) plan.Commit { return r.Applied }),
		intColumn("log_index", func(r *row) int64 { return int64(r.LogIndex) }),
		intColumn("memory_bytes", func(r *row) int64 { return r.MemoryBytes }),
		intColumn("disk_bytes", func(r *row) int64 { return r.DiskBytes }),
		intColumn("missing_containers", func(r *row) int { return r.Missing }),
		textColumn("problem", func(r *row) string { return r.Problem }),
	}
}()

// regionsTable has a row for each replica.
func (c *Coordinator) regionsTable() catalog.Computed {
	return tableOf(replicaColumns, func(ctx context.Context) ([]regions.Replica, error) {
		return c.regions.Describe(ctx), context.Cause(ctx)
	})
}

type containerRow struct {
	node cluster.Node
	cluster.ContainerState
}

var containerColumns = func() []column[containerRow] {
	type row = containerRow
	return []column[row]{
		intColumn("container", func(c *row) int64 { return c.ID }),
		idColumn("region", func(c *row) plan.RegionID { return c.Region }),
		idColumn("node", func(c *row) cluster.NodeID { return c.node.ID }),
		textColumn("datanode", func(c *row) string { return c.node.DataNode }),
		textColumn("state", func(c *row) string { return c.State }),
		intColumn("blocks", func(c *row) int64 { return c.Blocks }),
		intColumn("bytes", func(c *row) int64 { return c.Bytes }),
	}
}()

// containersTable has a row for each copy on a live node.
func (c *Coordinator) containersTable() catalog.Computed {
	return tableOf(containerColumns, func(ctx context.Context) (rows []containerRow, err error) {
		var mu sync.Mutex
		err = c.regions.AtEveryNode(ctx, func(node cluster.Node, holder cluster.Holder) error {
			containers, err := holder.Containers(ctx)
			mu.Lock()
			defer mu.Unlock()
			for _, state := range containers {
				rows = append(rows, containerRow{node, state})
			}
			return err
		})
		slices.SortFunc(rows, func(a, b containerRow) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.node.ID, b.node.ID)) })
		return rows, err
	})
}

func (c *Coordinator) regionProcedures() []procedure.Procedure {
	// change describes a procedure that takes ids and returns nothing.
	change := func(name string, do func(context.Context, []types.Value) error, ids ...string) procedure.Procedure {
		return procedure.Procedure{
			Name: name, Parameters: catalog.Fields(types.Int32, ids...), Required: len(ids),
			Run: func(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
				return nil, do(ctx, call.Args)
			},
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
