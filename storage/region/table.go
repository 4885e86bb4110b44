package region

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

// runOverhead is about what a piece in memory takes besides its rows.
const runOverhead = cluster.PieceOverhead

// A table is one table's share of a region. Its slices only grow at the end or are
// replaced, so a reader may copy their headers under the lock and use them without it.
type table struct {
	// runs are in the order of their rows, and so of their births. Retired ones stay
	// until the horizon passes them.
	runs []*run
	// history has the deletions and retirements that the horizon has not passed, in order.
	history []change
	nextRow int64
	// reclaimed is the last commit dropped from history. No earlier state can be read.
	reclaimed plan.Commit
}

// A run is rows that were committed together. Only its fate changes.
type run struct {
	first, count int64
	born         plan.Commit
	rewritten    bool
	rows         *cluster.Rows
	segment      *cluster.Segment
	fate         atomic.Pointer[fate]
}

// A fate is what has happened to a run since its birth. It is immutable.
type fate struct {
	// deleted has every deletion so far, so that reading the present costs nothing. A read
	// of the past takes back some of the recent ones.
	deleted Bitmap
	count   int64
	recent  []deletion
	// retired is 0 while the run lives. cleared tells TRUNCATE and DROP from a rewrite.
	retired plan.Commit
	cleared bool
}

var untouched = new(fate)

type deletion struct {
	commit  plan.Commit
	offsets rowSet
}

// A change deletes some offsets of a run or, with none, retires it.
type change struct {
	run *run
	deletion
}

func (c change) retires() bool { return c.offsets.count == 0 }

func (r *run) live() bool { return r.fate.Load().retired == 0 }

func memoryOf(rows *cluster.Rows) int64 {
	if rows == nil {
		return 0
	}
	return int64(len(rows.Data)) + runOverhead
}

// deletedAt returns the offsets that were deleted once a commit was made, and their number.
func (f *fate) deletedAt(at plan.Commit) (Bitmap, int64) {
	later := f.recent[sort.Search(len(f.recent), func(i int) bool { return f.recent[i].commit > at }):]
	if len(later) == 0 {
		return f.deleted, f.count
	}
	deleted, count := slices.Clone(f.deleted), f.count
	for _, d := range later {
		for offset := range d.offsets.all {
			deleted.flip(offset)
		}
		count -= d.offsets.count
	}
	if count == 0 {
		return nil, 0
	}
	return deleted, count
}

// add gives the rows or the segment of a piece the next row numbers.
func (t *table) add(piece *cluster.Piece, commit plan.Commit, rewritten bool) {
	r := &run{first: t.nextRow, count: rowsOf(piece.Rows, piece.Segment), born: commit, rewritten: rewritten, rows: piece.Rows, segment: piece.Segment}
	r.fate.Store(untouched)
	t.runs = append(t.runs, r)
	t.nextRow += r.count
}

func rowsOf(rows *cluster.Rows, segment *cluster.Segment) int64 {
	switch {
	case rows != nil:
		return int64(rows.Count)
	case segment != nil:
		return segment.Rows
	}
	return 0
}

// following returns the first of runs that ends after a row, or nil.
func following(runs []*run, row int64) *run {
	i := sort.Search(len(runs), func(i int) bool { return runs[i].first+runs[i].count > row })
	if i == len(runs) {
		return nil
	}
	return runs[i]
}

// delete deletes those of some rows that are live.
func (t *table) delete(sets []rowSet, commit plan.Commit) {
	var count int64
	for _, set := range sets {
		count += set.count
	}
	if count <= fewDeletions {
		t.deleteFew(sets, commit)
		return
	}
	marked := map[*run]Bitmap{}
	var r *run
	var marks Bitmap
	for _, set := range sets {
		for row := range set.all {
			if r == nil || row < r.first || row >= r.first+r.count {
				if r = following(t.runs, row); r == nil || row < r.first || !r.live() {
					r = nil
					continue
				}
				if marks = marked[r]; marks == nil {
					marks = make(Bitmap, bitmapWords(r.count))
					marked[r] = marks
				}
			}
			marks[(row-r.first)>>6] |= 1 << ((row - r.first) & 63)
		}
	}
	for _, r := range slices.SortedFunc(maps.Keys(marked), func(a, b *run) int { return cmp.Compare(a.first, b.first) }) {
		t.deleteFrom(r, marked[r], commit)
	}
}

// fewDeletions is how many rows are sooner listed than found in the bitmaps of their runs.
const fewDeletions = 4096

// deleteFew is delete with one pass over each bitmap, which copies it.
func (t *table) deleteFew(sets []rowSet, commit plan.Commit) {
	var rows []int64
	for _, set := range sets {
		rows = slices.AppendSeq(rows, set.all)
	}
	slices.Sort(rows)
	for rows = slices.Compact(rows); len(rows) > 0; {
		r := following(t.runs, rows[0])
		if r == nil || rows[0] < r.first || !r.live() {
			rows = rows[1:]
			continue
		}
		old, offsets := r.fate.Load(), []int64(nil)
		for ; len(rows) > 0 && rows[0] < r.first+r.count; rows = rows[1:] {
			if offset := rows[0] - r.first; !old.deleted.Has(offset) {
				offsets = append(offsets, offset)
			}
		}
		if len(offsets) == 0 {
			continue
		}
		deleted := slices.Clone(old.deleted)
		if deleted == nil {
			deleted = make(Bitmap, bitmapWords(r.count))
		}
		for _, offset := range offsets {
			deleted.flip(offset)
		}
		t.noteDeletion(r, deleted, deletion{commit, newRowSet(slices.Values(offsets))})
	}
}

// deleteFrom deletes the marked offsets of a run, and takes over marks.
func (t *table) deleteFrom(r *run, marks Bitmap, commit plan.Commit) {
	old := r.fate.Load()
	for i, word := range old.deleted {
		marks[i] &^= word
	}
	d := deletion{commit, newRowSet(rowSet{dense: marks}.all)}
	if d.offsets.count == 0 {
		return
	}
	for i, word := range old.deleted {
		marks[i] |= word
	}
	t.noteDeletion(r, marks, d)
}

// noteDeletion gives a run the bitmap that it has after d.
func (t *table) noteDeletion(r *run, deleted Bitmap, d deletion) {
	old := r.fate.Load()
	r.fate.Store(&fate{deleted: deleted, count: old.count + d.offsets.count, recent: append(old.recent, d)})
	t.history = append(t.history, change{r, d})
}

func (t *table) retire(r *run, commit plan.Commit, cleared bool) {
	f := *r.fate.Load()
	f.retired, f.cleared = commit, cleared
	r.fate.Store(&f)
	t.history = append(t.history, change{r, deletion{commit: commit}})
}

// chooseParts returns those of runs that parts name, in order, and whether it found
// every segment. exists says which runs may be chosen.
func chooseParts(runs []*run, parts *plan.Parts, exists func(*run) bool) (chosen []*run, whole bool) {
	segments := make(map[int64]bool, len(parts.Segments))
	for _, first := range parts.Segments {
		segments[first] = true
	}
	for _, r := range runs {
		if (r.rows != nil && r.born <= parts.MemoryThrough || r.segment != nil && segments[r.first]) && exists(r) {
			chosen = append(chosen, r)
			delete(segments, r.first)
		}
	}
	return chosen, len(segments) == 0
}

// reclaim forgets the history up to a commit. It returns the runs that went with it, and
// the bytes of the deletions that it folded.
func (t *table) reclaim(horizon plan.Commit) (dropped []*run, folded int64) {
	for len(t.history) > 0 && t.history[0].commit <= horizon {
		c := t.history[0]
		t.history, t.reclaimed = t.history[1:], c.commit
		if c.retires() {
			dropped = append(dropped, c.run)
			continue
		}
		f := *c.run.fate.Load()
		if f.recent = f.recent[1:]; len(f.recent) == 0 {
			f.recent = nil
		}
		c.run.fate.Store(&f)
		folded += c.offsets.bytes()
	}
	// Copies let go of what the old arrays still point to.
	if len(dropped) > 0 || len(t.history) == 0 {
		t.history = append([]change(nil), t.history...)
	}
	if len(dropped) > 0 {
		kept := make([]*run, 0, len(t.runs)-len(dropped))
		for _, r := range t.runs {
			if r.live() || r.fate.Load().retired > horizon {
				kept = append(kept, r)
			}
		}
		t.runs = kept
	}
	return dropped, folded
}
