package types

import (
	"fmt"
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

func TestShortFloatsAreReadAsAnyOther(t *testing.T) {
	r, read := rand.New(rand.NewPCG(2, 0)), 0
	for range 100000 {
		text := make([]byte, r.IntN(20))
		for i := range text {
			text[i] = "0000123456789999..-+e"[r.IntN(16+r.IntN(2)*r.IntN(6))]
		}
		if got, ok := shortFloat(string(text)); ok {
			if want, err := strconv.ParseFloat(string(text), 64); err != nil || FloatValue(got) != FloatValue(want) {
				t.Fatalf("%s gave %v, want %v (%v)", text, got, want, err)
			}
			read++
		}
	}
	if read < 20000 {
		t.Errorf("only %d were read", read)
	}
}

func TestPaddedDigitsAreThoseOfFmt(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	for range 20000 {
		n, width := []uint64{r.Uint64() >> r.IntN(65), Pow10(r.IntN(20)).Lo - r.Uint64N(2)}[r.IntN(2)], r.IntN(26)-2
		if got, want := string(AppendPadded([]byte("x"), n, width)), fmt.Sprintf("x%0*d", max(width, 1), n); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
