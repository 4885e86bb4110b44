package coordinator

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/querndb/quern/internal/plan"
)

// placeSplits shares the splits of one scan among workers, named by their
// addresses, and keeps each share in the table's order.
//
// Every split ranks the workers by a hash of its place and theirs, and goes to the
// first that has room for it. So a chunk returns to the cache that holds it, also
// when a filter prunes its neighbours or a worker joins or leaves, and no worker
// gets much more than its share, also of one large file.
func placeSplits(splits []plan.Split, workers []string) [][]plan.Split {
	if len(workers) == 1 {
		return [][]plan.Split{splits}
	}
	seeds := make([]uint64, len(workers))
	for i, worker := range workers {
		seeds[i] = xxhash.Sum64String(worker)
	}
	weights, total := placementWeights(splits)
	order := make([]int, len(splits))
	for i := range order {
		order[i] = i
	}
	// The small ones come last, and level what the large ones leave.
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(weights[b], weights[a]) })

	const slack = 1.02
	capacity := int64(slack * float64(total) / float64(len(workers)))
	loads := make([]int64, len(workers))
	homes := make([]int, len(splits))
	for _, i := range order {
		key := xxhash.Sum64String(splits[i].File.Path) + uint64(splits[i].Begin)
		homes[i] = chooseWorker(key, seeds, loads, capacity-weights[i])
		loads[homes[i]] += weights[i]
	}
	shares := make([][]plan.Split, len(workers))
	for i, home := range homes {
		shares[home] = append(shares[home], splits[i])
	}
	return shares
}

// placementWeights rounds sizes to eighths of the largest. Row groups of about one size
// then weigh the same whichever columns a query reads, and so are placed alike.
func placementWeights(splits []plan.Split) (weights []int64, total int64) {
	largest := int64(1)
	for _, split := range splits {
		largest = max(largest, split.Bytes)
	}
	const steps = 8
	weights = make([]int64, len(splits))
	for i, split := range splits {
		weight := max(split.Bytes, 1)
		if step := largest / steps; step > 0 && weight > step {
			weight = (weight + step/2) / step * step
		}
		weights[i] = weight
		total += weight
	}
	return weights, total
}

// chooseWorker returns the worker that key ranks highest among those whose load is
// at most maxLoad or, if there are none, among the least loaded.
func chooseWorker(key uint64, seeds []uint64, loads []int64, maxLoad int64) int {
	maxLoad = max(maxLoad, slices.Min(loads))
	best, bestRank := 0, uint64(0)
	for i, seed := range seeds {
		if rank := mix(mix(key) ^ seed); loads[i] <= maxLoad && rank >= bestRank {
			best, bestRank = i, rank
		}
	}
	return best
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
