package vector

import (
	"unsafe"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
)

// Append copies all rows of src, strings included, to the end of v, which is new
// or Reset. A decimal stays narrow until a wide vector is appended to it.
func (v *Vector) Append(src *Vector) {
	at := v.n
	v.AppendViews(src)
	if v.layout == types.LayoutString {
		v.arena.Own(Values[String](v)[at:])
	}
}

// AppendViews is Append without copying long strings, which must outlive v.
func (v *Vector) AppendViews(src *Vector) {
	if src.n == 0 {
		return
	}
	switch {
	case v.layout == src.layout:
	case v.n == 0:
		v.layout = src.layout
	case v.layout == types.LayoutInt128:
		src = src.Flat()
	default:
		v.widenInPlace()
	}
	at := v.extend(src.n)
	end := unsafe.Add(v.data, at*v.layout.Width())
	if src.encoding == Dictionary && !src.denseOK && src.dict.valid == nil {
		gatherRaw(end, src.dict, src.codes)
		return
	}
	src = src.Dense()
	copy(v.Raw()[at*v.layout.Width():], src.Raw())
	if src.valid != nil {
		copyBits(v.MutableValidity(), at, src.valid, 0, src.n)
	}
}

// AppendValue copies one value to the end of v, which is new or Reset.
func (v *Vector) AppendValue(value types.Value) {
	if v.layout != v.typ.Layout() && !value.Int128().IsInt64() {
		v.widenInPlace()
	}
	v.SetValue(v.extend(1), value)
}

// Reserve makes room in v, which is new or Reset, for n rows in all.
func (v *Vector) Reserve(n int) {
	v.reserve(max(n, v.n))
	v.reserve(v.n)
}

// extend adds n non-NULL rows with arbitrary contents, and returns the first.
func (v *Vector) extend(n int) (at int) {
	at = v.n
	v.n += n
	v.wideOK = false
	v.reserve(v.n)
	if v.valid != nil {
		v.validStore = memory.Grow(v.validStore, ValidityWords(v.n))
		v.valid = v.validStore
		copyBits(v.valid, at, nil, 0, n)
	}
	return at
}

func (v *Vector) widenInPlace() {
	v.layout = types.LayoutInt128
	v.reserve(v.n)
	narrow, wide := memory.Cast[int64](v.store), Values[types.Int128](v)
	for i := v.n - 1; i >= 0; i-- {
		wide[i] = types.Int128From(narrow[i])
	}
}
