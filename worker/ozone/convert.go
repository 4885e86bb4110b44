package ozone

import (
	"fmt"
	"slices"

	pb "github.com/querndb/quern/idl/ozone"
	"github.com/querndb/quern/storage/container"
)

func convert[From, To any](list []From, each func(From) To) []To {
	var converted []To
	for _, item := range list {
		converted = append(converted, each(item))
	}
	return converted
}

func fromPairs(pairs []*pb.KeyValue) []container.Pair {
	return convert(pairs, func(p *pb.KeyValue) container.Pair { return container.Pair{Key: p.GetKey(), Value: p.Value} })
}

func toPairs(pairs []container.Pair) []*pb.KeyValue {
	return convert(pairs, func(p container.Pair) *pb.KeyValue { return &pb.KeyValue{Key: &p.Key, Value: p.Value} })
}

// fromChunk leaves to the store all but what joining the checksums would hide. A number
// that is too large becomes negative, which it refuses.
func fromChunk(info *pb.ChunkInfo) (container.Chunk, error) {
	sums := info.GetChecksumData()
	chunk := container.Chunk{
		Name: info.GetChunkName(), Offset: int64(info.GetOffset()), Len: int64(info.GetLen()),
		Checksums: container.Checksums{Algorithm: container.Algorithm(sums.GetType()), Span: int64(sums.GetBytesPerChecksum())},
		Metadata:  fromPairs(info.Metadata), Stripe: info.StripeChecksum,
	}
	for _, sum := range sums.GetChecksums() {
		if size := chunk.Algorithm.Size(); len(sum) != size {
			return chunk, fmt.Errorf("%w: a checksum of type %v has %d bytes, not %d", container.ErrMalformed, sums.GetType(), size, len(sum))
		}
		chunk.Sums = append(chunk.Sums, sum...)
	}
	return chunk, nil
}

func toChecksums(c container.Checksums) *pb.ChecksumData {
	return &pb.ChecksumData{
		Type: pb.ChecksumType(c.Algorithm).Enum(), BytesPerChecksum: new(uint32(c.Span)),
		Checksums: slices.Collect(slices.Chunk(c.Sums, max(1, c.Algorithm.Size()))),
	}
}

func toChunk(c container.Chunk) *pb.ChunkInfo {
	return &pb.ChunkInfo{
		ChunkName: &c.Name, Offset: new(uint64(c.Offset)), Len: new(uint64(c.Len)),
		Metadata: toPairs(c.Metadata), ChecksumData: toChecksums(c.Checksums), StripeChecksum: c.Stripe,
	}
}

func toBlockID(asked container.BlockID, b *container.Block) *pb.DatanodeBlockID {
	id := &pb.DatanodeBlockID{ContainerID: &asked.Container, LocalID: &b.ID, BlockCommitSequenceId: &b.Sequence}
	if asked.ReplicaIndex != 0 {
		id.ReplicaIndex = &asked.ReplicaIndex
	}
	return id
}

func toBlock(asked container.BlockID, b *container.Block) *pb.BlockData {
	data := &pb.BlockData{BlockID: toBlockID(asked, b), Metadata: toPairs(b.Metadata), Chunks: convert(b.Chunks, toChunk), Size: new(b.Size())}
	if b.Flags != 0 {
		data.Flags = &b.Flags
	}
	return data
}

func toTree(tree container.Tree) *pb.ContainerMerkleTree {
	leaf := func(l container.Leaf) *pb.ChunkMerkleTree {
		return &pb.ChunkMerkleTree{Offset: &l.Offset, Length: &l.Len, DataChecksum: new(int64(l.Checksum)), ChecksumMatches: &l.Matches}
	}
	block := func(b container.BlockTree) *pb.BlockMerkleTree {
		return &pb.BlockMerkleTree{BlockID: &b.ID, DataChecksum: new(int64(b.Checksum)), ChunkMerkleTree: convert(b.Chunks, leaf), Deleted: &b.Deleted}
	}
	return &pb.ContainerMerkleTree{DataChecksum: new(int64(tree.Checksum)), BlockMerkleTree: convert(tree.Blocks, block)}
}

func fromTree(tree *pb.ContainerMerkleTree) container.Tree {
	leaf := func(l *pb.ChunkMerkleTree) container.Leaf {
		return container.Leaf{Offset: l.GetOffset(), Len: l.GetLength(), Checksum: uint32(l.GetDataChecksum()), Matches: l.GetChecksumMatches()}
	}
	block := func(b *pb.BlockMerkleTree) container.BlockTree {
		return container.BlockTree{ID: b.GetBlockID(), Checksum: uint32(b.GetDataChecksum()), Deleted: b.GetDeleted(), Chunks: convert(b.ChunkMerkleTree, leaf)}
	}
	return container.Tree{Checksum: uint32(tree.GetDataChecksum()), Blocks: convert(tree.GetBlockMerkleTree(), block)}
}
