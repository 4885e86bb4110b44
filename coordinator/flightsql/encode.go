package flightsql

import (
	"math"
	"unsafe"

	"github.com/apache/arrow/go/v15/arrow"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// An arrayBuilder gathers the rows of many vectors in Arrow's layout. Its buffers come
// from the memory pool and go to gRPC as they are, so a value is copied once.
type arrayBuilder struct {
	typ  types.Type
	rows int
	// nulls are row numbers.
	nulls []int32
	// offsets is for lists and strings. data has a byte for each boolean.
	offsets, data []byte
	children      []*arrayBuilder
}

func newArrayBuilders(fields []types.Field) []*arrayBuilder {
	builders := make([]*arrayBuilder, len(fields))
	for i, field := range fields {
		builders[i] = &arrayBuilder{typ: field.Type, children: newArrayBuilders(field.Type.Fields())}
	}
	return builders
}

func (a *arrayBuilder) hasOffsets() bool {
	return a.typ.Layout() == types.LayoutString && a.typ.Kind != types.KindUUID && a.typ.Kind != types.KindStruct
}

// extend adds room for n values to a buffer, and returns that room.
func extend[T any](buffer *[]byte, n int) []T {
	start := len(*buffer)
	*buffer = memory.Grow(*buffer, start+n*int(unsafe.Sizeof(*new(T))))
	return memory.Cast[T]((*buffer)[start:])
}

func (a *arrayBuilder) append(v *vector.Vector) (err error) {
	v = v.Dense()
	start, earlierNulls := len(a.data), len(a.nulls)
	for i, valid := 0, v.Validity(); valid != nil && i < v.Len(); i++ {
		if valid.IsNull(i) {
			a.nulls = append(a.nulls, int32(a.rows+i))
		}
	}
	if a.hasOffsets() && len(a.offsets) == 0 {
		extend[int32](&a.offsets, 1)[0] = 0
	}
	switch {
	case a.typ.IsNested():
		err = a.appendNested(v)
	case a.hasOffsets():
		a.appendStrings(vector.Values[vector.String](v))
	default:
		err = a.appendFixed(v)
		// The bytes in the place of a NULL may be left from another query.
		for _, row := range a.nulls[earlierNulls:] {
			width := (len(a.data) - start) / v.Len()
			clear(a.data[int(row)*width:][:width])
		}
	}
	a.rows += v.Len()
	return err
}

func (a *arrayBuilder) appendFixed(v *vector.Vector) error {
	switch n, kind := v.Len(), a.typ.Kind; {
	case kind == types.KindInt16:
		convert(extend[int16](&a.data, n), vector.Values[int32](v))
	case kind == types.KindFloat32:
		convert(extend[float32](&a.data, n), vector.Values[float64](v))
	case kind == types.KindDecimal && v.Layout() == types.LayoutInt64:
		wide := extend[types.Int128](&a.data, n)
		for i, value := range vector.Values[int64](v) {
			wide[i] = types.Int128From(value)
		}
	case kind == types.KindUUID:
		for i, ids, values := 0, extend[[16]byte](&a.data, n), vector.Values[vector.String](v); i < n; i++ {
			copy(ids[i][:], values[i].Bytes())
		}
	case kind == types.KindInterval:
		return convertIntervals(extend[arrow.MonthDayNanoInterval](&a.data, n), v)
	default:
		copy(extend[byte](&a.data, len(v.Raw())), v.Raw())
	}
	return nil
}

func convert[To, From int16 | int32 | float32 | float64](dst []To, src []From) {
	for i, value := range src {
		dst[i] = To(value)
	}
}

func convertIntervals(dst []arrow.MonthDayNanoInterval, v *vector.Vector) error {
	for i, d := range vector.Values[types.Duration](v) {
		if (d.Micros > math.MaxInt64/1000 || d.Micros < math.MinInt64/1000) && !v.Validity().IsNull(i) {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, "an interval of %d hours is too long for Arrow", d.Micros/3_600_000_000).
				WithHint("Apply justify_hours to it, or cast it to text.")
		}
		dst[i] = arrow.MonthDayNanoInterval{Months: d.Months, Days: d.Days, Nanoseconds: d.Micros * 1000}
	}
	return nil
}

func stringBytes(values []vector.String) (size int) {
	for _, s := range values {
		size += s.Len()
	}
	return size
}

func (a *arrayBuilder) appendStrings(values []vector.String) {
	at, ends := len(a.data), extend[int32](&a.offsets, len(values))
	extend[byte](&a.data, stringBytes(values)+vector.InlineSize)
	data := a.data
	for i := range values {
		s := &values[i]
		if s.Len() <= vector.InlineSize { // a copy of fixed size needs no call
			*(*[vector.InlineSize]byte)(data[at:]) = *(*[vector.InlineSize]byte)(unsafe.Pointer(unsafe.SliceData(s.Bytes())))
		} else if !s.CopyShort(data[at:]) {
			copy(data[at:], s.Bytes())
		}
		at += s.Len()
		ends[i] = int32(at)
	}
	a.data = data[:at]
}

// appendNested appends the elements of lists, or the members of structs, to the children.
func (a *arrayBuilder) appendNested(v *vector.Vector) error {
	members := make([]*vector.Vector, len(a.children))
	for i, child := range a.children {
		members[i] = vector.New(child.typ)
		defer members[i].Release()
	}
	for row := range v.Len() {
		i := 0
		for element := range types.Elements(a.typ, v.Peek(row).Str()) {
			members[min(i, len(members)-1)].AppendValue(element)
			i++
		}
		if a.typ.Kind == types.KindList {
			extend[int32](&a.offsets, 1)[0] = int32(a.children[0].rows + members[0].Len())
		}
		for ; a.typ.Kind == types.KindStruct && i < len(members); i++ {
			members[i].AppendValue(types.Null)
		}
	}
	for i, child := range a.children {
		if err := child.append(members[i]); err != nil {
			return err
		}
	}
	return nil
}

// finish moves the array, and then its children, into r. It leaves a empty.
func (a *arrayBuilder) finish(r *recordMessage) {
	var valid []byte
	if len(a.nulls) > 0 {
		valid = make([]byte, (a.rows+7)/8)
		for i := range valid {
			valid[i] = 0xff
		}
		for _, row := range a.nulls {
			valid[row/8] &^= 1 << (row % 8)
		}
	}
	r.addArray(a.rows, len(a.nulls))
	r.addBuffer(valid)
	if a.hasOffsets() {
		r.takeBuffer(&a.offsets)
	}
	switch {
	case a.typ.Kind == types.KindBool:
		bits := make([]byte, (a.rows+7)/8)
		for i, value := range a.data {
			bits[i/8] |= value << (i % 8)
		}
		r.addBuffer(bits)
		a.data = a.data[:0]
	case !a.typ.IsNested():
		r.takeBuffer(&a.data)
	}
	a.rows, a.nulls = 0, a.nulls[:0]
	for _, child := range a.children {
		child.finish(r)
	}
}

func (a *arrayBuilder) size() int {
	size := len(a.offsets) + len(a.data)
	for _, child := range a.children {
		size += child.size()
	}
	return size
}

func (a *arrayBuilder) release() {
	memory.Free(a.offsets)
	memory.Free(a.data)
	for _, child := range a.children {
		child.release()
	}
}
