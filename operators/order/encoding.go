package order

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/querndb/quern/internal/types"
)

// An entry stands for a row while it is sorted. It holds one word of the row's key:
// 96 bits that compare as an unsigned number.
type entry struct {
	hi  uint64
	lo  uint32
	row uint32
}

func (e *entry) less(other *entry) bool {
	_, borrow := bits.Sub64(uint64(e.lo), uint64(other.lo), 0)
	_, borrow = bits.Sub64(e.hi, other.hi, borrow)
	return borrow != 0
}

func (e *entry) ties(other *entry) bool { return e.hi^other.hi|uint64(e.lo^other.lo) == 0 }

// An encoding spells the keys of a table as a sequence of words, such that rows
// order as their words do. Numbers take only the bits that their range needs, and
// are packed together. A later word is computed only for rows that tie so far.
type encoding []word

// A word is either some pieces of numbers, or a string. A string stands for as many
// words as it takes.
type word struct {
	pieces []piece
	free   int // bits that the pieces leave

	text *column
	key  Key
}

// A depth says which word of their keys some entries hold.
type depth struct {
	word   int
	offset int // into a string
}

// A field is an unsigned number, drawn from a column, that orders as a key or as a
// part of one.
type field struct {
	column *column
	part   fieldPart
	base   uint64 // subtracted from the value
	invert uint64 // all ones to reverse the order
}

type fieldPart uint8

const (
	lowPart  fieldPart = iota // the value, or the low half of one of 128 bits
	highPart                  // the high half
	nullPart                  // 0 for NULL, else 1
)

// A piece is the bits of a field that fall in one half of an entry.
type piece struct {
	*field
	drop, shift uint8
	mask        uint64
	inLo        bool
}

const (
	wordBits = 96
	loBits   = 32
	signBit  = 1 << 63
)

// newEncoding returns the encoding of an indexed table.
func newEncoding(t *table) encoding {
	var e encoding
	for i, key := range t.keys {
		c := &t.columns[key.Column]
		if c.layout == types.LayoutString {
			e = append(e, word{text: c, key: key})
			continue
		}
		if c.valid != nil {
			e.pack(&field{column: c, part: nullPart, invert: onesIf(!key.NullsFirst)}, 1)
		}
		low := &field{column: c, invert: onesIf(key.Descending)}
		switch s := t.spans[i]; c.layout {
		case types.LayoutBool:
			e.pack(low, 1)
		case types.LayoutInt32, types.LayoutInt64:
			low.base = uint64(s.low)
			e.pack(low, bits.Len64(uint64(max(s.high, s.low)-s.low)))
		case types.LayoutFloat64:
			low.base = signBit
			e.pack(low, 64)
		default:
			e.pack(&field{column: c, part: highPart, base: signBit, invert: low.invert}, 64)
			e.pack(low, 64)
		}
	}
	if e == nil {
		return encoding{{}}
	}
	return e
}

func onesIf(condition bool) uint64 {
	if condition {
		return math.MaxUint64
	}
	return 0
}

// pack appends the low width bits of f.
func (e *encoding) pack(f *field, width int) {
	for width > 0 {
		if len(*e) == 0 || (*e)[len(*e)-1].free == 0 {
			*e = append(*e, word{free: wordBits})
		}
		w := &(*e)[len(*e)-1]
		room, inLo := w.free, w.free <= loBits
		if !inLo {
			room -= loBits
		}
		taken := min(width, room)
		width, w.free = width-taken, w.free-taken
		w.pieces = append(w.pieces, piece{f, uint8(width), uint8(room - taken), math.MaxUint64 >> (64 - taken), inLo})
	}
}

// isLast reports whether entries that tie at d have equal keys, whatever they hold.
func (e encoding) isLast(d depth) bool { return d.word == len(e)-1 && e[d.word].text == nil }

// after returns the depth that follows d for entries that tie with tied, or false if
// their keys are equal.
func (e encoding) after(d depth, tied *entry) (depth, bool) {
	if w := &e[d.word]; w.text != nil && w.goesOn(tied) {
		return depth{d.word, d.offset + textBytes}, true
	}
	return depth{word: d.word + 1}, d.word+1 < len(e)
}

// fillBlock is how many entries are filled at once. The loads of a block are made in
// a loop of their own, so that their cache misses overlap.
const fillBlock = 512

// fill gives each entry its row's word at depth d.
func (e encoding) fill(entries []entry, d depth, scratch *fillScratch) {
	w := &e[d.word]
	for len(entries) > 0 {
		block := entries[:min(len(entries), fillBlock)]
		entries = entries[len(block):]
		if w.text != nil {
			w.fillText(block, d.offset, scratch.views[:len(block)])
		} else {
			w.fillNumbers(block, scratch.codes[:len(block)])
		}
	}
}

func (w *word) fillNumbers(block []entry, codes []uint64) {
	codes = codes[:len(block)]
	for i := range block {
		block[i].hi, block[i].lo = 0, 0
	}
	var loaded *field
	for _, p := range w.pieces {
		if p.field != loaded {
			p.load(codes, block)
			loaded = p.field
		}
		base, invert, drop, mask, shift := p.base, p.invert, p.drop%64, p.mask, p.shift%64
		if p.inLo {
			for i, code := range codes {
				block[i].lo |= uint32((code - base ^ invert) >> drop & mask << shift)
			}
			continue
		}
		for i, code := range codes {
			block[i].hi |= (code - base ^ invert) >> drop & mask << shift
		}
	}
}

// load sets codes to the field of each entry's row, before base and invert apply.
func (f *field) load(codes []uint64, block []entry) {
	c := f.column
	codes = codes[:len(block)]
	switch {
	case f.part == nullPart:
		for i := range block {
			codes[i] = validBit(c.valid, block[i].row)
		}
		return
	case c.layout == types.LayoutBool:
		loadIntegers[uint8](codes, block, c.pages)
	case c.layout == types.LayoutInt32:
		loadIntegers[int32](codes, block, c.pages)
	case c.layout == types.LayoutInt64:
		loadIntegers[int64](codes, block, c.pages)
	case c.layout == types.LayoutFloat64:
		loadIntegers[int64](codes, block, c.pages)
		for i, code := range codes {
			codes[i] = uint64(types.FloatKey(math.Float64frombits(code)))
		}
	default:
		f.loadHalves(codes, block)
	}
	if c.valid != nil {
		for i := range block {
			codes[i] &= -validBit(c.valid, block[i].row)
		}
	}
}

func loadIntegers[T uint8 | int32 | int64](codes []uint64, block []entry, pages []unsafe.Pointer) {
	codes = codes[:len(block)]
	for i := range block {
		codes[i] = uint64(*valueAt[T](pages, block[i].row))
	}
}

func (f *field) loadHalves(codes []uint64, block []entry) {
	for i := range block {
		wide := *valueAt[types.Int128](f.column.pages, block[i].row)
		if f.column.layout == types.LayoutInterval {
			wide = valueAt[types.Duration](f.column.pages, block[i].row).Span()
		}
		if codes[i] = wide.Lo; f.part == highPart {
			codes[i] = uint64(wide.Hi)
		}
	}
}
