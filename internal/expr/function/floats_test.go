package function

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// awkwardFloat is mostly at or beside a short decimal, a tie or a power of ten.
func awkwardFloat(r *rand.Rand) float64 {
	digits := float64(r.Int64N(int64(math.Pow10(1 + r.IntN(17)))))
	extremes := []float64{0, math.NaN(), math.Inf(1), math.MaxFloat64, 5e-324, 1 << 15, 1<<31 - 0.5, 1 << 62, 1 << 63}
	f := []float64{
		digits / math.Pow10(r.IntN(24)), (digits + 0.5) / math.Pow10(r.IntN(24)), math.Ldexp(digits, -r.IntN(60)),
		math.Pow10(r.IntN(50) - 25), math.Ldexp(r.Float64(), r.IntN(200)-100), extremes[r.IntN(len(extremes))],
	}[r.IntN(6)]
	for range r.IntN(3) {
		f = math.Nextafter(f, math.Inf(r.IntN(2)-1))
	}
	return math.Copysign(f, r.Float64()-0.5)
}

func TestAFloatBecomesTheDecimalThatItPrintsAs(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100000 {
		f, from, digits := awkwardFloat(r), types.Float64, 15
		if r.IntN(3) == 0 {
			f, from, digits = float64(float32(f)), types.Float32, 6
		}
		precision := 1 + r.IntN(types.MaxPrecision)
		to := types.Decimal(precision, r.IntN(precision+1))
		got, err := convertNumber(from, to, types.FloatValue(f))
		want, wantErr := types.Parse(to, strconv.FormatFloat(f, 'e', digits-1, 64), nil)
		if got != want || (err == nil) != (wantErr == nil) {
			t.Fatalf("%v of %s as %s is %v (%v), want %v (%v)", f, from, to, got.Int128(), err, want.Int128(), wantErr)
		}
	}
}

func TestRoundingByScalingAgreesWithDigits(t *testing.T) {
	r, scaled := rand.New(rand.NewPCG(3, 4)), 0
	for range 100000 {
		f, decimals, name := awkwardFloat(r), r.IntN(26)-2, []string{"round", "trunc"}[r.IntN(2)]
		if got, ok := roundByScaling(f, decimals, name == "trunc"); ok {
			if want, err := roundByDigits(name, f, decimals); err != nil || want != types.FloatValue(got) {
				t.Fatalf("%s(%v, %d) is %v, want %v (%v)", name, f, decimals, got, want.Float(), err)
			}
			scaled++
		}
	}
	if scaled < 20000 {
		t.Errorf("only %d were scaled", scaled)
	}
}

// checkCast compares a cast's kernel with its conversion, on a value beside a NULL.
func checkCast(t *testing.T, from, to types.Type, v types.Value) {
	t.Helper()
	kernel, err := CastKernel(from, to, Session{})
	if err != nil {
		t.Fatal(err)
	}
	arg, out := vector.Of(from, v, types.Null), vector.New(to)
	err = kernel(out, &Input{Args: []*vector.Vector{arg}, Rows: 2, Valid: arg.Validity()})
	want, wantErr := converter(from, to, Session{})(v)
	if (err == nil) != (wantErr == nil) || err == nil && out.Value(0) != want {
		t.Fatalf("%s of %s as %s: got error %v, want %s (%v)", types.Format(from, v, nil), from, to, err, types.Format(to, want, nil), wantErr)
	}
}

func TestCastKernelsAgreeWithConversions(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 5000 {
		f, wide := types.FloatValue(awkwardFloat(r)), types.Decimal(types.MaxPrecision, r.IntN(30))
		x := types.Int128Value(types.Mul64(int64(r.Uint64())>>r.IntN(64), r.Int64()>>r.IntN(64)))
		for _, to := range []types.Type{types.Int16, types.Int32, types.Int64, types.Float64, types.Decimal(12, 2), types.Decimal(30, 4)} {
			checkCast(t, types.Float64, to, f)
			checkCast(t, wide, to, x)
			checkCast(t, types.Text, to, types.StringValue(types.Format(types.Float64, f, nil)))
		}
		checkCast(t, types.Text, types.JSON, types.StringValue(types.Format(types.Float64, f, nil)))
	}
}

func TestTheKernelFromFloatToDecimalAgreesWithItsConversion(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 50000 {
		precision := 1 + r.IntN(types.MaxPrecision)
		f, to := awkwardFloat(r), types.Decimal(precision, r.IntN(precision+1))
		if r.IntN(2) == 0 { // about a half, off it by about the last sure digit
			half := (float64(r.Int64N(int64(math.Pow10(r.IntN(16))))) + 0.5) / math.Pow10(int(to.Scale))
			f = math.Copysign(half*(1+r.NormFloat64()*[]float64{3e-15, 3e-6}[r.IntN(2)]), f)
		}
		checkCast(t, types.Float64, to, types.FloatValue(f))
		checkCast(t, types.Float32, to, types.FloatValue(float64(float32(f))))
	}
}
