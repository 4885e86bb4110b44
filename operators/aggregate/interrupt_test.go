package aggregate

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortsEndOnlyWhenInterrupted(t *testing.T) {
	random, words := rand.New(rand.NewPCG(1, 1)), make([]int64, 600_000)
	for i := range words {
		words[i] = random.Int64N(100_000)
	}
	closed := make(chan struct{})
	close(closed)
	compared := 0
	slices.SortStableFunc(words, until(closed, func(a, b int64) int {
		compared++
		return cmp.Compare(a, b)
	}))
	if sortWords(closed, words); compared > len(words) || slices.IsSorted(words) {
		t.Errorf("the sorts went on, for %d comparisons", compared)
	}
	if sortWords(nil, words); !slices.IsSorted(words) {
		t.Error("the words are not sorted")
	}
}
