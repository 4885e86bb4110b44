package exchange

import (
	"github.com/zeebo/xxh3"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// The partition hash is a stored format, described in docs/protocols.md: it may
// never change. Each key becomes a word that depends only on its logical value, and
// the words are folded into the row's hash in order.
const (
	foldOffset = 0x517565726e487368 // keeps the hash apart from those of hash tables
	nullWord   = 0x9e3779b97f4a7c15
)

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// integerWord is the low half of x if that is all of it, since mix(0) is 0.
func integerWord(x types.Int128) uint64 { return x.Lo ^ mix(uint64(x.Hi^int64(x.Lo)>>63)) }

// Partition returns which of n partitions holds the rows with the given hash.
func Partition(hash uint64, n int) int { return int((hash >> 32) * uint64(n) >> 32) }

// A Hasher computes partition hashes. The zero value is ready to use.
type Hasher struct {
	hashes, words []uint64
}

// Hash lends the hash of each row of keys. Rows whose keys are equal, or NULL in the
// same places, have equal hashes whatever the width or encoding of the vectors.
func (h *Hasher) Hash(keys []*vector.Vector, rows int) []uint64 {
	h.hashes, h.words = memory.Grow(h.hashes[:0], rows), memory.Grow(h.words[:0], rows)
	hashes := h.hashes
	clear(hashes)
	for _, key := range keys {
		keyWords(h.words, key.Dense())
		for i, word := range h.words[:len(hashes)] {
			hashes[i] = mix(hashes[i] + foldOffset + word)
		}
	}
	return hashes
}

// keyWords writes the word of each row of a flat vector.
func keyWords(words []uint64, v *vector.Vector) {
	switch v.Layout() {
	case types.LayoutBool:
		widen(words, vector.Values[uint8](v))
	case types.LayoutInt32:
		widen(words, vector.Values[int32](v))
	case types.LayoutInt64:
		copy(words, memory.Cast[uint64](v.Raw()))
	case types.LayoutFloat64:
		for i, x := range vector.Values[float64](v) {
			words[i] = uint64(types.FloatKey(x))
		}
	case types.LayoutInt128:
		for i, x := range vector.Values[types.Int128](v) {
			words[i] = integerWord(x)
		}
	case types.LayoutInterval:
		for i, x := range vector.Values[types.Duration](v) {
			words[i] = integerWord(x.Span())
		}
	case types.LayoutString:
		values := vector.Values[vector.String](v)
		for i := range values {
			words[i] = xxh3.Hash(values[i].Bytes())
		}
	}
	if valid := v.Validity(); valid != nil {
		for i := range words {
			if valid.Bit(i) == 0 {
				words[i] = nullWord
			}
		}
	}
}

func widen[T uint8 | int32](words []uint64, values []T) {
	for i, x := range values {
		words[i] = uint64(x)
	}
}
