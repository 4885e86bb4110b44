package parquet

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	arrow "github.com/apache/arrow/go/v15/parquet"
	"github.com/apache/arrow/go/v15/parquet/compress"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
)

func randomFilters(r *rand.Rand, table *vector.Batch) (filters []*expr.Expr) {
	term := func() *expr.Expr {
		column := r.IntN(len(table.Columns))
		t, value := table.Columns[column].Type(), table.Columns[column].Value(r.IntN(table.Rows))
		if value.IsNull() || t.IsNested() || t.Kind == types.KindJSON {
			return expr.Predicate([]string{expr.IsNull, expr.IsNotNull}[r.IntN(2)], expr.Column(expr.ColumnID(column+1), t))
		}
		return compare(table, column, []string{expr.Equal, expr.NotEqual, expr.Less, expr.GreaterEqual}[r.IntN(4)], value)
	}
	for range 1 + r.IntN(3) {
		if filter := term(); r.IntN(4) == 0 {
			filters = append(filters, expr.Or(filter, term()))
		} else {
			filters = append(filters, filter)
		}
	}
	return filters
}

func TestRandomScans(t *testing.T) {
	smallPages := []arrow.WriterProperty{arrow.WithDataPageSize(700), arrow.WithBatchSize(333), arrow.WithDictionaryPageSizeLimit(4000)}
	for i, layout := range [][]arrow.WriterProperty{
		nil,
		smallPages,
		append(smallPages[:3:3], arrow.WithDictionaryDefault(false), arrow.WithCompression(compress.Codecs.Snappy)),
		{arrow.WithDataPageVersion(arrow.DataPageV2), arrow.WithDataPageSize(9000), arrow.WithCompression(compress.Codecs.Zstd)},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(i), 1))
			table := randomTable(r, everyType, 9000)
			file := save(t, encode(t, table, map[string]string{"row_group_size": "7000"}, layout...))
			for _, f := range []*Format{newFormat(t, 0), newFormat(t, 1<<28)} {
				check(t, f, file, table, format.Request{Scan: scanOf(fieldsOf(table))})
				for range 12 {
					scan := scanOf(fieldsOf(table), randomFilters(r, table)...)
					scan.FilterOnly = r.IntN(2) * r.IntN(len(scan.Read)+1)
					check(t, f, file, table, format.Request{Scan: scan, BatchRows: []int{0, 0, 100, 7}[r.IntN(4)]})
				}
			}
		})
	}
}

// steppedTable has the row's number, its number modulo 10 but doubled, and a unique text.
func steppedTable(rows int) *vector.Batch {
	table := vector.NewBatch([]types.Type{types.Int64, types.Int32, types.Text})
	for ; table.Rows < rows; table.Rows++ {
		table.Columns[0].AppendValue(types.IntValue(int64(table.Rows)))
		table.Columns[1].AppendValue(types.IntValue(int64(table.Rows % 10 * 2)))
		table.Columns[2].AppendValue(types.StringValue(fmt.Sprint("row number ", table.Rows)))
	}
	return table
}

func TestWorkThatIsLeftOut(t *testing.T) {
	table := steppedTable(40000)
	fields := fieldsOf(table)
	file := save(t, encode(t, table, map[string]string{"row_group_size": "10000"},
		arrow.WithDataPageSize(4000), arrow.WithDictionaryDefault(false), arrow.WithDictionaryFor("c1", true)))
	f := newFormat(t, 0)
	scan := func(filters ...*expr.Expr) map[string]int64 {
		return check(t, f, file, table, format.Request{Scan: scanOf(fields, filters...)})
	}
	if got := scan(compare(table, 0, expr.Equal, types.IntValue(25000))); got["row_groups"] != 1 || got["pages_skipped"] < 4 {
		t.Errorf("one row needs one group, and few of its pages: %v", got)
	}
	if got := scan(compare(table, 1, expr.Equal, types.IntValue(3))); got["bytes_read"] > file.Size/20 {
		t.Errorf("a value in no dictionary needs no other column: %v", got)
	}
	count := scanOf(fields[:1], compare(table, 0, expr.GreaterEqual, types.IntValue(10000)))
	count.FilterOnly = 1
	if got, counters, err := read(t, f, file, format.Request{Scan: count}); err != nil || got.Rows != 30000 || counters["bytes_read"] != 0 {
		t.Errorf("a count that statistics settle needs no page: %d rows, %v, %v", got.Rows, counters, err)
	}
}

// below is a KeyFilter that counts the rows it is asked about.
type below struct {
	limit int64
	asked atomic.Int64
}

func (b *below) MayMatch(low, _ types.Value) bool { return low.Int() < b.limit }

func (*below) KeepsNulls() bool { return false }

func (b *below) Select(v *vector.Vector, rows []uint32) []uint32 {
	b.asked.Add(int64(v.Len()))
	rows = rows[:0]
	for i := range v.Len() {
		if value := v.Peek(i); !value.IsNull() && value.Int() < b.limit {
			rows = append(rows, uint32(i))
		}
	}
	return rows
}

func TestDynamicFilters(t *testing.T) {
	table := steppedTable(100000)
	file := save(t, encode(t, table, map[string]string{"row_group_size": "25000"}))
	scan := func(column int, keys *below) (int, map[string]int64) {
		dynamic := []format.DynamicFilter{{Column: column, Current: func() format.KeyFilter { return keys }}}
		got, counters, err := read(t, newFormat(t, 0), file, format.Request{Scan: scanOf(fieldsOf(table)), Dynamic: dynamic})
		if err != nil {
			t.Fatal(err)
		}
		return got.Rows, counters
	}
	if rows, counters := scan(0, &below{limit: 100}); rows != 100 || counters["row_groups_pruned"] != 3 {
		t.Errorf("a selective filter gave %d rows, %v", rows, counters)
	}
	perEntry := &below{limit: 3}
	if rows, _ := scan(1, perEntry); rows != 20000 || perEntry.asked.Load() > 4*11 {
		t.Errorf("a filter on a dictionary gave %d rows after %d tests", rows, perEntry.asked.Load())
	}
	useless := &below{limit: 1 << 40}
	if rows, _ := scan(0, useless); rows != table.Rows || useless.asked.Load() > int64(table.Rows/2) {
		t.Errorf("a useless filter gave %d rows after %d tests", rows, useless.asked.Load())
	}
}

func TestFilterDoesNotFailOnRejectedEntries(t *testing.T) {
	table := steppedTable(5000)
	file := save(t, encode(t, table, nil))
	quotient := must(expr.Call("/", expr.Constant(types.Int32, types.IntValue(8)), expr.Column(2, types.Int32)))
	check(t, newFormat(t, 0), file, table, format.Request{Scan: scanOf(fieldsOf(table),
		compare(table, 1, expr.NotEqual, types.IntValue(0)),
		must(expr.Call(">", quotient, expr.Constant(types.Int32, types.IntValue(1)))))})
}

func TestCache(t *testing.T) {
	table := steppedTable(60000)
	file := save(t, encode(t, table, map[string]string{"row_group_size": "2000"}, arrow.WithDictionaryDefault(true)))
	request := format.Request{Scan: scanOf(fieldsOf(table))}
	warmed := func(cacheBytes int64) map[string]int64 {
		f := newFormat(t, cacheBytes)
		check(t, f, file, table, request)
		f.cache.chunks.Wait()
		return check(t, f, file, table, request)
	}
	if got := warmed(64 << 20); got["cached_chunks"] != 90 || got["bytes_read"] != 0 {
		t.Errorf("a scan that fits should not be read again: %v", got)
	}
	cleared := newFormat(t, 64<<20)
	check(t, cleared, file, table, request)
	if cleared.ClearCache(); check(t, cleared, file, table, request)["cached_chunks"] != 0 {
		t.Error("chunks outlived ClearCache")
	}
	if got := warmed(2500 << 10); got["cached_chunks"] == 0 || got["bytes_read"] == 0 {
		t.Errorf("part of a scan that nearly fits should stay: %v", got)
	}
	for _, cacheBytes := range []int64{0, 512 << 10} {
		if got := warmed(cacheBytes); got["cached_chunks"] != 0 {
			t.Errorf("a cache of %d bytes should not be filled: %v", cacheBytes, got)
		}
	}
}

func TestDescribe(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	table := steppedTable(60000)
	for i := range table.Rows {
		table.Columns[0].SetValue(i, randomValue(r, types.Int64, 2000, 0.25))
		if value := table.Columns[0].Peek(i); !value.IsNull() {
			table.Columns[0].SetValue(i, types.IntValue(value.Int()*1000))
		}
	}
	file := save(t, encode(t, table, map[string]string{"row_group_size": "3000"}, arrow.WithDictionaryDefault(true)))
	fields, rows, stats, err := newFormat(t, 0).Describe(t.Context(), file)
	if err != nil || rows != 60000 || len(fields) != 3 {
		t.Fatal(fields, rows, err)
	}
	near := func(got, want float64) bool { return got > want*0.75 && got < want*1.25 }
	if s := stats[0]; !near(s.Distinct, 2000) || !near(s.NullFraction, 0.25) || s.Min.Int() != -666000 || s.Max.Int() != 1333000 {
		t.Errorf("numbers: %+v", s)
	}
	if !near(stats[1].Distinct, 10) || !near(stats[2].Width, 16) {
		t.Errorf("got %+v", stats[1:])
	}
}
