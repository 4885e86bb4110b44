package keys

import (
	"math"
	"math/bits"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// The limits on a directIndex. Its array must be cleared before use, so it may have
// only a few cells for each expected row, or for each group already found.
const (
	minCells      = 1 << 10
	maxCells      = 1 << 22
	cellsPerRow   = 8
	cellsPerGroup = 16
	maxInterned   = 1 << 13
)

// A directIndex finds a group with no hashing and no comparing. Each key column gives
// a small code, and the codes, as the digits of one number, index an array. When a
// code outgrows its digit, the digits are widened and the array is filled again.
type directIndex struct {
	digits   []digit
	cells    []uint32 // a group, or unknown
	budget   uint64
	indexes  []uint32
	interned []uint32
}

// A digit codes one column. An integer's code is its distance above low, plus one,
// and NULL's is 0. Any other type is numbered by a Grouper of its own.
type digit struct {
	low      int64
	codes    uint64 // how many fit; 0 until the first batch
	interner *Grouper
}

func isRanged(t types.Type) bool { return IsInteger(t) || t.Kind == types.KindBool }

func newDirectIndex(columns []types.Type, rows int64) *directIndex {
	x := &directIndex{digits: make([]digit, len(columns)), budget: uint64(min(max(min(rows, maxCells)*cellsPerRow, minCells), maxCells))}
	for i, t := range columns {
		// Timestamps that repeat, such as the starts of windows, lie far apart.
		if !isRanged(t) || len(columns) > 1 && (t.Kind == types.KindTimestamp || t.Kind == types.KindTimestampTZ) {
			x.digits[i].interner = NewGrouper(columns[i:i+1], 0, false)
		}
	}
	return x
}

// assign reports false, having added no group, if the keys no longer fit.
func (x *directIndex) assign(g *Grouper, keys []*vector.Vector, groups []uint32) bool {
	if !x.encode(keys, len(groups)) {
		if !x.widen(g, keys) {
			return false
		}
		x.encode(keys, len(groups))
	}
	if lookUp(groups, x.cells, x.indexes) {
		return true
	}
	g.fresh = memory.Grow(g.fresh[:0], len(groups))
	cells, fresh, added, first := x.cells, g.fresh, 0, uint32(g.Len())
	for row, index := range x.indexes { // without a branch, as new groups come irregularly
		next := first + uint32(added)
		group := min(cells[index], next)
		cells[index], groups[row], fresh[added] = group, group, uint32(row)
		added += int((next - 1 - group) >> 31)
	}
	g.store(keys, fresh[:added])
	return true
}

// encode sets x.indexes, and reports whether every code fitted its digit.
func (x *directIndex) encode(keys []*vector.Vector, n int) bool {
	x.indexes = memory.Grow(x.indexes[:0], n)
	clear(x.indexes)
	fits := x.cells != nil
	for i := range x.digits {
		d := &x.digits[i]
		if d.interner != nil {
			x.interned = memory.Grow(x.interned[:0], n)
			d.interner.Assign(keys[i:i+1], x.interned)
			fits = fits && uint64(d.interner.Len()) <= d.codes
			indexes, codes := x.indexes[:n], uint32(d.codes)
			for row, code := range x.interned[:n] {
				indexes[row] = indexes[row]*codes + code
			}
			continue
		}
		switch v := keys[i].Dense(); v.Layout() {
		case types.LayoutBool:
			fits = fits && addDigit(x.indexes, vector.Values[uint8](v), v.Validity(), d)
		case types.LayoutInt32:
			fits = fits && addDigit(x.indexes, vector.Values[int32](v), v.Validity(), d)
		default:
			fits = fits && addDigit(x.indexes, vector.Values[int64](v), v.Validity(), d)
		}
	}
	return fits
}

func addDigit[T uint8 | int32 | int64](indexes []uint32, values []T, valid vector.Validity, d *digit) bool {
	indexes = indexes[:len(values)]
	low, span, codes := d.low, d.codes-1, uint32(d.codes)
	for row, value := range values {
		var code uint32
		if !valid.IsNull(row) {
			offset := uint64(int64(value) - low)
			if offset >= span {
				return false
			}
			code = uint32(offset) + 1
		}
		indexes[row] = indexes[row]*codes + code
	}
	return true
}

// widen makes room for keys, which encode has seen, or reports that it is too costly.
func (x *directIndex) widen(g *Grouper, keys []*vector.Vector) bool {
	cells, limit := uint64(1), min(max(x.budget, cellsPerGroup*uint64(g.Len())), math.MaxInt32)
	for i := range x.digits {
		d := &x.digits[i]
		if !d.cover(keys[i], limit) {
			return false
		}
		if cells *= d.codes; cells > limit {
			return false
		}
	}
	x.cells = memory.Grow(x.cells[:0], int(cells))
	x.cells[0] = unknown
	for filled := 1; filled < len(x.cells); filled *= 2 {
		copy(x.cells[filled:], x.cells[:filled])
	}
	g.eachStored(func(stored *vector.Batch, first int) {
		x.encode(stored.Columns, stored.Rows)
		for row, index := range x.indexes {
			x.cells[index] = uint32(first + row)
		}
	})
	return true
}

// cover widens d to hold v, with room to spare on any side that it had to move.
func (d *digit) cover(v *vector.Vector, limit uint64) bool {
	if d.interner != nil {
		d.codes = 1 << bits.Len(uint(d.interner.Len()-1))
		return d.codes <= maxInterned
	}
	low, high := Bounds(v.Dense())
	if low > high {
		d.codes = max(d.codes, 1)
		return true
	}
	const margin = math.MaxInt64 / 4 // keeps the arithmetic below from overflowing
	if low < -margin || high > margin {
		return false
	}
	if d.codes > 1 {
		oldLow, oldHigh := d.low, d.low+int64(d.codes)-2
		low, high = min(low, oldLow), max(high, oldHigh)
		spare := (high - low) / 2
		if low < oldLow {
			low -= spare
		}
		if high > oldHigh {
			high += spare
		}
	}
	d.low, d.codes = low, uint64(high-low)+2
	return d.codes <= limit
}

func (x *directIndex) size() int64 {
	if x == nil {
		return 0
	}
	size := int64(4 * cap(x.cells))
	for _, d := range x.digits {
		if d.interner != nil {
			size += d.interner.Size()
		}
	}
	return size
}

func (x *directIndex) release() {
	if x == nil {
		return
	}
	memory.Free(x.cells)
	memory.Free(x.indexes)
	memory.Free(x.interned)
	for _, d := range x.digits {
		if d.interner != nil {
			d.interner.Release()
		}
	}
}
