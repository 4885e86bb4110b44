package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	other "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
)

// A foreignRow is written by another library, in encodings that our writer never uses.
type foreignRow struct {
	Even     int64            `parquet:"even,delta"`
	Wild     int64            `parquet:"wild,delta"`
	Small    *int32           `parquet:"small,optional"`
	Ratio    float32          `parquet:"ratio,split"`
	Prefixed string           `parquet:"prefixed,delta"`
	Sized    string           `parquet:"sized"`
	Coded    string           `parquet:"coded,dict"`
	Flag     bool             `parquet:"flag"`
	Big      uint64           `parquet:"big"`
	Old      []int32          `parquet:"old"`
	Pairs    map[string]int64 `parquet:"pairs"`
}

var (
	pairType      = types.Struct(types.Field{Name: "key", Type: types.Text}, types.Field{Name: "value", Type: types.Int64})
	foreignFields = []types.Field{
		{Name: "even", Type: types.Int64}, {Name: "wild", Type: types.Int64}, {Name: "small", Type: types.Int32},
		{Name: "ratio", Type: types.Float32}, {Name: "prefixed", Type: types.Text}, {Name: "sized", Type: types.Text},
		{Name: "coded", Type: types.Text}, {Name: "flag", Type: types.Bool}, {Name: "big", Type: types.Decimal(20, 0)},
		{Name: "old", Type: types.List(types.Int32)}, {Name: "pairs", Type: types.List(pairType)},
	}
)

func foreignRowAt(i int) (foreignRow, []types.Value) {
	row := foreignRow{
		Even: int64(2 * i), Wild: int64(i) * (math.MaxInt64 / 7) >> (i / 130 % 64), Ratio: float32(i) / 8,
		Prefixed: fmt.Sprintf("a shared prefix %05d", i), Sized: strings.Repeat("é", i%9), Coded: fmt.Sprint("code ", i%7),
		Flag: i%3 == 0, Big: math.MaxUint64 - uint64(i), Old: make([]int32, i%3), Pairs: map[string]int64{"n": int64(i)},
	}
	small := types.Null
	if i%5 != 0 {
		row.Small, small = new(int32(-i)), types.IntValue(int64(-i))
	}
	return row, []types.Value{
		types.IntValue(row.Even), types.IntValue(row.Wild), small, types.FloatValue(float64(row.Ratio)),
		types.StringValue(row.Prefixed), types.StringValue(row.Sized), types.StringValue(row.Coded), types.BoolValue(row.Flag),
		types.Int128Value(types.Int128{Lo: row.Big}), types.NestedValue(types.List(types.Int32), make([]types.Value, i%3)...),
		types.NestedValue(types.List(pairType), types.NestedValue(pairType, types.StringValue("n"), types.IntValue(int64(i)))),
	}
}

func foreignFile(t testing.TB, rows int, options ...other.WriterOption) ([]byte, *vector.Batch) {
	t.Helper()
	var out bytes.Buffer
	w := other.NewGenericWriter[foreignRow](&out, options...)
	table := &vector.Batch{Rows: rows}
	for _, f := range foreignFields {
		table.Columns = append(table.Columns, vector.New(f.Type))
	}
	for i := range rows {
		row, values := foreignRowAt(i)
		must(w.Write([]foreignRow{row}))
		for c, value := range values {
			table.Columns[c].AppendValue(value)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), table
}

func TestForeignEncodingsAndCodecs(t *testing.T) {
	for _, codec := range []compress.Codec{&other.Uncompressed, &other.Snappy, &other.Gzip, &other.Brotli, &other.Zstd, &other.Lz4Raw} {
		for version := 1; version <= 2; version++ {
			contents, table := foreignFile(t, 3000, other.Compression(codec), other.DataPageVersion(version), other.PageBufferSize(12000))
			check(t, newFormat(t, 0), save(t, contents), table, format.Request{Scan: scanOf(foreignFields)})
		}
	}
}

func TestPageIndexAndBloomFilter(t *testing.T) {
	contents, table := foreignFile(t, 5000, other.PageBufferSize(1000),
		other.BloomFilters(other.SplitBlockFilter(16, "even"), other.SplitBlockFilter(16, "prefixed")))
	f, file := newFormat(t, 0), save(t, contents)
	scan := func(filters ...*expr.Expr) map[string]int64 {
		return check(t, f, file, table, format.Request{Scan: scanOf(foreignFields, filters...)})
	}
	if got := scan(compare(table, 0, expr.GreaterEqual, types.IntValue(4000)), compare(table, 2, expr.Greater, types.IntValue(-2100))); got["rows_pruned_by_page_index"] < 4000 {
		t.Errorf("two ranges that barely meet: %v", got)
	}
	scan(expr.Predicate(expr.IsNull, expr.Column(3, types.Int32)))
	for i := 0; i < table.Rows; i += 499 {
		scan(compare(table, 0, expr.Equal, types.IntValue(int64(2*i))))
		scan(compare(table, 4, expr.Equal, table.Columns[4].Value(i)))
		if got := scan(compare(table, 0, expr.Equal, types.IntValue(int64(2*i+1)))); got["pages"] != 0 {
			t.Errorf("%d is not in the Bloom filter: %v", 2*i+1, got)
		}
	}
}

func TestChecksums(t *testing.T) {
	contents, _ := foreignFile(t, 100)
	contents[bytes.Index(contents, []byte("code 3"))] = 'm'
	_, _, err := read(t, newFormat(t, 0), save(t, contents), format.Request{Scan: scanOf(foreignFields)})
	expectError(t, err, sqlerr.DataCorrupted, "data.parquet", "row group 0", `"coded"`, "checksum")
}

func expectError(t *testing.T, err error, code sqlerr.Code, mentions ...string) {
	t.Helper()
	if _, ok := errors.AsType[*sqlerr.Error](err); !ok || sqlerr.CodeOf(err) != code {
		t.Fatalf("got %v (%s), want %s", err, sqlerr.CodeOf(err), code)
	}
	for _, text := range mentions {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not mention %s", err, text)
		}
	}
}
