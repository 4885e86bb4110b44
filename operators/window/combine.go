package window

import (
	"math"

	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// combineByTree merges the slices of each frame into totals, by a segment tree that is
// built and consumed a level at a time. f holds indexes of edges, and is used up.
func (m *mergingFolder) combineByTree(f frames) error {
	for {
		remaining := false
		for list := 0; list < len(f); list += 2 {
			starts, ends := f[list], f[list+1]
			if err := m.takeOddNodes(starts, ends, true); err != nil {
				return err
			}
			if err := m.takeOddNodes(starts, ends, false); err != nil {
				return err
			}
			for i := range starts {
				starts[i], ends[i] = starts[i]>>1, ends[i]>>1
				remaining = remaining || starts[i] < ends[i]
			}
		}
		if !remaining {
			return nil
		}
		if err := m.pairNodes(); err != nil {
			return err
		}
	}
}

// takeOddNodes merges into each frame the first, or the last, node of its range if that
// node's sibling is outside it, and shortens the range.
func (m *mergingFolder) takeOddNodes(starts, ends []int, atStart bool) error {
	targets, sources, n := resized(m.targets, len(starts)), resized(m.sources, len(starts)), 0
	for i, start := range starts {
		end := ends[i]
		taken := int(simd.Bit(start < end))
		if targets[n] = uint32(i); atStart {
			taken &= start | int(simd.Bit(start+1 == end))
			sources[n], starts[i] = uint32(start), start+taken
		} else {
			taken &= end
			sources[n], ends[i] = uint32(end-1), end-taken
		}
		n += taken
	}
	if m.targets, m.sources = targets, sources; n == 0 {
		return nil
	}
	m.picked.Select(m.states, sources[:n])
	return m.totals.Merge(targets[:n], m.picked.Columns)
}

// pairNodes replaces states by the next level of the tree.
func (m *mergingFolder) pairNodes() error {
	parents := m.states.Rows / 2
	m.parts.Release()
	m.parts.Grow(parents)
	for from := 0; from < 2*parents; from += vector.MaxRows {
		m.targets = resized(m.targets, min(2*parents-from, vector.MaxRows))
		for i := range m.targets {
			m.targets[i] = uint32(from+i) / 2
		}
		m.picked.Slice(m.states, from, len(m.targets))
		if err := m.parts.Merge(m.targets, m.picked.Columns); err != nil {
			return err
		}
	}
	return m.takeStates(parents)
}

// sumsAreSmall reports whether no sum of the slices' states can overflow an int64.
func (m *mergingFolder) sumsAreSmall() bool {
	sums := m.states.Columns[0]
	if m.states.Rows == 0 || sums.Layout() != types.LayoutInt64 {
		return false
	}
	var magnitudes int64
	for _, sum := range vector.Values[int64](sums) {
		magnitudes |= sum ^ sum>>63
	}
	return magnitudes < math.MaxInt64/int64(m.states.Rows)
}

// combineByDifferences is combineByTree for small additive states: a frame's is the
// difference between two running totals.
func (m *mergingFolder) combineByDifferences(f frames) error {
	rows, valid := len(f[0]), m.states.Columns[0].Validity()
	for i, state := range m.states.Columns {
		m.sums = resized(m.sums, m.states.Rows+1)
		var total int64
		for slice, sum := range vector.Values[int64](state) {
			if m.sums[slice] = total; !valid.IsNull(slice) {
				total += sum
			}
		}
		m.sums[m.states.Rows] = total
		m.picked.Columns[i].ResetNarrow(rows)
		differences(vector.Values[int64](m.picked.Columns[i]), m.sums, f)
	}
	// A frame with no slice that has a state has none either.
	m.sums[0] = 0
	for slice := range m.states.Rows {
		m.sums[slice+1] = m.sums[slice] + int64(simd.Bit(!valid.IsNull(slice)))
	}
	m.counts = resized(m.counts, rows)
	differences(m.counts, m.sums, f)
	for i, count := range m.counts {
		if count == 0 {
			m.picked.Columns[0].SetNull(i)
		}
	}
	return m.totals.Merge(vector.AllRows(rows), m.picked.Columns)
}

func differences(out, running []int64, f frames) {
	clear(out)
	for list := 0; list < len(f); list += 2 {
		starts, ends := f[list][:len(out)], f[list+1][:len(out)]
		for i := range out {
			out[i] += running[ends[i]] - running[starts[i]]
		}
	}
}
