package exchange

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/querndb/quern/exchange/tsblock"
	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/sqlerr"
)

// A stockPeer is Thrift's generated processor, and knows no field from 100.
type stockPeer struct {
	address string
	blocks  [][]byte
	events  chan any
}

func newStockPeer(t *testing.T, blocks ...[]byte) *stockPeer {
	listener := rpctest.Listen(t)
	p := &stockPeer{address: listener.Addr().String(), blocks: blocks, events: make(chan any, 1000)}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(t.Context(), conn) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return p
}

func (p *stockPeer) serve(ctx context.Context, conn net.Conn) {
	context.AfterFunc(ctx, func() { conn.Close() })
	protocol := thrift.NewTBinaryProtocolConf(thrift.NewTFramedTransportConf(thrift.NewStreamTransportRW(conn), nil), nil)
	for processor, more := datanode.NewMPPDataExchangeServiceProcessor(p), true; more; {
		more, _ = processor.Process(ctx, protocol, protocol)
	}
}

func (p *stockPeer) note(event any) error {
	p.events <- event
	return nil
}

func (p *stockPeer) GetDataBlock(_ context.Context, r *datanode.TGetDataBlockRequest) (*datanode.TGetDataBlockResponse, error) {
	return &datanode.TGetDataBlockResponse{TsBlocks: p.blocks[r.StartSequenceId:r.EndSequenceId]}, nil
}

func (p *stockPeer) OnAcknowledgeDataBlockEvent(_ context.Context, e *datanode.TAcknowledgeDataBlockEvent) error {
	return p.note(e)
}

func (p *stockPeer) OnCloseSinkChannelEvent(_ context.Context, e *datanode.TCloseSinkChannelEvent) error {
	return p.note(e)
}

func (p *stockPeer) OnNewDataBlockEvent(_ context.Context, e *datanode.TNewDataBlockEvent) error {
	return p.note(e)
}

func (p *stockPeer) OnEndOfDataBlockEvent(_ context.Context, e *datanode.TEndOfDataBlockEvent) error {
	return p.note(e)
}

func encoded(from, to int64) []byte {
	builder := tsblock.NewBuilder(rowTypes)
	builder.Append(numbered(from, to))
	return builder.Finish().Bytes()
}

func TestAStockConsumer(t *testing.T) {
	peer, n := newStockPeer(t), newNode(t, 0, nil)
	senders, _ := layEdge(plan.Gather, rowTypes, 0, []string{n.address}, []string{peer.address})
	senders[0].Outputs[edge][0].Eager = false
	done, sender := make(chan error), n.start(t, senders[0])
	go func() { done <- sender.produce(0, 3) }()

	announced := (<-peer.events).(*datanode.TNewDataBlockEvent)
	ended := (<-peer.events).(*datanode.TEndOfDataBlockEvent)
	if announced.TargetPlanNodeId != "2" || len(announced.BlockSizes) != 1 || announced.TsBlocks != nil || ended.LastSequenceId != 0 {
		t.Fatalf("got %v and %v", announced, ended)
	}
	client, id := datanode.NewMPPDataExchangeServiceClient(rpctest.StockClient(t, n.address)), announced.SourceFragmentInstanceId
	fetch := func(end int32) (*datanode.TGetDataBlockResponse, error) {
		return client.GetDataBlock(t.Context(), &datanode.TGetDataBlockRequest{SourceFragmentInstanceId: id, EndSequenceId: end})
	}
	for range 2 {
		if reply, err := fetch(1); err != nil || len(reply.TsBlocks) != 1 || !slices.Equal(reply.TsBlocks[0], encoded(0, 3)) {
			t.Fatalf("got %v, %v", reply, err)
		}
	}
	if _, err := fetch(1 << 30); err == nil {
		t.Error("a block that does not exist was fetched")
	}
	for range 2 {
		must(t, client.OnAcknowledgeDataBlockEvent(t.Context(), &datanode.TAcknowledgeDataBlockEvent{SourceFragmentInstanceId: id, EndSequenceId: 1}))
	}
	must(t, <-done)
	must(t, client.OnCloseSinkChannelEvent(t.Context(), &datanode.TCloseSinkChannelEvent{SourceFragmentInstanceId: id}))
	if reply, err := fetch(1); err != nil || len(reply.TsBlocks) != 0 {
		t.Errorf("after the end, got %v, %v", reply, err)
	}
}

// feedFromStockPeer announces blocks backwards, twice each, and after their end.
func feedFromStockPeer(t *testing.T, blocks ...[]byte) (*stockPeer, end) {
	peer, n := newStockPeer(t, blocks...), newNode(t, 0, nil)
	senders, receivers := layEdge(plan.Gather, rowTypes, 0, []string{peer.address}, []string{n.address})
	client := datanode.NewMPPDataExchangeServiceClient(rpctest.StockClient(t, n.address))
	source, target := rpc.InstanceID(senders[0].ID), rpc.InstanceID(receivers[0].ID)
	must(t, client.OnEndOfDataBlockEvent(t.Context(), &datanode.TEndOfDataBlockEvent{
		TargetFragmentInstanceId: target, TargetPlanNodeId: "2", SourceFragmentInstanceId: source, LastSequenceId: int32(len(blocks) - 1),
	}))
	receiver := n.start(t, receivers[0])
	for i := 2*len(blocks) - 1; i >= 0; i-- {
		must(t, client.OnNewDataBlockEvent(t.Context(), &datanode.TNewDataBlockEvent{
			TargetFragmentInstanceId: target, TargetPlanNodeId: "2", SourceFragmentInstanceId: source, StartSequenceId: int32(i / 2), BlockSizes: []int64{99},
		}))
	}
	return peer, receiver
}

func TestAStockProducer(t *testing.T) {
	peer, receiver := feedFromStockPeer(t, encoded(0, 2), encoded(0, 0), encoded(2, 5))
	if rows, err := receiver.consume(); err != nil || !slices.Equal(rows, []int64{0, 1, 2, 3, 4}) {
		t.Errorf("got %v, %v", rows, err)
	}
	for acknowledged := int32(0); acknowledged < 3; {
		e := (<-peer.events).(*datanode.TAcknowledgeDataBlockEvent)
		acknowledged += e.EndSequenceId - e.StartSequenceId
	}
}

func TestAMalformedBlockFailsItsReader(t *testing.T) {
	_, receiver := feedFromStockPeer(t, encoded(0, 2)[:30])
	if _, err := receiver.consume(); sqlerr.CodeOf(err) != sqlerr.ProtocolViolation {
		t.Errorf("got %v", err)
	}
}
