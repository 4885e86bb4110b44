package datanode

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/worker/holder"
	"github.com/querndb/quern/worker/ozone"
)

const (
	// handOverTimeout bounds the wait of a worker that is stopping for others to lead.
	handOverTimeout = 5 * time.Second
	// scrubWait is how long scrubContainers waits before it says that it is not done.
	scrubWait = 5 * time.Second
)

// serveDirectory joins the node directory, if there is to be one, to those of other workers.
func (n *node) serveDirectory() (stop func(), err error) {
	if n.config.Raft == nil {
		return func() {}, nil
	}
	if _, err := n.holder.Claim(); err != nil {
		return nil, err
	}
	config := ozone.Config{Store: n.holder.Claim, TLS: n.config.TLS, Secret: func() string {
		name, _ := n.holder.Identity()
		return name
	}}
	peers, server := ozone.NewPeers(config), ozone.Serve(n.config.Container, config)
	n.holder.Connect(holder.Network{
		Raft: n.config.Raft, TLS: n.config.TLS, Peers: peers,
		Dial: func(address string) cluster.Regions { return n.peers.At(address) },
	})
	stop = func() {
		peers.Close()
		server.Close()
	}
	// A coordinator starts the replicas as it admits the worker. With none, nothing else would.
	if !n.hasCoordinator() {
		if _, err := n.holder.Inspect(context.Background()); err != nil {
			stop()
			return nil, err
		}
	}
	return stop, nil
}

// self returns the worker's id, which is 0 until it is enrolled, and its addresses.
func (n *node) self() cluster.Node {
	self := cluster.Node{DataNode: n.advertised(n.config.DataNode), Exchange: n.advertised(n.config.Exchange)}
	if n.config.Raft != nil {
		self.Raft, self.Container = n.advertised(n.config.Raft), n.advertised(n.config.Container)
	}
	_, self.ID = n.holder.Identity()
	return self
}

func (n *node) hasCoordinator() bool {
	first, _ := n.coordinators.current()
	return first != nil
}

// handOver spares the regions that the worker leads an election.
func (n *node) handOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	n.holder.HandOver(ctx)
}

// replicas returns those that have started.
func (n *node) replicas(ctx context.Context) []cluster.ReplicaState {
	if n.holder.Running() == nil {
		return nil
	}
	states, _ := n.holder.Inspect(ctx) // it fails only if the worker has closed
	return states
}

// describeRegions answers what a heartbeat asks about them.
func (n *node) describeRegions(ctx context.Context, request *idl.THeartbeatReq, reply *idl.THeartbeatResp) {
	if !request.NeedJudgeLeader && !request.IsSetDataRegionIds() {
		return
	}
	_, self := n.holder.Identity()
	leads, disk := map[*common.TConsensusGroupId]bool{}, map[int32]int64{}
	for _, state := range n.replicas(ctx) {
		leads[rpc.RegionID(state.Kind, state.Region)] = state.Leader == self
		if slices.Contains(request.DataRegionIds, int32(state.Region)) {
			disk[int32(state.Region)] = state.DiskBytes
		}
	}
	if request.NeedJudgeLeader {
		reply.JudgedLeaders = leads
	}
	if request.IsSetDataRegionIds() {
		reply.RegionDisk = disk
	}
}

// addDirectoryCalls adds QuernNodeService.
func (n *node) addDirectoryCalls(service rpc.Service) {
	maps.Copy(service, rpc.Service{
		"enrollNode":      rpc.Handle(n.enrollNode),
		"describeNode":    rpc.HandleBare(n.describeNode),
		"inspectRegions":  rpc.HandleBare(n.inspectRegions),
		"surveyRegion":    rpc.Handle(n.surveyRegion),
		"listContainers":  rpc.HandleBare(n.listContainers),
		"scrubContainers": rpc.Handle(n.scrubContainers),
	})
}

func (n *node) enrollNode(ctx context.Context, request *idl.TEnrollReq) (rpc.Message, error) {
	if _, err := n.holder.Enroll(ctx, request.Cluster, cluster.NodeID(request.Offer)); err != nil {
		return &idl.TNodeResp{Status: rpc.Status(rpc.StatusFailed, err)}, nil
	}
	return n.describeNode(ctx)
}

func (n *node) describeNode(context.Context) (rpc.Message, error) {
	return &idl.TNodeResp{Status: success(), Location: rpc.Location(n.self())}, nil
}

func (n *node) inspectRegions(ctx context.Context) (rpc.Message, error) {
	states, err := n.holder.Inspect(ctx)
	return &idl.TInspectResp{Status: rpc.Status(rpc.StatusFailed, err), Replicas: rpc.Each(states, rpc.ReplicaState)}, nil
}

func (n *node) surveyRegion(ctx context.Context, request *idl.TSurveyReq) (rpc.Message, error) {
	states, err := n.holder.Survey(ctx, plan.RegionID(request.RegionId), rpc.Numbers[plan.TableID](request.Tables)...)
	return &idl.TSurveyResp{Status: rpc.Status(rpc.StatusFailed, err), Tables: rpc.Each(states, rpc.TableState)}, nil
}

func (n *node) listContainers(ctx context.Context) (rpc.Message, error) {
	states, err := n.holder.Containers(ctx)
	return &idl.TListContainersResp{Status: rpc.Status(rpc.StatusFailed, err), Containers: rpc.Each(states, rpc.ContainerState)}, nil
}

// scrubs are those that were asked for, which outlast a call. One runs at a time, and all
// who ask meanwhile share it.
type scrubs struct {
	// alive ends the one that is running.
	alive   context.Context
	running sync.WaitGroup

	mu     sync.Mutex
	latest *scrub
}

type scrub struct {
	names map[string]bool // guarded by scrubs.mu
	done  chan struct{}
	found cluster.Scrubbed
	err   error
}

func (s *scrubs) join(name string, h cluster.Holder) *scrub {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest != nil {
		select {
		case <-s.latest.done:
		default:
			s.latest.names[name] = true
		}
		if s.latest.names[name] {
			return s.latest
		}
	}
	next := &scrub{names: map[string]bool{name: true}, done: make(chan struct{})}
	s.latest = next
	s.running.Go(func() {
		defer close(next.done)
		next.found, next.err = h.Scrub(s.alive)
	})
	return next
}

func (n *node) scrubContainers(ctx context.Context, name *rpc.String) (rpc.Message, error) {
	s := n.scrubs.join(string(*name), n.holder)
	select {
	case <-s.done:
		return &idl.TScrubResp{
			Status: rpc.Status(rpc.StatusFailed, s.err), Done: true, Checked: s.found.Checked, Damaged: s.found.Damaged, Repaired: s.found.Repaired,
		}, nil
	case <-time.After(scrubWait):
	case <-ctx.Done():
	}
	return &idl.TScrubResp{Status: success()}, nil
}
