package tsblock

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

const uuidBytes = 16

var errTruncated = errors.New("it ends early, or has a negative length")

// A cursor takes bytes off a block. After a failure it yields zeros.
type cursor struct {
	rest []byte
	err  error
}

func (c *cursor) take(n int) []byte {
	if c.err != nil || n < 0 || n > len(c.rest) {
		c.err = errTruncated
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) byte() byte {
	if b := c.take(1); c.err == nil {
		return b[0]
	}
	return 0
}

// count reads an i32 that may not be negative.
func (c *cursor) count() int {
	if b := c.take(4); c.err == nil && b[0] < 0x80 {
		return int(binary.BigEndian.Uint32(b))
	}
	c.err = errTruncated
	return 0
}

// A columnReader decodes one column of a block into out.
type columnReader struct {
	dataType dataType
	out      *vector.Vector

	encoding encoding
	array    arrayReader    // the rows, or else the value of the run or the entries
	entries  *vector.Vector // of a dictionary
	indexes  []byte         // those not yet read
	codes    []uint32
}

func newColumnReader(t types.Type) *columnReader {
	return &columnReader{dataType: dataTypeOf(t), out: vector.New(t)}
}

// open checks the column's body and steps over it.
func (c *columnReader) open(in *cursor, e encoding, rows int) error {
	c.encoding = e
	stored := rows
	switch e {
	case runLength:
		e, stored = encoding(in.byte()), 1
	case dictionary:
		e, stored = encoding(in.byte()), in.count()
		if stored > MaxDictionaryEntries {
			return fmt.Errorf("its dictionary has %d entries, and the limit is %d", stored, MaxDictionaryEntries)
		}
	default:
	}
	if in.err == nil && e != c.dataType.plain() {
		return fmt.Errorf("encoding %d does not suit type %d", e, c.dataType)
	}
	if err := c.array.open(in, c.out.Type(), stored); err != nil {
		return err
	}
	switch c.encoding {
	case runLength:
		c.array.read(c.out, 1)
	case dictionary:
		return c.openDictionary(in, stored, rows)
	default:
	}
	return nil
}

func (c *columnReader) openDictionary(in *cursor, entries, rows int) error {
	if count := in.count(); in.err == nil && count != rows {
		return fmt.Errorf("it has %d indexes for %d rows", count, rows)
	}
	c.indexes = in.take(4 * rows)
	for rest := c.indexes; len(rest) >= 4; rest = rest[4:] {
		if index := binary.BigEndian.Uint32(rest); index >= uint32(entries) {
			return fmt.Errorf("index %d is outside its dictionary of %d", index, entries)
		}
	}
	if c.entries == nil {
		c.entries = vector.New(c.out.Type())
	}
	c.array.read(c.entries, entries)
	return in.err
}

// read makes out the next n rows.
func (c *columnReader) read(n int) {
	switch c.encoding {
	case runLength:
		c.out.MakeConstant(n)
	case dictionary:
		c.codes = memory.Grow(c.codes[:0], n)
		simd.Swap32(memory.Cast[byte](c.codes), c.indexes[:4*n])
		c.indexes = c.indexes[4*n:]
		c.out.SetDictionary(c.entries, c.codes)
	default:
		c.array.read(c.out, n)
	}
}

func (c *columnReader) release() {
	c.out.Release()
	memory.Free(c.codes)
	memory.Free(c.array.bounds)
	*c = columnReader{dataType: c.dataType, out: c.out}
}

// An arrayReader decodes a body in its type's plain encoding. Its fields hold what
// is left to read.
type arrayReader struct {
	dataType dataType
	nulls    bitmap
	values   []byte
	// bounds[i] is where string i, its length first, starts in values. Finding them is a chain of
	// dependent loads, and so is done only once. next counts those that were read.
	bounds []uint32
	next   int
}

func (a *arrayReader) open(in *cursor, t types.Type, rows int) error {
	*a = arrayReader{dataType: dataTypeOf(t), bounds: a.bounds}
	present := rows
	if in.byte() != 0 {
		if a.nulls = in.take(bitmapBytes(rows)); in.err != nil {
			return in.err
		}
		present -= a.nulls.count(rows)
	}
	switch a.dataType.plain() {
	case byteArray:
		a.values = in.take(bitmapBytes(rows))
	case int32Array:
		a.values = in.take(4 * present)
	case int64Array:
		a.values = in.take(8 * present)
	default:
		size, err := a.measureStrings(in.rest, present, t.Kind == types.KindUUID)
		if err != nil {
			return err
		}
		a.values = in.take(size)
	}
	return in.err
}

// count returns how many of the first rows have their bit set.
func (m bitmap) count(rows int) int {
	set := 0
	for _, b := range m[:rows>>3] {
		set += bits.OnesCount8(b)
	}
	if rows&7 != 0 {
		set += bits.OnesCount8(m[rows>>3] >> (8 - rows&7))
	}
	return set
}

// measureStrings returns the bytes that the first n strings of body claim to take.
func (a *arrayReader) measureStrings(body []byte, n int, uuids bool) (int, error) {
	if n > len(body)/4 {
		return 0, errTruncated
	}
	a.bounds = memory.Grow(a.bounds[:0], n+1)
	a.bounds[0] = 0
	at := 0
	for i, ends := 0, a.bounds[1:]; i < len(ends); i++ {
		if at+4 > len(body) {
			return 0, errTruncated
		}
		length := int(binary.BigEndian.Uint32(body[at:]))
		if uuids && length != uuidBytes {
			return 0, fmt.Errorf("a uuid has %d bytes", length)
		}
		at += 4 + length
		ends[i] = uint32(at)
	}
	return at, nil
}

// read makes out the next n rows. n is a multiple of 8 unless they are the last.
func (a *arrayReader) read(out *vector.Vector, n int) {
	out.Reset(n)
	valid := a.readNulls(out, n)
	switch a.dataType {
	case typeBoolean:
		values := vector.Values[uint8](out)
		for i := range values {
			values[i] = bitmap(a.values).get(i)
		}
		a.values = a.values[n>>3:]
	case typeInt32:
		readWords(a, vector.Values[int32](out), valid, simd.Swap32)
	case typeInt64, typeDouble:
		readWords(a, memory.Cast[int64](out.Raw()), valid, simd.Swap64)
	case typeFloat:
		a.readFloats(vector.Values[float64](out), valid)
	default:
		a.readStrings(vector.Values[vector.String](out), valid)
	}
}

func (a *arrayReader) readNulls(out *vector.Vector, n int) vector.Validity {
	if a.nulls == nil {
		return nil
	}
	nulls := a.nulls[:bitmapBytes(n)]
	a.nulls = a.nulls[n>>3:]
	if nulls.count(n) == 0 {
		return nil
	}
	valid := out.MutableValidity()
	validBytes := memory.Cast[byte](valid)
	for i, b := range nulls {
		validBytes[i] = ^bits.Reverse8(b)
	}
	return valid
}

// readWords reads the values that are there in bulk, then spreads them over their
// rows, from the last so that none is overwritten before it has moved.
func readWords[T int32 | int64](a *arrayReader, values []T, valid vector.Validity, swap func(dst, src []byte)) {
	present := len(values) - valid.CountNulls(len(values))
	packed := memory.Cast[byte](values[:present])
	swap(packed, a.values[:len(packed)])
	a.values = a.values[len(packed):]
	for i := len(values) - 1; i >= present; i-- {
		bit := valid.Bit(i)
		present -= int(bit)
		values[i] = values[present] & -T(bit)
	}
}

func (a *arrayReader) readFloats(values []float64, valid vector.Validity) {
	for i := range values {
		values[i] = 0
		if !valid.IsNull(i) {
			values[i] = float64(math.Float32frombits(binary.BigEndian.Uint32(a.values)))
			a.values = a.values[4:]
		}
	}
}

func (a *arrayReader) readStrings(values []vector.String, valid vector.Validity) {
	data, bounds, next := a.values, a.bounds, a.next
	for i := range values {
		if valid.IsNull(i) {
			continue
		}
		start, end := bounds[next]+4, bounds[next+1]
		if next++; end-start > vector.InlineSize {
			values[i] = vector.LongView(data[start:end])
		} else {
			values[i] = vector.View(data[start:end])
		}
	}
	a.next = next
}
