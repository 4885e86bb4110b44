package parquet

import (
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// goldenRatio spreads a key over the high bits of its product.
const goldenRatio = 0x9e3779b97f4a7c15

// A dictionaryBuilder numbers the distinct values of a chunk, in the order that they come.
type dictionaryBuilder struct {
	entries *vector.Vector
	codes   []uint32

	// slots is a hash table of codes plus one, and firsts has the first row of each code.
	slots, firsts []uint32
	inPage        *vector.Vector
}

func (d *dictionaryBuilder) size() int64 { return 4 * int64(cap(d.codes)+cap(d.slots)+cap(d.firsts)) }

// release frees the last chunk's entries.
func (d *dictionaryBuilder) release() {
	d.entries.Release()
	d.inPage.Release()
}

// build sets the entries and codes of a flat vector with no NULL, unless it has more than
// most distinct values or they take more than room bytes.
func (d *dictionaryBuilder) build(v *vector.Vector, most, room int) (ok bool) {
	d.entries, d.inPage = vector.New(v.Type()), vector.New(v.Type())
	if most = min(most, room/8); most == 0 {
		return false
	}
	clear(scratch(&d.slots, 2<<bits.Len(uint(most))))
	d.firsts = scratch(&d.firsts, most)[:0]
	scratch(&d.codes, v.Len())
	switch v.Layout() {
	case types.LayoutInt32:
		ok = numberWords(d, memory.Cast[uint32](v.Raw()), most)
	case types.LayoutInt64, types.LayoutFloat64:
		ok = numberWords(d, memory.Cast[uint64](v.Raw()), most)
	case types.LayoutString:
		ok = d.numberStrings(vector.Values[vector.String](v), most, room)
	default:
	}
	if ok {
		d.entries.Gather(v, d.firsts)
	}
	return ok
}

func numberWords[T uint32 | uint64](d *dictionaryBuilder, values []T, most int) bool {
	slots, codes := d.slots, d.codes[:len(values)]
	mask, shift := uint64(len(slots)-1), bits.LeadingZeros64(uint64(len(slots)-1))
	keys := memory.Alloc[T](most + 1) // by slot value
	defer memory.Free(keys)
	for row, x := range values {
		at := uint64(x) * goldenRatio >> (shift & 63)
		for slots[at] != 0 && keys[slots[at]] != x {
			at = (at + 1) & mask
		}
		if slots[at] == 0 {
			if len(d.firsts) == most {
				return false
			}
			d.firsts = append(d.firsts, uint32(row))
			slots[at], keys[len(d.firsts)] = uint32(len(d.firsts)), x
		}
		codes[row] = slots[at] - 1
	}
	return true
}

func (d *dictionaryBuilder) numberStrings(views []vector.String, most, room int) bool {
	slots, codes := d.slots, d.codes[:len(views)]
	mask, shift := uint64(len(slots)-1), bits.LeadingZeros64(uint64(len(slots)-1))
	for row := range views {
		s := &views[row]
		head, tail := s.Words()
		if s.Len() > vector.InlineSize {
			tail = xxh3.Hash(s.Bytes())
		}
		high, low := bits.Mul64(head^goldenRatio, tail^goldenRatio>>1)
		at := (high ^ low) * goldenRatio >> (shift & 63)
		for slots[at] != 0 && !s.Equal(&views[d.firsts[slots[at]-1]]) {
			at = (at + 1) & mask
		}
		if slots[at] == 0 {
			if room -= 4 + s.Len(); room < 0 || len(d.firsts) == most {
				return false
			}
			d.firsts = append(d.firsts, uint32(row))
			slots[at] = uint32(len(d.firsts))
		}
		codes[row] = slots[at] - 1
	}
	return true
}

// used lends the entries that some codes stand for, once build is done with its table.
func (d *dictionaryBuilder) used(codes []uint32) *vector.Vector {
	seen := d.slots[:d.entries.Len()]
	clear(seen)
	for _, code := range codes {
		seen[code] = 1
	}
	n := 0
	for code, mark := range seen {
		seen[n] = uint32(code)
		n += int(mark)
	}
	d.inPage.Gather(d.entries, seen[:n])
	return d.inPage
}
