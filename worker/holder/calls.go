package holder

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/container"
)

// with calls do on the node, once its replicas have started.
func (h *Holder) with(do func(*Node) error) error {
	node, err := h.node()
	if err != nil {
		return err
	}
	return do(node)
}

// unlessEmpty is with, for a call that has nothing to do in a new directory.
func (h *Holder) unlessEmpty(do func(*Node) error) error {
	if err := h.with(do); !errors.Is(err, errEmpty) {
		return err
	}
	return nil
}

// CreateRegion implements cluster.Regions.
func (h *Holder) CreateRegion(ctx context.Context, route cluster.Route) error {
	return h.create(route, func(n *Node) error { return n.CreateRegion(ctx, route) })
}

// CreatePeer implements cluster.Regions.
func (h *Holder) CreatePeer(ctx context.Context, route cluster.Route) error {
	return h.create(route, func(n *Node) error { return n.CreatePeer(ctx, route) })
}

func (h *Holder) create(route cluster.Route, replica func(*Node) error) error {
	return h.with(func(n *Node) error {
		if err := replica(n); err != nil {
			return err
		}
		return h.routes.add(n, route)
	})
}

// DeleteRegion implements cluster.Regions.
func (h *Holder) DeleteRegion(ctx context.Context, region plan.RegionID) error {
	return h.unlessEmpty(func(n *Node) error {
		if err := n.DeleteRegion(ctx, region); err != nil {
			return err
		}
		return h.routes.remove(n, region)
	})
}

// AddPeer implements cluster.Regions.
func (h *Holder) AddPeer(ctx context.Context, region plan.RegionID, node cluster.Node) error {
	return h.with(func(n *Node) error {
		if err := n.AddPeer(ctx, region, node); err != nil {
			return err
		}
		return h.routes.addMember(n, region, node)
	})
}

// RemovePeer implements cluster.Regions.
func (h *Holder) RemovePeer(ctx context.Context, region plan.RegionID, node cluster.NodeID) error {
	return h.with(func(n *Node) error { return n.RemovePeer(ctx, region, node) })
}

// MoveLead implements cluster.Regions.
func (h *Holder) MoveLead(ctx context.Context, region plan.RegionID, to cluster.Node) error {
	return h.with(func(n *Node) error { return n.MoveLead(ctx, region, to) })
}

// Stage implements cluster.Regions.
func (h *Holder) Stage(ctx context.Context, piece *cluster.Piece) error {
	return h.with(func(n *Node) error { return n.Stage(ctx, piece) })
}

// Decide implements cluster.Regions.
func (h *Holder) Decide(ctx context.Context, verdicts *cluster.Verdicts) error {
	return h.with(func(n *Node) error { return n.Decide(ctx, verdicts) })
}

// Inspect implements cluster.Regions.
func (h *Holder) Inspect(ctx context.Context) (replicas []cluster.ReplicaState, err error) {
	err = h.unlessEmpty(func(n *Node) (err error) {
		replicas, err = n.Inspect(ctx)
		return err
	})
	return replicas, err
}

// Survey implements cluster.Regions.
func (h *Holder) Survey(ctx context.Context, region plan.RegionID, tables ...plan.TableID) ([]cluster.TableState, error) {
	node, err := h.node()
	if err != nil {
		return nil, err
	}
	return node.Survey(ctx, region, tables...)
}

// Containers implements cluster.Holder.
func (h *Holder) Containers(context.Context) ([]cluster.ContainerState, error) {
	store, err := h.Claim()
	if err != nil {
		return nil, err
	}
	infos, err := store.DescribeAll()
	states := make([]cluster.ContainerState, len(infos))
	for i, info := range infos {
		states[i] = cluster.ContainerState{ID: info.ID, Region: info.Owner, State: info.State.String(), Blocks: info.Blocks, Bytes: info.Bytes}
	}
	return states, err
}

// Scrub implements cluster.Holder.
func (h *Holder) Scrub(ctx context.Context) (cluster.Scrubbed, error) {
	var report container.Report
	err := h.with(func(*Node) (err error) {
		report, err = h.scrubber.Scrub(ctx)
		return err
	})
	return cluster.Scrubbed{Checked: report.Containers, Damaged: report.Damaged, Repaired: report.Repaired}, err
}

// HandOver has other voters lead the regions that this node leads, as far as they can.
func (h *Holder) HandOver(ctx context.Context) {
	node := h.running.Load()
	if node == nil {
		return
	}
	_, self := h.Identity()
	replicas, _ := node.Inspect(ctx) // an election follows whatever fails here
	var all sync.WaitGroup
	for _, state := range replicas {
		if state.Leader != self {
			continue
		}
		all.Go(func() {
			for _, heir := range h.Others(state.Region) {
				if slices.Contains(state.Voters, heir.ID) && node.MoveLead(ctx, state.Region, heir) == nil {
					return
				}
			}
		})
	}
	all.Wait()
}
