package ozone

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/ozone"
	"github.com/querndb/quern/storage/container"
	"github.com/querndb/quern/storage/durable/durabletest"
)

// bench/interop/ozone has the tests of each command, by a client of upstream's interface.

type client struct {
	t      testing.TB
	stream pb.XceiverClientProtocolService_SendClient
	id     int64
}

func connect(t testing.TB, n *node, id int64) *client {
	conn, err := grpc.NewClient("passthrough:///"+n.address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	stream, err := pb.NewXceiverClientProtocolServiceClient(conn).Send(t.Context())
	must(t, err)
	return &client{t, stream, id}
}

func (c *client) expect(want pb.Result, command pb.Type, r *request) *response {
	c.t.Helper()
	r.CmdType, r.ContainerID, r.DatanodeUuid = &command, &c.id, new("")
	must(c.t, c.stream.Send(r))
	reply, err := c.stream.Recv()
	if err != nil || reply.GetResult() != want {
		c.t.Fatalf("%v: got %v (%s), %v; want %v", command, reply.GetResult(), reply.GetMessage(), err, want)
	}
	return reply
}

func (c *client) block(id int64) *pb.DatanodeBlockID {
	return &pb.DatanodeBlockID{ContainerID: &c.id, LocalID: &id}
}

func chunkInfo(offset int64, data []byte) *pb.ChunkInfo {
	return toChunk(container.Chunk{Offset: offset, Len: int64(len(data)), Checksums: container.Sum(container.CRC32, 4, data)})
}

// bodies returns a request that has the body of every command that changes a container.
func (c *client) bodies(block int64, data []byte) *request {
	id, chunk := c.block(block), chunkInfo(0, data)
	put := &pb.PutBlockRequestProto{BlockData: &pb.BlockData{BlockID: id, Chunks: []*pb.ChunkInfo{chunk}}}
	return &request{
		CreateContainer: &pb.CreateContainerRequestProto{},
		UpdateContainer: &pb.UpdateContainerRequestProto{Metadata: []*pb.KeyValue{{Key: new("k")}}, ForceUpdate: new(true)},
		DeleteContainer: &pb.DeleteContainerRequestProto{ForceDelete: new(true)},
		CloseContainer:  &pb.CloseContainerRequestProto{},
		PutBlock:        put,
		DeleteBlock:     &pb.DeleteBlockRequestProto{BlockID: id},
		FinalizeBlock:   &pb.FinalizeBlockRequestProto{BlockID: id},
		WriteChunk:      &pb.WriteChunkRequestProto{BlockID: id, ChunkData: chunk, Data: data},
		DeleteChunk:     &pb.DeleteChunkRequestProto{BlockID: id, ChunkData: chunk},
		PutSmallFile:    &pb.PutSmallFileRequestProto{Block: put, ChunkInfo: chunk, Data: data},
	}
}

var changes = []pb.Type{
	pb.Type_CreateContainer, pb.Type_UpdateContainer, pb.Type_StreamInit, pb.Type_WriteChunk, pb.Type_PutBlock, pb.Type_DeleteChunk,
	pb.Type_PutSmallFile, pb.Type_FinalizeBlock, pb.Type_DeleteBlock, pb.Type_CloseContainer, pb.Type_DeleteContainer,
}

func TestAClientCannotChangeATablesContainer(t *testing.T) {
	n := startNode(t, "s", nil)
	id := n.write(t, []byte("rows"))
	for _, target := range []int64{id, n.NewTableID()} {
		c := connect(t, n, target)
		for _, command := range changes {
			c.expect(pb.Result_CLOSED_CONTAINER_IO, command, c.bodies(container.TableBlock, []byte("mine")))
		}
	}
	own := connect(t, n, 1)
	own.expect(pb.Result_CONTAINER_ID_MISMATCH, pb.Type_WriteChunk, (&client{id: id}).bodies(container.TableBlock, []byte("mine")))
	if n.expect(t, id, []byte("rows")); len(n.List()) != 1 {
		t.Errorf("listed %v", n.List())
	}
	for _, command := range changes {
		own.expect(pb.Result_SUCCESS, command, own.bodies(container.TableBlock, []byte("mine")))
	}
}

func TestAWriteAfterARecoveryIsDeletedCreatesNothing(t *testing.T) {
	n := startNode(t, "", nil)
	c := connect(t, n, 1)
	c.expect(pb.Result_SUCCESS, pb.Type_CreateContainer, &request{CreateContainer: &pb.CreateContainerRequestProto{State: pb.ContainerDataProto_RECOVERING.Enum()}})
	c.expect(pb.Result_SUCCESS, pb.Type_WriteChunk, c.bodies(1, []byte("first")))
	c.expect(pb.Result_SUCCESS, pb.Type_DeleteContainer, c.bodies(1, []byte{}))
	c.expect(pb.Result_CONTAINER_MISSING, pb.Type_WriteChunk, c.bodies(2, []byte("second")))
	c.expect(pb.Result_CONTAINER_NOT_FOUND, pb.Type_ReadContainer, &request{ReadContainer: &pb.ReadContainerRequestProto{}})
}

func TestCommitsWithoutASizeKeepNoFileOpen(t *testing.T) {
	n := startNode(t, "", nil)
	c := connect(t, n, 1)
	for block := range int64(1000) {
		c.expect(pb.Result_SUCCESS, pb.Type_WriteChunk, c.bodies(block, []byte("data")))
		c.expect(pb.Result_SUCCESS, pb.Type_PutBlock, c.bodies(block, []byte("data")))
	}
	if info, err := n.Describe(1); err != nil || info.Blocks != 1000 || n.disk.OpenFiles() != 0 {
		t.Errorf("%d blocks and %d open files: %v", info.Blocks, n.disk.OpenFiles(), err)
	}
}

func TestReadingABlockPastItsEndIsAnswered(t *testing.T) {
	c := connect(t, startNode(t, "", nil), 1)
	c.expect(pb.Result_SUCCESS, pb.Type_PutSmallFile, c.bodies(1, []byte("0123456789")))
	read := func(want pb.Result, offset uint64) *pb.ReadBlockResponseProto {
		return c.expect(want, pb.Type_ReadBlock, &request{ReadBlock: &pb.ReadBlockRequestProto{BlockID: c.block(1), Offset: &offset, Length: new(uint64(1 << 63))}}).ReadBlock
	}
	for _, offset := range []uint64{10, 11, 1 << 63} {
		read(pb.Result_INVALID_ARGUMENT, offset)
	}
	if got := read(pb.Result_SUCCESS, 9); string(got.Data) != "89" || got.GetOffset() != 8 {
		t.Errorf("read %v", got)
	}
}

func TestAFullDiskRefusesAWriteAndHarmsNothing(t *testing.T) {
	n := startNode(t, "", nil)
	c := connect(t, n, 1)
	c.expect(pb.Result_SUCCESS, pb.Type_PutSmallFile, c.bodies(1, []byte("data")))
	for _, free := range []int64{0, 2, 10} {
		n.disk.SetFree(free)
		c.expect(pb.Result_DISK_OUT_OF_SPACE, pb.Type_PutSmallFile, c.bodies(2, []byte("more")))
	}
	n.disk.SetFree(-1)
	c.expect(pb.Result_SUCCESS, pb.Type_PutSmallFile, c.bodies(2, []byte("more")))
	n.expect(t, 1, []byte("data"))
}

func TestEveryCompressionCarriesAStream(t *testing.T) {
	data := bytes.Repeat(noise(1000), 2500)
	for number := range pb.CopyContainerCompressProto_name {
		how := pb.CopyContainerCompressProto(number)
		var pieces []piece
		out := &splitter{send: func(offset uint64, data []byte, _ bool) error {
			pieces = append(pieces, piece{1, offset, bytes.Clone(data)})
			return nil
		}}
		w, err := compress(how, out)
		must(t, err)
		_, err = w.Write(data)
		must(t, errors.Join(err, w.Close(), out.finish()))
		r, err := decompress(how, &joiner{id: 1, receive: func() (next piece, err error) {
			if len(pieces) == 0 {
				return next, io.EOF
			}
			next, pieces = pieces[0], pieces[1:]
			return next, nil
		}})
		must(t, err)
		if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, data) || r.Close() != nil {
			t.Errorf("%v: %d bytes, %v", how, len(got), err)
		}
	}
}

// FuzzCommand checks that no request panics, or leaves a container that seems damaged.
func FuzzCommand(f *testing.F) {
	c := &client{id: 1}
	for number := range pb.Type_name {
		r := c.bodies(1, []byte("other bytes"))
		r.CmdType, r.ContainerID, r.DatanodeUuid = pb.Type(number).Enum(), &c.id, new("")
		r.ReadChunk = &pb.ReadChunkRequestProto{BlockID: c.block(1), ChunkData: chunkInfo(1, []byte("abc")), ReadChunkVersion: pb.ReadChunkVersion_V1.Enum()}
		r.ReadBlock = &pb.ReadBlockRequestProto{BlockID: c.block(1), Offset: new(uint64(1)), Length: new(uint64(9)), ResponseDataSize: new(uint32(4))}
		seed, err := proto.Marshal(r)
		must(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var r request
		if proto.Unmarshal(data, &r) != nil || r.GetEcho().GetSleepTimeMs() > 0 {
			return
		}
		store, err := container.Open(durabletest.New(1), t.TempDir())
		must(t, err)
		first := &call{store: store, id: 1}
		_, err = first.putSmallFile(c.bodies(1, []byte("0123456789")).PutSmallFile)
		must(t, err)
		_, _ = (&call{stream: deafStream{}, store: store, request: &r, id: r.GetContainerID()}).run()
		scrubber := container.NewScrubber(store, container.ScrubConfig{})
		defer scrubber.Close()
		if report, err := scrubber.Scrub(t.Context()); err != nil || report.Damaged > 0 {
			t.Errorf("%+v, %v", report, err)
		}
	})
}

type deafStream struct {
	pb.XceiverClientProtocolService_SendServer
}

func (deafStream) Send(*response) error     { return nil }
func (deafStream) Context() context.Context { return context.Background() }
