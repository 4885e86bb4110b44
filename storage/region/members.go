package region

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// A learner has caught up once it has all that the leader had a promotionPause earlier.
	promotionPause = 100 * time.Millisecond
	inspectTimeout = 2 * time.Second
)

// AddPeer implements cluster.Regions. Whichever node leads when it has caught up promotes it.
func (h *Host) AddPeer(ctx context.Context, region plan.RegionID, node cluster.Node) error {
	if node.ID <= 0 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "there can be no node %d", node.ID)
	}
	h.routes.learnNode(node)
	r, err := h.leading(ctx, region, anyKind)
	if err != nil {
		return err
	}
	return r.AddLearner(ctx, node.ID)
}

// RemovePeer implements cluster.Regions. It fails with 55006 while the member may have the
// only whole copy of the region.
func (h *Host) RemovePeer(ctx context.Context, region plan.RegionID, node cluster.NodeID) error {
	r, err := h.leading(ctx, region, anyKind)
	if err != nil {
		return err
	}
	if voters, _ := r.Members(); len(voters) > 1 && slices.Contains(voters, node) {
		if err := r.checkSpare(ctx, node, voters); err != nil {
			return err
		}
	}
	return r.Remove(ctx, node)
}

// checkSpare makes sure that a voter which stays has every container, unless the one that
// leaves is lost anyway.
func (r *replica) checkSpare(ctx context.Context, leaving cluster.NodeID, voters []cluster.NodeID) error {
	if err := r.Barrier(ctx); err != nil {
		return err
	}
	index := r.Applied()
	if leaving != r.host.config.Node && r.whole(ctx, r.host.config.Node, index) {
		return nil
	}
	if state, ok := r.ask(ctx, leaving); !ok || state.Broken {
		return nil
	}
	sleep.For(ctx, promotionPause) // for the followers to learn of the last commit
	if slices.ContainsFunc(voters, func(node cluster.NodeID) bool { return node != leaving && r.whole(ctx, node, index) }) {
		return nil
	}
	return sqlerr.New(sqlerr.ObjectInUse, "node %d cannot leave region %d until another replica has all of its data", leaving, r.Region)
}

// MoveLead implements cluster.Regions.
func (h *Host) MoveLead(ctx context.Context, region plan.RegionID, to cluster.Node) error {
	h.routes.learnNode(to)
	r, err := h.leading(ctx, region, anyKind)
	if err != nil {
		return err
	}
	return r.MoveLead(ctx, to.ID)
}

// promoteLearners runs for the replica's life, and sleeps unless it leads learners.
func (r *replica) promoteLearners() {
	for r.ctx.Err() == nil {
		changed := r.Changed()
		if _, learners := r.Members(); len(learners) > 0 && r.Leads() {
			r.watchLearners(learners, changed)
			continue
		}
		select {
		case <-changed:
		case <-r.ctx.Done():
		}
	}
}

// watchLearners returns once the lead or the members have changed.
func (r *replica) watchLearners(learners []cluster.NodeID, changed <-chan struct{}) {
	// A new leader may not itself have applied all that the learners must.
	if r.Barrier(r.ctx) != nil {
		sleep.For(r.ctx, promotionPause)
		return
	}
	for {
		index := r.Applied()
		select {
		case <-time.After(promotionPause):
		case <-changed:
			return
		case <-r.ctx.Done():
			return
		}
		for _, node := range learners {
			if !r.whole(r.ctx, node, index) {
				continue
			}
			if err := r.Promote(r.ctx, node); err != nil {
				slog.Debug("a learner was not promoted", "region", r.Region, "node", node, "error", err)
			}
		}
	}
}

// whole reports whether a node has applied the log up to an index, and has its containers.
func (r *replica) whole(ctx context.Context, node cluster.NodeID, index uint64) bool {
	state, ok := r.ask(ctx, node)
	return ok && state.LogIndex >= index && state.Missing == 0 && !state.Broken
}

// ask returns the state of a node's replica, if it has one and can be reached.
func (r *replica) ask(ctx context.Context, node cluster.NodeID) (state cluster.ReplicaState, ok bool) {
	if node == r.host.config.Node {
		return r.inspect(), true
	}
	return r.host.ask(ctx, node, r.Region)
}

// ask is replica.ask, for another node.
func (h *Host) ask(ctx context.Context, node cluster.NodeID, region plan.RegionID) (state cluster.ReplicaState, ok bool) {
	peer, err := h.dial(h.routes.node(node))
	if err != nil {
		return state, false
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	states, err := peer.Inspect(ctx)
	i := slices.IndexFunc(states, func(s cluster.ReplicaState) bool { return s.Region == region })
	if err != nil || i < 0 {
		return state, false
	}
	return states[i], true
}
