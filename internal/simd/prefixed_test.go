package simd

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"unicode/utf8"
	"unsafe"
)

func TestViewPrefixed(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(10, 10))
		for range 300 {
			src := make([]byte, 0, 8<<10+r.IntN(2))
			var views []StringView
			var ends []int
			for range 1 + r.IntN(40) {
				at, length := len(src), r.IntN([]int{15, 200}[r.IntN(2)])
				src = binary.LittleEndian.AppendUint32(src, uint32(length))
				for range length {
					src = append(src, byte('a'+r.IntN(26)))
				}
				var view [16]byte
				if copy(view[:], src[at:]); length > 12 {
					binary.LittleEndian.PutUint64(view[8:], uint64(uintptr(unsafe.Pointer(&src[at+4]))))
				}
				views = append(views, StringView{binary.LittleEndian.Uint64(view[:]), binary.LittleEndian.Uint64(view[8:])})
				ends = append(ends, len(src))
			}
			rows := append(randomAscending(r, len(views)-1, r.Float64()), uint32(len(views)-1))
			got := make([]StringView, len(rows))
			short := append(make([]byte, 0, cap(src)), src[:r.IntN(len(src))]...)
			if end := ViewPrefixed(got, short, rows); end <= len(short) {
				t.Fatalf("stopped at %d of %d bytes that are cut short", end, len(short))
			}
			if end := ViewPrefixed(got, src, rows); end != ends[len(ends)-1] || !utf8.Valid(src) {
				t.Fatalf("stopped at %d of %d, leaving %q", end, len(src), src)
			}
			for i, row := range rows {
				if got[i] != views[row] {
					t.Fatalf("string %d is %x, want %x", row, got[i], views[row])
				}
			}
		}
	})
}

func TestValidUTF8(t *testing.T) {
	edges := []byte{0, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc1, 0xc2, 0xdf, 0xe0, 0xe1, 0xed, 0xef, 0xf0, 0xf1, 0xf4, 0xf5, 0xff}
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(11, 11))
		for n := range len(edges) * len(edges) * len(edges) * len(edges) {
			text := make([]byte, 64+r.IntN(40))
			at := []int{r.IntN(len(text) - 3), len(text) - 4, 0}[r.IntN(3)]
			for i := range 4 {
				text[at+i], n = edges[n%len(edges)], n/len(edges)
			}
			if ValidUTF8(text) != utf8.Valid(text) {
				t.Fatalf("% x at %d of %d: want %t", text[at:at+4], at, len(text), utf8.Valid(text))
			}
		}
	})
}
