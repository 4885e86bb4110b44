package raftgroup

import (
	"context"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
)

// Members returns the members, in order, as the end of this replica's log has them.
func (g *Group) Members() (voters, learners []cluster.NodeID) {
	return membersOf(g.raft.GetConfiguration().Configuration())
}

func membersOf(configuration raft.Configuration) (voters, learners []cluster.NodeID) {
	for _, server := range configuration.Servers {
		if server.Suffrage == raft.Voter {
			voters = append(voters, nodeOf(server.ID))
		} else {
			learners = append(learners, nodeOf(server.ID))
		}
	}
	slices.Sort(voters)
	slices.Sort(learners)
	return voters, learners
}

func configurationOf[N ~int32](voters, learners []N) (configuration raft.Configuration) {
	for _, node := range voters {
		configuration.Servers = append(configuration.Servers, serverOf(cluster.NodeID(node), raft.Voter))
	}
	for _, node := range learners {
		configuration.Servers = append(configuration.Servers, serverOf(cluster.NodeID(node), raft.Nonvoter))
	}
	return configuration
}

// Alone reports whether this replica is the only voter.
func (g *Group) Alone() bool {
	voters, _ := g.Members()
	return len(voters) == 1 && voters[0] == g.node && !g.Joining()
}

// AddLearner has the leader send its log to a node. A member stays as it is.
func (g *Group) AddLearner(ctx context.Context, node cluster.NodeID) error {
	if voters, learners := g.Members(); slices.Contains(append(voters, learners...), node) {
		return g.AwaitLead(ctx)
	}
	server := serverOf(node, raft.Nonvoter)
	return g.changeMembers(ctx, func() (raft.Future, error) {
		return g.raft.AddNonvoter(server.ID, server.Address, 0, requestTimeout), nil
	})
}

// Promote gives a learner a vote.
func (g *Group) Promote(ctx context.Context, node cluster.NodeID) error {
	server := serverOf(node, raft.Voter)
	return g.changeMembers(ctx, func() (raft.Future, error) {
		if _, learners := g.Members(); !slices.Contains(learners, node) {
			return nil, sqlerr.New(sqlerr.WrongState, "node %d is not a learner of region %d", node, g.Region)
		}
		return g.raft.AddVoter(server.ID, server.Address, 0, requestTimeout), nil
	})
}

// Remove drops a member, which may be the leader itself.
func (g *Group) Remove(ctx context.Context, node cluster.NodeID) error {
	return g.changeMembers(ctx, func() (raft.Future, error) {
		if node == g.node && g.Alone() {
			return nil, sqlerr.New(sqlerr.WrongState, "node %d is the last voter of region %d", node, g.Region)
		}
		return g.raft.RemoveServer(serverOf(node, raft.Voter).ID, 0, requestTimeout), nil
	})
}

// MoveLead hands the lead to a voter.
func (g *Group) MoveLead(ctx context.Context, node cluster.NodeID) error {
	if node == g.node {
		return g.AwaitLead(ctx)
	}
	server := serverOf(node, raft.Voter)
	return g.changeMembers(ctx, func() (raft.Future, error) {
		if voters, _ := g.Members(); !slices.Contains(voters, node) {
			return nil, sqlerr.New(sqlerr.WrongState, "node %d is not a voter of region %d", node, g.Region)
		}
		return g.raft.LeadershipTransferToServer(server.ID, server.Address), nil
	})
}

// changeMembers runs one change at a time, so that what a change checks stays true until
// it is logged. Otherwise a promotion could bring back a learner that was just removed.
func (g *Group) changeMembers(ctx context.Context, change func() (raft.Future, error)) error {
	return g.request(ctx, func() raft.Future {
		g.changing.Lock()
		defer g.changing.Unlock()
		future, err := change()
		if err != nil {
			return outcome{err} // which is no news: a stream of refusals would keep a learner from its vote
		}
		defer g.changed.Notify()
		return outcome{future.Error()}
	})
}

// An outcome is a future that has ended.
type outcome struct{ err error }

func (o outcome) Error() error { return o.err }
