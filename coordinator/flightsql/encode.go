package flightsql

import (
	"bytes"
	"math"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	arrowmemory "github.com/apache/arrow/go/v15/arrow/memory"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// maxRecordBytes keeps a record of several rows under the 4 MiB that gRPC clients
// accept by default.
const maxRecordBytes = 2 << 20

// encodeBatch copies b into one record or more. They are on Go's heap, and need no release.
func encodeBatch(schema *arrow.Schema, b *vector.Batch, send func(arrow.Record) error) error {
	if b.Rows > 1 && encodedSize(b) > maxRecordBytes {
		part, half := vector.NewBatch(b.Types()), b.Rows/2
		defer part.Release()
		part.Slice(b, 0, half)
		if err := encodeBatch(schema, part, send); err != nil {
			return err
		}
		part.Slice(b, half, b.Rows-half)
		return encodeBatch(schema, part, send)
	}
	columns := make([]arrow.Array, len(b.Columns))
	for i, column := range b.Columns {
		data, err := encodeVector(schema.Field(i).Type, column)
		if err != nil {
			return err
		}
		columns[i] = array.MakeFromData(data)
	}
	return send(array.NewRecord(schema, columns, int64(b.Rows)))
}

func encodedSize(b *vector.Batch) (size int) {
	for _, column := range b.Columns {
		size += b.Rows * column.Layout().Width()
		if column.Layout() == types.LayoutString {
			size += stringBytes(column.Flat())
		}
	}
	return size
}

func stringBytes(v *vector.Vector) (size int) {
	for _, s := range vector.Values[vector.String](v) {
		size += s.Len()
	}
	return size
}

func encodeVector(t arrow.DataType, v *vector.Vector) (data arrow.ArrayData, err error) {
	v = v.Flat()
	buffers, nulls := []*arrowmemory.Buffer{nil}, 0
	if valid := v.Validity(); valid != nil {
		buffers[0], nulls = buffer(bytes.Clone(memory.Cast[byte](valid[:vector.ValidityWords(v.Len())]))), valid.CountNulls(v.Len())
	}
	var children []arrow.ArrayData
	switch v.Type().Kind {
	case types.KindList, types.KindStruct:
		offsets, members := unnest(v)
		if v.Type().Kind == types.KindList {
			buffers = append(buffers, buffer(offsets))
		}
		children = make([]arrow.ArrayData, len(members))
		for i, member := range members {
			if children[i], err = encodeVector(t.(arrow.NestedType).Fields()[i].Type, member); err != nil {
				return nil, err
			}
		}
	case types.KindText, types.KindJSON, types.KindUnknown, types.KindBytes:
		buffers = append(buffers, encodeStrings(v)...)
	case types.KindInterval:
		intervals, err := encodeIntervals(v)
		if err != nil {
			return nil, err
		}
		buffers = append(buffers, intervals)
	default:
		buffers = append(buffers, encodeFixed(v))
	}
	return array.NewData(t, v.Len(), buffers, children, nulls, 0), nil
}

func buffer[T any](values []T) *arrowmemory.Buffer {
	return arrowmemory.NewBufferBytes(memory.Cast[byte](values))
}

// encodeFixed writes zero in the place of a NULL, whose bytes may be left from
// another query.
func encodeFixed(v *vector.Vector) *arrowmemory.Buffer {
	n := v.Len()
	var raw []byte
	switch t := v.Type(); {
	case t.Kind == types.KindBool:
		bits := make([]byte, (n+7)/8)
		for i, value := range vector.Values[uint8](v) {
			if value != 0 && !v.Validity().IsNull(i) {
				bits[i/8] |= 1 << (i % 8)
			}
		}
		return buffer(bits)
	case t.Kind == types.KindInt16:
		raw = memory.Cast[byte](convert(make([]int16, n), vector.Values[int32](v)))
	case t.Kind == types.KindFloat32:
		raw = memory.Cast[byte](convert(make([]float32, n), vector.Values[float64](v)))
	case t.Kind == types.KindDecimal && v.Layout() == types.LayoutInt64:
		wide := make([]types.Int128, n)
		for i, value := range vector.Values[int64](v) {
			wide[i] = types.Int128From(value)
		}
		raw = memory.Cast[byte](wide)
	case t.Kind == types.KindUUID:
		raw = make([]byte, 16*n)
		for i, values := 0, vector.Values[vector.String](v); i < n; i++ {
			copy(raw[16*i:], values[i].Bytes())
		}
	default:
		raw = bytes.Clone(v.Raw())
	}
	for i, valid := 0, v.Validity(); valid != nil && i < n; i++ {
		if width := len(raw) / n; valid.IsNull(i) {
			clear(raw[i*width:][:width])
		}
	}
	return buffer(raw)
}

func convert[To, From int16 | int32 | float32 | float64](dst []To, src []From) []To {
	for i, value := range src {
		dst[i] = To(value)
	}
	return dst
}

func encodeStrings(v *vector.Vector) []*arrowmemory.Buffer {
	values := vector.Values[vector.String](v)
	offsets, data := make([]int32, len(values)+1), make([]byte, 0, stringBytes(v))
	for i := range values {
		data = append(data, values[i].Bytes()...)
		offsets[i+1] = int32(len(data))
	}
	return []*arrowmemory.Buffer{buffer(offsets), buffer(data)}
}

func encodeIntervals(v *vector.Vector) (*arrowmemory.Buffer, error) {
	intervals := make([]arrow.MonthDayNanoInterval, v.Len())
	for i, d := range vector.Values[types.Duration](v) {
		switch {
		case v.Validity().IsNull(i):
		case d.Micros > math.MaxInt64/1000 || d.Micros < math.MinInt64/1000:
			return nil, sqlerr.New(sqlerr.DatetimeFieldOverflow, "an interval of %d hours is too long for Arrow", d.Micros/3_600_000_000).
				WithHint("Apply justify_hours to it, or cast it to text.")
		default:
			intervals[i] = arrow.MonthDayNanoInterval{Months: d.Months, Days: d.Days, Nanoseconds: d.Micros * 1000}
		}
	}
	return buffer(intervals), nil
}

// unnest returns the elements of lists and where each list starts, or the members of structs.
func unnest(v *vector.Vector) (offsets []int32, members []*vector.Vector) {
	for _, field := range v.Type().Fields() {
		members = append(members, vector.New(field.Type))
	}
	offsets = make([]int32, v.Len()+1)
	for row := range v.Len() {
		i := 0
		for element := range types.Elements(v.Type(), v.Peek(row).Str()) {
			members[min(i, len(members)-1)].AppendValue(element)
			i++
		}
		offsets[row+1] = offsets[row] + int32(i)
		for ; v.Type().Kind == types.KindStruct && i < len(members); i++ {
			members[i].AppendValue(types.Null)
		}
	}
	return offsets, members
}
