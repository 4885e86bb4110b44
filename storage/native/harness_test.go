package native

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/container"
	"github.com/querndb/quern/storage/durable"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/parquet"
	"github.com/querndb/quern/storage/region"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func seeds(quick uint64) uint64 {
	switch {
	case os.Getenv("QUERN_SOAK") != "":
		return 30 * quick
	case testing.Short():
		return 1 + quick/4
	}
	return quick
}

var (
	pointType = types.Struct(types.Field{Name: "tags", Type: types.List(types.Text)}, types.Field{Name: "span", Type: types.Interval})
	everyType = []types.Type{
		types.Bool, types.Int16, types.Int32, types.Int64, types.Float32, types.Float64, types.Decimal(5, 2), types.Decimal(18, 0),
		types.Decimal(38, 9), types.Date, types.Time, types.Timestamp, types.TimestampTZ, types.Interval, types.Text, types.Bytes,
		types.UUID, types.JSON, types.List(types.Float64), pointType,
	}
)

// valueOf returns a value that mostly grows with n, which is small.
func valueOf(t types.Type, n int) types.Value {
	switch t.Kind {
	case types.KindBool:
		return types.BoolValue(n > 0)
	case types.KindFloat32, types.KindFloat64:
		return types.FloatValue(float64(n) / 4)
	case types.KindInterval:
		return types.DurationValue(types.Duration{Months: int32(n % 3), Days: int32(n), Micros: int64(-n)})
	case types.KindText: // some are too long for a bound
		return types.StringValue(strings.Repeat("é", max(n, 0)/20*11%70) + fmt.Sprintf("%05d", n+1000))
	case types.KindBytes: // some have no short upper bound
		return types.StringValue(strings.Repeat("\xff", max(n, 0)%100) + fmt.Sprint(n))
	case types.KindUUID:
		return types.StringValue(fmt.Sprintf("%016d", n+1000))
	case types.KindJSON:
		return types.StringValue(fmt.Sprintf(`{"n": %d}`, n))
	case types.KindList:
		return types.NestedValue(t, []types.Value{valueOf(t.Elem(), n), types.Null}[:max(n, 0)%3]...)
	case types.KindStruct:
		return types.NestedValue(t, valueOf(t.Fields()[0].Type, n), valueOf(t.Fields()[1].Type, n))
	case types.KindTime:
		return types.IntValue(int64(n + 1000))
	}
	return types.IntValue(int64(n))
}

// edgesOf returns the values of a type that bounds most easily get wrong.
func edgesOf(t types.Type) []types.Value {
	integers := func(low, high int64) []types.Value { return []types.Value{types.IntValue(low), types.IntValue(high)} }
	switch {
	case t.IsFloat():
		return []types.Value{
			types.FloatValue(math.NaN()), types.FloatValue(math.Inf(1)), types.FloatValue(math.Inf(-1)),
			types.FloatValue(math.Copysign(0, -1)), types.FloatValue(0),
		}
	case t.Kind == types.KindInt16:
		return integers(math.MinInt16, math.MaxInt16)
	case t.Kind == types.KindInt32:
		return integers(math.MinInt32, math.MaxInt32)
	case t.Kind == types.KindInt64:
		return integers(math.MinInt64, math.MaxInt64)
	case t.Kind == types.KindDecimal:
		most := types.Pow10(int(t.Precision)).Sub(types.Int128From(1))
		return []types.Value{types.Int128Value(most), types.Int128Value(most.Neg())}
	case t.Kind == types.KindText:
		return []types.Value{types.StringValue(""), types.StringValue(strings.Repeat("\U0010ffff", 20))}
	}
	return []types.Value{valueOf(t, 0)}
}

// randomBatch gives each column a narrow range of its own, and its own shares of NULLs and edges.
func randomBatch(r *rand.Rand, table *plan.Table, rows int) *vector.Batch {
	b := &vector.Batch{Rows: rows}
	for _, f := range table.Fields {
		v, edges := vector.New(f.Type), edgesOf(f.Type)
		low, span, edge := r.IntN(400)-100, 1+r.IntN(40), edges[r.IntN(len(edges))]
		nulls, odd := []float64{0, 0, 0.1, 1}[r.IntN(4)], []float64{0, 0, 0, 0.05, 1}[r.IntN(5)]
		for range rows {
			switch {
			case r.Float64() < nulls:
				v.AppendValue(types.Null)
			case r.Float64() < odd:
				v.AppendValue(edge)
			default:
				v.AppendValue(valueOf(f.Type, low+r.IntN(span)))
			}
		}
		b.Columns = append(b.Columns, v)
	}
	return b
}

const theRegion plan.RegionID = 7

// tableOf returns a table in the second of two regions. Its fields count from 1.
func tableOf(columns ...types.Type) *plan.Table {
	table := &plan.Table{Name: "t", Native: &plan.Native{ID: 1, Regions: []plan.RegionID{3, theRegion}}}
	for i, t := range columns {
		addField(table, plan.FieldID(i+1), t, types.Null)
	}
	return table
}

func addField(table *plan.Table, id plan.FieldID, t types.Type, absent types.Value) {
	table.Fields = append(table.Fields, types.Field{Name: fmt.Sprint("c", id), Type: t})
	table.Native.Fields = append(table.Native.Fields, plan.NativeField{ID: id, Absent: absent})
}

// identical tells the two zeros apart, and takes one NaN for another.
func identical(t types.Type, a, b types.Value) bool {
	return a == b || t.IsFloat() && !a.IsNull() && !b.IsNull() && math.IsNaN(a.Float()) && math.IsNaN(b.Float())
}

// A shelf is real containers, and a region that has the runs that it is given.
type shelf struct {
	testing.TB
	Regions
	dir        string
	containers *container.Store
	cache      *parquet.Format
	runs       []region.Run
	voters     []cluster.NodeID
}

func newShelf(t testing.TB, cacheBytes int64) *shelf {
	s := &shelf{TB: t, dir: t.TempDir(), cache: parquet.New(files.Local{}, cacheBytes), voters: []cluster.NodeID{1}}
	s.containers = must(container.Open(durable.OS{}, s.dir))
	t.Cleanup(s.cache.Close)
	return s
}

func (s *shelf) Read(*plan.Native, plan.Split) (*region.View, error) {
	return &region.View{Runs: s.runs}, nil
}

func (s *shelf) Inspect(context.Context) ([]cluster.ReplicaState, error) {
	return []cluster.ReplicaState{{Region: theRegion, Voters: s.voters}}, nil
}

// write makes a segment with a row group for each batch.
func (s *shelf) write(table *plan.Table, groups ...*vector.Batch) *cluster.Segment {
	s.Helper()
	w := must(NewSegmentWriter(s.containers, table, theRegion))
	for _, b := range groups {
		w.Add(b)
		err := w.Flush()
		for errors.Is(err, wait.ErrYield) {
			err = w.Flush()
		}
		if err := errors.Join(err, w.Store()()); err != nil {
			s.Fatal(err)
		}
	}
	segment, store, err := w.Seal()
	if err == nil {
		err = store()
	}
	if err != nil {
		s.Fatal(err)
	}
	return segment
}

// add makes rows or a segment the region's next run.
func (s *shelf) add(rows *cluster.Rows, segment *cluster.Segment) *region.Run {
	run := region.Run{Commit: plan.Commit(len(s.runs) + 1), Weight: 1, Rows: rows, Segment: segment}
	if n := len(s.runs); n > 0 {
		run.First = s.runs[n-1].First + s.runs[n-1].Count
	}
	if rows != nil {
		run.Count = int64(rows.Count)
	} else {
		run.Count = segment.Rows
	}
	s.runs = append(s.runs, run)
	return &s.runs[len(s.runs)-1]
}

// scanOf reads all the fields. Field i is column i+1.
func scanOf(table *plan.Table, filters ...*expr.Expr) *plan.Scan {
	scan := &plan.Scan{Table: table, Filters: filters}
	for i, f := range table.Fields {
		scan.Read, scan.Fields = append(scan.Read, plan.Column{ID: expr.ColumnID(i + 1), Name: f.Name, Type: f.Type}), append(scan.Fields, i)
	}
	return scan
}

// scan returns the rows of a request, and what was counted.
func (s *shelf) scan(request format.Request) (all *vector.Batch, counters map[string]int64, err error) {
	s.Helper()
	request.Memory, counters = memory.NewRoot(0), make(map[string]int64)
	all = vector.NewBatch(plan.Types(request.Scan.Read[:len(request.Scan.Read)-request.Scan.FilterOnly]))
	scan := NewScan(s.Context(), Node{s, s.containers}, s.cache, request, []plan.Split{{Region: theRegion}})
	reader := scan.NewReader()
	for more := true; more && (err == nil || errors.Is(err, wait.ErrYield)); {
		var b *vector.Batch
		if b, err = reader.Next(); b != nil {
			all.Append(b)
		} else if err == nil {
			more, _, err = reader.Claim()
		}
	}
	reader.Close(counters)
	if scan.Close(counters); request.Memory.Used() != 0 {
		s.Errorf("%d bytes are still reserved", request.Memory.Used())
	}
	return all, counters, err
}
