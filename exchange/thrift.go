package exchange

import (
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
)

// The methods of MPPDataExchangeService.
const (
	methodAnnounce    = "onNewDataBlockEvent"
	methodEnd         = "onEndOfDataBlockEvent"
	methodFetch       = "getDataBlock"
	methodAcknowledge = "onAcknowledgeDataBlockEvent"
	methodClose       = "onCloseSinkChannelEvent"
)

// A remoteLink reaches the instances of other processes. Events have connections of
// their own, so that they never wait behind blocks.
type remoteLink struct {
	manager       *Manager
	control, data *rpc.Client
}

func (l *remoteLink) run(steps func()) { l.manager.spawn(steps) }

func (l *remoteLink) announce(ctx context.Context, receiver cluster.Peer, a *announcement) error {
	target, node, source := rpc.InstanceID(receiver.ID), strconv.Itoa(int(a.exchange)), rpc.InstanceID(a.sender)
	if len(a.sizes) > 0 {
		event := &datanode.TNewDataBlockEvent{
			TargetFragmentInstanceId: target, TargetPlanNodeId: node, SourceFragmentInstanceId: source,
			StartSequenceId: a.start, BlockSizes: a.sizes, TsBlocks: a.inline,
		}
		if receiver.Eager && a.last {
			event.Last = &a.last
		}
		if err := l.control.Call(ctx, receiver.Address, methodAnnounce, event, nil); err != nil || event.GetLast() {
			return err
		}
	}
	if !a.last {
		return nil
	}
	return l.control.Call(ctx, receiver.Address, methodEnd, &datanode.TEndOfDataBlockEvent{
		TargetFragmentInstanceId: target, TargetPlanNodeId: node, SourceFragmentInstanceId: source, LastSequenceId: a.end() - 1,
	}, nil)
}

func (l *remoteLink) fetch(ctx context.Context, sender cluster.Peer, s span) ([]*block, error) {
	var reply datanode.TGetDataBlockResponse
	buffer, err := l.data.CallPooled(ctx, sender.Address, methodFetch, &datanode.TGetDataBlockRequest{
		SourceFragmentInstanceId: rpc.InstanceID(sender.ID), Index: sender.Channel, StartSequenceId: s.start, EndSequenceId: s.end,
	}, &reply)
	switch asked := int(s.end - s.start); {
	case err != nil:
		return nil, err
	case len(reply.TsBlocks) == 0:
		return nil, gone{sender.ID, rpc.FromFailure(reply.Failure)}
	case len(reply.TsBlocks) != asked:
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "instance %s sent %d blocks when asked for %d", sender.ID, len(reply.TsBlocks), asked)
	}
	frame := (&block{free: func() { memory.Free(buffer) }}).held()
	defer frame.release()
	blocks := make([]*block, len(reply.TsBlocks))
	for i, bytes := range reply.TsBlocks {
		frame.hold()
		blocks[i] = (&block{received: bytes, size: int64(len(bytes)) + blockOverhead, free: frame.release}).held()
	}
	return blocks, nil
}

func (l *remoteLink) acknowledge(ctx context.Context, sender cluster.Peer, s span) error {
	return l.control.Call(ctx, sender.Address, methodAcknowledge, &datanode.TAcknowledgeDataBlockEvent{
		SourceFragmentInstanceId: rpc.InstanceID(sender.ID), Index: sender.Channel, StartSequenceId: s.start, EndSequenceId: s.end,
	}, nil)
}

func (l *remoteLink) close(ctx context.Context, sender cluster.Peer) error {
	return l.control.Call(ctx, sender.Address, methodClose, &datanode.TCloseSinkChannelEvent{
		SourceFragmentInstanceId: rpc.InstanceID(sender.ID), Index: sender.Channel,
	}, nil)
}

// service returns MPPDataExchangeService. No handler waits.
func (m *Manager) service() rpc.Service {
	local := localLink{m}
	return rpc.Service{
		methodAnnounce: rpc.Handle(func(_ context.Context, e *datanode.TNewDataBlockEvent) (rpc.Message, error) {
			a := &announcement{start: e.StartSequenceId, sizes: e.BlockSizes, inline: e.TsBlocks, last: e.GetLast()}
			return nil, m.onAnnouncement(e.TargetFragmentInstanceId, e.TargetPlanNodeId, e.SourceFragmentInstanceId, a)
		}),
		methodEnd: rpc.Handle(func(_ context.Context, e *datanode.TEndOfDataBlockEvent) (rpc.Message, error) {
			a := &announcement{start: e.LastSequenceId + 1, last: true}
			return nil, m.onAnnouncement(e.TargetFragmentInstanceId, e.TargetPlanNodeId, e.SourceFragmentInstanceId, a)
		}),
		methodFetch: rpc.Handle(func(ctx context.Context, r *datanode.TGetDataBlockRequest) (rpc.Message, error) {
			return fetchReply(local.fetch(ctx, senderOf(r.SourceFragmentInstanceId, r.Index), span{r.StartSequenceId, r.EndSequenceId}))
		}),
		methodAcknowledge: rpc.Handle(func(ctx context.Context, e *datanode.TAcknowledgeDataBlockEvent) (rpc.Message, error) {
			return nil, local.acknowledge(ctx, senderOf(e.SourceFragmentInstanceId, e.Index), span{e.StartSequenceId, e.EndSequenceId})
		}),
		methodClose: rpc.Handle(func(ctx context.Context, e *datanode.TCloseSinkChannelEvent) (rpc.Message, error) {
			return nil, local.close(ctx, senderOf(e.SourceFragmentInstanceId, e.Index))
		}),
	}
}

func senderOf(id *datanode.TFragmentInstanceId, channel int32) cluster.Peer {
	return cluster.Peer{ID: rpc.FromInstanceID(id), Channel: channel}
}

// onAnnouncement checks an announcement from the wire, and delivers it.
func (m *Manager) onAnnouncement(target *datanode.TFragmentInstanceId, node string, source *datanode.TFragmentInstanceId, a *announcement) error {
	if a.start < 0 || int64(a.start)+int64(len(a.sizes)) > math.MaxInt32 {
		return errors.New("sequence ids run from 0 to 2^31-2")
	}
	if a.inline != nil && len(a.inline) != len(a.sizes) {
		return errors.New("tsBlocks and blockSizes differ in length")
	}
	for _, size := range a.sizes {
		if size <= 0 || size > math.MaxInt32 {
			return errors.New("block sizes run from 1 to 2^31-1")
		}
	}
	id, _ := strconv.ParseInt(node, 10, 32) // anything else gives an id that no exchange has
	a.exchange, a.sender = plan.ExchangeID(id), rpc.FromInstanceID(source)
	return m.deliver(rpc.FromInstanceID(target), a)
}

func fetchReply(blocks []*block, err error) (rpc.Message, error) {
	if stopped, ok := errors.AsType[gone](err); ok {
		return &datanode.TGetDataBlockResponse{Failure: rpc.Failure(stopped.cause)}, nil
	}
	if err != nil {
		return nil, err
	}
	if len(blocks) > 0 && blocks[0].encoded == nil {
		releaseAll(blocks)
		return nil, errors.New("the channel's receiver is in the sender's own process")
	}
	return blocksReply(blocks), nil
}

// A blocksReply is a TGetDataBlockResponse that is written straight from the pieces of
// its blocks, and holds them until it has been sent.
type blocksReply []*block

func (r blocksReply) Write(ctx context.Context, protocol thrift.TProtocol) error {
	out := protocol.(*rpc.Encoder)
	err := errors.Join(out.WriteFieldBegin(ctx, "tsBlocks", thrift.LIST, 1), out.WriteListBegin(ctx, thrift.STRING, len(r)))
	for _, b := range r {
		err = errors.Join(err, out.WriteParts(ctx, b.encoded.Pieces...))
	}
	return errors.Join(err, out.WriteFieldStop(ctx))
}

func (r blocksReply) Return() { releaseAll(r) }
