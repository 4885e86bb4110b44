package window

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/operators/internal/optest"
)

// The columns of a sample. Rows arrive in the order of their numbers, on one driver or
// with keys that do not tie, so ties are broken by number.
const (
	partitionColumn = iota
	keyColumn
	valueColumn
	filterColumn
	numberColumn
	lowColumn  // the limit of a RANGE frame's start
	highColumn // and of its end
	sampleColumns
)

type sample struct {
	*rand.Rand
	columns []plan.Column
	rows    []optest.Row
	op      *plan.Window
	frame   plan.Frame
	// distances are how far after the current row the frame's bounds lie.
	distances [2]int
}

func newSample(seed, rows, partitions int, ties bool) *sample {
	s := &sample{Rand: rand.New(rand.NewPCG(uint64(seed), 2))}
	var namer plan.Namer
	for _, t := range []types.Type{optest.Types[s.IntN(len(optest.Types))], types.Int64, types.Int32, types.Bool, types.Int64, types.Int64, types.Int64} {
		s.columns = append(s.columns, namer.Column("c", t))
	}
	key := plan.SortKey{Expr: s.ref(keyColumn), Descending: s.IntN(2) == 0, NullsFirst: s.IntN(2) == 0}
	s.op = &plan.Window{PartitionBy: []*expr.Expr{s.ref(partitionColumn)}, OrderBy: []plan.SortKey{key}}
	s.frame = plan.Frame{Unit: plan.FrameUnit(s.IntN(3)), Exclude: plan.FrameExclusion(s.IntN(2) * s.IntN(4))}
	s.frame.Start, s.frame.End = s.bound(0, rows), s.bound(1, rows)

	partition, value, filter := optest.Generator(s.Rand, s.columns[0].Type), optest.Generator(s.Rand, types.Int32), optest.Generator(s.Rand, types.Bool)
	names := make([]types.Value, partitions)
	for i := range names {
		names[i] = partition()
	}
	for number, k := range s.Perm(rows) {
		row := optest.Row{names[s.IntN(partitions)], types.Null, value(), filter(), types.IntValue(int64(number)), types.Null, types.Null}
		if ties {
			k = s.IntN(rows/3 + 1)
		}
		if !ties || s.IntN(10) > 0 {
			sign := map[bool]int{false: 1, true: -1}[key.Descending]
			row[keyColumn] = types.IntValue(int64(k))
			row[lowColumn], row[highColumn] = types.IntValue(int64(k+sign*s.distances[0])), types.IntValue(int64(k+sign*s.distances[1]))
		}
		s.rows = append(s.rows, row)
	}
	s.addCalls(&namer, rows)
	return s
}

func (s *sample) ref(column int) *expr.Expr { return s.columns[column].Ref() }

func bigint(n int) *expr.Expr { return expr.Constant(types.Int64, types.IntValue(int64(n))) }

func (s *sample) bound(side, rows int) plan.FrameBound {
	b, offset := plan.FrameBound{Kind: plan.BoundKind(side + s.IntN(4))}, s.IntN([]int{4, rows/4 + 1}[s.IntN(2)])
	if b.Kind == plan.Preceding || b.Kind == plan.Following {
		s.distances[side], b.Offset = offset*(int(b.Kind)-int(plan.CurrentRow)), bigint(offset)
		if s.frame.Unit == plan.FrameRange {
			b.Offset = s.ref(lowColumn + side)
		}
	}
	return b
}

func (s *sample) addCalls(namer *plan.Namer, rows int) {
	add := func(name string, result types.Type, args ...*expr.Expr) {
		call := plan.WindowCall{Name: name, Args: args, Frame: s.frame, Out: namer.Column(name, result)}
		if expr.IsAggregate(name) && s.IntN(3) == 0 {
			call.Filter = s.ref(filterColumn)
		}
		s.op.Calls = append(s.op.Calls, call)
	}
	value, fallback := s.ref(valueColumn), expr.Constant(types.Int32, types.IntValue(-7))
	add("row_number", types.Int64)
	add("rank", types.Int64)
	add("dense_rank", types.Int64)
	add("percent_rank", types.Float64)
	add("cume_dist", types.Float64)
	add("ntile", types.Int32, bigint(1+s.IntN(9)))
	add("lag", types.Int32, value, bigint(s.IntN(rows/4+2)), fallback)
	add("lead", types.Int32, value, s.ref(keyColumn), fallback)
	add("first_value", types.Int32, value)
	add("last_value", types.Int32, value)
	add("nth_value", types.Int32, value, bigint(1+s.IntN(5)))
	if s.IntN(4) == 0 {
		return // without an aggregate, drivers share partitions
	}
	add("count", types.Int64)
	add("sum", types.Int64, value)
	add("max", types.Int32, value)
	if rows <= 200 {
		add("array_agg", types.List(types.Int32), value)
	}
}

// A partition is sorted rows, and the peer group of each.
type partition struct {
	rows   []optest.Row
	groups []int
}

func (s *sample) partitions() (all []*partition) {
	byPartition := []plan.SortKey{{Expr: s.ref(partitionColumn)}}
	compare := optest.CompareBy(slices.Concat(byPartition, s.op.OrderBy))
	for _, row := range slices.SortedStableFunc(slices.Values(s.rows), compare) {
		if len(all) == 0 || optest.CompareBy(byPartition)(all[len(all)-1].rows[0], row) != 0 {
			all = append(all, &partition{rows: []optest.Row{row}, groups: []int{0}})
			continue
		}
		p := all[len(all)-1]
		last := len(p.rows) - 1
		p.rows, p.groups = append(p.rows, row), append(p.groups, p.groups[last]+compare(row, p.rows[last]))
	}
	return all
}

// beyond compares row j with one bound of the frame of row i.
func (s *sample) beyond(p *partition, i, j, side int) int {
	switch bound := [2]plan.FrameBound{s.frame.Start, s.frame.End}[side]; {
	case bound.Kind == plan.UnboundedPreceding || bound.Kind == plan.UnboundedFollowing:
		return 0
	case s.frame.Unit == plan.FrameRows:
		return j - i - s.distances[side]
	case s.frame.Unit == plan.FrameGroups:
		return p.groups[j] - p.groups[i] - s.distances[side]
	}
	return optest.CompareBy(s.op.OrderBy)(p.rows[j], optest.Row{keyColumn: p.rows[i][lowColumn+side]})
}

func (s *sample) frameOf(p *partition, i int) (frame []optest.Row) {
	for j, row := range p.rows {
		isPeer := p.groups[j] == p.groups[i]
		excluded := [...]bool{false, j == i, isPeer, isPeer && j != i}[s.frame.Exclude]
		if !excluded && s.beyond(p, i, j, 0) >= 0 && s.beyond(p, i, j, 1) <= 0 {
			frame = append(frame, row)
		}
	}
	return frame
}

func valueAt(rows []optest.Row, i int, otherwise types.Value) types.Value {
	if i < 0 || i >= len(rows) {
		return otherwise
	}
	return rows[i][valueColumn]
}

func expected(call plan.WindowCall, p *partition, i int, frame []optest.Row) types.Value {
	n, before, through := len(p.rows), sort.SearchInts(p.groups, p.groups[i]), sort.SearchInts(p.groups, p.groups[i]+1)
	switch call.Name {
	case "row_number":
		return types.IntValue(int64(i + 1))
	case "rank":
		return types.IntValue(int64(before + 1))
	case "dense_rank":
		return types.IntValue(int64(p.groups[i] + 1))
	case "percent_rank":
		return types.FloatValue(float64(before) / float64(max(n-1, 1)))
	case "cume_dist":
		return types.FloatValue(float64(through) / float64(n))
	case "ntile":
		tile, count := 0, int(call.Args[0].Value.Int())
		for ; i >= 0; tile++ {
			i -= (n + count - 1 - tile) / count
		}
		return types.IntValue(int64(tile))
	case "lag":
		return valueAt(p.rows, i-int(call.Args[1].Value.Int()), call.Args[2].Value)
	case "lead":
		if offset := p.rows[i][keyColumn]; !offset.IsNull() {
			return valueAt(p.rows, i+int(offset.Int()), call.Args[2].Value)
		}
		return types.Null
	case "first_value":
		return valueAt(frame, 0, types.Null)
	case "last_value":
		return valueAt(frame, len(frame)-1, types.Null)
	case "nth_value":
		return valueAt(frame, int(call.Args[1].Value.Int())-1, types.Null)
	}
	return expectedAggregate(call, frame)
}

func expectedAggregate(call plan.WindowCall, frame []optest.Row) types.Value {
	var all []types.Value
	var numbers []int64
	var sum int64
	for _, row := range frame {
		if value := row[valueColumn]; call.Filter == nil || row[filterColumn].Bool() {
			if all = append(all, value); !value.IsNull() {
				numbers, sum = append(numbers, value.Int()), sum+value.Int()
			}
		}
	}
	switch {
	case call.Name == "count":
		return types.IntValue(int64(len(all)))
	case call.Name == "array_agg" && all != nil:
		return types.NestedValue(call.Out.Type, all...)
	case numbers == nil:
		return types.Null
	case call.Name == "sum":
		return types.IntValue(sum)
	}
	return types.IntValue(slices.Max(numbers))
}

// check runs the sample, and compares about the given number of its rows.
func (s *sample) check(t *testing.T, threads int, settings plan.Settings, checked int) {
	bench := optest.NewBench(t, threads, 0, settings)
	node, input := bench.Input(s.columns, optest.Batches(s.Rand, s.columns, s.rows, bench.BatchRows()))
	output, err := Build(bench.Graph, plan.New(s.op, node), input, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := bench.Rows(output)
	slices.SortFunc(got, optest.CompareBy([]plan.SortKey{{Expr: s.ref(numberColumn)}}))
	if !slices.EqualFunc(got, s.rows, func(a, b optest.Row) bool { return slices.Equal(a[:sampleColumns], b) }) {
		t.Fatal("the input's columns did not pass through")
	}
	for _, p := range s.partitions() {
		for i, row := range p.rows {
			if s.IntN(len(s.rows)) >= checked {
				continue
			}
			frame := s.frameOf(p, i)
			for c, call := range s.op.Calls {
				if got, want := got[row[numberColumn].Int()][sampleColumns+c], expected(call, p, i, frame); got != want {
					t.Fatalf("%s of row %d of %d over %+v %v: got %v, want %v", call.Name, i, len(p.rows), s.frame, s.distances, got, want)
				}
			}
		}
	}
}

func TestSmallWindowsAgreeWithTheDefinition(t *testing.T) {
	for seed := range 500 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rows, spills := []int{0, 1, 20, 70, 130}[seed%5], seed%3 == 0 // a merge of runs may reorder ties
			newSample(seed, rows, 1+seed%4, !spills).check(t, 1, plan.Settings{ForceSpill: spills, BatchRows: []int{0, 3, 16}[seed/5%3]}, rows)
		})
	}
}

func TestLargeWindowsAgreeWithTheDefinition(t *testing.T) {
	for seed := range 32 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rows, threads, spills := 9000, 1, seed%2 == 1
			if seed < 4 {
				rows, threads = 2*stretchRows+100, 2
			}
			newSample(seed, rows, 1+seed%3, threads == 1 && !spills).check(t, threads, plan.Settings{ForceSpill: spills}, 20)
		})
	}
}
