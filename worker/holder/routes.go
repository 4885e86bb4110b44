package holder

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// A routeTable is what a node knows of where regions are. The zero value knows nothing.
type routeTable struct {
	mu      sync.Mutex
	version int64
	// given came with SetRoutes. made are of the replicas created here that it has not yet
	// named: those of a schema's first moments, and those of outside clients.
	given, made map[plan.RegionID]cluster.Route
	edits       int64
}

// edit makes a change, and gives the result to node, which may be nil.
func (t *routeTable) edit(node *Node, change func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.given == nil {
		t.given, t.made = map[plan.RegionID]cluster.Route{}, map[plan.RegionID]cluster.Route{}
	}
	if err := change(); err != nil || node == nil {
		return err
	}
	t.edits++
	return node.SetRoutes(context.Background(), t.edits, t.all())
}

func (t *routeTable) all() []cluster.Route {
	routes := slices.AppendSeq(slices.Collect(maps.Values(t.given)), maps.Values(t.made))
	slices.SortFunc(routes, func(a, b cluster.Route) int { return int(a.Region) - int(b.Region) })
	return routes
}

func (t *routeTable) add(node *Node, route cluster.Route) error {
	return t.edit(node, func() error {
		if _, given := t.given[route.Region]; !given {
			t.made[route.Region] = route
		}
		return nil
	})
}

func (t *routeTable) addMember(node *Node, region plan.RegionID, member cluster.Node) error {
	return t.edit(node, func() error {
		if route, made := t.made[region]; made && !slices.Contains(route.Replicas, member) {
			route.Replicas = append(slices.Clip(route.Replicas), member)
			t.made[region] = route
		}
		return nil
	})
}

func (t *routeTable) remove(node *Node, region plan.RegionID) error {
	return t.edit(node, func() error {
		delete(t.made, region)
		return nil
	})
}

// SetRoutes implements cluster.Regions. An earlier version fails with sqlerr.StaleRoutes.
func (h *Holder) SetRoutes(_ context.Context, version int64, routes []cluster.Route) error {
	// Under opening, the routes cannot pass a host that is starting.
	h.opening.Lock()
	defer h.opening.Unlock()
	t := &h.routes
	return t.edit(h.running.Load(), func() error {
		if version < t.version {
			return sqlerr.New(sqlerr.StaleRoutes, "the routes are as of %d, and the worker has those of %d", version, t.version)
		}
		t.version = version
		clear(t.given)
		for _, route := range routes {
			t.given[route.Region] = route
			delete(t.made, route.Region)
		}
		return nil
	})
}

// DoubtRoutes makes the version of the routes 0, which asks the coordinator for them
// again. They stay in use until then.
func (h *Holder) DoubtRoutes() {
	h.routes.mu.Lock()
	defer h.routes.mu.Unlock()
	h.routes.version = 0
}

// RoutesVersion returns the version last given to SetRoutes.
func (h *Holder) RoutesVersion() int64 {
	h.routes.mu.Lock()
	defer h.routes.mu.Unlock()
	return h.routes.version
}

// Route returns where a region is. It has no replicas if that is not known.
func (h *Holder) Route(region plan.RegionID) cluster.Route {
	h.routes.mu.Lock()
	defer h.routes.mu.Unlock()
	if route, given := h.routes.given[region]; given {
		return route
	}
	return h.routes.made[region]
}

// Others returns the other live replicas of a region, the likely leader first.
func (h *Holder) Others(region plan.RegionID) []cluster.Node {
	_, self := h.Identity()
	return slices.DeleteFunc(slices.Clone(h.Route(region).Replicas), func(n cluster.Node) bool { return n.ID == self || n.DataNode == "" })
}
