package tsblock

import (
	"bytes"
	"encoding/binary"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A Block is an encoded TsBlock. It lies in pieces, so that the values need not be
// copied again on their way to a socket.
type Block struct {
	// Pieces, one after another, are the block's bytes.
	Pieces [][]byte
	// Size is about what the rows take in memory, encoded or decoded; at least 1.
	Size int64
}

// Bytes returns a copy of the block in one piece.
func (b *Block) Bytes() []byte { return bytes.Join(b.Pieces, nil) }

// Free recycles the pieces.
func (b *Block) Free() {
	for i := 1; i < len(b.Pieces); i += 2 { // see Builder.Finish
		memory.Free(b.Pieces[i])
	}
	b.Pieces = nil
}

// A Builder encodes batches, as they come, into one block after another.
type Builder struct {
	time    *columnWriter
	columns [][]*columnWriter // the parts of each SQL column
	parts   []*columnWriter   // the same, in one list
	rows    int
}

// NewBuilder returns a builder for rows of the given types.
func NewBuilder(columns []types.Type) *Builder {
	b := &Builder{time: newColumnWriter(types.Int64), columns: make([][]*columnWriter, len(columns))}
	for i, t := range columns {
		for _, part := range partsOf(t) {
			b.columns[i] = append(b.columns[i], newColumnWriter(part))
		}
		b.parts = append(b.parts, b.columns[i]...)
	}
	return b
}

// Append adds the rows of a batch, all with the time 0.
func (b *Builder) Append(batch *vector.Batch) {
	b.time.appendRun(types.IntValue(0), batch.Rows)
	b.appendValues(batch)
}

// AppendTimed adds rows with their times, which are bigints and not NULL.
func (b *Builder) AppendTimed(times *vector.Vector, batch *vector.Batch) {
	b.time.append(times)
	b.appendValues(batch)
}

func (b *Builder) appendValues(batch *vector.Batch) {
	if batch.Rows == 0 {
		return
	}
	b.rows += batch.Rows
	for i, v := range batch.Columns {
		switch parts := b.columns[i]; v.Type().Layout() {
		case types.LayoutInt128:
			appendWide(parts[0], parts[1], v.Dense())
		case types.LayoutInterval:
			appendIntervals(parts[0], parts[1], parts[2], v.Dense())
		default:
			parts[0].append(v)
		}
	}
}

// appendWide splits decimals in halves. Only the last part of a column has its NULLs,
// so the high half is usually one run of 0.
func appendWide(high, low *columnWriter, v *vector.Vector) {
	highs := scratch[int64](high, v.Len())
	var anyHigh int64
	if v.Layout() == types.LayoutInt64 {
		for i, x := range vector.Values[int64](v) {
			highs[i] = x >> 63
			anyHigh |= x >> 63
		}
		low.appendFlat(v)
	} else {
		lows := scratch[int64](low, v.Len())
		for i, x := range vector.Values[types.Int128](v) {
			highs[i], lows[i] = x.Hi, int64(x.Lo)
			anyHigh |= x.Hi
		}
		low.scratch.SetValidity(v.Validity())
		low.appendFlat(low.scratch)
	}
	if anyHigh == 0 {
		high.appendRun(types.IntValue(0), v.Len())
	} else {
		high.appendFlat(high.scratch)
	}
}

func appendIntervals(months, days, micros *columnWriter, v *vector.Vector) {
	m, d, u := scratch[int32](months, v.Len()), scratch[int32](days, v.Len()), scratch[int64](micros, v.Len())
	for i, x := range vector.Values[types.Duration](v) {
		m[i], d[i], u[i] = x.Months, x.Days, x.Micros
	}
	micros.scratch.SetValidity(v.Validity())
	for _, part := range [...]*columnWriter{months, days, micros} {
		part.appendFlat(part.scratch)
	}
}

// scratch returns room for n values in w.scratch.
func scratch[T vector.Element](w *columnWriter, n int) []T {
	w.scratch.Reset(n)
	return vector.Values[T](w.scratch)
}

// Rows returns the number of rows in the block being built.
func (b *Builder) Rows() int { return b.rows }

// Size returns about the Size that the block would have if it were finished now.
func (b *Builder) Size() int64 {
	size := 1 + b.time.size()
	for _, part := range b.parts {
		size += part.size()
	}
	return size
}

// Finish returns the block, and starts the next. Its pieces alternate between a few
// bytes of framing and the recycled buffer that holds a column's values.
func (b *Builder) Finish() *Block {
	head := binary.BigEndian.AppendUint32(make([]byte, 0, 16+2*len(b.parts)), uint32(len(b.parts)))
	for _, part := range b.parts {
		head = append(head, byte(part.dataType))
	}
	head = binary.BigEndian.AppendUint32(head, uint32(b.rows))
	head = append(head, byte(b.time.settle()))
	for _, part := range b.parts {
		head = append(head, byte(part.settle()))
	}

	block := &Block{Pieces: make([][]byte, 0, 2+2*len(b.parts)), Size: b.Size()}
	head, values := b.time.finish(head)
	block.Pieces = append(block.Pieces, head, values)
	for _, part := range b.parts {
		head, values = part.finish(nil)
		block.Pieces = append(block.Pieces, head, values)
	}
	b.rows = 0
	return block
}
