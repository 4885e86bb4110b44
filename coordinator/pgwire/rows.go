package pgwire

import (
	"encoding/binary"
	"strconv"
	"time"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

const nullLength = 0xffffffff

// A column is a flat vector, opened once for all its rows.
type column struct {
	*vector.Vector
	typ    types.Type
	valid  vector.Validity
	binary bool
	// At most one of these is set, for the types that need no general code.
	int32s  []int32
	int64s  []int64
	strings []vector.String
}

func openColumns(columns []column, b *vector.Batch, binary []bool) []column {
	columns = columns[:0]
	for i, v := range b.Columns {
		v = v.Dense()
		c := column{Vector: v, typ: v.Type(), valid: v.Validity(), binary: binary != nil && binary[i]}
		switch c.typ.Kind {
		case types.KindInt32:
			c.int32s = vector.Values[int32](v)
		case types.KindInt64:
			c.int64s = vector.Values[int64](v)
		case types.KindText, types.KindJSON:
			c.strings = vector.Values[vector.String](v)
		default:
		}
		columns = append(columns, c)
	}
	return columns
}

// appendText appends a row that is not NULL.
func (c *column) appendText(dst []byte, row int, zone *time.Location) []byte {
	switch {
	case c.strings != nil:
		return append(dst, c.strings[row].Bytes()...)
	case c.int64s != nil:
		return strconv.AppendInt(dst, c.int64s[row], 10)
	case c.int32s != nil:
		return strconv.AppendInt(dst, int64(c.int32s[row]), 10)
	}
	return types.AppendText(dst, c.typ, c.Peek(row), zone)
}

// dataRows encodes DataRow messages, or the tuples of a binary COPY, which differ
// only in the type of their message.
type dataRows struct {
	kind    byte
	binary  []bool
	zone    *time.Location
	columns []column
}

func newDataRows(binary []bool, zone *time.Location) *dataRows {
	return &dataRows{kind: 'D', binary: binary, zone: zone}
}

func (e *dataRows) load(b *vector.Batch) { e.columns = openColumns(e.columns, b, e.binary) }

func (e *dataRows) appendRow(dst []byte, row int) (_ []byte, err error) {
	start := len(dst)
	dst = append(dst, e.kind, 0, 0, 0, 0, byte(len(e.columns)>>8), byte(len(e.columns)))
	for i := range e.columns {
		c := &e.columns[i]
		dst = binary.BigEndian.AppendUint32(dst, nullLength)
		value := len(dst)
		switch {
		case c.valid.IsNull(row):
			continue
		case !c.binary, c.strings != nil:
			dst = c.appendText(dst, row, e.zone)
		case c.int64s != nil:
			dst = binary.BigEndian.AppendUint64(dst, uint64(c.int64s[row]))
		default:
			if dst, err = appendBinary(dst, c.typ, c.Peek(row)); err != nil {
				return nil, err
			}
		}
		binary.BigEndian.PutUint32(dst[value-4:], uint32(len(dst)-value))
	}
	return endMessage(dst, start), nil
}

// endMessage fills in the length of the message that begins at start.
func endMessage(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start+1:], uint32(len(dst)-start-1))
	return dst
}
