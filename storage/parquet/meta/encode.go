package meta

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// An encoder writes Thrift's compact protocol.
type encoder struct {
	dst  []byte
	last int // the id of the struct's previous field
}

func (e *encoder) field(id int, wire byte) {
	if step := id - e.last; 0 < step && step < 16 {
		e.dst = append(e.dst, byte(step)<<4|wire)
	} else {
		e.dst = binary.AppendVarint(append(e.dst, wire), int64(id))
	}
	e.last = id
}

func (e *encoder) number(n int64) { e.dst = binary.AppendVarint(e.dst, n) }

func (e *encoder) bytes(b []byte) { e.dst = append(binary.AppendUvarint(e.dst, uint64(len(b))), b...) }

func (e *encoder) int32(id int, n int32) {
	e.field(id, wireI32)
	e.number(int64(n))
}

func (e *encoder) int64(id int, n int64) {
	e.field(id, wireI64)
	e.number(n)
}

func (e *encoder) binary(id int, b []byte) {
	e.field(id, wireBinary)
	e.bytes(b)
}

func (e *encoder) bool(id int, b bool) { e.field(id, boolWire(b)) }

func boolWire(b bool) byte {
	if b {
		return wireTrue
	}
	return wireFalse
}

// body writes a struct that is no field of another.
func (e *encoder) body(fields func()) {
	outer := e.last
	e.last = 0
	fields()
	e.dst, e.last = append(e.dst, wireStop), outer
}

func (e *encoder) structure(id int, fields func()) {
	e.field(id, wireStruct)
	e.body(fields)
}

func (e *encoder) empty(id int) { e.structure(id, func() {}) }

func writeList[T any](e *encoder, id int, wire byte, elements []T, write func(T)) {
	e.field(id, wireList)
	if n := len(elements); n < 15 {
		e.dst = append(e.dst, byte(n)<<4|wire)
	} else {
		e.dst = binary.AppendUvarint(append(e.dst, 0xf0|wire), uint64(n))
	}
	for _, element := range elements {
		write(element)
	}
}

func writeStructs[T any](e *encoder, id int, elements []T, fields func(T)) {
	writeList(e, id, wireStruct, elements, func(element T) { e.body(func() { fields(element) }) })
}

// AppendPage appends the header of a DataPage or a DictionaryPage.
func AppendPage(dst []byte, p *Page) []byte {
	e := &encoder{dst: dst}
	values := func() {
		e.int32(1, p.Values)
		e.int32(2, int32(p.Encoding))
	}
	e.body(func() {
		e.int32(1, int32(p.Type))
		e.int32(2, p.Uncompressed)
		e.int32(3, p.Compressed)
		if p.Type == DictionaryPage {
			e.structure(7, values)
			return
		}
		e.structure(5, func() {
			values()
			e.int32(3, int32(RLE))
			e.int32(4, int32(RLE))
		})
	})
	return e.dst
}

// AppendColumnIndex appends a column index, which makes no claim of order.
func AppendColumnIndex(dst []byte, index *ColumnIndex) []byte {
	e := &encoder{dst: dst}
	e.body(func() {
		writeList(e, 1, wireTrue, index.AllNull, func(b bool) { e.dst = append(e.dst, boolWire(b)) })
		writeList(e, 2, wireBinary, index.Min, e.bytes)
		writeList(e, 3, wireBinary, index.Max, e.bytes)
		e.int32(4, 0)
		writeList(e, 5, wireI64, index.Nulls, e.number)
	})
	return e.dst
}

// AppendOffsetIndex appends an offset index.
func AppendOffsetIndex(dst []byte, pages []Location) []byte {
	e := &encoder{dst: dst}
	e.body(func() {
		writeStructs(e, 1, pages, func(page Location) {
			e.int64(1, page.Offset)
			e.int32(2, page.Length)
			e.int64(3, page.FirstRow)
		})
	})
	return e.dst
}

// AppendFile appends a footer.
func AppendFile(dst []byte, f *File) []byte {
	var rows int64
	for _, group := range f.RowGroups {
		rows += group.Rows
	}
	e, columns := &encoder{dst: dst}, storedColumns(f.Schema)
	e.body(func() {
		e.int32(1, 1)
		writeStructs(e, 2, f.Schema, e.element)
		e.int64(3, rows)
		writeStructs(e, 4, f.RowGroups, func(g RowGroup) { e.rowGroup(g, columns) })
		e.binary(6, []byte(f.CreatedBy))
		writeStructs(e, 7, f.Orders, func(o Order) { e.empty(int(o)) })
	})
	return e.dst
}

// A storedColumn is what every chunk repeats of the schema.
type storedColumn struct {
	physical Physical
	path     [][]byte
}

func storedColumns(schema []Element) (columns []storedColumn) {
	var visit func(path [][]byte)
	visit = func(path [][]byte) {
		element := schema[0]
		schema, path = schema[1:], append(slices.Clip(path), []byte(element.Name))
		if element.Physical != Group {
			columns = append(columns, storedColumn{element.Physical, path[1:]})
		}
		for range element.Children {
			visit(path)
		}
	}
	visit(nil)
	return columns
}

func (e *encoder) element(element Element) {
	if element.Physical != Group {
		e.int32(1, int32(element.Physical))
	}
	if element.Length > 0 {
		e.int32(2, element.Length)
	}
	e.int32(3, int32(element.Repetition))
	e.binary(4, []byte(element.Name))
	if element.Physical == Group {
		e.int32(5, element.Children)
	}
	l := element.Logical
	plain := l
	plain.Precision, plain.Scale = 0, 0
	plain.UTC = l.Kind == Timestamp // a local one must have the annotation too, for older readers
	if converted := slices.Index(convertedTypes[:], plain); converted >= 0 {
		e.int32(6, int32(converted))
	}
	if l.Kind == Decimal {
		e.int32(7, l.Scale)
		e.int32(8, l.Precision)
	}
	if l.Kind != None && l.Kind != Interval {
		e.structure(10, func() { e.structure(int(l.Kind), func() { e.parameters(l) }) })
	}
}

func (e *encoder) parameters(l Logical) {
	switch l.Kind {
	case Decimal:
		e.int32(1, l.Scale)
		e.int32(2, l.Precision)
	case Time, Timestamp:
		e.bool(1, l.UTC)
		e.structure(2, func() { e.empty(int(l.Unit)) })
	case Integer:
		e.field(1, wireByte)
		e.dst = append(e.dst, byte(l.Bits))
		e.bool(2, !l.Unsigned)
	default:
	}
}

func (e *encoder) rowGroup(g RowGroup, columns []storedColumn) {
	var size int64
	writeStructs(e, 1, g.Chunks, func(c Chunk) {
		e.int64(2, 0)
		e.structure(3, func() { e.column(&c, columns[0]) })
		for i, index := range [...]Extent{c.OffsetIndex, c.ColumnIndex} {
			if index.Offset > 0 {
				e.int64(4+2*i, index.Offset)
				e.int32(5+2*i, index.Length)
			}
		}
		size, columns = size+c.Uncompressed, columns[1:]
	})
	e.int64(2, size)
	e.int64(3, g.Rows)
}

func (e *encoder) column(c *Chunk, column storedColumn) {
	var encodings []int64
	for set := c.Encodings; set != 0; set &= set - 1 {
		encodings = append(encodings, int64(bits.TrailingZeros32(set)))
	}
	e.int32(1, int32(column.physical))
	writeList(e, 2, wireI32, encodings, e.number)
	writeList(e, 3, wireBinary, column.path, e.bytes)
	e.int32(4, int32(c.Codec))
	e.int64(5, c.Values)
	e.int64(6, c.Uncompressed)
	e.int64(7, c.Compressed)
	e.int64(9, c.DataOffset)
	if c.DictionaryOffset > 0 {
		e.int64(11, c.DictionaryOffset)
	}
	e.structure(12, func() {
		s := &c.Statistics
		e.int64(3, s.Nulls)
		if s.Distinct > 0 {
			e.int64(4, s.Distinct)
		}
		if s.Max != nil {
			e.binary(5, s.Max)
			e.binary(6, s.Min)
			e.bool(7, s.MaxExact)
		}
	})
}
