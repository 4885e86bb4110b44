package keys

import (
	"fmt"
	"math/rand/v2"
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
		known := make(map[[3]any]uint32)
		for batch := range 6 {
			n := 1 + r.IntN(vector.MaxRows)
			if collide {
				n = 1 + n/40
			}
			keys, groups := make([]*vector.Vector, len(columns)), make([]uint32, n)
			for i, typ := range columns {
				keys[i] = vectortest.Encode(r, typ, vectortest.Values(r, typ, n, 1+r.IntN(1<<(2*batch+1))))
			}
			g.Assign(keys, groups)
			for row, group := range groups {
				var key, stored [3]any
				for i, typ := range columns {
					key[i], stored[i] = canonical(typ, keys[i].Value(row)), canonical(typ, g.Keys().Columns[i].Value(int(group)))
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
		g.Release()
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
