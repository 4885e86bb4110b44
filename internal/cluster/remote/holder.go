package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"slices"

	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
)

// writeConnections bounds the writes under way at one worker. Only those can share a sync.
const writeConnections = 64

// Holders reaches the node directories of other processes.
type Holders struct {
	// Changes wait for disks and quorums, and must hold up no question.
	changes, questions *rpc.Client
}

// NewHolders returns a client, which must be closed. config may be nil.
func NewHolders(config *tls.Config) *Holders {
	return &Holders{changes: rpc.NewWideClient(config, writeConnections), questions: rpc.NewClient(config)}
}

// Close closes the connections, and fails the calls in progress.
func (h *Holders) Close() {
	h.changes.Close()
	h.questions.Close()
}

// At returns the holder whose IDataNodeRPCService is at address.
func (h *Holders) At(address string) cluster.Holder { return holder{h, address} }

// Describe asks a worker for its id, which may be 0, and its addresses.
func (h *Holders) Describe(ctx context.Context, address string) (cluster.Node, error) {
	return holder{h, address}.node(ctx, "describeNode", nil)
}

type holder struct {
	*Holders
	address string
}

var direct = new(true)

// anyRegion names a region to a call that goes by its id alone.
func anyRegion(id plan.RegionID) *common.TConsensusGroupId {
	return rpc.RegionID(cluster.DataRegion, id)
}

func (h holder) change(ctx context.Context, method string, request rpc.Message) error {
	var status common.TSStatus
	return cmp.Or(h.changes.Call(ctx, h.address, method, request, &status), rpc.FromStatus(&status))
}

func (h holder) load(ctx context.Context, method string, request rpc.Message) error {
	var reply datanode.TLoadResp
	return cmp.Or(h.changes.Call(ctx, h.address, method, request, &reply), rpc.FromStatus(reply.Status))
}

func (h holder) node(ctx context.Context, method string, request rpc.Message) (cluster.Node, error) {
	var reply datanode.TNodeResp
	if err := cmp.Or(h.questions.Call(ctx, h.address, method, request, &reply), rpc.FromStatus(reply.Status)); err != nil || reply.Location == nil {
		return cluster.Node{}, err
	}
	return rpc.FromLocation(reply.Location), nil
}

func (h holder) Enroll(ctx context.Context, name string, offer cluster.NodeID) (cluster.NodeID, error) {
	node, err := h.node(ctx, "enrollNode", &datanode.TEnrollReq{Cluster: name, Offer: int32(offer)})
	return node.ID, err
}

func (h holder) CreateRegion(ctx context.Context, route cluster.Route) error {
	set := rpc.ReplicaSet(route)
	if route.Kind == cluster.SchemaRegion {
		return h.change(ctx, "createSchemaRegion", &datanode.TCreateSchemaRegionReq{RegionReplicaSet: set, StorageGroup: route.Schema, Direct: direct})
	}
	return h.change(ctx, "createDataRegion", &datanode.TCreateDataRegionReq{RegionReplicaSet: set, StorageGroup: route.Schema, Direct: direct})
}

func (h holder) CreatePeer(ctx context.Context, route cluster.Route) error {
	set := rpc.ReplicaSet(route)
	return h.change(ctx, "createNewRegionPeer", &datanode.TCreatePeerReq{
		RegionId: set.RegionId, RegionLocations: set.DataNodeLocations, StorageGroup: route.Schema, Direct: direct,
	})
}

func (h holder) DeleteRegion(ctx context.Context, region plan.RegionID) error {
	return h.change(ctx, "deleteRegion", anyRegion(region))
}

func (h holder) AddPeer(ctx context.Context, region plan.RegionID, node cluster.Node) error {
	return h.change(ctx, "addRegionPeer", &datanode.TMaintainPeerReq{RegionId: anyRegion(region), DestNode: rpc.Location(node), Direct: direct})
}

func (h holder) RemovePeer(ctx context.Context, region plan.RegionID, node cluster.NodeID) error {
	return h.change(ctx, "removeRegionPeer", &datanode.TMaintainPeerReq{RegionId: anyRegion(region), DestNode: rpc.Location(cluster.Node{ID: node}), Direct: direct})
}

func (h holder) MoveLead(ctx context.Context, region plan.RegionID, to cluster.Node) error {
	return h.change(ctx, "changeRegionLeader", &datanode.TRegionLeaderChangeReq{RegionId: anyRegion(region), NewLeaderNode_: rpc.Location(to), Direct: direct})
}

func (h holder) SetRoutes(ctx context.Context, version int64, routes []cluster.Route) error {
	request := &datanode.TRegionRouteReq{Timestamp: version, RegionRouteMap: map[*common.TConsensusGroupId]*common.TRegionReplicaSet{}}
	for _, set := range rpc.Each(routes, rpc.ReplicaSet) {
		request.RegionRouteMap[set.RegionId] = set
	}
	var status common.TSStatus
	return cmp.Or(h.questions.Call(ctx, h.address, "updateRegionCache", request, &status), rpc.FromStatus(&status))
}

func (h holder) Stage(ctx context.Context, piece *cluster.Piece) error {
	body, err := codec.MarshalPiece(piece)
	if err != nil {
		return err
	}
	region := rpc.RegionID(cluster.DataRegion, piece.Region)
	if piece.Segment != nil {
		return h.load(ctx, "sendTsFilePieceNode", &datanode.TTsFilePieceReq{Body: body, UUID: string(piece.Statement), ConsensusGroupId: region, Direct: direct})
	}
	var reply datanode.TSendBatchPlanNodeResp
	request := &datanode.TSendBatchPlanNodeReq{
		Requests: []*datanode.TSendSinglePlanNodeReq{{PlanNode: &datanode.TPlanNode{Body: body}, ConsensusGroupId: region}}, Direct: direct,
	}
	if err := h.changes.Call(ctx, h.address, "sendBatchPlanNode", request, &reply); err != nil {
		return err
	}
	if len(reply.Responses) != 1 {
		return sqlerr.New(sqlerr.ProtocolViolation, "worker %s gave %d answers to one write", h.address, len(reply.Responses))
	}
	return rpc.FromStatus(reply.Responses[0].Status)
}

func (h holder) Decide(ctx context.Context, verdicts *cluster.Verdicts) error {
	body, err := codec.MarshalVerdicts(verdicts)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(verdicts.Commits, func(v cluster.Verdict) bool { return len(v.Cleared) > 0 }) {
		return h.change(ctx, "deleteDataForDeleteSchema", &datanode.TDeleteDataForDeleteSchemaReq{Verdicts: body})
	}
	return h.load(ctx, "sendLoadCommand", &datanode.TLoadCommandReq{Verdicts: body})
}

func (h holder) Inspect(ctx context.Context) ([]cluster.ReplicaState, error) {
	var reply datanode.TInspectResp
	if err := cmp.Or(h.questions.Call(ctx, h.address, "inspectRegions", nil, &reply), rpc.FromStatus(reply.Status)); err != nil {
		return nil, err
	}
	return rpc.Each(reply.Replicas, rpc.FromReplicaState), nil
}

func (h holder) Survey(ctx context.Context, region plan.RegionID, tables ...plan.TableID) ([]cluster.TableState, error) {
	var reply datanode.TSurveyResp
	request := &datanode.TSurveyReq{RegionId: int32(region), Tables: rpc.Numbers[int64](tables)}
	if err := cmp.Or(h.questions.Call(ctx, h.address, "surveyRegion", request, &reply), rpc.FromStatus(reply.Status)); err != nil {
		return nil, err
	}
	return rpc.Each(reply.Tables, rpc.FromTableState), nil
}

func (h holder) Containers(ctx context.Context) ([]cluster.ContainerState, error) {
	var reply datanode.TListContainersResp
	if err := cmp.Or(h.questions.Call(ctx, h.address, "listContainers", nil, &reply), rpc.FromStatus(reply.Status)); err != nil {
		return nil, err
	}
	return rpc.Each(reply.Containers, rpc.FromContainerState), nil
}

// Scrub may take longer than a call, so it asks after the same one until that is done.
func (h holder) Scrub(ctx context.Context) (cluster.Scrubbed, error) {
	name := rpc.String(rand.Text())
	for {
		var reply datanode.TScrubResp
		if err := cmp.Or(h.changes.Call(ctx, h.address, "scrubContainers", &name, &reply), rpc.FromStatus(reply.Status)); err != nil || reply.Done {
			return cluster.Scrubbed{Checked: reply.Checked, Damaged: reply.Damaged, Repaired: reply.Repaired}, err
		}
	}
}
