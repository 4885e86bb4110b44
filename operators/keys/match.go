package keys

import (
	"unsafe"

	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// Pairs are rows of one relation, each beside a row of another.
type Pairs struct {
	Left, Right []uint32
}

// Truncate keeps the first n pairs.
func (p *Pairs) Truncate(n int) { p.Left, p.Right = p.Left[:n], p.Right[:n] }

// KeepEqual drops the pairs whose values differ, keeping the order of the rest.
// right is flat, and may be shared: it is only read.
func (p *Pairs) KeepEqual(left, right *vector.Vector) {
	left = left.Dense()
	if left.Layout() != right.Layout() { // a narrow decimal and a wide one
		p.keepWhere(func(l, r int) bool { return left.Peek(l) == right.Peek(r) })
		return
	}
	if left.Validity() != nil || right.Validity() != nil {
		p.keepEqualWithNulls(left, right)
		return
	}
	switch left.Layout() {
	case types.LayoutBool:
		keepSame(p, vector.Values[uint8](left), vector.Values[uint8](right))
	case types.LayoutInt32:
		keepSame(p, vector.Values[int32](left), vector.Values[int32](right))
	case types.LayoutInt64:
		keepSame(p, vector.Values[int64](left), vector.Values[int64](right))
	case types.LayoutInt128:
		keepSame(p, vector.Values[types.Int128](left), vector.Values[types.Int128](right))
	case types.LayoutString:
		keepSameStrings(p, vector.Values[vector.String](left), vector.Values[vector.String](right), nil, nil)
	default:
		p.keepWhere(func(l, r int) bool { return equalAt(left, l, right, r) })
	}
}

func (p *Pairs) keepEqualWithNulls(left, right *vector.Vector) {
	lv, rv := left.Validity(), right.Validity()
	switch left.Layout() {
	case types.LayoutInt32:
		keepSameOrNull(p, vector.Values[int32](left), vector.Values[int32](right), lv, rv)
	case types.LayoutInt64:
		keepSameOrNull(p, vector.Values[int64](left), vector.Values[int64](right), lv, rv)
	case types.LayoutString:
		keepSameStrings(p, vector.Values[vector.String](left), vector.Values[vector.String](right), lv, rv)
	default:
		p.keepWhere(func(l, r int) bool { return equalAt(left, l, right, r) })
	}
}

func equalAt(left *vector.Vector, l int, right *vector.Vector, r int) bool {
	return types.Compare(left.Type(), left.Peek(l), right.Peek(r)) == 0
}

func (p *Pairs) keepWhere(equal func(l, r int) bool) {
	kept := 0
	for i, l := range p.Left {
		if r := p.Right[i]; equal(int(l), int(r)) {
			p.Left[kept], p.Right[kept] = l, r
			kept++
		}
	}
	p.Truncate(kept)
}

// keepSame expects nearly all pairs to be equal, as their hashes are.
func keepSame[T comparable](p *Pairs, left, right []T) {
	ls, rs := p.Left, p.Right[:len(p.Left)]
	kept := 0
	for kept < len(ls) && left[ls[kept]] == right[rs[kept]] {
		kept++
	}
	for i := kept; i < len(ls); i++ {
		if l, r := ls[i], rs[i]; left[l] == right[r] {
			ls[kept], rs[kept] = l, r
			kept++
		}
	}
	p.Truncate(kept)
}

func keepSameOrNull[T comparable](p *Pairs, left, right []T, lv, rv vector.Validity) {
	ls, rs := p.Left, p.Right[:len(p.Left)]
	kept := 0
	for i, l := range ls {
		r := rs[i]
		if null := lv.IsNull(int(l)); null == rv.IsNull(int(r)) && (left[l] == right[r] || null) {
			ls[kept], rs[kept] = l, r
			kept++
		}
	}
	p.Truncate(kept)
}

// keepSameStrings relies on NULL being held as the empty string.
func keepSameStrings(p *Pairs, left, right []vector.String, lv, rv vector.Validity) {
	const cachedStrings = 1 << 13
	ls, rs := p.Left, p.Right[:len(p.Left)]
	if len(right) > cachedStrings {
		simd.PrefetchStrings(unsafe.Pointer(&right[0]), rs)
	}
	kept := 0
	for i, l := range ls {
		r := rs[i]
		a, b := &left[l], &right[r]
		if (*a == *b || a.Equal(b)) && (a.Len() != 0 || lv.IsNull(int(l)) == rv.IsNull(int(r))) {
			ls[kept], rs[kept] = l, r
			kept++
		}
	}
	p.Truncate(kept)
}

// DropNulls writes to dst those of rows at which v has a value, and returns them.
// dst may be rows itself. If v has no NULL it returns rows.
func DropNulls(dst, rows []uint32, v *vector.Vector) []uint32 {
	if !v.MayHaveNulls() {
		return rows
	}
	valid := v.Dense().Validity()
	if valid == nil {
		return rows
	}
	dst = dst[:len(rows)]
	kept := 0
	for _, row := range rows {
		dst[kept] = row
		kept += int(valid.Bit(int(row)))
	}
	return dst[:kept]
}

// IsInteger reports whether a type's values are held as int32 or int64.
func IsInteger(t types.Type) bool {
	return t.Layout() == types.LayoutInt32 || t.Layout() == types.LayoutInt64
}

// Bounds returns the least and greatest values of a flat vector of integers or
// booleans; low is above high if it has none.
func Bounds(v *vector.Vector) (low, high int64) {
	switch v.Layout() {
	case types.LayoutBool:
		return bounds(vector.Values[uint8](v), v.Validity())
	case types.LayoutInt32:
		return bounds(vector.Values[int32](v), v.Validity())
	default:
		return bounds(vector.Values[int64](v), v.Validity())
	}
}

func bounds[T uint8 | int32 | int64](values []T, valid vector.Validity) (low, high int64) {
	low, high = 1<<63-1, -1<<63
	for i, x := range values {
		if !valid.IsNull(i) {
			low, high = min(low, int64(x)), max(high, int64(x))
		}
	}
	return low, high
}
