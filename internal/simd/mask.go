package simd

import "math/bits"

// RowsSlack is how far Rows may write past its result.
const RowsSlack = 16

// Count returns the number of marked rows.
func Count(mask []uint64) int {
	n := 0
	for _, word := range mask {
		n += bits.OnesCount64(word)
	}
	return n
}

// Rows returns the numbers of the marked rows, ascending, in dst, whose capacity
// must be at least Count(mask)+RowsSlack.
func Rows(dst []uint32, mask []uint64) []uint32 {
	count := Count(mask)
	dst = dst[:count+RowsSlack]
	if useAVX2 && count > len(mask) { // a sparser mask is quicker bit by bit
		maskRows(dst, mask, &setBitPositions)
		return dst[:count]
	}
	at := 0
	for w, word := range mask {
		for ; word != 0; word &= word - 1 {
			dst[at] = uint32(w<<6 + bits.TrailingZeros64(word))
			at++
		}
	}
	return dst[:count]
}

// setBitPositions lists the set bits of each byte.
var setBitPositions = func() (table [256][8]uint8) {
	for b := range table {
		for i, rest := 0, uint8(b); rest != 0; i, rest = i+1, rest&(rest-1) {
			table[b][i] = uint8(bits.TrailingZeros8(rest))
		}
	}
	return table
}()

// MaskFromBytes marks the flags that are not zero.
func MaskFromBytes(mask []uint64, flags []uint8) {
	n := wholeWords(len(flags))
	if n > 0 {
		maskFromBytes(mask[:n/64], flags)
	}
	for w := n / 64; w*64 < len(flags); w++ {
		var word uint64
		for i, flag := range flags[w*64 : min(w*64+64, len(flags))] {
			word |= Bit(flag != 0) << (i & 63)
		}
		mask[w] = word
	}
}

// BytesFromMask sets each flag to its row's bit.
func BytesFromMask(flags []uint8, mask []uint64) {
	n := wholeWords(len(flags))
	if n > 0 {
		bytesFromMask(mask[:n/64], flags)
	}
	for i := n; i < len(flags); i++ {
		flags[i] = uint8(mask[i>>6] >> (i & 63) & 1)
	}
}
