// Package vector holds columns of values, and batches of them.
//
// A vector is flat, constant or dictionary-encoded. A selection is a dictionary
// too: a filter or a join wraps its input's columns in a list of row numbers and
// copies nothing, and a column is gathered only when somebody asks for it Flat.
// Kernels therefore see dense slices, and never a selection.
//
// Vectors are lent. One that an operator is handed, with its strings and its
// dictionary, is valid until the lender is next called, and must not be changed.
// To keep rows, Append them to a vector of your own. Only frozen vectors may be
// kept, or used by several goroutines.
package vector

import (
	"sync/atomic"
	"unsafe"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
)

// Encoding says how a vector's rows map to stored values.
type Encoding uint8

// The encodings.
const (
	Flat       Encoding = iota // one value per row
	Constant                   // one value, or NULL, for all rows
	Dictionary                 // row i is row codes[i] of a flat vector
)

// Element is the Go type of one value in some layout.
type Element interface {
	uint8 | int32 | int64 | float64 | types.Int128 | types.Duration | String
}

// A Vector is a column of one type. Its owner fills it again for each batch, and
// it reuses its storage. A NULL row holds an arbitrary number, or the empty string.
//
// A decimal of more than 18 digits may be narrow: held as int64, because every
// value in this vector fits. Only code that calls Dense, or looks inside a
// constant or a dictionary, meets that; Flat always widens.
type Vector struct {
	typ      types.Type
	layout   types.Layout
	encoding Encoding
	n        int
	data     unsafe.Pointer
	valid    Validity
	dict     *Vector
	codes    []uint32
	id       uint64

	store      []uint64
	validStore Validity
	codeStore  []uint32
	arena      Arena

	dense, wide     *Vector // what Dense and Flat last returned
	denseOK, wideOK bool
}

// New returns an empty flat vector.
func New(t types.Type) *Vector { return &Vector{typ: t, layout: t.Layout()} }

// Type returns the SQL type.
func (v *Vector) Type() types.Type { return v.typ }

// Layout returns how the stored values are held: the type's layout, or
// LayoutInt64 if v is narrow.
func (v *Vector) Layout() types.Layout { return v.layout }

// Encoding returns how rows map to stored values.
func (v *Vector) Encoding() Encoding { return v.encoding }

// Len returns the number of rows.
func (v *Vector) Len() int { return v.n }

// Values returns the rows of a flat vector, or the one value of a constant.
func Values[T Element](v *Vector) []T {
	if v.encoding == Dictionary || int(unsafe.Sizeof(*new(T))) != v.layout.Width() {
		panic("vector: values read in the wrong layout or encoding")
	}
	return unsafe.Slice((*T)(v.data), v.stored())
}

// Raw is Values as bytes.
func (v *Vector) Raw() []byte { return unsafe.Slice((*byte)(v.data), v.stored()*v.layout.Width()) }

func (v *Vector) stored() int {
	switch v.encoding {
	case Constant:
		return 1
	case Dictionary:
		return 0
	default:
		return v.n
	}
}

// Validity returns the bitmap over Values; nil if there are no NULLs.
func (v *Vector) Validity() Validity { return v.valid }

// Dictionary returns the flat entries of a dictionary vector, and each row's
// entry. A NULL row is a NULL entry. Entries that no row uses may be anything, so
// an error on one is not the query's error.
func (v *Vector) Dictionary() (entries *Vector, codes []uint32) { return v.dict, v.codes }

// MayHaveNulls reports false only if no row is NULL.
func (v *Vector) MayHaveNulls() bool {
	return v.valid != nil || v.encoding == Dictionary && v.dict.valid != nil
}

// Reset makes v flat, with n non-NULL rows in its own storage, for the caller to
// fill through Values. Numbers start arbitrary, and strings empty.
func (v *Vector) Reset(n int) {
	v.reset(v.typ.Layout(), n)
	if v.layout == types.LayoutString {
		clear(v.Raw())
	}
}

// ResetNarrow is Reset for a decimal whose values the caller fills in as int64.
func (v *Vector) ResetNarrow(n int) { v.reset(types.LayoutInt64, n) }

func (v *Vector) reset(layout types.Layout, n int) {
	v.become(Flat, layout, n)
	v.arena.Reset()
	v.store = v.store[:0]
	v.reserve(n)
}

// become forgets v's rows, but not its storage.
func (v *Vector) become(encoding Encoding, layout types.Layout, n int) {
	v.encoding, v.layout, v.n = encoding, layout, n
	v.valid, v.dict, v.codes = nil, nil, nil
	v.id, v.denseOK, v.wideOK = 0, false, false
}

// reserve makes v's own storage hold n values, keeping those it has.
func (v *Vector) reserve(n int) {
	v.store = memory.Grow(v.store, (n*v.layout.Width()+7)>>3)
	v.data = unsafe.Pointer(unsafe.SliceData(v.store))
}

// Truncate drops all but the first n rows of a flat vector.
func (v *Vector) Truncate(n int) { v.n, v.wideOK = n, false }

// Borrow makes v a flat vector over the caller's memory. int64 values for a wide
// decimal make it narrow.
func Borrow[T Element](v *Vector, values []T, valid Validity) {
	layout := v.typ.Layout()
	if layout == types.LayoutInt128 && unsafe.Sizeof(*new(T)) == 8 {
		layout = types.LayoutInt64
	}
	v.become(Flat, layout, len(values))
	v.data, v.valid = unsafe.Pointer(unsafe.SliceData(values)), valid
}

// Arena returns the arena for v's own strings. Reset empties it.
func (v *Vector) Arena() *Arena { return &v.arena }

// MutableValidity returns a bitmap that the owner of a flat vector may change,
// making it first if there is none or it is borrowed.
func (v *Vector) MutableValidity() Validity {
	if v.valid != nil && unsafe.SliceData(v.valid) == unsafe.SliceData(v.validStore) {
		return v.valid
	}
	borrowed, words := v.valid, ValidityWords(v.stored())
	v.validStore = memory.Grow(v.validStore[:0], max(words, 1))
	v.valid = v.validStore
	for i := copy(v.valid, borrowed); i < len(v.valid); i++ {
		v.valid[i] = ^uint64(0)
	}
	return v.valid
}

// SetValidity makes a flat vector borrow valid, which may be nil.
func (v *Vector) SetValidity(valid Validity) { v.valid = valid }

// AddNulls makes NULL every row of a flat vector that is NULL in other. It may
// borrow other.
func (v *Vector) AddNulls(other Validity) {
	switch {
	case other == nil:
	case v.valid == nil:
		v.valid = other
	default:
		mine := v.MutableValidity()
		for i := range ValidityWords(v.n) {
			mine[i] &= other[i]
		}
	}
}

// SetNull makes row i of a flat vector NULL.
func (v *Vector) SetNull(i int) {
	v.MutableValidity().Clear(i)
	if v.layout == types.LayoutString {
		Values[String](v)[i] = String{}
	}
}

// SetConstant makes v n rows of value.
func (v *Vector) SetConstant(value types.Value, n int) {
	if v.typ.Layout() == types.LayoutInt128 && value.Int128().IsInt64() {
		v.ResetNarrow(1)
	} else {
		v.Reset(1)
	}
	v.SetValue(0, value)
	v.MakeConstant(n)
}

// MakeConstant makes the first row of a flat vector, or the value of a constant,
// stand for n rows.
func (v *Vector) MakeConstant(n int) {
	if !v.valid.IsNull(0) {
		v.valid = nil
	}
	v.encoding, v.n, v.denseOK, v.wideOK = Constant, n, false, false
}

// SetDictionary makes v borrow flat entries and each row's code.
func (v *Vector) SetDictionary(entries *Vector, codes []uint32) {
	v.become(Dictionary, entries.layout, len(codes))
	v.dict, v.codes = entries, codes
}

var lastID atomic.Uint64

// Freeze declares that a flat vector will never change or be released, and that
// it holds its own strings. It may then be shared and kept.
func (v *Vector) Freeze() *Vector {
	v.id = lastID.Add(1)
	return v
}

// ID identifies a frozen vector within the process, and is 0 for any other. Work
// done on the entries of a dictionary can be remembered under their ID.
func (v *Vector) ID() uint64 { return v.id }

// Size returns the bytes that v owns.
func (v *Vector) Size() int64 {
	return int64(cap(v.store)*8+cap(v.validStore)*8+cap(v.codeStore)*4) + v.arena.Size()
}

// Release empties v and recycles its storage, which nothing may still refer to.
func (v *Vector) Release() {
	if v.id != 0 {
		return
	}
	memory.Free(v.store)
	memory.Free(v.validStore)
	memory.Free(v.codeStore)
	v.arena.Release()
	for _, twin := range [...]*Vector{v.dense, v.wide} {
		if twin != nil {
			twin.Release()
		}
	}
	*v = Vector{typ: v.typ, layout: v.typ.Layout()}
}
