package flightsql

import (
	"time"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// The keys of our metadata. The first is on a field whose Arrow type stands for
// several of ours, and the others are on a schema.
const (
	typeKey = "quern.type"
	zoneKey = "quern.time_zone"
	tagKey  = "quern.command_tag"
)

// arrowTypes holds the types that take no parameters. Of several with one Arrow
// type, the first is meant unless typeKey says otherwise.
var arrowTypes = []struct {
	ours  types.Type
	arrow arrow.DataType
}{
	{types.Bool, arrow.FixedWidthTypes.Boolean},
	{types.Int16, arrow.PrimitiveTypes.Int16},
	{types.Int32, arrow.PrimitiveTypes.Int32},
	{types.Int64, arrow.PrimitiveTypes.Int64},
	{types.Float32, arrow.PrimitiveTypes.Float32},
	{types.Float64, arrow.PrimitiveTypes.Float64},
	{types.Date, arrow.FixedWidthTypes.Date32},
	{types.Time, arrow.FixedWidthTypes.Time64us},
	{types.Timestamp, &arrow.TimestampType{Unit: arrow.Microsecond}},
	{types.TimestampTZ, &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}},
	{types.Interval, arrow.FixedWidthTypes.MonthDayNanoInterval},
	{types.Text, arrow.BinaryTypes.String},
	{types.JSON, arrow.BinaryTypes.String},
	{types.Unknown, arrow.BinaryTypes.String},
	{types.Bytes, arrow.BinaryTypes.Binary},
	{types.UUID, &arrow.FixedSizeBinaryType{ByteWidth: 16}},
}

func encodeSchema(columns []types.Field, zone string) *arrow.Schema {
	metadata := arrow.NewMetadata([]string{zoneKey}, []string{zone})
	return arrow.NewSchema(encodeFields(columns), &metadata)
}

func encodeFields(fields []types.Field) []arrow.Field {
	encoded := make([]arrow.Field, len(fields))
	for i, field := range fields {
		encoded[i] = encodeField(field.Name, field.Type)
	}
	return encoded
}

func encodeField(name string, t types.Type) arrow.Field {
	field := arrow.Field{Name: name, Nullable: true}
	switch t.Kind {
	case types.KindDecimal:
		field.Type = &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case types.KindList:
		field.Type = arrow.ListOfField(encodeField("item", t.Elem()))
	case types.KindStruct:
		field.Type = arrow.StructOf(encodeFields(t.Fields())...)
	case types.KindJSON:
		field.Metadata = arrow.NewMetadata([]string{typeKey}, []string{t.String()})
	}
	for _, pair := range arrowTypes {
		if pair.ours.Kind == t.Kind {
			field.Type = pair.arrow
		}
	}
	return field
}

func decodeSchema(schema *arrow.Schema) (columns []types.Field, zone *time.Location, err error) {
	zone = time.UTC
	if name, ok := schema.Metadata().GetValue(zoneKey); ok {
		if zone, err = types.LoadZone(name); err != nil {
			return nil, nil, err
		}
	}
	columns, err = decodeFields(schema.Fields())
	return columns, zone, err
}

func decodeFields(fields []arrow.Field) (decoded []types.Field, err error) {
	for _, field := range fields {
		t, err := decodeType(field)
		if err != nil {
			return nil, err
		}
		decoded = append(decoded, types.Field{Name: field.Name, Type: t})
	}
	return decoded, nil
}

func decodeType(field arrow.Field) (types.Type, error) {
	switch t := field.Type.(type) {
	case *arrow.Decimal128Type:
		if t.Scale >= 0 && t.Scale <= types.MaxPrecision && t.Precision > 0 && t.Precision <= types.MaxPrecision {
			return types.Decimal(int(t.Precision), int(t.Scale)), nil
		}
	case *arrow.ListType:
		elem, err := decodeType(t.ElemField())
		return types.List(elem), err
	case *arrow.StructType:
		members, err := decodeFields(t.Fields())
		return types.Struct(members...), err
	}
	name, named := field.Metadata.GetValue(typeKey)
	for _, pair := range arrowTypes {
		if arrow.TypeEqual(pair.arrow, field.Type) && (!named || name == pair.ours.String()) {
			return pair.ours, nil
		}
	}
	return types.Type{}, sqlerr.Unsupported("the Arrow type %s", field.Type)
}
