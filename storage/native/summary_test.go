package native

import (
	"encoding/hex"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func TestASummaryEnclosesItsSegment(t *testing.T) {
	table, s := tableOf(everyType...), newShelf(t, 0)
	for seed := range seeds(20) {
		r := rand.New(rand.NewPCG(seed, 1))
		groups := []*vector.Batch{randomBatch(r, table, 1+r.IntN(300)), randomBatch(r, table, 1+r.IntN(300))}[:1+r.IntN(2)]
		segment := s.write(table, groups...)
		stored := must(decodeSummary(segment))
		for i, typ := range everyType {
			f := stored.field(table.Native.Fields[i].ID)
			b, nulls := f.bounds(typ, segment.Rows), int64(0)
			for _, group := range groups {
				for row := range group.Rows {
					switch v := group.Columns[i].Peek(row); {
					case v.IsNull():
						nulls++
					case b.Min.IsNull() || typ.IsFloat() && math.IsNaN(v.Float()):
					case types.Compare(typ, v, b.Min) < 0 || types.Compare(typ, v, b.Max) > 0:
						t.Fatalf("seed %d: the %s %#v is outside %#v", seed, typ, v, b)
					}
				}
			}
			if f.nulls != nulls || typ.IsInteger() && b.Min.IsNull() != b.AllNull {
				t.Errorf("seed %d: %s has %d NULLs, and its summary %d and %#v", seed, typ, nulls, f.nulls, b)
			}
		}
	}
}

// counting returns n rows of a key from first on, that modulo 50, and its text or NULL in turn.
func counting(first, n int) *vector.Batch {
	b := vector.NewBatch([]types.Type{types.Int64, types.Int32, types.Text})
	for b.Rows = n; n > 0; first, n = first+1, n-1 {
		b.Columns[0].AppendValue(types.IntValue(int64(first)))
		b.Columns[1].AppendValue(types.IntValue(int64(first % 50)))
		b.Columns[2].AppendValue([]types.Value{types.StringValue(valueOf(types.UUID, first%2000).Str()), types.Null}[first%2])
	}
	return b
}

func TestTheFormatOfASummary(t *testing.T) {
	const want = "01" +
		"010000" + "09018000000000000006" + "09018000000000000007" + "0414846c81" +
		"020000" + "050180000006" + "050180000007" + "0414846c81" +
		"030110" + "13013030303030303030303030303130303600001301303030303030303030303030313030360000" + "021601"
	if got := hex.EncodeToString(newShelf(t, 0).write(tableOf(types.Int64, types.Int32, types.Text), counting(6, 2)).Summary); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestStatsJoinSegments(t *testing.T) {
	table, s := tableOf(types.Int64, types.Int32, types.Text), newShelf(t, 0)
	state := cluster.TableState{MemoryRows: 500, Segments: []cluster.SegmentState{
		{Segment: *s.write(table, counting(0, 6000)), Deleted: 500}, {Segment: *s.write(table, counting(6000, 4000))},
	}}
	addField(table, 4, types.Int32, types.IntValue(9))
	rows, stats := Stats(table, []cluster.TableState{state})
	if rows != 10000 || stats[0].Min.Int() != 0 || stats[0].Max.Int() != 9999 || stats[2].NullFraction != 0.5 || stats[2].Width != 8 || stats[3].Max.Int() != 9 {
		t.Errorf("%v rows, with %+v", rows, stats)
	}
	for i, want := range []float64{10000, 50, 1000, 1} {
		if got := stats[i].Distinct; math.Abs(got-want) > sketchError*want {
			t.Errorf("field %d has %v distinct values, not %v", i+1, want, got)
		}
	}
}

func FuzzSummary(f *testing.F) {
	table := tableOf(everyType...)
	f.Add(newShelf(f, 0).write(table, randomBatch(rand.New(rand.NewPCG(1, 1)), table, 3)).Summary)
	f.Fuzz(func(t *testing.T, data []byte) {
		segment := cluster.Segment{Rows: 3, Summary: data}
		_, err := SegmentFields(&segment)
		_, stats := Stats(table, []cluster.TableState{{Segments: []cluster.SegmentState{{Segment: segment}}}})
		if (err == nil) != (stats != nil) {
			t.Fatalf("%d statistics of a summary that gave %v", len(stats), err)
		}
		for _, field := range stats {
			if !(0 <= field.Distinct && field.Distinct <= 3 && 0 <= field.NullFraction && field.NullFraction <= 1) {
				t.Fatalf("three rows have %+v", field)
			}
		}
	})
}
