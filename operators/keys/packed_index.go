package keys

import (
	"math/bits"
	"slices"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/vector"
)

const (
	tagBits = 32
	// maxMemoized is maxInterned for a column whose values are not hashed for each row.
	maxMemoized = 1 << 15
)

// A packedIndex finds a group by the number that a directIndex makes of its key, in
// the Grouper's hash table. No two numbers have the same hash, so however many columns
// there are, only hashes are compared; and a number of 32 bits is all in its slot's tag.
type packedIndex struct {
	digits []digit
	wide   bool     // the numbers do not fit in a tag
	stored []uint64 // if wide, the hash of each group
	hashes []uint64
}

// assign reports false, having added no group, if the keys no longer fit.
func (x *packedIndex) assign(g *Grouper, keys []*vector.Vector, groups []uint32) bool {
	if !x.hash(keys, len(groups)) {
		if !x.widen(g, keys) {
			return false
		}
		x.hash(keys, len(groups))
	}
	fresh := g.hashed.place(g, x.hashes, groups)
	g.store(keys, fresh)
	if !x.wide {
		return true
	}
	x.remember(fresh)
	for row, h := range x.hashes {
		if x.stored[groups[row]] != h {
			groups[row] = x.assignRow(g, keys, row)
		}
	}
	return true
}

// assignRow is for a row whose tag belongs to another key too.
func (x *packedIndex) assignRow(g *Grouper, keys []*vector.Vector, row int) uint32 {
	h := x.hashes[row]
	group, added := g.hashed.findOrAdd(g, keys, row, h, func(group int) bool { return x.stored[group] == h })
	if added {
		x.remember(vector.AllRows(row + 1)[row:])
	}
	return group
}

// remember stores the hashes of the rows that have become the latest groups.
func (x *packedIndex) remember(rows []uint32) {
	first := len(x.stored)
	x.stored = memory.Grow(x.stored, first+len(rows))
	for i, row := range rows {
		x.stored[first+i] = x.hashes[row]
	}
}

// hash sets x.hashes, and reports whether every code fitted its digit.
func (x *packedIndex) hash(keys []*vector.Vector, n int) bool {
	x.hashes = memory.Grow(x.hashes[:0], n)
	hashes := x.hashes
	if !encode(x.digits, keys, hashes) {
		return false
	}
	if x.wide {
		simd.Hash(hashes, memory.Cast[int64](hashes), true)
		return true
	}
	for row, number := range hashes {
		hashes[row] = uint64(mixTag(uint32(number))) << tagBits
	}
	return true
}

// mixTag is a bijection whose high bits depend on all of x.
func mixTag(x uint32) uint32 {
	x *= 0x9e3779b1
	return (x ^ x>>15) * 0x85ebca6b
}

// widen makes room for keys, which encode has seen, or reports that packing does not pay.
func (x *packedIndex) widen(g *Grouper, keys []*vector.Vector) bool {
	interns := slices.ContainsFunc(x.digits, func(d digit) bool { return d.interner != nil })
	if interns && g.Borrow { // there is no copying for interning to save
		return false
	}
	needed := 0
	for i := range x.digits {
		if !x.digits[i].fit(g.stored.Columns[i], keys[i]) {
			return false
		}
		needed += bits.TrailingZeros64(x.digits[i].codes)
	}
	room := tagBits
	if x.wide = needed > tagBits; x.wide {
		room = 64
	}
	if needed > room || x.wide && len(keys) <= 2 && !interns { // so few integers compare as quickly
		return false
	}
	for i := range x.digits {
		x.digits[i].stretch((room - needed) / len(x.digits))
	}
	x.stored = x.stored[:0]
	g.hashed.clear()
	g.hashed.reserve(g.Len())
	g.eachStored(func(stored *vector.Batch, first int) {
		x.hash(stored.Columns, stored.Rows)
		g.hashed.insertAll(x.hashes, first)
		if x.wide {
			x.remember(vector.AllRows(stored.Rows))
		}
	})
	return true
}

// fit gives d a power of two of codes, for the values of both vectors. A range gets as
// much again to spare, so that it must grow by half before it is fitted again.
func (d *digit) fit(stored, v *vector.Vector) bool {
	if d.interner != nil {
		d.codes = 1 << bits.Len(uint(d.interner.Len()-1))
		return d.codes <= d.mostInterned()
	}
	low, high := Bounds(stored)
	newLow, newHigh := Bounds(v.Dense())
	if low, high = min(low, newLow), max(high, newHigh); low > high {
		low, high = 0, 0
	}
	span := uint64(high - low)
	if span >= 1<<60 {
		return false
	}
	// The arithmetic may wrap around, which leaves the codes distinct.
	d.codes = 2 << bits.Len64(span+1)
	d.low = low - int64(d.codes-2-span)/2
	return true
}

// stretch gives d more bits, of no use to it yet.
func (d *digit) stretch(more int) {
	if d.interner != nil {
		d.codes = min(d.codes<<min(more, tagBits), d.mostInterned())
		return
	}
	d.low -= int64((d.codes<<more - d.codes) / 2)
	d.codes <<= more
}

func (d *digit) mostInterned() uint64 {
	if d.memoized {
		return maxMemoized
	}
	return maxInterned
}

func (x *packedIndex) size() int64 {
	if x == nil {
		return 0
	}
	return int64(8 * cap(x.stored))
}

func (x *packedIndex) release() {
	if x != nil {
		memory.Free(x.stored)
		memory.Free(x.hashes)
	}
}
