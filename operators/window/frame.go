package window

import (
	"math"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// frames holds some frames as lists of cuts, which are positions. Frame i is the rows
// from cut [0][i] up to [1][i], then from [2][i] up to [3][i], and so on: an exclusion
// splits it. Cuts never decrease, along a list or from one list to the next.
type frames [][]int

func (f frames) size(i int) (rows int) {
	for list := 0; list < len(f); list += 2 {
		rows += f[list+1][i] - f[list][i]
	}
	return rows
}

// nth returns the position of the row of frame i at the given place, from 1.
func (f frames) nth(i, place int) (position int, found bool) {
	for list := 0; list < len(f) && place > 0; list += 2 {
		rows := f[list+1][i] - f[list][i]
		if place <= rows {
			return f[list][i] + place - 1, true
		}
		place -= rows
	}
	return 0, false
}

// A framer finds one call's frames, for one driver.
type framer struct {
	start, end bound
	exclude    plan.FrameExclusion
	cuts       frames
}

// A bound finds one end of the frames of successive batches.
type bound interface {
	// find sets each row's cut. It may lie outside the row's partition.
	find(cuts []int, b *batch) error
	close()
}

func (w *window) prepareFrame(frame plan.Frame) (func() *framer, error) {
	start, err := w.prepareBound(frame.Unit, frame.Start, false)
	if err != nil {
		return nil, err
	}
	end, err := w.prepareBound(frame.Unit, frame.End, true)
	if err != nil {
		return nil, err
	}
	lists := 4
	switch frame.Exclude {
	case plan.ExcludeNothing:
		lists = 2
	case plan.ExcludeCurrentRow:
	case plan.ExcludeGroup:
		w.usesPeers = true
	case plan.ExcludeTies:
		w.usesPeers, lists = true, 6
	default:
		return nil, sqlerr.New(sqlerr.Internal, "a window frame has the unknown exclusion %d", frame.Exclude)
	}
	return func() *framer { return &framer{start(), end(), frame.Exclude, make(frames, lists)} }, nil
}

// frames lends the frame of each row of b. The caller may change them.
func (f *framer) frames(b *batch) (frames, error) {
	for i := range f.cuts {
		f.cuts[i] = resized(f.cuts[i], b.rows)
	}
	starts, ends, inner := f.cuts[0], f.cuts[len(f.cuts)-1], f.cuts[1:len(f.cuts)-1]
	if err := f.start.find(starts, b); err != nil {
		return nil, err
	}
	if err := f.end.find(ends, b); err != nil {
		return nil, err
	}
	for i, last := range b.partition.ends {
		starts[i] = min(max(starts[i], b.partition.starts[i]), last)
		ends[i] = min(max(ends[i], starts[i]), last)
	}
	if f.exclude == plan.ExcludeGroup || f.exclude == plan.ExcludeTies {
		copy(inner[0], b.peers.starts)
		copy(inner[len(inner)-1], b.peers.ends)
	}
	if f.exclude == plan.ExcludeCurrentRow || f.exclude == plan.ExcludeTies {
		countFrom(inner[len(inner)/2-1], b.from)
		countFrom(inner[len(inner)/2], b.from+1)
	}
	for _, cuts := range inner {
		for i := range cuts {
			cuts[i] = min(max(cuts[i], starts[i]), ends[i])
		}
	}
	return f.cuts, nil
}

func (f *framer) close() {
	f.start.close()
	f.end.close()
}

func countFrom(cuts []int, first int) {
	for i := range cuts {
		cuts[i] = first + i
	}
}

// A boundFunc is a bound that holds nothing to free.
type boundFunc func(cuts []int, b *batch)

func (f boundFunc) find(cuts []int, b *batch) error {
	f(cuts, b)
	return nil
}

func (boundFunc) close() {}

func stateless(f boundFunc) func() bound { return func() bound { return f } }

func (w *window) prepareBound(unit plan.FrameUnit, spec plan.FrameBound, isEnd bool) (func() bound, error) {
	switch {
	case spec.Kind == plan.UnboundedPreceding:
		return stateless(func(cuts []int, b *batch) { copy(cuts, b.partition.starts) }), nil
	case spec.Kind == plan.UnboundedFollowing:
		return stateless(func(cuts []int, b *batch) { copy(cuts, b.partition.ends) }), nil
	case spec.Kind == plan.CurrentRow && unit != plan.FrameRows:
		if w.usesPeers = true; isEnd {
			return stateless(func(cuts []int, b *batch) { copy(cuts, b.peers.ends) }), nil
		}
		return stateless(func(cuts []int, b *batch) { copy(cuts, b.peers.starts) }), nil
	case unit == plan.FrameRange:
		return w.prepareRangeBound(spec.Offset, isEnd)
	}
	distance, err := distanceOf(spec)
	if isEnd {
		distance++
	}
	if unit == plan.FrameRows {
		return stateless(func(cuts []int, b *batch) { countFrom(cuts, b.from+distance) }), err
	}
	w.usesPeers = true
	return func() bound { return w.groupsBound(distance) }, err
}

// distanceOf returns how many rows or groups after the current one a bound lies.
func distanceOf(spec plan.FrameBound) (int, error) {
	const beyondAll = math.MaxInt / 4 // keeps sums with positions from overflowing
	if spec.Kind == plan.CurrentRow {
		return 0, nil
	}
	if spec.Offset == nil || spec.Offset.Op != expr.OpConstant || spec.Offset.Value.Int() < 0 {
		return 0, sqlerr.New(sqlerr.Internal, "a window frame's offset is not a count")
	}
	distance := int(min(spec.Offset.Value.Int(), beyondAll))
	if spec.Kind == plan.Preceding {
		distance = -distance
	}
	return distance, nil
}

// groupsBound finds the start of the peer group at some distance from each row's.
func (w *window) groupsBound(distance int) boundFunc {
	var (
		counter      groupCounter
		group, start int
	)
	return func(cuts []int, b *batch) {
		for i := range cuts {
			for target := counter.groupOf(w.peers, b.from+i) + distance; group < target && start < w.rows.Len(); group++ {
				start = w.peers.next(start + 1)
			}
			cuts[i] = start
		}
	}
}
