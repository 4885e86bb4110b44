// Package region keeps a node's replicas of regions. It is not an API.
package region

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// Config sets up a Host.
type Config struct {
	// Dir is the folder of the replicas. With "", the host holds none and only submits.
	Dir string
	// Node is this node, and Cluster the id of its cluster.
	Node    cluster.NodeID
	Cluster string
	// Listener takes Raft's connections, and is closed with the host. It is nil when embedded.
	Listener net.Listener
	// ServerTLS and ClientTLS, if set, secure Raft's connections.
	ServerTLS, ClientTLS *tls.Config
	// Dial returns the worker at a Node.DataNode address. It is called for every use.
	Dial func(address string) cluster.Regions
	// MemoryBytes bounds the rows that wait for a flush. The default is 256 MiB.
	MemoryBytes int64
}

// A Host holds the replicas of one node.
type Host struct{ cluster.Regions }

// Open starts the replicas in config.Dir.
func Open(config Config) (*Host, error) { return nil, sqlerr.Unsupported("regions") }

// Close stops the replicas.
func (h *Host) Close() error { return nil }

// Submit stages a piece at its region's leader, wherever that is. It blocks.
func (h *Host) Submit(ctx context.Context, piece *cluster.Piece) error { return h.Stage(ctx, piece) }

// Read returns the runs of a split, or a *wait.Blocked. It never blocks.
func (h *Host) Read(native *plan.Native, split plan.Split) (*View, error) {
	return nil, sqlerr.Unsupported("regions")
}
