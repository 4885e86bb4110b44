package flightsql

import (
	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// decodeRecord fills b, whose types decodeSchema gave, with the rows of record. It
// may borrow the record's strings.
func decodeRecord(b *vector.Batch, record arrow.Record) {
	b.Reset(int(record.NumRows()))
	for i, column := range b.Columns {
		decodeArray(column, record.Column(i))
	}
}

// decodeArray fills v, which is reset to the length of a.
func decodeArray(v *vector.Vector, a arrow.Array) {
	if a.Len() == 0 {
		return
	}
	switch a := a.(type) {
	case *array.Int32, *array.Int64, *array.Float64, *array.Date32, *array.Time64, *array.Timestamp:
		copy(v.Raw(), a.Data().Buffers()[1].Bytes()[a.Data().Offset()*v.Layout().Width():])
	case *array.Int16:
		convert(vector.Values[int32](v), a.Int16Values())
	case *array.Float32:
		convert(vector.Values[float64](v), a.Float32Values())
	case *array.String:
		for i, values := 0, vector.Values[vector.String](v); i < len(values); i++ {
			values[i] = vector.View(memory.AsBytes(a.Value(i)))
		}
	default:
		value := valuesOf(v.Type(), a)
		for i := range a.Len() {
			v.SetValue(i, value(i))
		}
	}
	for i := 0; a.NullN() > 0 && i < a.Len(); i++ {
		if a.IsNull(i) {
			v.SetNull(i)
		}
	}
}

// valuesOf reads the arrays that differ most from vectors, a row at a time.
func valuesOf(t types.Type, a arrow.Array) func(row int) types.Value {
	switch a := a.(type) {
	case *array.Boolean:
		return func(row int) types.Value { return types.BoolValue(a.Value(row)) }
	case *array.Decimal128:
		return func(row int) types.Value {
			return types.Int128Value(types.Int128{Lo: a.Value(row).LowBits(), Hi: a.Value(row).HighBits()})
		}
	case *array.MonthDayNanoInterval:
		return func(row int) types.Value {
			d := a.Value(row)
			return types.DurationValue(types.Duration{Months: d.Months, Days: d.Days, Micros: d.Nanoseconds / 1000})
		}
	case *array.List:
		child := decodeChild(t.Elem(), a.ListValues())
		return func(row int) types.Value {
			var elements []types.Value
			for i, end := a.ValueOffsets(row); i < end; i++ {
				elements = append(elements, child.Peek(int(i)))
			}
			return types.NestedValue(t, elements...)
		}
	case *array.Struct:
		children, members := make([]*vector.Vector, a.NumField()), make([]types.Value, a.NumField())
		for i, field := range t.Fields() {
			children[i] = decodeChild(field.Type, a.Field(i))
		}
		return func(row int) types.Value {
			for i, child := range children {
				members[i] = child.Peek(row)
			}
			return types.NestedValue(t, members...)
		}
	}
	binary := a.(interface{ Value(int) []byte })
	return func(row int) types.Value { return types.StringValue(memory.AsString(binary.Value(row))) }
}

func decodeChild(t types.Type, a arrow.Array) *vector.Vector {
	child := vector.New(t)
	child.Reset(a.Len())
	decodeArray(child, a)
	return child
}
