package region

import (
	"math/bits"
	"sync"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

// A View is what one read of one table in one region has to scan. Nothing in it changes,
// and nothing may be changed by its reader.
type View struct {
	// Runs are in the order of their rows or, in a change feed, of their commits, with
	// each commit's deletions before its insertions.
	Runs []Run

	released sync.Once
	release  func()
}

// Release lets the view's containers be deleted. It may be called more than once.
func (v *View) Release() {
	if v.release != nil {
		v.released.Do(v.release)
	}
}

// A Run is consecutive rows of a table, of which at least one is wanted.
type Run struct {
	// First is the number in the region of the row at offset 0, and Count is how many
	// rows are stored, wanted or not.
	First, Count int64
	// Commit bore the run or, with a Weight of -1, deleted the wanted rows.
	Commit plan.Commit
	// Weight is -1 for deletions in a change feed, and otherwise 1.
	Weight int64

	// One of Rows and Segment is set.
	Rows    *cluster.Rows
	Segment *cluster.Segment

	// At most one of Omit and Only is set. Omit has the offsets of the rows to leave
	// out. Only has the offsets of the only rows wanted, in increasing order.
	Omit Bitmap
	Only []int64
}

// Wanted returns the number of rows that Omit and Only leave.
func (r *Run) Wanted() int64 {
	if r.Only != nil {
		return int64(len(r.Only))
	}
	return r.Count - r.Omit.Count()
}

// A Bitmap is a set of offsets in a run: offset i is bit i%64 of word i/64. It is nil, or
// has a bit for every row.
type Bitmap []uint64

// Has reports whether an offset is in the set.
func (b Bitmap) Has(offset int64) bool {
	return b != nil && b[offset>>6]&(1<<(offset&63)) != 0
}

// Count returns the size of the set.
func (b Bitmap) Count() int64 {
	n := 0
	for _, word := range b {
		n += bits.OnesCount64(word)
	}
	return int64(n)
}

func (b Bitmap) flip(offset int64) { b[offset>>6] ^= 1 << (offset & 63) }

func bitmapWords(rows int64) int { return int((rows + 63) >> 6) }
