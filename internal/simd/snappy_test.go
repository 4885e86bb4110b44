package simd

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/snappy"
)

// randomElements returns valid Snappy elements and what they stand for.
func randomElements(r *rand.Rand, size int) (src, plain []byte) {
	longest, farthest := []int{4, 16, 32, 64}[r.IntN(4)], []int{8, 70, 3000, 1 << 17}[r.IntN(4)]
	for len(plain) < size {
		length := 1 + r.IntN(longest)
		if len(plain) == 0 || r.IntN(3) == 0 {
			if length += r.IntN(50) / 49 * r.IntN(400); length > 60 {
				src = binary.LittleEndian.AppendUint16(append(src, 61<<2), uint16(length-1))
			} else {
				src = append(src, byte(length-1)<<2)
			}
			for range length {
				plain = append(plain, byte(r.Uint32()))
			}
			src = append(src, plain[len(plain)-length:]...)
			continue
		}
		offset := 1 + r.IntN(min(len(plain), farthest))
		switch {
		case offset > 0xffff:
			src = binary.LittleEndian.AppendUint32(append(src, byte(length-1)<<2|3), uint32(offset))
		case offset < 2048 && length >= 4 && length < 12:
			src = append(src, byte(offset>>8)<<5|byte(length-4)<<2|1, byte(offset))
		default:
			src = binary.LittleEndian.AppendUint16(append(src, byte(length-1)<<2|2), uint16(offset))
		}
		for range length {
			plain = append(plain, plain[len(plain)-offset])
		}
	}
	return src, plain
}

// checkUnsnappy compares with a library's decoder, and watches the bytes around dst.
func checkUnsnappy(t *testing.T, src []byte, size int) {
	t.Helper()
	const margin = 128
	want, err := snappy.DecodeStrict(nil, append(binary.AppendUvarint(nil, uint64(size)), src...))
	room := make([]byte, margin+size+margin)
	dst := room[margin : margin+size]
	if ok := Unsnappy(dst, src); ok != (err == nil) || ok && !bytes.Equal(dst, want) {
		t.Fatalf("decoding %d bytes into %d gave %t or other bytes; the library's error is %v", len(src), size, ok, err)
	}
	if clear(dst); bytes.Count(room, []byte{0}) != len(room) {
		t.Fatal("wrote outside dst")
	}
}

func TestUnsnappy(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(8, 8))
		for trial := range 400 {
			src, plain := randomElements(r, 1+r.IntN([]int{300, 3000, 3000, 3000, 150000}[trial%5]))
			checkUnsnappy(t, src, len(plain))
			checkUnsnappy(t, src, r.IntN(len(plain)))
			checkUnsnappy(t, src[:r.IntN(len(src))], len(plain))
			for range 5 {
				damaged := bytes.Clone(src)
				damaged[r.IntN(len(src))] = byte(r.IntN(2) * r.IntN(256))
				checkUnsnappy(t, damaged, len(plain))
			}
		}
	})
}

func FuzzUnsnappy(f *testing.F) {
	for seed := range uint64(12) {
		src, plain := randomElements(rand.New(rand.NewPCG(seed, 9)), 2000)
		f.Add(src, uint16(len(plain)))
	}
	f.Fuzz(func(t *testing.T, src []byte, size uint16) { checkUnsnappy(t, src, int(size)) })
}
