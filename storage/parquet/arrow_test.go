package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"

	arrow "github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/file"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// encodeWithArrow has another writer make a file, so that the reader is not tested only
// on our own.
func encodeWithArrow(t testing.TB, table *vector.Batch, groupRows int, properties []arrow.WriterProperty) []byte {
	t.Helper()
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, must(arrowSchema(fieldsOf(table))), file.WithWriterProps(arrow.NewWriterProperties(properties...)))
	slice := vector.NewBatch(table.Types())
	var err error
	for from := 0; from < table.Rows; from += groupRows {
		slice.Slice(table, from, min(groupRows, table.Rows-from))
		group := w.AppendRowGroup()
		for _, values := range slice.Columns {
			for _, leaf := range shred(values) {
				err = errors.Join(err, leaf.writeTo(must(group.NextColumn())))
			}
		}
		err = errors.Join(err, group.Close())
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// noFieldID leaves a node's field id unset.
const noFieldID = -1

// arrowSchema makes every field optional, and every list the standard three levels.
func arrowSchema(fields []types.Field) (*schema.GroupNode, error) {
	return groupNode("schema", arrow.Repetitions.Required, fields)
}

func groupNode(name string, repetition arrow.Repetition, fields []types.Field) (*schema.GroupNode, error) {
	nodes := make(schema.FieldList, len(fields))
	for i, f := range fields {
		var err error
		if nodes[i], err = fieldNode(f); err != nil {
			return nil, err
		}
	}
	return schema.NewGroupNode(name, repetition, nodes, noFieldID)
}

func fieldNode(f types.Field) (schema.Node, error) {
	optional := arrow.Repetitions.Optional
	switch f.Type.Kind {
	case types.KindStruct:
		return groupNode(f.Name, optional, f.Type.Fields())
	case types.KindList:
		entry, err := groupNode("list", arrow.Repetitions.Repeated, []types.Field{{Name: "element", Type: f.Type.Elem()}})
		if err != nil {
			return nil, err
		}
		return schema.NewGroupNodeLogical(f.Name, optional, schema.FieldList{entry}, schema.NewListLogicalType(), noFieldID)
	default:
		physical, length, logical := arrowStoredAs(f.Type)
		return schema.NewPrimitiveNodeLogical(f.Name, optional, logical, physical, length, noFieldID)
	}
}

// arrowStoredAs returns how a scalar type is written. length is -1 unless it is a fixed run of bytes.
func arrowStoredAs(t types.Type) (physical arrow.Type, length int, logical schema.LogicalType) {
	stored, none := arrow.Types, schema.NoLogicalType{}
	switch t.Kind {
	case types.KindBool:
		return stored.Boolean, -1, none
	case types.KindInt16:
		return stored.Int32, -1, schema.NewIntLogicalType(16, true)
	case types.KindInt32:
		return stored.Int32, -1, none
	case types.KindInt64:
		return stored.Int64, -1, none
	case types.KindFloat32:
		return stored.Float, -1, none
	case types.KindFloat64:
		return stored.Double, -1, none
	case types.KindDecimal:
		logical = schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
		if t.Layout() == types.LayoutInt64 {
			return stored.Int64, -1, logical
		}
		return stored.FixedLenByteArray, 16, logical
	case types.KindDate:
		return stored.Int32, -1, schema.DateLogicalType{}
	case types.KindTime:
		return stored.Int64, -1, schema.NewTimeLogicalType(false, schema.TimeUnitMicros)
	case types.KindTimestamp, types.KindTimestampTZ:
		return stored.Int64, -1, schema.NewTimestampLogicalType(t.Kind == types.KindTimestampTZ, schema.TimeUnitMicros)
	case types.KindInterval:
		return stored.FixedLenByteArray, 12, schema.IntervalLogicalType{}
	case types.KindUUID:
		return stored.FixedLenByteArray, 16, schema.UUIDLogicalType{}
	case types.KindJSON:
		return stored.ByteArray, -1, schema.JSONLogicalType{}
	case types.KindBytes:
		return stored.ByteArray, -1, none
	default:
		return stored.ByteArray, -1, schema.StringLogicalType{}
	}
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
	return writeEntries(l, chunk.WriteBatch, func(d *types.Duration) arrow.FixedLenByteArray {
		for _, part := range [...]uint32{uint32(d.Months), uint32(d.Days), uint32(d.Micros / 1000)} {
			encoded = binary.LittleEndian.AppendUint32(encoded, part)
		}
		return encoded[len(encoded)-12:]
	})
}

// writeEntries hands the entries to Arrow in batches of whole rows.
func writeEntries[From vector.Element, To any](l *leafData, write func([]To, []int16, []int16) (int64, error), convert func(*From) To) error {
	values, valid := vector.Values[From](l.values.Flat()), l.values.Validity()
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
		var definitions, repetitions []int16
		for i := from; i < to; i++ {
			switch {
			case l.definitions != nil:
				definitions, repetitions = append(definitions, int16(l.definitions[i])), append(repetitions, int16(l.repetitions[i]))
			case valid.IsNull(i):
				definitions = append(definitions, 0)
			default:
				definitions = append(definitions, 1)
			}
		}
		if _, err := write(batch, definitions, repetitions); err != nil {
			return err
		}
	}
	return nil
}
