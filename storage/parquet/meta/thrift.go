// Package meta decodes and encodes Parquet's Thrift structures: footers, page headers, page
// indexes and Bloom filter headers. It is not a supported API.
//
// Only the fields that a reader uses are kept. Byte strings share the input's
// memory, and no decoder allocates more than a fixed multiple of its input.
package meta

import (
	"encoding/binary"
	"errors"
	"math"
)

// maxDepth bounds the nesting of the values that a decoder skips.
const maxDepth = 32

// The ways in which decoding fails.
var (
	ErrShort     = errors.New("metadata ends too soon")
	ErrMalformed = errors.New("metadata is malformed")
)

// The wire types of Thrift's compact protocol.
const (
	wireStop = iota
	wireTrue
	wireFalse
	wireByte
	wireI16
	wireI32
	wireI64
	wireDouble
	wireBinary
	wireList
	wireSet
	wireMap
	wireStruct
	wireUUID
)

// A decoder reads Thrift's compact protocol. After its first failure every read
// gives zero, so callers check err once, at the end.
type decoder struct {
	src  []byte
	wire byte // the type of the value that comes next
	err  error
}

func newDecoder(src []byte) decoder { return decoder{src: src, wire: wireStruct} }

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.src = nil
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.src)) {
		d.fail(ErrShort)
		return nil
	}
	b := d.src[:n:n]
	d.src = d.src[n:]
	return b
}

func (d *decoder) byte() byte {
	if b := d.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (d *decoder) uvarint() uint64 {
	u, n := binary.Uvarint(d.src)
	switch {
	case n == 0:
		d.fail(ErrShort)
	case n < 0:
		d.fail(ErrMalformed)
	default:
		d.src = d.src[n:]
	}
	return u
}

func (d *decoder) zigzag() int64 {
	u := d.uvarint()
	return int64(u>>1) ^ -int64(u&1)
}

// is reports whether the next value has the given type, and skips it if not.
// Like Thrift's own readers we ignore such a field: some writers have used an
// id before the format gave it another meaning.
func (d *decoder) is(wire byte) bool {
	if d.wire != wire {
		d.skip()
		return false
	}
	return true
}

func (d *decoder) int64() int64 {
	switch d.wire {
	case wireByte:
		return int64(int8(d.byte()))
	case wireI16, wireI32, wireI64:
		return d.zigzag()
	}
	d.skip()
	return 0
}

func (d *decoder) int32() int32 {
	i := d.int64()
	if i < math.MinInt32 || i > math.MaxInt32 {
		d.fail(ErrMalformed)
	}
	return int32(i)
}

// bool reads a boolean field, whose value is its wire type.
func (d *decoder) bool() bool { return d.wire != wireFalse && d.is(wireTrue) }

func (d *decoder) binary() []byte {
	if !d.is(wireBinary) {
		return nil
	}
	return d.take(d.uvarint())
}

// fields yields the id of each field of a struct. The caller reads or skips its value.
func (d *decoder) fields(yield func(id int) bool) {
	if !d.is(wireStruct) {
		return
	}
	for id := 0; ; {
		header := d.byte()
		if d.wire = header & 15; d.wire == wireStop {
			return
		}
		if id += int(header >> 4); header>>4 == 0 {
			id = int(d.zigzag())
		}
		if !yield(id) {
			return
		}
	}
}

// listHeader returns the length of a list and the type of its elements.
func (d *decoder) listHeader() (n int, wire byte) {
	header := d.byte()
	size := uint64(header >> 4)
	if size == 15 {
		size = d.uvarint()
	}
	if size > uint64(len(d.src)) {
		d.fail(ErrShort)
		return 0, 0
	}
	return int(size), elementWire(header & 15)
}

// elementWire accounts for booleans taking a byte inside a container.
func elementWire(wire byte) byte {
	if wire == wireTrue || wire == wireFalse {
		return wireByte
	}
	return wire
}

// list reads a list whose elements each take at least minSize bytes.
func list[T any](d *decoder, minSize int, read func(*T, *decoder)) []T {
	if !d.is(wireList) {
		return nil
	}
	n, wire := d.listHeader()
	if n*minSize > len(d.src) {
		d.fail(ErrShort)
		return nil
	}
	elements := make([]T, n)
	for i := 0; i < n && d.err == nil; i++ {
		d.wire = wire
		read(&elements[i], d)
	}
	return elements
}

// member reads a union of structs that we need not look into, and returns which it is.
func (d *decoder) member() (which int) {
	for id := range d.fields {
		which = id
		d.skip()
	}
	return which
}

func (d *decoder) skip() { d.skipValue(d.wire, 0) }

func (d *decoder) skipValue(wire byte, depth int) {
	if depth > maxDepth {
		d.fail(ErrMalformed)
		return
	}
	switch wire {
	case wireTrue, wireFalse:
	case wireByte:
		d.take(1)
	case wireI16, wireI32, wireI64:
		d.uvarint()
	case wireDouble:
		d.take(8)
	case wireUUID:
		d.take(16)
	case wireBinary:
		d.take(d.uvarint())
	case wireList, wireSet:
		for n, element := d.listHeader(); n > 0 && d.err == nil; n-- {
			d.skipValue(element, depth+1)
		}
	case wireMap:
		d.skipMap(depth + 1)
	case wireStruct:
		d.wire = wireStruct
		for range d.fields {
			d.skipValue(d.wire, depth+1)
		}
	default:
		d.fail(ErrMalformed)
	}
}

func (d *decoder) skipMap(depth int) {
	n := d.uvarint()
	if n == 0 {
		return
	}
	for wires := d.byte(); n > 0 && d.err == nil; n-- {
		d.skipValue(elementWire(wires>>4), depth)
		d.skipValue(elementWire(wires&15), depth)
	}
}
