package container

import (
	"context"
	"errors"
	"io"
	"os"
	"time"
)

// Tree returns the tree of a container that is closed or unhealthy. That of a damaged one
// is made from the bytes on disk.
func (s *Store) Tree(ctx context.Context, id int64) (tree Tree, err error) {
	var isDamaged bool
	err = s.view(id, func(c *container) error {
		tree, isDamaged = c.desc.tree(), c.isDamaged.Load()
		return c.checkClosed()
	})
	if err == nil && isDamaged {
		return s.scan(ctx, id, nil)
	}
	return tree, err
}

func (c *container) checkClosed() error {
	if state := c.state(); state.isWritable() || state == StateInvalid {
		return refuse(c.ID, ErrNotClosed, "it is %v", state)
	}
	return nil
}

// scan verifies every committed byte of a container, returns the tree that they make, and
// records whether it is whole. pace, if not nil, is called before each read.
func (s *Store) scan(ctx context.Context, id int64, pace func(bytes int64)) (Tree, error) {
	var c *container
	var blocks []*Block
	err := s.view(id, func(found *container) error {
		c, blocks = found, found.desc.sorted()
		return nil
	})
	if err != nil {
		return Tree{}, err
	}
	var buffer []byte
	trees := make([]BlockTree, len(blocks))
	for i, b := range blocks {
		trees[i] = b.tree()
		leaves := trees[i].Chunks
		for j := range leaves {
			if pace != nil {
				pace(leaves[j].Len)
			}
			if ctx.Err() != nil {
				return Tree{}, context.Cause(ctx)
			}
			buffer = resize(buffer, leaves[j].Len)
			if leaves[j], err = c.scanChunk(b, &b.Chunks[j], buffer); err != nil {
				return Tree{}, err
			}
		}
		if b.Deleted == nil {
			trees[i] = newBlockTree(b.ID, leaves)
		}
	}
	tree := newTree(trees)
	return tree, c.edit(func(c *container) error {
		if c.desc.Damaged, c.desc.Scrubbed = !tree.isWhole(), time.Now().UTC(); c.desc.Damaged {
			c.noticeDamage()
		} else {
			c.isDamaged.Store(false)
		}
		// This also mends a descriptor that has decayed since it was read. The verdict
		// stands without it, as it must on a full disk.
		_ = c.save(c.desc.head)
		return nil
	})
}

// confirm scans a container, unless a scan has found it damaged already.
func (s *Store) confirm(ctx context.Context, id int64) error {
	var isKnown bool
	err := s.view(id, func(c *container) error {
		isKnown = c.desc.Damaged
		return nil
	})
	if err == nil && !isKnown {
		_, err = s.scan(ctx, id, nil)
	}
	return err
}

// scanChunk holds the container for one chunk only, so that a slow scan holds up no write.
func (c *container) scanChunk(b *Block, chunk *Chunk, data []byte) (Leaf, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	leaf := chunk.leaf()
	if c.isGone || chunk.Len == 0 || !c.stillHas(b.ID, chunk) {
		return leaf, nil
	}
	n := 0
	file, err := c.store.disk.Open(blockPath(c.dir, b.ID), os.O_RDONLY)
	if err == nil {
		n, err = file.ReadAt(data, chunk.Offset)
		_ = file.Close() // it was only read
	}
	if n < len(data) && !errors.Is(err, io.EOF) && !isDamage(err) {
		return leaf, err
	}
	if n < len(data) || !chunk.holds(data) {
		leaf.Checksum, leaf.Matches = crc32c(0, Sum(chunk.Algorithm, chunk.Span, data[:n]).Sums), false
	}
	return leaf, nil
}

// stillHas reports whether a chunk is committed, and has not been overwritten.
func (c *container) stillHas(block int64, chunk *Chunk) bool {
	b := c.committed(block)
	if b == nil {
		return false
	}
	i := b.after(chunk.Offset)
	return i < len(b.Chunks) && b.Chunks[i].sameBytes(chunk) && !b.Chunks[i].Overwritten
}
