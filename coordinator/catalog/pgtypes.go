package catalog

import (
	"slices"

	"github.com/querndb/quern/internal/types"
)

// A PostgresType is one of PostgreSQL's types, and ours that holds its values.
type PostgresType struct {
	// OID identifies the type, and ArrayOID its arrays.
	OID, ArrayOID uint32
	// Size is its bytes in PostgreSQL, or -1 if that varies.
	Size int16
	Type types.Type
	// Name is as pg_type has it.
	Name string

	sqlName, category string
}

// OIDOfJSONB is that of the one type whose binary form has a version before the value.
const OIDOfJSONB = 3802

// postgresTypes has first, for each of our kinds, the type that clients are told.
var postgresTypes = []PostgresType{
	{16, 1000, 1, types.Bool, "bool", "boolean", "B"},
	{17, 1001, -1, types.Bytes, "bytea", "bytea", "U"},
	{20, 1016, 8, types.Int64, "int8", "bigint", "N"},
	{21, 1005, 2, types.Int16, "int2", "smallint", "N"},
	{23, 1007, 4, types.Int32, "int4", "integer", "N"},
	{25, 1009, -1, types.Text, "text", "text", "S"},
	{114, 199, -1, types.JSON, "json", "json", "U"},
	{700, 1021, 4, types.Float32, "float4", "real", "N"},
	{701, 1022, 8, types.Float64, "float8", "double precision", "N"},
	{1082, 1182, 4, types.Date, "date", "date", "D"},
	{1083, 1183, 8, types.Time, "time", "time without time zone", "D"},
	{1114, 1115, 8, types.Timestamp, "timestamp", "timestamp without time zone", "D"},
	{1184, 1185, 8, types.TimestampTZ, "timestamptz", "timestamp with time zone", "D"},
	{1186, 1187, 16, types.Interval, "interval", "interval", "T"},
	{1700, 1231, -1, types.Numeric, "numeric", "numeric", "N"},
	{2249, 2287, -1, types.Struct(), "record", "record", "P"},
	{2950, 2951, 16, types.UUID, "uuid", "uuid", "U"},

	{18, 1002, 1, types.Text, "char", `"char"`, "Z"},
	{19, 1003, 64, types.Text, "name", "name", "S"},
	{26, 1028, 4, types.Int64, "oid", "oid", "N"},
	{1042, 1014, -1, types.Text, "bpchar", "character", "S"},
	{1043, 1015, -1, types.Text, "varchar", "character varying", "S"},
	{2205, 2210, 4, types.Int64, "regclass", "regclass", "N"},
	{2206, 2211, 4, types.Int64, "regtype", "regtype", "N"},
	{OIDOfJSONB, 3807, -1, types.JSON, "jsonb", "jsonb", "U"},
}

// Innermost returns the type of t's elements at any depth, or t if it is no array.
func Innermost(t types.Type) types.Type {
	for t.Kind == types.KindList {
		t = t.Elem()
	}
	return t
}

// DescribeType returns the OID, the size and the modifier under which clients know t.
func DescribeType(t types.Type) (oid uint32, size int16, modifier int32) {
	element := Innermost(t)
	if element.Kind == types.KindUnknown {
		element = types.Text
	}
	known := postgresTypes[slices.IndexFunc(postgresTypes, func(p PostgresType) bool { return p.Type.Kind == element.Kind })]
	if modifier = -1; element.Kind == types.KindDecimal {
		modifier = int32(element.Precision)<<16 + int32(element.Scale) + varlenaHeader
	}
	if t.Kind == types.KindList {
		return known.ArrayOID, -1, modifier
	}
	return known.OID, known.Size, modifier
}

// FindType returns the type that has oid, or whose arrays have it.
func FindType(oid uint32) (PostgresType, bool) {
	for _, known := range postgresTypes {
		if known.OID == oid || known.ArrayOID == oid {
			return known, true
		}
	}
	return PostgresType{}, false
}

// TypeName returns the name of t in pg_type.
func TypeName(t types.Type) string {
	oid, _, _ := DescribeType(t)
	known, _ := FindType(oid)
	if oid == known.ArrayOID {
		return "_" + known.Name
	}
	return known.Name
}
