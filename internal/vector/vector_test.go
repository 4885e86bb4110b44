package vector_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/vector/vectortest"
)

func TestOperationsKeepValuesInEveryEncoding(t *testing.T) {
	for seed := range uint64(700) {
		r := rand.New(rand.NewPCG(seed, 0))
		typ := vectortest.Types[seed%7]
		check := func(operation string, v *vector.Vector, want []types.Value) {
			t.Helper()
			if !slices.Equal(vectortest.Read(v), want) || !slices.Equal(vectortest.Read(v.Flat()), want) || v.Flat().Layout() != typ.Layout() {
				t.Fatalf("seed %d: %s of %s gave %v, want %v", seed, operation, typ, vectortest.Read(v), want)
			}
		}
		out, appended := vector.New(typ), vector.New(typ)
		var all []types.Value
		for range 4 {
			values := vectortest.Values(r, typ, 1+r.IntN(200), 1+r.IntN(20))
			src := vectortest.Encode(r, typ, values)
			appended.Append(src)
			all = append(all, values...)
			check("Append", appended, all)

			rows, picked, scattered := make([]uint32, len(values)), make([]types.Value, len(values)), make([]types.Value, len(values))
			for i, row := range r.Perm(len(values)) {
				rows[i], picked[i], scattered[row] = uint32(row), values[row], values[i]
			}
			out.Select(src, rows)
			check("Select", out, picked)
			out.Gather(src, rows)
			check("Gather", out, picked)
			out.Reset(len(values))
			out.Scatter(src, rows)
			check("Scatter", out, scattered)
			from := r.IntN(len(values))
			out.Slice(src, from, len(values)-from)
			check("Slice", out, values[from:])
		}
	}
}

func TestViewsCompareAsTheirBytes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var arena vector.Arena
	random := func() []byte {
		b := make([]byte, r.IntN(20))
		for i := range b {
			b[i] = byte(r.IntN(9) / 8 * 0xf0)
		}
		return b
	}
	for range 20000 {
		a, b := random(), random()
		x, y := arena.Add(a), arena.Add(b)
		if !bytes.Equal(x.Bytes(), a) || x.Compare(&y) != bytes.Compare(a, b) || x.Equal(&y) != bytes.Equal(a, b) {
			t.Fatalf("%x against %x", a, b)
		}
	}
}
