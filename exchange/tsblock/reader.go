package tsblock

import (
	"errors"
	"fmt"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A Reader decodes one block after another, a batch at a time. So it holds little
// beyond the block itself, however many rows a run claims.
type Reader struct {
	time    *columnReader
	columns [][]*columnReader // the parts of each SQL column
	parts   []*columnReader   // the same, in one list
	batch   vector.Batch
	left    int
}

// NewReader returns a reader of rows of the given types.
func NewReader(columns []types.Type) *Reader {
	r := &Reader{time: newColumnReader(types.Int64), columns: make([][]*columnReader, len(columns))}
	for i, t := range columns {
		for _, part := range partsOf(t) {
			r.columns[i] = append(r.columns[i], newColumnReader(part))
		}
		r.parts = append(r.parts, r.columns[i]...)
		out := r.columns[i][0].out
		if len(r.columns[i]) > 1 {
			out = vector.New(t)
		}
		r.batch.Columns = append(r.batch.Columns, out)
	}
	return r
}

// Open checks a whole block and starts on its rows. Batches refer to its bytes.
func (r *Reader) Open(block []byte) error {
	r.left = 0
	if err := r.open(&cursor{rest: block}); err != nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "malformed TsBlock: %w", err)
	}
	return nil
}

func (r *Reader) open(in *cursor) error {
	if count := in.count(); in.err == nil && count != len(r.parts) {
		return fmt.Errorf("it has %d columns, and the plan expects %d", count, len(r.parts))
	}
	labels, rows, encodings := in.take(len(r.parts)), in.count(), in.take(1+len(r.parts))
	if in.err != nil {
		return in.err
	}
	if rows > MaxRows {
		return fmt.Errorf("it has %d rows, and the limit is %d", rows, MaxRows)
	}
	if err := r.time.open(in, encoding(encodings[0]), rows); err != nil {
		return fmt.Errorf("the time column: %w", err)
	}
	for i, part := range r.parts {
		if !part.dataType.accepts(dataType(labels[i])) {
			return fmt.Errorf("column %d has type %d, and the plan expects %d", i, labels[i], part.dataType)
		}
		if err := part.open(in, encoding(encodings[1+i]), rows); err != nil {
			return fmt.Errorf("column %d: %w", i, err)
		}
	}
	if len(in.rest) > 0 {
		return errors.New("bytes follow its last column")
	}
	r.left = rows
	return nil
}

// Next lends the next 1 to vector.MaxRows rows, or returns nil after the last.
func (r *Reader) Next() *vector.Batch {
	n := min(r.left, vector.MaxRows)
	if n == 0 {
		return nil
	}
	r.left -= n
	r.batch.Rows = n
	r.time.read(n)
	for _, part := range r.parts {
		part.read(n)
	}
	for i, parts := range r.columns {
		switch out := r.batch.Columns[i]; out.Type().Layout() {
		case types.LayoutInt128:
			joinWide(out, parts[0].out, parts[1].out.Dense())
		case types.LayoutInterval:
			joinIntervals(out, parts[0].out.Dense(), parts[1].out.Dense(), parts[2].out.Dense())
		default:
		}
	}
	return &r.batch
}

// Times lends the times of the rows that Next last returned.
func (r *Reader) Times() *vector.Vector { return r.time.out }

// joinWide makes decimals of their halves; narrow ones, if all of them fit.
func joinWide(out, high, low *vector.Vector) {
	highs, lows := vector.Values[int64](high.Dense()), vector.Values[int64](low)
	var wide int64
	for i, x := range lows {
		wide |= highs[i] ^ x>>63
	}
	if wide == 0 {
		vector.Borrow(out, lows, low.Validity())
	} else {
		out.Reset(len(lows))
		values := vector.Values[types.Int128](out)
		for i, x := range lows {
			values[i] = types.Int128{Lo: uint64(x), Hi: highs[i]}
		}
		out.SetValidity(low.Validity())
	}
	out.AddNulls(high.Dense().Validity())
}

func joinIntervals(out, months, days, micros *vector.Vector) {
	out.Reset(micros.Len())
	values, m, d := vector.Values[types.Duration](out), vector.Values[int32](months), vector.Values[int32](days)
	for i, x := range vector.Values[int64](micros) {
		values[i] = types.Duration{Months: m[i], Days: d[i], Micros: x}
	}
	for _, part := range [...]*vector.Vector{months, days, micros} {
		out.AddNulls(part.Validity())
	}
}

// Release recycles the reader's buffers. It may be opened again.
func (r *Reader) Release() {
	r.left = 0
	r.batch.Release()
	for _, part := range r.parts {
		part.release()
	}
}
