package regions

import (
	"cmp"
	"context"
	"slices"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

func unfit(format string, args ...any) error {
	return sqlerr.New(sqlerr.WrongState, format, args...)
}

func noRegion(id plan.RegionID) error {
	return sqlerr.New(sqlerr.UndefinedObject, "region %d does not exist", id).WithHint("system.regions lists them.")
}

// MoveReplica replaces a region's replica on one node with one on another, and returns
// once the old copy is gone. The move goes on if ctx ends first.
func (m *Manager) MoveReplica(ctx context.Context, id plan.RegionID, from, to cluster.NodeID) error {
	m.prepare(ctx)
	if err := m.change(func(l *layout) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		switch r, w := l.find(id), m.nodes[to]; {
		case r == nil:
			return noRegion(id)
		case r.Leaving == from && r.has(to) && from != to:
			return nil // it was asked for before
		case r.moving():
			return unfit("a replica of region %d is already being moved", id)
		case !r.has(from):
			return unfit("node %d has no replica of region %d", from, id)
		case r.has(to):
			return unfit("node %d already has a replica of region %d", to, id)
		case w == nil || !w.writable() || m.draining(to):
			return unfit("node %d is not running, or takes no replicas", to)
		default:
			r.Joining, r.Leaving = to, from
			return nil
		}
	}); err != nil {
		return err
	}
	m.Review()
	return m.await(ctx, func() (bool, error) {
		r := m.layout.find(id)
		switch {
		case r == nil:
			return false, noRegion(id)
		case !r.has(to) || r.Joining == to && m.nodes[to] == nil:
			return false, unfit("node %d was lost or drained before it had caught up, and node %d keeps region %d", to, from, id)
		case r.Leaving == from || r.has(from):
			return r.Leaving != from, nil
		}
		return !m.stillHolds(from, func(held plan.RegionID) bool { return held == id }), nil
	})
}

// stillHolds reports whether a live node last told of a replica that matches. The caller holds mu.
func (m *Manager) stillHolds(node cluster.NodeID, matches func(plan.RegionID) bool) bool {
	if w := m.nodes[node]; w != nil {
		for id := range w.replicas {
			if matches(id) {
				return true
			}
		}
	}
	return false
}

// MoveLead makes a node the leader of a region, until workers next come or go.
func (m *Manager) MoveLead(ctx context.Context, id plan.RegionID, to cluster.NodeID) error {
	if m.current().find(id) == nil {
		return noRegion(id)
	}
	nodes, err := m.Replicas(ctx, id)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(nodes, func(n cluster.Node) bool { return n.ID == to })
	if i < 0 {
		return unfit("node %d has no running replica of region %d", to, id)
	}
	m.mu.Lock()
	m.unbalanced = false
	m.mu.Unlock()
	if err := m.AtLeader(ctx, id, func(leader cluster.Regions) error { return leader.MoveLead(ctx, id, nodes[i]) }); err != nil {
		return err
	}
	m.Review()
	ctx, cancel := context.WithTimeoutCause(ctx, m.config.Patience, unfit("node %d did not become the leader of region %d", to, id))
	defer cancel()
	return m.await(ctx, func() (bool, error) { return m.leaders[id] == to, nil })
}

// Drain takes every replica off a node, which may be lost, and returns once it has none.
// Where no other node can take one, the region is left with fewer. The drain goes on if
// ctx ends first.
func (m *Manager) Drain(ctx context.Context, node cluster.NodeID) error {
	m.prepare(ctx)
	if err := m.change(func(l *layout) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if node < 1 || node > l.LastNode {
			return sqlerr.New(sqlerr.UndefinedObject, "node %d does not exist", node).WithHint("system.workers and system.regions list them.")
		}
		if !slices.ContainsFunc(m.sorted(), func(w *Worker) bool { return w.node.ID != node && w.writable() && !m.draining(w.node.ID) }) {
			return unfit("no other worker could take the replicas of node %d", node)
		}
		l.Draining[node] = ""
		if w := m.nodes[node]; w != nil {
			l.Draining[node] = w.run
		}
		return nil
	}); err != nil {
		return err
	}
	m.Review()
	return m.await(ctx, func() (bool, error) {
		return m.layout.burdens()[node] == 0 && !m.stillHolds(node, func(id plan.RegionID) bool { return m.layout.find(id) != nil }), nil
	})
}

// A Replica is one member of a region.
type Replica struct {
	cluster.ReplicaState
	Schema string
	Node   cluster.Node
	// Role is leader, follower, joining or leaving; or lost, if its node does not answer.
	Role string
}

// Describe returns every member of every region, as their nodes answer now.
func (m *Manager) Describe(ctx context.Context) (replicas []Replica) {
	if len(m.current().Regions) == 0 {
		return nil
	}
	m.prepare(ctx)
	v := m.observe(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range v.Regions {
		for _, id := range slices.Sorted(slices.Values(r.members())) {
			replica := Replica{Schema: r.Schema, Node: cluster.Node{ID: id}, Role: v.role(r, id)}
			if node := v.nodes[id]; node != nil {
				replica.Node, replica.ReplicaState = node.Node, node.replicas[r.ID]
			}
			if replica.Region, replica.Kind = r.ID, r.Kind; id == r.Joining || id == r.Leaving {
				replica.Problem = cmp.Or(replica.Problem, m.troubles[r.ID])
			}
			replicas = append(replicas, replica)
		}
	}
	return replicas
}

func (v *view) role(r region, id cluster.NodeID) string {
	switch node := v.nodes[id]; {
	case id == r.Joining:
		return "joining"
	case node == nil || !node.holds(r.ID):
		return "lost"
	case node == v.leaders[r.ID]:
		return "leader"
	case id == r.Leaving:
		return "leaving"
	}
	return "follower"
}

// AtEveryNode calls do for every live node at once. A node that is lost meanwhile is no failure.
func (m *Manager) AtEveryNode(ctx context.Context, do func(cluster.Node, cluster.Holder) error) error {
	if m.current().LastNode == 0 {
		return nil
	}
	m.prepare(ctx)
	errs := each(m.live(), func(w *Worker) error { return do(w.node, w.holder) })
	return cmp.Or(context.Cause(ctx), cmp.Or(slices.DeleteFunc(errs, cluster.IsLoss)...))
}
