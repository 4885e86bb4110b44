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
// code outgrows its digit, the digits are widened and the array is filled again. When
// the number outgrows the array, a packedIndex takes the array's place.
type directIndex struct {
	digits  []digit
	cells   []uint32 // a group, or unknown
	budget  uint64
	indexes []uint32
	packed  *packedIndex
	keys    []*vector.Vector // what withInternedStrings last returned
}

// A digit codes one column. An integer's code is its distance above low, plus one,
// and NULL's is 0. Any other type is numbered by a Grouper of its own.
type digit struct {
	low   int64
	codes uint64 // how many fit; 0 until the first batch

	interner *Grouper
	interned []uint32       // the codes of the last batch
	strings  *vector.Vector // those, as a dictionary over the interner's keys
	// memoized says that the column has come as a frozen dictionary, which is cheap to intern.
	memoized bool
}

func isRanged(t types.Type) bool { return IsInteger(t) || t.Kind == types.KindBool }

func newDirectIndex(columns []types.Type, rows int64) *directIndex {
	x := &directIndex{digits: make([]digit, len(columns)), budget: uint64(min(max(min(rows, maxCells)*cellsPerRow, minCells), maxCells))}
	for i, t := range columns {
		// Timestamps that repeat, such as the starts of windows, lie far apart.
		if !isRanged(t) || len(columns) > 1 && (t.Kind == types.KindTimestamp || t.Kind == types.KindTimestampTZ) {
			x.digits[i].interner = NewGrouper(columns[i:i+1], 0, false)
		}
		if t.Layout() == types.LayoutString {
			x.digits[i].strings = vector.New(t)
		}
	}
	return x
}

// assign reports false, having added no group, if the keys no longer fit.
func (x *directIndex) assign(g *Grouper, keys []*vector.Vector, groups []uint32) bool {
	if x.packed != nil {
		return x.packed.assign(g, keys, groups)
	}
	x.indexes = memory.Grow(x.indexes[:0], len(groups))
	if !encode(x.digits, keys, x.indexes) {
		if !x.widen(g, keys) {
			memory.Free(x.cells)
			x.cells, x.packed = nil, &packedIndex{digits: x.digits}
			return x.packed.widen(g, keys) && x.packed.assign(g, keys, groups)
		}
		x.indexes = memory.Grow(x.indexes[:0], len(groups))
		encode(x.digits, keys, x.indexes)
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

// withInternedStrings returns the keys that were last encoded, with their strings now
// lying in the interners.
func (x *directIndex) withInternedStrings(keys []*vector.Vector) []*vector.Vector {
	x.keys = append(x.keys[:0], keys...)
	for i, d := range x.digits {
		if d.strings != nil {
			d.strings.SetDictionary(d.interner.Keys().Columns[0], d.interned)
			x.keys[i] = d.strings
		}
	}
	return x.keys
}

// encode sets the number of each row, and reports whether every code fitted its digit.
func encode[N uint32 | uint64](digits []digit, keys []*vector.Vector, indexes []N) bool {
	clear(indexes)
	fits := true
	for i := range digits {
		d := &digits[i]
		if fits = fits && d.codes > 0; d.interner != nil {
			entries, _ := keys[i].Dictionary()
			d.memoized = d.memoized || entries != nil && entries.ID() != 0
			d.interned = memory.Grow(d.interned[:0], len(indexes))
			d.interner.Assign(keys[i:i+1], d.interned)
			fits = fits && uint64(d.interner.Len()) <= d.codes
			codes := N(d.codes)
			for row, code := range d.interned[:len(indexes)] {
				indexes[row] = indexes[row]*codes + N(code)
			}
			continue
		}
		switch v := keys[i].Dense(); v.Layout() {
		case types.LayoutBool:
			fits = fits && addDigit(indexes, vector.Values[uint8](v), v.Validity(), d)
		case types.LayoutInt32:
			fits = fits && addDigit(indexes, vector.Values[int32](v), v.Validity(), d)
		default:
			fits = fits && addDigit(indexes, vector.Values[int64](v), v.Validity(), d)
		}
	}
	return fits
}

func addDigit[N uint32 | uint64, T uint8 | int32 | int64](indexes []N, values []T, valid vector.Validity, d *digit) bool {
	indexes = indexes[:len(values)]
	low, span, codes := d.low, d.codes-1, N(d.codes)
	for row, value := range values {
		var code N
		if !valid.IsNull(row) {
			offset := uint64(int64(value) - low)
			if offset >= span {
				return false
			}
			code = N(offset) + 1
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
		x.indexes = memory.Grow(x.indexes[:0], stored.Rows)
		encode(x.digits, stored.Columns, x.indexes)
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
	size := int64(4*cap(x.cells)) + x.packed.size()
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
	x.packed.release()
	for _, d := range x.digits {
		if d.strings != nil {
			d.strings.Release()
		}
		memory.Free(d.interned)
		if d.interner != nil {
			d.interner.Release()
		}
	}
}
