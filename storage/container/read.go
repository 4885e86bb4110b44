package container

import (
	"errors"
	"io"
	"os"
	"sync"

	"github.com/querndb/quern/storage/durable"
)

// A blockReader reads the file of a block, and verifies what the block has checksums for.
type blockReader struct {
	container *container
	block     *Block
	file      durable.File
}

// openBlock opens a committed block.
func (c *container) openBlock(b *Block) (*blockReader, error) {
	file, err := c.store.disk.Open(blockPath(c.dir, b.ID), os.O_RDONLY)
	if isDamage(err) {
		c.noticeDamage()
		return nil, refuse(c.ID, ErrDamaged, "block %d: %v", b.ID, err)
	} else if err != nil {
		return nil, err
	}
	return &blockReader{container: c, block: b, file: file}, nil
}

func (r *blockReader) Close() error { return r.file.Close() }

// read fills p from a range that the file should have.
func (r *blockReader) read(p []byte, offset int64) error {
	chunks := r.block.Chunks
	for i := r.block.after(offset); len(p) > 0; {
		n := int64(len(p))
		var err error
		if i < len(chunks) && chunks[i].Offset <= offset {
			n = min(n, chunks[i].end()-offset)
			err = r.readChunk(&chunks[i], p[:n], offset-chunks[i].Offset)
			i++
		} else {
			if i < len(chunks) {
				n = min(n, chunks[i].Offset-offset)
			}
			err = r.fill(p[:n], offset)
		}
		if err != nil {
			return err
		}
		p, offset = p[n:], offset+n
	}
	return nil
}

// readChunk fills p from an offset in a chunk. Whole spans go straight into p.
func (r *blockReader) readChunk(chunk *Chunk, p []byte, at int64) error {
	if chunk.Algorithm == NoChecksum || chunk.Overwritten {
		return r.fill(p, chunk.Offset+at)
	}
	for len(p) > 0 {
		n := int64(len(p))
		if at+n < chunk.Len {
			n -= n % chunk.Span
		}
		var err error
		if at%chunk.Span == 0 && n > 0 {
			err = r.readSpans(chunk, p[:n], at)
		} else {
			n, err = r.readPart(chunk, p, at)
		}
		if err != nil {
			return err
		}
		p, at = p[n:], at+n
	}
	return nil
}

var spans = sync.Pool{New: func() any { return new([tableSpan]byte) }}

// readPart copies to p what it wants of the one span that holds at.
func (r *blockReader) readPart(chunk *Chunk, p []byte, at int64) (int64, error) {
	room := spans.Get().(*[tableSpan]byte)
	defer spans.Put(room)
	start := at - at%chunk.Span
	span := resize(room[:], min(chunk.Span, chunk.Len-start))
	if err := r.readSpans(chunk, span, start); err != nil {
		return 0, err
	}
	return int64(copy(p, span[at-start:])), nil
}

func (r *blockReader) readSpans(chunk *Chunk, p []byte, at int64) error {
	if err := r.fill(p, chunk.Offset+at); err != nil {
		return err
	}
	if !chunk.match(p, at) {
		return r.damaged("the chunk at offset %d fails its checksum", chunk.Offset)
	}
	return nil
}

// fill reads without verifying.
func (r *blockReader) fill(p []byte, offset int64) error {
	n, err := r.file.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return r.damaged("its file ends before byte %d", offset+int64(len(p)))
	case isDamage(err):
		return r.damaged("%v", err)
	}
	return err
}

func (r *blockReader) damaged(format string, arg any) error {
	r.container.noticeDamage()
	return refuse(r.container.ID, ErrDamaged, "block %d: "+format, r.block.ID, arg)
}

// resize returns n bytes, which are buffer's if it has room.
func resize(buffer []byte, n int64) []byte {
	if int64(cap(buffer)) < n {
		return make([]byte, n)
	}
	return buffer[:n]
}
