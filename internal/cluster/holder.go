package cluster

import (
	"context"

	"github.com/querndb/quern/internal/plan"
)

// A Holder is a worker's node directory, with the replicas and containers in it.
type Holder interface {
	Regions
	Schemas
	// Enroll opens the directory as one of the named cluster's, and returns its node. A
	// new directory becomes the node offered; if that is 0, it stays new and 0 is returned.
	// A directory of another cluster fails with sqlerr.ForeignDirectory.
	Enroll(ctx context.Context, cluster string, offer NodeID) (NodeID, error)
	// Containers lists the node's containers, in order of id.
	Containers(ctx context.Context) ([]ContainerState, error)
	// Scrub verifies every container now, and repairs what it can from other replicas.
	Scrub(ctx context.Context) (Scrubbed, error)
}

// ContainerState describes one node's copy of a container.
type ContainerState struct {
	ID int64
	// Region is 0 for a container that belongs to no table.
	Region plan.RegionID
	// State is one of Ozone's, such as closed or unhealthy.
	State         string
	Blocks, Bytes int64
}

// Scrubbed counts the containers that a scrub read, found damaged, and repaired.
type Scrubbed struct{ Checked, Damaged, Repaired int64 }
