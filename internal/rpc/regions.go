package rpc

import (
	"net"
	"strconv"

	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// Status returns success for nil, and otherwise code with err's message and SQLSTATE.
func Status(code int32, err error) *common.TSStatus {
	if err == nil {
		return &common.TSStatus{Code: StatusSuccess}
	}
	failure := Failure(sqlerr.From(err))
	return &common.TSStatus{Code: statusFor(code, err), Message: &failure.Message, SqlState: &failure.SqlState, Hint: failure.Hint}
}

// FromStatus undoes Status. No status is success.
func FromStatus(status *common.TSStatus) error {
	switch {
	case status == nil || status.Code == StatusSuccess:
		return nil
	case !status.IsSetSqlState():
		return sqlerr.New(sqlerr.Internal, "a worker answered %d: %s", status.Code, status.GetMessage())
	}
	return &sqlerr.Error{Code: sqlerr.Code(status.GetSqlState()), Message: status.GetMessage(), Hint: status.GetHint()}
}

// RegionID returns the wire form of a region's name.
func RegionID(kind cluster.RegionKind, id plan.RegionID) *common.TConsensusGroupId {
	return &common.TConsensusGroupId{Type: common.TConsensusGroupType(kind), ID: int32(id)}
}

// Location returns the wire form of node.
func Location(node cluster.Node) *common.TDataNodeLocation {
	return &common.TDataNodeLocation{
		DataNodeId: int32(node.ID), ClientRpcEndPoint: endPoint(node.Container), InternalEndPoint: endPoint(node.DataNode),
		MPPDataExchangeEndPoint: endPoint(node.Exchange), DataRegionConsensusEndPoint: endPoint(node.Raft), SchemaRegionConsensusEndPoint: endPoint(node.Raft),
	}
}

// FromLocation undoes Location.
func FromLocation(l *common.TDataNodeLocation) cluster.Node {
	return cluster.Node{
		ID: cluster.NodeID(l.DataNodeId), DataNode: fromEndPoint(l.InternalEndPoint), Exchange: fromEndPoint(l.MPPDataExchangeEndPoint),
		Raft: fromEndPoint(l.DataRegionConsensusEndPoint), Container: fromEndPoint(l.ClientRpcEndPoint),
	}
}

// endPoint gives what is not an address no host and port 0.
func endPoint(address string) *common.TEndPoint {
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 16)
	return &common.TEndPoint{IP: host, Port: int32(number)}
}

func fromEndPoint(end *common.TEndPoint) string {
	if end.Port <= 0 {
		return ""
	}
	return net.JoinHostPort(end.IP, strconv.Itoa(int(end.Port)))
}

// ReplicaSet returns the wire form of route.
func ReplicaSet(route cluster.Route) *common.TRegionReplicaSet {
	return &common.TRegionReplicaSet{
		RegionId: RegionID(route.Kind, route.Region), DataNodeLocations: Each(route.Replicas, Location), StorageGroup: &route.Schema,
	}
}

// FromReplicaSet undoes ReplicaSet.
func FromReplicaSet(set *common.TRegionReplicaSet) cluster.Route {
	return cluster.Route{
		Region: plan.RegionID(set.RegionId.ID), Kind: cluster.RegionKind(set.RegionId.Type), Schema: set.GetStorageGroup(),
		Replicas: Each(set.DataNodeLocations, FromLocation),
	}
}

// ReplicaState returns the wire form of s.
func ReplicaState(s cluster.ReplicaState) *datanode.TReplicaState {
	return &datanode.TReplicaState{
		RegionId: RegionID(s.Kind, s.Region), Leader: int32(s.Leader), Voters: Numbers[int32](s.Voters), Learners: Numbers[int32](s.Learners),
		Applied: int64(s.Applied), LogIndex: int64(s.LogIndex), Missing: int32(s.Missing),
		MemoryBytes: s.MemoryBytes, DiskBytes: s.DiskBytes, Problem: s.Problem, Broken: s.Broken,
	}
}

// FromReplicaState undoes ReplicaState.
func FromReplicaState(s *datanode.TReplicaState) cluster.ReplicaState {
	return cluster.ReplicaState{
		Region: plan.RegionID(s.RegionId.ID), Kind: cluster.RegionKind(s.RegionId.Type), Leader: cluster.NodeID(s.Leader),
		Voters: Numbers[cluster.NodeID](s.Voters), Learners: Numbers[cluster.NodeID](s.Learners),
		Applied: plan.Commit(s.Applied), LogIndex: uint64(s.LogIndex), Missing: int(s.Missing),
		MemoryBytes: s.MemoryBytes, DiskBytes: s.DiskBytes, Problem: s.Problem, Broken: s.Broken,
	}
}

// TableState returns the wire form of t.
func TableState(t cluster.TableState) *datanode.TTableState {
	return &datanode.TTableState{
		Table: int64(t.Table), Applied: int64(t.Applied), MemoryPieces: int32(t.MemoryPieces), MemoryRows: t.MemoryRows, MemoryBytes: t.MemoryBytes,
		Segments: Each(t.Segments, func(s cluster.SegmentState) *datanode.TSegmentState {
			return &datanode.TSegmentState{
				Container: s.Container, Block: s.Block, Rows: s.Rows, Bytes: s.Bytes, Summary: s.Summary, First: s.First, Deleted: s.Deleted,
			}
		}),
	}
}

// FromTableState undoes TableState.
func FromTableState(t *datanode.TTableState) cluster.TableState {
	return cluster.TableState{
		Table: plan.TableID(t.Table), Applied: plan.Commit(t.Applied), MemoryPieces: int(t.MemoryPieces), MemoryRows: t.MemoryRows, MemoryBytes: t.MemoryBytes,
		Segments: Each(t.Segments, func(s *datanode.TSegmentState) cluster.SegmentState {
			return cluster.SegmentState{
				Segment: cluster.Segment{Container: s.Container, Block: s.Block, Rows: s.Rows, Bytes: s.Bytes, Summary: s.Summary},
				First:   s.First, Deleted: s.Deleted,
			}
		}),
	}
}

// ContainerState returns the wire form of c.
func ContainerState(c cluster.ContainerState) *datanode.TContainerState {
	return &datanode.TContainerState{ID: c.ID, RegionId: int32(c.Region), State: c.State, Blocks: c.Blocks, Bytes: c.Bytes}
}

// FromContainerState undoes ContainerState.
func FromContainerState(c *datanode.TContainerState) cluster.ContainerState {
	return cluster.ContainerState{ID: c.ID, Region: plan.RegionID(c.RegionId), State: c.State, Blocks: c.Blocks, Bytes: c.Bytes}
}

// Each converts the items of a list, and keeps an empty one nil.
func Each[To, From any](items []From, convert func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Numbers converts a list of ids.
func Numbers[To, From ~int32 | ~int64](ids []From) []To {
	return Each(ids, func(id From) To { return To(id) })
}
