package parquet

import (
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/parquet/meta"
)

// A leaf is a stored column: how its values lie in pages, and what they mean.
type leaf struct {
	*meta.Element
	index int // among a row group's chunks
	max   levels
	trust trust
	typ   types.Type
	// width is the bytes of a PLAIN value: 1 for a boolean, and 0 if it varies.
	width int
	// convert is nil if values are stored as vectors hold them, or vary in width.
	convert converter
	// checked says that its text was valid when we wrote it.
	checked bool
}

// newLeaf chooses a column's SQL type. If it has none the error says why, and
// the leaf stands in as bytea.
func newLeaf(e *meta.Element) (*leaf, error) {
	l := &leaf{Element: e}
	if l.setPhysical() && l.setLogical() {
		return l, nil
	}
	l.typ = types.Bytes
	switch e.Logical.Kind {
	case meta.None:
		return l, sqlerr.Unsupported("%s of length %d", e.Physical, e.Length)
	case meta.Decimal:
		return l, sqlerr.Unsupported("DECIMAL(%d,%d) stored as %s", e.Logical.Precision, e.Logical.Scale, e.Physical)
	default:
		return l, sqlerr.Unsupported("this form of %s stored as %s", e.Logical.Kind, e.Physical)
	}
}

func (l *leaf) as(t types.Type, convert converter) bool {
	l.typ, l.convert = t, convert
	return true
}

// setPhysical gives the column the type that it has with no annotation.
func (l *leaf) setPhysical() bool {
	switch l.Physical {
	case meta.Boolean:
		l.width, l.typ = 1, types.Bool
	case meta.Int32:
		l.width, l.typ = 4, types.Int32
	case meta.Int64:
		l.width, l.typ = 8, types.Int64
	case meta.Int96:
		l.width, l.typ, l.convert = 12, types.Timestamp, fromInt96
	case meta.Float:
		l.width, l.typ, l.convert = 4, types.Float32, widen[float32, float64]
	case meta.Double:
		l.width, l.typ = 8, types.Float64
	case meta.ByteArray:
		l.typ = types.Bytes
	case meta.FixedLenByteArray:
		l.width, l.typ, l.convert = int(l.Length), types.Bytes, fromFixedBytes
		return l.Length > 0
	default:
		return false
	}
	return true
}

// setLogical applies the annotation. As the format asks, one that we do not know
// leaves the physical type.
func (l *leaf) setLogical() bool {
	fixed := func(width int) bool { return l.Physical == meta.FixedLenByteArray && l.width == width }
	switch l.Logical.Kind {
	case meta.String, meta.Enum:
		return l.isBinary() && l.as(types.Text, l.convert)
	case meta.JSON:
		return l.isBinary() && l.as(types.JSON, l.convert)
	case meta.UUID:
		return fixed(16) && l.as(types.UUID, fromFixedBytes)
	case meta.Float16:
		return fixed(2) && l.as(types.Float32, fromFloat16)
	case meta.Interval:
		return fixed(12) && l.as(types.Interval, fromInterval)
	case meta.Date:
		return l.Physical == meta.Int32 && l.as(types.Date, nil)
	case meta.Time:
		return l.setTime(types.Time)
	case meta.Timestamp:
		if l.Logical.UTC {
			return l.setTime(types.TimestampTZ)
		}
		return l.setTime(types.Timestamp)
	case meta.Integer:
		return l.setInteger()
	case meta.Decimal:
		return l.setDecimal()
	case meta.Null:
		return l.width == 0 || l.as(types.Text, fromNothing)
	default:
		return true
	}
}

func (l *leaf) isBinary() bool {
	return l.Physical == meta.ByteArray || l.Physical == meta.FixedLenByteArray
}

func (l *leaf) setTime(t types.Type) bool {
	switch unit := l.Logical.Unit; {
	case l.Physical == meta.Int32 && unit == meta.Millis:
		return l.as(t, fromMillis[int32])
	case l.Physical != meta.Int64:
		return false
	case unit == meta.Millis:
		return l.as(t, fromMillis[int64])
	case unit == meta.Nanos:
		return l.as(t, fromNanos)
	default:
		return unit == meta.Micros && l.as(t, nil)
	}
}

func (l *leaf) setInteger() bool {
	switch bits, unsigned := l.Logical.Bits, l.Logical.Unsigned; {
	case l.Physical == meta.Int64:
		return !unsigned || l.as(types.Decimal(20, 0), fromUint64)
	case l.Physical != meta.Int32:
		return false
	case bits == 8 || bits == 16 && !unsigned:
		return l.as(types.Int16, nil)
	case bits != 16 && unsigned:
		return l.as(types.Int64, widen[uint32, int64])
	}
	return true
}

// setDecimal takes a precision above ours as ours: only a value that does not fit fails.
func (l *leaf) setDecimal() bool {
	precision, scale := min(int(l.Logical.Precision), types.MaxPrecision), int(l.Logical.Scale)
	if precision < 1 || scale < 0 || scale > precision {
		return false
	}
	t := types.Decimal(precision, scale)
	switch l.Physical {
	case meta.Int32:
		return l.as(t, fromInt32Decimal)
	case meta.Int64, meta.ByteArray:
		return l.as(t, nil)
	case meta.FixedLenByteArray:
		return l.as(t, fromFixedDecimal)
	default:
		return false
	}
}
