// Package keys hashes, compares and numbers the keys of joins and groups. Keys are
// equal as in GROUP BY: NULL equals NULL, and NaN equals NaN. It is not a supported API.
package keys

import (
	"encoding/binary"
	"math/bits"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// nullWord stands for NULL in a hash.
const nullWord = 0x5851f42d4c957f2d

// A Hasher hashes rows for one driver. A value hashes alike in every process,
// encoding and integer width. The zero value is ready to use.
type Hasher struct {
	// Zero makes every hash 0, to test what collisions do.
	Zero bool

	hashes         []uint64
	words, entries []int64
}

// Hash returns the hash of each of n rows, valid until the next call.
func (h *Hasher) Hash(columns []*vector.Vector, n int) []uint64 {
	h.hashes = memory.Grow(h.hashes[:0], n)
	if h.Zero || len(columns) == 0 {
		clear(h.hashes)
		return h.hashes
	}
	for i, v := range columns {
		switch plain := !v.MayHaveNulls(); {
		case plain && v.Layout() == types.LayoutInt32:
			simd.Hash(h.hashes, vector.Values[int32](v.Dense()), i == 0)
		case plain && v.Layout() == types.LayoutInt64:
			simd.Hash(h.hashes, vector.Values[int64](v.Dense()), i == 0)
		default:
			simd.Hash(h.hashes, h.wordsOf(v), i == 0)
		}
	}
	return h.hashes
}

// wordsOf reduces each row of v to one word.
func (h *Hasher) wordsOf(v *vector.Vector) []int64 {
	h.words = memory.Grow(h.words[:0], v.Len())
	switch entries, codes := v.Dictionary(); {
	case v.Encoding() == vector.Constant && v.Len() > 0:
		reduce(h.words[:1], v)
		for filled := 1; filled < len(h.words); filled *= 2 {
			copy(h.words[filled:], h.words[:filled])
		}
	case entries != nil && entries.Len() < len(codes):
		h.entries = memory.Grow(h.entries[:0], entries.Len())
		reduce(h.entries, entries)
		for i, code := range codes {
			h.words[i] = h.entries[code]
		}
	default:
		reduce(h.words, v.Dense())
	}
	return h.words
}

// Release recycles the hasher's memory.
func (h *Hasher) Release() {
	memory.Free(h.hashes)
	memory.Free(h.words)
	memory.Free(h.entries)
	h.hashes, h.words, h.entries = nil, nil, nil
}

func reduce(words []int64, v *vector.Vector) {
	switch v.Layout() {
	case types.LayoutBool:
		widen(words, vector.Values[uint8](v))
	case types.LayoutInt32:
		widen(words, vector.Values[int32](v))
	case types.LayoutInt64:
		copy(words, vector.Values[int64](v))
	case types.LayoutFloat64:
		for i, f := range vector.Values[float64](v) {
			words[i] = types.FloatKey(f)
		}
	case types.LayoutInt128:
		for i, x := range vector.Values[types.Int128](v) {
			words[i] = wideWord(x)
		}
	case types.LayoutInterval:
		for i, d := range vector.Values[types.Duration](v) {
			words[i] = wideWord(d.Span())
		}
	case types.LayoutString:
		views := vector.Values[vector.String](v)
		for i := range views {
			if head, tail := views[i].Words(); views[i].Len() <= vector.InlineSize {
				words[i] = int64(fold(head^foldKey1, tail^foldKey2))
			} else {
				words[i] = int64(longWord(views[i].Bytes()))
			}
		}
	}
	if valid := v.Validity(); valid != nil {
		for i := range words {
			words[i] = nullWord ^ (words[i]^nullWord)&-int64(valid.Bit(i))
		}
	}
}

func widen[T uint8 | int32](words []int64, values []T) {
	words = words[:len(values)]
	for i, x := range values {
		words[i] = int64(x)
	}
}

// wideWord is the value itself if it fits in a word, so that narrow vectors agree.
func wideWord(x types.Int128) int64 {
	return int64(x.Lo ^ simd.Mix(uint64(x.Hi-int64(x.Lo)>>63)))
}

const (
	foldKey1 = 0xc2b2ae3d27d4eb4f
	foldKey2 = 0xff51afd7ed558ccd
)

func fold(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

// longWord hashes more than 8 bytes, 16 at a time; the last load overlaps.
func longWord(b []byte) uint64 {
	le := binary.LittleEndian
	state := foldKey2 + uint64(len(b))
	last := le.Uint64(b[len(b)-8:])
	beforeLast := le.Uint64(b[max(len(b)-16, 0):])
	for ; len(b) > 16; b = b[16:] {
		state = fold(le.Uint64(b)^foldKey1, le.Uint64(b[8:])^state)
	}
	return fold(beforeLast^foldKey1, last^state)
}
