package order

import (
	"math"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/wait"
)

const (
	// taskRows is the most entries in one task: few enough for the cache, and for a
	// prompt cancel.
	taskRows = 32 << 10
	// minTaskRows is the size up to which neighbouring buckets share a task.
	minTaskRows = 1 << 10
	// sortingBytes is the memory that sorting needs for each row: two entries and a
	// row number.
	sortingBytes = 2*16 + 4
)

// A Range is the positions from From up to, but not including, To.
type Range struct{ From, To int }

// Everything is the range of all positions.
var Everything = Range{To: math.MaxInt}

func (r Range) overlaps(from, to int) bool { return from < r.To && r.From < to }

// Len returns the number of positions.
func (r Range) Len() int { return r.To - r.From }

// within returns the part of r that n rows have.
func (r Range) within(n int) Range { return Range{min(r.From, n), min(r.To, n)} }

// A sorting finds the order of a table's rows, in short tasks that any number of
// goroutines may share. A segment too large for one task is split by a digit into
// buckets, which are independent from then on; so nothing is left to merge. Buckets
// outside the wanted positions are dropped.
type sorting struct {
	encoding encoding
	wanted   Range
	// order is the result: the row at each wanted position.
	order []uint32
	// A split moves its entries from one side to the same positions of the other.
	sides [2][]entry

	mu       sync.Mutex
	tasks    []func(*radixSorter)
	running  int
	progress wait.Signal
}

// A segment is some positions whose rows are known, but not their order.
type segment struct {
	Range
	side   int
	depth  depth
	filled bool // the entries hold their words at depth
}

// newSorting indexes t, and prepares to sort it.
func newSorting(t *table, wanted Range) *sorting {
	t.index()
	s := &sorting{encoding: newEncoding(t), wanted: wanted.within(t.rows)}
	if s.wanted.Len() == 0 {
		return s
	}
	s.order, s.sides[0] = memory.Alloc[uint32](s.wanted.Len()), memory.Alloc[entry](t.rows)
	if t.rows > taskRows {
		s.sides[1] = memory.Alloc[entry](t.rows)
	}
	s.schedule(segment{Range: Range{To: t.rows}})
	return s
}

// step runs one task. It returns nil only once the order is complete, and a
// *wait.Blocked only while another goroutine is in step.
func (s *sorting) step(r *radixSorter) error {
	s.mu.Lock()
	if len(s.tasks) == 0 {
		defer s.mu.Unlock()
		if s.running > 0 {
			return s.progress.Wait(wait.Peers)
		}
		return nil
	}
	task := s.tasks[len(s.tasks)-1]
	s.tasks = s.tasks[:len(s.tasks)-1]
	s.running++
	s.mu.Unlock()

	r.encoding, r.wanted = s.encoding, s.wanted
	task(r)

	s.mu.Lock()
	s.running--
	s.mu.Unlock()
	s.progress.Notify()
	return wait.ErrYield
}

// complete runs every task, for a table small enough to sort at one go.
func (s *sorting) complete(r *radixSorter) {
	for s.step(r) != nil {
		continue
	}
	s.releaseEntries()
}

func (s *sorting) releaseEntries() {
	memory.Free(s.sides[0])
	memory.Free(s.sides[1])
	s.sides = [2][]entry{}
}

func (s *sorting) release() {
	s.releaseEntries()
	memory.Free(s.order)
	s.order = nil
}

func (s *sorting) push(task func(*radixSorter)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks = append(s.tasks, task)
}

// inPieces has do called for each piece of g that makes a task, and then done.
func (s *sorting) inPieces(g segment, do func(r *radixSorter, piece int, part segment), done func()) {
	left := g.pieces()
	for piece := range g.pieces() {
		part := g
		part.From += piece * taskRows
		part.To = min(part.From+taskRows, g.To)
		s.push(func(r *radixSorter) {
			do(r, piece, part)
			s.mu.Lock()
			left--
			last := left == 0
			s.mu.Unlock()
			if last {
				done()
			}
		})
	}
}

func (g segment) pieces() int { return (g.Len() + taskRows - 1) / taskRows }

func (s *sorting) entries(g segment) []entry { return s.sides[g.side][g.From:g.To] }

// filledEntries returns the entries of g, with their words at its depth.
func (s *sorting) filledEntries(r *radixSorter, g segment) []entry {
	entries := s.entries(g)
	if g.filled {
		return entries
	}
	if g.depth == (depth{}) {
		for i := range entries {
			entries[i].row = uint32(g.From + i)
		}
	}
	s.encoding.fill(entries, g.depth, &r.scratch)
	return entries
}

// schedule arranges for g to be sorted.
func (s *sorting) schedule(g segment) {
	switch {
	case g.Len() == 0 || !s.wanted.overlaps(g.From, g.To):
	case g.Len() <= taskRows:
		s.push(func(r *radixSorter) {
			r.sort(s.filledEntries(r, g), g.From, g.depth)
			s.record(g)
		})
	default:
		surveys := make([]survey, g.pieces())
		s.inPieces(g, func(r *radixSorter, piece int, part segment) {
			surveys[piece] = surveyOf(s.filledEntries(r, part))
		}, func() {
			all := noEntries
			for _, one := range surveys {
				all = all.with(one)
			}
			if all.allTie() {
				s.deepen(g)
			} else {
				s.split(g, all.digit(g.Len()))
			}
		})
	}
}

// deepen moves on to the next word of a large segment whose entries all tie.
func (s *sorting) deepen(g segment) {
	if next, ok := s.encoding.after(g.depth, &s.entries(g)[0]); ok {
		s.schedule(segment{Range: g.Range, side: g.side, depth: next})
		return
	}
	s.inPieces(g, func(_ *radixSorter, _ int, part segment) { s.record(part) }, func() {})
}

// split moves the entries of a large segment into buckets, and schedules those.
func (s *sorting) split(g segment, d digit) {
	places := memory.Zeroed[uint32](g.pieces() * d.buckets)
	placesOf := func(piece int) []uint32 { return places[piece*d.buckets:][:d.buckets] }
	scatter := func(_ *radixSorter, piece int, part segment) {
		d.scatter(s.sides[1-g.side], placesOf(piece), s.entries(part))
	}
	s.inPieces(g, func(_ *radixSorter, piece int, part segment) {
		d.count(placesOf(piece), s.entries(part))
	}, func() {
		countsToPlaces(places, d.buckets, uint32(g.From))
		s.inPieces(g, scatter, func() {
			s.scheduleBuckets(g, placesOf(g.pieces()-1))
			memory.Free(places)
		})
	})
}

// countsToPlaces turns each piece's count for each bucket into the position of the
// first of those entries.
func countsToPlaces(counts []uint32, buckets int, first uint32) {
	next := make([]uint32, buckets)
	for piece := range slices.Chunk(counts, buckets) {
		for bucket, n := range piece {
			next[bucket] += n
		}
	}
	for bucket, n := range next {
		next[bucket], first = first, first+n
	}
	for piece := range slices.Chunk(counts, buckets) {
		for bucket, n := range piece {
			piece[bucket], next[bucket] = next[bucket], next[bucket]+n
		}
	}
}

func (s *sorting) scheduleBuckets(parent segment, ends []uint32) {
	g := segment{Range: Range{parent.From, parent.From}, side: 1 - parent.side, depth: parent.depth, filled: true}
	for _, end := range ends {
		if int(end)-g.From > minTaskRows {
			s.schedule(g)
			g.From = g.To
		}
		g.To = int(end)
	}
	s.schedule(g)
}

// record copies the wanted rows of a sorted segment to the result.
func (s *sorting) record(g segment) {
	entries := s.sides[g.side]
	for at := max(g.From, s.wanted.From); at < min(g.To, s.wanted.To); at++ {
		s.order[at-s.wanted.From] = entries[at].row
	}
}
