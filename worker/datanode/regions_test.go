package datanode

import (
	"context"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/storage/durable/durabletest"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/holder"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A loner is a worker with a node directory and no coordinator, and Thrift's own clients of it.
type loner struct {
	*idl.IDataNodeRPCServiceClient
	own  *idl.QuernNodeServiceClient
	disk *durabletest.Disk
	// location is as an outside client would give it, knowing one port.
	location *common.TDataNodeLocation
}

func newLoner(t *testing.T, id cluster.NodeID) *loner {
	disk := durabletest.New(1)
	w := must(worker.New(worker.Config{Threads: 1, Memory: 64 << 20, Node: holder.Config{DataDir: t.TempDir(), Disk: disk}}))
	config := Config{DataNode: rpctest.Listen(t), Exchange: rpctest.Listen(t), Raft: rpctest.Listen(t), Container: rpctest.Listen(t)}
	address, stopped := config.DataNode.Addr().String(), make(chan error)
	go func() { stopped <- Serve(t.Context(), w, config) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	client := rpctest.StockClient(t, address)
	return &loner{idl.NewIDataNodeRPCServiceClient(client), idl.NewQuernNodeServiceClient(client), disk, rpc.Location(cluster.Node{ID: id, DataNode: address})}
}

var theRegion = rpc.RegionID(cluster.DataRegion, 5)

func answers(t *testing.T, want int32) func(*common.TSStatus, error) {
	return func(status *common.TSStatus, err error) {
		t.Helper()
		if err != nil || status.Code != want {
			t.Fatalf("got %v, %v; want %d", status, err, want)
		}
	}
}

func (l *loner) create(ctx context.Context) (*common.TSStatus, error) {
	set := &common.TRegionReplicaSet{RegionId: theRegion, DataNodeLocations: []*common.TDataNodeLocation{l.location}}
	return l.CreateDataRegion(ctx, &idl.TCreateDataRegionReq{RegionReplicaSet: set, StorageGroup: "s"})
}

func (l *loner) heartbeat(ctx context.Context) *idl.THeartbeatResp {
	return must(l.GetDataNodeHeartBeat(ctx, &idl.THeartbeatReq{NeedJudgeLeader: true, DataRegionIds: []int32{theRegion.ID}}))
}

func (l *loner) leads(ctx context.Context) bool {
	for id, leads := range l.heartbeat(ctx).JudgedLeaders {
		if *id == *theRegion {
			return leads
		}
	}
	return false
}

// send returns the code of each body's outcome.
func (l *loner) send(ctx context.Context, bodies ...[]byte) (codes []int32) {
	batch := new(idl.TSendBatchPlanNodeReq)
	for _, body := range bodies {
		batch.Requests = append(batch.Requests, &idl.TSendSinglePlanNodeReq{PlanNode: &idl.TPlanNode{Body: body}, ConsensusGroupId: theRegion})
	}
	for _, response := range must(l.SendBatchPlanNode(ctx, batch)).Responses {
		if codes = append(codes, rpc.StatusSuccess); !response.Accepted {
			codes[len(codes)-1] = response.Status.Code
		}
	}
	return codes
}

func rowsBody(id uint64, count int) []byte {
	return must(codec.MarshalPiece(&cluster.Piece{Statement: "a", ID: id, Region: 5, Table: 1, Rows: &cluster.Rows{Count: count, Data: make([]byte, 1000)}}))
}

func TestAnOutsideClientMigratesARegion(t *testing.T) {
	old, next, ctx, ok := newLoner(t, 11), newLoner(t, 12), t.Context(), answers(t, rpc.StatusSuccess)
	ok(old.create(ctx))
	ok(old.create(ctx))
	answers(t, statusCreateFailed)(old.CreateSchemaRegion(ctx, &idl.TCreateSchemaRegionReq{RegionReplicaSet: &common.TRegionReplicaSet{RegionId: theRegion}}))

	elsewhere := must(codec.MarshalPiece(&cluster.Piece{Statement: "a", Region: 6, Deleted: []int64{1}}))
	codes := old.send(ctx, rowsBody(1, 2), []byte("no piece"), rowsBody(1, 2), elsewhere, rowsBody(2, 3))
	if want := []int32{200, statusUndecodable, 200, statusUndecodable, 200}; !slices.Equal(codes, want) {
		t.Fatalf("got %v, want %v", codes, want)
	}
	noSegment := must(codec.MarshalPiece(&cluster.Piece{Statement: "a", Region: 5, Segment: &cluster.Segment{Container: 1, Rows: 1}}))
	answers(t, statusLoadFailed)(must(old.SendTsFilePieceNode(ctx, &idl.TTsFilePieceReq{Body: noSegment, UUID: "a", ConsensusGroupId: theRegion})).Status, nil)
	answers(t, statusUndecodable)(must(old.SendLoadCommand(ctx, &idl.TLoadCommandReq{Verdicts: []byte("no verdicts")})).Status, nil)
	verdicts := must(codec.MarshalVerdicts(&cluster.Verdicts{Region: 5, Commits: []cluster.Verdict{{Commit: 1, Statement: "a"}}}))
	if reply := must(old.SendLoadCommand(ctx, &idl.TLoadCommandReq{Verdicts: verdicts})); !reply.Accepted {
		t.Fatal(reply)
	}
	if _, err := old.SendLoadCommand(ctx, &idl.TLoadCommandReq{CommandType: 2}); err == nil {
		t.Fatal("commandType 2 was taken")
	}

	ok(next.CreateNewRegionPeer(ctx, &idl.TCreatePeerReq{RegionId: theRegion, RegionLocations: []*common.TDataNodeLocation{old.location, next.location}}))
	ok(old.AddRegionPeer(ctx, &idl.TMaintainPeerReq{RegionId: theRegion, DestNode: next.location}))
	rpctest.Eventually(t, "the peer has a vote, however often it is asked to lead before", func() bool {
		return must(next.ChangeRegionLeader(ctx, &idl.TRegionLeaderChangeReq{RegionId: theRegion, NewLeaderNode_: next.location})).Code == rpc.StatusSuccess
	})
	rpctest.Eventually(t, "the peer leads", func() bool { return next.leads(ctx) && !old.leads(ctx) })
	ok(old.RemoveRegionPeer(ctx, &idl.TMaintainPeerReq{RegionId: theRegion, DestNode: old.location}))
	ok(old.DeleteOldRegionPeer(ctx, &idl.TMaintainPeerReq{RegionId: theRegion, DestNode: old.location}))

	tables := must(next.own.SurveyRegion(ctx, &idl.TSurveyReq{RegionId: 5})).Tables
	if len(tables) != 1 || tables[0].MemoryRows != 5 || len(old.heartbeat(ctx).JudgedLeaders) > 0 || next.heartbeat(ctx).RegionDisk[5] < 2000 {
		t.Fatalf("the new replica has %v; the heartbeats are %v and %v", tables, old.heartbeat(ctx), next.heartbeat(ctx))
	}
	answers(t, statusNoSuchPath)(next.Settle(ctx, &common.TSettleReq{Paths: []string{"/no/such"}}))
	ok(next.DeleteRegion(ctx, theRegion))
	answers(t, statusLeaderUnmoved)(next.ChangeRegionLeader(ctx, &idl.TRegionLeaderChangeReq{RegionId: theRegion, NewLeaderNode_: next.location, Direct: new(true)}))
}

func TestRoutesOnlyMoveForward(t *testing.T) {
	l, ctx, ok := newLoner(t, 1), t.Context(), answers(t, rpc.StatusSuccess)
	ok(l.UpdateRegionCache(ctx, &idl.TRegionRouteReq{Timestamp: 10}))
	ok(l.UpdateRegionCache(ctx, &idl.TRegionRouteReq{Timestamp: 10}))
	answers(t, statusRoutesRefused)(l.UpdateRegionCache(ctx, &idl.TRegionRouteReq{Timestamp: 9}))
	ok(l.InvalidatePartitionCache(ctx, new(idl.TInvalidateCacheReq)))
	ok(l.UpdateRegionCache(ctx, &idl.TRegionRouteReq{Timestamp: 9}))
}

func TestAFullDiskMakesTheNodeReadOnlyUntilItHasRoom(t *testing.T) {
	l, ctx := newLoner(t, 1), t.Context()
	answers(t, rpc.StatusSuccess)(l.create(ctx))
	l.disk.SetFree(0)
	id := uint64(0)
	rpctest.Eventually(t, "a write is refused", func() bool {
		id++
		return l.send(ctx, rowsBody(id, 1))[0] == statusReadOnly
	})
	if beat := l.heartbeat(ctx); beat.Status != "ReadOnly" || beat.GetStatusReason() != "DiskFull" {
		t.Fatal(beat)
	}
	answers(t, rpc.StatusFailed)(l.Merge(ctx))
	l.disk.SetFree(-1)
	rpctest.Eventually(t, "it takes writes again", func() bool {
		return l.heartbeat(ctx).Status == "Running" && l.send(ctx, rowsBody(id, 1))[0] == rpc.StatusSuccess
	})
}

func TestAWorkerWithNoCoordinatorReadsItsSchemaRegions(t *testing.T) {
	l, ctx, region := newLoner(t, 11), t.Context(), rpc.RegionID(cluster.SchemaRegion, 6)
	set := &common.TRegionReplicaSet{RegionId: region, DataNodeLocations: []*common.TDataNodeLocation{l.location}}
	answers(t, rpc.StatusSuccess)(l.CreateSchemaRegion(ctx, &idl.TCreateSchemaRegionReq{RegionReplicaSet: set, StorageGroup: "s"}))
	patterns := must(proto.Marshal(&pb.PathPatterns{Version: codec.SchemaVersion, Patterns: []string{"root.s.**"}}))
	reply := must(l.CheckTimeSeriesExistence(ctx, &idl.TCheckTimeSeriesExistenceReq{PatternTree: patterns, SchemaRegionIdList: []*common.TConsensusGroupId{region}}))
	if reply.Status.Code != rpc.StatusSuccess || reply.GetExists() {
		t.Fatalf("got %s", reply.Status.GetMessage())
	}
}
