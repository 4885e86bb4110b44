package datanode

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
)

// IoTDB's codes for the failures of calls on regions.
const (
	statusMigrateFailed  = 900
	statusCreateFailed   = 901
	statusDeleteFailed   = 902
	statusRoutesRefused  = 903
	statusLeaderUnmoved  = 905
	standaloneCluster    = "standalone"
	maxLocations         = 64
	leaderPatience       = 5 * time.Second
	leaderPause          = 50 * time.Millisecond
	descriptionsPatience = 2 * time.Second
)

func (n *node) addRegionCalls(service rpc.Service) {
	maps.Copy(service, rpc.Service{
		"createSchemaRegion":       rpc.Handle(n.createSchemaRegion),
		"createDataRegion":         rpc.Handle(n.createDataRegion),
		"createNewRegionPeer":      rpc.Handle(n.createNewRegionPeer),
		"deleteRegion":             rpc.Handle(n.deleteRegion),
		"deleteOldRegionPeer":      rpc.Handle(n.deleteOldRegionPeer),
		"addRegionPeer":            rpc.Handle(n.addRegionPeer),
		"removeRegionPeer":         rpc.Handle(n.removeRegionPeer),
		"changeRegionLeader":       rpc.Handle(n.changeRegionLeader),
		"updateRegionCache":        rpc.Handle(n.updateRegionCache),
		"invalidatePartitionCache": rpc.HandleBare(n.invalidatePartitionCache),
	})
}

func (n *node) createSchemaRegion(ctx context.Context, request *idl.TCreateSchemaRegionReq) (rpc.Message, error) {
	return n.createRegion(ctx, cluster.SchemaRegion, request.RegionReplicaSet, request.StorageGroup, request.GetDirect()), nil
}

func (n *node) createDataRegion(ctx context.Context, request *idl.TCreateDataRegionReq) (rpc.Message, error) {
	return n.createRegion(ctx, cluster.DataRegion, request.RegionReplicaSet, request.StorageGroup, request.GetDirect()), nil
}

func (n *node) createRegion(ctx context.Context, kind cluster.RegionKind, set *common.TRegionReplicaSet, schema string, direct bool) *common.TSStatus {
	if set.RegionId.Type != common.TConsensusGroupType(kind) {
		return statusOf(statusCreateFailed, "the region's type is %v, and the call makes a %v", set.RegionId.Type, common.TConsensusGroupType(kind))
	}
	route, err := n.routeOf(ctx, set, schema, direct)
	if err == nil {
		err = n.holder.CreateRegion(ctx, route)
	}
	return rpc.Status(statusCreateFailed, err)
}

func (n *node) createNewRegionPeer(ctx context.Context, request *idl.TCreatePeerReq) (rpc.Message, error) {
	set := &common.TRegionReplicaSet{RegionId: request.RegionId, DataNodeLocations: request.RegionLocations}
	route, err := n.routeOf(ctx, set, request.StorageGroup, request.GetDirect())
	if err == nil {
		err = n.holder.CreatePeer(ctx, route)
	}
	return rpc.Status(statusCreateFailed, err), nil
}

// routeOf reads the route of a replica that is to be made here. A worker that has no
// coordinator to give it an id takes the one that the first such route has for it.
func (n *node) routeOf(ctx context.Context, set *common.TRegionReplicaSet, schema string, direct bool) (cluster.Route, error) {
	if len(set.DataNodeLocations) > maxLocations {
		return cluster.Route{}, sqlerr.New(sqlerr.ProgramLimitExceeded, "a region may have %d replicas, not %d", maxLocations, len(set.DataNodeLocations))
	}
	route := rpc.FromReplicaSet(set)
	route.Schema = schema
	for i, member := range route.Replicas {
		route.Replicas[i] = n.resolve(ctx, member, direct)
	}
	self := n.self()
	if self.ID != 0 {
		return route, nil
	}
	i := slices.IndexFunc(route.Replicas, func(member cluster.Node) bool { return member.DataNode == self.DataNode && member.ID > 0 })
	if i < 0 || n.hasCoordinator() {
		_, err := n.holder.Claim()
		return route, cmp.Or[error](err, sqlerr.New(sqlerr.WrongState,
			"the worker has no node id: it gets one from its coordinator or, if it has none, from a location with its internalEndPoint"))
	}
	_, err := n.holder.Enroll(ctx, standaloneCluster, route.Replicas[i].ID)
	return route, err
}

// resolve replaces what an outside caller says of a worker with what that says of itself,
// since the caller may know neither its id nor all its ports.
func (n *node) resolve(ctx context.Context, given cluster.Node, direct bool) cluster.Node {
	if direct || given.DataNode == "" {
		return given
	}
	ctx, cancel := context.WithTimeout(ctx, descriptionsPatience)
	defer cancel()
	described, err := n.peers.Describe(ctx, given.DataNode)
	if err != nil {
		return given
	}
	described.ID = cmp.Or(described.ID, given.ID)
	return described
}

func (n *node) deleteRegion(ctx context.Context, id *common.TConsensusGroupId) (rpc.Message, error) {
	return rpc.Status(statusDeleteFailed, n.holder.DeleteRegion(ctx, plan.RegionID(id.ID))), nil
}

func (n *node) deleteOldRegionPeer(ctx context.Context, request *idl.TMaintainPeerReq) (rpc.Message, error) {
	return rpc.Status(statusMigrateFailed, n.holder.DeleteRegion(ctx, plan.RegionID(request.RegionId.ID))), nil
}

func (n *node) addRegionPeer(ctx context.Context, request *idl.TMaintainPeerReq) (rpc.Message, error) {
	region, peer := plan.RegionID(request.RegionId.ID), n.resolve(ctx, rpc.FromLocation(request.DestNode), request.GetDirect())
	return rpc.Status(statusMigrateFailed, n.atLeader(ctx, region, request.GetDirect(), func(leader cluster.Regions) error {
		return leader.AddPeer(ctx, region, peer)
	})), nil
}

func (n *node) removeRegionPeer(ctx context.Context, request *idl.TMaintainPeerReq) (rpc.Message, error) {
	region, peer := plan.RegionID(request.RegionId.ID), n.resolve(ctx, rpc.FromLocation(request.DestNode), request.GetDirect())
	return rpc.Status(statusMigrateFailed, n.atLeader(ctx, region, request.GetDirect(), func(leader cluster.Regions) error {
		return leader.RemovePeer(ctx, region, peer.ID)
	})), nil
}

func (n *node) changeRegionLeader(ctx context.Context, request *idl.TRegionLeaderChangeReq) (rpc.Message, error) {
	region, heir := plan.RegionID(request.RegionId.ID), n.resolve(ctx, rpc.FromLocation(request.NewLeaderNode_), request.GetDirect())
	return rpc.Status(statusLeaderUnmoved, n.atLeader(ctx, region, request.GetDirect(), func(leader cluster.Regions) error {
		return leader.MoveLead(ctx, region, heir)
	})), nil
}

// atLeader calls do here and then, unless the call is direct, at the other replicas, until
// it reaches the one that leads.
func (n *node) atLeader(ctx context.Context, region plan.RegionID, direct bool, do func(cluster.Regions) error) error {
	deadline := time.Now().Add(leaderPatience)
	for {
		err := do(n.holder)
		if direct || sqlerr.CodeOf(err) != sqlerr.NotLeader {
			return err
		}
		for _, other := range n.holder.Others(region) {
			if err := do(n.peers.At(other.DataNode)); sqlerr.CodeOf(err) != sqlerr.NotLeader && !cluster.IsLoss(err) {
				return err
			}
		}
		if time.Now().After(deadline) {
			return err
		}
		if !sleep.For(ctx, leaderPause) {
			return context.Cause(ctx)
		}
	}
}

func (n *node) updateRegionCache(ctx context.Context, request *idl.TRegionRouteReq) (rpc.Message, error) {
	routes := rpc.Each(slices.Collect(maps.Values(request.RegionRouteMap)), rpc.FromReplicaSet)
	err := n.holder.SetRoutes(ctx, request.Timestamp, routes)
	n.registerSoon() // if they were not its own, the coordinator sends those again
	return rpc.Status(statusRoutesRefused, err), nil
}

func (n *node) invalidatePartitionCache(context.Context) (rpc.Message, error) {
	n.holder.DoubtRoutes()
	n.registerSoon()
	return success(), nil
}
