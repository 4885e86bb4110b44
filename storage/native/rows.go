package native

import (
	"encoding/binary"
	"math/bits"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// The Data of cluster.Rows is a version, then for each column its FieldID, its form, and
// the length and bytes of its body. A body is a bitmap of the rows that have a value, if
// the form says so, and then all values: side by side, or each after its length.
const (
	rowsVersion = 1

	// A form is the width of a value, or 0 if that varies, and perhaps this.
	formHasNulls = 0x80

	// MaxPieceRows bounds the rows of one piece.
	MaxPieceRows = 64 << 10
)

// storedWidth returns the bytes of a value of type t, or 0 if that varies.
func storedWidth(t types.Type) int {
	if t.Layout() == types.LayoutString {
		return 0
	}
	return t.Layout().Width()
}

// RowsSize returns at least the size of b as encoded rows, alone or as part of more.
func RowsSize(b *vector.Batch) int {
	const columnHeader = binary.MaxVarintLen32 + 1 + 3
	size := 1
	for _, v := range b.Columns {
		size += columnHeader + (b.Rows+7)/8 + valuesSize(v)
	}
	return size
}

func valuesSize(v *vector.Vector) (size int) {
	if width := storedWidth(v.Type()); width > 0 {
		return width * v.Len()
	}
	for _, s := range vector.Values[vector.String](v.Dense()) {
		size += (bits.Len(uint(s.Len()|1))+6)/7 + s.Len()
	}
	return size
}

// EncodeRows returns the rows of b, which has a column for each field.
func EncodeRows(fields []plan.NativeField, b *vector.Batch) *cluster.Rows {
	data := append(make([]byte, 0, RowsSize(b)), rowsVersion)
	for i, v := range b.Columns {
		data = appendColumn(binary.AppendUvarint(data, uint64(fields[i].ID)), v.Flat())
	}
	return &cluster.Rows{Count: b.Rows, Data: data}
}

func appendColumn(dst []byte, v *vector.Vector) []byte {
	n, width, valid := v.Len(), storedWidth(v.Type()), v.Validity()
	form, bitmap := byte(width), []byte(nil)
	if valid.CountNulls(n) > 0 {
		form, bitmap = form|formHasNulls, memory.Cast[byte](valid)[:(n+7)/8]
	}
	dst = append(binary.AppendUvarint(append(dst, form), uint64(len(bitmap)+valuesSize(v))), bitmap...)
	if bitmap != nil {
		dst[len(dst)-1] &= 0xff >> (-n & 7)
	}
	if width == 0 {
		views := vector.Values[vector.String](v)
		for i := range views {
			dst = appendSized(dst, views[i].Bytes())
		}
		return dst
	}
	start := len(dst)
	dst = append(dst, v.Raw()...)
	for i := 0; bitmap != nil && i < n; i++ {
		if valid.IsNull(i) {
			clear(dst[start+i*width:][:width])
		}
	}
	return dst
}

// A storedColumn is one column of encoded rows.
type storedColumn struct {
	id             plan.FieldID
	width          int
	bitmap, values []byte
}

func malformedRows(format string, args ...any) error {
	return sqlerr.New(sqlerr.DataCorrupted, "malformed rows: "+format, args...)
}

// appendColumns appends the columns of rows, having checked all but the lengths of strings.
func appendColumns(columns []storedColumn, rows *cluster.Rows) ([]storedColumn, error) {
	c := cursor{rest: rows.Data}
	if version := c.byte(); version != rowsVersion {
		return nil, malformedRows("their format is version %d, and this release reads version %d", version, rowsVersion)
	}
	if rows.Count < 1 || rows.Count > MaxPieceRows {
		return nil, malformedRows("a piece has 1 to %d rows, not %d", MaxPieceRows, rows.Count)
	}
	for len(c.rest) > 0 {
		id, form, body := c.fieldID(), c.byte(), cursor{rest: c.sized()}
		column := storedColumn{id: id, width: int(form &^ formHasNulls)}
		if form&formHasNulls != 0 {
			column.bitmap = body.take(uint64(rows.Count+7) / 8)
		}
		column.values = body.rest
		if c.failed || body.failed || column.width > 0 && len(column.values) != column.width*rows.Count {
			return nil, malformedRows("column %d does not have %d values", len(columns)+1, rows.Count)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// findColumn returns a field's column, or nil. It looks first where the last was found.
func findColumn(columns []storedColumn, id plan.FieldID, hint *int) *storedColumn {
	for range columns {
		if *hint >= len(columns) {
			*hint = 0
		}
		if columns[*hint].id == id {
			return &columns[*hint]
		}
		*hint++
	}
	return nil
}

// decode fills n rows of v, which has been Reset, from at on. Strings still lie in c.
func (c *storedColumn) decode(v *vector.Vector, at, n int) error {
	if c.width != storedWidth(v.Type()) {
		return malformedRows("field %d is not of type %s", c.id, v.Type())
	}
	if c.width > 0 {
		copy(v.Raw()[at*c.width:], c.values)
	} else {
		src, views := cursor{rest: c.values}, vector.Values[vector.String](v)[at:at+n]
		for i := range views {
			views[i] = vector.View(src.sized())
		}
		if src.failed || len(src.rest) > 0 {
			return malformedRows("field %d does not have %d strings", c.id, n)
		}
	}
	for i := 0; c.bitmap != nil && i < n; i++ {
		if c.bitmap[i>>3]>>(i&7)&1 == 0 {
			v.SetNull(at + i)
		}
	}
	return nil
}
