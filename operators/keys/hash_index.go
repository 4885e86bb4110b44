package keys

import (
	"math/bits"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/vector"
)

// A slot of a hash table holds the high half of a hash, as its tag, above a number
// plus one; 0 is empty. A hash's home is its highest bits, so a table grows in one
// sequential pass with no key hashed again.
const (
	// TagMask selects the tag of a slot or a hash.
	TagMask = 0xffffffff_00000000
	// CachedSlots is the largest table whose slots are not worth prefetching.
	CachedSlots = 1 << 15
)

// A hashIndex finds groups by linear probing, at most half full. A batch is first
// matched by tags alone, and then checked against the stored keys a column at a time.
type hashIndex struct {
	hasher Hasher
	slots  []uint64
	shift  uint
	pairs  Pairs
}

func (x *hashIndex) clear() { x.slots = x.slots[:0] }

func (x *hashIndex) release() {
	x.hasher.Release()
	memory.Free(x.slots)
	memory.Free(x.pairs.Left)
	memory.Free(x.pairs.Right)
	x.slots, x.pairs = nil, Pairs{}
}

// reserve makes room for the given number of groups.
func (x *hashIndex) reserve(groups int) {
	if 2*groups <= len(x.slots) {
		return
	}
	old, log := x.slots, bits.Len(uint(2*groups))
	x.slots, x.shift = memory.Zeroed[uint64](1<<log), uint(64-log)
	used := 0
	for _, slot := range old { // without a branch, as half are empty
		old[used] = slot
		used += int(-uint64(uint32(slot)) >> 63)
	}
	for _, slot := range old[:used] {
		x.insert(slot)
	}
	memory.Free(old)
}

func (x *hashIndex) insert(slot uint64) {
	at := slot >> x.shift
	for x.slots[at] != 0 {
		at = (at + 1) & uint64(len(x.slots)-1)
	}
	x.slots[at] = slot
}

// rebuild indexes the groups that g already has.
func (x *hashIndex) rebuild(g *Grouper) {
	x.clear()
	x.reserve(g.Len())
	g.eachStored(func(keys *vector.Batch, first int) {
		x.insertAll(x.hasher.Hash(keys.Columns, keys.Rows), first)
	})
}

// insertAll indexes the groups from first on, which have these hashes.
func (x *hashIndex) insertAll(hashes []uint64, first int) {
	for i, h := range hashes {
		x.insert(h&TagMask | uint64(first+i+1))
	}
}

func (x *hashIndex) assign(g *Grouper, keys []*vector.Vector, groups []uint32) {
	n := len(groups)
	hashes := x.hasher.Hash(keys, n)
	fresh := x.place(g, hashes, groups)
	g.store(keys, fresh)
	for i, key := range keys {
		x.pairs.KeepEqual(key, g.stored.Columns[i])
	}
	if len(x.pairs.Left) == n-len(fresh) {
		return
	}
	// Some tag belonged to another key.
	var settled [vector.MaxRows]bool
	for _, rows := range [][]uint32{fresh, x.pairs.Left} {
		for _, row := range rows {
			settled[row] = true
		}
	}
	for row := range groups {
		if !settled[row] {
			groups[row] = x.assignRow(g, keys, row, hashes[row])
		}
	}
}

// place makes room for a batch and matches its tags. It returns the rows of the new
// groups, for g to store.
func (x *hashIndex) place(g *Grouper, hashes []uint64, groups []uint32) []uint32 {
	n := len(hashes)
	x.reserve(max(g.Len()+n, g.Expect))
	if len(x.slots) > CachedSlots {
		simd.Prefetch(x.slots, hashes, x.shift)
	}
	g.fresh = memory.Grow(g.fresh[:0], n)
	x.pairs = Pairs{memory.Grow(x.pairs.Left[:0], n), memory.Grow(x.pairs.Right[:0], n)}
	added := x.matchTags(hashes, uint32(g.Len()), groups, g.fresh)
	x.pairs.Truncate(n - added)
	return g.fresh[:added]
}

// matchTags gives each row the group of the first slot with its tag, listing those
// in x.pairs, or else a new group, listing those in fresh. It returns how many were new.
func (x *hashIndex) matchTags(hashes []uint64, next uint32, groups, fresh []uint32) int {
	slots, shift, mask := x.slots, x.shift&63, uint64(len(x.slots)-1)
	left, right := x.pairs.Left, x.pairs.Right
	groups = groups[:len(hashes)]
	added := 0
	for row, h := range hashes {
		at := h >> shift
		slot := slots[at]
		for slot != 0 && (slot^h)&TagMask != 0 {
			at = (at + 1) & mask
			slot = slots[at]
		}
		if slot == 0 {
			groups[row], fresh[added] = next, uint32(row)
			next++
			added++
			slots[at] = h&TagMask | uint64(next)
			continue
		}
		group := uint32(slot) - 1
		groups[row], left[row-added], right[row-added] = group, uint32(row), group
	}
	return added
}

// assignRow is the slow way, which compares keys as it probes.
func (x *hashIndex) assignRow(g *Grouper, keys []*vector.Vector, row int, h uint64) uint32 {
	group, _ := x.findOrAdd(g, keys, row, h, func(group int) bool {
		for i, key := range keys {
			if !equalAt(key, row, g.stored.Columns[i], group) {
				return false
			}
		}
		return true
	})
	return group
}

// findOrAdd returns the group with the tag of h that is the same as a row, or else adds one.
func (x *hashIndex) findOrAdd(g *Grouper, keys []*vector.Vector, row int, h uint64, same func(group int) bool) (group uint32, added bool) {
	at := h >> x.shift
	for ; x.slots[at] != 0; at = (at + 1) & uint64(len(x.slots)-1) {
		if group := uint32(x.slots[at]) - 1; (x.slots[at]^h)&TagMask == 0 && same(int(group)) {
			return group, false
		}
	}
	g.store(keys, vector.AllRows(row + 1)[row:])
	x.slots[at] = h&TagMask | uint64(g.Len())
	return uint32(g.Len() - 1), true
}
