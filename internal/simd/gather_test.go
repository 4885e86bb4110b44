package simd

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestGatherNear(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(12, 12))
		for trial := range 1000 {
			src := make([]int64, 1+r.IntN([]int{70, 900}[trial%2]))
			for i := range src {
				src[i] = r.Int64()
			}
			rows := randomBelow(r, 160, uint64(len(src)+trial%3/2))
			if trial%4 == 1 {
				rows = randomAscending(r, len(src), 0.4+r.Float64())
			}
			dst := make([]int64, len(rows))
			done := GatherNear(dst, src, rows)
			for i, row := range rows[:done] {
				if dst[i] != src[row] {
					t.Fatalf("row %d of %d is %d, want %d", row, len(src), dst[i], src[row])
				}
			}
			if useAVX512 && len(src) <= 64 && len(rows) == 160 && trial%3 != 2 && done != len(rows) {
				t.Fatalf("stopped after %d rows of a dictionary of %d", done, len(src))
			}
		}
	})
}

func TestSelectMembers(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(13, 13))
		for trial := range 500 {
			set, low := make([]uint64, 1+r.IntN(60)), r.Int64N(1<<40)-1<<39
			for i := range set[1:] {
				set[i] = r.Uint64()
			}
			values := make([]int64, r.IntN(400))
			for i := range values {
				values[i] = low + r.Int64N(int64(70*len(set))) - 50 + int64(r.IntN(20)/19)<<32
			}
			if trial%2 == 0 {
				slices.Sort(values)
			}
			rows := make([]uint32, len(values))
			done, kept := SelectMembers(rows, values, low, set)
			var want []uint32
			for i, value := range values[:done] {
				if bit := uint64(value - low); bit/64 < uint64(len(set)) && set[bit/64]>>(bit%64)&1 == 1 {
					want = append(want, uint32(i))
				}
			}
			if !slices.Equal(rows[:kept], want) {
				t.Fatalf("got %v, want %v", rows[:kept], want)
			}
		}
	})
}
