package join

import (
	"sync/atomic"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// indexBytesPerRow is a generous estimate of an index, before it is known which it will be.
const indexBytesPerRow = 24

// shortScan is the most rows that are quicker to scan than to search.
const shortScan = 16

// maxTableRows keeps a row's number, plus one, within 32 bits.
const maxTableRows = 1 << 31

// A table is build rows, a flat vector to a column, and an index over their keys. Once
// indexed it is only read, apart from its matched bits.
type table struct {
	rows *vector.Batch
	keys []*vector.Vector // among the columns of rows

	index index // nil for a nested-loop join, which scans the rows
	// order, if not nil, is the rows that a scan visits. words, layers and partialRows describe it.
	order       []uint32
	words       [][]int64
	layers      []span
	partialRows int
	// branches, if not nil, has the indexed keys of each of the join's branches.
	branches []*table
	// copies is how many times over the rows and their index may come to be held.
	copies int64
	// waste is the pairs that the condition has rejected, less searchCost for each probe row.
	// The driver that sets sorting may go on to set chains.
	waste       atomic.Int64
	sorting     atomic.Bool
	chains      atomic.Pointer[sortedChains]
	chainMemory memory.Reservation
	// matched has a bit for each row, for the kinds of join that emit build rows alone.
	matched []atomic.Uint32
}

func (j *join) newTable() *table {
	t := &table{rows: vector.NewBatch(j.rowTypes), copies: 1}
	if len(j.keys) == 0 {
		t.copies += int64(len(j.branches) + len(j.bounds)/2)
	}
	for _, column := range j.keyColumns {
		t.keys = append(t.keys, t.rows.Columns[column])
	}
	return t
}

func (t *table) size() int64 {
	return t.copies * (t.rows.Size() + indexBytesPerRow*int64(t.rows.Rows))
}

// A phase is work that several threads may share. Phases run one after another.
type phase struct {
	tasks int
	do    func(task int)
}

// seal ends the appending, and returns the work that makes t ready to probe.
func (j *join) seal(t *table, threads int) []phase {
	// A small frozen column lets whatever follows work once for each of its strings.
	const maxFrozenRows = 1 << 15
	for _, column := range t.rows.Columns {
		if column.Layout() == types.LayoutString && t.rows.Rows <= maxFrozenRows {
			column.Freeze()
		}
	}
	if j.tracksBuild {
		t.matched = make([]atomic.Uint32, t.rows.Rows/32+1)
	}
	switch {
	case t.rows.Rows == 0:
		return nil
	case j.extremeColumn >= 0:
		return []phase{{1, func(int) { j.keepExtremes(t) }}}
	case len(j.keys) == 0 && len(j.bounds) > 0 && t.rows.Rows > shortScan:
		return []phase{{1, func(int) { j.sortRows(t) }}}
	case len(j.branches) > 0 && t.rows.Rows > shortScan:
		return j.indexBranches(t)
	case len(t.keys) == 0:
		return nil
	case j.rowAware:
		t.listPartialRows()
	}
	return j.index(t, j.keys, threads)
}

// index returns the work that indexes t's keys, which are the right sides of on.
func (j *join) index(t *table, on []plan.JoinKey, threads int) []phase {
	if index := j.newIntegerIndex(t, on); index != nil {
		t.index = index
		return []phase{{1, func(int) { index.fill(j.graph.Ctx, t.keys[0]) }}}
	}
	index := j.newHashIndex(t, on)
	t.index = index
	return index.phases(threads)
}

// evaluate shows visit the values of exprs for t's rows, a batch at a time, and reports
// whether it got through them all. A failure is no error of the query, whose condition may
// never come to that expression on that row.
func (j *join) evaluate(t *table, exprs []*expr.Expr, visit func(from int, values *vector.Batch)) bool {
	evaluator, err := expr.NewEvaluator(exprs, plan.IDs(j.right), j.graph.Env)
	if err != nil {
		return false
	}
	slice := vector.NewBatch(j.rowTypes)
	defer slice.Release()
	for from := 0; from < t.rows.Rows; from += vector.MaxRows {
		slice.Slice(t.rows, from, min(t.rows.Rows-from, vector.MaxRows))
		values, err := evaluator.Eval(slice)
		if err != nil || j.graph.Ctx.Err() != nil {
			return false
		}
		visit(from, &vector.Batch{Rows: slice.Rows, Columns: values})
	}
	return true
}

func runPhases(phases []phase) {
	for _, p := range phases {
		for task := range p.tasks {
			p.do(task)
		}
	}
}

// mark records that a row has a match, and reports whether it had one already.
func (t *table) mark(row uint32) bool {
	word, bit := &t.matched[row/32], uint32(1)<<(row%32)
	if word.Load()&bit != 0 {
		return true
	}
	word.Or(bit)
	return false
}

// view returns the first n columns as vectors that one driver may use as dictionaries.
func (t *table) view(n int) []*vector.Vector {
	columns := make([]*vector.Vector, n)
	for i, column := range t.rows.Columns[:n] {
		if columns[i] = column; column.ID() == 0 {
			columns[i] = vector.New(column.Type())
			columns[i].Slice(column, 0, column.Len())
		}
	}
	return columns
}

func (t *table) release() {
	if t.index != nil {
		t.index.release()
	}
	if t.sorting.Swap(false) {
		t.chains.Store(nil)
		t.chainMemory.Release()
	}
	t.releaseBranches()
	t.rows.Release()
	t.index, t.matched, t.order, t.words, t.layers = nil, nil, nil, nil, nil
}
