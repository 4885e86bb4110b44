package dynamic

import (
	"math"
	"math/bits"
	"slices"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/keys"
)

// A KeySet is a format.KeyFilter for the values of a join's build key. It is an exact
// bitmap, a Bloom filter, or failing those only a range.
type KeySet struct {
	// low and high bound the keys. For keys that are not integers they only say whether
	// there are any: low is above high if there are none.
	low, high int64
	bitmap    *keys.Bitmap
	bloom     []uint64 // a power of two of words, each key setting 4 bits of one
	// listed has every key in order, if they are a few integers. It lets a scan skip the pages
	// between keys that are far apart.
	listed []int64
}

const (
	bloomBitsPerKey = 12
	maxBloomWords   = 1 << 21
	maxListed       = 8 << 10
)

// Everything returns the set that holds every key but NULL.
func Everything() *KeySet { return &KeySet{low: math.MinInt64, high: math.MaxInt64} }

// NewKeySet returns the set of the values of a flat vector, which may be shared. It
// will be united with parts-1 others of about its size. bitmap, if not nil, already
// holds the values.
func NewKeySet(values *vector.Vector, parts int, bitmap *keys.Bitmap) *KeySet {
	s, n := Everything(), values.Len()
	if keys.IsInteger(values.Type()) {
		if s.low, s.high = keys.Bounds(values); n <= maxListed {
			s.listed = inOrder(values)
		}
	} else if values.Validity().CountNulls(n) == n {
		s.low, s.high = s.high, s.low
	}
	switch words := 1 << bits.Len(uint(n*parts*bloomBitsPerKey/64)); {
	case s.isEmpty():
	case bitmap != nil:
		s.bitmap = bitmap
	case keys.SuitsBitmap(s.low, s.high, n*parts):
		s.bitmap = keys.NewBitmap(s.low, s.high)
		s.bitmap.Add(values)
	case words <= maxBloomWords:
		s.bloom = make([]uint64, words)
		eachHash(values, func(hashes []uint64, _ int) {
			for _, h := range hashes {
				s.bloom[h&uint64(words-1)] |= bloomBits(h)
			}
		})
	}
	return s
}

func inOrder(values *vector.Vector) (listed []int64) {
	for row := range values.Len() {
		if value := values.Peek(row); !value.IsNull() {
			listed = append(listed, value.Int())
		}
	}
	slices.Sort(listed)
	return slices.Compact(listed)
}

func eachHash(v *vector.Vector, visit func(hashes []uint64, first int)) {
	var hasher keys.Hasher
	defer hasher.Release()
	slice := []*vector.Vector{vector.New(v.Type())}
	defer slice[0].Release()
	for from := 0; from < v.Len(); from += vector.MaxRows {
		n := min(v.Len()-from, vector.MaxRows)
		slice[0].Slice(v, from, n)
		visit(hasher.Hash(slice, n), from)
	}
}

func bloomBits(h uint64) uint64 {
	return 1<<(h>>58) | 1<<(h>>52&63) | 1<<(h>>46&63) | 1<<(h>>40&63)
}

func (s *KeySet) isEmpty() bool { return s.low > s.high }

func (s *KeySet) isUnbounded() bool { return s.low == math.MinInt64 && s.high == math.MaxInt64 }

// MayMatch implements format.KeyFilter.
func (s *KeySet) MayMatch(low, high types.Value) bool {
	if s.listed != nil {
		i, _ := slices.BinarySearch(s.listed, low.Int())
		return i < len(s.listed) && s.listed[i] <= high.Int()
	}
	if s.isUnbounded() {
		return true
	}
	from, to := max(s.low, low.Int()), min(s.high, high.Int())
	if from > to || s.bitmap == nil {
		return from <= to
	}
	words := s.bitmap.Words[uint64(from-s.bitmap.Low)>>6 : uint64(to-s.bitmap.Low)>>6+1]
	return slices.ContainsFunc(words, func(word uint64) bool { return word != 0 })
}

// KeepsNulls implements format.KeyFilter.
func (s *KeySet) KeepsNulls() bool { return false }

// Select implements format.KeyFilter.
func (s *KeySet) Select(v *vector.Vector, rows []uint32) []uint32 {
	n := 0
	switch {
	case s.isEmpty():
		return rows[:0]
	case s.bitmap != nil:
		return s.bitmap.Select(v.Dense(), rows)
	case s.bloom != nil:
		eachHash(v, func(hashes []uint64, first int) { n += selectBloom(s.bloom, hashes, first, rows[n:]) })
	case s.isUnbounded():
		for ; n < v.Len(); n++ {
			rows[n] = uint32(n)
		}
	case v.Layout() == types.LayoutInt32:
		n = selectRange(s, vector.Values[int32](v.Dense()), rows)
	default:
		n = selectRange(s, vector.Values[int64](v.Dense()), rows)
	}
	return keys.DropNulls(rows, rows[:n], v)
}

func selectBloom(bloom, hashes []uint64, first int, rows []uint32) (n int) {
	mask := uint64(len(bloom) - 1)
	for i, h := range hashes {
		missing := bloomBits(h) &^ bloom[h&mask]
		rows[n] = uint32(first + i)
		n += int((missing|-missing)>>63 ^ 1)
	}
	return n
}

func selectRange[T int32 | int64](s *KeySet, values []T, rows []uint32) (n int) {
	for i, x := range values {
		rows[n] = uint32(i)
		if uint64(int64(x)-s.low) <= uint64(s.high-s.low) {
			n++
		}
	}
	return n
}

// Unite returns a set that holds the keys of every part.
func Unite(parts []*KeySet) *KeySet {
	parts = slices.DeleteFunc(slices.Clone(parts), (*KeySet).isEmpty)
	whole := &KeySet{low: math.MaxInt64, high: math.MinInt64}
	bitmapWords, bloomWords, summarized := 0, 0, true
	for _, part := range parts {
		whole.low, whole.high = min(whole.low, part.low), max(whole.high, part.high)
		bloomWords = max(bloomWords, len(part.bloom))
		if part.bitmap != nil {
			bitmapWords += len(part.bitmap.Words)
		} else if part.bloom == nil {
			summarized = false
		}
	}
	if !slices.ContainsFunc(parts, func(part *KeySet) bool { return part.listed == nil }) {
		for _, part := range parts {
			whole.listed = append(whole.listed, part.listed...)
		}
		slices.Sort(whole.listed)
	}
	switch {
	case len(parts) == 0 || !summarized:
	case bloomWords == 0 && keys.SuitsBitmap(whole.low, whole.high, bitmapWords):
		whole.bitmap = keys.NewBitmap(whole.low, whole.high)
		for _, part := range parts {
			into := whole.bitmap.Words[uint64(part.bitmap.Low-whole.bitmap.Low)>>6:]
			for i, word := range part.bitmap.Words {
				into[i] |= word
			}
		}
	case bitmapWords == 0:
		whole.bloom = make([]uint64, bloomWords)
		for _, part := range parts {
			for i := range whole.bloom { // a key's word in the smaller filter is its low bits
				whole.bloom[i] |= part.bloom[i&(len(part.bloom)-1)]
			}
		}
	}
	return whole
}
