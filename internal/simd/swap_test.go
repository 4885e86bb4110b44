package simd

import (
	"bytes"
	"slices"
	"testing"
)

func TestSwap(t *testing.T) { eachLevel(t, checkSwap) }

func checkSwap(t *testing.T) {
	for width, swap := range map[int]func(dst, src []byte){4: Swap32, 8: Swap64} {
		var src, want []byte
		for len(src) < 250 {
			got := make([]byte, len(src)+1)
			if swap(got, src); !bytes.Equal(got, append(slices.Clip(want), 0)) {
				t.Fatalf("%d bytes in words of %d: got %x", len(src), width, got)
			}
			for i := range width {
				src, want = append(src, byte(len(src)+1)), append(want, byte(len(want)+width-2*i))
			}
		}
	}
}
