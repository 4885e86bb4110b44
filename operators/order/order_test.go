package order

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/internal/optest"
	"github.com/querndb/quern/storage/format"
)

// A sample is random rows whose last column is their number, and an order for them.
type sample struct {
	*rand.Rand
	columns []plan.Column
	keys    []plan.SortKey
	rows    []optest.Row
}

func newSample(seed, rows int) *sample {
	s := &sample{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), rows: make([]optest.Row, rows)}
	var namer plan.Namer
	for range 1 + s.IntN(3) {
		column := namer.Column("key", optest.Types[s.IntN(len(optest.Types))])
		s.columns = append(s.columns, column)
		s.keys = append(s.keys, plan.SortKey{Expr: column.Ref(), Descending: s.IntN(2) == 0, NullsFirst: s.IntN(2) == 0})
		next := optest.Generator(s.Rand, column.Type)
		for i := range s.rows {
			s.rows[i] = append(s.rows[i], next())
		}
	}
	s.columns = append(s.columns, namer.Column("number", types.Int64))
	for i := range s.rows {
		s.rows[i] = append(s.rows[i], types.IntValue(int64(i)))
	}
	return s
}

func (s *sample) check(t *testing.T, got []optest.Row, wanted Range) {
	t.Helper()
	compare, wanted := optest.CompareBy(s.keys), wanted.within(len(s.rows))
	want := slices.SortedFunc(slices.Values(s.rows), compare)[wanted.From:wanted.To]
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	seen := make([]bool, len(s.rows))
	for i, row := range got {
		number := row[len(row)-1].Int()
		if compare(row, want[i]) != 0 || !slices.Equal(row, s.rows[number]) || seen[number] {
			t.Fatalf("%v: row %d is %v, want %v", plan.Types(s.columns), i, row, want[i])
		}
		seen[number] = true
	}
}

func TestSortAgreesWithComparison(t *testing.T) {
	for seed := range 300 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rows, batchRows := []int{0, 1, 30, 300, 300, 5000}[seed%6], []int{7, 100, 2048}[seed/6%3]
			if seed%25 == 0 {
				rows, batchRows = 2*taskRows+seed, 2000
			}
			s, wanted := newSample(seed, rows), Everything
			if s.IntN(2) == 0 {
				wanted.From = s.IntN(2) * s.IntN(rows+2)
				wanted.To = wanted.From + s.IntN(1+[]int{10, rows}[s.IntN(2)])
			}
			bench := optest.NewBench(t, 1+s.IntN(3), 0, plan.Settings{ForceSpill: s.IntN(3) == 0, BatchRows: batchRows})
			node, input := bench.Input(s.columns, optest.Batches(s.Rand, s.columns, s.rows, batchRows))
			s.check(t, bench.Rows(Sort(bench.Graph, plan.New(&plan.Sort{Keys: s.keys}, node), input, wanted, nil)), wanted)
		})
	}
}

func TestTopNPublishesFiltersThatKeepItsRows(t *testing.T) {
	for seed := range 60 {
		s, bench := newSample(seed, 1500), optest.NewBench(t, 1, 0, plan.Settings{})
		node, input := bench.Input(s.columns, optest.Batches(s.Rand, s.columns, s.rows, 300))
		var filter format.KeyFilter
		top := plan.New(&plan.TopN{Keys: s.keys, Count: 5}, node)
		got := bench.Rows(Sort(bench.Graph, top, input, Everything, func(f format.KeyFilter) { filter = f }))
		s.check(t, got, Range{To: 5})

		var want []uint32
		for i, row := range s.rows {
			keeps := filter.KeepsNulls()
			if !row[0].IsNull() {
				keeps = filter.MayMatch(row[0], row[0])
			}
			if keeps {
				want = append(want, uint32(i))
			} else if optest.CompareBy(s.keys)(row, got[4]) < 0 {
				t.Fatalf("seed %d: the filter drops %v, which comes before %v", seed, row, got[4])
			}
		}
		column := optest.Batches(s.Rand, s.columns, s.rows, len(s.rows))[0].Columns[0]
		if kept := filter.Select(column, make([]uint32, len(s.rows))); !slices.Equal(kept, want) {
			t.Fatalf("seed %d: Select keeps %d rows, and MayMatch %d", seed, len(kept), len(want))
		}
	}
}

// A fakeInlet's senders make their reader ask twice for each batch.
type fakeInlet struct {
	cluster.Inlet
	senders [][]*vector.Batch
	closed  bool
}

func (f *fakeInlet) Senders() int                        { return len(f.senders) }
func (f *fakeInlet) NewReader(i int) cluster.BlockReader { return &slowReader{batches: f.senders[i]} }
func (f *fakeInlet) BytesReceived() int64                { return 0 }
func (f *fakeInlet) Close()                              { f.closed = true }

type slowReader struct {
	batches []*vector.Batch
	asked   bool
}

func (r *slowReader) Next() (b *vector.Batch, _ error) {
	if r.asked = !r.asked; r.asked {
		var arrived wait.Signal
		defer arrived.Notify()
		return nil, arrived.Wait(wait.Input)
	}
	if len(r.batches) > 0 {
		b, r.batches = r.batches[0], r.batches[1:]
	}
	return b, nil
}

func TestReceiveMergesSenders(t *testing.T) {
	for seed := range 60 {
		s, inlet := newSample(seed, 10*seed), &fakeInlet{}
		parts := make([][]optest.Row, 1+s.IntN(5))
		for _, row := range slices.SortedFunc(slices.Values(s.rows), optest.CompareBy(s.keys)) {
			part := &parts[min(s.IntN(len(parts)), s.IntN(len(parts)))]
			*part = append(*part, row)
		}
		for _, part := range parts {
			inlet.senders = append(inlet.senders, optest.Batches(s.Rand, s.columns, part, 1+s.IntN(40)))
		}
		bench := optest.NewBench(t, 1, 0, plan.Settings{BatchRows: 16})
		s.check(t, bench.Rows(Receive(bench.Graph, plan.New(&plan.Receive{Out: s.columns, Order: s.keys}), inlet)), Everything)
		if !inlet.closed {
			t.Fatal("the inlet is still open")
		}
	}
}

// generated returns batches of one column.
func generated(t types.Type, rows int, value func(i int) types.Value) ([]plan.Column, []*vector.Batch) {
	var batches []*vector.Batch
	for from := 0; from < rows; from += vector.MaxRows {
		b := vector.NewBatch([]types.Type{t})
		b.Reset(min(rows-from, vector.MaxRows))
		for i := range b.Rows {
			b.Columns[0].SetValue(i, value(from+i))
		}
		batches = append(batches, b)
	}
	return []plan.Column{{ID: 1, Type: t}}, batches
}

func sortByFirst(bench *optest.Bench, columns []plan.Column, batches []*vector.Batch, visit func(*vector.Batch)) error {
	node, input := bench.Input(columns, batches)
	node = plan.New(&plan.Sort{Keys: []plan.SortKey{{Expr: columns[0].Ref()}}}, node)
	return bench.Run(Sort(bench.Graph, node, input, Everything, nil), visit)
}

func TestSortOfTenTimesTheMemoryLimit(t *testing.T) {
	const limit, rows, stride = 8 << 20, 1 << 18, 100_003
	text := func(i int) string { return fmt.Sprintf("%06d%314s", i, "") }
	columns, batches := generated(types.Text, rows, func(i int) types.Value { return types.StringValue(text(i * stride % rows)) })
	bench, next := optest.NewBench(t, 2, limit, plan.Settings{}), 0
	err := sortByFirst(bench, columns, batches, func(b *vector.Batch) {
		for i := 0; i < b.Rows && b.Columns[0].Peek(i).Str() == text(next); i++ {
			next++
		}
	})
	if err != nil || next != rows {
		t.Fatalf("%d of %d rows came in order; error: %v", next, rows, err)
	}
	if peak := bench.Memory.Peak(); peak > limit*3/2 {
		t.Errorf("the sort held %d bytes, under a limit of %d", peak, limit)
	}
}

func TestCancelledSortReleasesEverything(t *testing.T) {
	columns, batches := generated(types.Int64, 50_000, func(i int) types.Value { return types.IntValue(int64(-i)) })
	for _, spills := range []bool{false, true} {
		bench, cause := optest.NewBench(t, 2, 0, plan.Settings{ForceSpill: spills}), errors.New("cancelled")
		if err := sortByFirst(bench, columns, batches, func(*vector.Batch) { bench.Cancel(cause) }); !errors.Is(err, cause) {
			t.Errorf("got %v, want the cause", err)
		}
	}
}

func BenchmarkSort(b *testing.B) {
	const rows = 1 << 21
	r := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		name  string
		t     types.Type
		value func(i int) types.Value
	}{
		{"random", types.Int64, func(int) types.Value { return types.IntValue(r.Int64()) }},
		{"ascending", types.Int64, func(i int) types.Value { return types.IntValue(int64(i)) }},
		{"few", types.Int32, func(int) types.Value { return types.IntValue(r.Int64N(100)) }},
		{"floats", types.Float64, func(int) types.Value { return types.FloatValue(r.NormFloat64()) }},
		{"urls", types.Text, func(int) types.Value {
			return types.StringValue(fmt.Sprintf("https://site%d.example/articles/%d", r.IntN(1000), r.IntN(1000)))
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			columns, batches := generated(c.t, rows, c.value)
			for b.Loop() {
				if err := sortByFirst(optest.NewBench(b, 1, 0, plan.Settings{}), columns, batches, func(*vector.Batch) {}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N)/rows, "ns/row")
		})
	}
}
