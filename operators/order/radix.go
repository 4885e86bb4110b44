package order

import (
	"math"
	"math/bits"

	"github.com/querndb/quern/internal/memory"
)

const (
	// maxInsertion is the most entries that are sorted by insertion.
	maxInsertion = 24
	maxDigitBits = 11
)

// A survey is the range of the two halves of some entries.
type survey struct {
	minHi, maxHi uint64
	minLo, maxLo uint32
}

var noEntries = survey{minHi: math.MaxUint64, minLo: math.MaxUint32}

func surveyOf(entries []entry) survey {
	s := noEntries
	for i := range entries {
		s.minHi, s.maxHi = min(s.minHi, entries[i].hi), max(s.maxHi, entries[i].hi)
	}
	if s.minHi == s.maxHi { // otherwise the low halves do not matter yet
		for i := range entries {
			s.minLo, s.maxLo = min(s.minLo, entries[i].lo), max(s.maxLo, entries[i].lo)
		}
	}
	return s
}

func (s survey) with(t survey) survey {
	return survey{min(s.minHi, t.minHi), max(s.maxHi, t.maxHi), min(s.minLo, t.minLo), max(s.maxLo, t.maxLo)}
}

func (s survey) allTie() bool { return s.minHi == s.maxHi && s.minLo == s.maxLo }

// A digit maps entries to buckets, in order, by the highest bits in which they differ.
type digit struct {
	useHi   uint64 // all ones or zero
	base    uint64
	shift   uint8
	buckets int
}

// digit returns one that leaves few of the n surveyed entries in each bucket.
func (s survey) digit(n int) digit {
	d, spread := digit{useHi: math.MaxUint64, base: s.minHi}, s.maxHi-s.minHi
	if spread == 0 {
		d, spread = digit{base: uint64(s.minLo)}, uint64(s.maxLo-s.minLo)
	}
	d.shift = uint8(max(bits.Len64(spread)-min(bits.Len(uint(n)), maxDigitBits), 0))
	d.buckets = int(spread>>d.shift) + 1
	return d
}

func (d digit) of(e *entry) uint64 {
	return (e.hi&d.useHi | uint64(e.lo)&^d.useHi - d.base) >> (d.shift % 64)
}

func (d digit) count(counts []uint32, entries []entry) {
	for i := range entries {
		counts[d.of(&entries[i])]++
	}
}

// scatter copies each entry to dst at its bucket's place, and advances that.
func (d digit) scatter(dst []entry, places []uint32, entries []entry) {
	for i := range entries {
		place := &places[d.of(&entries[i])]
		dst[*place] = entries[i]
		*place++
	}
}

// A radixSorter sorts entries that fit in the processor's cache, most significant
// digit first. It is stable. It belongs to one goroutine.
type radixSorter struct {
	encoding encoding
	wanted   Range

	spare   []entry
	counts  []uint32 // a stack, with a frame for each level of recursion
	scratch fillScratch
}

// sort orders entries, which hold their words at depth d and begin at position first
// of the whole order.
func (r *radixSorter) sort(entries []entry, first int, d depth) {
	if len(entries) <= maxInsertion {
		insertionSort(entries)
	} else if !inOrder(entries) {
		r.distribute(entries, first, d)
		return
	}
	r.breakTies(entries, first, d)
}

func (r *radixSorter) distribute(entries []entry, first int, d depth) {
	digit, frame := surveyOf(entries).digit(len(entries)), len(r.counts)
	r.counts = append(r.counts, make([]uint32, digit.buckets)...)
	ends := r.counts[frame:]
	digit.count(ends, entries)
	var total, largest uint32
	for i, n := range ends {
		ends[i], total, largest = total, total+n, max(largest, n)
	}
	r.spare = memory.Grow(r.spare[:0], len(entries))
	copy(r.spare, entries)
	digit.scatter(entries, ends, r.spare)

	// Neighbouring small buckets are finished together, in one pass of insertion.
	done, start := 0, 0
	for i := 0; largest > maxInsertion && i < len(ends); i++ {
		end := int(ends[i])
		if end-start > maxInsertion {
			r.finish(entries[done:start], first+done, d)
			if r.wanted.overlaps(first+start, first+end) {
				r.sort(entries[start:end], first+start, d)
			}
			done = end
		}
		start = end
	}
	r.finish(entries[done:], first+done, d)
	r.counts = r.counts[:frame]
}

// finish sorts entries that are all near their places.
func (r *radixSorter) finish(entries []entry, first int, d depth) {
	if len(entries) > 1 && r.wanted.overlaps(first, first+len(entries)) {
		insertionSort(entries)
		r.breakTies(entries, first, d)
	}
}

// breakTies sorts each run of equal entries by the rest of its keys.
func (r *radixSorter) breakTies(entries []entry, first int, d depth) {
	if r.encoding.isLast(d) {
		return
	}
	for start := 0; start+1 < len(entries); {
		end := start + 1
		for end < len(entries) && entries[end].ties(&entries[start]) {
			end++
		}
		if end-start > 1 && r.wanted.overlaps(first+start, first+end) {
			if next, ok := r.encoding.after(d, &entries[start]); ok {
				r.sortFrom(entries[start:end], first+start, next)
			}
		}
		start = end
	}
}

// sortFrom orders entries that tie before depth d.
func (r *radixSorter) sortFrom(entries []entry, first int, d depth) {
	if d.offset > 0 {
		if d = r.encoding[d.word].skipShared(entries, d, &r.scratch); d.word == len(r.encoding) {
			return
		}
	}
	r.encoding.fill(entries, d, &r.scratch)
	r.sort(entries, first, d)
}

func (r *radixSorter) release() {
	memory.Free(r.spare)
	r.spare = nil
}

func inOrder(entries []entry) bool {
	for i := 1; i < len(entries); i++ {
		if entries[i].less(&entries[i-1]) {
			return false
		}
	}
	return true
}

func insertionSort(entries []entry) {
	for i := 1; i < len(entries); i++ {
		if !entries[i].less(&entries[i-1]) {
			continue
		}
		moved, j := entries[i], i
		for ; j > 0 && moved.less(&entries[j-1]); j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = moved
	}
}
