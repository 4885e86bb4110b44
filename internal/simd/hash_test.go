package simd

import (
	"math/rand/v2"
	"testing"
)

func TestHashFoldsEachColumn(t *testing.T) {
	eachLevel(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		for n := range 40 {
			narrow, wide, hashes := make([]int32, n), make([]int64, n), make([]uint64, n)
			for i := range n {
				narrow[i], wide[i], hashes[i] = int32(random.Uint32()), int64(random.Uint64()), random.Uint64()
			}
			Hash(hashes, narrow, true)
			Hash(hashes, wide, false)
			for i, got := range hashes {
				if want := Mix(Mix(HashSeed^uint64(int64(narrow[i]))) ^ uint64(wide[i])); got != want {
					t.Fatalf("row %d of %d: got %x, want %x", i, n, got, want)
				}
			}
		}
	})
}

func BenchmarkHash(b *testing.B) {
	values, hashes := make([]int64, 2048), make([]uint64, 2048)
	b.SetBytes(8 * 2048)
	for b.Loop() {
		Hash(hashes, values, true)
	}
}
