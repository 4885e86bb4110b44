package simd

// A mask has one bit for each row, least significant first. Kernels that write
// one fill (n+63)/64 words, and leave the bits past the last row zero.

// wholeWords returns how many of n rows assembly takes: those that fill words of a mask.
func wholeWords(n int) int {
	if !useAVX2 {
		return 0
	}
	return n &^ 63
}

// Bit returns 1 for true and 0 for false, without a branch.
func Bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// Between32 marks the values from lo to hi, both included. lo must not exceed hi.
func Between32(mask []uint64, values []int32, lo, hi int32) {
	n := wholeWords(len(values))
	if n > 0 {
		between32(mask[:n/64], values, lo, hi-lo)
	}
	betweenGo(mask[n/64:], values[n:], int64(lo), int64(hi))
}

// Between64 is Between32 for int64.
func Between64(mask []uint64, values []int64, lo, hi int64) {
	n := wholeWords(len(values))
	if n > 0 {
		between64(mask[:n/64], values, lo, hi-lo)
	}
	betweenGo(mask[n/64:], values[n:], lo, hi)
}

func betweenGo[T int32 | int64](mask []uint64, values []T, lo, hi int64) {
	for w := 0; w*64 < len(values); w++ {
		var word uint64
		for i, x := range values[w*64 : min(w*64+64, len(values))] {
			word |= Bit(uint64(int64(x)-lo) <= uint64(hi-lo)) << (i & 63)
		}
		mask[w] = word
	}
}

// Compare32 marks the rows where a < b, or where a == b if equal is set.
func Compare32(mask []uint64, a, b []int32, equal bool) {
	n := wholeWords(len(a))
	if n > 0 {
		compare32(mask[:n/64], a, b[:n], equal)
	}
	compareGo(mask[n/64:], a[n:], b[n:], equal)
}

// Compare64 is Compare32 for int64.
func Compare64(mask []uint64, a, b []int64, equal bool) {
	n := wholeWords(len(a))
	if n > 0 {
		compare64(mask[:n/64], a, b[:n], equal)
	}
	compareGo(mask[n/64:], a[n:], b[n:], equal)
}

func compareGo[T int32 | int64](mask []uint64, a, b []T, equal bool) {
	for w := 0; w*64 < len(a); w++ {
		var word uint64
		left := a[w*64 : min(w*64+64, len(a))]
		right := b[w*64:][:len(left)]
		if equal {
			for i, x := range left {
				word |= Bit(x == right[i]) << (i & 63)
			}
		} else {
			for i, x := range left {
				word |= Bit(x < right[i]) << (i & 63)
			}
		}
		mask[w] = word
	}
}

// Lookup marks each row for which bit code-base of table is set. A code outside
// the table, which has from 1 to 2^26 words, reads its last bit.
func Lookup(mask []uint64, codes []uint32, base uint32, table []uint64) {
	n, last := wholeWords(len(codes)), uint32(len(table)*64-1)
	if n > 0 {
		lookupBits(mask[:n/64], codes, &table[0], base, last)
	}
	for w := n / 64; w*64 < len(codes); w++ {
		var word uint64
		for i, code := range codes[w*64 : min(w*64+64, len(codes))] {
			at := min(code-base, last)
			word |= table[at>>6] >> (at & 63) & 1 << (i & 63)
		}
		mask[w] = word
	}
}

// A StringView is a 4-byte length, then up to 12 bytes of text, or else its first
// four bytes and its address.
type StringView [2]uint64

// MatchViews marks the views that equal want in the bits that are set in care.
func MatchViews(mask []uint64, views []StringView, want, care StringView) {
	n := wholeWords(len(views))
	if n > 0 {
		matchViews(mask[:n/64], views, &want, &care)
	}
	for w := n / 64; w*64 < len(views); w++ {
		var word uint64
		for i, v := range views[w*64 : min(w*64+64, len(views))] {
			word |= Bit((v[0]^want[0])&care[0]|(v[1]^want[1])&care[1] == 0) << (i & 63)
		}
		mask[w] = word
	}
}

// CountCharacters sets each count to the number of bytes in a string that do not
// continue a character of UTF-8. Without AVX-512 it does nothing, and returns false.
func CountCharacters(counts []int32, views []StringView) bool {
	if !useAVX512 || len(counts) == 0 {
		return false
	}
	countCharacters(counts, views[:len(counts)])
	return true
}

// MayContain marks every string that contains needle, which is not empty, and
// some that do not. Assembly marks few of those: it looks for the needle's first,
// middle and last bytes at once. The twin rules out only strings that are too short.
func MayContain(mask []uint64, views []StringView, needle string) {
	mask = mask[:(len(views)+63)/64]
	clear(mask)
	if last := len(needle) - 1; useAVX2 && len(views) > 0 {
		mayContain(mask, views, last, needle[0], needle[last/2], needle[last])
		return
	}
	for i, v := range views {
		mask[i>>6] |= Bit(int(uint32(v[0])) >= len(needle)) << (i & 63)
	}
}
