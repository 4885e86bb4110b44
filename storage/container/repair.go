package container

import (
	"context"
	"os"

	"github.com/querndb/quern/storage/durable"
)

// Peers copy tables' containers between one store and the nodes at other addresses. Every
// call is safe to repeat. A node that cannot be reached gives SQLSTATE 08006.
type Peers interface {
	// Push returns once the other node has the container on its disk.
	Push(ctx context.Context, address string, id int64) error
	// Pull returns once this node has the container on its disk, and knows of no damage
	// to it. If the other node lacks it, the SQLSTATE is 58P01.
	Pull(ctx context.Context, address string, id int64) error
	// Repair verifies a container that is here, and fetches only what is damaged.
	Repair(ctx context.Context, address string, id int64) error
}

// A Replica is another node's copy of a container.
type Replica interface {
	Tree(ctx context.Context) (Tree, error)
	// Read returns a range of a block.
	Read(ctx context.Context, block, offset, length int64) ([]byte, error)
}

// Repair compares a container's tree with a replica's, and fetches the chunks that are
// damaged here and whole there. It fails with ErrDamaged if some damage remains, and with
// ErrLost or ErrNotFound if there is nothing to compare.
func (s *Store) Repair(ctx context.Context, id int64, from Replica) error {
	ours, err := s.scan(ctx, id, nil)
	if err != nil || ours.isWhole() {
		return err
	}
	theirs, err := from.Tree(ctx)
	if err != nil {
		return err
	}
	type place struct {
		block int64
		Leaf
	}
	offered := map[place]bool{}
	for _, b := range theirs.Blocks {
		for _, leaf := range b.Chunks {
			offered[place{b.ID, leaf}] = true
		}
	}
	// The replica may yet find damage of its own, which spoils only that chunk.
	var failure error
	for _, tree := range ours.Blocks {
		b, err := s.Block(BlockID{Container: id, Block: tree.ID})
		if err != nil {
			continue // it is deleted
		}
		for _, leaf := range tree.Chunks {
			i := b.after(leaf.Offset)
			if !leaf.Matches && i < len(b.Chunks) && offered[place{b.ID, b.Chunks[i].leaf()}] {
				if err := s.mend(ctx, id, b.ID, &b.Chunks[i], from); err != nil {
					failure = err
				}
			}
		}
	}
	if ours, err = s.scan(ctx, id, nil); err != nil || ours.isWhole() {
		return err
	}
	if failure != nil {
		return failure
	}
	return refuse(id, ErrDamaged, "the replica lacks a whole copy of some chunk")
}

// mend replaces a chunk's bytes with a replica's, if those fit the checksums kept here.
func (s *Store) mend(ctx context.Context, id, block int64, chunk *Chunk, from Replica) error {
	data, err := from.Read(ctx, block, chunk.Offset, chunk.Len)
	if err != nil {
		return err
	}
	if int64(len(data)) != chunk.Len || !chunk.match(data, 0) {
		return refuse(id, ErrDamaged, "the replica's chunk at offset %d of block %d fails its checksum", chunk.Offset, block)
	}
	c, err := s.find(id)
	if err != nil {
		return err
	}
	return c.edit(func(c *container) error {
		if !c.stillHas(block, chunk) {
			return nil
		}
		file, err := s.disk.Open(blockPath(c.dir, block), os.O_WRONLY|os.O_CREATE)
		if err != nil {
			return err
		}
		_, err = file.WriteAt(data, chunk.Offset)
		if err := durable.Finish(file, err); err != nil {
			return err
		}
		return s.disk.SyncFolder(c.dir)
	})
}
