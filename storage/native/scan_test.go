package native

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/region"
)

// randomHistory fills the shelf with pieces and segments, and adds and drops columns between
// them. It returns the table as it ends, with the unstored fields, and the rows that are wanted.
func randomHistory(r *rand.Rand, s *shelf) (*plan.Table, *vector.Batch) {
	table, last := tableOf(everyType...), plan.FieldID(len(everyType))
	table.Native.PageRows = []int{0, 16}[r.IntN(2)]
	var rows []map[plan.FieldID]types.Value
	for range 8 {
		if i := r.IntN(len(table.Fields)); r.IntN(3) == 0 {
			t := table.Fields[i].Type
			table.Fields, table.Native.Fields = slices.Delete(table.Fields, i, i+1), slices.Delete(table.Native.Fields, i, i+1)
			last++
			addField(table, last, t, []types.Value{types.Null, valueOf(t, 5), edgesOf(t)[0]}[r.IntN(3)])
		}
		groups := []*vector.Batch{randomBatch(r, table, 1+r.IntN(150)), randomBatch(r, table, 1+r.IntN(150))}[:1+r.IntN(2)]
		var run *region.Run
		if len(groups) == 1 && r.IntN(2) == 0 {
			run = s.add(EncodeRows(table.Native.Fields, groups[0]), nil)
		} else {
			run = s.add(nil, s.write(table, groups...))
		}
		wanted, offset := thin(r, run), int64(0)
		for _, b := range groups {
			for i := range b.Rows {
				if offset++; !wanted[offset-1] {
					continue
				}
				row := map[plan.FieldID]types.Value{
					plan.RowIDField:  types.IntValue(1<<plan.RowNumberBits + run.First + offset - 1),
					plan.WeightField: types.IntValue(run.Weight), plan.CommitField: types.IntValue(int64(run.Commit)),
				}
				for c, f := range table.Native.Fields {
					row[f.ID] = b.Columns[c].Value(i)
				}
				rows = append(rows, row)
			}
		}
	}
	table = table.With(plan.WeightField).With(plan.CommitField).With(plan.RowIDField)
	want := vector.NewBatch(plan.Types(scanOf(table).Read))
	want.Rows = len(rows)
	for _, row := range rows {
		for c, f := range table.Native.Fields {
			value, stored := row[f.ID]
			if !stored {
				value = f.Absent
			}
			want.Columns[c].AppendValue(value)
		}
	}
	return table, want
}

// thin may leave out some rows of a run, and returns which are wanted.
func thin(r *rand.Rand, run *region.Run) []bool {
	wanted, way, share := make([]bool, run.Count), r.IntN(3), []float64{0.01, 0.5, 0.99}[r.IntN(3)]
	if way == 1 {
		run.Omit = make(region.Bitmap, (run.Count+63)/64)
	}
	surely := r.Int64N(run.Count)
	for offset := range run.Count {
		switch wanted[offset] = way == 0 || offset == surely || r.Float64() < share; {
		case way == 1 && !wanted[offset]:
			run.Omit[offset/64] |= 1 << (offset % 64)
		case way == 2 && wanted[offset]:
			run.Only, run.Weight = append(run.Only, offset), -1
		}
	}
	return wanted
}

func randomFilter(r *rand.Rand, rows *vector.Batch) *expr.Expr {
	c := r.IntN(len(rows.Columns))
	t := rows.Columns[c].Type()
	column := expr.Column(expr.ColumnID(c+1), t)
	constant := func() *expr.Expr {
		if edges := edgesOf(t); r.IntN(5) == 0 {
			return expr.Constant(t, edges[r.IntN(len(edges))])
		}
		return expr.Constant(t, rows.Columns[c].Value(r.IntN(rows.Rows)))
	}
	switch roll := r.IntN(10); {
	case roll == 0 || t.Kind == types.KindJSON:
		return expr.Predicate([]string{expr.IsNull, expr.IsNotNull}[r.IntN(2)], column)
	case roll == 1:
		return expr.Or(randomFilter(r, rows), randomFilter(r, rows))
	case roll == 2:
		return must(expr.In(column, constant(), constant()))
	}
	names := []string{expr.Equal, expr.NotEqual, expr.Less, expr.LessEqual, expr.Greater, expr.GreaterEqual, expr.NotDistinct}
	return expr.Predicate(names[r.IntN(len(names))], column, constant())
}

func TestRandomScans(t *testing.T) {
	pruned := int64(0)
	for seed := range seeds(12) {
		r := rand.New(rand.NewPCG(seed, 2))
		s := newShelf(t, []int64{0, 64 << 20}[seed%2])
		table, want := randomHistory(r, s)
		for round := range 60 {
			scan := scanOf(table)
			for range min(round, 1+r.IntN(2)) {
				scan.Filters = append(scan.Filters, randomFilter(r, want))
			}
			scan.FilterOnly = r.IntN(2) * r.IntN(len(scan.Read)+1)
			condition := expr.And(scan.Filters...)
			where := fmt.Sprintf("seed %d, where %s", seed, condition.Format(func(id expr.ColumnID) string { return fmt.Sprint(scan.Read[id-1].Type, id) }))
			passed := must(must(expr.NewFilter(condition, plan.IDs(scan.Read), expr.Env{})).Select(want))
			got, counters, err := s.scan(format.Request{Scan: scan, BatchRows: []int{0, 7}[r.IntN(2)]})
			if err != nil || got.Rows != len(passed) {
				t.Fatalf("%s: %d rows, want %d: %v", where, got.Rows, len(passed), err)
			}
			for c, column := range got.Columns {
				for i, row := range passed {
					if a, b := column.Peek(i), want.Columns[c].Peek(int(row)); !identical(column.Type(), a, b) {
						t.Fatalf("%s: row %d of %s is %#v, want %#v", where, row, column.Type(), a, b)
					}
				}
			}
			pruned += counters["segments_pruned"]
		}
	}
	if pruned == 0 {
		t.Error("no segment was pruned")
	}
}

// threeSegments holds the keys 0 to 299, and then gains a column whose old value is 9.
func threeSegments(t *testing.T) (*shelf, *plan.Table) {
	s, table := newShelf(t, 0), tableOf(types.Int64, types.Int32, types.Text)
	for first := 0; first < 300; first += 100 {
		s.add(nil, s.write(table, counting(first, 50), counting(first+50, 50)))
	}
	addField(table, 4, types.Int64, types.IntValue(9))
	return s, table
}

func TestAPrunedSegmentIsNotOpened(t *testing.T) {
	s, table := threeSegments(t)
	s.runs[0].Segment.Container++
	s.runs[2].Segment.Container++
	equals := func(column expr.ColumnID, n int64) *expr.Expr {
		return expr.Predicate(expr.Equal, expr.Column(column, types.Int64), expr.Constant(types.Int64, types.IntValue(n)))
	}
	for _, c := range []struct {
		filter       *expr.Expr
		rows, pruned int
	}{{equals(1, 150), 1, 2}, {equals(1, 300), 0, 3}, {equals(4, 8), 0, 3}} {
		got, counters, err := s.scan(format.Request{Scan: scanOf(table, c.filter)})
		if err != nil || got.Rows != c.rows || counters["segments_pruned"] != int64(c.pruned) {
			t.Errorf("%d rows, %v, %v; want %d rows and %d segments pruned", got.Rows, counters, err, c.rows, c.pruned)
		}
	}
}

func TestATopNMeetsItsRowsFirst(t *testing.T) {
	s, table := threeSegments(t)
	s.runs[0], s.runs[1] = s.runs[1], s.runs[0]
	for prefers, want := range map[int]int64{1: 250, -1: 0} {
		top := format.DynamicFilter{Prefers: prefers, Current: func() format.KeyFilter { return nil }}
		got, _, err := s.scan(format.Request{Scan: scanOf(table), Dynamic: []format.DynamicFilter{top}})
		if err != nil || got.Rows != 300 || got.Columns[0].Peek(0).Int() != want {
			t.Errorf("preferring %d: %d rows from %v, %v", prefers, got.Rows, got.Columns[0].Peek(0), err)
		}
	}
}

func TestDamageSendsAScanToAnotherReplicaIfThereIsOne(t *testing.T) {
	s, table := threeSegments(t)
	blocks, _ := filepath.Glob(filepath.Join(s.dir, fmt.Sprint(s.runs[1].Segment.Container, ".*"), "*.block"))
	data := must(os.ReadFile(blocks[0]))
	data[len(data)/4] ^= 1
	if err := os.WriteFile(blocks[0], data, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, want := range []sqlerr.Code{sqlerr.DataCorrupted, sqlerr.ConnectionFailure} {
		if _, _, err := s.scan(format.Request{Scan: scanOf(table)}); sqlerr.CodeOf(err) != want {
			t.Errorf("with the voters %v: got %v, want %s", s.voters, err, want)
		}
		s.voters = append(s.voters, 2, 3)
	}
}

func TestAForgottenSegmentLeavesTheCache(t *testing.T) {
	s, table := newShelf(t, 64<<20), tableOf(types.Int64)
	segment := s.write(table, &vector.Batch{Rows: 2, Columns: []*vector.Vector{vector.Of(types.Int64, types.IntValue(1), types.IntValue(2))}})
	s.add(nil, segment)
	cached := func() bool {
		_, counters, err := s.scan(format.Request{Scan: scanOf(table)})
		if err != nil {
			t.Fatal(err)
		}
		return counters["cached_chunks"] > 0
	}
	rpctest.Eventually(t, "the chunk is cached", cached)
	if Forget(s.cache, segment.Container); cached() {
		t.Error("the chunk is still cached")
	}
}
