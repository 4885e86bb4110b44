package spill

import (
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A block is its columns as they lie in memory, each section padded to 8 bytes:
// a header (layout, has NULLs), the bitmap, the values, then the bytes of the long
// strings. Only the process that wrote a block reads it, and only after checking
// its checksum, so decode trusts its input.
const headerSize = 8

func padded(n int) int { return (n + 7) &^ 7 }

// encode returns a buffer from memory.Alloc.
func encode(b *vector.Batch) []byte {
	size := 0
	for _, column := range b.Columns {
		size += encodedSize(column.Dense())
	}
	data := memory.Alloc[byte](size)
	rest := data
	put := func(section []byte) { rest = rest[padded(copy(rest, section)):] }
	for _, column := range b.Columns {
		v := column.Dense()
		header := [headerSize]byte{byte(v.Layout())}
		if v.Validity() != nil {
			header[1] = 1
		}
		put(header[:])
		if v.Validity() != nil {
			put(memory.Cast[byte](v.Validity()[:vector.ValidityWords(b.Rows)]))
		}
		put(v.Raw())
		if v.Layout() == types.LayoutString {
			at, views := 0, vector.Values[vector.String](v)
			for i := range views {
				if views[i].Len() > vector.InlineSize {
					at += copy(rest[at:], views[i].Bytes())
				}
			}
			rest = rest[padded(at):]
		}
	}
	return data
}

func encodedSize(v *vector.Vector) int {
	size := headerSize + padded(len(v.Raw()))
	if v.Validity() != nil {
		size += 8 * vector.ValidityWords(v.Len())
	}
	if v.Layout() == types.LayoutString {
		for _, view := range vector.Values[vector.String](v) {
			if view.Len() > vector.InlineSize {
				size += view.Len()
			}
		}
	}
	return padded(size)
}

func decode(data []byte, rows int, into *vector.Batch) {
	take := func(n int) []byte {
		section := data[:n]
		data = data[padded(n):]
		return section
	}
	into.Rows = rows
	for _, v := range into.Columns {
		header := take(headerSize)
		var valid vector.Validity
		if header[1] != 0 {
			valid = memory.Cast[uint64](take(8 * vector.ValidityWords(rows)))
		}
		layout := types.Layout(header[0])
		raw := take(rows * layout.Width())
		switch layout.Width() {
		case 1:
			vector.Borrow(v, raw, valid)
		case 4:
			vector.Borrow(v, memory.Cast[int32](raw), valid)
		case 8:
			vector.Borrow(v, memory.Cast[int64](raw), valid)
		default:
			vector.Borrow(v, memory.Cast[types.Int128](raw), valid)
		}
		if layout == types.LayoutString {
			take(repoint(vector.Values[vector.String](v), data))
		}
	}
}

// repoint aims the long views at their bytes in bodies, and returns how many they take.
func repoint(views []vector.String, bodies []byte) int {
	at := 0
	for i, view := range views {
		if n := view.Len(); n > vector.InlineSize {
			views[i] = vector.View(bodies[at : at+n])
			at += n
		}
	}
	return at
}
