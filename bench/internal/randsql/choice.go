package randsql

import (
	"math/rand/v2"
	"slices"
)

// A choice records the decisions that made one part of a query, and those of
// its parts. A decision of zero, or a missing one, is always the simplest. So
// any edit of the tree still yields a valid query, which is how we shrink.
type choice struct {
	draws []int
	parts []*choice
}

// A chooser makes decisions, recording random ones or replaying recorded ones.
type chooser struct {
	random       *rand.Rand // nil when replaying
	at           *choice
	draws, parts int // how many of at's have been used
}

// intn decides on a number in [0, n).
func (c *chooser) intn(n int) int {
	if c.random != nil {
		c.at.draws = append(c.at.draws, c.random.IntN(n))
	}
	c.draws++
	if c.draws > len(c.at.draws) {
		return 0
	}
	return c.at.draws[c.draws-1] % n
}

// chance decides on true about percent times in a hundred.
func (c *chooser) chance(percent int) bool { return c.intn(100) >= 100-percent }

// oneOf decides on a word.
func (c *chooser) oneOf(words ...string) string { return pick(c, words) }

func pick[T any](c *chooser, items []T) T { return items[c.intn(len(items))] }

// enter begins a part, whose decisions shift no others when they are edited.
// The caller defers the function that it returns.
func (c *chooser) enter() (leave func()) {
	if c.parts == len(c.at.parts) {
		c.at.parts = append(c.at.parts, new(choice))
	}
	part := c.at.parts[c.parts]
	c.parts++
	outer := *c
	*c = chooser{random: c.random, at: part}
	return func() { *c = outer }
}

// shrink simplifies the tree in place, top down, keeping each edit that accept
// likes. It reports whether it kept any.
func (c *choice) shrink(accept func() bool) (changed bool) {
	try := func(edit choice) bool {
		before := *c
		if *c = edit; !accept() {
			*c = before
			return false
		}
		changed = true
		return true
	}
	if len(c.draws)+len(c.parts) == 0 || try(choice{}) {
		return changed
	}
	for _, part := range c.parts {
		if try(*part) {
			break
		}
	}
	for i := range c.draws {
		if c.draws[i] != 0 {
			draws := slices.Clone(c.draws)
			draws[i] = 0
			try(choice{draws: draws, parts: c.parts})
		}
	}
	for _, part := range c.parts {
		changed = part.shrink(accept) || changed
	}
	return changed
}
