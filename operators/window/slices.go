package window

import (
	"errors"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/aggregate"
)

// blockRows is the size of the aligned blocks of positions whose states are remembered.
const blockRows = 1024

// A mergingFolder aggregates frames of any size in about the same time. The cuts of a
// batch's frames divide the rows into slices. Each slice is aggregated once, a long one
// from the remembered states of the blocks within it. A frame's state is then put
// together from those of its slices.
type mergingFolder struct {
	*feeder
	// additive says that the states are exact sums, so they can be subtracted too.
	additive bool

	// edges are the distinct cuts; slice i lies between edges i and i+1. It is empty
	// between batches.
	edges, spare []int
	// states has a row for each slice, and later for each node of a level of the tree.
	states *vector.Batch

	blocks *aggregate.Accumulator
	known  []bool // by block
	// parts is for slices and nodes, and totals for frames.
	parts, totals *aggregate.Accumulator

	borrowed, picked *vector.Batch
	result           *vector.Vector
	targets, sources []uint32
	sums, counts     []int64
}

func newMergingFolder(call *plan.AggregateCall, feeder *feeder, totals *aggregate.Accumulator, env expr.Env) (*mergingFolder, error) {
	blocks, blocksErr := aggregate.NewAccumulator(call, env)
	parts, partsErr := aggregate.NewAccumulator(call, env)
	name, state := totals.Signature.Name, totals.Signature.State
	return &mergingFolder{
		feeder: feeder, blocks: blocks, parts: parts, totals: totals,
		additive: (name == "count" || name == "sum" || name == "avg") && (state[0].IsInteger() || state[0].Kind == types.KindDecimal),
		states:   vector.NewBatch(state), borrowed: vector.NewBatch(state), picked: vector.NewBatch(state),
		result: vector.New(call.Out.Type),
	}, errors.Join(blocksErr, partsErr)
}

func (m *mergingFolder) fold(f frames, results *vector.Vector) error {
	if len(m.edges) == 0 {
		m.findEdges(f)
	}
	if err := m.learnBlocks(); err != nil {
		return err
	}
	if err := m.aggregateSlices(); err != nil {
		return err
	}
	m.edges = m.edges[:0]
	m.totals.Release()
	m.totals.Grow(len(f[0]))
	combine := m.combineByTree
	if m.additive && m.sumsAreSmall() {
		combine = m.combineByDifferences
	}
	if err := combine(f); err != nil {
		return err
	}
	if err := m.totals.Result(0, len(f[0]), m.result); err != nil {
		return err
	}
	results.Append(m.result)
	return nil
}

// findEdges sets edges, and replaces each cut by its index there.
func (m *mergingFolder) findEdges(f frames) {
	for _, cuts := range f {
		m.edges, m.spare = unite(resized(m.spare, len(m.edges)+len(cuts)), m.edges, cuts), m.edges
	}
	for _, cuts := range f {
		edge := 0
		for i, cut := range cuts {
			for m.edges[edge] < cut {
				edge++
			}
			cuts[i] = edge
		}
	}
}

// unite returns, in dst, the distinct positions of two ascending lists.
func unite(dst, a, b []int) []int {
	n, last := 0, -1
	for i, j := 0, 0; i < len(a) || j < len(b); {
		var next int
		if j == len(b) || i < len(a) && a[i] <= b[j] {
			next, i = a[i], i+1
		} else {
			next, j = b[j], j+1
		}
		dst[n] = next
		n, last = n+int(simd.Bit(next != last)), next
	}
	return dst[:n]
}

// blocksIn returns the blocks that stand in for rows of a slice. A short one has none.
func blocksIn(from, to int) (first, end int) {
	if to-from < 2*blockRows {
		return 0, 0
	}
	return (from + blockRows - 1) / blockRows, to / blockRows
}

// learnBlocks aggregates the blocks that the slices need and that are not yet known.
func (m *mergingFolder) learnBlocks() error {
	read := 0
	for i, to := range m.edges[1:] {
		first, end := blocksIn(m.edges[i], to)
		if end > len(m.known) {
			m.known = append(m.known, make([]bool, end-len(m.known))...)
			m.blocks.Grow(end)
		}
		for block := first; block < end; block++ {
			if m.known[block] {
				continue
			}
			if read += blockRows; read > yieldRows {
				return wait.ErrYield
			}
			if err := m.feedGroup(m.blocks, block*blockRows, (block+1)*blockRows, uint32(block)); err != nil {
				return err
			}
			m.known[block] = true
		}
	}
	return nil
}

// aggregateSlices sets states. Short slices are read together.
func (m *mergingFolder) aggregateSlices() error {
	slices := len(m.edges) - 1
	m.parts.Release()
	m.parts.Grow(slices)
	from, groups := m.edges[0], resized(m.targets, vector.MaxRows)[:0]
	m.targets = groups
	for slice, to := range m.edges[1:] {
		rows := to - m.edges[slice]
		if len(groups)+rows > vector.MaxRows || rows >= 2*blockRows {
			if err := m.feed(m.parts, from, groups); err != nil {
				return err
			}
			from, groups = m.edges[slice], groups[:0]
		}
		if rows >= 2*blockRows {
			if err := m.aggregateLongSlice(uint32(slice), from, to); err != nil {
				return err
			}
			from = to
			continue
		}
		for range rows {
			groups = append(groups, uint32(slice))
		}
	}
	if err := m.feed(m.parts, from, groups); err != nil {
		return err
	}
	return m.takeStates(slices)
}

func (m *mergingFolder) aggregateLongSlice(slice uint32, from, to int) error {
	first, end := blocksIn(from, to)
	if err := m.feedGroup(m.parts, from, first*blockRows, slice); err != nil {
		return err
	}
	for block := first; block < end; block += vector.MaxRows {
		m.sources = repeated(m.sources, slice, min(end-block, vector.MaxRows))
		if err := m.blocks.State(block, len(m.sources), m.borrowed.Columns); err != nil {
			return err
		}
		if err := m.parts.Merge(m.sources, m.borrowed.Columns); err != nil {
			return err
		}
	}
	return m.feedGroup(m.parts, end*blockRows, to, slice)
}

// takeStates copies the states of the first n groups of parts to states.
func (m *mergingFolder) takeStates(n int) error {
	m.states.Reset(0)
	for from := 0; from < n; from += vector.MaxRows {
		m.borrowed.Rows = min(n-from, vector.MaxRows)
		if err := m.parts.State(from, m.borrowed.Rows, m.borrowed.Columns); err != nil {
			return err
		}
		m.states.Append(m.borrowed)
	}
	return nil
}

func (m *mergingFolder) size() int64 {
	return m.blocks.Size() + m.parts.Size() + m.totals.Size() + m.states.Size()
}

func (m *mergingFolder) close() {
	m.args.close()
	for _, accumulator := range []*aggregate.Accumulator{m.blocks, m.parts, m.totals} {
		accumulator.Release()
	}
	for _, b := range []*vector.Batch{m.states, m.borrowed, m.picked} {
		b.Release()
	}
	m.result.Release()
}
