package coordinator

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/regions"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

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
