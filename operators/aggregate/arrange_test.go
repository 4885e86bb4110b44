package aggregate

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/operators/internal/optest"
)

func TestArrangingIsAStableSort(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for round := range 1000 {
		c := &collector{args: 1, distinct: r.IntN(3) == 0}
		var generators []func() types.Value
		for i := range 2 + r.IntN(2) {
			c.record = append(c.record, optest.Types[r.IntN(len(optest.Types))])
			if generators = append(generators, optest.Generator(r, c.record[i])); i > 0 {
				c.order = append(c.order, plan.SortKey{Descending: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0})
			}
		}
		var state, want string
		records := make([][]string, r.IntN(80))
		for i := range records {
			for j, generate := range generators {
				records[i] = append(records[i], string(types.AppendElement(nil, c.record[j], generate())))
				state += records[i][j]
			}
		}
		if c.distinct {
			slices.SortFunc(records, slices.Compare)
			records = slices.CompactFunc(records, func(a, b []string) bool { return a[0] == b[0] })
		}
		slices.SortStableFunc(records, func(a, b []string) int { return c.compareKeys(a[1:], b[1:]) })
		for _, record := range records {
			want += record[0]
		}
		if got, err := c.arrange(state); err != nil || got != want {
			t.Fatalf("round %d, of %v: got %q (%v), want %q", round, c.record, got, err, want)
		}
	}
}
