// Package tsblock reads and writes IoTDB's TsBlock, the form in which rows cross
// the exchange. It is not a supported API; docs/protocols.md describes the bytes.
//
// A block carries no SQL types, so both sides take them from the plan. A SQL column
// is one column of the block, or several: its parts.
package tsblock

import (
	"github.com/querndb/quern/internal/types"
)

// Limits on the blocks that a Reader accepts.
const (
	MaxRows              = 1 << 24
	MaxDictionaryEntries = 1 << 20
)

// dataType is the type id of a column of a block.
type dataType byte

const (
	typeBoolean   dataType = 0
	typeInt32     dataType = 1
	typeInt64     dataType = 2
	typeFloat     dataType = 3
	typeDouble    dataType = 4
	typeText      dataType = 5
	typeTimestamp dataType = 8
	typeBlob      dataType = 10
	typeString    dataType = 11
)

// encoding is the id of the way that a column's body is written.
type encoding byte

const (
	byteArray   encoding = 0
	int32Array  encoding = 1
	int64Array  encoding = 2
	binaryArray encoding = 3
	runLength   encoding = 4
	dictionary  encoding = 5
)

// plain returns the encoding that lists every row of a column of type d.
func (d dataType) plain() encoding {
	switch d {
	case typeBoolean:
		return byteArray
	case typeInt32, typeFloat:
		return int32Array
	case typeInt64, typeDouble, typeTimestamp:
		return int64Array
	default:
		return binaryArray
	}
}

// accepts reports whether a column labelled got can be read as d.
func (d dataType) accepts(got dataType) bool {
	switch d {
	case typeInt64:
		return got == typeInt64 || got == typeTimestamp
	case typeText, typeBlob:
		return got == typeText || got == typeBlob || got == typeString
	default:
		return got == d
	}
}

// partsOf returns the types of the columns that carry a SQL column of type t: the
// high and low halves of a wide decimal, the months, days and microseconds of an
// interval, or else t itself.
func partsOf(t types.Type) []types.Type {
	switch t.Layout() {
	case types.LayoutInt128:
		return []types.Type{types.Int64, types.Int64}
	case types.LayoutInterval:
		return []types.Type{types.Int32, types.Int32, types.Int64}
	default:
		return []types.Type{t}
	}
}

// dataTypeOf returns the label of a part of type t.
func dataTypeOf(t types.Type) dataType {
	switch t.Kind {
	case types.KindFloat32:
		return typeFloat
	case types.KindText, types.KindJSON, types.KindUnknown:
		return typeText
	}
	switch t.Layout() {
	case types.LayoutBool:
		return typeBoolean
	case types.LayoutInt32:
		return typeInt32
	case types.LayoutInt64:
		return typeInt64
	case types.LayoutFloat64:
		return typeDouble
	default:
		return typeBlob
	}
}

// A bitmap has a bit for each row, the most significant of each byte first.
type bitmap []byte

func bitmapBytes(rows int) int { return (rows + 7) >> 3 }

func (m bitmap) get(row int) byte { return m[row>>3] >> (7 - row&7) & 1 }

func (m bitmap) or(row int, bit byte) { m[row>>3] |= bit << (7 - row&7) }
