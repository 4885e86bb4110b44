package container

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/querndb/quern/storage/durable"
)

// Nothing that a client sends may later look like damage. So a commit is checked against
// the bytes, and a write over committed bytes first voids their checksums.

// StartBlock makes the file of a block in a client's container, if it has none.
func (s *Store) StartBlock(id BlockID) error {
	return s.write(id, false, func(c *container) error {
		file, err := s.disk.Open(blockPath(c.dir, id.Block), os.O_WRONLY|os.O_CREATE)
		if err != nil {
			return err
		}
		return file.Close()
	})
}

// WriteChunk writes to a block of a client's container, which is made if it is unknown.
// The bytes last once they are committed.
func (s *Store) WriteChunk(id BlockID, chunk Chunk, data []byte) error {
	if chunk.Len != int64(len(data)) {
		return refuse(id.Container, ErrWriteSize, "a chunk of %d bytes came with %d", chunk.Len, len(data))
	}
	if err := chunk.validate(); err != nil {
		return refuse(id.Container, ErrMalformed, "%v", err)
	}
	if !chunk.match(data, 0) {
		return refuse(id.Container, ErrChecksum, "in the chunk at offset %d of block %d", chunk.Offset, id.Block)
	}
	return s.write(id, true, func(c *container) error {
		if len(data) == 0 {
			return nil
		}
		flag := os.O_RDWR
		if chunk.Offset == 0 {
			flag |= os.O_CREATE
		}
		file, err := s.disk.Open(blockPath(c.dir, id.Block), flag)
		if errors.Is(err, fs.ErrNotExist) && chunk.Offset > 0 {
			return refuse(c.ID, ErrGap, "block %d ends at 0, before %d", id.Block, chunk.Offset)
		} else if err != nil {
			return err
		}
		return cmp.Or(c.writeAt(file, id.Block, data, chunk.Offset), file.Close())
	})
}

func (c *container) writeAt(file durable.File, block int64, data []byte, offset int64) error {
	size, err := file.Size()
	if err != nil {
		return err
	}
	if offset > size {
		return refuse(c.ID, ErrGap, "block %d ends at %d, before %d", block, size, offset)
	}
	if b := c.committed(block); b != nil && offset < b.End() {
		if err := c.void(file, b, data, offset); err != nil {
			return err
		}
	}
	if _, err = file.WriteAt(data, offset); err != nil {
		_ = file.Truncate(size) // to give the space back; the first error is the one to report
	}
	return err
}

// void marks the committed chunks that writing data at offset would change.
func (c *container) void(file durable.File, b *Block, data []byte, offset int64) error {
	next, changes := b.clone(), false
	var old []byte
	end := offset + int64(len(data))
	for i := b.after(offset); i < len(b.Chunks) && b.Chunks[i].Offset < end; i++ {
		chunk := &next.Chunks[i]
		from, to := max(offset, chunk.Offset), min(end, chunk.end())
		old = resize(old, to-from)
		n, _ := file.ReadAt(old, from) // what cannot be read counts as changed
		if !chunk.Overwritten && !bytes.Equal(old[:n], data[from-offset:to-offset]) {
			chunk.Overwritten, changes = true, true
		}
	}
	if !changes {
		return nil
	}
	return c.saveBlock(next)
}

// Commit makes b, with the next sequence number, a block of a client's container, and
// waits for the disk. If isIncrement, its chunks join the block's, where one at the same
// offset gives way unless it is longer. Otherwise they replace them.
func (s *Store) Commit(id BlockID, b Block, isIncrement bool) (*Block, error) {
	b.ID, b.Chunks = id.Block, inOrder(slices.Clone(b.Chunks), false)
	if err := b.validate(); err != nil {
		return nil, refuse(id.Container, ErrMalformed, "%v", err)
	}
	err := s.write(id, true, func(c *container) error {
		if old := c.committed(b.ID); old != nil && isIncrement {
			b.Chunks = inOrder(slices.Concat(old.Chunks, b.Chunks), true)
			if err := b.validate(); err != nil {
				return refuse(c.ID, ErrMalformed, "%v", err)
			}
		}
		if err := c.secure(&b); err != nil {
			return err
		}
		b.Sequence = c.desc.sequence + 1
		return c.saveBlock(&b)
	})
	if err != nil {
		return nil, err
	}
	return &b, nil
}

// inOrder sorts chunks, and keeps the later of two at one offset, or perhaps the longer.
func inOrder(chunks []Chunk, keepsLonger bool) []Chunk {
	slices.SortStableFunc(chunks, func(a, b Chunk) int { return cmp.Compare(a.Offset, b.Offset) })
	kept := chunks[:0]
	for _, chunk := range chunks {
		if n := len(kept); n == 0 || kept[n-1].Offset != chunk.Offset {
			kept = append(kept, chunk)
		} else if !keepsLonger || chunk.Len >= kept[n-1].Len {
			kept[n-1] = chunk
		}
	}
	return kept
}

// secure checks the chunks of b that are new against the file, and makes them last.
func (c *container) secure(b *Block) error {
	isNew := func(chunk Chunk) bool { return chunk.Len > 0 && !c.stillHas(b.ID, &chunk) }
	if !slices.ContainsFunc(b.Chunks, isNew) {
		return nil
	}
	file, err := c.store.disk.Open(blockPath(c.dir, b.ID), os.O_RDWR)
	if errors.Is(err, fs.ErrNotExist) {
		return refuse(c.ID, ErrNoChunk, "nothing was written to block %d", b.ID)
	} else if err != nil {
		return err
	}
	size, err := file.Size()
	if err == nil && size < b.End() {
		err = refuse(c.ID, ErrNoChunk, "block %d ends at %d, before %d", b.ID, size, b.End())
	}
	var data []byte
	for _, chunk := range b.Chunks {
		if err == nil && isNew(chunk) && chunk.Algorithm != NoChecksum {
			data = resize(data, chunk.Len)
			if _, err = file.ReadAt(data, chunk.Offset); err == nil && !chunk.holds(data) {
				err = refuse(c.ID, ErrChecksum, "the chunk at offset %d of block %d is not what was written", chunk.Offset, b.ID)
			}
		}
	}
	if err := durable.Finish(file, err); err != nil {
		return err
	}
	if old := c.committed(b.ID); old != nil && old.Size() > 0 {
		return nil // the file's name lasts already
	}
	return c.store.disk.SyncFolder(c.dir)
}

// Finalize ends the writes to a block of a client's container. It may be repeated.
func (s *Store) Finalize(id BlockID) (b *Block, err error) {
	err = s.write(id, false, func(c *container) error {
		if b, err = c.lookup(id); err != nil {
			return err
		}
		b = b.clone()
		b.Finalized = true
		return c.saveBlock(b)
	})
	if errors.Is(err, ErrFinalized) {
		return s.Block(id)
	}
	return b, err
}

// DeleteBlock deletes a block of a client's container, open or closed. The tree keeps its value.
func (s *Store) DeleteBlock(id BlockID) error {
	return s.change(id.Container, func(c *container) error {
		b, err := c.lookup(id)
		if err != nil {
			return err
		}
		if err := c.saveBlock(&Block{ID: b.ID, Sequence: b.Sequence, Deleted: new(b.tree().Checksum)}); err != nil {
			return err
		}
		return s.disk.Remove(blockPath(c.dir, b.ID))
	})
}

// DeleteChunk takes back the last bytes written to a block of a client's container, and
// any committed chunks among them.
func (s *Store) DeleteChunk(id BlockID, offset, length int64) error {
	return s.write(id, false, func(c *container) error {
		file, err := s.disk.Open(blockPath(c.dir, id.Block), os.O_WRONLY)
		if errors.Is(err, fs.ErrNotExist) {
			return refuse(c.ID, ErrNoChunk, "nothing was written to block %d", id.Block)
		} else if err != nil {
			return err
		}
		return cmp.Or(c.cut(file, id.Block, offset, length), file.Close())
	})
}

func (c *container) cut(file durable.File, block, offset, length int64) error {
	size, err := file.Size()
	switch {
	case err != nil:
		return err
	case offset < 0 || length < 0 || length > size-offset:
		return refuse(c.ID, ErrNoChunk, "block %d ends at %d", block, size)
	case offset+length < size:
		return refuse(c.ID, ErrBadArgument, "only the last chunk of block %d can be deleted", block)
	}
	if b := c.committed(block); b != nil && offset < b.End() {
		i := b.after(offset)
		if b.Chunks[i].Offset < offset {
			return refuse(c.ID, ErrBadArgument, "offset %d lies within a committed chunk of block %d", offset, block)
		}
		next := *b
		next.Chunks, next.Sequence = b.Chunks[:i], c.desc.sequence+1
		if err := c.saveBlock(&next); err != nil {
			return err
		}
	}
	return file.Truncate(offset)
}
