package types

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func toBig(a Int128) *big.Int {
	high := new(big.Int).Lsh(big.NewInt(a.Hi), 64)
	return high.Add(high, new(big.Int).SetUint64(a.Lo))
}

func randomInt128(r *rand.Rand) Int128 {
	word := func() uint64 { return []uint64{0, 1, math.MaxUint64, r.Uint64(), r.Uint64() >> r.IntN(64)}[r.IntN(5)] }
	return Int128{Lo: word(), Hi: int64(word() >> 1)}.negateIf(r.IntN(2) == 0)
}

func TestInt128AgreesWithBigInt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50000 {
		a, b, c := randomInt128(r), randomInt128(r), randomInt128(r)
		check := func(what string, got Int128, ok bool, want *big.Int) {
			if ok != (want.BitLen() < 128) || ok && toBig(got).Cmp(want) != 0 {
				t.Fatalf("%s of %v, %v, %v: got %v, %v; want %v", what, toBig(a), toBig(b), toBig(c), toBig(got), ok, want)
			}
		}
		product := new(big.Int).Mul(toBig(a), toBig(b))
		got, ok := a.Mul(b)
		check("product", got, ok, product)
		if text := string(AppendDecimal(nil, a, 0)); text != toBig(a).String() {
			t.Fatalf("%v prints as %s", toBig(a), text)
		}
		if c.Sign() == 0 {
			continue
		}
		quotient, remainder := a.QuoRem(c)
		check("quotient", quotient, true, new(big.Int).Quo(toBig(a), toBig(c)))
		check("remainder", remainder, true, new(big.Int).Rem(toBig(a), toBig(c)))
		rounded, _ := new(big.Int).SetString(new(big.Rat).SetFrac(product, toBig(c)).FloatString(0), 10)
		got, ok = MulDivRound(a, b, c)
		check("rounded quotient", got, ok, rounded)
	}
}

func TestCommon(t *testing.T) {
	for _, c := range []struct{ a, b, want Type }{
		{Int16, Int64, Int64},
		{Int32, Decimal(5, 2), Decimal(12, 2)},
		{Decimal(38, 0), Decimal(10, 4), Decimal(38, 4)},
		{Int32, Float32, Float64},
		{Date, TimestampTZ, TimestampTZ},
		{Unknown, List(Text), List(Text)},
		{List(Int32), List(Int64), List(Int64)},
		{Text, Int32, Unknown},
		{Date, Time, Unknown},
	} {
		for _, pair := range [][2]Type{{c.a, c.b}, {c.b, c.a}} {
			if got, ok := Common(pair[0], pair[1]); !got.Equal(c.want) || ok == c.want.Equal(Unknown) {
				t.Errorf("Common(%s, %s) is %s, %v", pair[0], pair[1], got, ok)
			}
		}
	}
}
