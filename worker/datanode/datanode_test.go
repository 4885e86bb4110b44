package datanode

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/idl/common"
	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/workertest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) // ants starts a default pool
}

// A head is a coordinator on loopback.
type head struct {
	workertest.Coordinator
	address  string
	server   *grpc.Server
	exchange *exchange.Manager
	template cluster.Instance
	// runsSQL has every statement succeed, with no rows. Otherwise it is refused.
	runsSQL atomic.Bool
}

func (h *head) Execute(context.Context, cluster.Statement, func(cluster.Page) error) (string, error) {
	if !h.runsSQL.Load() {
		return "", sqlerr.Unsupported("SQL")
	}
	return "SELECT 0", nil
}

func newHead(t *testing.T, incarnation cluster.Incarnation, listener net.Listener) *head {
	h := &head{address: listener.Addr().String(), server: grpc.NewServer(), exchange: exchange.New(exchange.Config{})}
	results := rpctest.Listen(t)
	h.Incarnation, h.template = incarnation, cluster.Instance{Owner: incarnation, Address: results.Addr().String()}
	h.exchange.Serve(results)
	remote.ServeCoordinator(h.server, h)
	go func() { _ = h.server.Serve(listener) }()
	t.Cleanup(h.server.Stop)
	t.Cleanup(h.exchange.Close)
	return h
}

// A hand is a worker on loopback, with our client and Thrift's own.
type hand struct {
	*remote.Worker
	cluster.Registration
	stock   *idl.IDataNodeRPCServiceClient
	kill    context.CancelFunc
	stopped chan struct{}
}

func newHand(t *testing.T, h *head, patience time.Duration) *hand {
	w, err := worker.New(worker.Config{Threads: 2, Memory: 64 << 20})
	if err != nil {
		t.Fatal(err)
	}
	config := Config{DataNode: rpctest.Listen(t), Exchange: rpctest.Listen(t), Coordinator: h.address, Patience: patience}
	address := config.DataNode.Addr().String()
	ctx, kill := context.WithCancel(t.Context())
	n := &hand{Worker: remote.NewWorker(address, nil), kill: kill, stopped: make(chan struct{})}
	go func() {
		defer close(n.stopped)
		if err := Serve(ctx, w, config); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		n.Close()
		<-n.stopped
	})
	n.Registration = h.AwaitWorker(t, address, cluster.ModeRunning)
	n.stock = idl.NewIDataNodeRPCServiceClient(rpctest.StockClient(t, address))
	return n
}

func (h *head) start(t *testing.T, rows int64, hands ...*hand) *cluster.Layout {
	t.Helper()
	var addresses []string
	for _, n := range hands {
		addresses = append(addresses, n.Exchange)
	}
	layout := workertest.Series(h.template, rows, addresses...)
	for i, n := range hands {
		if err := n.Start(t.Context(), workertest.Share(layout, i)...); err != nil {
			t.Fatal(err)
		}
	}
	return layout
}

func (h *head) checkSum(t *testing.T, layout *cluster.Layout, rows int64) {
	t.Helper()
	if sum, err := workertest.Sum(t.Context(), h.exchange, layout); err != nil || sum != rows*(rows+1)/2 {
		t.Errorf("the sum is %d: %v", sum, err)
	}
}

func TestAQueryOnThreeWorkers(t *testing.T) {
	h := newHead(t, "one", rpctest.Listen(t))
	hands := []*hand{newHand(t, h, 0), newHand(t, h, 0), newHand(t, h, 0)}
	for _, rows := range []int64{0, 3, 1_000_000} {
		layout := h.start(t, rows, hands...)
		h.checkSum(t, layout, rows)
		for i, n := range hands {
			for _, in := range workertest.Share(layout, i) {
				report := h.AwaitReport(t, in.ID)
				status, err := n.Status(t.Context(), in.ID)
				if report.State != cluster.Finished || report.Profile == nil || status.State != cluster.Finished || status.Progress != 1 || status.End.IsZero() {
					t.Errorf("%s was reported as %+v, and is %+v: %v", in.ID, report, status, err)
				}
			}
			workertest.AwaitIdle(t, n)
		}
	}
}

func TestALostWorkerIsALoss(t *testing.T) {
	h := newHead(t, "one", rpctest.Listen(t))
	alive, dead := newHand(t, h, 0), newHand(t, h, 0)
	dead.kill()
	<-dead.stopped
	layout := workertest.Series(h.template, workertest.Endless, alive.Exchange, dead.Exchange)
	if err := dead.Start(t.Context(), workertest.Share(layout, 1)...); sqlerr.CodeOf(err) != sqlerr.ConnectionFailure {
		t.Errorf("a start on the dead worker gave %v", err)
	}
	if err := alive.Start(t.Context(), workertest.Share(layout, 0)...); err != nil {
		t.Fatal(err)
	}
	if report := h.AwaitReport(t, layout.Instances[1][0].ID); report.State != cluster.Failed || report.Err.Code != sqlerr.ConnectionFailure {
		t.Errorf("its peer reported %+v", report)
	}
	if err := alive.Cancel(t.Context(), layout.Result.ID.Query, true); err != nil {
		t.Error(err)
	}
	workertest.AwaitIdle(t, alive)
}

func TestALostCoordinator(t *testing.T) {
	t.Parallel()
	old := newHead(t, "one", rpctest.Listen(t))
	patient, hasty := newHand(t, old, 0), newHand(t, old, 200*time.Millisecond)
	orphan := old.start(t, workertest.Endless, patient).Instances[1][0]
	old.start(t, workertest.Endless, hasty)
	old.server.Stop()
	workertest.AwaitIdle(t, hasty)

	listener, err := net.Listen("tcp", old.address)
	if err != nil {
		t.Skipf("the port was taken meanwhile: %v", err)
	}
	h := newHead(t, "two", listener)
	h.AwaitWorker(t, hasty.DataNode, cluster.ModeRunning)
	workertest.AwaitIdle(t, patient)
	if status, _ := patient.Status(t.Context(), orphan.ID); status.State != cluster.Aborted || status.Err.Code != sqlerr.ConnectionFailure {
		t.Errorf("the orphan is %+v", status)
	}
	h.checkSum(t, h.start(t, 1000, patient), 1000)
}

func TestTheCancelCalls(t *testing.T) {
	h := newHead(t, "one", rpctest.Listen(t))
	n, ctx := newHand(t, h, 0), t.Context()
	type id = idl.TFragmentInstanceId
	for name, cancel := range map[string]func(*id) (any, error){
		"listed": func(i *id) (any, error) {
			return n.stock.CancelQuery(ctx, &idl.TCancelQueryReq{QueryId: i.QueryId, FragmentInstanceIds: []*id{i}, HasThrowable: true})
		},
		"fragment": func(i *id) (any, error) {
			return n.stock.CancelPlanFragment(ctx, &idl.TCancelPlanFragmentReq{PlanFragmentId: i.QueryId + ".1"})
		},
		"instance": func(i *id) (any, error) {
			return n.stock.CancelFragmentInstance(ctx, &idl.TCancelFragmentInstanceReq{FragmentInstanceId: i})
		},
		"kill": func(i *id) (any, error) { return n.stock.KillQueryInstance(ctx, i.QueryId) },
		"kill all": func(*id) (any, error) {
			client := rpc.NewClient(nil)
			defer client.Close()
			return nil, client.Call(ctx, n.DataNode, "killQueryInstance", nil, new(common.TSStatus))
		},
	} {
		in := h.start(t, workertest.Endless, n).Instances[1][0]
		request := &idl.TFetchFragmentInstanceInfoReq{FragmentInstanceId: rpc.InstanceID(in.ID)}
		if info, err := n.stock.FetchFragmentInstanceInfo(ctx, request); err != nil || info.State != "RUNNING" || info.GetEndTime() != -1 || len(info.FailedMessages) != 1 {
			t.Errorf("%s: before, it is %v: %v", name, info, err)
		}
		if _, err := cancel(request.FragmentInstanceId); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		h.AwaitReport(t, in.ID)
		if info, err := n.stock.FetchFragmentInstanceInfo(ctx, request); err != nil || info.State != "CANCELLED" || info.Failure.SqlState != "57014" {
			t.Errorf("%s: after, it is %v: %v", name, info, err)
		}
	}
	for _, query := range []string{"", "unknown"} {
		if status, err := n.stock.KillQueryInstance(ctx, query); err != nil || status.Code != rpc.StatusNoSuchQuery {
			t.Errorf("killing %q gave %v, %v", query, status, err)
		}
	}
}

func TestBadCalls(t *testing.T) {
	h := newHead(t, "one", rpctest.Listen(t))
	n, ctx := newHand(t, h, 0), t.Context()
	for _, body := range []string{"", "\xff\xff garbage", "\x08\x01"} {
		reply, err := n.stock.SendFragmentInstance(ctx, &idl.TSendFragmentInstanceReq{FragmentInstance: &idl.TFragmentInstance{Body: []byte(body)}})
		if err != nil || reply.Accepted || !strings.Contains(reply.GetMessage(), "malformed") {
			t.Errorf("the body %q gave %v, %v", body, reply, err)
		}
	}
	if _, err := n.stock.SendFragmentInstance(ctx, nil); err == nil {
		t.Error("an empty argument was accepted")
	}
	if reply, err := n.stock.CancelPlanFragment(ctx, &idl.TCancelPlanFragmentReq{PlanFragmentId: "7"}); err != nil || reply.Cancelled {
		t.Errorf("a bad fragment id gave %v, %v", reply, err)
	}
	if status, err := n.stock.SetSystemStatus(ctx, "Asleep"); err != nil || status.Code != rpc.StatusFailed {
		t.Errorf("a bad status gave %v, %v", status, err)
	}
	h.checkSum(t, h.start(t, 10, n), 10)
}

func TestEveryCallIsServed(t *testing.T) {
	all, declared := new(node).service(), idl.NewIDataNodeRPCServiceProcessor(nil).ProcessorMap()
	maps.Copy(declared, idl.NewQuernNodeServiceProcessor(nil).ProcessorMap())
	for name := range declared {
		if all[name] == nil || len(all) != len(declared) {
			t.Fatalf("%d of %d calls are served; %s: %t", len(all), len(declared), name, all[name] != nil)
		}
	}
}

func TestHeartbeatAndStop(t *testing.T) {
	h := newHead(t, "one", rpctest.Listen(t))
	n, ctx := newHand(t, h, 0), t.Context()
	succeeds := func(status *common.TSStatus, err error) {
		t.Helper()
		if err != nil || status.Code != rpc.StatusSuccess {
			t.Fatalf("got %v, %v", status, err)
		}
	}
	succeeds(n.stock.SetSystemStatus(ctx, "ReadOnly"))
	h.AwaitWorker(t, n.DataNode, cluster.ModeReadOnly)
	succeeds(n.stock.ClearCache(ctx))
	layout := h.start(t, 2_000_000, n) // too much to end before it is read
	beat, err := n.stock.GetDataNodeHeartBeat(ctx, &idl.THeartbeatReq{HeartbeatTimestamp: 77, NeedSamplingLoad: true})
	if err != nil || beat.HeartbeatTimestamp != 77 || beat.Status != "ReadOnly" || beat.LoadSample == nil ||
		beat.GetIncarnation() != string(n.Incarnation) || beat.Levels.Instances != 2 || beat.Levels.Connections == 0 {
		t.Errorf("got %v, %v", beat, err)
	}

	succeeds(n.stock.StopDataNode(ctx))
	h.AwaitWorker(t, n.DataNode, cluster.ModeRemoving)
	if err := n.Start(ctx, workertest.Share(workertest.Series(h.template, 1, n.Exchange), 0)...); sqlerr.CodeOf(err) != sqlerr.AdminShutdown {
		t.Errorf("a new query gave %v", err)
	}
	h.checkSum(t, layout, 2_000_000)
	<-n.stopped
}
