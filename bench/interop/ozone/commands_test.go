package ozone

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	pb "example.com/ozone/upstream"
)

const crc = pb.ChecksumType_CRC32

func TestAContainersLife(t *testing.T) {
	c := fresh(t)
	c.describe(pb.Result_CONTAINER_NOT_FOUND)
	c.do(ok, pb.Type_CreateContainer, &request{CreateContainer: &pb.CreateContainerRequestProto{Metadata: pair("a", "1")}})
	c.create(pb.Result_CONTAINER_ALREADY_EXISTS, pb.ContainerDataProto_OPEN)
	update := func(want pb.Result, key, value string, force bool) {
		c.do(want, pb.Type_UpdateContainer, &request{UpdateContainer: &pb.UpdateContainerRequestProto{Metadata: pair(key, value), ForceUpdate: &force}})
	}
	update(ok, "b", "2", false)
	c.delete(pb.Result_DELETE_ON_OPEN_CONTAINER, false)
	c.put(1, crc, []byte("123456789"), 100)
	c.tree(pb.Result_UNCLOSED_CONTAINER_IO)
	c.close(ok)
	c.close(ok)
	update(pb.Result_UNSUPPORTED_REQUEST, "b", "3", false)
	update(ok, "b", "4", true)
	data := c.describe(ok)
	equal(t, "the description", fmt.Sprintln(data.GetState(), data.GetBlockCount(), data.GetBytesUsed(), len(data.Metadata), data.Metadata[1].GetValue()), "CLOSED 1 9 2 4\n")
	equal(t, "the listing", proto.Equal(c.list(1)[0], data), true)
	equal(t, "the root", c.tree(ok).GetDataChecksum(), 0x9D043FCA)

	c.delete(pb.Result_DELETE_ON_NON_EMPTY_CONTAINER, false)
	for _, want := range []pb.Result{ok, pb.Result_NO_SUCH_BLOCK} {
		c.do(want, pb.Type_DeleteBlock, &request{DeleteBlock: &pb.DeleteBlockRequestProto{BlockID: c.block(1)}}) //nolint:staticcheck // older clients still send it
	}
	c.read(pb.Result_UNABLE_TO_FIND_CHUNK, 1, 0, 9)
	tree := c.tree(ok)
	equal(t, "the root after a deletion", tree.GetDataChecksum(), 0x9D043FCA)
	equal(t, "deleted", tree.BlockMerkleTree[0].GetDeleted(), true)
	c.delete(ok, false)
	c.describe(pb.Result_CONTAINER_NOT_FOUND)
}

func TestStates(t *testing.T) {
	for state, want := range map[pb.ContainerDataProto_State][2]pb.Result{
		pb.ContainerDataProto_OPEN:         {ok, ok},
		pb.ContainerDataProto_CLOSING:      {ok, ok},
		pb.ContainerDataProto_RECOVERING:   {ok, ok},
		pb.ContainerDataProto_QUASI_CLOSED: {pb.Result_CLOSED_CONTAINER_IO, ok},
		pb.ContainerDataProto_CLOSED:       {pb.Result_CLOSED_CONTAINER_IO, ok},
		pb.ContainerDataProto_UNHEALTHY:    {pb.Result_CONTAINER_UNHEALTHY, pb.Result_CONTAINER_UNHEALTHY},
		pb.ContainerDataProto_INVALID:      {pb.Result_INVALID_CONTAINER_STATE, pb.Result_INVALID_CONTAINER_STATE},
	} {
		c := fresh(t)
		c.create(ok, state)
		equal(t, "the state", c.describe(ok).GetState(), state)
		c.write(want[0], 1, chunk(crc, 0, noise(5)), noise(5))
		c.close(want[1])
		c.delete(ok, true)
	}
	c := fresh(t)
	c.create(ok, pb.ContainerDataProto_RECOVERING)
	c.delete(ok, true)
	c.write(pb.Result_CONTAINER_MISSING, 1, chunk(crc, 0, noise(5)), noise(5))
}

func TestEveryChecksumAndEveryRead(t *testing.T) {
	c, data := fresh(t), noise(9<<20+77)
	for number := range pb.ChecksumType_name {
		kind, id := pb.ChecksumType(number), int64(number)
		block := c.put(id, kind, data, 4<<20)
		equal(t, "the block", proto.Equal(c.get(ok, c.block(id)), block), true)
		same(t, "a range over two chunks", c.read(ok, id, 4<<20-5, 70_000), data[4<<20-5:][:70_000])

		reply := c.do(ok, pb.Type_ReadChunk, &request{ReadChunk: &pb.ReadChunkRequestProto{
			BlockID: c.block(id), ChunkData: block.Chunks[2], ReadChunkVersion: pb.ReadChunkVersion_V1.Enum(),
		}})
		buffers, size, rounding := reply.ReadChunk.GetDataBuffers().Buffers, span, span
		if kind == pb.ChecksumType_NONE {
			size, rounding = 1<<20, 64<<10
		}
		equal(t, "the buffers", slices.EqualFunc(buffers, slices.Collect(slices.Chunk(data[8<<20:], size)), bytes.Equal), true)

		offset := 3<<20 + rounding
		part := c.do(ok, pb.Type_ReadBlock, &request{ReadBlock: &pb.ReadBlockRequestProto{
			BlockID: c.block(id), Offset: new(uint64(offset + 9)), Length: new(uint64(32 << 20)),
		}}).ReadBlock
		for {
			equal(t, "a streamed offset", part.GetOffset(), uint64(offset))
			same(t, "streamed data", part.Data, data[offset:min(offset+1<<20, len(data))])
			equal(t, "streamed checksums", slices.EqualFunc(part.ChecksumData.Checksums, sums(kind, part.Data).Checksums, bytes.Equal), true)
			if offset += 1 << 20; offset >= len(data) {
				break
			}
			part = must(c.stream.Recv()).ReadBlock
		}
	}
	c.do(pb.Result_INVALID_ARGUMENT, pb.Type_ReadBlock, &request{ReadBlock: &pb.ReadBlockRequestProto{
		BlockID: c.block(1), Offset: new(uint64(len(data))), Length: new(uint64(1)),
	}})
	c.put(9, crc, noise(32<<20), 32<<20)
	same(t, "the largest chunk", c.read(ok, 9, 0, 32<<20), noise(32<<20))
	c.delete(ok, true)
}

func TestSequenceIDsAndReplicaIndexes(t *testing.T) {
	c := fresh(t)
	c.do(ok, pb.Type_CreateContainer, &request{CreateContainer: &pb.CreateContainerRequestProto{ReplicaIndex: new(int32(2))}})
	first, second := c.put(1, crc, noise(10), 10).BlockID, c.put(2, crc, noise(10), 10).BlockID
	equal(t, "the next sequence id", second.GetBlockCommitSequenceId(), first.GetBlockCommitSequenceId()+1)
	length := func(want pb.Result) int64 {
		body := &pb.GetCommittedBlockLengthRequestProto{BlockID: first}
		return c.do(want, pb.Type_GetCommittedBlockLength, &request{GetCommittedBlockLength: body}).GetGetCommittedBlockLength().GetBlockLength()
	}
	c.get(ok, first)
	*first.BlockCommitSequenceId++
	c.get(pb.Result_BCSID_MISMATCH, first)
	equal(t, "the length", length(ok), 10)
	*first.BlockCommitSequenceId++
	c.get(pb.Result_UNKNOWN_BCSID, first)
	length(pb.Result_UNKNOWN_BCSID)
	second.ReplicaIndex = new(int32(3))
	c.get(pb.Result_CONTAINER_NOT_FOUND, second)
}

func TestIncrementalCommits(t *testing.T) {
	c, data := fresh(t), noise(250)
	for _, step := range [][3]int{{0, 40, 40}, {0, 100, 100}, {100, 130, 130}, {100, 130, 130}, {100, 200, 200}, {200, 250, 250}, {100, 130, 250}} {
		part := data[step[0]:step[1]]
		info := chunk(crc, step[0], part)
		reply := c.do(ok, pb.Type_WriteChunk, &request{WriteChunk: &pb.WriteChunkRequestProto{
			BlockID: c.block(1), ChunkData: info, Data: part,
			Block: &pb.PutBlockRequestProto{BlockData: &pb.BlockData{BlockID: c.block(1), Metadata: pair("incremental", ""), Chunks: []*pb.ChunkInfo{info}}},
		}})
		equal(t, "the length", reply.WriteChunk.CommittedBlockLength.GetBlockLength(), int64(step[2]))
	}
	for range 2 {
		block := c.do(ok, pb.Type_FinalizeBlock, &request{FinalizeBlock: &pb.FinalizeBlockRequestProto{BlockID: c.block(1)}}).FinalizeBlock.BlockData
		equal(t, "chunks", len(block.Chunks), 3)
	}
	c.write(pb.Result_BLOCK_ALREADY_FINALIZED, 1, chunk(crc, 250, data), data)
	same(t, "the block", c.read(ok, 1, 0, 250), data)
}

func TestSmallFiles(t *testing.T) {
	c := fresh(t)
	for _, data := range [][]byte{noise(40_000), noise(50)} {
		c.do(ok, pb.Type_PutSmallFile, &request{PutSmallFile: &pb.PutSmallFileRequestProto{
			Block: &pb.PutBlockRequestProto{BlockData: &pb.BlockData{BlockID: c.block(1)}}, ChunkInfo: chunk(crc, 0, data), Data: data,
		}})
		get := func(version pb.ReadChunkVersion) *pb.ReadChunkResponseProto {
			body := &pb.GetSmallFileRequestProto{Block: &pb.GetBlockRequestProto{BlockID: c.block(1)}, ReadChunkVersion: &version}
			return c.do(ok, pb.Type_GetSmallFile, &request{GetSmallFile: body}).GetSmallFile.Data
		}
		same(t, "V0", get(pb.ReadChunkVersion_V0).GetData(), data)
		same(t, "V1", slices.Concat(get(pb.ReadChunkVersion_V1).GetDataBuffers().Buffers...), data)
	}
}

func TestListingAndDeletingChunks(t *testing.T) {
	c := fresh(t)
	block := c.put(10, crc, noise(30), 10)
	c.put(9, crc, noise(1), 1)
	c.put(2, crc, noise(1), 1)
	blocks := func(start int64, count uint32) (ids string) {
		for _, b := range c.do(ok, pb.Type_ListBlock, &request{ListBlock: &pb.ListBlockRequestProto{StartLocalID: &start, Count: &count}}).ListBlock.BlockData {
			ids += fmt.Sprint(b.BlockID.GetLocalID(), ";")
		}
		return ids
	}
	equal(t, "the first blocks", blocks(-1, 2), "2;9;")
	equal(t, "later blocks", blocks(9, 5), "9;10;")
	chunks := func(after string, count uint32) (names string) {
		body := &pb.ListChunkRequestProto{BlockID: c.block(10), PrevChunkName: &after, Count: &count}
		for _, info := range c.do(ok, pb.Type_ListChunk, &request{ListChunk: body}).ListChunk.ChunkData {
			names += info.GetChunkName() + ";"
		}
		return names
	}
	equal(t, "one chunk", chunks("chunk_0", 1), "chunk_10;")
	for i, want := range []pb.Result{pb.Result_INVALID_ARGUMENT, pb.Result_INVALID_ARGUMENT, ok} {
		c.do(want, pb.Type_DeleteChunk, &request{DeleteChunk: &pb.DeleteChunkRequestProto{BlockID: c.block(10), ChunkData: block.Chunks[i]}}) //nolint:staticcheck // older clients still send it
	}
	equal(t, "the chunks left", chunks("", 9), "chunk_0;chunk_10;")
	c.read(pb.Result_UNABLE_TO_FIND_CHUNK, 10, 20, 10)
}

func TestEchoAndTheStreamCommands(t *testing.T) {
	c := fresh(t)
	c.do(pb.Result_CONTAINER_NOT_FOUND, pb.Type_Echo, &request{})
	c.create(ok, pb.ContainerDataProto_OPEN)
	start := time.Now()
	reply := c.do(ok, pb.Type_Echo, &request{Echo: &pb.EchoRequestProto{PayloadSizeResp: new(int32(1000)), SleepTimeMs: new(int32(30))}})
	equal(t, "the payload", len(reply.Echo.Payload), 1000)
	equal(t, "it slept", time.Since(start) >= 30*time.Millisecond, true)
	c.do(pb.Result_INVALID_ARGUMENT, pb.Type_Echo, &request{Echo: &pb.EchoRequestProto{PayloadSizeResp: new(int32(1 << 30))}})
	reply = c.do(ok, pb.Type_StreamInit, &request{WriteChunk: &pb.WriteChunkRequestProto{BlockID: c.block(7)}})
	equal(t, "the block's path", reply.GetMessage(), c.describe(ok).GetContainerPath()+"/7.block")
	c.do(pb.Result_UNSUPPORTED_REQUEST, pb.Type_StreamWrite, &request{})
	c.do(pb.Result_UNSUPPORTED_REQUEST, pb.Type_CompactChunk, &request{})
}

func TestMistakesLeaveAContainerHealthy(t *testing.T) {
	c, data, other := fresh(t), noise(100), bytes.Repeat([]byte{1}, 100)
	block := c.put(1, crc, data, 100)
	c.write(pb.Result_CHECKSUM_MISMATCH, 1, chunk(crc, 0, data), other)
	c.write(pb.Result_INVALID_WRITE_SIZE, 1, chunk(crc, 0, data), data[1:])
	c.write(pb.Result_CHUNK_FILE_INCONSISTENCY, 1, chunk(crc, 101, data), data)
	c.write(pb.Result_MALFORMED_REQUEST, 1, chunk(crc, -1, data), data)
	c.do(pb.Result_MALFORMED_REQUEST, pb.Type_PutBlock, &request{})
	c.commit(pb.Result_MALFORMED_REQUEST, &pb.BlockData{BlockID: c.block(1), Chunks: block.Chunks, Size: new(int64(99))})
	c.commit(pb.Result_MALFORMED_REQUEST, &pb.BlockData{BlockID: c.block(1), Metadata: append(pair("k", "1"), pair("k", "2")...)})
	c.commit(pb.Result_UNABLE_TO_FIND_CHUNK, &pb.BlockData{BlockID: c.block(2), Chunks: block.Chunks})
	c.commit(pb.Result_CHECKSUM_MISMATCH, &pb.BlockData{BlockID: c.block(1), Chunks: []*pb.ChunkInfo{chunk(crc, 0, other)}})
	c.get(pb.Result_NO_SUCH_BLOCK, c.block(2))
	c.read(pb.Result_UNABLE_TO_FIND_CHUNK, 1, 50, 51)
	c.read(pb.Result_UNSUPPORTED_REQUEST, 1, 0, 32<<20+1)
	same(t, "the block", c.read(ok, 1, 0, 100), data)
	c.write(ok, 1, chunk(crc, 0, other), other)
	same(t, "the overwritten block", c.read(ok, 1, 0, 100), other)
	equal(t, "the state", c.describe(ok).GetState(), pb.ContainerDataProto_OPEN)
}

func TestDamageIsReportedAndShowsInTheTree(t *testing.T) {
	c, data := fresh(t), noise(200)
	c.put(1, crc, data, 100)
	c.close(ok)
	root := c.tree(ok).GetDataChecksum()
	c.damage(150)
	c.read(pb.Result_CONTAINER_CHECKSUM_ERROR, 1, 100, 1)
	same(t, "the whole chunk", c.read(ok, 1, 0, 100), data[:100])
	equal(t, "the state", c.describe(ok).GetState(), pb.ContainerDataProto_UNHEALTHY)
	tree := c.tree(ok)
	leaves := tree.BlockMerkleTree[0].ChunkMerkleTree
	equal(t, "what matches", [3]bool{tree.GetDataChecksum() == root, leaves[0].GetChecksumMatches(), leaves[1].GetChecksumMatches()}, [3]bool{false, true, false})
	c.delete(ok, true)
}
