package ozone

import (
	"fmt"
	"slices"

	pb "github.com/querndb/quern/idl/ozone"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/container"
)

// maxBuffers bounds the buffers, or the checksums, of one reply.
const maxBuffers = 1 << 16

func (c *call) writeChunk(body *pb.WriteChunkRequestProto) (*response, error) {
	id, err := c.blockID(body.BlockID)
	if err != nil {
		return nil, err
	}
	var m *commit
	if body.Block != nil {
		if m, err = c.readCommit(body.Block.BlockData); err != nil {
			return nil, err
		}
	}
	switch {
	case m != nil && m.id.Block != id.Block:
		return nil, fmt.Errorf("%w: a write to block %d commits block %d", container.ErrMalformed, id.Block, m.id.Block)
	case body.ChunkData != nil:
		_, err = c.write(id, body.ChunkData, body.Data)
	case m == nil || len(body.Data) > 0:
		return nil, fmt.Errorf("%w: a write lacks its chunkData", container.ErrMalformed)
	}
	reply := &pb.WriteChunkResponseProto{}
	if err == nil && m != nil {
		reply.CommittedBlockLength, err = c.commit(m)
	}
	return &response{WriteChunk: reply}, err
}

func (c *call) write(id container.BlockID, info *pb.ChunkInfo, data []byte) (container.Chunk, error) {
	chunk, err := fromChunk(info)
	if err == nil {
		err = c.store.WriteChunk(id, chunk, data)
	}
	return chunk, err
}

func (c *call) streamInit(body *pb.WriteChunkRequestProto) (*response, error) {
	id, err := c.blockID(body.BlockID)
	if err != nil {
		return nil, err
	}
	return &response{Message: new(fmt.Sprintf("containers/%d/%d.block", c.id, id.Block))}, c.store.StartBlock(id)
}

func (c *call) putSmallFile(body *pb.PutSmallFileRequestProto) (*response, error) {
	sent := body.Block.BlockData
	m, err := c.readCommit(&pb.BlockData{BlockID: sent.BlockID, Flags: sent.Flags, Metadata: sent.Metadata})
	if err != nil {
		return nil, err
	}
	chunk, err := c.write(m.id, body.ChunkInfo, body.Data)
	if err != nil {
		return nil, err
	}
	m.block.Chunks, m.isIncrement = []container.Chunk{chunk}, false
	length, err := c.commit(m)
	return &response{PutSmallFile: &pb.PutSmallFileResponseProto{CommittedBlockLength: length}}, err
}

func (c *call) getSmallFile(body *pb.GetSmallFileRequestProto) (*response, error) {
	id, err := c.blockID(body.Block.BlockID)
	if err != nil {
		return nil, err
	}
	b, data, err := c.store.ReadWhole(id)
	if err != nil {
		return nil, err
	}
	if len(b.Chunks) == 0 {
		return nil, fmt.Errorf("%w: block %d has none", container.ErrNoChunk, b.ID)
	}
	reply := chunkReply(body.Block.BlockID, toChunk(b.Chunks[len(b.Chunks)-1]), data, body.GetReadChunkVersion())
	return &response{GetSmallFile: &pb.GetSmallFileResponseProto{Data: reply}}, nil
}

func (c *call) readChunk(body *pb.ReadChunkRequestProto) (*response, error) {
	id, err := c.blockID(body.BlockID)
	if err != nil {
		return nil, err
	}
	if body.ChunkData.GetLen() > container.MaxChunkBytes {
		return nil, sqlerr.Unsupported("reading over %d bytes at once", container.MaxChunkBytes)
	}
	data, err := c.store.Read(id, int64(body.ChunkData.GetOffset()), int64(body.ChunkData.GetLen()))
	return &response{ReadChunk: chunkReply(body.BlockID, body.ChunkData, data, body.GetReadChunkVersion())}, err
}

func chunkReply(id *pb.DatanodeBlockID, info *pb.ChunkInfo, data []byte, version pb.ReadChunkVersion) *pb.ReadChunkResponseProto {
	reply := &pb.ReadChunkResponseProto{BlockID: id, ChunkData: info, ResponseData: &pb.ReadChunkResponseProto_Data{Data: data}}
	if version == pb.ReadChunkVersion_V1 {
		size := int(info.ChecksumData.GetBytesPerChecksum())
		if size == 0 || info.ChecksumData.GetType() == pb.ChecksumType_NONE {
			size = usualReplyBytes
		}
		size *= 1 + max(len(data)-1, 0)/size/maxBuffers
		reply.ResponseData = &pb.ReadChunkResponseProto_DataBuffers{DataBuffers: &pb.DataBuffers{Buffers: slices.Collect(slices.Chunk(data, size))}}
	}
	return reply
}

func (c *call) deleteChunk(body *pb.DeleteChunkRequestProto) (*response, error) {
	id, err := c.blockID(body.BlockID)
	if err != nil {
		return nil, err
	}
	err = c.store.DeleteChunk(id, int64(body.ChunkData.GetOffset()), int64(body.ChunkData.GetLen()))
	return &response{DeleteChunk: &pb.DeleteChunkResponseProto{}}, err
}

func (c *call) listChunk(body *pb.ListChunkRequestProto) (*response, error) {
	if body.GetCount() == 0 {
		return nil, invalid("a listing needs a count above 0")
	}
	_, b, err := c.block(body.BlockID)
	if err != nil {
		return nil, err
	}
	chunks := b.Chunks
	if name := body.GetPrevChunkName(); name != "" {
		i := slices.IndexFunc(chunks, func(chunk container.Chunk) bool { return chunk.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("%w: %.100q in block %d", container.ErrNoChunk, name, b.ID)
		}
		chunks = chunks[i+1:]
	}
	chunks = chunks[:min(len(chunks), int(min(body.GetCount(), maxListed)))]
	return &response{ListChunk: &pb.ListChunkResponseProto{ChunkData: convert(chunks, toChunk)}}, nil
}
