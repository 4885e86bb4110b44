package native

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/region"
)

// A pieceReader reads rows in memory. It decodes all the pieces of a morsel into one long
// batch, filters that, and lends what passes in full batches.
type pieceReader struct {
	scan        *Scan
	filter      *expr.Filter
	reservation memory.Reservation

	columns []storedColumn
	// all has every stored row; its strings lie in the pieces. chosen selects from it.
	all, chosen *vector.Batch
	// wanted are the rows still to be lent.
	wanted, store, passed []uint32
	out                   vector.Batch
	rows                  int64
}

func newPieceReader(s *Scan) (*pieceReader, error) {
	scan := s.request.Scan
	r := &pieceReader{
		scan: s, reservation: memory.Reservation{Account: s.request.Memory},
		all: vector.NewBatch(plan.Types(scan.Read)), chosen: vector.NewBatch(plan.Types(scan.Read)),
	}
	r.out.Columns = r.chosen.Columns[:len(scan.Read)-scan.FilterOnly]
	var err error
	if len(scan.Filters) > 0 {
		r.filter, err = expr.NewFilter(expr.And(scan.Filters...), plan.IDs(scan.Read), s.request.Env)
	}
	return r, err
}

func (r *pieceReader) open(m morsel) (err error) {
	if m.runs, err = r.withKeys(m); err != nil {
		return err
	}
	total := 0
	for i := range m.runs {
		total += m.runs[i].Rows.Count
	}
	r.all.Reset(total)
	r.store = memory.Grow(r.store[:0], total)
	r.wanted, r.rows = r.store[:0], r.rows+int64(total)
	for i, at := 0, 0; i < len(m.runs); i++ {
		run := &m.runs[i]
		if err := r.decode(m.region, run, at); err != nil {
			return err
		}
		r.want(run, at)
		at += run.Rows.Count
	}
	if err := r.reservation.Resize(r.all.Size()); err != nil {
		return err
	}
	return r.applyFilters()
}

// withKeys leaves out the pieces in which a join's filter finds none of its keys, so that
// a lookup decodes just one column of most.
func (r *pieceReader) withKeys(m morsel) (runs []region.Run, err error) {
	dynamic := r.scan.request.Dynamic
	if len(dynamic) == 0 || dynamic[0].Prefers != 0 || dynamic[0].Current() == nil || len(m.runs) == 1 {
		return m.runs, nil
	}
	total := 0
	for i := range m.runs {
		total += m.runs[i].Rows.Count
	}
	r.all.Reset(total)
	column := r.all.Columns[dynamic[0].Column]
	for i, at := 0, 0; i < len(m.runs); i++ {
		if r.columns, err = appendColumns(r.columns[:0], m.runs[i].Rows); err != nil {
			return nil, err
		}
		c := findColumn(r.columns, r.scan.field(dynamic[0].Column).ID, new(int))
		if c == nil {
			return m.runs, nil
		}
		if err := c.decode(column, at, m.runs[i].Rows.Count); err != nil {
			return nil, err
		}
		at += m.runs[i].Rows.Count
	}
	r.passed = memory.Grow(r.passed[:0], total)
	passed, end := dynamic[0].Current().Select(column, r.passed), 0
	for _, run := range m.runs {
		end += run.Rows.Count
		if n, _ := slices.BinarySearch(passed, uint32(end)); n > 0 {
			runs, passed = append(runs, run), passed[n:]
		}
	}
	return runs, nil
}

// decode puts a piece's rows in r.all, from at on.
func (r *pieceReader) decode(in plan.RegionID, run *region.Run, at int) (err error) {
	if r.columns, err = appendColumns(r.columns[:0], run.Rows); err != nil {
		return err
	}
	n, hint := run.Rows.Count, 0
	for i, v := range r.all.Columns {
		id := r.scan.field(i).ID
		if c := findColumn(r.columns, id, &hint); c != nil {
			if err := c.decode(v, at, n); err != nil {
				return err
			}
		} else if value := r.scan.supplied(i, in, run); id == plan.RowIDField {
			for row := range n {
				vector.Values[int64](v)[at+row] = value.Int() + int64(row)
			}
		} else {
			fill(v, at, n, value)
		}
	}
	return nil
}

// fill sets n rows of v, from at on, to one value.
func fill(v *vector.Vector, at, n int, value types.Value) {
	v.SetValue(at, value)
	width := v.Layout().Width()
	raw := v.Raw()[at*width : (at+n)*width]
	for filled := width; filled < len(raw); filled *= 2 {
		copy(raw[filled:], raw[:filled])
	}
	for row := 1; value.IsNull() && row < n; row++ {
		v.SetNull(at + row)
	}
}

func (r *pieceReader) want(run *region.Run, at int) {
	for _, offset := range run.Only {
		r.wanted = append(r.wanted, uint32(at+int(offset)))
	}
	for offset := 0; run.Only == nil && offset < run.Rows.Count; offset++ {
		if !run.Omit.Has(int64(offset)) {
			r.wanted = append(r.wanted, uint32(at+offset))
		}
	}
}

func (r *pieceReader) applyFilters() error {
	for _, dynamic := range r.scan.request.Dynamic {
		if keys := dynamic.Current(); keys != nil && len(r.wanted) > 0 {
			r.choose(r.wanted)
			r.passed = memory.Grow(r.passed[:0], len(r.wanted))
			r.keep(keys.Select(r.chosen.Columns[dynamic.Column], r.passed))
		}
	}
	if r.filter == nil || len(r.wanted) == 0 {
		return nil
	}
	r.choose(r.wanted)
	passed, err := r.filter.Select(r.chosen)
	r.keep(passed)
	return err
}

func (r *pieceReader) choose(rows []uint32) {
	if first := int(rows[0]); int(rows[len(rows)-1])-first == len(rows)-1 {
		r.chosen.Slice(r.all, first, len(rows))
	} else {
		r.chosen.Select(r.all, rows)
	}
}

// keep leaves the wanted rows at some ascending positions.
func (r *pieceReader) keep(positions []uint32) {
	for i, position := range positions {
		r.wanted[i] = r.wanted[position]
	}
	r.wanted = r.wanted[:len(positions)]
}

func (r *pieceReader) next() (*vector.Batch, error) {
	if len(r.wanted) == 0 {
		return nil, nil
	}
	r.out.Rows = min(len(r.wanted), r.scan.request.MaxRows())
	r.choose(r.wanted[:r.out.Rows])
	r.wanted = r.wanted[r.out.Rows:]
	return &r.out, nil
}

func (r *pieceReader) close(counters map[string]int64) {
	r.all.Release()
	r.chosen.Release()
	memory.Free(r.store)
	memory.Free(r.passed)
	r.reservation.Release()
	counters["memory_rows"] += r.rows
}
