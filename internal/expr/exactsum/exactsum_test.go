package exactsum

import (
	"encoding/hex"
	"math"
	"math/rand/v2"
	"testing"
)

// add passes the sum through its encoding, as a view does between epochs.
func add(t *testing.T, s *Sum, x float64, weight int64) {
	t.Helper()
	var term Sum
	term.Set(x, weight)
	s.Add(&term)
	if err := s.Decode(s.Append(nil)); err != nil {
		t.Fatal(err)
	}
}

func TestTakingTermsAwayRestoresTheSum(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, kept := range []float64{0.1, 0, math.Copysign(0, -1), math.SmallestNonzeroFloat64, -math.MaxFloat64, math.Inf(-1)} {
		terms := []float64{math.NaN(), math.Inf(1), math.MaxFloat64, 0}
		for range 200 {
			terms = append(terms, math.Float64frombits(r.Uint64()))
		}
		var s Sum
		for _, x := range terms {
			add(t, &s, x, math.MaxInt32)
		}
		if add(t, &s, kept, 1); !math.IsNaN(s.Float()) {
			t.Errorf("a sum with NaN is %v", s.Float())
		}
		for _, i := range r.Perm(len(terms)) {
			add(t, &s, terms[i], -math.MaxInt32)
		}
		if got := s.Float(); math.Float64bits(got) != math.Float64bits(kept) {
			t.Errorf("%v is left, want %v", got, kept)
		}
	}
}

func TestTheEncodingIsFixed(t *testing.T) {
	var s Sum
	s.Set(-1.5, 2)
	if got, want := hex.EncodeToString(s.Append(nil)), "00000004670130000000000000"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte{0, 0, 0, 4, 0x67, 1, 0x30})
	f.Fuzz(func(t *testing.T, data []byte) {
		var s, again Sum
		if s.Decode(data) != nil {
			return
		}
		if err := again.Decode(s.Append(nil)); err != nil || math.Float64bits(again.Float()) != math.Float64bits(s.Float()) {
			t.Errorf("%v came back as %v, %v", s.Float(), again.Float(), err)
		}
	})
}
