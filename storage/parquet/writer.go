package parquet

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	arrow "github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/compress"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
)

const (
	defaultGroupRows = 122_880
	// A row group ends early once its values take this much memory.
	maxGroupBytes = 64 << 20
	// A chunk goes on in the PLAIN encoding once its dictionary is this large.
	maxDictionaryBytes = 256 << 10
	outputBufferBytes  = 64 << 10
)

var compressions = map[string]compress.Compression{
	"": compress.Codecs.Snappy, "snappy": compress.Codecs.Snappy, "zstd": compress.Codecs.Zstd,
	"gzip": compress.Codecs.Gzip, "brotli": compress.Codecs.Brotli,
	"none": compress.Codecs.Uncompressed, "uncompressed": compress.Codecs.Uncompressed,
}

// A writer gathers a row group, then encodes it column by column. Arrow's
// statistics refer to the strings that it was given until a chunk is closed, so it
// cannot be handed lent batches.
type writer struct {
	fields     []types.Field
	root       *schema.GroupNode
	properties *arrow.WriterProperties
	groupRows  int

	sink         sink
	file         *file.Writer // nil until something is written
	group, slice *vector.Batch
}

// A sink remembers its first error, as Arrow's writer drops some and panics on others.
type sink struct {
	out *bufio.Writer
	err error
}

func (s *sink) Write(b []byte) (int, error) {
	if s.err == nil {
		_, s.err = s.out.Write(b)
	}
	return len(b), nil
}

// NewWriter returns a writer of one file. Its options are compression and row_group_size.
func NewWriter(out io.Writer, fields []types.Field, options map[string]string) (format.Writer, error) {
	given := format.NewOptions(options)
	compression := given.Choice([]string{"snappy", "zstd", "gzip", "brotli", "none", "uncompressed"}, "compression")
	groupRows := defaultGroupRows
	if rows := given.Value(types.Int32, "row_group_size"); !rows.IsNull() {
		if groupRows = int(rows.Int()); groupRows < 1 {
			given.Refuse("row_group_size", "must be at least 1")
		}
	}
	if err := given.Err(); err != nil {
		return nil, err
	}
	root, err := fileSchema(fields)
	if err != nil {
		return nil, err
	}
	columns := make([]types.Type, len(fields))
	for i, f := range fields {
		columns[i] = f.Type
	}
	return &writer{
		fields: fields, root: root, properties: writerProperties(root, compressions[compression]), groupRows: groupRows,
		sink:  sink{out: bufio.NewWriterSize(out, outputBufferBytes)},
		group: vector.NewBatch(columns), slice: vector.NewBatch(columns),
	}, nil
}

func writerProperties(root *schema.GroupNode, compression compress.Compression) *arrow.WriterProperties {
	properties := []arrow.WriterProperty{
		arrow.WithCreatedBy("quern"), arrow.WithCompression(compression),
		arrow.WithDictionaryPageSizeLimit(maxDictionaryBytes), arrow.WithBatchSize(vector.MaxRows),
	}
	columns := schema.NewSchema(root)
	for i := range columns.NumColumns() {
		// Arrow's dictionaries take the two zeros for one value.
		if c := columns.Column(i); c.PhysicalType() == arrow.Types.Float || c.PhysicalType() == arrow.Types.Double {
			properties = append(properties, arrow.WithDictionaryFor(c.Path(), false))
		}
	}
	return arrow.NewWriterProperties(properties...)
}

func (w *writer) Write(b *vector.Batch) error {
	for from := 0; from < b.Rows; from += w.slice.Rows {
		w.slice.Slice(b, from, min(b.Rows-from, w.groupRows-w.group.Rows))
		w.group.Append(w.slice)
		if w.group.Rows == w.groupRows || w.group.Size() > maxGroupBytes {
			if err := w.guard(w.flush); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) Buffered() int64 { return w.group.Size() + outputBufferBytes }

func (w *writer) Close() error {
	return w.guard(func() error {
		if err := errors.Join(w.flush(), w.file.Close()); err != nil || w.sink.err != nil {
			return err
		}
		w.sink.err = w.sink.out.Flush()
		return nil
	})
}

// guard runs a call into Arrow, which reports some errors by panicking.
func (w *writer) guard(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = sqlerr.New(sqlerr.Internal, "writing Parquet: %v", cause)
		}
	}()
	if w.file == nil {
		w.file = file.NewParquetWriter(&w.sink, w.root, file.WithWriterProps(w.properties))
	}
	if err = call(); w.sink.err != nil {
		return withCode(w.sink.err, sqlerr.IOError)
	}
	return err
}

func (w *writer) flush() error {
	if w.group.Rows == 0 {
		return nil
	}
	defer w.group.Release()
	group := w.file.AppendRowGroup()
	for i, values := range w.group.Columns {
		for _, leaf := range shred(values) {
			chunk, err := group.NextColumn()
			if err == nil {
				err = leaf.writeTo(chunk)
			}
			if err != nil {
				return fmt.Errorf("column %q: %w", w.fields[i].Name, err)
			}
		}
	}
	return group.Close()
}
