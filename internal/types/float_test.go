package types

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestDecimalsConvertToTheNearestFloat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 50000 {
		a, scale := Int128{Lo: r.Uint64() << r.IntN(64), Hi: int64(r.Uint64()) >> r.IntN(64)}, r.IntN(24)
		if r.IntN(3) == 0 {
			a = Int128From(int64(r.Uint64()) >> r.IntN(64))
		}
		text := string(AppendDecimal(nil, a, scale))
		if want, _ := strconv.ParseFloat(text, 64); a.ScaledFloat64(scale) != want {
			t.Fatalf("%s gave %v, want %v", text, a.ScaledFloat64(scale), want)
		}
	}
}
