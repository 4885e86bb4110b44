package function

import (
	"math/rand/v2"
	"testing"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func TestRescaleAgreesWithDropDigits(t *testing.T) {
	r, rescaled := rand.New(rand.NewPCG(1, 2)), 0
	for range 30000 {
		name := []string{"round", "trunc", "floor", "ceil", "ceiling"}[r.IntN(5)]
		from := types.Decimal([]int{types.NarrowPrecision, types.MaxPrecision}[r.IntN(2)], 1+r.IntN(18))
		to := types.Decimal(18+r.IntN(2), r.IntN(int(from.Scale)))
		x, _ := types.Mul64(int64(r.Uint64())>>r.IntN(64), 5).Mul(types.Pow10(r.IntN(19))) // often a tie
		if x = x.Add(types.Int128From(r.Int64N(3) - 1)); !fits(from, x) {
			continue
		}
		declined := false
		arg, out := vector.Of(from, types.Int128Value(x)), vector.New(to)
		err := rescale(from, to, name, func(*vector.Vector, *Input) error {
			declined = true
			return nil
		})(out, &Input{Args: []*vector.Vector{arg}, Rows: 1})
		if declined {
			continue
		}
		want := dropDigits(name, x, int(from.Scale-to.Scale))
		if rescaled++; err != nil || out.Value(0).Int128() != want || !fits(to, want) {
			t.Fatalf("%s of %v from %s to %s is %v (%v), want %v", name, x, from, to, out.Value(0).Int128(), err, want)
		}
	}
	if rescaled < 10000 {
		t.Errorf("only %d were rescaled", rescaled)
	}
}
