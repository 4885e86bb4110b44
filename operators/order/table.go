package order

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/keys"
)

const (
	pageBits = 11
	pageRows = 1 << pageBits
	// maxChunkRows makes the chunks of a large table big enough for huge pages.
	maxChunkRows = 1 << 20
)

// A table holds rows in the order of their arrival. It grows by chunks, each a whole
// number of pages, so that no row is ever moved. Once indexed it is read by row
// number, by any number of goroutines.
type table struct {
	types []types.Type
	keys  []Key
	// borrows says that long strings outlive the table, and need not be copied.
	borrows bool
	// ample is the size up to which spare room costs nothing.
	ample int64

	chunks []*vector.Batch
	rows   int
	room   int    // rows that the last chunk can still take
	sealed int64  // bytes of the other chunks
	spans  []span // by key; kept for the layouts of up to 64 bits, floats aside
	slice  *vector.Batch

	columns []column // set by index
}

// A span is the least and the greatest of some integers.
type span struct{ low, high int64 }

func (s *span) cover(low, high int64) { s.low, s.high = min(s.low, low), max(s.high, high) }

func newTable(columns []types.Type, by []Key) *table {
	t := &table{types: columns, keys: by, spans: make([]span, len(by)), slice: vector.NewBatch(columns)}
	t.clear()
	return t
}

// clear drops every row.
func (t *table) clear() {
	for _, chunk := range t.chunks {
		chunk.Release()
	}
	t.slice.Release()
	t.chunks, t.columns, t.rows, t.room, t.sealed = nil, nil, 0, 0, 0
	for i := range t.spans {
		t.spans[i] = span{math.MaxInt64, math.MinInt64}
	}
}

// size returns the bytes held.
func (t *table) size() int64 {
	if len(t.chunks) == 0 {
		return 0
	}
	return t.sealed + t.chunks[len(t.chunks)-1].Size()
}

// append copies n rows of b, starting at from.
func (t *table) append(b *vector.Batch, from, n int) {
	for n > 0 {
		if t.room == 0 {
			t.addChunk()
		}
		chunk, part, taken := t.chunks[len(t.chunks)-1], b, min(n, t.room)
		if taken < b.Rows {
			part = t.slice
			part.Slice(b, from, taken)
		}
		for i, v := range chunk.Columns {
			if t.borrows {
				v.AppendViews(part.Columns[i])
			} else {
				v.Append(part.Columns[i])
			}
		}
		t.observe(chunk, taken)
		chunk.Rows += taken
		t.rows, t.room, from, n = t.rows+taken, t.room-taken, from+taken, n-taken
	}
}

// addChunk adds room for up to a quarter more rows. A table that is large but has ample
// memory takes the largest chunks at once, as random reads of small pages miss the TLB.
func (t *table) addChunk() {
	t.sealed = t.size()
	t.room = min(max(1<<bits.Len(uint(t.rows/8)), pageRows), maxChunkRows)
	if t.rows >= 4*taskRows && t.sealed/int64(t.rows)*maxChunkRows <= t.ample {
		t.room = maxChunkRows
	}
	chunk := vector.NewBatch(t.types)
	if t.rows > 0 { // a first chunk may stay tiny
		for _, v := range chunk.Columns {
			v.Reserve(t.room)
		}
	}
	t.chunks = append(t.chunks, chunk)
}

// observe widens the spans to cover the n rows being added to chunk.
func (t *table) observe(chunk *vector.Batch, n int) {
	for i, key := range t.keys {
		if v := chunk.Columns[key.Column]; v.Layout() == types.LayoutInt32 || v.Layout() == types.LayoutInt64 {
			added := t.slice.Columns[key.Column]
			added.Slice(v, chunk.Rows, n)
			t.spans[i].cover(keys.Bounds(added))
		}
	}
}

// concatenate moves the rows of the tables into one. The rows of their unfinished
// pages go last, so that row numbers have no gaps.
func concatenate(tables []*table) *table {
	if len(tables) == 1 {
		return tables[0]
	}
	all := newTable(tables[0].types, tables[0].keys)
	all.borrows = true // from chunks that it takes over
	var whole []*vector.Batch
	var rows int
	var size int64
	for _, t := range tables {
		last, loose := t.chunks[len(t.chunks)-1], t.rows%pageRows
		all.append(last, last.Rows-loose, loose)
		last.Rows -= loose
		for i, s := range t.spans {
			all.spans[i].cover(s.low, s.high)
		}
		whole, rows, size = append(whole, t.chunks...), rows+t.rows-loose, size+t.size()
		t.chunks = nil
		t.clear()
	}
	if len(all.chunks) == 0 {
		all.addChunk()
	}
	all.chunks, all.rows, all.sealed = slices.Concat(whole, all.chunks), all.rows+rows, all.sealed+size
	return all
}

// A column finds a table's values by row number. The table keeps them alive.
type column struct {
	layout types.Layout
	pages  []unsafe.Pointer
	valid  []unsafe.Pointer // each page's bitmap; nil if no chunk has one
}

var allValid = slices.Repeat([]uint64{math.MaxUint64}, pageRows/64)

// index prepares the table for reading. No row may be added afterwards.
func (t *table) index() {
	t.columns = make([]column, len(t.types))
	for i := range t.columns {
		c, nullable := &t.columns[i], false
		for _, chunk := range t.chunks {
			if v := chunk.Columns[i]; chunk.Rows > 0 {
				c.layout = max(c.layout, v.Layout()) // a decimal is narrow only if every chunk is
				nullable = nullable || v.MayHaveNulls()
			}
		}
		for _, chunk := range t.chunks {
			c.addPages(chunk.Columns[i], chunk.Rows, nullable)
		}
	}
}

func (c *column) addPages(v *vector.Vector, rows int, nullable bool) {
	if v.Layout() != c.layout {
		v = v.Flat()
	}
	for row := 0; row < rows; row += pageRows {
		c.pages = append(c.pages, unsafe.Pointer(&v.Raw()[row*c.layout.Width()]))
		if valid := v.Validity(); valid != nil {
			c.valid = append(c.valid, unsafe.Pointer(&valid[row/64]))
		} else if nullable {
			c.valid = append(c.valid, unsafe.Pointer(&allValid[0]))
		}
	}
}

// valueAt returns the place of a row's value, given its column's pages.
func valueAt[T any](pages []unsafe.Pointer, row uint32) *T {
	var value T
	return (*T)(unsafe.Add(pages[row>>pageBits], uintptr(row%pageRows)*unsafe.Sizeof(value)))
}

// validBit returns 0 if a row is NULL, else 1, given its column's bitmaps.
func validBit(valid []unsafe.Pointer, row uint32) uint64 {
	return *(*uint64)(unsafe.Add(valid[row>>pageBits], row%pageRows/64*8)) >> (row % 64) & 1
}

// gather fills out with the given rows. Long strings still lie in the table.
func (c *column) gather(rows []uint32, out *vector.Vector) {
	if c.layout == types.LayoutInt64 {
		out.ResetNarrow(len(rows))
	} else {
		out.Reset(len(rows))
	}
	switch out.Layout().Width() {
	case 1:
		gatherValues(vector.Values[uint8](out), c.pages, rows)
	case 4:
		gatherValues(vector.Values[int32](out), c.pages, rows)
	case 8:
		gatherValues(vector.Values[int64](out), c.pages, rows)
	default:
		gatherValues(vector.Values[vector.String](out), c.pages, rows)
	}
	if c.valid == nil {
		return
	}
	valid := out.MutableValidity()
	clear(valid)
	for i, row := range rows {
		valid[i/64] |= validBit(c.valid, row) << (uint(i) % 64)
	}
}

func gatherValues[T any](dst []T, pages []unsafe.Pointer, rows []uint32) {
	dst = dst[:len(rows)]
	for i, row := range rows {
		dst[i] = *valueAt[T](pages, row)
	}
}

// gather fills out, which may lack the last columns, with the given rows.
func (t *table) gather(rows []uint32, out *vector.Batch) {
	out.Rows = len(rows)
	for i, v := range out.Columns {
		t.columns[i].gather(rows, v)
	}
}
