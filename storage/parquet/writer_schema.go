package parquet

import (
	arrow "github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/schema"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// noFieldID leaves a node's field id unset.
const noFieldID = -1

// fileSchema makes every field optional, and every list the standard three levels.
func fileSchema(fields []types.Field) (*schema.GroupNode, error) {
	return groupNode("schema", arrow.Repetitions.Required, fields, 0)
}

func groupNode(name string, repetition arrow.Repetition, fields []types.Field, depth int) (*schema.GroupNode, error) {
	if len(fields) == 0 {
		return nil, sqlerr.Unsupported("writing a row or record with no columns to Parquet")
	}
	if depth >= maxSchemaDepth {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a Parquet schema can be nested at most %d deep", maxSchemaDepth)
	}
	nodes := make(schema.FieldList, len(fields))
	for i, f := range fields {
		var err error
		if nodes[i], err = fieldNode(f, depth+1); err != nil {
			return nil, err
		}
	}
	return schema.NewGroupNode(name, repetition, nodes, noFieldID)
}

func fieldNode(f types.Field, depth int) (schema.Node, error) {
	optional := arrow.Repetitions.Optional
	switch f.Type.Kind {
	case types.KindStruct:
		return groupNode(f.Name, optional, f.Type.Fields(), depth)
	case types.KindList:
		entry, err := groupNode("list", arrow.Repetitions.Repeated, []types.Field{{Name: "element", Type: f.Type.Elem()}}, depth+1)
		if err != nil {
			return nil, err
		}
		return schema.NewGroupNodeLogical(f.Name, optional, schema.FieldList{entry}, schema.NewListLogicalType(), noFieldID)
	default:
		physical, length, logical := storedAs(f.Type)
		return schema.NewPrimitiveNodeLogical(f.Name, optional, logical, physical, length, noFieldID)
	}
}

// storedAs returns how a scalar type is written. length is -1 unless it is a fixed run of bytes.
func storedAs(t types.Type) (physical arrow.Type, length int, logical schema.LogicalType) {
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
