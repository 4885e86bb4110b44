package parquet

import (
	"encoding/binary"
	"fmt"
	"math"

	arrow "github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/file"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// leafData is the entries of one stored column of a row group.
type leafData struct {
	// values is flat, with a row for each entry; NULL unless that is fully defined.
	values                   *vector.Vector
	definitions, repetitions []int16
}

// shred takes a flat vector apart into its stored columns.
func shred(v *vector.Vector) []leafData {
	if !v.Type().IsNested() {
		definitions, valid := make([]int16, v.Len()), v.Validity()
		for i := range definitions {
			if !valid.IsNull(i) {
				definitions[i] = 1
			}
		}
		return []leafData{{values: v.Flat(), definitions: definitions}}
	}
	leaves := appendLeaves(nil, v.Type())
	for i := range v.Len() {
		shredValue(leaves, v.Type(), v.Peek(i), place{})
	}
	return leaves
}

func appendLeaves(leaves []leafData, t types.Type) []leafData {
	if !t.IsNested() {
		return append(leaves, leafData{values: vector.New(t)})
	}
	for _, f := range t.Fields() {
		leaves = appendLeaves(leaves, f.Type)
	}
	return leaves
}

// A place is where a value lies in its row: the levels of its first entries, were it
// NULL, and the number of lists around it.
type place struct{ definition, repetition, lists int16 }

// shredValue adds value to the leaves of t, which start the list, and returns the others.
func shredValue(leaves []leafData, t types.Type, value types.Value, at place) []leafData {
	if value.IsNull() {
		return addEntries(leaves, t, value, at)
	}
	at.definition++
	switch {
	case !t.IsNested():
		return addEntries(leaves, t, value, at)
	case t.Kind == types.KindStruct:
		fields := t.Fields()
		for member := range types.Elements(t, value.Str()) {
			leaves, fields = shredValue(leaves, fields[0].Type, member, at), fields[1:]
		}
		return leaves
	case value.Str() == "":
		return addEntries(leaves, t, types.Null, at)
	}
	var rest []leafData
	at.definition, at.lists = at.definition+1, at.lists+1
	for element := range types.Elements(t, value.Str()) {
		rest = shredValue(leaves, t.Elem(), element, at)
		at.repetition = at.lists
	}
	return rest
}

// addEntries gives each leaf of t one entry, and returns the other leaves.
func addEntries(leaves []leafData, t types.Type, value types.Value, at place) []leafData {
	if t.IsNested() {
		for _, f := range t.Fields() {
			leaves = addEntries(leaves, f.Type, value, at)
		}
		return leaves
	}
	l := &leaves[0]
	l.values.AppendValue(value)
	l.definitions, l.repetitions = append(l.definitions, at.definition), append(l.repetitions, at.repetition)
	return leaves[1:]
}

func (l *leafData) writeTo(chunk file.ColumnChunkWriter) error {
	switch chunk := chunk.(type) {
	case *file.BooleanColumnChunkWriter:
		return writeEntries(l, chunk.WriteBatch, func(b *uint8) bool { return *b != 0 })
	case *file.Int32ColumnChunkWriter:
		return writeEntries(l, chunk.WriteBatch, func(i *int32) int32 { return *i })
	case *file.Int64ColumnChunkWriter:
		return writeEntries(l, chunk.WriteBatch, func(i *int64) int64 { return *i })
	case *file.Float32ColumnChunkWriter:
		return writeEntries(l, chunk.WriteBatch, func(f *float64) float32 { return float32(*f) })
	case *file.Float64ColumnChunkWriter:
		return writeEntries(l, chunk.WriteBatch, func(f *float64) float64 { return *f })
	case *file.ByteArrayColumnChunkWriter:
		return writeEntries(l, chunk.WriteBatch, func(s *vector.String) arrow.ByteArray { return s.Bytes() })
	case *file.FixedLenByteArrayColumnChunkWriter:
		return l.writeFixed(chunk)
	}
	return fmt.Errorf("unexpected writer %T", chunk)
}

func (l *leafData) writeFixed(chunk *file.FixedLenByteArrayColumnChunkWriter) error {
	if l.values.Type().Kind == types.KindUUID {
		return writeEntries(l, chunk.WriteBatch, func(s *vector.String) arrow.FixedLenByteArray { return s.Bytes() })
	}
	encoded := make([]byte, 0, 16*l.values.Len())
	if l.values.Type().Kind == types.KindDecimal {
		return writeEntries(l, chunk.WriteBatch, func(x *types.Int128) arrow.FixedLenByteArray {
			encoded = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(encoded, uint64(x.Hi)), x.Lo)
			return encoded[len(encoded)-16:]
		})
	}
	if err := checkIntervals(l.values); err != nil {
		return err
	}
	return writeEntries(l, chunk.WriteBatch, func(d *types.Duration) arrow.FixedLenByteArray {
		for _, part := range [...]uint32{uint32(d.Months), uint32(d.Days), uint32(d.Micros / 1000)} {
			encoded = binary.LittleEndian.AppendUint32(encoded, part)
		}
		return encoded[len(encoded)-12:]
	})
}

func checkIntervals(v *vector.Vector) error {
	for i, d := range vector.Values[types.Duration](v) {
		if !v.IsNull(i) && (d.Months < 0 || d.Days < 0 || d.Micros < 0 || d.Micros%1000 != 0 || d.Micros/1000 > math.MaxUint32) {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow,
				"Parquet cannot hold the interval %q: it stores months, days and up to 1,193 hours in whole milliseconds, none negative",
				types.AppendText(nil, v.Type(), v.Peek(i), nil)).WithHint("Cast the column to text, or extract its epoch.")
		}
	}
	return nil
}

// writeEntries hands the entries to Arrow in batches of whole rows.
func writeEntries[From vector.Element, To any](l *leafData, write func([]To, []int16, []int16) (int64, error), convert func(*From) To) error {
	values, valid := vector.Values[From](l.values), l.values.Validity()
	batch := make([]To, 0, min(len(values), vector.MaxRows))
	for from, to := 0, 0; from < len(values); from = to {
		to = min(from+vector.MaxRows, len(values))
		for to < len(l.repetitions) && l.repetitions[to] > 0 {
			to++
		}
		batch = batch[:0]
		for i := from; i < to; i++ {
			if !valid.IsNull(i) {
				batch = append(batch, convert(&values[i]))
			}
		}
		var repetitions []int16
		if l.repetitions != nil {
			repetitions = l.repetitions[from:to]
		}
		if _, err := write(batch, l.definitions[from:to], repetitions); err != nil {
			return err
		}
	}
	return nil
}
