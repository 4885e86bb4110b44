package aggregate

import (
	"math"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// An extreme is min or max.
type extreme interface {
	function
	// forget makes groups as they were before their first row.
	forget(groups []uint32)
}

// A byTime is first or last. Of the values at the best time it keeps the least or the
// greatest, so that the answer does not depend on the order of the rows.
type byTime struct {
	extreme
	// flip turns an earlier time into a greater number, for first.
	flip  int64
	times []int64

	rows, groups []uint32
	values       *vector.Vector
}

func newByTime(t types.Type, last bool) *byTime {
	f := &byTime{extreme: newExtreme(t, last), values: vector.New(t)}
	if !last {
		f.flip = -1
	}
	return f
}

func (f *byTime) grow(groups int) {
	f.extreme.grow(groups)
	f.times = extend(f.times, groups, math.MinInt64^f.flip)
}

func (f *byTime) update(groups []uint32, args []*vector.Vector) error {
	if f.rows == nil {
		f.rows, f.groups = memory.Alloc[uint32](vector.MaxRows), memory.Alloc[uint32](vector.MaxRows)
	}
	times, best, flip := vector.Values[int64](args[1].Flat())[:len(groups)], f.times, f.flip
	improved, n, reached := f.groups[:len(groups)], 0, false
	for i, group := range groups {
		time, kept := times[i]^flip, best[group]^flip
		improved[n], best[group] = group, max(time, kept)^flip
		n, reached = n+int(simd.Bit(time > kept)), reached || time >= kept
	}
	if !reached {
		return nil
	}
	f.forget(improved[:n])
	rows, kept := f.rows[:len(groups)], f.groups[:len(groups)]
	n = 0
	for i, group := range groups {
		rows[n], kept[n] = uint32(i), group
		n += int(simd.Bit(times[i] == best[group]))
	}
	f.values.Select(args[0], rows[:n])
	return f.extreme.update(kept[:n], []*vector.Vector{f.values})
}

func (f *byTime) merge(groups []uint32, states []*vector.Vector) error {
	return f.update(groups, states)
}

func (f *byTime) state(from, n int, out []*vector.Vector) error {
	vector.Borrow(out[1], f.times[from:from+n], nil)
	return f.result(from, n, out[0])
}

func (f *byTime) size() int64 { return f.extreme.size() + 8*int64(cap(f.times)) }

func (f *byTime) release() {
	f.extreme.release()
	f.values.Release()
	free(&f.times)
	free(&f.rows)
	free(&f.groups)
}
