package vector

import (
	"unsafe"

	"github.com/querndb/quern/internal/types"
)

// MaxRows is the most rows in a batch that passes between operators: few enough
// that a pipeline's vectors stay in the processor's cache.
const MaxRows = 2048

// A Batch is some rows of a relation. It has rows even with no columns.
type Batch struct {
	Columns []*Vector
	Rows    int
}

// NewBatch returns an empty batch with columns of its own.
func NewBatch(columns []types.Type) *Batch {
	b := &Batch{Columns: make([]*Vector, len(columns))}
	for i, t := range columns {
		b.Columns[i] = New(t)
	}
	return b
}

// Types returns the type of each column.
func (b *Batch) Types() []types.Type {
	ts := make([]types.Type, len(b.Columns))
	for i, c := range b.Columns {
		ts[i] = c.typ
	}
	return ts
}

// Reset resets every column to n rows.
func (b *Batch) Reset(n int) {
	b.Rows = n
	for _, c := range b.Columns {
		c.Reset(n)
	}
}

// Append copies the rows of src to the end of b, which may grow past MaxRows.
func (b *Batch) Append(src *Batch) {
	b.Rows += src.Rows
	for i, c := range b.Columns {
		c.Append(src.Columns[i])
	}
}

// Slice makes b borrow n rows of src, starting at from.
func (b *Batch) Slice(src *Batch, from, n int) {
	b.Rows = n
	for i, c := range b.Columns {
		c.Slice(src.Columns[i], from, n)
	}
}

// Select makes b stand for the given rows of src, without copying values.
func (b *Batch) Select(src *Batch, rows []uint32) {
	b.Rows = len(rows)
	SelectAll(b.Columns, src.Columns, rows)
}

// SelectAll is Vector.Select for each column. Columns that came through the same
// earlier selection share the work of composing it with this one.
func SelectAll(dst, src []*Vector, rows []uint32) {
columns:
	for i, column := range src {
		if column.encoding == Dictionary {
			for j, earlier := range src[:i] {
				if unsafe.SliceData(earlier.codes) == unsafe.SliceData(column.codes) && earlier.encoding == Dictionary {
					dst[i].SetDictionary(column.dict, dst[j].codes)
					continue columns
				}
			}
		}
		dst[i].Select(column, rows)
	}
}

// Size returns the bytes that b's columns own.
func (b *Batch) Size() int64 {
	var size int64
	for _, c := range b.Columns {
		size += c.Size()
	}
	return size
}

// Release empties b and recycles its columns' storage.
func (b *Batch) Release() {
	b.Rows = 0
	for _, c := range b.Columns {
		c.Release()
	}
}

var identity = func() (rows [MaxRows]uint32) {
	for i := range rows {
		rows[i] = uint32(i)
	}
	return rows
}()

// AllRows returns the selection 0, 1, … n-1, for n up to MaxRows. It is shared
// and must not be changed.
func AllRows(n int) []uint32 { return identity[:n:n] }
