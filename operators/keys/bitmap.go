package keys

import (
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A Bitmap is an exact set of integers that lie close together.
type Bitmap struct {
	// Low, a multiple of 64, is the integer of the first bit.
	Low int64
	// Words ends with an empty word, which stands for every integer out of range.
	Words []uint64
}

// SuitsBitmap reports whether n integers from low to high are best kept as a Bitmap:
// it is small enough to stay in cache, or not much larger than a hash table.
func SuitsBitmap(low, high int64, n int) bool {
	const cached, bitsPerKey, largest = 1 << 23, 256, 1 << 30
	span := uint64(high - low)
	return low <= high && span < min(max(min(cached, uint64(n)<<20), bitsPerKey*uint64(n)), largest)
}

// NewBitmap returns an empty set with room from low to high.
func NewBitmap(low, high int64) *Bitmap {
	low &^= 63
	return &Bitmap{Low: low, Words: make([]uint64, uint64(high-low)>>6+2)}
}

// Add adds the values of a flat vector of integers, which must be in range.
func (b *Bitmap) Add(v *vector.Vector) {
	if v.Layout() == types.LayoutInt32 {
		addBits(b, vector.Values[int32](v), v.Validity())
	} else {
		addBits(b, vector.Values[int64](v), v.Validity())
	}
}

func addBits[T int32 | int64](b *Bitmap, values []T, valid vector.Validity) {
	words, low := b.Words, b.Low
	for i, x := range values {
		if offset := uint64(int64(x) - low); !valid.IsNull(i) {
			words[offset>>6] |= 1 << (offset & 63)
		}
	}
}

// Select writes to rows, which has room for all of v, the rows of a flat vector of
// integers whose values are in the set, and returns them.
func (b *Bitmap) Select(v *vector.Vector, rows []uint32) []uint32 {
	if v.Layout() == types.LayoutInt32 {
		rows = selectBits(b, vector.Values[int32](v), rows, 0, 0)
	} else {
		values := vector.Values[int64](v)
		done, kept := simd.SelectMembers(rows, values, b.Low, b.Words)
		rows = selectBits(b, values, rows, done, kept)
	}
	return DropNulls(rows, rows, v)
}

// selectBits goes on from the first done values, of which n were kept.
func selectBits[T int32 | int64](b *Bitmap, values []T, rows []uint32, done, n int) []uint32 {
	words, low, last := b.Words, b.Low, uint64(len(b.Words)-1)
	rows = rows[:len(values)]
	for i, x := range values[done:] {
		offset := uint64(int64(x) - low)
		rows[n] = uint32(done + i)
		n += int(words[Clamp(offset>>6, last)] >> (offset & 63) & 1)
	}
	return rows[:n]
}

// Clamp is min(index, last) for a last below 2^63. The compiler would branch on min,
// since the result addresses a load, and that branch cannot be predicted.
func Clamp(index, last uint64) uint64 {
	beyond := uint64(int64(last-index|index) >> 63)
	return index ^ (index^last)&beyond
}
