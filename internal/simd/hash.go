package simd

import "unsafe"

const (
	hashMultiplier = 0xd6e8feb86659fd93
	// HashSeed is the hash of no values.
	HashSeed = 0x9e3779b97f4a7c15
)

// Mix scrambles x. It is a bijection, and every bit of the result depends on all of x.
func Mix(x uint64) uint64 {
	x = (x ^ x>>32) * hashMultiplier
	x = (x ^ x>>32) * hashMultiplier
	return x ^ x>>32
}

// Hash folds each value into its row's hash: hashes[i] = Mix(hashes[i] ^ values[i]).
// If first, the hashes start from HashSeed. An int32 hashes as the same int64.
func Hash[T int32 | int64](hashes []uint64, values []T, first bool) {
	hashes = hashes[:len(values)]
	keep, seed := ^uint64(0), uint64(0)
	if first {
		keep, seed = 0, HashSeed
	}
	done := hashBlocks(hashes, unsafe.Pointer(unsafe.SliceData(values)), int(unsafe.Sizeof(T(0))), keep, seed)
	for i := done; i < len(values); i++ {
		hashes[i] = Mix(hashes[i]&keep ^ seed ^ uint64(values[i]))
	}
}
