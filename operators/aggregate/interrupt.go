package aggregate

import "slices"

// An interrupt closes when the query is cancelled. Sorting one large group would
// otherwise outlast it by seconds. What it cuts short means nothing. It may be nil.
type interrupt <-chan struct{}

func (done interrupt) came() bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// period is how many steps a loop may take between looks at an interrupt.
const period = 1 << 12

// cameBy is came, for the given step of a loop.
func (done interrupt) cameBy(step int) bool { return step%period == period-1 && done.came() }

// until returns compare, except that soon after the interrupt all values are equal,
// which ends a sort.
func until[T any](done interrupt, compare func(a, b T) int) func(a, b T) int {
	calls := 0
	return func(a, b T) int {
		if done.cameBy(calls) {
			return 0
		}
		calls++
		return compare(a, b)
	}
}

// sortWords halves a long slice until each part is quick to sort.
func sortWords(done interrupt, words []int64) {
	const quick = 1 << 18
	switch half := len(words) / 2; {
	case len(words) <= quick:
		slices.Sort(words)
	case !done.came():
		selectRank(words, half)
		sortWords(done, words[:half])
		sortWords(done, words[half:])
	}
}
