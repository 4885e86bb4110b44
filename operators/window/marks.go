package window

import (
	"math/bits"
	"slices"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/order"
)

// marks has a bit for each position, set where a group of rows starts. The first
// position is marked, and so is the one after the last.
type marks []uint64

// next returns the first marked position at or after the given one.
func (m marks) next(position int) int {
	at := position / 64
	word := m[at] >> (uint(position) % 64) << (uint(position) % 64)
	for word == 0 {
		at++
		word = m[at]
	}
	return at*64 + bits.TrailingZeros64(word)
}

// previous returns the last marked position at or before the given one.
func (m marks) previous(position int) int {
	at := position / 64
	word := m[at] & (2<<(uint(position)%64) - 1)
	for word == 0 {
		at--
		word = m[at]
	}
	return at*64 + bits.Len64(word) - 1
}

// A groupCounter numbers the groups of positions that never decrease.
type groupCounter struct{ word, before int }

// groupOf returns the group, from 0, that holds position.
func (c *groupCounter) groupOf(m marks, position int) int {
	for ; c.word < position/64; c.word++ {
		c.before += bits.OnesCount64(m[c.word])
	}
	return c.before + bits.OnesCount64(m[c.word]&(2<<(uint(position)%64)-1)) - 1
}

// extents says where the group of each row of a batch starts, and where the next does.
type extents struct {
	starts, ends []int
	start, end   int // the last group found
}

func (e *extents) find(m marks, from, rows int) {
	e.starts, e.ends = resized(e.starts, rows), resized(e.ends, rows)
	start, end := e.start, e.end
	if from > end && rows > 0 {
		start, end = m.previous(from), m.next(from+1)
	}
	ends := e.ends[:len(e.starts)]
	for i := range e.starts {
		if from+i == end {
			start, end = end, m.next(end+1)
		}
		e.starts[i], ends[i] = start, end
	}
	e.start, e.end = start, end
}

func (w *window) allocateMarks() error {
	n := w.rows.Len()
	allocate := func() marks {
		m := memory.Zeroed[uint64](n/64 + 1)
		m[0] |= 1
		m[n/64] |= 1 << (n % 64)
		return m
	}
	if w.partitions = allocate(); w.usesPeers {
		w.peers = allocate()
	}
	for _, p := range w.presences {
		p.marks = allocate()
	}
	return w.reservation.Resize(8 * int64(len(w.partitions)*(1+len(w.presences))+len(w.peers)))
}

// mark fills in the marks of one stretch.
func (w *window) mark(stretch int) error {
	r := order.Range{From: stretch * stretchRows, To: min((stretch+1)*stretchRows, w.rows.Len())}
	for _, key := range w.partitionBy {
		if err := w.markChanges(w.partitions, key.Column, r); err != nil {
			return err
		}
	}
	for _, p := range w.presences {
		if err := w.markPresence(p, r); err != nil {
			return err
		}
	}
	if !w.usesPeers {
		return nil
	}
	for word := r.From / 64; word*64 < r.To; word++ {
		w.peers[word] |= w.partitions[word]
	}
	for _, key := range w.orderBy {
		if err := w.markChanges(w.peers, key.Column, r); err != nil {
			return err
		}
	}
	return nil
}

// markChanges marks the positions at which a column differs from the row before.
func (w *window) markChanges(m marks, column int, r order.Range) error {
	reader := w.rows.NewReader(column)
	defer reader.Close()
	for from := r.From; from < r.To; from += vector.MaxRows {
		first := max(from, 1)
		changes := make([]uint8, vector.MaxRows)[:min(r.To-from, vector.MaxRows)]
		// Where no earlier key changes this one is in order, so equal ends have no change between
		// them. They are worth a look if the rows before had none either.
		if end := from + len(changes); from > r.From && slices.Max(m[(from-vector.MaxRows)/64:(end+63)/64]) == 0 {
			ends, err := reader.At([]int{from - 1, end - 1})
			if err != nil {
				return err
			}
			if findChanges(changes[:1], ends); changes[0] == 0 {
				continue
			}
		}
		v, err := reader.Range(first-1, from+len(changes)-first+1)
		if err != nil {
			return err
		}
		findChanges(changes[first-from:], v)
		var mask [vector.MaxRows / 64]uint64
		simd.MaskFromBytes(mask[:vector.ValidityWords(len(changes))], changes)
		for i, word := range mask[:vector.ValidityWords(len(changes))] {
			m[from/64+i] |= word
		}
	}
	return nil
}

// findChanges sets changes[i] to 1 if rows i and i+1 of v are distinct, and else to 0.
func findChanges(changes []uint8, v *vector.Vector) {
	switch v.Layout() {
	case types.LayoutBool:
		findUnequal(changes, vector.Values[uint8](v))
	case types.LayoutInt32:
		findUnequal(changes, vector.Values[int32](v))
	case types.LayoutInt64:
		findUnequal(changes, vector.Values[int64](v))
	case types.LayoutInt128:
		findUnequal(changes, vector.Values[types.Int128](v))
	case types.LayoutFloat64:
		values := vector.Values[float64](v)
		for i := range changes {
			changes[i] = uint8(simd.Bit(types.FloatKey(values[i]) != types.FloatKey(values[i+1])))
		}
	case types.LayoutInterval:
		values := vector.Values[types.Duration](v)
		for i := range changes {
			changes[i] = uint8(simd.Bit(values[i].Span() != values[i+1].Span()))
		}
	case types.LayoutString:
		views := vector.Values[vector.String](v)
		for i := range changes {
			changes[i] = uint8(simd.Bit(!views[i].Equal(&views[i+1])))
		}
	}
	if valid := v.Validity(); valid != nil {
		for i := range changes {
			before, after := uint8(valid.Bit(i)), uint8(valid.Bit(i+1))
			changes[i] = changes[i]&before | (before ^ after)
		}
	}
}

func findUnequal[T comparable](changes []uint8, values []T) {
	next := values[1:][:len(changes)]
	for i := range changes {
		changes[i] = uint8(simd.Bit(values[i] != next[i]))
	}
}
