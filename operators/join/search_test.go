package join

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
	"github.com/querndb/quern/scheduler"
)

// A domain is the values of a type: a pattern that takes a number from 10 to 39, and extremes.
type domain struct {
	typ      types.Type
	pattern  string
	extremes []string
}

var domains = []domain{
	{types.Int32, "%d", nil},
	{types.Int64, "-%d", []string{"-9223372036854775808", "9223372036854775807", "0"}},
	{types.Float64, "%de-1", []string{"NaN", "-NaN", "Infinity", "-Infinity", "0", "-0", "-5e-324"}},
	{types.Float32, "-%d.5", []string{"NaN", "Infinity", "-Infinity", "0", "-0"}},
	{types.Decimal(38, 2), "%d.25", []string{"1e30", "2e30", "-1e30", "-2e30", "92233720368547758.08", "-0.01"}},
	{types.Text, "a long shared prefix %d", []string{"", "a", "a long s", "é", "z"}},
	{types.Date, "20%d-01-01", []string{"infinity", "-infinity", "1901-01-01"}},
	{types.Interval, "%d days", []string{"1 mon", "720 hours", "-1 day", "170000000 years", "160000000 years", "-170000000 years"}},
	{types.UUID, "%d000000-0000-0000-0000-000000000000", []string{"ffffffff-ffff-ffff-ffff-ffffffffffff", "10000000-0000-0000-8000-000000000000"}},
	{types.List(types.Float64), "{%d}", []string{"{}", "{NULL}", "{10,NULL}", "{0}", "{-0}", "{NaN}", "{-1}"}},
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (d domain) value(r *rand.Rand) types.Value {
	switch n := r.IntN(6); {
	case n == 0:
		return types.Null
	case n == 1 && d.extremes != nil:
		return must(types.Parse(d.typ, oneOf(r, d.extremes...), time.UTC))
	}
	return must(types.Parse(d.typ, fmt.Sprintf(d.pattern, 10+r.IntN(30)), time.UTC))
}

// The columns of both inputs.
const (
	idColumn = iota
	fewColumn
	edgeColumn // one more than this may overflow
	xColumn
	yColumn
)

func randomInput(r *rand.Rand, d domain, side string, firstID, rows int) (in input) {
	for i, typ := range []types.Type{types.Int32, types.Int32, types.Int32, d.typ, d.typ} {
		in.columns = append(in.columns, plan.Column{ID: expr.ColumnID(firstID + i), Type: typ})
	}
	in.columns[idColumn].Name = side + " id"
	overflows, batchRows := r.IntN(3) == 0, oneOf(r, 7, 30, vector.MaxRows)
	for row := range rows {
		if row%batchRows == 0 {
			in.batches = append(in.batches, vector.NewBatch(plan.Types(in.columns)))
		}
		few, edge := oneOf(r, types.Null, types.IntValue(1), types.IntValue(1), types.IntValue(2)), domains[0].value(r)
		if overflows && r.IntN(30) == 0 {
			edge = types.IntValue(math.MaxInt32)
		}
		b := in.batches[len(in.batches)-1]
		for i, value := range []types.Value{types.IntValue(int64(row + 1)), few, edge, d.value(r), d.value(r)} {
			b.Columns[i].AppendValue(value)
		}
		b.Rows++
	}
	return in
}

// randomJoin returns a join on a range, on an OR, or on a key and a range.
func randomJoin(r *rand.Rand, kind plan.JoinKind, left, right input) *plan.Join {
	call := func(name string, args ...*expr.Expr) *expr.Expr { return must(expr.Call(name, args...)) }
	number := func(n int64) *expr.Expr { return expr.Constant(types.Int32, types.IntValue(n)) }
	across := func(name string, column int) *expr.Expr {
		return call(name, left.columns[column].Ref(), right.columns[column].Ref())
	}
	op, terms := &plan.Join{Kind: kind}, []*expr.Expr(nil)
	comparison := func(names ...string) *expr.Expr {
		a, b := left.columns[oneOf(r, xColumn, yColumn)].Ref(), right.columns[oneOf(r, xColumn, yColumn)].Ref()
		if r.IntN(5) == 0 { // it fails only on rows that an earlier term rules out
			a, b = left.columns[edgeColumn].Ref(), right.columns[edgeColumn].Ref()
			terms = append(terms, call(expr.NotEqual, a, number(math.MaxInt32)), call(expr.NotEqual, b, number(math.MaxInt32)))
			a, b = call("+", a, number(1)), call("+", b, number(1))
		}
		if r.IntN(2) == 0 {
			a, b = b, a
		}
		return call(oneOf(r, names...), a, b)
	}
	inequality := func() *expr.Expr { return comparison(expr.Less, expr.LessEqual, expr.Greater, expr.GreaterEqual) }
	var searched []*expr.Expr
	form := r.IntN(3)
	for range 2 + r.IntN(2) {
		if form == 0 {
			searched = append(searched, expr.And(comparison(expr.Equal), oneOf(r, expr.Bool(true), across(expr.Equal, fewColumn), across(expr.NotEqual, fewColumn))))
		} else {
			searched = append(searched, inequality())
		}
	}
	switch form {
	case 0:
		searched = []*expr.Expr{expr.Or(searched...)}
	case 1:
		key := oneOf(r, fewColumn, fewColumn, xColumn)
		op.Keys = []plan.JoinKey{{Left: left.columns[key].Ref(), Right: right.columns[key].Ref(), NullsEqual: r.IntN(3) == 0}}
	}
	switch kind {
	case plan.MarkJoin:
		op.Mark, op.Test = plan.Column{ID: 99, Name: "mark", Type: types.Bool}, oneOf(r, nil, across(expr.Equal, edgeColumn))
	case plan.SingleJoin: // no row may match twice
		searched = append(searched, call(expr.NotDistinct, left.columns[edgeColumn].Ref(), right.columns[idColumn].Ref()))
	default:
	}
	op.Condition = expr.And(slices.Concat(terms, searched)...)
	return op
}

// searchOf names the way in which a table was searched, or is "" for none.
func searchOf(t *table) string {
	switch {
	case t.chains.Load() != nil:
		return "chains"
	case t.branches != nil:
		return "branches"
	case len(t.layers) > 1:
		return "layers"
	case len(t.layers) == 1:
		return "one layer"
	}
	return ""
}

func TestSearchesAgreeWithScans(t *testing.T) {
	threads := must(scheduler.New(scheduler.Config{Threads: 2}))
	defer threads.Close()
	space, rounds := spill.NewSpace(t.TempDir(), 0), 60
	if os.Getenv("QUERN_SOAK") != "" {
		rounds = 600
	}
	for kind := plan.InnerJoin; kind <= plan.SingleJoin; kind++ {
		reached := map[string]bool{}
		for round := range rounds {
			r, d := rand.New(rand.NewPCG(uint64(kind), uint64(round))), domains[round%len(domains)]
			left, right := randomInput(r, d, "left", 1, 1+r.IntN(80)), randomInput(r, d, "right", 11, 10+r.IntN(140))
			op := randomJoin(r, kind, left, right)
			resources := pipeline.Resources{Ctx: t.Context(), Scheduler: threads, Memory: memory.NewRoot(1 << 30), Spill: space}

			hidden := *op
			hidden.Condition = isNotTrue(isNotTrue(op.Condition))
			want := must(drive(resources, &hidden, left, right, func(*table) {}, func(scanned *table) {
				if search := searchOf(scanned); search != "" {
					t.Fatalf("a hidden condition was searched by %s", search)
				}
			}))

			resources.Settings = plan.Settings{ForceSpill: r.IntN(6) == 0, ZeroHashes: r.IntN(6) == 0}
			wasteful := func(table *table) { table.waste.Store(math.MaxInt32) } // so that even short chains are sorted
			got, err := drive(resources, op, left, right, wasteful, func(table *table) { reached[searchOf(table)] = true })
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("%v join %d, of %v with %+v: %d rows (%v) differ from a scan's %d", kind, round, d.typ, resources.Settings, len(got), err, len(want))
			}
			if held := resources.Memory.Used(); held != 0 {
				t.Fatalf("%v join %d still holds %d bytes", kind, round, held)
			}
		}
		for _, search := range []string{"chains", "branches", "layers", "one layer"} {
			if !reached[search] {
				t.Errorf("no %v join was searched by %s", kind, search)
			}
		}
	}
}

// A later branch rejects the pairs of the earlier ones, so a row that went on to it might
// try a whole chain in vain. Here the pair that it would try overflows.
func TestAMatchedRowTriesNoLaterBranch(t *testing.T) {
	threads := must(scheduler.New(scheduler.Config{Threads: 2}))
	defer threads.Close()
	resources := pipeline.Resources{Ctx: t.Context(), Scheduler: threads, Memory: memory.NewRoot(1 << 30), Spill: spill.NewSpace(t.TempDir(), 0)}
	fixed := func(side string, firstID int, rows ...[5]int64) input {
		in := randomInput(rand.New(rand.NewPCG(0, 0)), domains[0], side, firstID, 0)
		b := vector.NewBatch(plan.Types(in.columns))
		for _, row := range rows {
			for i, n := range row {
				b.Columns[i].AppendValue(types.IntValue(n))
			}
		}
		b.Rows, in.batches = len(rows), []*vector.Batch{b}
		return in
	}
	left := fixed("left", 1, [5]int64{idColumn: 1, xColumn: 1, yColumn: 1})
	right := fixed("right", 11, append(make([][5]int64, shortScan), [5]int64{xColumn: 1}, [5]int64{yColumn: 1, edgeColumn: math.MaxInt32})...)
	equal := func(column int) *expr.Expr {
		return expr.Predicate(expr.Equal, left.columns[column].Ref(), right.columns[column].Ref())
	}
	one := expr.Constant(types.Int32, types.IntValue(1))
	condition := expr.And(expr.Or(equal(xColumn), equal(yColumn)), expr.Predicate(expr.Equal, must(expr.Call("+", right.columns[edgeColumn].Ref(), one)), one))
	for kind, want := range map[plan.JoinKind][]outcome{plan.SemiJoin: {{1}}, plan.AntiJoin: nil, plan.MarkJoin: {{1, 0, 1}}} {
		op := &plan.Join{Kind: kind, Condition: condition, Mark: plan.Column{ID: 99, Name: "mark", Type: types.Bool}}
		if got, err := drive(resources, op, left, right, func(*table) {}, func(*table) {}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%v join: got %v (%v), want %v", kind, got, err, want)
		}
	}
}
