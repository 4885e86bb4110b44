package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/parquet/meta"
)

const (
	// GroupRows is the usual size of a row group.
	GroupRows = 122_880
	// A row group ends early once its values take this much memory.
	maxGroupBytes = 64 << 20
	// Small chunks are put together until a write has this many bytes.
	minWriteBytes = 64 << 10
)

var compressions = map[string]meta.Codec{
	"": meta.Snappy, "snappy": meta.Snappy, "zstd": meta.Zstd, "gzip": meta.Gzip, "brotli": meta.Brotli,
	"none": meta.Uncompressed, "uncompressed": meta.Uncompressed,
}

// A Writer gathers a row group, then encodes it column by column. It is a format.Writer.
type Writer struct {
	out       io.Writer
	fields    []types.Field
	schema    outputSchema
	groupRows int
	observe   func(column int, chunk Chunk)

	group, slice *vector.Batch
	// column is the next of the group to be encoded.
	column  int
	chunks  []meta.Chunk
	encoder chunkEncoder

	groups []meta.RowGroup
	// indexes are the page indexes, whose extents count from its start until it is written.
	indexes []byte
}

// A Chunk describes one column of a row group, as it is written. Its vectors and strings
// are lent.
type Chunk struct {
	// Values has each value but NULL, at least once.
	Values *vector.Vector
	// Min and Max are NULL for a type with no bounds, and leave out NaN.
	Min, Max types.Value
	// Bytes is the length of all strings.
	Nulls, Bytes int64
}

// NewWriter returns a writer of one file. Its options are compression and row_group_size.
func NewWriter(out io.Writer, fields []types.Field, options map[string]string) (format.Writer, error) {
	given := format.NewOptions(options)
	compression := given.Choice([]string{"snappy", "zstd", "gzip", "brotli", "none", "uncompressed"}, "compression")
	w := &Writer{out: out, fields: fields, groupRows: GroupRows, encoder: chunkEncoder{codec: compressions[compression]}}
	if rows := given.Value(types.Int32, "row_group_size"); !rows.IsNull() {
		if w.groupRows = int(rows.Int()); w.groupRows < 1 {
			given.Refuse("row_group_size", "must be at least 1")
		}
	}
	if err := given.Err(); err != nil {
		return nil, err
	}
	return w, w.start()
}

// NewSegmentWriter returns a writer of a file for a SegmentReader, which holds every type
// exactly. pageRows, if not 0, asks for pages that are cheap to read alone. observe is
// told of each chunk.
func NewSegmentWriter(out io.Writer, fields []types.Field, pageRows int, observe func(column int, chunk Chunk)) (*Writer, error) {
	w := &Writer{
		out: out, fields: fields, schema: outputSchema{segment: true}, groupRows: GroupRows, observe: observe,
		encoder: chunkEncoder{codec: meta.Snappy, segment: true, lookupRows: pageRows},
	}
	return w, w.start()
}

func (w *Writer) start() error {
	columns := make([]types.Type, len(w.fields))
	for i, f := range w.fields {
		columns[i] = f.Type
	}
	w.group, w.slice, w.encoder.out = vector.NewBatch(columns), vector.NewBatch(columns), []byte(magic)
	return w.schema.addGroup(meta.Element{Name: "schema"}, w.fields, levels{}, 0)
}

// Write adds rows, and writes each row group that they fill.
func (w *Writer) Write(b *vector.Batch) error {
	for from := 0; from < b.Rows; from += w.slice.Rows {
		w.slice.Slice(b, from, min(b.Rows-from, w.groupRows-w.group.Rows))
		if w.Add(w.slice); w.Full() {
			if err := w.flushAll(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Add adds rows to the row group, however large that makes it. No Flush may be under way.
func (w *Writer) Add(b *vector.Batch) { w.group.Append(b) }

// Full reports whether the row group should be flushed.
func (w *Writer) Full() bool { return w.group.Rows >= w.groupRows || w.GroupBytes() > maxGroupBytes }

// GroupBytes returns the memory that a Flush would free.
func (w *Writer) GroupBytes() int64 { return w.group.Size() }

// Flush writes one column of the row group, and returns wait.ErrYield until that was the last.
func (w *Writer) Flush() error {
	if w.group.Rows == 0 {
		return nil
	}
	if err := w.writeColumn(w.group.Columns[w.column]); err != nil {
		return fmt.Errorf("column %q: %w", w.fields[w.column].Name, err)
	}
	if err := w.send(minWriteBytes); err != nil {
		return err
	}
	if w.column++; w.column < len(w.fields) {
		return wait.ErrYield
	}
	w.groups = append(w.groups, meta.RowGroup{Rows: int64(w.group.Rows), Chunks: w.chunks})
	w.column, w.chunks = 0, nil
	w.group.Release()
	return nil
}

func (w *Writer) flushAll() error {
	for {
		if err := w.Flush(); !errors.Is(err, wait.ErrYield) {
			return err
		}
	}
}

func (w *Writer) writeColumn(values *vector.Vector) error {
	leaves := []leafData{{values: values}}
	if !w.schema.segment {
		leaves = shred(values)
	}
	e := &w.encoder
	for _, data := range leaves {
		if err := e.encode(&w.schema.leaves[len(w.chunks)], data); err != nil {
			return err
		}
		if !e.unbounded {
			e.chunk.ColumnIndex = w.addIndex(meta.AppendColumnIndex(w.indexes, &e.index))
		}
		e.chunk.OffsetIndex = w.addIndex(meta.AppendOffsetIndex(w.indexes, e.pages))
		if w.chunks = append(w.chunks, e.chunk); w.observe != nil {
			w.observe(w.column, e.summary)
		}
		e.endChunk()
	}
	return nil
}

// addIndex takes w.indexes with one more.
func (w *Writer) addIndex(indexes []byte) meta.Extent {
	added := meta.Extent{Offset: int64(len(w.indexes)), Length: int32(len(indexes) - len(w.indexes))}
	w.indexes = indexes
	return added
}

// send writes what has been encoded, if that is at least so many bytes.
func (w *Writer) send(least int) error {
	e := &w.encoder
	if len(e.out) < least {
		return nil
	}
	if _, err := w.out.Write(e.out); err != nil {
		return withCode(err, sqlerr.IOError)
	}
	e.sent, e.out = e.offset(), e.out[:0]
	return nil
}

// Buffered returns the bytes held in memory.
func (w *Writer) Buffered() int64 { return w.group.Size() + w.encoder.size() + int64(cap(w.indexes)) }

// Close writes what remains, the page indexes and the footer.
func (w *Writer) Close() error {
	if err := w.flushAll(); err != nil {
		return err
	}
	e := &w.encoder
	for _, group := range w.groups {
		for i := range group.Chunks {
			for _, index := range [...]*meta.Extent{&group.Chunks[i].ColumnIndex, &group.Chunks[i].OffsetIndex} {
				if index.Length > 0 {
					index.Offset += e.offset()
				}
			}
		}
	}
	file := &meta.File{Schema: w.schema.elements, RowGroups: w.groups, CreatedBy: "quern"}
	for range w.schema.leaves {
		file.Orders = append(file.Orders, meta.TypeOrder)
	}
	e.out = append(e.out, w.indexes...)
	footerAt := len(e.out)
	e.out = meta.AppendFile(e.out, file)
	if size := int64(len(e.out) - footerAt); size > maxFooterBytes {
		return tooLarge("the footer", size, maxFooterBytes)
	}
	e.out = append(binary.LittleEndian.AppendUint32(e.out, uint32(len(e.out)-footerAt)), magic...)
	return w.send(0)
}
