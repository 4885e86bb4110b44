package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	arrow "github.com/apache/arrow/go/v15/parquet"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	pointType = types.Struct(types.Field{Name: "tags", Type: types.List(types.Text)}, types.Field{Name: "x", Type: types.Decimal(30, 2)})
	everyType = []types.Type{
		types.Bool, types.Int16, types.Int32, types.Int64, types.Float32, types.Float64, types.Decimal(5, 2), types.Decimal(18, 0),
		types.Decimal(38, 9), types.Date, types.Time, types.Timestamp, types.TimestampTZ, types.Interval, types.Text, types.Bytes,
		types.UUID, types.JSON, types.List(types.Int32), types.List(types.List(types.Float64)), pointType, types.List(pointType),
	}
)

// randomValue returns NULL with the given chance, or one of about domain values.
func randomValue(r *rand.Rand, t types.Type, domain int, nulls float64) types.Value {
	if r.Float64() < nulls {
		return types.Null
	}
	n := r.IntN(domain)
	signed := int64(n - domain/3)
	switch t.Kind {
	case types.KindBool:
		return types.BoolValue(n%2 == 0)
	case types.KindFloat32, types.KindFloat64:
		return types.FloatValue([]float64{math.NaN(), math.Inf(1), math.Copysign(0, -1), float64(signed) / 4}[min(n, 3)])
	case types.KindInterval:
		return types.DurationValue(types.Duration{Months: int32(n % 14), Days: int32(n), Micros: int64(n) * 1000})
	case types.KindText:
		return types.StringValue(strings.Repeat(fmt.Sprint(n, "é"), n%41))
	case types.KindBytes:
		return types.StringValue(strings.Repeat("\xff", n%3) + strings.Repeat(fmt.Sprint(n), n%5))
	case types.KindUUID:
		return types.StringValue(fmt.Sprintf("%016d", n))
	case types.KindJSON:
		return types.StringValue(fmt.Sprintf(`{"n": %d}`, n))
	case types.KindList, types.KindStruct:
		return randomNested(r, t, domain, nulls)
	case types.KindTime:
		return types.IntValue(int64(n))
	default:
		if t.Layout() == types.LayoutInt128 && n%500 == 7 {
			return types.Int128Value(types.Mul64(signed, math.MaxInt64))
		}
		return types.IntValue(signed % 30000)
	}
}

func randomNested(r *rand.Rand, t types.Type, domain int, nulls float64) types.Value {
	fields := t.Fields()
	elements := make([]types.Value, len(fields))
	if t.Kind == types.KindList {
		elements = make([]types.Value, r.IntN(4))
	}
	for i := range elements {
		elements[i] = randomValue(r, fields[min(i, len(fields)-1)].Type, domain, nulls)
	}
	return types.NestedValue(t, elements...)
}

// randomTable gives each column its own number of distinct values and share of NULLs.
func randomTable(r *rand.Rand, columns []types.Type, rows int) *vector.Batch {
	table := vector.NewBatch(columns)
	table.Rows = rows
	for i, t := range columns {
		domain, nulls := []int{5, 300, 20000}[r.IntN(3)], []float64{0, 0, 0.03, 0.5, 0.999}[r.IntN(5)]
		for range rows {
			table.Columns[i].AppendValue(randomValue(r, t, domain, nulls))
		}
	}
	return table
}

func fieldsOf(table *vector.Batch) []types.Field {
	fields := make([]types.Field, len(table.Columns))
	for i, c := range table.Columns {
		fields[i] = types.Field{Name: fmt.Sprint("c", i), Type: c.Type()}
	}
	return fields
}

// encode writes a table, in other layouts than our own if properties are given.
func encode(t testing.TB, table *vector.Batch, options map[string]string, properties ...arrow.WriterProperty) []byte {
	t.Helper()
	var out bytes.Buffer
	w := must(NewWriter(&out, fieldsOf(table), options))
	if own, ok := w.(*Writer); ok && len(properties) > 0 {
		return encodeWithArrow(t, table, own.groupRows, properties)
	}
	if err := errors.Join(w.Write(table), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func save(t testing.TB, contents []byte) *plan.File {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data.parquet")
	if err := os.WriteFile(path, contents, 0o600); err != nil {
		t.Fatal(err)
	}
	info := must(files.Local{}.Stat(t.Context(), path))
	return &plan.File{Path: path, Size: info.Size, Version: info.Version}
}

func newFormat(t testing.TB, cacheBytes int64) *Format {
	t.Helper()
	f := New(files.Local{}, cacheBytes)
	t.Cleanup(f.Close)
	return f
}

// scanOf reads all the fields. Field i is column i+1.
func scanOf(fields []types.Field, filters ...*expr.Expr) *plan.Scan {
	scan := &plan.Scan{Table: &plan.Table{Fields: fields}, Filters: filters}
	for i, f := range fields {
		scan.Read = append(scan.Read, plan.Column{ID: expr.ColumnID(i + 1), Name: f.Name, Type: f.Type})
		scan.Fields = append(scan.Fields, i)
	}
	return scan
}

func compare(table *vector.Batch, column int, op string, value types.Value) *expr.Expr {
	t := table.Columns[column].Type()
	return expr.Predicate(op, expr.Column(expr.ColumnID(column+1), t), expr.Constant(t, value))
}

// eachBatch runs a scan over a whole file, and returns the reader's counters.
func eachBatch(t testing.TB, f *Format, file *plan.File, request format.Request, visit func(*vector.Batch) error) (map[string]int64, error) {
	t.Helper()
	splits, err := f.Splits(t.Context(), file, request.Scan)
	if err != nil {
		return nil, err
	}
	if request.Memory == nil {
		request.Memory = memory.NewRoot(0)
	}
	r, counters := must(f.NewReader(request)), make(map[string]int64)
	defer func() {
		if r.Close(counters); request.Memory.Used() != 0 {
			t.Errorf("%d bytes are still reserved", request.Memory.Used())
		}
	}()
	for _, split := range splits {
		err := r.Open(t.Context(), split)
		for err == nil || errors.Is(err, wait.ErrYield) {
			var b *vector.Batch
			if b, err = r.Next(); err == nil && b == nil {
				break
			} else if err == nil {
				err = visit(b)
			}
		}
		if err != nil {
			return counters, err
		}
	}
	return counters, nil
}

func read(t testing.TB, f *Format, file *plan.File, request format.Request) (*vector.Batch, map[string]int64, error) {
	t.Helper()
	scan := request.Scan
	all := vector.NewBatch(plan.Types(scan.Read[:len(scan.Read)-scan.FilterOnly]))
	counters, err := eachBatch(t, f, file, request, func(b *vector.Batch) error {
		if b.Rows < 1 || b.Rows > vector.MaxRows || request.BatchRows > 0 && b.Rows > request.BatchRows {
			return fmt.Errorf("a batch has %d rows", b.Rows)
		}
		all.Append(b)
		return nil
	})
	return all, counters, err
}

// check compares a scan with its filters run over the table that was written.
func check(t *testing.T, f *Format, file *plan.File, table *vector.Batch, request format.Request) map[string]int64 {
	t.Helper()
	condition := expr.And(request.Scan.Filters...)
	rows := must(must(expr.NewFilter(condition, plan.IDs(request.Scan.Read), expr.Env{})).Select(table))
	got, counters, err := read(t, f, file, request)
	if err != nil {
		t.Fatal(err)
	}
	text := condition.Format(func(id expr.ColumnID) string { return fmt.Sprint("c", id-1) })
	if got.Rows != len(rows) {
		t.Fatalf("where %s: got %d rows, want %d", text, got.Rows, len(rows))
	}
	for c, column := range got.Columns {
		for i, row := range rows {
			if have, want := column.Peek(i), table.Columns[c].Peek(int(row)); have != want && (column.Type().Layout() != types.LayoutFloat64 ||
				!math.IsNaN(have.Float()) || !math.IsNaN(want.Float())) {
				t.Fatalf("where %s: row %d of %s column %d is %#v, want %#v", text, row, column.Type(), c, have, want)
			}
		}
	}
	return counters
}
