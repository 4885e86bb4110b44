package parquet

import (
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/parquet/meta"
)

// An outputSchema is the schema of a file that is being written. Every field is optional,
// and every list has the standard three levels.
type outputSchema struct {
	// segment stores the values for which Parquet has no exact or quick form as they lie
	// in a vector.
	segment  bool
	elements []meta.Element
	leaves   []outputLeaf
}

// An outputLeaf is a stored column.
type outputLeaf struct {
	meta.Element
	max levels
	// ordered says that it has bounds.
	ordered bool
}

func (s *outputSchema) addGroup(group meta.Element, fields []types.Field, at levels, depth int) error {
	if len(fields) == 0 {
		return sqlerr.Unsupported("writing a row or record with no columns to Parquet")
	}
	if depth >= maxSchemaDepth {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a Parquet schema can be nested at most %d deep", maxSchemaDepth)
	}
	group.Physical, group.Children = meta.Group, int32(len(fields))
	s.elements = append(s.elements, group)
	for _, f := range fields {
		if err := s.addField(f, at, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (s *outputSchema) addField(f types.Field, at levels, depth int) error {
	at.definition++
	element := meta.Element{Name: f.Name, Repetition: meta.Optional}
	switch {
	case s.segment && f.Type.Kind == types.KindInterval:
		element.Physical, element.Length = meta.FixedLenByteArray, 16
	case s.segment && f.Type.IsNested():
		element.Physical = meta.ByteArray
	case f.Type.Kind == types.KindStruct:
		return s.addGroup(element, f.Type.Fields(), at, depth)
	case f.Type.Kind == types.KindList:
		element.Physical, element.Children, element.Logical.Kind = meta.Group, 1, meta.List
		s.elements = append(s.elements, element)
		entry := meta.Element{Name: "list", Repetition: meta.Repeated}
		return s.addGroup(entry, []types.Field{{Name: "element", Type: f.Type.Elem()}}, at.repeated(), depth+1)
	default:
		element.Physical, element.Length, element.Logical = storedAs(f.Type)
	}
	s.elements, s.leaves = append(s.elements, element), append(s.leaves, outputLeaf{element, at, hasBounds(f.Type)})
	return nil
}

func hasBounds(t types.Type) bool { return t.Kind != types.KindInterval && !t.IsNested() }

// storedAs returns how a scalar type is written. length is that of a fixed run of bytes.
func storedAs(t types.Type) (physical meta.Physical, length int32, logical meta.Logical) {
	switch t.Kind {
	case types.KindBool:
		return meta.Boolean, 0, logical
	case types.KindInt16:
		return meta.Int32, 0, meta.Logical{Kind: meta.Integer, Bits: 16}
	case types.KindInt32:
		return meta.Int32, 0, logical
	case types.KindInt64:
		return meta.Int64, 0, logical
	case types.KindFloat32:
		return meta.Float, 0, logical
	case types.KindFloat64:
		return meta.Double, 0, logical
	case types.KindDecimal:
		logical = meta.Logical{Kind: meta.Decimal, Precision: int32(t.Precision), Scale: int32(t.Scale)}
		if t.Layout() == types.LayoutInt64 {
			return meta.Int64, 0, logical
		}
		return meta.FixedLenByteArray, 16, logical
	case types.KindDate:
		return meta.Int32, 0, meta.Logical{Kind: meta.Date}
	case types.KindTime:
		return meta.Int64, 0, meta.Logical{Kind: meta.Time, Unit: meta.Micros}
	case types.KindTimestamp, types.KindTimestampTZ:
		return meta.Int64, 0, meta.Logical{Kind: meta.Timestamp, Unit: meta.Micros, UTC: t.Kind == types.KindTimestampTZ}
	case types.KindInterval:
		return meta.FixedLenByteArray, 12, meta.Logical{Kind: meta.Interval}
	case types.KindUUID:
		return meta.FixedLenByteArray, 16, meta.Logical{Kind: meta.UUID}
	case types.KindJSON:
		return meta.ByteArray, 0, meta.Logical{Kind: meta.JSON}
	case types.KindBytes:
		return meta.ByteArray, 0, logical
	default:
		return meta.ByteArray, 0, meta.Logical{Kind: meta.String}
	}
}
