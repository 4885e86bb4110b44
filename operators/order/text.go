package order

import (
	"encoding/binary"
	"math/bits"

	"github.com/querndb/quern/internal/vector"
)

// A string's word is textBytes of it, padded with zeros, and then a byte that is one
// more than the number left, or textGoesOn. NULL is all zeros or all ones.
const (
	textBytes  = 11
	textGoesOn = textBytes + 2
)

type fillScratch struct {
	codes [fillBlock]uint64
	views [fillBlock]vector.String
	// touched keeps the loads that warm the cache from being optimized away.
	touched byte
}

// goesOn reports whether the string has more bytes than e has seen.
func (w *word) goesOn(e *entry) bool {
	return uint8(e.lo)^uint8(onesIf(w.key.Descending)) == textGoesOn
}

func (w *word) loadViews(block []entry, views []vector.String) {
	pages := w.text.pages
	views = views[:len(block)]
	for i := range block {
		views[i] = *valueAt[vector.String](pages, block[i].row)
	}
}

func (w *word) fillText(block []entry, offset int, views []vector.String) {
	w.loadViews(block, views)
	invert := onesIf(w.key.Descending)
	for i := range block {
		view, left := &views[i], views[i].Len()-offset
		var first, rest uint64 // little-endian
		switch head, tail := view.Words(); {
		case offset == 0 && left <= vector.InlineSize:
			first, rest = head>>32|tail<<32, tail>>32
		case left > textBytes:
			b := view.Bytes()[offset:]
			first, rest = binary.LittleEndian.Uint64(b), uint64(binary.LittleEndian.Uint32(b[8:]))
		default:
			first, rest = loadEnd(view.Bytes(), left)
		}
		block[i].hi = bits.ReverseBytes64(first) ^ invert
		block[i].lo = (bits.ReverseBytes32(uint32(rest))&^0xff | uint32(min(left+1, textGoesOn))) ^ uint32(invert)
	}
	if valid := w.text.valid; valid != nil && offset == 0 {
		null := onesIf(!w.key.NullsFirst)
		for i := range block {
			if validBit(valid, block[i].row) == 0 {
				block[i].hi, block[i].lo = null, uint32(null)
			}
		}
	}
}

// loadEnd returns the last n bytes of b, which has at least 8, padded with zeros.
func loadEnd(b []byte, n int) (first, rest uint64) {
	last := binary.LittleEndian.Uint64(b[len(b)-8:])
	if n <= 8 {
		return last >> uint(64-8*n), 0
	}
	return binary.LittleEndian.Uint64(b[len(b)-n:]), last >> uint(128-8*n)
}

// skipShared moves d, which is inside a string, past the bytes that all the entries
// share. It returns the next word if their strings are equal.
func (w *word) skipShared(entries []entry, d depth, scratch *fillScratch) depth {
	model := valueAt[vector.String](w.text.pages, entries[0].row)
	shared, longest := model.Bytes()[d.offset:], 0
	for len(entries) > 0 && len(shared) > 0 {
		block := entries[:min(len(entries), fillBlock)]
		entries = entries[len(block):]
		views := scratch.views[:len(block)]
		w.loadViews(block, views)
		scratch.touch(views, d.offset, len(shared))
		for i := range views {
			if longest = max(longest, views[i].Len()); views[i] != *model {
				shared = shared[:sharedPrefix(shared, views[i].Bytes()[d.offset:])]
			}
		}
	}
	if d.offset += len(shared); d.offset == longest {
		return depth{word: d.word + 1}
	}
	return d
}

// touch reads both ends of up to n bytes of each string, which is longer than offset.
// Cache misses overlap in this short loop, and would not in the one that follows.
func (s *fillScratch) touch(views []vector.String, offset, n int) {
	var touched byte
	for i := range views {
		b := views[i].Bytes()
		touched |= b[offset] | b[min(offset+n, len(b))-1]
	}
	s.touched = touched
}

func sharedPrefix(a, b []byte) int {
	n, at := min(len(a), len(b)), 0
	for ; at+8 <= n; at += 8 {
		if x := binary.LittleEndian.Uint64(a[at:]) ^ binary.LittleEndian.Uint64(b[at:]); x != 0 {
			return at + bits.TrailingZeros64(x)/8
		}
	}
	for at < n && a[at] == b[at] {
		at++
	}
	return at
}
