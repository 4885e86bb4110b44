package dynamic

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/vector/vectortest"
)

func TestUnitedPartsKeepEveryKey(t *testing.T) {
	rejected := 0
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		typ := vectortest.Types[r.IntN(len(vectortest.Types))]
		var built []types.Value
		parts := make([]*KeySet, 1+r.IntN(3))
		for i := range parts {
			values := vectortest.Values(r, typ, r.IntN(60), 500)
			built = append(built, values...)
			var err error
			if parts[i], err = Decode(NewKeySet(vector.Of(typ, values...), len(parts), nil).Encode()); err != nil {
				t.Fatal(err)
			}
		}
		set, probe := Unite(parts), append(vectortest.Values(r, typ, 100, 500), built...)
		kept := set.Select(vectortest.Encode(r, typ, probe), make([]uint32, len(probe)))
		for row, v := range probe {
			_, passes := slices.BinarySearch(kept, uint32(row))
			isKey := !v.IsNull() && slices.ContainsFunc(built, func(k types.Value) bool { return types.Compare(typ, k, v) == 0 })
			if isKey && (!passes || !set.MayMatch(v, v)) || v.IsNull() && passes {
				t.Fatalf("seed %d: %s row %d: key %t, passes %t", seed, typ, row, isKey, passes)
			}
		}
		rejected += len(probe) - len(kept)
	}
	if rejected < 25000 {
		t.Errorf("the filters rejected only %d rows", rejected)
	}
}

func TestAFewKeysRuleOutTheRangesBetweenThem(t *testing.T) {
	part := func(key int64) *KeySet {
		set, err := Decode(NewKeySet(vector.Of(types.Int64, types.IntValue(key), types.Null, types.IntValue(-key)), 2, nil).Encode())
		if err != nil {
			t.Fatal(err)
		}
		return set
	}
	set := Unite([]*KeySet{part(1 << 50), part(7)})
	for bounds, want := range map[[2]int64]bool{{-6, 6}: false, {8, 1<<50 - 1}: false, {-1 << 49, -8}: false, {0, 7}: true, {-7, 0}: true, {8, 1 << 60}: true} {
		if got := set.MayMatch(types.IntValue(bounds[0]), types.IntValue(bounds[1])); got != want {
			t.Errorf("%v may match: %t", bounds, got)
		}
	}
}

func FuzzDecode(f *testing.F) {
	probe := vector.Of(types.Int64, types.IntValue(1), types.IntValue(-70), types.IntValue(1<<50))
	f.Add(NewKeySet(probe, 1, nil).Encode())
	f.Add(NewKeySet(vector.Of(types.Int64, types.IntValue(5), types.IntValue(90)), 1, nil).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := Decode(data)
		if err != nil {
			return
		}
		set.MayMatch(types.IntValue(-100), types.IntValue(100))
		if rows := Unite([]*KeySet{set, set}).Select(probe, make([]uint32, 3)); !slices.IsSorted(rows) {
			t.Fatal(rows)
		}
	})
}
