package region

import (
	"context"
	"slices"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

var errClosed = sqlerr.New(sqlerr.ConnectionFailure, "the node's regions are closed")

// holds reports whether the node has files of a region, sound or not.
func (h *Host) holds(region plan.RegionID) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.replicas[region] != nil || h.broken[region] != nil
}

// anyKind asks replica for a region of either kind.
const anyKind cluster.RegionKind = 0

// replica returns the node's replica of a region, if that is in working order.
func (h *Host) replica(region plan.RegionID, kind cluster.RegionKind) (*replica, error) {
	h.mu.RLock()
	r, damage := h.replicas[region], h.broken[region]
	h.mu.RUnlock()
	if r != nil {
		damage = r.Err()
	}
	switch {
	case h.ctx.Err() != nil:
		return nil, errClosed
	case damage != nil:
		code := sqlerr.DataCorrupted
		if len(h.others(region)) > 0 || h.config.Dial != nil && !h.routes.knows(region) {
			code = sqlerr.ConnectionFailure
		}
		return nil, sqlerr.New(code, "node %d's replica of region %d is broken: %v", h.config.Node, region, damage)
	case r == nil:
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "node %d has no replica of region %d", h.config.Node, region)
	case kind != anyKind && kind != r.Kind:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "region %d is of kind %d, not %d", region, r.Kind, kind)
	}
	return r, nil
}

// serving is replica for a read: only a voter has been filled.
func (h *Host) serving(region plan.RegionID, kind cluster.RegionKind) (*replica, error) {
	r, err := h.replica(region, kind)
	if err != nil {
		return nil, err
	}
	if voters, _ := r.Members(); !slices.Contains(voters, h.config.Node) || r.Joining() {
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "node %d's replica of region %d has not caught up, or has been removed", h.config.Node, region)
	}
	return r, nil
}

// leading is replica for a call that needs the leader.
func (h *Host) leading(ctx context.Context, region plan.RegionID, kind cluster.RegionKind) (*replica, error) {
	r, err := h.replica(region, kind)
	if err != nil {
		return nil, err
	}
	return r, r.AwaitLead(ctx)
}
