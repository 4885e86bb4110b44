package keys

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/vector/vectortest"
)

// canonical is the same for values that GROUP BY finds equal.
func canonical(t types.Type, v types.Value) any {
	switch {
	case v.IsNull():
		return nil
	case t.IsFloat():
		return types.FloatKey(v.Float())
	case t.Kind == types.KindInterval:
		return v.Duration().Span()
	}
	return v
}

func TestGrouperAgreesWithAMap(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		columns := make([]types.Type, 1+r.IntN(3))
		for i := range columns {
			columns[i] = vectortest.Types[r.IntN(len(vectortest.Types))]
		}
		collide := seed%10 == 0
		g := NewGrouper(columns, int64(r.IntN(50000)), collide)
		known := make(map[[maxColumns]any]uint32)
		for batch := range 6 {
			n := 1 + r.IntN(vector.MaxRows)
			if collide {
				n = 1 + n/40
			}
			keys := make([]*vector.Vector, len(columns))
			for i, typ := range columns {
				keys[i] = vectortest.Encode(r, typ, vectortest.Values(r, typ, n, 1+r.IntN(1<<(2*batch+1))))
			}
			checkAssign(t, seed, g, keys, known)
		}
		g.Release()
	}
}

const maxColumns = 5

// checkAssign assigns a batch, and compares the groups with those known so far.
func checkAssign(t *testing.T, seed uint64, g *Grouper, keys []*vector.Vector, known map[[maxColumns]any]uint32) {
	t.Helper()
	groups := make([]uint32, keys[0].Len())
	g.Assign(keys, groups)
	for row, group := range groups {
		var key, stored [maxColumns]any
		for i, v := range keys {
			key[i], stored[i] = canonical(v.Type(), v.Value(row)), canonical(v.Type(), g.Keys().Columns[i].Value(int(group)))
		}
		if earlier, ok := known[key]; key != stored || ok && earlier != group {
			t.Fatalf("seed %d: %v got group %d, which is %v", seed, key, group, stored)
		}
		known[key] = group
	}
	if g.Len() != len(known) {
		t.Fatalf("seed %d: %d groups for %d keys", seed, g.Len(), len(known))
	}
}

// The values spread out with each batch, and half of the rows repeat earlier ones.
func TestGrouperKeepsItsGroupsAsKeysSpread(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 1))
		columns, origins := make([]types.Type, 1+r.IntN(maxColumns)), make([]int64, maxColumns)
		for i := range columns {
			columns[i] = []types.Type{types.Int64, types.Int64, types.Text}[r.IntN(3)]
			origins[i] = []int64{0, 0, -1 << 40, math.MaxInt64, math.MinInt64}[r.IntN(5)]
		}
		g, known := NewGrouper(columns, 0, false), make(map[[maxColumns]any]uint32)
		var rows [][]types.Value
		for batch := range 12 {
			values := make([][]types.Value, len(columns))
			for range 400 {
				row := make([]types.Value, len(columns))
				for i, typ := range columns {
					row[i] = spreadValue(r, typ, origins[i], 2<<(batch*(1+int(seed%3))))
				}
				rows = append(rows, row)
				for i, earlier := range rows[r.IntN(len(rows))] {
					values[i] = append(values[i], row[i], earlier)
				}
			}
			keys := make([]*vector.Vector, len(columns))
			for i, typ := range columns {
				keys[i] = vectortest.Encode(r, typ, values[i])
			}
			before := indexOf(g)
			checkAssign(t, seed, g, keys, known)
			seen[before+" to "+indexOf(g)] = true
		}
		g.Release()
	}
	for _, step := range []string{"array to tags", "tags to tags", "tags to words", "words to words", "words to columns", "tags to columns"} {
		if !seen[step] {
			t.Errorf("no Grouper went from %s", step)
		}
	}
}

func spreadValue(r *rand.Rand, t types.Type, origin, spread int64) types.Value {
	switch n := r.Int64N(spread); {
	case r.IntN(20) == 0:
		return types.Null
	case t.Layout() == types.LayoutString:
		return types.StringValue(strings.Repeat(strconv.FormatInt(n, 10), int(n%9)))
	case origin > 0:
		return types.IntValue(origin - n)
	default:
		return types.IntValue(origin + n)
	}
}

func indexOf(g *Grouper) string {
	switch {
	case g.IsDirect():
		return "array"
	case !g.IsCoded():
		return "columns"
	case g.direct.packed.wide:
		return "words"
	}
	return "tags"
}

// Among this many packed keys, some pairs have the same tag.
func TestPackedKeysWithOneTagStayApart(t *testing.T) {
	const batches = 200
	columns := []types.Type{types.Int64, types.Int64, types.Int64}
	g, keys, groups := NewGrouper(columns, 0, false), vector.NewBatch(columns), make([]uint32, vector.MaxRows)
	defer g.Release()
	for range 2 {
		r := rand.New(rand.NewPCG(1, 2))
		for range batches {
			keys.Reset(vector.MaxRows)
			for _, v := range keys.Columns {
				for row := range groups {
					vector.Values[int64](v)[row] = r.Int64N(1 << 18)
				}
			}
			g.Assign(keys.Columns, groups)
			for i, v := range keys.Columns {
				for row, group := range groups {
					if want, got := vector.Values[int64](v)[row], vector.Values[int64](g.Keys().Columns[i])[group]; got != want {
						t.Fatalf("a row with %d got a group with %d", want, got)
					}
				}
			}
		}
	}
	if indexOf(g) != "words" || g.Len() != batches*vector.MaxRows {
		t.Fatalf("%d groups, indexed by %s", g.Len(), indexOf(g))
	}
	tags := map[uint64]bool{}
	for _, h := range g.direct.packed.stored {
		tags[h&TagMask] = true
	}
	if len(tags) == g.Len() {
		t.Error("no two keys had the same tag")
	}
}

func BenchmarkGrouper(b *testing.B) {
	for _, c := range []struct{ groups, stride int64 }{{8, 1}, {100_000, 1}, {1000, 1 << 30}, {1_000_000, 1 << 30}} {
		b.Run(fmt.Sprintf("groups=%d/stride=%d", c.groups, c.stride), func(b *testing.B) {
			values := make([]int64, 1<<21)
			for i := range values {
				values[i] = rand.Int64N(c.groups) * c.stride
			}
			g, groups := NewGrouper([]types.Type{types.Int64}, int64(len(values)), false), make([]uint32, vector.MaxRows)
			key := []*vector.Vector{vector.New(types.Int64)}
			b.SetBytes(8 * vector.MaxRows)
			for at := 0; b.Loop(); at = (at + vector.MaxRows) % len(values) {
				vector.Borrow(key[0], values[at:at+vector.MaxRows], nil)
				g.Assign(key, groups)
			}
		})
	}
}
