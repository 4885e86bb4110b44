package container

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/durable"
	"github.com/querndb/quern/storage/files"
)

const (
	// TableBlock is the one block of a table's container.
	TableBlock int64 = 1

	firstTableID int64 = 1 << 62
	// A read verifies whole spans, and a repair fetches whole chunks.
	tableSpan       = 16 << 10
	lookupSpan      = 4 << 10
	tableChunkBytes = 1 << 20
)

// IsTable reports whether id is in the range that is reserved for tables' containers.
func IsTable(id int64) bool { return id >= firstTableID }

// NewTableID returns an id for a table's container. It has 62 random bits, so that nodes
// need not agree on it.
func (s *Store) NewTableID() int64 { return firstTableID + rand.Int64N(firstTableID) }

// A Writer makes a table's container, which appears whole or not at all. It is a
// files.Writer, and needs no buffer before it.
type Writer struct {
	store *Store
	entry Entry
	draft string
	file  durable.File // nil once closed or aborted
	err   error

	// pending is the start of the next chunk.
	pending []byte
	block   Block
	span    int64
}

// CreateTable starts the container id, from NewTableID, for a region. What is written
// becomes its TableBlock.
func (s *Store) CreateTable(id int64, owner plan.RegionID) (*Writer, error) {
	if !IsTable(id) {
		return nil, refuse(id, ErrBadArgument, "not the id of a table's container")
	}
	draft, err := s.newDraft()
	if err != nil {
		return nil, err
	}
	file, err := s.disk.Open(blockPath(draft, TableBlock), os.O_WRONLY|os.O_CREATE)
	if err != nil {
		_ = s.disk.Remove(draft) // failing that, the next Open does
		return nil, err
	}
	return &Writer{store: s, entry: Entry{id, owner}, draft: draft, file: file, block: Block{ID: TableBlock, Sequence: 1}, span: tableSpan}, nil
}

// ExpectSmallReads gives what is written from now on more checksums, so that a read verifies less.
func (w *Writer) ExpectSmallReads() { w.span = lookupSpan }

// Size is the bytes written so far.
func (w *Writer) Size() int64 { return w.block.End() + int64(len(w.pending)) }

// Write adds to the block. After a failure, Close fails too.
func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && w.err == nil; {
		n := min(len(rest), tableChunkBytes-len(w.pending))
		if n == tableChunkBytes {
			w.writeChunk(rest[:n])
		} else if w.pending = append(w.pending, rest[:n]...); len(w.pending) == tableChunkBytes {
			w.writeChunk(w.pending)
		}
		rest = rest[n:]
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *Writer) writeChunk(data []byte) {
	chunk := Chunk{Offset: w.block.End(), Len: int64(len(data)), Checksums: Sum(CRC32C, w.span, data)}
	if err := chunk.validate(); err != nil {
		w.err = refuse(w.entry.ID, ErrBadArgument, "%v", err)
		return
	}
	_, w.err = w.file.WriteAt(data, chunk.Offset)
	w.block.Chunks, w.pending = append(w.block.Chunks, chunk), w.pending[:0]
}

// Close makes the container last, and waits for the disk. If it fails, nothing is left.
func (w *Writer) Close() error {
	if w.err == nil && len(w.pending) > 0 {
		w.writeChunk(w.pending)
	}
	if w.err == nil {
		w.err = w.file.Sync()
	}
	if err := w.err; err != nil {
		w.Abort()
		return err
	}
	w.release()
	d := newDescriptor(head{ID: w.entry.ID, Owner: w.entry.Owner, State: StateClosed, Created: time.Now().UTC()})
	d.put(w.block.clone())
	return w.store.publish(w.draft, d, false)
}

// Abort discards the container. After Close it does nothing.
func (w *Writer) Abort() {
	if w.file != nil {
		w.release()
		_ = w.store.disk.Remove(w.draft) // failing that, the next Open does
	}
}

func (w *Writer) release() {
	_ = w.file.Close() // it is synced, or unwanted
	w.file, w.pending, w.err = nil, nil, files.Failure("write", Path(w.entry.ID, TableBlock), fs.ErrClosed)
}
