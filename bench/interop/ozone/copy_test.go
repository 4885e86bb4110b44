package ozone

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "example.com/ozone/upstream"
)

const plain = pb.CopyContainerCompressProto_NO_COMPRESSION

func (c *client) download(want codes.Code, how pb.CopyContainerCompressProto) (archive []byte) {
	c.Helper()
	stream := must(pb.NewIntraDatanodeProtocolServiceClient(c.conn).Download(c.Context(),
		&pb.CopyContainerRequestProto{ContainerID: &c.id, ReadOffset: new(uint64(0)), Compression: &how}))
	for ended := false; ; {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			equal(c.T, "the download ended with eof", ended, true)
			equal(c.T, "the download", codes.OK, want)
			return archive
		} else if err != nil {
			equal(c.T, "the download", status.Code(err), want)
			return nil
		}
		equal(c.T, "the offset and length", [2]uint64{part.GetReadOffset(), part.GetLen()}, [2]uint64{uint64(len(archive)), uint64(len(part.Data))})
		archive, ended = append(archive, part.Data...), part.GetEof()
	}
}

func (c *client) upload(want codes.Code, how pb.CopyContainerCompressProto, archive []byte, offset uint64) {
	c.Helper()
	stream := must(pb.NewIntraDatanodeProtocolServiceClient(c.conn).Upload(c.Context()))
	for part := range slices.Chunk(archive, 700_000) {
		if stream.Send(&pb.SendContainerRequest{ContainerID: &c.id, Offset: new(offset), Data: part, Compression: &how}) != nil {
			break // the reply tells why
		}
		offset += uint64(len(part))
	}
	if _, err := stream.CloseAndRecv(); status.Code(err) != want {
		c.Errorf("uploading with %v: got %v, want %v", how, err, want)
	}
}

func TestCopyingWithEachCompression(t *testing.T) {
	from, data := fresh(t), append(noise(1<<20), make([]byte, 2<<20)...)
	to := dial(t, 1, from.id)
	from.download(codes.NotFound, plain)
	block := from.put(1, pb.ChecksumType_SHA256, data, 1<<20)
	from.download(codes.FailedPrecondition, plain)
	from.close(ok)
	for how, magic := range map[pb.CopyContainerCompressProto]string{
		plain:                                "QARC",
		pb.CopyContainerCompressProto_GZIP:   "\x1f\x8b",
		pb.CopyContainerCompressProto_LZ4:    "\x04\x22\x4d\x18",
		pb.CopyContainerCompressProto_SNAPPY: "\xff\x06\x00\x00sNaPpY",
		pb.CopyContainerCompressProto_ZSTD:   "\x28\xb5\x2f\xfd",
	} {
		archive := from.download(codes.OK, how)
		equal(t, how.String()+" has its format", bytes.HasPrefix(archive, []byte(magic)), true)
		equal(t, how.String()+" is smaller", len(archive) < len(data), how != plain)
		flipped := bytes.Clone(archive)
		flipped[len(flipped)/2] ^= 1
		to.upload(codes.InvalidArgument, how, flipped, 0)
		to.upload(codes.InvalidArgument, how, archive[:len(archive)/2], 0)
		to.upload(codes.InvalidArgument, how, archive, 1)
		to.describe(pb.Result_CONTAINER_NOT_FOUND)
		to.upload(codes.OK, how, archive, 0)
		to.upload(codes.AlreadyExists, how, archive, 0)
		equal(t, "the block", proto.Equal(to.get(ok, block.BlockID), block), true)
		equal(t, "the tree", proto.Equal(to.tree(ok), from.tree(ok)), true)
		same(t, "the data", to.read(ok, 1, 0, len(data)), data)
		to.delete(ok, true)
	}
}

func sql(t *testing.T, text string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), os.Getenv("QUERN_BIN"), "sql", "--connect", cluster.Coordinator.Flight, "--format=csv", "-c", text).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", text, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestATablesContainerCanBeReadAndNotChanged(t *testing.T) {
	sql(t, "CREATE TABLE t AS SELECT n, md5(n::text) AS s FROM generate_series(1, 300000) g(n)")
	c := dial(t, 0, 1<<62)
	if !eventually(func() bool { return len(c.list(1)) > 0 }) {
		t.Fatal("the table has no container")
	}
	c.id = c.list(1)[0].GetContainerID()
	same(t, "the segment's start", c.read(ok, 1, 0, 4), []byte("PAR1"))

	const refused = pb.Result_CLOSED_CONTAINER_IO
	c.write(refused, 1, chunk(crc, 0, noise(9)), noise(9))
	c.commit(refused, &pb.BlockData{BlockID: c.block(1)})
	c.do(refused, pb.Type_DeleteBlock, &request{DeleteBlock: &pb.DeleteBlockRequestProto{BlockID: c.block(1)}}) //nolint:staticcheck // older clients still send it
	c.delete(refused, true)
	c.upload(codes.PermissionDenied, plain, c.download(codes.OK, plain), 0)

	// Whichever replica is damaged, a read of it has it repaired.
	var replicas []*client
	for worker := range cluster.Workers {
		r := dial(t, worker, c.id)
		eventually(func() bool {
			return slices.ContainsFunc(r.list(1), func(d *pb.ContainerDataProto) bool { return d.GetContainerID() == c.id })
		})
		replicas = append(replicas, r)
	}
	path := c.damage(100)
	whole := must(os.ReadFile(path))
	whole[100] ^= 1
	for _, r := range replicas {
		stream := must(pb.NewIntraDatanodeProtocolServiceClient(r.conn).Download(t.Context(), &pb.CopyContainerRequestProto{ContainerID: &c.id, ReadOffset: new(uint64(0))}))
		if _, err := stream.Recv(); err != nil {
			equal(t, "reading damage", status.Code(err), codes.DataLoss)
		}
	}
	equal(t, "it is repaired", eventually(func() bool { return bytes.Equal(must(os.ReadFile(path)), whole) }), true)
	c.damage(200)
	sql(t, "CALL scrub()")
	same(t, "the segment after a scrub", must(os.ReadFile(path)), whole)
	equal(t, "the table", sql(t, "SELECT sum(n) AS total FROM t WHERE s = md5(n::text)"), "total\n45000150000")
}
