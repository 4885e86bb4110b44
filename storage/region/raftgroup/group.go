// Package raftgroup runs Raft groups: their logs and snapshots on disk, their shared
// listener and their members. It knows nothing of what they replicate. It is not an API.
package raftgroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
)

const (
	// patience is how long a follower waits for its leader, a leader for a quorum, and a
	// candidate for votes. Raft adds up to as much again at random.
	patience = 600 * time.Millisecond
	// commitPause is the least wait before an idle leader tells followers of a commit.
	commitPause = 50 * time.Millisecond
	// batchEntries bounds the entries that share a sync, or a call to a follower.
	batchEntries = 64
	// requestTimeout bounds a request to Raft, whose outcome is then unknown.
	requestTimeout = 30 * time.Second
	// closeGrace is how long Close waits for the requests under way.
	closeGrace = 2 * time.Second
)

// Identity is what a replica knows of its region from birth.
type Identity struct {
	Region plan.RegionID
	Kind   cluster.RegionKind
	Schema string
}

// A Group is this node's replica of one Raft group.
type Group struct {
	Identity
	node      cluster.NodeID
	folder    *Folder
	log       *slog.Logger
	entries   *logStore
	snapshots *snapshotStore
	fsm       *fsm
	transport *transport
	raft      *raft.Raft

	// started is closed once raft is set.
	started chan struct{}
	grown   chan struct{}
	changed wait.Signal
	running sync.WaitGroup

	// changing is held through a change of members.
	changing sync.Mutex

	// requests counts what waits for Raft. None starts once closing is set.
	mu       sync.Mutex
	closing  bool
	requests sync.WaitGroup
}

// Open starts a replica that Folder.Create has made. A region's only voter comes back with
// its whole log applied, so it can be read at once, even if its disk is too full to write.
func Open(folder *Folder, network *Network, region plan.RegionID, machine func(Identity) Machine) (*Group, error) {
	g := &Group{node: network.config.Node, folder: folder, log: slog.With("region", region), started: make(chan struct{}), grown: make(chan struct{}, 1)}
	var err error
	if g.snapshots, err = openSnapshots(folder, region, g.noteGrowth); err != nil {
		return nil, err
	}
	if g.entries, err = openLog(folder, region, g.snapshots); err != nil {
		return nil, err
	}
	g.Identity = g.entries.identity
	g.fsm = &fsm{machine: machine(g.Identity), snapshots: g.snapshots, log: g.log, progress: g.noteGrowth}
	config := g.raftConfig()
	g.transport = newTransport(network.open(region), config.Logger, g.leadsPeer, g.entries)
	if g.raft, err = raft.NewRaft(config, g.fsm, g.entries, g.entries, g.snapshots, g.transport); err != nil {
		return nil, errors.Join(cmp.Or(g.fsm.err(), err), g.transport.Close(), g.entries.close())
	}
	close(g.started)
	g.running.Go(g.transport.relay)
	if g.Alone() {
		if err := g.fsm.replay(g.entries.all()); err != nil {
			return nil, errors.Join(err, g.Close())
		}
		g.Campaign()
	}
	g.running.Go(g.watchLead)
	g.running.Go(g.compactWhenDue)
	return g, nil
}

func (g *Group) raftConfig() *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = serverOf(g.node, raft.Voter).ID
	config.Logger = newLogger(g.log)
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = patience, patience, patience
	config.CommitTimeout = commitPause
	config.MaxAppendEntries, config.BatchApplyCh = batchEntries, true
	config.ShutdownOnRemove, config.NoLegacyTelemetry = false, true
	// Raft counts only entries, so compactWhenDue decides instead.
	config.SnapshotInterval, config.SnapshotThreshold = 24*time.Hour, math.MaxUint64
	return config
}

// Close stops the replica, and leaves its files.
func (g *Group) Close() error {
	g.mu.Lock()
	g.closing = true
	g.mu.Unlock()
	// Raft never answers a request that is still in its queue at shutdown.
	drained := make(chan struct{})
	go func() {
		g.requests.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(closeGrace):
	}
	stopped := g.raft.Shutdown()
	err := errors.Join(g.transport.Close(), stopped.Error())
	g.running.Wait()
	g.changed.Notify()
	return errors.Join(err, g.entries.close())
}

// Campaign starts an election now. It would unseat a leader, so it is for a new group.
func (g *Group) Campaign() { g.transport.campaign() }

func (g *Group) watchLead() {
	for {
		select {
		case leads := <-g.raft.LeaderCh():
			g.log.Debug("the lead changed", "leads", leads)
			// A leader steps down when it cannot write its log.
			if !leads && g.Alone() && g.raft.State() == raft.Follower {
				g.Campaign()
			}
			g.changed.Notify()
		case <-g.transport.lane.ctx.Done():
			return
		}
	}
}

// Changed returns a channel that closes when the replica next gains or loses the lead, or
// changes the members.
func (g *Group) Changed() <-chan struct{} { return g.changed.Wait(wait.IO).Ready() }

// Propose logs a command, and returns what the machine made of it. After an error of any
// other origin, the command may or may not take effect.
func (g *Group) Propose(ctx context.Context, command []byte) error {
	var applied raft.ApplyFuture
	err := g.request(ctx, func() raft.Future {
		applied = g.raft.Apply(command, requestTimeout)
		return applied
	})
	if err != nil {
		return err
	}
	refusal, _ := applied.Response().(error)
	return refusal
}

// Barrier returns once the leader has applied all that was committed before the call.
func (g *Group) Barrier(ctx context.Context) error {
	return g.request(ctx, func() raft.Future { return g.raft.Barrier(requestTimeout) })
}

// request makes a request of the leader, and waits for it or for ctx.
func (g *Group) request(ctx context.Context, start func() raft.Future) error {
	if err := g.AwaitLead(ctx); err != nil {
		return err
	}
	g.mu.Lock()
	if g.closing {
		g.mu.Unlock()
		return g.explain(raft.ErrRaftShutdown)
	}
	done := make(chan error, 1)
	g.requests.Go(func() { done <- start().Error() })
	g.mu.Unlock()
	select {
	case err := <-done:
		return g.explain(err)
	case <-time.After(requestTimeout):
		return g.explain(raft.ErrEnqueueTimeout)
	case <-g.transport.lane.ctx.Done():
		return g.explain(raft.ErrRaftShutdown)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// AwaitLead fails with sqlerr.NotLeader unless the replica leads. It waits only for the
// election of a region's only voter.
func (g *Group) AwaitLead(ctx context.Context) error {
	if err := g.Err(); err != nil || g.Leads() {
		return err
	}
	if changed := g.Changed(); g.Alone() && !g.Leads() {
		select {
		case <-changed:
		case <-time.After(3 * patience):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if g.Leads() {
		return nil
	}
	if g.Alone() {
		return cmp.Or(g.folder.Problem(), g.explain(raft.ErrNotLeader))
	}
	return g.explain(raft.ErrNotLeader)
}

func (g *Group) explain(err error) error {
	is := func(target error) bool { return errors.Is(err, target) }
	switch {
	case err == nil:
		return nil
	case is(raft.ErrNotLeader), is(raft.ErrLeadershipLost), is(raft.ErrLeadershipTransferInProgress):
		return sqlerr.New(sqlerr.NotLeader, "node %d does not lead region %d", g.node, g.Region)
	case is(raft.ErrRaftShutdown), is(raft.ErrEnqueueTimeout):
		return sqlerr.New(sqlerr.ConnectionFailure, "region %d on node %d does not answer: %w", g.Region, g.node, err)
	}
	return fmt.Errorf("region %d: %w", g.Region, err)
}

// Err returns why the replica has stopped applying its log, or nil.
func (g *Group) Err() error { return g.fsm.err() }

// Applied returns the index of the last entry that the machine reflects.
func (g *Group) Applied() uint64 { return g.fsm.applied.Load() }

// Bytes returns the size of the log and the snapshot.
func (g *Group) Bytes() int64 {
	_, size := g.snapshots.latest()
	return size + g.entries.bytes.Load()
}

// Leads reports whether the replica believes that it is the leader.
func (g *Group) Leads() bool { return g.raft.State() == raft.Leader }

// Leader returns the leader, or 0 if none is known.
func (g *Group) Leader() cluster.NodeID {
	_, id := g.raft.LeaderWithID()
	return nodeOf(id)
}

func (g *Group) leadsPeer(term uint64, peer raft.ServerID) bool {
	<-g.started
	voters, learners := g.Members()
	return g.Leads() && g.raft.CurrentTerm() == term && slices.Contains(append(voters, learners...), nodeOf(peer))
}
