package encoding

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// randomRuns returns at least n integers of the given width, and their encoding.
func randomRuns(r *rand.Rand, n, width int, repeats bool) (values []uint32, src []byte) {
	for len(values) < n {
		if repeats && r.IntN(2) == 0 {
			value, count := uint32(r.Uint64N(1<<width)), r.IntN(100)
			values = append(values, slices.Repeat([]uint32{value}, count)...)
			src = append(binary.AppendUvarint(src, uint64(count)<<1), binary.LittleEndian.AppendUint32(nil, value)[:(width+7)/8]...)
			continue
		}
		groups := 32 - r.IntN(32)
		packed := make([]byte, groups*width)
		for i := range 8 * groups {
			value := uint32(r.Uint64N(1 << width))
			for b := range width {
				packed[(i*width+b)/8] |= byte(value>>b&1) << ((i*width + b) % 8)
			}
			values = append(values, value)
		}
		src = append(binary.AppendUvarint(src, uint64(groups)<<1|1), packed...)
	}
	return values, src
}

func TestHybrid(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for trial := range 32 * 10 {
		width := trial % 32
		want, src := randomRuns(r, 2000, width, true)
		h := NewHybrid(src, width, 1<<width)
		for len(want) > 0 {
			n := 1 + r.IntN(min(len(want), 300))
			if err := checkStep(&h, r.IntN(4), want[:n]); err != nil {
				t.Fatalf("width %d: %v", width, err)
			}
			want = want[n:]
		}
		if err := h.Skip(1); !errors.Is(err, ErrShort) {
			t.Fatalf("reading past the end gave %v", err)
		}
	}
}

// checkStep consumes the wanted integers in one of four ways.
func checkStep(h *Hybrid, way int, want []uint32) (err error) {
	n, got := len(want), slices.Clone(want)
	switch {
	case way == 0:
		err = h.Skip(n)
	case way == 1:
		want, got = []uint32{want[n/3]}, []uint32{0}
		err = h.Pick(got, []uint32{uint32(n / 3)}, n)
	case way == 2 && h.width == 1:
		bitmap := slices.Repeat([]uint64{1<<64 - 1}, n/64+2)
		if !h.SkipOnes(n) {
			_, err = h.ReadBits(bitmap, n)
		}
		for i := range got {
			got[i] = uint32(bitmap[i/64] >> (i % 64) & 1)
		}
	default:
		clear(got)
		err = h.Read(got)
	}
	if err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("way %d gave %v, want %v", way, got, want)
	}
	return err
}

func TestHybridRefusesLargeCodes(t *testing.T) {
	for _, src := range [][]byte{{8 << 1, 5}, {1<<1 | 1, 0x05, 0, 0}} {
		all, one := NewHybrid(src, 3, 5), NewHybrid(src, 3, 5)
		for _, err := range []error{all.Read(make([]uint32, 8)), one.Pick(make([]uint32, 1), []uint32{0}, 8)} {
			if !errors.Is(err, ErrRange) {
				t.Errorf("% x gave %v", src, err)
			}
		}
	}
}

func TestFromBitPacked(t *testing.T) {
	src, rest, err := FromBitPacked([]byte{0b00000101, 0b00111001, 0b01110111, 42}, 8, 3)
	h, got := NewHybrid(src, 3, 8), make([]uint32, 8)
	if err = errors.Join(err, h.Read(got)); err != nil || !slices.Equal(got, []uint32{0, 1, 2, 3, 4, 5, 6, 7}) || len(rest) != 1 {
		t.Errorf("got %v, then %v, %v", got, rest, err)
	}
}

func BenchmarkHybrid(b *testing.B) {
	for _, width := range []int{2, 12} {
		b.Run(fmt.Sprint(width), func(b *testing.B) {
			values, src := randomRuns(rand.New(rand.NewPCG(2, 2)), 8192, width, false)
			b.SetBytes(int64(4 * len(values)))
			for b.Loop() {
				h := NewHybrid(src, width, 1<<width)
				if err := h.Read(values); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
