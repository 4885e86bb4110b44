package join

import (
	"context"
	"math/bits"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/keys"
)

// An index finds the build rows that may match a key. They form a chain.
type index interface {
	// lookUp sets found, which has room for every row of the keys, to the probe rows
	// that have a candidate, in order, each beside its first.
	lookUp(probe []*vector.Vector, hasher *keys.Hasher, found *keys.Pairs)
	// links gives each row's successor plus one, or 0. It is nil if no row has one.
	links() []uint32
	// chains yields the first row of each chain.
	chains(yield func(head uint32) bool)
	// isExact reports whether every candidate's keys are equal to the probe's.
	isExact() bool
	release()
}

// An integerIndex is for one integer key whose values lie close together. A key's place
// in heads is its distance from the lowest or, if most such places would be empty, its
// rank in a bitmap. Either way nothing is hashed or compared, and a probe side that is
// clustered on the key reads the index in order.
type integerIndex struct {
	low, high int64
	bitmap    *keys.Bitmap // nil if places are distances
	ranks     []uint32     // how many bits precede each word of the bitmap
	heads     []uint32     // a row plus one, or 0; the last is always 0
	next      []uint32
}

func (j *join) newIntegerIndex(t *table, on []plan.JoinKey) *integerIndex {
	key := t.keys[0]
	if len(t.keys) > 1 || !keys.IsInteger(key.Type()) || j.graph.Settings.ZeroHashes || on[0].NullsEqual && key.MayHaveNulls() {
		return nil
	}
	low, high := keys.Bounds(key)
	if !keys.SuitsBitmap(low, high, key.Len()) {
		return nil
	}
	return &integerIndex{low: low, high: high}
}

// fill leaves rows out if ctx ends.
func (x *integerIndex) fill(ctx context.Context, key *vector.Vector) {
	const cachedPlaces, placesPerRow = 1 << 15, 2
	places := int(x.high-x.low) + 1
	if places > max(cachedPlaces, placesPerRow*key.Len()) {
		x.bitmap = keys.NewBitmap(x.low, x.high)
		x.bitmap.Add(key)
		x.low, x.ranks, places = x.bitmap.Low, memory.Alloc[uint32](len(x.bitmap.Words)), 0
		for i, word := range x.bitmap.Words {
			x.ranks[i] = uint32(places)
			places += bits.OnesCount64(word)
		}
	}
	x.heads, x.next = memory.Zeroed[uint32](places+1), memory.Alloc[uint32](key.Len())
	var chained bool
	const stepRows = 1 << 20
	for from := 0; from < key.Len() && ctx.Err() == nil; from += stepRows {
		if to := min(from+stepRows, key.Len()); key.Layout() == types.LayoutInt32 {
			chained = chain(x, vector.Values[int32](key)[:to], from, key.Validity()) || chained
		} else {
			chained = chain(x, vector.Values[int64](key)[:to], from, key.Validity()) || chained
		}
	}
	if !chained {
		memory.Free(x.next)
		x.next = nil
	}
}

// chain adds the rows that start at from, and reports whether any repeats a key.
func chain[T int32 | int64](x *integerIndex, values []T, from int, valid vector.Validity) bool {
	heads, next := x.heads, x.next[:len(values)]
	var linked uint32
	for row := from; row < len(values); row++ {
		if valid.IsNull(row) {
			continue
		}
		place := uint64(int64(values[row]) - x.low)
		if x.bitmap != nil {
			place = rank(x.bitmap.Words, x.ranks, place)
		}
		linked |= heads[place]
		next[row], heads[place] = heads[place], uint32(row+1)
	}
	return linked != 0
}

func rank(words []uint64, ranks []uint32, offset uint64) uint64 {
	return uint64(ranks[offset>>6]) + uint64(bits.OnesCount64(words[offset>>6]&(1<<(offset&63)-1)))
}

func (x *integerIndex) lookUp(probe []*vector.Vector, _ *keys.Hasher, found *keys.Pairs) {
	key := probe[0].Dense()
	if key.Layout() == types.LayoutInt32 {
		lookUpIntegers(x, key, vector.Values[int32](key), found)
	} else {
		lookUpIntegers(x, key, vector.Values[int64](key), found)
	}
}

func lookUpIntegers[T int32 | int64](x *integerIndex, key *vector.Vector, values []T, found *keys.Pairs) {
	heads, low := x.heads, x.low
	rows, firsts := found.Left[:len(values)], found.Right[:len(values)]
	if x.bitmap != nil {
		rows = x.bitmap.Select(key, rows)
		words, ranks := x.bitmap.Words, x.ranks
		for i, row := range rows {
			firsts[i] = heads[rank(words, ranks, uint64(int64(values[row])-low))] - 1
		}
		found.Truncate(len(rows))
		return
	}
	last := uint64(len(heads) - 1)
	for row, value := range values {
		firsts[row] = heads[keys.Clamp(uint64(int64(value)-low), last)]
	}
	if valid := key.Validity(); valid != nil {
		for row := range firsts {
			firsts[row] &= -uint32(valid.Bit(row))
		}
	}
	keepFound(found, len(values))
}

// keepFound turns found.Right, which holds a row plus one or 0 for each of n probe rows,
// into pairs.
func keepFound(found *keys.Pairs, n int) {
	rows, firsts := found.Left[:n], found.Right[:n]
	kept := 0
	for row, head := range firsts {
		rows[kept], firsts[kept] = uint32(row), head-1
		kept += int(-uint64(head) >> 63)
	}
	found.Truncate(kept)
}

func (x *integerIndex) links() []uint32 { return x.next }

func (x *integerIndex) chains(yield func(uint32) bool) {
	for _, link := range x.heads {
		if link != 0 && !yield(link-1) {
			return
		}
	}
}

func (x *integerIndex) isExact() bool { return true }

func (x *integerIndex) release() {
	memory.Free(x.ranks)
	memory.Free(x.heads)
	memory.Free(x.next)
}
