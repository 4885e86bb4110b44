package container

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sort"
	"unicode/utf8"
)

// The limits of what is stored.
const (
	// MaxChunkBytes bounds a chunk, and the span of a checksum.
	MaxChunkBytes = 32 << 20
	// MaxBlockBytes bounds a block.
	MaxBlockBytes = 16 << 30
)

// A Pair is one entry of a client's metadata.
type Pair struct {
	Key   string  `json:"key"`
	Value *string `json:"value,omitempty"`
}

// A Chunk is a range of a block.
type Chunk struct {
	Name   string `json:"name,omitempty"`
	Offset int64  `json:"offset"`
	Len    int64  `json:"len"`
	Checksums
	Metadata []Pair `json:"metadata,omitempty"`
	// Stripe is a client's checksum across erasure-coded replicas. It is only kept.
	Stripe []byte `json:"stripe,omitempty"`
	// Overwritten says that a client has changed the bytes since it committed them, so
	// that the checksums prove nothing until it commits again.
	Overwritten bool `json:"overwritten,omitempty"`
}

// A Block is a file of a container, as last committed. Those that the store returns are
// immutable.
type Block struct {
	ID int64 `json:"id"`
	// Sequence numbers the commit among the container's, from 1.
	Sequence uint64 `json:"sequence"`
	Flags    int64  `json:"flags,omitempty"`
	Metadata []Pair `json:"metadata,omitempty"`
	// Chunks are in order, and do not overlap.
	Chunks    []Chunk `json:"chunks,omitempty"`
	Finalized bool    `json:"finalized,omitempty"`
	// Deleted, if set, is all that remains of the block: its value in the tree.
	Deleted *uint32 `json:"deleted,omitempty"`
}

func (c *Chunk) end() int64 { return c.Offset + c.Len }

// holds reports whether data, the whole chunk, is as it was committed.
func (c *Chunk) holds(data []byte) bool { return c.Overwritten || c.match(data, 0) }

// sameBytes reports whether two chunks claim the same of the same range.
func (c *Chunk) sameBytes(other *Chunk) bool {
	return c.Offset == other.Offset && c.Len == other.Len && c.Algorithm == other.Algorithm &&
		c.Span == other.Span && bytes.Equal(c.Sums, other.Sums)
}

func (c *Chunk) validate() error {
	switch {
	case c.Len < 0 || c.Len > MaxChunkBytes:
		return fmt.Errorf("a chunk may have at most %d bytes", MaxChunkBytes)
	case c.Offset < 0 || c.Offset > MaxBlockBytes-c.Len:
		return fmt.Errorf("a block may have at most %d bytes", int64(MaxBlockBytes))
	case c.Algorithm < NoChecksum || c.Algorithm > MD5:
		return fmt.Errorf("unknown checksum type %d", c.Algorithm)
	case !utf8.ValidString(c.Name):
		return errors.New("a chunk's name is not UTF-8")
	}
	var sums int64
	if c.Algorithm != NoChecksum && c.Len > 0 {
		if c.Span < 1 || c.Span > MaxChunkBytes {
			return fmt.Errorf("a checksum must cover from 1 to %d bytes", MaxChunkBytes)
		}
		sums = (c.Len + c.Span - 1) / c.Span
	}
	if size := c.Algorithm.Size(); int64(len(c.Sums)) != sums*int64(size) {
		return fmt.Errorf("the chunk at offset %d needs %d checksums of %d bytes", c.Offset, sums, size)
	}
	return validatePairs(c.Metadata)
}

// Size is the sum of the chunks' lengths.
func (b *Block) Size() (size int64) {
	for i := range b.Chunks {
		size += b.Chunks[i].Len
	}
	return size
}

// End is the offset after the last committed byte.
func (b *Block) End() int64 {
	for i := len(b.Chunks) - 1; i >= 0; i-- {
		if b.Chunks[i].Len > 0 {
			return b.Chunks[i].end()
		}
	}
	return 0
}

// after returns the index of the first chunk that ends after offset.
func (b *Block) after(offset int64) int {
	return sort.Search(len(b.Chunks), func(i int) bool { return b.Chunks[i].end() > offset })
}

func (b *Block) clone() *Block {
	clone := *b
	clone.Chunks = slices.Clone(b.Chunks)
	return &clone
}

func (b *Block) validate() error {
	if b.Deleted != nil && len(b.Chunks) > 0 {
		return errors.New("a deleted block has chunks")
	}
	for i := range b.Chunks {
		chunk := &b.Chunks[i]
		if err := chunk.validate(); err != nil {
			return err
		}
		if i > 0 && chunk.Offset < b.Chunks[i-1].end() {
			return fmt.Errorf("the chunk at offset %d overlaps the one before", chunk.Offset)
		}
	}
	return validatePairs(b.Metadata)
}

func validatePairs(pairs []Pair) error {
	seen := make(map[string]bool, len(pairs))
	for _, pair := range pairs {
		if !utf8.ValidString(pair.Key) || pair.Value != nil && !utf8.ValidString(*pair.Value) {
			return errors.New("metadata is not UTF-8")
		}
		if seen[pair.Key] {
			return fmt.Errorf("the metadata key %.100q is repeated", pair.Key)
		}
		seen[pair.Key] = true
	}
	return nil
}
