package container

import (
	"encoding/binary"
	"slices"
)

// A Tree sums up a container, so that replicas can tell where they differ. Its values are
// those of Ozone's Merkle tree: each is the CRC32C of the values below it.
type Tree struct {
	Checksum uint32
	// Blocks are in order of id.
	Blocks []BlockTree
}

// A BlockTree is a block's part of a Tree. A deleted block keeps its value.
type BlockTree struct {
	ID       int64
	Checksum uint32
	Deleted  bool
	Chunks   []Leaf
}

// A Leaf is a chunk's part of a Tree.
type Leaf struct {
	Offset, Len int64
	Checksum    uint32
	// Matches is false if the bytes are not what was committed.
	Matches bool
}

func (t Tree) isWhole() bool {
	return !slices.ContainsFunc(t.Blocks, func(b BlockTree) bool {
		return slices.ContainsFunc(b.Chunks, func(leaf Leaf) bool { return !leaf.Matches })
	})
}

func (c *Chunk) leaf() Leaf {
	return Leaf{Offset: c.Offset, Len: c.Len, Checksum: crc32c(0, c.Sums), Matches: true}
}

// tree trusts the stored checksums.
func (b *Block) tree() BlockTree {
	if b.Deleted != nil {
		return BlockTree{ID: b.ID, Checksum: *b.Deleted, Deleted: true}
	}
	leaves := make([]Leaf, len(b.Chunks))
	for i := range b.Chunks {
		leaves[i] = b.Chunks[i].leaf()
	}
	return newBlockTree(b.ID, leaves)
}

// tree trusts the stored checksums.
func (d *descriptor) tree() Tree {
	blocks := make([]BlockTree, 0, len(d.blocks))
	for _, b := range d.sorted() {
		blocks = append(blocks, b.tree())
	}
	return newTree(blocks)
}

func newBlockTree(id int64, leaves []Leaf) BlockTree {
	values := binary.BigEndian.AppendUint64(nil, uint64(id))
	for _, leaf := range leaves {
		values = binary.BigEndian.AppendUint64(values, uint64(leaf.Checksum))
	}
	return BlockTree{ID: id, Checksum: crc32c(0, values), Chunks: leaves}
}

func newTree(blocks []BlockTree) Tree {
	var values []byte
	for _, b := range blocks {
		values = binary.BigEndian.AppendUint64(values, uint64(b.Checksum))
	}
	return Tree{Checksum: crc32c(0, values), Blocks: blocks}
}
