// Package region keeps a node's replicas of regions: the state that their Raft logs
// build, the reads of it, and the containers that it names. It is not an API.
package region

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/container"
	"github.com/querndb/quern/storage/durable"
	"github.com/querndb/quern/storage/region/raftgroup"
)

// Config sets up a Host.
type Config struct {
	// Dir is the folder of the replicas. With "", the host holds none and only submits.
	Dir string
	// Disk is this machine's by default.
	Disk durable.Disk
	// Node is this node, and Cluster the id of its cluster.
	Node    cluster.NodeID
	Cluster string
	// Containers holds the segments. The host deletes those that it does not need. If it
	// is nil, pieces with segments are refused.
	Containers *container.Store
	// Deleted, if set, is told of each container that the host has deleted.
	Deleted func(container int64)

	// The next five are nil when embedded.

	// Listener takes Raft's connections, and is closed with the host. If Open fails it is left
	// open, for another try.
	Listener net.Listener
	// ServerTLS and ClientTLS, if set, secure Raft's connections.
	ServerTLS, ClientTLS *tls.Config
	// Dial returns the worker at a Node.DataNode address. It is called for every use.
	Dial  func(address string) cluster.Regions
	Peers container.Peers

	// MemoryBytes bounds the rows that wait for a flush. The default is 256 MiB.
	MemoryBytes int64
	// Patience is how long a read waits for a commit, and a write for a leader or for
	// memory. The default is 10 s.
	Patience time.Duration
	// OrphanAge is how long a container may go unnamed by its region's log before it is
	// deleted. It must be well above the time that a Submit takes. The default is 15 minutes.
	OrphanAge time.Duration
	// Log says when snapshots are taken.
	Log raftgroup.Limits
}

// A Host holds the replicas of one node. It is safe for concurrent use.
type Host struct {
	config  Config
	folder  *raftgroup.Folder
	network *raftgroup.Network
	routes  routes
	pins    *pins
	// decided is notified when a replica may have freed memory.
	decided wait.Signal

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	// managing is held while a replica is made or deleted.
	managing sync.Mutex
	mu       sync.RWMutex
	replicas map[plan.RegionID]*replica
	// broken has the replicas whose files could not be opened, and why.
	broken map[plan.RegionID]error
}

var _ cluster.Regions = (*Host)(nil)

// Open starts the replicas in config.Dir. One whose files are damaged is reported by
// Inspect, and serves nothing; one that a newer release wrote fails the call. Call it
// before anything writes to config.Containers.
func Open(config Config) (*Host, error) {
	if config.Disk == nil {
		config.Disk = durable.OS{}
	}
	config.MemoryBytes = cmp.Or(config.MemoryBytes, 256<<20)
	config.Patience = cmp.Or(config.Patience, 10*time.Second)
	config.OrphanAge = cmp.Or(config.OrphanAge, 15*time.Minute)
	h := &Host{config: config, pins: newPins(config.Containers, config.Deleted), replicas: map[plan.RegionID]*replica{}, broken: map[plan.RegionID]error{}}
	h.ctx, h.stop = context.WithCancel(context.Background())
	h.network = raftgroup.NewNetwork(raftgroup.NetworkConfig{
		Node: config.Node, Cluster: config.Cluster, ServerTLS: config.ServerTLS, ClientTLS: config.ClientTLS,
		Resolve: func(id cluster.NodeID) string { return h.routes.node(id).Raft },
	})
	if err := h.openReplicas(); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	if config.Listener != nil {
		h.network.Serve(config.Listener)
	}
	if config.Containers != nil {
		if config.Listener == nil {
			h.discardLeftovers()
		}
		h.running.Go(func() { h.pins.deleteDoomed(h.ctx, h.needs) })
		h.running.Go(h.sweepOrphans)
	}
	return h, nil
}

func (h *Host) openReplicas() error {
	if h.config.Dir == "" {
		return nil
	}
	folder, regions, err := raftgroup.OpenFolder(h.config.Disk, h.config.Dir, h.config.Log)
	if err != nil {
		return err
	}
	h.folder = folder
	failures := make([]error, len(regions))
	var opening sync.WaitGroup
	for i, region := range regions {
		opening.Go(func() { _, failures[i] = h.openReplica(region) })
	}
	opening.Wait()
	for i, err := range failures {
		if err == nil {
			continue
		}
		// Only damage is a reason to have a replica replaced.
		if code := sqlerr.CodeOf(err); code != sqlerr.DataCorrupted && code != sqlerr.UndefinedFile {
			return err
		}
		slog.Error("a replica is broken", "region", regions[i], "error", err)
		h.mu.Lock()
		h.broken[regions[i]] = err
		h.mu.Unlock()
	}
	return nil
}

// Close stops the replicas. Views stay readable.
func (h *Host) Close() error {
	h.managing.Lock()
	defer h.managing.Unlock()
	if h.ctx.Err() != nil {
		return nil
	}
	h.stop()
	replicas := h.all()
	failures := make([]error, len(replicas))
	var closing sync.WaitGroup
	for i, r := range replicas {
		closing.Go(func() { failures[i] = r.close() })
	}
	closing.Wait()
	h.network.Close()
	h.running.Wait()
	h.pins.deleteNow(h.needs)
	return errors.Join(failures...)
}

func (h *Host) all() []*replica {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Collect(maps.Values(h.replicas))
}

// CreateRegion implements cluster.Regions. The first of the replicas stands for election
// at once, so it is best created last.
func (h *Host) CreateRegion(_ context.Context, route cluster.Route) error {
	var voters []cluster.NodeID
	for _, node := range route.Replicas {
		voters = append(voters, node.ID)
	}
	if !slices.Contains(voters, h.config.Node) || slices.Min(voters) <= 0 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the replicas of region %d must have positive ids and include node %d, and are %v", route.Region, h.config.Node, voters)
	}
	return h.create(route, voters)
}

// CreatePeer implements cluster.Regions.
func (h *Host) CreatePeer(_ context.Context, route cluster.Route) error { return h.create(route, nil) }

func (h *Host) create(route cluster.Route, voters []cluster.NodeID) error {
	if route.Region <= 0 || route.Kind != cluster.DataRegion && route.Kind != cluster.SchemaRegion {
		return sqlerr.New(sqlerr.InvalidParameterValue, "there can be no region %d of kind %d", route.Region, route.Kind)
	}
	if h.folder == nil {
		return sqlerr.New(sqlerr.WrongState, "this worker has no data directory, and so can hold no region")
	}
	h.managing.Lock()
	defer h.managing.Unlock()
	if h.ctx.Err() != nil {
		return errClosed
	}
	h.routes.learn(route)
	if h.holds(route.Region) {
		_, err := h.replica(route.Region, route.Kind)
		return err
	}
	if err := h.folder.Create(raftgroup.Identity{Region: route.Region, Kind: route.Kind, Schema: route.Schema}, voters); err != nil {
		return err
	}
	r, err := h.openReplica(route.Region)
	if err == nil && len(voters) > 1 && voters[0] == h.config.Node {
		r.Campaign()
	}
	return err
}

// DeleteRegion implements cluster.Regions. A container that a view holds goes at its release.
func (h *Host) DeleteRegion(_ context.Context, region plan.RegionID) error {
	h.managing.Lock()
	defer h.managing.Unlock()
	if h.ctx.Err() != nil {
		return errClosed
	}
	if !h.holds(region) {
		return nil
	}
	h.mu.Lock()
	r := h.replicas[region]
	delete(h.replicas, region)
	h.broken[region] = errors.New("it is being deleted")
	h.mu.Unlock()
	if r != nil {
		if err := r.close(); err != nil {
			slog.Warn("a replica did not close cleanly", "region", region, "error", err)
		}
	}
	if err := h.folder.Delete(region); err != nil {
		return err
	}
	h.mu.Lock()
	delete(h.broken, region)
	h.mu.Unlock()
	for _, entry := range h.tableContainers() {
		if entry.Owner == region {
			h.pins.doom(region, entry.ID)
		}
	}
	h.pins.deleteNow(h.needs)
	h.decided.Notify()
	return nil
}
