package join

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
)

// A join with keys and bounds, such as that of events with their user's sessions, tries every
// row of a key's chain. If that turns out to be mostly in vain, one driver sorts the chains,
// and later batches search them as they would a layer.

const (
	// searchCost is how many pairs can be tried in the time that it takes to sort a build
	// row, or to search for a probe row.
	searchCost = 32
	// sortingBytesPerRow is what sortedChains take while they are made.
	sortingBytesPerRow = 56
)

// sortedChains has each chain of an index as a stretch of one order.
type sortedChains struct {
	order []uint32
	words [][]int64
	spans []span // by the chain's first row
}

// sortChains returns nil if it lacks the memory, or if a bound fails.
func (j *join) sortChains(t *table) *sortedChains {
	size, limit := sortingBytesPerRow*int64(t.rows.Rows), j.graph.Memory.Limit()
	t.chainMemory = memory.Reservation{Account: j.build.Memory}
	if limit > 0 && t.size()+size > limit/2 || !j.graph.Fits(&t.chainMemory, size) {
		return nil
	}
	entries, ok := j.sortedEntries(t)
	if !ok {
		return nil
	}
	c := &sortedChains{spans: make([]span, t.rows.Rows)}
	heads, next := make([]uint32, t.rows.Rows), t.index.links() // both as a row plus one, or 0
	var places uint32
	for head := range t.index.chains {
		c.spans[head] = span{places, places}
		for link := head + 1; link != 0; link = next[link-1] {
			heads[link-1] = head + 1
			places++
		}
	}
	c.order = make([]uint32, places)
	for range j.bounds {
		c.words = append(c.words, make([]int64, places))
	}
	for _, e := range entries {
		if head := heads[e.row]; head != 0 {
			c.spans[head-1].add(e, c.order, c.words)
		}
	}
	return c
}

// narrowChains turns the cursors of a lookup into those of a scan, if the chains are sorted
// or it is time that they were.
func (p *prober) narrowChains() {
	j, t := p.join, p.table
	chains := t.chains.Load()
	if chains == nil {
		waste := t.waste.Add(int64(p.rejected - searchCost*p.input.Rows))
		if p.rejected = 0; waste < searchCost*int64(t.rows.Rows) || t.sorting.Swap(true) {
			return
		}
		if chains = j.sortChains(t); chains == nil {
			return
		}
		t.chains.Store(chains)
	}
	var err error
	if p.boundEvaluator == nil {
		if p.boundEvaluator, err = expr.NewEvaluator(j.boundExprs(), plan.IDs(j.left), j.graph.Env); err != nil {
			return
		}
	}
	values, err := p.boundEvaluator.Eval(p.input)
	if err != nil {
		return // the condition may never come to the row that failed
	}
	p.scanning, p.order = true, chains.order
	rows, cursors, kept := p.cursors.Left, p.cursors.Right, 0
	for i, row := range rows {
		if s := j.candidates(chains.words, chains.spans[cursors[i]], values, int(row)); s.start < s.end {
			rows[kept], cursors[kept], p.ends[row] = row, s.start, s.end
			kept++
		}
	}
	p.cursors.Truncate(kept)
}
