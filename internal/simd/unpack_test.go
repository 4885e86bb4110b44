package simd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func packBits(values []uint32, bit, width, padding int) []byte {
	packed := make([]byte, (bit+len(values)*width+7)/8+padding)
	for i := range packed {
		packed[i] = 0xff
	}
	for _, value := range values {
		for b := range width {
			packed[bit>>3] &^= byte(^value>>b&1) << (bit & 7)
			bit++
		}
	}
	return packed
}

func randomBelow(r *rand.Rand, n int, limit uint64) []uint32 {
	values := make([]uint32, n)
	for i := range values {
		values[i] = uint32(r.Uint64N(limit))
	}
	return values
}

func randomAscending(r *rand.Rand, n int, share float64) (rows []uint32) {
	for i := range n {
		if r.Float64() < share {
			rows = append(rows, uint32(i))
		}
	}
	return rows
}

func TestUnpack(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 1))
		for trial := range 33 * 60 {
			width, bit := trial%33, r.IntN(20)*r.IntN(2)
			want := randomBelow(r, 1+r.IntN(300), 1<<width)
			src, largest := packBits(want, bit, width, r.IntN(2)*80), slices.Max(want)
			got := make([]uint32, len(want)+1)
			if !Unpack(got[:len(want)], src, bit, width, largest) || !slices.Equal(got, append(want, 0)) {
				t.Fatalf("width %d from bit %d: got %v, want %v", width, bit, got, want)
			}
			if largest > 0 && Unpack(got[:len(want)], src, bit, width, largest-1) {
				t.Fatalf("width %d: missed that %d is above the limit", width, largest)
			}
		}
	})
}

func TestPick(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(2, 2))
		for range 500 {
			src := randomBelow(r, r.IntN(700), math.MaxUint32)
			rows := randomAscending(r, len(src), r.Float64())
			got := slices.Clone(rows)
			Pick(got, src, got)
			for i, row := range rows {
				if got[i] != src[row] {
					t.Fatalf("row %d is %d, want %d", row, got[i], src[row])
				}
			}
		}
	})
}

func TestKeepCodes(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(3, 3))
		for trial := range 500 {
			set := randomBelow(r, MinCodeSet+trial%2*r.IntN(300), math.MaxUint32)
			rows := randomAscending(r, r.IntN(500), 0.5)
			codes := randomBelow(r, len(rows), uint64(32*len(set)))
			var want []uint32
			for i, code := range codes {
				if set[code/32]&(1<<(code%32)) != 0 {
					want = append(want, rows[i])
				}
			}
			if got := KeepCodes(rows, rows, codes, set); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

func TestSpread(t *testing.T) {
	eachLevel(t, checkSpread[uint8])
	eachLevel(t, checkSpread[uint32])
	eachLevel(t, checkSpread[uint64])
}

func checkSpread[T uint8 | uint32 | uint64](t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 300 {
		want := slices.Repeat([]T{7}, r.IntN(300))
		valid := make([]uint64, (len(want)+63)/64)
		var src []T
		for _, row := range randomAscending(r, len(want), r.Float64()) {
			valid[row/64] |= 1 << (row % 64)
			want[row] = T(r.Uint64())
			src = append(src, want[row])
		}
		got := make([]T, len(want))
		if Spread(got, src, valid, 7); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func BenchmarkUnpack(b *testing.B) {
	codes := randomBelow(rand.New(rand.NewPCG(5, 5)), 2048, 1<<12)
	src := packBits(codes, 0, 12, 64)
	for b.Loop() {
		Unpack(codes, src, 0, 12, 1<<12)
	}
}

func BenchmarkPick(b *testing.B) {
	for _, share := range []float64{0.05, 0.4, 0.98} {
		b.Run(fmt.Sprint(share), func(b *testing.B) {
			src := make([]uint32, int(2048/share))
			rows := randomAscending(rand.New(rand.NewPCG(6, 6)), len(src), share)
			dst := make([]uint32, len(rows))
			for b.Loop() {
				Pick(dst, src, rows)
			}
		})
	}
}

func BenchmarkKeepCodes(b *testing.B) {
	for _, words := range []int{MinCodeSet, 1000} {
		b.Run(fmt.Sprint(words), func(b *testing.B) {
			r := rand.New(rand.NewPCG(7, 7))
			set, codes := randomBelow(r, words, math.MaxUint32), randomBelow(r, 2048, uint64(32*words))
			dst := make([]uint32, len(codes))
			for b.Loop() {
				KeepCodes(dst, codes, codes, set)
			}
		})
	}
}
