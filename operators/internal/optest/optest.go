// Package optest runs one operator over literal rows, for tests.
package optest

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
	"github.com/querndb/quern/scheduler"
)

// A Row has a value for each column.
type Row = []types.Value

// A Bench is a graph, and the resources that it runs on.
type Bench struct {
	*pipeline.Graph
	Cancel context.CancelCauseFunc

	t testing.TB
}

// NewBench returns an empty graph. A memory limit of 0 means none.
func NewBench(t testing.TB, threads int, memoryLimit int64, settings plan.Settings) *Bench {
	t.Helper()
	root := memory.NewRoot(memoryLimit)
	s, err := scheduler.New(scheduler.Config{Threads: threads, Memory: root})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	return &Bench{t: t, Cancel: cancel, Graph: pipeline.NewGraph(pipeline.Resources{
		Ctx: ctx, Scheduler: s, Group: s.NewGroup(ctx), Memory: root, Spill: spill.NewSpace("", 0), Settings: settings,
	})}
}

// Input returns a node and its stream, whose drivers share out the batches.
func (b *Bench) Input(columns []plan.Column, batches []*vector.Batch) (*plan.Node, *pipeline.Stream) {
	node, claimed := plan.New(&plan.Values{Out: columns}), new(atomic.Int64)
	return node, b.Source(b.Part(node, "input"), columns, func() int { return len(batches) }, func() (pipeline.Source, error) {
		return &source{batches: batches, claimed: claimed}, nil
	})
}

type source struct {
	pipeline.NoClose
	batches []*vector.Batch
	claimed *atomic.Int64
}

func (s *source) Next() (*vector.Batch, error) {
	if i := int(s.claimed.Add(1)) - 1; i < len(s.batches) {
		return s.batches[i], nil
	}
	return nil, nil
}

type sink struct {
	pipeline.NoClose
	mu    sync.Mutex
	visit func(*vector.Batch)
}

func (s *sink) Consume(b *vector.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.visit(b)
	return nil
}

func (*sink) Finish() error { return nil }

// Run runs the graph, shows visit each batch of output, and checks that nothing leaks.
func (b *Bench) Run(output *pipeline.Stream, visit func(*vector.Batch)) error {
	b.t.Helper()
	shared, done := &sink{visit: visit}, make(chan error, 1)
	output.Into(b.Part(&plan.Node{}, "output"), func() (pipeline.Sink, error) { return shared, nil }, nil)
	b.Start(b.Cancel, func(err error) { done <- err })
	err := <-done
	b.Cancel(nil)
	b.Scheduler.Close()
	if bytes, files := b.Memory.Used(), b.Spill.Files(); bytes != 0 || files != 0 {
		b.t.Errorf("%d bytes and %d spill files are still held", bytes, files)
	}
	return err
}

// Rows is Run for a graph that must succeed.
func (b *Bench) Rows(output *pipeline.Stream) (rows []Row) {
	b.t.Helper()
	if err := b.Run(output, func(batch *vector.Batch) {
		for i := range batch.Rows {
			row := make(Row, len(batch.Columns))
			for j, v := range batch.Columns {
				row[j] = v.Value(i)
			}
			rows = append(rows, row)
		}
	}); err != nil {
		b.t.Fatal(err)
	}
	return rows
}

// Batches cuts rows into batches of the given size, in a mix of encodings.
func Batches(r *rand.Rand, columns []plan.Column, rows []Row, size int) (batches []*vector.Batch) {
	for part := range slices.Chunk(rows, size) {
		b := vector.NewBatch(plan.Types(columns))
		b.Rows = len(part)
		for i, v := range b.Columns {
			if v.Layout() == types.LayoutInt128 && r.IntN(8) > 0 {
				v.ResetNarrow(0)
			}
			for _, row := range part {
				v.AppendValue(row[i])
			}
			if r.IntN(3) == 0 {
				b.Columns[i] = vector.New(v.Type())
				b.Columns[i].Select(v, vector.AllRows(b.Rows))
			}
		}
		batches = append(batches, b)
	}
	return batches
}

// Types has a type of each layout.
var Types = []types.Type{types.Bool, types.Int32, types.Int64, types.Float64, types.Decimal(38, 2), types.Interval, types.Bytes, types.Bytes}

// Generator returns a maker of values of type t. Generators differ in how often their
// values are NULL, equal, or extreme.
func Generator(r *rand.Rand, t types.Type) func() types.Value {
	nulls, spread, extreme := []float64{0, 0, 0.1, 0.9}[r.IntN(4)], []int64{1, 3, 50, 1 << 20, 1 << 31}[r.IntN(5)], r.IntN(3) == 0
	prefix := strings.Repeat("p", []int{0, 0, 7, 10, 21, 40}[r.IntN(6)])
	return func() types.Value {
		x, rare := r.Int64N(spread)-spread/2, extreme && r.IntN(10) == 0
		switch layout := t.Layout(); {
		case r.Float64() < nulls:
			return types.Null
		case layout == types.LayoutBool:
			return types.BoolValue(x&1 == 0)
		case layout == types.LayoutInt32 && rare:
			return types.IntValue(math.MaxInt32 ^ -(x & 1))
		case layout == types.LayoutInt64 && rare:
			return types.IntValue(math.MaxInt64 ^ -(x & 1))
		case layout == types.LayoutInt128 && rare:
			return types.Int128Value(types.Mul64(x, math.MaxInt64))
		case layout == types.LayoutFloat64 && rare:
			return types.FloatValue([]float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)}[r.IntN(4)])
		case layout == types.LayoutFloat64:
			return types.FloatValue(float64(x) / 4)
		case layout == types.LayoutInterval:
			return types.DurationValue(types.Duration{Months: r.Int32N(2), Days: -30 * r.Int32N(2), Micros: x})
		case layout == types.LayoutString:
			text := []byte(prefix)
			for digits := x + spread/2; digits > 0; digits = (digits - 1) / 3 {
				text = append(text, "\x00a\xff"[(digits-1)%3])
			}
			if rare {
				text = text[:r.IntN(len(text)+1)]
			}
			return types.StringValue(string(text))
		}
		return types.IntValue(x)
	}
}

// CompareBy orders rows by keys that are columns with the ids 1, 2, and so on.
func CompareBy(keys []plan.SortKey) func(a, b Row) int {
	return func(a, b Row) int {
		for _, key := range keys {
			x, y := a[key.Expr.Column-1], b[key.Expr.Column-1]
			c := types.Compare(key.Expr.Type, x, y)
			if isNull := x.IsNull() || y.IsNull(); isNull && key.NullsFirst || !isNull && key.Descending {
				c = -c
			}
			if c != 0 {
				return c
			}
		}
		return 0
	}
}
