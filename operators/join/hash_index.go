package join

import (
	"math/bits"
	"slices"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/keys"
)

// A hashIndex is a linear-probing table, at most half full, with one slot for each tag
// (see keys.TagMask). Rows with that tag are chained, whether or not their keys are equal.
type hashIndex struct {
	table *table
	keys  []plan.JoinKey
	zero  bool

	slots []uint64
	shift uint
	next  []uint32

	hashes   []uint64 // of every row, while the index is filled
	segments []segment
}

// A segment is a range of slots that one thread fills, so that none needs a lock.
type segment struct {
	chained  bool
	overflow []uint32 // rows whose probing ran off the end
}

func (j *join) newHashIndex(t *table, on []plan.JoinKey) *hashIndex {
	return &hashIndex{table: t, keys: on, zero: j.graph.Settings.ZeroHashes, shift: uint(64 - bits.Len(uint(2*t.rows.Rows-1)))}
}

const hashTaskRows = 64 << 10

func (x *hashIndex) phases(threads int) []phase {
	n := x.table.rows.Rows
	x.slots, x.next, x.hashes = memory.Alloc[uint64](1<<(64-x.shift)), memory.Alloc[uint32](n), memory.Alloc[uint64](n)
	x.segments = make([]segment, 1<<(bits.Len(uint(max(min(threads, n/hashTaskRows), 1)))-1))
	return []phase{
		{(n + hashTaskRows - 1) / hashTaskRows, x.hashRows},
		{len(x.segments), x.fillSegment},
		{1, x.finish},
	}
}

// skipped is the hash given to a row that can match nothing. No other has its low bit set.
const skipped = 1

func (x *hashIndex) hashRows(task int) {
	hasher := keys.Hasher{Zero: x.zero}
	defer hasher.Release()
	all := &vector.Batch{Columns: x.table.keys}
	slice := vector.NewBatch(all.Types())
	defer slice.Release()
	end := min((task+1)*hashTaskRows, len(x.hashes))
	for from := task * hashTaskRows; from < end; from += vector.MaxRows {
		slice.Slice(all, from, min(end-from, vector.MaxRows))
		hashes := x.hashes[from : from+slice.Rows]
		for i, h := range hasher.Hash(slice.Columns, slice.Rows) {
			hashes[i] = h & keys.TagMask
		}
		for k, column := range slice.Columns {
			if valid := column.Validity(); valid != nil && !x.keys[k].NullsEqual {
				for i := range hashes {
					hashes[i] |= skipped &^ valid.Bit(i)
				}
			}
		}
	}
}

func (x *hashIndex) fillSegment(task int) {
	s, size := &x.segments[task], len(x.slots)/len(x.segments)
	clear(x.slots[task*size : (task+1)*size])
	first, end := uint64(task*size), uint64((task+1)*size)
	var (
		rows   [vector.MaxRows]uint32
		hashes [vector.MaxRows]uint64
	)
	for from := 0; from < len(x.hashes); from += vector.MaxRows {
		n := 0
		for i, h := range x.hashes[from:min(from+vector.MaxRows, len(x.hashes))] {
			rows[n], hashes[n] = uint32(from+i), h
			if h>>x.shift-first|h<<63 < uint64(size) {
				n++
			}
		}
		if size > keys.CachedSlots {
			simd.Prefetch(x.slots, hashes[:n], x.shift)
		}
		for i, h := range hashes[:n] {
			if !x.insert(s, rows[i], h, h>>x.shift, end) {
				s.overflow = append(s.overflow, rows[i])
			}
		}
	}
}

// insert probes from at, and reports false if it reaches end.
func (x *hashIndex) insert(s *segment, row uint32, tag, at, end uint64) bool {
	for ; at < end; at++ {
		if slot := x.slots[at]; slot == 0 || slot&keys.TagMask == tag {
			x.next[row], x.slots[at] = uint32(slot), tag|uint64(row+1)
			s.chained = s.chained || slot != 0
			return true
		}
	}
	return false
}

func (x *hashIndex) finish(int) {
	for i := range x.segments {
		s, end := &x.segments[i], uint64(len(x.slots))
		for _, row := range s.overflow {
			if h := x.hashes[row]; !x.insert(s, row, h, h>>x.shift, end) {
				x.insert(s, row, h, 0, end)
			}
		}
	}
	if !slices.ContainsFunc(x.segments, func(s segment) bool { return s.chained }) {
		memory.Free(x.next)
		x.next = nil
	}
	memory.Free(x.hashes)
	x.hashes, x.segments = nil, nil
}

func (x *hashIndex) lookUp(probe []*vector.Vector, hasher *keys.Hasher, found *keys.Pairs) {
	hashes := hasher.Hash(probe, probe[0].Len())
	slots, shift, mask := x.slots, x.shift&63, uint64(len(x.slots)-1)
	if len(slots) > keys.CachedSlots {
		simd.Prefetch(slots, hashes, shift)
	}
	heads := found.Right[:len(hashes)]
	for row, h := range hashes {
		at := h >> shift
		slot := slots[at]
		for slot != 0 && (slot^h)&keys.TagMask != 0 {
			at = (at + 1) & mask
			slot = slots[at]
		}
		heads[row] = uint32(slot)
	}
	keepFound(found, len(hashes))
}

func (x *hashIndex) links() []uint32 { return x.next }

func (x *hashIndex) chains(yield func(uint32) bool) {
	for _, slot := range x.slots {
		if slot != 0 && !yield(uint32(slot)-1) {
			return
		}
	}
}

func (x *hashIndex) isExact() bool { return false }

func (x *hashIndex) release() {
	memory.Free(x.slots)
	memory.Free(x.next)
	memory.Free(x.hashes)
}
