package simd

import (
	"encoding/binary"
	"unicode/utf8"
	"unsafe"
)

// The functions here that walk over strings take each to follow its length, as four
// little-endian bytes. They return where they stopped, which is past the end of src
// if it is too short. src must be on the heap, with 16 bytes of capacity to spare.
//
// They overwrite each length with zeros. What they passed is then valid UTF-8
// exactly when every string in it is, which one call of ValidUTF8 can check.

// viewMasks[n] keeps the length and n bytes of a view. The last serves every long string.
var viewMasks = func() (masks [14]StringView) {
	for n := range 13 {
		masks[n] = StringView{1<<(32+8*n) - 1, 1<<(8*max(n-4, 0)) - 1}
	}
	masks[13][0] = ^uint64(0)
	return masks
}()

// ViewPrefixed sets dst[i] to a view of the string numbered rows[i], for ascending
// rows, and stops after the last of them.
func ViewPrefixed(dst []StringView, src []byte, rows []uint32) (end int) {
	dst, _ = dst[:len(rows)], src[:len(src)+16]
	if useAVX2 && len(rows) > 0 {
		return viewPrefixed(dst, src, rows, &viewMasks)
	}
	// Every string is viewed, and kept only by moving on: a branch would be mispredicted.
	for i, row := 0, uint32(0); i < len(rows); row++ {
		if end+4 > len(src) {
			return len(src) + 1
		}
		at := (*[16]byte)(src[end : end+16])
		length := binary.LittleEndian.Uint32(at[:])
		mask, long := &viewMasks[min(length, 13)], uint64((12-int64(length))>>63)
		dst[i] = StringView{
			binary.LittleEndian.Uint64(at[:]) & mask[0],
			binary.LittleEndian.Uint64(at[8:])&mask[1] | uint64(uintptr(unsafe.Pointer(&at[4])))&long,
		}
		binary.LittleEndian.PutUint32(at[:], 0)
		end += 4 + int(length)
		i += int((rows[i] - row - 1) >> 31)
	}
	return end
}

// SkipPrefixed passes over n strings, starting at from.
func SkipPrefixed(src []byte, from, n int) (end int) {
	for end = from; n > 0; n-- {
		if end+4 > len(src) {
			return len(src) + 1
		}
		at := src[end : end+4]
		end += 4 + int(binary.LittleEndian.Uint32(at))
		binary.LittleEndian.PutUint32(at, 0)
	}
	return end
}

// utf8Faults finds what is wrong with a pair of bytes, after Keiser and Lemire,
// "Validating UTF-8 in less than one instruction per byte". It has a table for each of
// three nibbles: the first byte's high and low, and the second's high. A bit that
// is set in all three is a fault.
var utf8Faults = func() (tables [3][16]uint8) {
	const every, ascii, continuation, lead = 0xffff, 0x00ff, 0x0f00, 0xf000
	for fault, nibbles := range [8][3]uint16{
		{lead, every, ascii | lead},         // cut short
		{ascii, every, continuation},        // never started
		{1 << 0xc, 0x0003, continuation},    // needlessly two bytes
		{1 << 0xe, 0x0001, 0x0300},          // needlessly three
		{1 << 0xe, 1 << 0xd, 0x0c00},        // a surrogate
		{1 << 0xf, 0xffe1, 0x0100},          // needlessly four, or too large
		{1 << 0xf, 0xfff0, 0x0e00},          // too large
		{continuation, every, continuation}, // right only after a lead of three or four
	} {
		for table, set := range nibbles {
			for nibble := range 16 {
				tables[table][nibble] |= uint8(set >> nibble & 1 << fault)
			}
		}
	}
	return tables
}()

// ValidUTF8 is utf8.Valid.
func ValidUTF8(b []byte) bool {
	const block, before = 32, 3
	if !useAVX2 || len(b) < 2*block {
		return utf8.Valid(b)
	}
	var first, last [before + block]byte
	whole := len(b) &^ (block - 1)
	copy(first[before:], b)
	copy(last[:], b[whole-before:])
	return validUTF8(&first[before], block, &utf8Faults) && validUTF8(&b[block], whole-block, &utf8Faults) &&
		validUTF8(&last[before], block, &utf8Faults)
}
