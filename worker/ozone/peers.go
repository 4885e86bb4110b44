package ozone

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/ozone"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/container"
)

// Peers implements container.Peers. Segments are compressed already, and travel as they are.
type Peers struct {
	config Config
	life   context.Context
	stop   context.CancelCauseFunc
}

// NewPeers returns the client by which a node reaches the others' containers.
func NewPeers(config Config) *Peers {
	life, stop := context.WithCancelCause(context.Background())
	return &Peers{config: config, life: life, stop: stop}
}

// Close fails the calls in progress, and later ones, with 57P01.
func (p *Peers) Close() { p.stop(sqlerr.New(sqlerr.AdminShutdown, "the node is shutting down")) }

// A peer is another node, as the holder of one container.
type peer struct {
	conn    *grpc.ClientConn
	address string
	store   *container.Store // this node's
	id      int64
}

// with gives each copy a connection of its own. That costs little beside a segment, and
// no copy then waits on another, or on a pause that a past failure earned.
func (p *Peers) with(ctx context.Context, address string, id int64, f func(context.Context, *peer) error) error {
	store, err := p.config.Store()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(metadata.AppendToOutgoingContext(ctx, proofKey, p.config.proof()))
	defer cancel(nil)
	defer context.AfterFunc(p.life, func() { cancel(context.Cause(p.life)) })()
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(p.config.transport()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithReadBufferSize(bufferBytes), grpc.WithWriteBufferSize(bufferBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)))
	if err != nil {
		return sqlerr.New(sqlerr.ConnectionFailure, "bad container address %q: %w", address, err)
	}
	defer conn.Close() //nolint:errcheck // the calls are over
	if err = f(ctx, &peer{conn: conn, address: address, store: store, id: id}); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Push implements container.Peers.
func (p *Peers) Push(ctx context.Context, address string, id int64) error {
	return p.with(ctx, address, id, func(ctx context.Context, to *peer) error { return to.push(ctx) })
}

// Pull implements container.Peers.
func (p *Peers) Pull(ctx context.Context, address string, id int64) error {
	return p.with(ctx, address, id, func(ctx context.Context, from *peer) error {
		if from.store.Healthy(id) {
			return nil
		}
		err := from.store.Repair(ctx, id, from)
		if errors.Is(err, container.ErrLost) || errors.Is(err, container.ErrNotFound) {
			return from.download(ctx)
		}
		return err
	})
}

// Repair implements container.Peers.
func (p *Peers) Repair(ctx context.Context, address string, id int64) error {
	return p.with(ctx, address, id, func(ctx context.Context, from *peer) error {
		switch err := from.store.Repair(ctx, id, from); {
		case errors.Is(err, container.ErrNotFound):
			return nil // it was deleted meanwhile, and must not come back
		case errors.Is(err, container.ErrLost):
			return from.download(ctx)
		default:
			return err
		}
	})
}

func (p *peer) push(ctx context.Context) error {
	stream, err := pb.NewIntraDatanodeProtocolServiceClient(p.conn).Upload(ctx)
	if err != nil {
		return fromStatus(p.address, err)
	}
	var broken error
	out := &splitter{send: func(offset uint64, data []byte, _ bool) error {
		broken = stream.Send(&pb.SendContainerRequest{ContainerID: &p.id, Offset: &offset, Data: data})
		return broken
	}}
	if err = p.store.Export(p.id, out); err == nil {
		err = out.finish()
	}
	if err != nil && broken == nil {
		return err
	}
	// If the stream broke, this tells why.
	if _, err := stream.CloseAndRecv(); err != nil {
		return fromStatus(p.address, err)
	}
	return nil
}

func (p *peer) download(ctx context.Context) error {
	stream, err := pb.NewIntraDatanodeProtocolServiceClient(p.conn).Download(ctx,
		&pb.CopyContainerRequestProto{ContainerID: &p.id, ReadOffset: new(uint64(0))})
	if err != nil {
		return fromStatus(p.address, err)
	}
	return p.store.Import(p.id, &joiner{id: p.id, receive: func() (piece, error) {
		message, err := stream.Recv()
		if err != nil && !errors.Is(err, io.EOF) {
			err = fromStatus(p.address, err)
		}
		return piece{message.GetContainerID(), message.GetReadOffset(), message.GetData()}, err
	}})
}

func (p *peer) call(ctx context.Context, command pb.Type, r *request) (*response, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewXceiverClientProtocolServiceClient(p.conn).Send(ctx)
	if err != nil {
		return nil, fromStatus(p.address, err)
	}
	r.CmdType, r.ContainerID, r.DatanodeUuid = &command, &p.id, new("")
	_ = stream.Send(r) // if the stream broke, Recv tells why
	reply, err := stream.Recv()
	if err == nil && reply.GetResult() != pb.Result_SUCCESS {
		err = statusOf(reply.GetResult(), reply.GetMessage())
	}
	if err != nil {
		return nil, fromStatus(p.address, err)
	}
	return reply, nil
}

// Tree implements container.Replica.
func (p *peer) Tree(ctx context.Context) (container.Tree, error) {
	reply, err := p.call(ctx, pb.Type_GetContainerChecksumInfo, &request{GetContainerChecksumInfo: &pb.GetContainerChecksumInfoRequestProto{}})
	var info pb.ContainerChecksumInfo
	if err == nil {
		err = proto.Unmarshal(reply.GetGetContainerChecksumInfo().GetContainerChecksumInfo(), &info)
	}
	return fromTree(info.ContainerMerkleTree), err
}

// Read implements container.Replica.
func (p *peer) Read(ctx context.Context, block, offset, length int64) ([]byte, error) {
	reply, err := p.call(ctx, pb.Type_ReadChunk, &request{ReadChunk: &pb.ReadChunkRequestProto{
		BlockID:   &pb.DatanodeBlockID{ContainerID: &p.id, LocalID: &block},
		ChunkData: toChunk(container.Chunk{Offset: offset, Len: length, Checksums: container.Checksums{Algorithm: container.NoChecksum}}),
	}})
	return reply.GetReadChunk().GetData(), err
}
