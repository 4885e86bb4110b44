package coordinator

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/querndb/quern/internal/plan"
)

func workerNames(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("10.0.0.%d:10740", i))
	}
	return names
}

func splitsOf(sizes []int64) (splits []plan.Split) {
	file := &plan.File{Path: "/data/big.parquet"}
	for i, size := range sizes {
		splits = append(splits, plan.Split{File: file, Begin: int64(i), End: int64(i + 1), Bytes: size})
	}
	return splits
}

func TestPlacementIsCompleteOrderedAndBalanced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.Int64Range(0, 1<<30), 1, 200).Draw(t, "sizes")
		splits := splitsOf(sizes)
		weights, total := placementWeights(splits)
		shares := placeSplits(splits, workerNames(rapid.IntRange(1, 9).Draw(t, "workers")))
		seen := make(map[int64]bool)
		for _, share := range shares {
			var load int64
			for i, split := range share {
				if seen[split.Begin] || i > 0 && share[i-1].Begin > split.Begin {
					t.Fatalf("split %d is repeated or out of order", split.Begin)
				}
				seen[split.Begin], load = true, load+weights[split.Begin]
			}
			if fair := total / int64(len(shares)); load > fair+fair/50+slices.Max(weights) {
				t.Fatalf("a worker has %d of %d bytes", load, total)
			}
		}
		if len(seen) != len(splits) {
			t.Fatalf("placed %d of %d splits", len(seen), len(splits))
		}
	})
}

func TestOneFileSpreadsOverEveryWorker(t *testing.T) {
	for _, share := range placeSplits(splitsOf(slices.Repeat([]int64{1000}, 6)), workerNames(3)) {
		if len(share) != 2 {
			t.Errorf("a worker has %d of 6 splits", len(share))
		}
	}
}

func TestMostSplitsStayWhereTheyWere(t *testing.T) {
	homes := func(splits []plan.Split, workers int) map[int64]int {
		homes := make(map[int64]int)
		for worker, share := range placeSplits(splits, workerNames(workers)) {
			for _, split := range share {
				homes[split.Begin] = worker
			}
		}
		return homes
	}
	splits := splitsOf(slices.Repeat([]int64{1 << 20}, 600))
	otherColumns := slices.Clone(splits)
	for i := range otherColumns {
		otherColumns[i].Bytes = 300_000 + int64(i*7919%9000)
	}
	before := homes(splits, 5)
	for change, after := range map[string]map[int64]int{
		"a worker joins":         homes(splits, 6),
		"a filter prunes":        homes(splits[200:], 5),
		"other columns are read": homes(otherColumns, 5),
	} {
		moved := 0
		for split, home := range after {
			if before[split] != home {
				moved++
			}
		}
		if moved > len(after)/4 {
			t.Errorf("when %s, %d of %d splits move", change, moved, len(after))
		}
	}
}
