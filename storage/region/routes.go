package region

import (
	"context"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// routes is what a node has been told of where regions are. The zero value knows nothing.
type routes struct {
	mu      sync.RWMutex
	version int64
	// complete says that the coordinator has listed every region.
	complete bool
	regions  map[plan.RegionID][]cluster.NodeID
	// nodes outlives the routes that named them, since a learner may be in none.
	nodes map[cluster.NodeID]cluster.Node
	// leaders has the node that last took a piece for each region.
	leaders map[plan.RegionID]cluster.NodeID
}

// SetRoutes implements cluster.Regions. A version below one seen before fails with 55000.
func (h *Host) SetRoutes(_ context.Context, version int64, routes []cluster.Route) error {
	r := &h.routes
	r.mu.Lock()
	defer r.mu.Unlock()
	if version < r.version {
		return sqlerr.New(sqlerr.WrongState, "the routes are of version %d, and node %d has seen %d", version, h.config.Node, r.version)
	}
	r.version, r.complete = version, true
	clear(r.regions)
	clear(r.leaders)
	for _, route := range routes {
		r.add(route)
	}
	return nil
}

func (r *routes) learn(route cluster.Route) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(route)
}

func (r *routes) add(route cluster.Route) {
	if r.regions == nil {
		r.regions, r.leaders = map[plan.RegionID][]cluster.NodeID{}, map[plan.RegionID]cluster.NodeID{}
	}
	r.regions[route.Region] = nil
	for _, node := range route.Replicas {
		r.regions[route.Region] = append(r.regions[route.Region], node.ID)
		r.addNode(node)
	}
}

func (r *routes) learnNode(node cluster.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addNode(node)
}

// addNode keeps the addresses that it has if the node comes with none, as it does from a
// coordinator that has restarted and not yet heard from it.
func (r *routes) addNode(node cluster.Node) {
	if r.nodes == nil {
		r.nodes = map[cluster.NodeID]cluster.Node{}
	}
	if node != (cluster.Node{ID: node.ID}) {
		r.nodes[node.ID] = node
	}
}

// node returns a node, with no addresses if they are not known.
func (r *routes) node(id cluster.NodeID) cluster.Node {
	r.mu.RLock()
	defer r.mu.RUnlock()
	node := r.nodes[id]
	node.ID = id
	return node
}

// replicas returns a region's nodes, the likeliest leader first. One may come twice.
func (r *routes) replicas(region plan.RegionID) []cluster.NodeID {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return append([]cluster.NodeID{r.leaders[region]}, r.regions[region]...)
}

// knows reports whether the node has heard where a region is.
func (r *routes) knows(region plan.RegionID) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.regions[region]) > 0
}

func (r *routes) noteLeader(region plan.RegionID, node cluster.NodeID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.regions[region]; known {
		r.leaders[region] = node
	}
}

// excludes reports whether the coordinator has said that a node is no replica of a region.
func (r *routes) excludes(region plan.RegionID, node cluster.NodeID) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.complete && !slices.Contains(r.regions[region], node)
}

// others returns the other nodes that have a replica of a region, the likeliest leader first.
func (h *Host) others(region plan.RegionID) []cluster.Node {
	ids := h.routes.replicas(region)
	h.mu.RLock()
	r := h.replicas[region]
	h.mu.RUnlock()
	if r != nil {
		voters, _ := r.Members()
		ids = slices.Concat([]cluster.NodeID{r.Leader()}, ids, voters)
	}
	var nodes []cluster.Node
	for i, id := range ids {
		if id != 0 && id != h.config.Node && !slices.Contains(ids[:i], id) {
			nodes = append(nodes, h.routes.node(id))
		}
	}
	return nodes
}

// ContainerPeers returns the container addresses of a region's other replicas. It is the
// scrubber's ScrubConfig.Replicas.
func (h *Host) ContainerPeers(region plan.RegionID) []string {
	var addresses []string
	for _, node := range h.others(region) {
		if node.Container != "" {
			addresses = append(addresses, node.Container)
		}
	}
	return addresses
}

// dial returns another node as the holder of replicas.
func (h *Host) dial(node cluster.Node) (cluster.Regions, error) {
	if h.config.Dial == nil || node.DataNode == "" {
		return nil, errNoAddress(node.ID)
	}
	return h.config.Dial(node.DataNode), nil
}

func errNoAddress(node cluster.NodeID) error {
	return sqlerr.New(sqlerr.ConnectionFailure, "the address of node %d is not known", node)
}
