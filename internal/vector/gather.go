package vector

import (
	"unsafe"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
)

// Flat returns v's rows as a flat vector in its type's own layout: v itself, or a
// twin that is computed once and valid as long as v is.
func (v *Vector) Flat() *Vector {
	dense := v.Dense()
	if dense.layout != types.LayoutInt64 || v.typ.Layout() != types.LayoutInt128 {
		return dense
	}
	if v.id != 0 { // shared, so it cannot remember a twin
		wide := New(v.typ)
		wide.widen(dense)
		return wide
	}
	if !v.wideOK {
		if v.wide == nil {
			v.wide = New(v.typ)
		}
		v.wide.widen(dense)
		v.wideOK = true
	}
	return v.wide
}

// Dense is Flat, except that a narrow decimal stays narrow.
func (v *Vector) Dense() *Vector {
	if v.encoding == Flat {
		return v
	}
	if !v.denseOK {
		if v.dense == nil {
			v.dense = New(v.typ)
		}
		if v.encoding == Constant {
			v.dense.fill(v)
		} else {
			v.dense.Gather(v.dict, v.codes)
		}
		v.denseOK = true
	}
	return v.dense
}

func (v *Vector) widen(narrow *Vector) {
	v.reset(types.LayoutInt128, narrow.n)
	v.valid = narrow.valid
	wide := Values[types.Int128](v)
	for i, x := range Values[int64](narrow) {
		wide[i] = types.Int128From(x)
	}
}

func (v *Vector) fill(constant *Vector) {
	v.reset(constant.layout, constant.n)
	raw := v.Raw()
	for filled := copy(raw, constant.Raw()); filled < len(raw); filled *= 2 {
		copy(raw[filled:], raw[:filled])
	}
	if constant.valid.IsNull(0) {
		clear(v.MutableValidity())
	}
}

// Gather makes v flat, with the given rows of src. Long strings still lie in src.
func (v *Vector) Gather(src *Vector, rows []uint32) {
	if src.encoding != Flat {
		v.Select(src, rows)
		if v.encoding == Constant {
			src = src.Dense()
		} else {
			src, rows = v.dict, v.codes
		}
	}
	v.reset(src.layout, len(rows))
	gatherRaw(v.data, src, rows)
	if src.valid != nil && gatherBits(v.MutableValidity(), src.valid, rows) {
		v.valid = nil
	}
}

func gatherRaw(dst unsafe.Pointer, src *Vector, rows []uint32) {
	switch src.layout.Width() {
	case 1:
		gather(unsafe.Slice((*uint8)(dst), len(rows)), Values[uint8](src), rows)
	case 4:
		gather(unsafe.Slice((*int32)(dst), len(rows)), Values[int32](src), rows)
	case 8:
		to, from := unsafe.Slice((*int64)(dst), len(rows)), Values[int64](src)
		done := simd.GatherNear(to, from, rows)
		gather(to[done:], from, rows[done:])
	default:
		gather(unsafe.Slice((*String)(dst), len(rows)), Values[String](src), rows)
	}
}

func gather[T any](dst, src []T, rows []uint32) {
	dst = dst[:len(rows)]
	i := 0
	for ; i+4 <= len(rows); i += 4 {
		r, d := rows[i:i+4:i+4], dst[i:i+4:i+4]
		d[0], d[1], d[2], d[3] = src[r[0]], src[r[1]], src[r[2]], src[r[3]]
	}
	for ; i < len(rows); i++ {
		dst[i] = src[rows[i]]
	}
}

// gatherBits reports whether every gathered row has a value.
func gatherBits(dst, src Validity, rows []uint32) (allValid bool) {
	var nulls uint64
	for w := 0; len(rows) > 0; w++ {
		n := min(len(rows), 64)
		var word uint64
		for i, row := range rows[:n] {
			word |= (^src[row>>6] >> (row & 63) & 1) << (i & 63)
		}
		dst[w], nulls, rows = ^word, nulls|word, rows[n:]
	}
	return nulls == 0
}

// Select makes v stand for the given rows of src, without copying values. It
// borrows both arguments.
func (v *Vector) Select(src *Vector, rows []uint32) {
	switch src.encoding {
	case Flat:
		v.SetDictionary(src, rows)
	case Constant:
		v.Slice(src, 0, len(rows))
	case Dictionary:
		v.codeStore = memory.Grow(v.codeStore[:0], len(rows))
		gather(v.codeStore, src.codes, rows)
		v.SetDictionary(src.dict, v.codeStore)
	}
}

// Slice makes v borrow n rows of src, starting at from.
func (v *Vector) Slice(src *Vector, from, n int) {
	v.become(src.encoding, src.layout, n)
	switch src.encoding {
	case Constant:
		v.data, v.valid = src.data, src.valid
	case Dictionary:
		v.dict, v.codes = src.dict, src.codes[from:from+n]
	case Flat:
		width := src.layout.Width()
		v.data = unsafe.Pointer(unsafe.SliceData(src.Raw()[from*width : (from+n)*width]))
		if src.valid == nil || n == 0 {
			return
		}
		if from&63 == 0 {
			v.valid = src.valid[from>>6 : ValidityWords(from+n)]
		} else {
			copyBits(v.MutableValidity(), 0, src.valid, from, n)
		}
	}
}

// Scatter copies row i of src to row rows[i] of v, which has been Reset. Long
// strings still lie in src.
func (v *Vector) Scatter(src *Vector, rows []uint32) {
	if v.layout == src.layout {
		src = src.Dense()
	} else {
		src = src.Flat()
	}
	switch v.layout.Width() {
	case 1:
		scatter(Values[uint8](v), Values[uint8](src), rows)
	case 4:
		scatter(Values[int32](v), Values[int32](src), rows)
	case 8:
		scatter(Values[int64](v), Values[int64](src), rows)
	default:
		scatter(Values[String](v), Values[String](src), rows)
	}
	if src.valid == nil && v.valid == nil {
		return
	}
	valid := v.MutableValidity()
	for i, row := range rows {
		if src.valid.IsNull(i) {
			valid.Clear(int(row))
		} else {
			valid.Set(int(row))
		}
	}
}

func scatter[T any](dst, src []T, rows []uint32) {
	src = src[:len(rows)]
	for i, row := range rows {
		dst[row] = src[i]
	}
}
