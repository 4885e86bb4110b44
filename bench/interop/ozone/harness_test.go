// Package ozone drives the workers of a real cluster with a client that is generated from
// Apache Ozone's own interface file. Run it with make interop-containers.
package ozone

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	pb "example.com/ozone/upstream"
)

type (
	request  = pb.ContainerCommandRequestProto
	response = pb.ContainerCommandResponseProto
)

const ok = pb.Result_SUCCESS

var (
	dataDir string
	cluster struct {
		Coordinator struct{ Flight string }
		Workers     []struct{ Container string }
	}
	// sent notes the commands that some test has had answered.
	sent   = map[pb.Type]bool{}
	lastID int64
)

func TestMain(m *testing.M) {
	if err := withCluster(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withCluster(m *testing.M) (err error) {
	dir := must(os.MkdirTemp("", "quern-ozone"))
	defer os.RemoveAll(dir) //nolint:errcheck // it is temporary
	dataDir = filepath.Join(dir, "data")
	ready := filepath.Join(dir, "ready.json")
	command := exec.Command(os.Getenv("QUERN_BIN"), "cluster", "--workers=3", "--data-dir", dataDir, "--ready-file", ready, "--log-level=error")
	command.Stderr = os.Stderr
	if err := command.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, command.Process.Signal(os.Interrupt), command.Wait()) }()
	if !eventually(func() bool {
		text, err := os.ReadFile(ready)
		return err == nil && json.Unmarshal(text, &cluster) == nil
	}) {
		return errors.New("the cluster did not start")
	}
	if m.Run() != 0 || flag.Lookup("test.run").Value.String() != "" {
		return nil
	}
	for number, name := range pb.Type_name {
		if !sent[pb.Type(number)] {
			err = errors.Join(err, fmt.Errorf("no test sent %s", name))
		}
	}
	return err
}

func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func same(t *testing.T, what string, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Errorf("%s: got %d bytes that are not the %d wanted", what, len(got), len(want))
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{byte(size)}).Read(data))
	return data
}

// A client talks to one worker about one container.
type client struct {
	*testing.T
	conn   *grpc.ClientConn
	stream pb.XceiverClientProtocolService_SendClient
	id     int64
}

func dial(t *testing.T, worker int, id int64) *client {
	conn := must(grpc.NewClient("passthrough:///"+cluster.Workers[worker].Container, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20))))
	t.Cleanup(func() { conn.Close() })
	return &client{t, conn, must(pb.NewXceiverClientProtocolServiceClient(conn).Send(t.Context())), id}
}

// fresh returns a client for a container that does not exist yet.
func fresh(t *testing.T) *client {
	lastID++
	return dial(t, 0, lastID)
}

func (c *client) do(want pb.Result, command pb.Type, r *request) *response {
	c.Helper()
	r.CmdType, r.ContainerID, r.DatanodeUuid, r.TraceID, r.Version = &command, &c.id, new("any"), new(c.Name()), new(uint32(3))
	if err := c.stream.Send(r); err != nil {
		c.Fatal(err)
	}
	reply := must(c.stream.Recv())
	if reply.GetResult() != want || reply.GetCmdType() != command || reply.GetTraceID() != c.Name() || want != ok && reply.GetMessage() == "" {
		c.Fatalf("%v: got %v %v (%s), want %v", command, reply.GetCmdType(), reply.GetResult(), reply.GetMessage(), want)
	}
	sent[command] = true
	return reply
}

func (c *client) block(id int64) *pb.DatanodeBlockID {
	return &pb.DatanodeBlockID{ContainerID: &c.id, LocalID: &id}
}

func (c *client) create(want pb.Result, state pb.ContainerDataProto_State) {
	c.Helper()
	c.do(want, pb.Type_CreateContainer, &request{CreateContainer: &pb.CreateContainerRequestProto{State: &state}})
}

func (c *client) describe(want pb.Result) *pb.ContainerDataProto {
	c.Helper()
	return c.do(want, pb.Type_ReadContainer, &request{ReadContainer: &pb.ReadContainerRequestProto{}}).GetReadContainer().GetContainerData()
}

func (c *client) list(count uint32) []*pb.ContainerDataProto {
	c.Helper()
	return c.do(ok, pb.Type_ListContainer, &request{ListContainer: &pb.ListContainerRequestProto{Count: &count}}).ListContainer.ContainerData
}

func (c *client) close(want pb.Result) {
	c.Helper()
	c.do(want, pb.Type_CloseContainer, &request{CloseContainer: &pb.CloseContainerRequestProto{}})
}

func (c *client) delete(want pb.Result, force bool) {
	c.Helper()
	c.do(want, pb.Type_DeleteContainer, &request{DeleteContainer: &pb.DeleteContainerRequestProto{ForceDelete: &force}})
}

func (c *client) write(want pb.Result, block int64, info *pb.ChunkInfo, data []byte) {
	c.Helper()
	c.do(want, pb.Type_WriteChunk, &request{WriteChunk: &pb.WriteChunkRequestProto{BlockID: c.block(block), ChunkData: info, Data: data}})
}

func (c *client) commit(want pb.Result, data *pb.BlockData) *pb.GetCommittedBlockLengthResponseProto {
	c.Helper()
	return c.do(want, pb.Type_PutBlock, &request{PutBlock: &pb.PutBlockRequestProto{BlockData: data}}).GetPutBlock().GetCommittedBlockLength()
}

// put writes a block in chunks of a size, and commits it.
func (c *client) put(block int64, kind pb.ChecksumType, data []byte, size int) *pb.BlockData {
	c.Helper()
	whole := &pb.BlockData{BlockID: c.block(block)}
	for part := range slices.Chunk(data, size) {
		info := chunk(kind, size*len(whole.Chunks), part)
		c.write(ok, block, info, part)
		whole.Chunks = append(whole.Chunks, info)
	}
	committed := c.commit(ok, whole)
	equal(c.T, "the committed length", committed.GetBlockLength(), int64(len(data)))
	whole.BlockID, whole.Size = committed.BlockID, committed.BlockLength
	return whole
}

func (c *client) get(want pb.Result, id *pb.DatanodeBlockID) *pb.BlockData {
	c.Helper()
	return c.do(want, pb.Type_GetBlock, &request{GetBlock: &pb.GetBlockRequestProto{BlockID: id}}).GetGetBlock().GetBlockData()
}

func (c *client) read(want pb.Result, block int64, offset, length int) []byte {
	c.Helper()
	body := &pb.ReadChunkRequestProto{BlockID: c.block(block), ChunkData: chunk(pb.ChecksumType_NONE, offset, nil)}
	body.ChunkData.Len = new(uint64(length))
	return c.do(want, pb.Type_ReadChunk, &request{ReadChunk: body}).GetReadChunk().GetData()
}

func (c *client) tree(want pb.Result) *pb.ContainerMerkleTree {
	c.Helper()
	reply := c.do(want, pb.Type_GetContainerChecksumInfo, &request{GetContainerChecksumInfo: &pb.GetContainerChecksumInfoRequestProto{ContainerID: &c.id}})
	var info pb.ContainerChecksumInfo
	if err := proto.Unmarshal(reply.GetGetContainerChecksumInfo().GetContainerChecksumInfo(), &info); err != nil {
		c.Fatal(err)
	}
	return info.ContainerMerkleTree
}

const span = 16 << 10

func chunk(kind pb.ChecksumType, offset int, data []byte) *pb.ChunkInfo {
	return &pb.ChunkInfo{ChunkName: new(fmt.Sprint("chunk_", offset)), Offset: new(uint64(offset)), Len: new(uint64(len(data))), ChecksumData: sums(kind, data)}
}

func sums(kind pb.ChecksumType, data []byte) *pb.ChecksumData {
	all := &pb.ChecksumData{Type: &kind, BytesPerChecksum: new(uint32(span))}
	for part := range slices.Chunk(data, span) {
		switch kind {
		case pb.ChecksumType_CRC32:
			all.Checksums = append(all.Checksums, binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(part)))
		case pb.ChecksumType_CRC32C:
			all.Checksums = append(all.Checksums, binary.BigEndian.AppendUint32(nil, crc32.Checksum(part, crc32.MakeTable(crc32.Castagnoli))))
		case pb.ChecksumType_SHA256:
			all.Checksums = append(all.Checksums, new(sha256.Sum256(part))[:])
		case pb.ChecksumType_MD5:
			all.Checksums = append(all.Checksums, new(md5.Sum(part))[:])
		}
	}
	return all
}

func pair(key, value string) []*pb.KeyValue { return []*pb.KeyValue{{Key: &key, Value: &value}} }

// damage flips a byte of one replica of a container's block 1, and returns that file.
func (c *client) damage(offset int) string {
	path := must(filepath.Glob(filepath.Join(dataDir, "nodes", "*", c.describe(ok).GetContainerPath(), "1.block")))[0]
	data := must(os.ReadFile(path))
	data[offset] ^= 1
	if err := os.WriteFile(path, data, 0o600); err != nil {
		c.Fatal(err)
	}
	return path
}
