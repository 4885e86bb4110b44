package simd

import "encoding/binary"

// Unpack fills dst with the integers of width bits, up to 32, that lie in src from
// the given bit on, least significant bit first. It reports whether none is above
// limit. It is fastest when src goes on for 64 bytes after them.
func Unpack(dst []uint32, src []byte, bit, width int, limit uint32) bool {
	done, ok := unpackVector(dst, src[bit>>3:], bit&7, width, limit)
	if done == len(dst) {
		return ok
	}
	return unpackGo(dst[done:], src, bit+done*width, width) <= limit && ok
}

func unpackGo(dst []uint32, src []byte, bit, width int) (largest uint32) {
	for i := range dst {
		dst[i] = UnpackOne(src, bit+i*width, width)
		largest = max(largest, dst[i])
	}
	return largest
}

// UnpackOne is Unpack for a single integer.
func UnpackOne(src []byte, bit, width int) uint32 {
	var word uint64
	if src = src[bit>>3:]; len(src) >= 8 {
		word = binary.LittleEndian.Uint64(src)
	} else {
		for i, b := range src {
			word |= uint64(b) << (8 * i & 63)
		}
	}
	return uint32(word >> (bit & 7) & (1<<(width&63) - 1))
}

// Pick sets dst[i] to src[rows[i]], for rows in ascending order. dst may be rows.
func Pick(dst, src, rows []uint32) {
	if len(rows) == 0 {
		return
	}
	dst, _ = dst[:len(rows)], src[rows[len(rows)-1]]
	for i := pickVector(dst, src, rows); i < len(rows); i++ {
		dst[i] = src[rows[i]]
	}
}

// MinCodeSet is the fewest words in a set of codes.
const MinCodeSet = 128

// KeepCodes copies to dst each rows[i] for which bit codes[i] of set is 1, and
// returns them. dst has room for all of rows, and may be rows. The caller sees to it
// that set covers every code, and has at least MinCodeSet words.
func KeepCodes(dst, rows, codes, set []uint32) []uint32 {
	dst, codes, _ = dst[:len(rows)], codes[:len(rows)], set[MinCodeSet-1]
	i, kept := keepCodesVector(dst, rows, codes, set)
	for ; i < len(rows); i++ {
		dst[kept] = rows[i]
		kept += int(set[codes[i]>>5] >> (codes[i] & 31) & 1)
	}
	return dst[:kept]
}

// Spread copies the values of src, in order, to the places in dst whose bit in
// valid is 1, and puts filler in the others. src has exactly that many values.
func Spread[T comparable](dst, src []T, valid []uint64, filler T) {
	i, next := spreadVector(dst, src, valid, filler)
	for ; i < len(dst) && next < len(src); i++ {
		bit := valid[i>>6] >> (i & 63) & 1
		value := src[next]
		if bit == 0 {
			value = filler
		}
		dst[i] = value
		next += int(bit)
	}
	for ; i < len(dst); i++ {
		dst[i] = filler
	}
}
