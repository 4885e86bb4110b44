package tsblock

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A columnWriter encodes one column of a block. It keeps a run of one value, or the
// codes into one frozen dictionary of strings, for as long as all rows fit that form.
type columnWriter struct {
	dataType dataType
	scratch  *vector.Vector

	rows    int
	form    vector.Encoding
	run     types.Value
	entries *vector.Vector
	codes   []uint32
	flat    arrayWriter
}

func newColumnWriter(t types.Type) *columnWriter {
	d := dataTypeOf(t)
	return &columnWriter{dataType: d, scratch: vector.New(t), flat: arrayWriter{dataType: d}}
}

func (w *columnWriter) append(v *vector.Vector) {
	entries, codes := v.Dictionary()
	switch {
	case v.Encoding() == vector.Constant:
		w.appendRun(v.Peek(0), v.Len())
	case entries != nil && entries.ID() != 0 && v.Layout() == types.LayoutString && (w.rows == 0 || w.entries == entries):
		w.form, w.entries = vector.Dictionary, entries
		w.codes = memory.Grow(w.codes, w.rows+len(codes))
		w.rows += copy(w.codes[w.rows:], codes)
	default:
		w.appendFlat(v.Dense())
	}
}

func (w *columnWriter) appendRun(value types.Value, n int) {
	if w.rows == 0 {
		w.form, w.run = vector.Constant, value
		if value.Str() != "" {
			w.run = types.StringValue(strings.Clone(value.Str()))
		}
	}
	if w.form != vector.Constant || w.run != value {
		w.flatten()
		w.scratch.SetConstant(value, n)
		w.flat.append(w.scratch.Dense())
	}
	w.rows += n
}

func (w *columnWriter) appendFlat(v *vector.Vector) {
	w.flatten()
	w.flat.append(v)
	w.rows += v.Len()
}

// flatten moves the rows so far to w.flat.
func (w *columnWriter) flatten() {
	if w.form == vector.Flat {
		return
	}
	v := vector.New(w.scratch.Type())
	for from := 0; from < w.rows; from += vector.MaxRows {
		n := min(vector.MaxRows, w.rows-from)
		if w.form == vector.Constant {
			v.SetConstant(w.run, n)
		} else {
			v.SetDictionary(w.entries, w.codes[from:from+n])
		}
		w.flat.append(v.Dense())
	}
	v.Release()
	w.forgetForm()
}

func (w *columnWriter) forgetForm() {
	memory.Free(w.codes)
	w.form, w.run, w.entries, w.codes = vector.Flat, types.Value{}, nil, nil
}

// size counts a run or codes of strings as flat, which one more row could make them.
func (w *columnWriter) size() int64 {
	switch w.form {
	case vector.Constant:
		return int64(w.rows * len(w.run.Str()))
	case vector.Dictionary:
		return int64(w.rows) * (4 + w.entries.Size()/int64(max(w.entries.Len(), 1)))
	default:
		return int64(len(w.flat.values) + len(w.flat.nulls))
	}
}

// settle chooses the column's encoding.
func (w *columnWriter) settle() encoding {
	switch {
	case w.form == vector.Constant:
		return runLength
	case w.form == vector.Dictionary && 2*w.entries.Len() <= w.rows:
		return dictionary
	}
	w.flatten()
	return w.dataType.plain()
}

// finish returns the settled column's body, and empties w. The start of the body is
// appended to head, and the rest is in a buffer from memory.Alloc.
func (w *columnWriter) finish(head []byte) (start, rest []byte) {
	switch w.form {
	case vector.Constant:
		w.scratch.SetConstant(w.run, 1)
		w.flat.append(w.scratch.Dense())
		head = append(head, byte(w.dataType.plain()))
	case vector.Dictionary:
		w.flat.append(w.entries)
		head = binary.BigEndian.AppendUint32(append(head, byte(w.dataType.plain())), uint32(w.entries.Len()))
		binary.BigEndian.PutUint32(w.flat.extend(4), uint32(w.rows))
		simd.Swap32(w.flat.extend(4*w.rows), memory.Cast[byte](w.codes))
	case vector.Flat:
	}
	w.forgetForm()
	w.rows = 0
	return w.flat.finish(head)
}

// An arrayWriter writes a body in its type's plain encoding.
type arrayWriter struct {
	dataType dataType
	rows     int
	nulls    bitmap // ends with the last batch that had a NULL
	values   []byte
	lastSize int // of the values of the previous block, and so probably of this
}

// extend returns n more bytes of values, for the caller to fill.
func (a *arrayWriter) extend(n int) []byte {
	at := len(a.values)
	if a.values == nil {
		a.values = memory.Alloc[byte](max(n, a.lastSize))[:0]
	}
	a.values = memory.Grow(a.values, at+n)
	return a.values[at:]
}

// unextend gives back the bytes of the last extend that were not filled.
func (a *arrayWriter) unextend(n int) { a.values = a.values[:len(a.values)-n] }

// append adds the rows of a flat vector.
func (a *arrayWriter) append(v *vector.Vector) {
	valid := v.Validity()
	if valid.CountNulls(v.Len()) == 0 {
		valid = nil
	} else {
		a.nulls = append(a.nulls, make([]byte, bitmapBytes(a.rows+v.Len())-len(a.nulls))...)
		for i := range v.Len() {
			a.nulls.or(a.rows+i, byte(valid.Bit(i)^1))
		}
	}
	switch a.dataType {
	case typeBoolean:
		a.appendBooleans(vector.Values[uint8](v), valid)
	case typeInt32:
		a.append32(memory.Cast[uint32](v.Raw()), valid)
	case typeInt64, typeDouble:
		a.append64(memory.Cast[uint64](v.Raw()), valid)
	case typeFloat:
		a.appendFloats(vector.Values[float64](v), valid)
	default:
		a.appendStrings(vector.Values[vector.String](v), valid)
	}
	a.rows += v.Len()
}

func (a *arrayWriter) appendBooleans(values []uint8, valid vector.Validity) {
	clear(a.extend(bitmapBytes(a.rows+len(values)) - len(a.values)))
	for i, x := range values {
		if !valid.IsNull(i) {
			bitmap(a.values).or(a.rows+i, x&1)
		}
	}
}

func (a *arrayWriter) append32(values []uint32, valid vector.Validity) {
	out := a.extend(4 * len(values))
	if valid == nil {
		simd.Swap32(out, memory.Cast[byte](values))
		return
	}
	at := 0
	for i, x := range values {
		binary.BigEndian.PutUint32(out[at:], x)
		at += 4 * int(valid.Bit(i))
	}
	a.unextend(len(out) - at)
}

func (a *arrayWriter) append64(values []uint64, valid vector.Validity) {
	out := a.extend(8 * len(values))
	if valid == nil {
		simd.Swap64(out, memory.Cast[byte](values))
		return
	}
	at := 0
	for i, x := range values {
		binary.BigEndian.PutUint64(out[at:], x)
		at += 8 * int(valid.Bit(i))
	}
	a.unextend(len(out) - at)
}

func (a *arrayWriter) appendFloats(values []float64, valid vector.Validity) {
	out := a.extend(4 * len(values))
	for i, x := range values {
		if !valid.IsNull(i) {
			binary.BigEndian.PutUint32(out, math.Float32bits(float32(x)))
			out = out[4:]
		}
	}
	a.unextend(len(out))
}

func (a *arrayWriter) appendStrings(values []vector.String, valid vector.Validity) {
	const viewBytes = 4 + vector.InlineSize
	size := viewBytes // the last short string is written as a whole view too
	for i := range values {
		size += 4 + values[i].Len()
	}
	out := a.extend(size)
	for i := range values {
		if valid.IsNull(i) {
			continue
		}
		s := &values[i]
		if s.Len() <= vector.InlineSize {
			head, tail := s.Words()
			binary.LittleEndian.PutUint64(out[8:viewBytes], tail)
			binary.LittleEndian.PutUint64(out, head)
		} else if !s.CopyShort(out[4:]) {
			copy(out[4:], s.Bytes())
		}
		binary.BigEndian.PutUint32(out, uint32(s.Len()))
		out = out[4+s.Len():]
	}
	a.unextend(len(out))
}

// finish appends the null prefix to head, hands over the values, and empties a.
func (a *arrayWriter) finish(head []byte) (prefix, values []byte) {
	if len(a.nulls) == 0 {
		head = append(head, 0)
	} else {
		head = append(append(head, 1), a.nulls...)
		head = append(head, make([]byte, bitmapBytes(a.rows)-len(a.nulls))...)
	}
	values = a.values
	*a = arrayWriter{dataType: a.dataType, nulls: a.nulls[:0], lastSize: len(values)}
	return head, values
}
