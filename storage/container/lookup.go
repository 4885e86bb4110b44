package container

import (
	"errors"
	"io/fs"
	"os"
)

// A BlockID names a block in a client's call.
type BlockID struct {
	Container, Block int64
	// Sequence is the least commit that a read accepts.
	Sequence uint64
	// ReplicaIndex, if it and the container's are not 0, must be the container's.
	ReplicaIndex int32
}

// admit refuses a read that was meant for another replica, or a later state of this one.
func (c *container) admit(id BlockID) error {
	if have := c.desc.ReplicaIndex; have != 0 && id.ReplicaIndex != 0 && have != id.ReplicaIndex {
		return refuse(c.ID, ErrNotFound, "this is replica %d, not %d", have, id.ReplicaIndex)
	}
	if id.Sequence > c.desc.sequence {
		return refuse(c.ID, ErrSequence, "%d is after the last, %d", id.Sequence, c.desc.sequence)
	}
	return nil
}

func (c *container) lookup(id BlockID) (*Block, error) {
	if err := c.admit(id); err != nil {
		return nil, err
	}
	b := c.committed(id.Block)
	if b == nil {
		return nil, refuse(c.ID, ErrNoBlock, "%d", id.Block)
	}
	if id.Sequence > b.Sequence {
		return nil, refuse(c.ID, ErrStaleBlock, "block %d has commit %d, not %d", b.ID, b.Sequence, id.Sequence)
	}
	return b, nil
}

// Block returns a committed block.
func (s *Store) Block(id BlockID) (b *Block, err error) {
	err = s.view(id.Container, func(c *container) error {
		b, err = c.lookup(id)
		return err
	})
	return b, err
}

// Length returns a block's size, which is no older than the container's commit id.Sequence.
func (s *Store) Length(id BlockID) (size int64, err error) {
	err = s.view(id.Container, func(c *container) error {
		if err := c.admit(id); err != nil {
			return err
		}
		b, err := c.lookup(BlockID{Block: id.Block})
		if err == nil {
			size = b.Size()
		}
		return err
	})
	return size, err
}

// Blocks returns up to count committed blocks, by id, from first on.
func (s *Store) Blocks(id, first int64, count int) (blocks []*Block, err error) {
	err = s.view(id, func(c *container) error {
		for _, b := range c.desc.sorted() {
			if b.ID >= first && b.Deleted == nil && len(blocks) < count {
				blocks = append(blocks, b)
			}
		}
		return nil
	})
	return blocks, err
}

// Read returns a range of a block's file, of at most MaxChunkBytes. What has been
// committed of it is verified.
func (s *Store) Read(id BlockID, offset, length int64) (data []byte, err error) {
	if offset < 0 || offset > MaxBlockBytes || length < 0 || length > MaxChunkBytes {
		return nil, refuse(id.Container, ErrBadArgument, "cannot read %d bytes at offset %d", length, offset)
	}
	err = s.view(id.Container, func(c *container) error {
		if err := c.admit(id); err != nil {
			return err
		}
		reader, err := c.openWritten(id.Block)
		if err != nil {
			return err
		}
		defer reader.Close() //nolint:errcheck // it is only read
		size, err := reader.file.Size()
		if err != nil {
			return err
		}
		if size = max(size, reader.block.End()); offset+length > size {
			return refuse(c.ID, ErrNoChunk, "block %d ends at %d, before %d", id.Block, size, offset+length)
		}
		data = make([]byte, length)
		return reader.read(data, offset)
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// openWritten opens a block of which nothing need be committed.
func (c *container) openWritten(block int64) (*blockReader, error) {
	if b := c.committed(block); b != nil && b.Size() > 0 {
		return c.openBlock(b)
	}
	file, err := c.store.disk.Open(blockPath(c.dir, block), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, refuse(c.ID, ErrNoChunk, "nothing was written to block %d", block)
	} else if err != nil {
		return nil, err
	}
	return &blockReader{container: c, block: &Block{ID: block}, file: file}, nil
}

// ReadWhole returns a block of at most MaxChunkBytes, and the bytes of its chunks.
func (s *Store) ReadWhole(id BlockID) (b *Block, data []byte, err error) {
	err = s.view(id.Container, func(c *container) error {
		if b, err = c.lookup(id); err != nil || b.Size() == 0 {
			return err
		}
		if b.Size() > MaxChunkBytes {
			return refuse(c.ID, ErrBadArgument, "block %d has over %d bytes, so it must be read in parts", b.ID, MaxChunkBytes)
		}
		reader, err := c.openBlock(b)
		if err != nil {
			return err
		}
		defer reader.Close() //nolint:errcheck // it is only read
		data = make([]byte, b.Size())
		rest := data
		for _, chunk := range b.Chunks {
			if err := reader.read(rest[:chunk.Len], chunk.Offset); err != nil {
				return err
			}
			rest = rest[chunk.Len:]
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return b, data, nil
}
