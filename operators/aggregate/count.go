package aggregate

import "github.com/querndb/quern/internal/vector"

const (
	// fewGroups is the most groups for which a loop keeps several partial results for
	// each. With one, every row would wait for the last row's store to the same place.
	fewGroups = 32
	lanes     = 4
)

type count struct {
	counts []int64
}

func (c *count) grow(groups int) { c.counts = extend(c.counts, groups, 0) }

func (c *count) update(groups []uint32, args []*vector.Vector) error {
	counts := c.counts
	if len(args) > 0 && args[0].MayHaveNulls() {
		if valid := args[0].Dense().Validity(); valid != nil {
			c.addValid(groups, valid)
			return nil
		}
	}
	if len(counts) == 1 {
		counts[0] += int64(len(groups))
		return nil
	}
	if len(counts) <= fewGroups {
		var partial [lanes][fewGroups]int32
		for ; len(groups) >= lanes; groups = groups[lanes:] {
			partial[0][groups[0]%fewGroups]++
			partial[1][groups[1]%fewGroups]++
			partial[2][groups[2]%fewGroups]++
			partial[3][groups[3]%fewGroups]++
		}
		for g := range counts {
			counts[g] += int64(partial[0][g] + partial[1][g] + partial[2][g] + partial[3][g])
		}
	}
	for _, group := range groups {
		counts[group]++
	}
	return nil
}

// addValid counts the rows that have a value, which costs less than selecting them.
func (c *count) addValid(groups []uint32, valid vector.Validity) {
	counts := c.counts
	if len(counts) == 1 {
		counts[0] += int64(len(groups) - valid.CountNulls(len(groups)))
		return
	}
	for row, group := range groups {
		counts[group] += int64(valid.Bit(row))
	}
}

func (c *count) merge(groups []uint32, states []*vector.Vector) error {
	for i, n := range vector.Values[int64](states[0].Flat()) {
		c.counts[groups[i]] += n
	}
	return nil
}

func (c *count) state(from, n int, out []*vector.Vector) error { return c.result(from, n, out[0]) }

func (c *count) result(from, n int, out *vector.Vector) error {
	vector.Borrow(out, c.counts[from:from+n], nil)
	return nil
}

func (c *count) size() int64 { return int64(8 * cap(c.counts)) }

func (c *count) release() { free(&c.counts) }
