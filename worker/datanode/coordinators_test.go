package datanode

import (
	"net/netip"
	"testing"
	"time"

	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/rpc/rpctest"
)

func TestAWorkerMovesToTheCoordinatorsThatItIsGiven(t *testing.T) {
	old, next := newHead(t, "old", rpctest.Listen(t)), newHead(t, "next", rpctest.Listen(t))
	silent := rpctest.Listen(t) // it accepts nobody
	defer silent.Close()
	n := newHand(t, old, 2*time.Second)
	update := func(addresses ...string) int32 {
		t.Helper()
		request := new(idl.TUpdateConfigNodeGroupReq)
		for _, address := range addresses {
			parsed := netip.MustParseAddrPort(address)
			end := &common.TEndPoint{IP: parsed.Addr().String(), Port: int32(parsed.Port())}
			request.ConfigNodeLocations = append(request.ConfigNodeLocations, &common.TConfigNodeLocation{InternalEndPoint: end, ConsensusEndPoint: end})
		}
		status, err := n.stock.UpdateConfigNodeGroup(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		return status.Code
	}
	if update() != rpc.StatusFailed || update(next.address, "127.0.0.1:0") != rpc.StatusFailed {
		t.Error("a bad group was taken")
	}

	layout := old.start(t, 2_000_000, n) // too much to end before it is read
	if code := update(silent.Addr().String(), next.address); code != rpc.StatusSuccess {
		t.Fatalf("got %d", code)
	}
	next.AwaitWorker(t, n.DataNode, cluster.ModeRunning)
	rpctest.Eventually(t, "the old coordinator's query is aborted", func() bool {
		status, err := n.Status(t.Context(), layout.Instances[0][0].ID)
		return err == nil && status.State == cluster.Aborted
	})
	n.kill()
}

func TestAHeartbeatAnswersEachQuestion(t *testing.T) {
	h := newHead(t, "one", rpctest.Listen(t))
	n := newHand(t, h, 0)
	// An empty list would say that there are no pipes.
	if beat, err := n.stock.GetDataNodeHeartBeat(t.Context(), &idl.THeartbeatReq{NeedPipeMetaList: new(true)}); err != nil || beat.IsSetPipeMetaList() {
		t.Errorf("with a coordinator that cannot list the pipes, got %v, %v", beat, err)
	}
	h.runsSQL.Store(true)
	beat, err := n.stock.GetDataNodeHeartBeat(t.Context(), &idl.THeartbeatReq{
		NeedJudgeLeader: true, NeedSamplingLoad: true, NeedPipeMetaList: new(true), SchemaRegionIds: []int32{1}, DataRegionIds: []int32{2},
	})
	if err != nil || !beat.IsSetJudgedLeaders() || !beat.IsSetLoadSample() || !beat.IsSetPipeMetaList() ||
		!beat.IsSetRegionDeviceNumMap() || !beat.IsSetRegionTimeSeriesNumMap() || !beat.IsSetRegionDisk() {
		t.Errorf("got %v, %v", beat, err)
	}
	if beat, err = n.stock.GetDataNodeHeartBeat(t.Context(), new(idl.THeartbeatReq)); err != nil || beat.IsSetLoadSample() || beat.IsSetRegionDisk() {
		t.Errorf("unasked, got %v, %v", beat, err)
	}
}
