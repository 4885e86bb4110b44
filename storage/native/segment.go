package native

import (
	"bytes"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/container"
	"github.com/querndb/quern/storage/parquet"
)

// A segment ends with the row group that takes it to either limit.
const (
	SegmentRows  = 16 * parquet.GroupRows
	SegmentBytes = 128 << 20
)

// A SegmentWriter makes one segment. Its methods only compute; those that touch the disk
// return the work as a function, for another goroutine. One such may run at a time.
type SegmentWriter struct {
	table   *plan.Table
	encoder *parquet.Writer
	fields  []census
	segment cluster.Segment
	// filler is the one column of a table that has none, as Parquet needs one.
	filler *vector.Vector

	// encoded is what the encoder has written, and storing what the disk is given.
	encoded, storing bytes.Buffer

	containers *container.Store
	region     plan.RegionID
	file       *container.Writer // nil until something is stored
}

// NewSegmentWriter starts a segment of a table's stored fields, for a region.
func NewSegmentWriter(containers *container.Store, table *plan.Table, region plan.RegionID) (*SegmentWriter, error) {
	w := &SegmentWriter{
		table: table, containers: containers, region: region,
		segment: cluster.Segment{Container: containers.NewTableID(), Block: container.TableBlock},
	}
	var columns []types.Field
	for i, f := range table.Native.Fields {
		columns, w.fields = append(columns, types.Field{Name: columnName(f.ID), Type: table.Fields[i].Type}), append(w.fields, newCensus())
	}
	observe := w.observe
	if columns == nil {
		columns, observe, w.filler = []types.Field{{Name: columnName(0), Type: types.Bool}}, nil, vector.New(types.Bool)
	}
	var err error
	w.encoder, err = parquet.NewSegmentWriter(&w.encoded, columns, table.Native.PageRows, observe)
	return w, err
}

func (w *SegmentWriter) observe(column int, chunk parquet.Chunk) {
	c := &w.fields[column]
	c.widen(chunk.Values.Type(), chunk.Min, chunk.Max)
	c.distinct.add(chunk.Values)
	c.nulls, c.bytes = c.nulls+chunk.Nulls, c.bytes+chunk.Bytes
}

// Add adds rows to the row group. No Flush may be under way.
func (w *SegmentWriter) Add(b *vector.Batch) {
	if w.filler != nil {
		w.filler.SetConstant(types.Null, b.Rows)
		b = &vector.Batch{Rows: b.Rows, Columns: []*vector.Vector{w.filler}}
	}
	w.encoder.Add(b)
	w.segment.Rows += int64(b.Rows)
}

// GroupFull reports whether it is time to Flush.
func (w *SegmentWriter) GroupFull() bool { return w.encoder.Full() }

// GroupBytes returns the memory that a Flush would free.
func (w *SegmentWriter) GroupBytes() int64 { return w.encoder.GroupBytes() }

// Full reports whether it is time to Seal.
func (w *SegmentWriter) Full() bool {
	return w.segment.Rows >= SegmentRows || w.segment.Bytes >= SegmentBytes
}

// Buffered returns the bytes held in memory.
func (w *SegmentWriter) Buffered() int64 {
	return w.encoder.Buffered() + int64(w.encoded.Cap()+w.storing.Cap())
}

// Flush encodes part of the row group, and returns wait.ErrYield until it has done all.
func (w *SegmentWriter) Flush() error { return w.encoder.Flush() }

// Store returns the work of writing what has been encoded.
func (w *SegmentWriter) Store() (work func() error) {
	w.encoded, w.storing = w.storing, w.encoded
	w.encoded.Reset()
	data := w.storing.Bytes()
	w.segment.Bytes += int64(len(data))
	id := w.segment.Container
	return func() (err error) {
		if w.file == nil {
			if w.file, err = w.containers.CreateTable(id, w.region); err != nil {
				return err
			}
			if w.table.Native.PageRows > 0 {
				w.file.ExpectSmallReads()
			}
		}
		_, err = w.file.Write(data)
		return err
	}
}

// Seal ends the segment, which exists once the work has been done.
func (w *SegmentWriter) Seal() (_ *cluster.Segment, work func() error, err error) {
	if err := w.encoder.Close(); err != nil {
		return nil, nil, err
	}
	store := w.Store()
	segment := w.segment
	segment.Summary = []byte{summaryVersion}
	for i, f := range w.table.Native.Fields {
		segment.Summary = w.fields[i].appendTo(segment.Summary, f.ID, w.table.Fields[i].Type)
	}
	return &segment, func() error {
		if err := store(); err != nil {
			return err
		}
		return w.file.Close()
	}, nil
}

// Abort discards the segment, unless it exists. No work may be under way.
func (w *SegmentWriter) Abort() {
	if w.file != nil {
		w.file.Abort()
	}
}
