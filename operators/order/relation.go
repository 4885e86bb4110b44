package order

import (
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
)

// A Relation is sorted rows that any number of drivers can read by position. If they
// do not fit in memory, the runs are merged into pages on disk, a column to a block.
type Relation struct {
	// Ready is the step after which the rows can be read.
	Ready *pipeline.Step

	sorter *Sorter
	rows   int
	pages  [][]spill.Block // by page, then by column

	merger *runMerger
	page   *vector.Batch
}

// NewRelation ends input in a sort. The schema must not change afterwards.
func NewRelation(g *pipeline.Graph, part *pipeline.Part, input *pipeline.Stream, schema *Schema, keys []Key) *Relation {
	s := newSorter(g, part, schema, keys, Everything)
	r := &Relation{sorter: s}
	r.Ready = g.Job(part, func() int {
		if s.table != nil {
			r.rows = s.table.rows
		}
		return min(len(s.runs), 1)
	}, func(int) error { return r.writePages() }, s.consume(input))
	g.Defer(r.endMerge)
	return r
}

// writePages returns wait.ErrYield until the runs are merged.
func (r *Relation) writePages() error {
	if r.merger == nil {
		r.merger, r.page = r.sorter.mergeRuns(r.sorter.runs, pageRows), vector.NewBatch(r.sorter.schema.Types)
	}
	r.merger.batchRows = pageRows - r.page.Rows
	b, err := r.merger.Next()
	if err != nil {
		return err
	}
	if b != nil {
		r.page.Append(b)
		r.rows += b.Rows
	}
	if r.page.Rows == pageRows || b == nil && r.page.Rows > 0 {
		blocks := make([]spill.Block, len(r.page.Columns))
		for i := range blocks {
			if blocks[i], err = r.sorter.file.Write(&vector.Batch{Columns: r.page.Columns[i : i+1], Rows: r.page.Rows}); err != nil {
				return err
			}
		}
		r.pages = append(r.pages, blocks)
		r.page.Reset(0)
	}
	if b != nil {
		return wait.ErrYield
	}
	r.endMerge()
	return nil
}

func (r *Relation) endMerge() {
	if r.merger != nil {
		r.merger.Close()
		r.page.Release()
		r.merger = nil
	}
}

// Len returns the number of rows.
func (r *Relation) Len() int { return r.rows }

// Release frees the rows before the graph ends.
func (r *Relation) Release() { r.sorter.release() }

// A Reader reads one column of a Relation, for one driver. What it returns is flat,
// though a decimal may be narrow, and is lent until its next call.
type Reader struct {
	relation *Relation
	column   int
	out      *vector.Vector
	rows     []uint32

	// For a relation on disk: the page last read, and a view of it.
	loader spill.Loader
	page   *vector.Batch
	loaded int
	view   *vector.Vector
}

// NewReader returns a reader of a column of the schema. It must be closed.
func (r *Relation) NewReader(column int) *Reader {
	t := r.sorter.schema.Types[column : column+1]
	return &Reader{relation: r, column: column, out: vector.New(t[0]), page: vector.NewBatch(t), loaded: -1, view: vector.New(t[0])}
}

// Range returns the values at n positions, starting at from.
func (r *Reader) Range(from, n int) (*vector.Vector, error) {
	if s := r.relation.sorter; s.table != nil {
		s.table.columns[r.column].gather(s.sorting.order[from:from+n], r.out)
		return r.out, nil
	}
	r.out.Reset(0)
	for end := from + n; from < end; {
		if err := r.load(from / pageRows); err != nil {
			return nil, err
		}
		taken := min(end-from, pageRows-from%pageRows)
		if r.view.Slice(r.page.Columns[0], from%pageRows, taken); taken == n {
			return r.view, nil
		}
		r.out.Append(r.view)
		from += taken
	}
	return r.out, nil
}

// At returns the values at the given positions. It is quickest if they ascend.
func (r *Reader) At(positions []int) (*vector.Vector, error) {
	r.rows = memory.Grow(r.rows[:0], len(positions))
	if s := r.relation.sorter; s.table != nil {
		rows, order := r.rows[:len(positions)], s.sorting.order
		for i, position := range positions {
			rows[i] = order[position]
		}
		s.table.columns[r.column].gather(rows, r.out)
		return r.out, nil
	}
	r.out.Reset(0)
	for len(positions) > 0 {
		page, n := positions[0]/pageRows, 0
		for ; n < len(positions) && positions[n]/pageRows == page; n++ {
			r.rows[n] = uint32(positions[n] % pageRows)
		}
		if err := r.load(page); err != nil {
			return nil, err
		}
		r.view.Select(r.page.Columns[0], r.rows[:n])
		r.out.Append(r.view)
		positions = positions[n:]
	}
	return r.out, nil
}

func (r *Reader) load(page int) error {
	if page == r.loaded {
		return nil
	}
	r.loaded = page
	return r.loader.Load(r.relation.sorter.file, r.relation.pages[page][r.column], r.page)
}

// Close recycles the reader's memory.
func (r *Reader) Close() {
	r.out.Release()
	r.view.Release()
	r.page.Release()
	r.loader.Close()
	memory.Free(r.rows)
	r.rows = nil
}
