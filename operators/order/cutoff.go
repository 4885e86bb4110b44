package order

import (
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
)

const (
	// maxCutoffRows is the largest top-n that prunes as it goes. A larger one keeps
	// every row, and sorts only the wanted positions.
	maxCutoffRows = 128 << 10
	// minPruneRows is the fewest rows worth pruning away.
	minPruneRows = 256
)

// A cutoff is the best row, of any driver, that is known to have count rows at or
// before it. Only rows that come before it need be kept.
type cutoff struct {
	count   int
	keys    []Key
	publish func(format.KeyFilter) // may be nil

	mu  sync.Mutex
	row atomic.Pointer[[]threshold] // a threshold for each key
}

// offer makes the last row of b the cutoff, if it is better.
func (c *cutoff) offer(b *vector.Batch) {
	row := make([]threshold, len(c.keys))
	for i, key := range c.keys {
		v := b.Columns[key.Column]
		row[i] = threshold{Key: key, typ: v.Type(), value: v.Value(b.Rows - 1), keepsEqual: i < len(c.keys)-1}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.row.Load(); old != nil && !precedes(row, *old) {
		return
	}
	c.row.Store(&row)
	if c.publish != nil {
		c.publish(&row[0])
	}
}

func precedes(a, b []threshold) bool {
	for i, t := range a {
		if c := t.compare(t.typ, t.value, b[i].value); c != 0 {
			return c < 0
		}
	}
	return false
}

// A pruner keeps one driver's table small, by the cutoff.
type pruner struct {
	*cutoff
	sorter           radixSorter
	kept, candidates []uint32
	tied             *vector.Batch
	selected         *vector.Batch
}

func newPruner(c *cutoff, columns []types.Type) *pruner {
	return &pruner{
		cutoff: c, kept: memory.Alloc[uint32](vector.MaxRows), candidates: memory.Alloc[uint32](vector.MaxRows),
		tied: vector.NewBatch(columns), selected: vector.NewBatch(columns),
	}
}

// add appends the rows of b that may qualify, and returns t or a smaller table.
func (p *pruner) add(t *table, b *vector.Batch) *table {
	row := p.row.Load()
	if row != nil {
		if rows := p.before(*row, b); len(rows) < b.Rows {
			p.selected.Select(b, rows)
			b = p.selected
		}
	}
	t.append(b, 0, b.Rows)
	// A scan that is told the cutoff may skip far more than these rows, so it is told soon.
	awaited := p.publish != nil && p.count > 0 && (t.rows >= 2*p.count || row == nil && t.rows >= p.count)
	if awaited || t.rows >= 2*p.count+minPruneRows || row == nil && t.rows > p.count && t.rows > minPruneRows {
		return p.prune(t)
	}
	return t
}

// before returns the rows of b that come before the cutoff, in any order.
func (p *pruner) before(row []threshold, b *vector.Batch) []uint32 {
	candidates := row[0].Select(b.Columns[row[0].Column], p.candidates)
	if len(row) == 1 {
		return candidates
	}
	kept := p.kept[:0]
	for i := 0; i < len(row) && len(candidates) > 0; i++ {
		t, v := &row[i], p.tied.Columns[row[i].Column]
		v.Gather(b.Columns[t.Column], candidates)
		var signs [vector.MaxRows]int8
		t.signs(signs[:len(candidates)], v)
		tied := candidates[:0]
		for j, candidate := range candidates {
			if signs[j] < 0 {
				kept = append(kept, candidate)
			} else if signs[j] == 0 {
				tied = append(tied, candidate)
			}
		}
		candidates = tied
	}
	return kept
}

// prune replaces t by its first count rows, and offers the last of them.
func (p *pruner) prune(t *table) *table {
	best, sorting := newTable(t.types, t.keys), newSorting(t, Range{To: p.count})
	sorting.complete(&p.sorter)
	for from := 0; from < p.count; from += vector.MaxRows {
		t.gather(sorting.order[from:min(from+vector.MaxRows, p.count)], p.selected)
		best.append(p.selected, 0, p.selected.Rows)
	}
	p.offer(p.selected)
	sorting.release()
	t.clear()
	return best
}

func (p *pruner) release() {
	p.sorter.release()
	memory.Free(p.kept)
	memory.Free(p.candidates)
	p.tied.Release()
	p.selected.Release()
}
