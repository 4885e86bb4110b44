package wasm

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A frame is some columns in a module's memory: their number, and then for each its rows
// and the addresses of its nulls, its values and its bytes. All are 32-bit words.
const (
	wordBytes   = 4
	columnWords = 4
	// failureMark, in the place of the number, is followed by the address and length of a message.
	failureMark = 1<<32 - 1
)

// TypeName returns what a manifest calls the columns of a type that function.Carrier gives.
func TypeName(t types.Type) string {
	if t.Kind == types.KindBytes {
		return "bytea"
	}
	return map[types.Layout]string{
		types.LayoutBool: "boolean", types.LayoutInt32: "integer", types.LayoutInt64: "bigint", types.LayoutFloat64: "double", types.LayoutString: "text",
	}[t.Layout()]
}

func aligned(n int) int { return (n + 7) &^ 7 }

func headerSize(columns int) int { return aligned(wordBytes * (1 + columnWords*columns)) }

func frameSize(columns []*vector.Vector) int64 {
	size := headerSize(len(columns))
	for _, column := range columns {
		v := column.Dense()
		if v.Validity() != nil {
			size += aligned(v.Len())
		}
		if v.Layout() != types.LayoutString {
			size += aligned(len(v.Raw()))
			continue
		}
		text := 0
		for row, s := range vector.Values[vector.String](v) {
			if !v.Validity().IsNull(row) {
				text += s.Len()
			}
		}
		size += aligned(wordBytes*(v.Len()+1)) + aligned(text)
	}
	return int64(size)
}

// writeFrame puts columns, whose frameSize is size, in heap at an address.
func writeFrame(heap []byte, address uint32, size int64, columns []*vector.Vector) error {
	if int64(address)+size > int64(len(heap)) || address%8 != 0 {
		return broke("its room for the input is outside its memory, or not aligned")
	}
	at := int(address) + headerSize(len(columns))
	place := func(n int) (address uint32, room []byte) {
		address, room = uint32(at), heap[at:at+n]
		at += aligned(n)
		return address, room
	}
	header := binary.LittleEndian.AppendUint32(heap[address:address], uint32(len(columns)))
	for _, column := range columns {
		for _, word := range writeColumn(column.Dense(), place) {
			header = binary.LittleEndian.AppendUint32(header, word)
		}
	}
	return nil
}

func writeColumn(v *vector.Vector, place func(int) (uint32, []byte)) [columnWords]uint32 {
	var nulls, values, text uint32
	var room []byte
	valid := v.Validity()
	if v.Layout() == types.LayoutString {
		values, room = place(wordBytes * (v.Len() + 1))
		views, end := vector.Values[vector.String](v), 0
		offsets := binary.LittleEndian.AppendUint32(room[:0], 0)
		for row := range views {
			if !valid.IsNull(row) {
				end += views[row].Len()
			}
			offsets = binary.LittleEndian.AppendUint32(offsets, uint32(end))
		}
		text, room = place(end)
		for row := range views {
			if !valid.IsNull(row) {
				room = room[copy(room, views[row].Bytes()):]
			}
		}
	} else {
		values, room = place(len(v.Raw()))
		copy(room, v.Raw())
	}
	if valid != nil {
		var flags []byte
		nulls, flags = place(v.Len())
		clear(flags)
		for row, width := 0, len(room)/max(v.Len(), 1); row < v.Len(); row++ {
			if valid.IsNull(row) {
				flags[row] = 1
				clear(room[row*width:][:width]) // what lies under a NULL may be left from another query
			}
		}
	}
	return [...]uint32{uint32(v.Len()), nulls, values, text}
}

// maxFrameRows bounds a column that a module returns.
const maxFrameRows = 1 << 20

var errOutside = broke("its result lies outside its memory")

func broke(format string, args ...any) error {
	return sqlerr.New(sqlerr.ExternalRoutineInvocation, format, args...)
}

func span(heap []byte, address uint32, size int64) (_ []byte, ok bool) {
	if int64(address)+size > int64(len(heap)) {
		return nil, false
	}
	return heap[address : int64(address)+size], true
}

func word(data []byte, i int) uint32 { return binary.LittleEndian.Uint32(data[wordBytes*i:]) }

// readFrame copies the frame at an address of heap to out, and trusts nothing in it.
func readFrame(heap []byte, address uint32, out []*vector.Vector) error {
	header, ok := span(heap, address, wordBytes)
	if !ok {
		return errOutside
	}
	if count := word(header, 0); count == failureMark {
		return readFailure(heap, address)
	} else if int64(count) != int64(len(out)) {
		return broke("it returned %d columns, not %d", count, len(out))
	}
	if header, ok = span(heap, address, int64(wordBytes*(1+columnWords*len(out)))); !ok {
		return errOutside
	}
	// Columns that share their bytes could otherwise have the worker hold many times the module's memory.
	copied := int64(0)
	for i, v := range out {
		column := header[wordBytes*(1+columnWords*i):]
		if err := readColumn(heap, column, v); err != nil {
			return err
		}
		if copied += int64(v.Len()) * int64(min(v.Layout().Width(), wordBytes)); v.Layout() == types.LayoutString {
			copied += int64(word(heap[word(column, 2):], v.Len()))
		}
		if copied > 2*int64(len(heap)) {
			return broke("its result is larger than its memory")
		}
	}
	return nil
}

func readFailure(heap []byte, address uint32) error {
	if header, ok := span(heap, address, 3*wordBytes); ok {
		if message, ok := span(heap, word(header, 1), int64(word(header, 2))); ok {
			return sqlerr.New(sqlerr.ExternalRoutineException, "%s", printable(memory.AsString(message)))
		}
	}
	return errOutside
}

func readColumn(heap, header []byte, out *vector.Vector) error {
	rows, layout := int64(word(header, 0)), out.Type().Layout()
	if rows > maxFrameRows {
		return broke("it returned a column of %d rows", rows)
	}
	size := rows * int64(layout.Width())
	if layout == types.LayoutString {
		size = wordBytes * (rows + 1)
	}
	values, ok := span(heap, word(header, 2), size)
	var nulls []byte
	if address := word(header, 1); address != 0 && ok {
		nulls, ok = span(heap, address, rows)
	}
	if !ok {
		return errOutside
	}
	out.Reset(int(rows))
	switch layout {
	case types.LayoutString:
		if err := readStrings(heap, values, word(header, 3), out); err != nil {
			return err
		}
	case types.LayoutBool:
		for row, flags := 0, out.Raw(); row < len(flags); row++ {
			flags[row] = min(values[row], 1)
		}
	default:
		copy(out.Raw(), values)
	}
	for row, null := range nulls {
		if null != 0 {
			out.SetNull(row)
		}
	}
	return nil
}

func readStrings(heap, offsets []byte, address uint32, out *vector.Vector) error {
	data, ok := span(heap, address, int64(word(offsets, out.Len())))
	if !ok {
		return errOutside
	}
	for row := range out.Len() {
		start, end := word(offsets, row), word(offsets, row+1)
		if start > end || int64(end) > int64(len(data)) {
			return broke("the offsets of its strings are out of order")
		}
		if out.Type().Kind == types.KindText && !utf8.Valid(data[start:end]) {
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, "it returned text that is not UTF-8")
		}
		out.SetValue(row, types.StringValue(memory.AsString(data[start:end])))
	}
	return nil
}
