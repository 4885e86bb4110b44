package ozone

import (
	"fmt"
	"math"
	"slices"

	pb "github.com/querndb/quern/idl/ozone"
	"github.com/querndb/quern/storage/container"
)

const (
	// incrementalKey, in a block's metadata, says that its chunks add to those committed.
	incrementalKey = "incremental"
	// These are upstream's sizes for streamed replies, and for their rounding with no checksums.
	usualReplyBytes = 1 << 20
	uncheckedSpan   = 64 << 10
)

func (c *call) blockID(id *pb.DatanodeBlockID) (container.BlockID, error) {
	if id.GetContainerID() != c.id {
		return container.BlockID{}, fmt.Errorf("%w: %d is not %d", errOtherContainer, id.GetContainerID(), c.id)
	}
	return container.BlockID{
		Container: c.id, Block: id.GetLocalID(), Sequence: id.GetBlockCommitSequenceId(), ReplicaIndex: id.GetReplicaIndex(),
	}, nil
}

// block returns the committed block that a command names.
func (c *call) block(named *pb.DatanodeBlockID) (container.BlockID, *container.Block, error) {
	id, err := c.blockID(named)
	if err != nil {
		return id, nil, err
	}
	b, err := c.store.Block(id)
	return id, b, err
}

// A commit is a PutBlock that has been read, and not yet made.
type commit struct {
	id          container.BlockID
	block       container.Block
	isIncrement bool
}

func (c *call) readCommit(data *pb.BlockData) (*commit, error) {
	id, err := c.blockID(data.GetBlockID())
	if err != nil {
		return nil, err
	}
	b := container.Block{Flags: data.GetFlags(), Metadata: fromPairs(data.Metadata), Chunks: make([]container.Chunk, len(data.Chunks))}
	for i, info := range data.Chunks {
		if b.Chunks[i], err = fromChunk(info); err != nil {
			return nil, err
		}
	}
	if data.Size != nil && data.GetSize() != b.Size() {
		return nil, fmt.Errorf("%w: the size of block %d is %d, and its chunks have %d bytes", container.ErrMalformed, id.Block, data.GetSize(), b.Size())
	}
	return &commit{id, b, slices.ContainsFunc(b.Metadata, func(p container.Pair) bool { return p.Key == incrementalKey })}, nil
}

func (c *call) commit(m *commit) (*pb.GetCommittedBlockLengthResponseProto, error) {
	b, err := c.store.Commit(m.id, m.block, m.isIncrement)
	if err != nil {
		return nil, err
	}
	return &pb.GetCommittedBlockLengthResponseProto{BlockID: toBlockID(m.id, b), BlockLength: new(b.Size())}, nil
}

func (c *call) putBlock(body *pb.PutBlockRequestProto) (*response, error) {
	m, err := c.readCommit(body.BlockData)
	if err != nil {
		return nil, err
	}
	length, err := c.commit(m)
	return &response{PutBlock: &pb.PutBlockResponseProto{CommittedBlockLength: length}}, err
}

func (c *call) getBlock(body *pb.GetBlockRequestProto) (*response, error) {
	id, b, err := c.block(body.BlockID)
	if err != nil {
		return nil, err
	}
	return &response{GetBlock: &pb.GetBlockResponseProto{BlockData: toBlock(id, b)}}, nil
}

func (c *call) finalizeBlock(body *pb.FinalizeBlockRequestProto) (*response, error) {
	id, err := c.blockID(body.BlockID)
	if err != nil {
		return nil, err
	}
	b, err := c.store.Finalize(id)
	if err != nil {
		return nil, err
	}
	return &response{FinalizeBlock: &pb.FinalizeBlockResponseProto{BlockData: toBlock(id, b)}}, nil
}

func (c *call) deleteBlock(body *pb.DeleteBlockRequestProto) (*response, error) {
	id, err := c.blockID(body.BlockID)
	if err != nil {
		return nil, err
	}
	return &response{DeleteBlock: &pb.DeleteBlockResponseProto{}}, c.store.DeleteBlock(id)
}

func (c *call) committedLength(body *pb.GetCommittedBlockLengthRequestProto) (*response, error) {
	id, err := c.blockID(body.BlockID)
	if err != nil {
		return nil, err
	}
	size, err := c.store.Length(id)
	return &response{GetCommittedBlockLength: &pb.GetCommittedBlockLengthResponseProto{BlockID: body.BlockID, BlockLength: &size}}, err
}

func (c *call) listBlock(body *pb.ListBlockRequestProto) (*response, error) {
	first := body.GetStartLocalID()
	if body.GetCount() == 0 || first < -1 {
		return nil, invalid("a listing needs a count above 0, and a start of at least -1")
	}
	if body.StartLocalID == nil || first == -1 {
		first = math.MinInt64
	}
	blocks, err := c.store.Blocks(c.id, first, int(min(body.GetCount(), maxListed)))
	list := &pb.ListBlockResponseProto{}
	for _, b := range blocks {
		list.BlockData = append(list.BlockData, toBlock(container.BlockID{Container: c.id}, b))
	}
	return &response{ListBlock: list}, err
}

// readBlock sums the verified bytes afresh. For a regular block that gives the stored
// checksums, and for any other it gives ones that fit the reply.
func (c *call) readBlock(body *pb.ReadBlockRequestProto) (*response, error) {
	id, b, err := c.block(body.BlockID)
	if err != nil {
		return nil, err
	}
	size := b.End()
	if body.GetOffset() >= uint64(size) || body.GetLength() == 0 {
		return nil, invalid("cannot read %d bytes at offset %d of block %d, which ends at %d", body.GetLength(), body.GetOffset(), b.ID, size)
	}
	first := b.Chunks[slices.IndexFunc(b.Chunks, func(chunk container.Chunk) bool { return chunk.Len > 0 })]
	span := first.Span
	if first.Algorithm == container.NoChecksum {
		span = uncheckedSpan
	}
	step := int64(min(body.GetResponseDataSize(), container.MaxChunkBytes))
	if step == 0 {
		step = usualReplyBytes
	}
	step = max(span, min(step/span, maxBuffers)*span)
	offset := int64(body.GetOffset())
	end := offset + int64(min(body.GetLength(), uint64(size)))
	end = min(size, (end+span-1)/span*span)
	for offset -= offset % span; ; offset += step {
		data, err := c.store.Read(id, offset, min(step, end-offset))
		if err != nil {
			return nil, err
		}
		reply := &response{ReadBlock: &pb.ReadBlockResponseProto{
			ChecksumData: toChecksums(container.Sum(first.Algorithm, span, data)), Offset: new(uint64(offset)), Data: data,
		}}
		if offset+step >= end {
			return reply, nil
		}
		if err := c.send(reply); err != nil {
			return nil, err
		}
	}
}
