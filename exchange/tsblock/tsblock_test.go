package tsblock

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

var (
	integer, text = types.IntValue, types.StringValue
	null          = types.Null
)

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(s), ""))
	if err != nil {
		panic(err)
	}
	return b
}

func constant(t types.Type, value types.Value, n int) *vector.Vector {
	v := vector.New(t)
	v.SetConstant(value, n)
	return v
}

func coded(entries *vector.Vector, codes ...uint32) *vector.Vector {
	v := vector.New(entries.Type())
	v.SetDictionary(entries, codes)
	return v
}

func batchOf(columns ...*vector.Vector) *vector.Batch {
	return &vector.Batch{Columns: columns, Rows: columns[0].Len()}
}

// appendValues appends the values of b, row by row.
func appendValues(values []types.Value, b *vector.Batch) []types.Value {
	for row := range b.Rows {
		for _, v := range b.Columns {
			values = append(values, v.Value(row))
		}
	}
	return values
}

var examples = []struct {
	name  string
	times *vector.Vector
	batch *vector.Batch
	bytes string
}{
	{
		"integers and text",
		vector.Of(types.Int64, integer(1), integer(2), integer(3)),
		batchOf(vector.Of(types.Int32, integer(7), null, integer(-1)), vector.Of(types.Text, text("hi"), text(""), null)),
		`00000002 01 05 00000003 02 01 03
		00 0000000000000001 0000000000000002 0000000000000003
		01 40 00000007 ffffffff
		01 20 00000002 6869 00000000`,
	},
	{
		"booleans and a run",
		vector.Of(types.Int64, integer(10), integer(20)),
		batchOf(vector.Of(types.Bool, null, types.BoolValue(true)), constant(types.Float64, types.FloatValue(1.5), 2)),
		`00000002 00 04 00000002 02 00 04
		00 000000000000000a 0000000000000014
		01 80 40
		02 00 3ff8000000000000`,
	},
	{
		"a dictionary",
		constant(types.Int64, integer(0), 4),
		batchOf(coded(vector.Of(types.Text, text("a"), null).Freeze(), 1, 0, 0, 1)),
		`00000001 05 00000004 04 05
		02 00 0000000000000000
		03 00000002 01 40 00000001 61 00000004 00000001 00000000 00000000 00000001`,
	},
	{
		"columns of several parts",
		constant(types.Int64, integer(0), 1),
		batchOf(
			vector.Of(types.Decimal(38, 0), types.Int128Value(types.Int128{Hi: 1, Lo: 2})),
			vector.Of(types.Interval, types.DurationValue(types.Duration{Months: 3, Days: 4, Micros: 5})),
			vector.Of(types.Float32, types.FloatValue(1.5))),
		`00000006 02 02 01 01 02 03 00000001 04 02 02 01 01 02 01
		02 00 0000000000000000
		00 0000000000000001  00 0000000000000002
		00 00000003  00 00000004  00 0000000000000005
		00 3fc00000`,
	},
}

func TestExamplesByteForByte(t *testing.T) {
	for _, example := range examples {
		builder := NewBuilder(example.batch.Types())
		builder.AppendTimed(example.times, example.batch)
		if got := builder.Finish().Bytes(); !bytes.Equal(got, unhex(example.bytes)) {
			t.Errorf("%s: encoded as %x", example.name, got)
		}
		reader := NewReader(example.batch.Types())
		if err := reader.Open(unhex(example.bytes)); err != nil {
			t.Fatalf("%s: %v", example.name, err)
		}
		got := appendValues(appendValues(nil, reader.Next()), batchOf(reader.Times()))
		if want := appendValues(appendValues(nil, example.batch), batchOf(example.times)); !slices.Equal(got, want) || reader.Next() != nil {
			t.Errorf("%s: decoded as %v", example.name, got)
		}
	}
}

var allTypes = []types.Type{
	types.Bool, types.Int16, types.Date, types.Int64, types.Float32, types.Float64, types.Decimal(10, 2),
	types.Decimal(38, 2), types.Interval, types.Text, types.UUID, types.List(types.Int32),
}

func randomValue(r *rand.Rand, t types.Type, wide bool) types.Value {
	switch t.Layout() {
	case types.LayoutBool:
		return types.BoolValue(r.IntN(2) == 0)
	case types.LayoutInt32:
		return integer(int64(int16(r.Uint32())))
	case types.LayoutFloat64:
		return types.FloatValue([]float64{float64(r.Float32()), math.Copysign(0, -1), math.Inf(-1)}[r.IntN(3)])
	case types.LayoutInterval:
		return types.DurationValue(types.Duration{Months: -r.Int32(), Days: r.Int32(), Micros: -r.Int64()})
	case types.LayoutString:
		if t.Kind == types.KindUUID {
			return text(strings.Repeat(string(rune('a'+r.IntN(26))), 16))
		}
		return text("the quick brown fox jumps"[r.IntN(4) : 4+r.IntN(20)])
	default:
		if wide && t.Layout() == types.LayoutInt128 {
			return types.Int128Value(types.Int128{Hi: r.Int64N(3) - 1, Lo: r.Uint64()})
		}
		return integer(int64(r.Uint64() >> r.IntN(2)))
	}
}

// randomVector returns n rows in the given encoding; shared are the entries for half the
// dictionaries.
func randomVector(r *rand.Rand, t types.Type, n int, encoding vector.Encoding, shared *vector.Vector) *vector.Vector {
	switch encoding {
	case vector.Constant:
		return constant(t, shared.Value(r.IntN(2)), n)
	case vector.Dictionary:
		if r.IntN(4) == 0 {
			shared = randomVector(r, t, 5, vector.Flat, nil)
		}
		codes := make([]uint32, n)
		for i := range codes {
			codes[i] = r.Uint32N(5)
		}
		return coded(shared, codes...)
	default:
		v, nulls, wide := vector.New(t), []float64{0, 0.3, 1}[r.IntN(3)], r.IntN(2) == 0
		if v.Reset(n); !wide && t.Layout() == types.LayoutInt128 {
			v.ResetNarrow(n)
		}
		for i := range n {
			if v.SetValue(i, randomValue(r, t, wide)); r.Float64() < nulls {
				v.SetNull(i)
			}
		}
		return v
	}
}

func TestRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	builder, reader := NewBuilder(allTypes), NewReader(allTypes)
	for round := range 150 {
		var shared []*vector.Vector
		for _, t := range allTypes {
			shared = append(shared, randomVector(r, t, 5, vector.Flat, nil).Freeze())
		}
		var want, got []types.Value
		for range r.IntN(4) {
			batch := &vector.Batch{Rows: 1 + r.IntN([]int{3, 100, vector.MaxRows}[r.IntN(3)])}
			for i, t := range allTypes {
				encoding := vector.Encoding((round + r.IntN(4)/3) % 3)
				batch.Columns = append(batch.Columns, randomVector(r, t, batch.Rows, encoding, shared[i]))
			}
			builder.Append(batch)
			want = appendValues(want, batch)
		}
		block := builder.Finish()
		if err := reader.Open(block.Bytes()); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
		block.Free()
		for batch := reader.Next(); batch != nil; batch = reader.Next() {
			got = appendValues(got, batch)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("round %d: the rows differ", round)
		}
	}
}

func TestMalformedBlocks(t *testing.T) {
	refused := func(what string, columns []types.Type, block []byte) {
		if err := NewReader(columns).Open(block); sqlerr.CodeOf(err) != sqlerr.ProtocolViolation {
			t.Errorf("%s: got %v", what, err)
		}
	}
	for _, example := range examples {
		whole := unhex(example.bytes)
		for n := range whole {
			refused("a truncated block", example.batch.Types(), whole[:n])
		}
		refused("a trailing byte", example.batch.Types(), append(whole, 0))
		refused("other columns", allTypes, whole)
	}
	const time = "02 00 0000000000000000"
	for what, block := range map[string]string{
		"another type":      "00000001 01 00000001 04 01" + time + "00 00000000",
		"another encoding":  "00000001 05 00000001 04 01" + time + "00 00000000",
		"a run of runs":     "00000001 05 00000001 04 04" + time + "04 03 00 00000000",
		"too many rows":     "00000001 05 7fffffff 04 04" + time + "03 00 00000000",
		"negative rows":     "00000001 05 ffffffff 04 04" + time + "03 00 00000000",
		"a negative length": "00000001 05 00000001 04 03" + time + "00 ffffffff",
		"a wild index":      "00000001 05 00000001 04 05" + time + "03 00000001 00 00000000 00000001 00000001",
		"too many entries":  "00000001 05 00000001 04 05" + time + "03 7fffffff 01",
	} {
		refused(what, []types.Type{types.Text}, unhex(block))
	}
}

func FuzzReader(f *testing.F) {
	for i, example := range examples {
		f.Add(uint8(i), unhex(example.bytes))
	}
	f.Fuzz(func(t *testing.T, shape uint8, block []byte) {
		columns := examples[int(shape)%len(examples)].batch.Types()
		reader, builder := NewReader(columns), NewBuilder(columns)
		if reader.Open(block) != nil {
			return
		}
		batch := reader.Next()
		if batch == nil {
			return
		}
		builder.Append(batch)
		again := NewReader(columns)
		if err := again.Open(builder.Finish().Bytes()); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(appendValues(nil, batch), appendValues(nil, again.Next())) {
			t.Fatal("the rows changed when written again")
		}
		for range 3 {
			reader.Next()
		}
	})
}

func BenchmarkCodec(b *testing.B) {
	for _, t := range []types.Type{types.Int32, types.Int64, types.Decimal(38, 2), types.Text} {
		r, v := rand.New(rand.NewPCG(1, 2)), vector.New(t)
		for range vector.MaxRows {
			v.AppendValue(randomValue(r, t, false))
		}
		builder, reader, batch := NewBuilder([]types.Type{t}), NewReader([]types.Type{t}), batchOf(v)
		encode := func() *Block {
			for range 16 {
				builder.Append(batch)
			}
			return builder.Finish()
		}
		block := encode().Bytes()
		b.Run("encode/"+t.String(), func(b *testing.B) {
			b.SetBytes(int64(len(block)))
			for b.Loop() {
				encode().Free()
			}
		})
		b.Run("decode/"+t.String(), func(b *testing.B) {
			b.SetBytes(int64(len(block)))
			for b.Loop() {
				if err := reader.Open(block); err != nil {
					b.Fatal(err)
				}
				for reader.Next() != nil {
					continue
				}
			}
		})
	}
}
