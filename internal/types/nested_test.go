package types

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestElementsRoundTripInOrder(t *testing.T) {
	ints, texts := List(Int32), List(Text)
	for _, c := range []struct {
		typ       Type
		ascending []Value
	}{
		{Bool, []Value{BoolValue(false), BoolValue(true)}},
		{Int32, []Value{IntValue(math.MinInt32), IntValue(-1), IntValue(0), IntValue(256)}},
		{Int64, []Value{IntValue(math.MinInt64), IntValue(0), IntValue(math.MaxInt64)}},
		{Float64, []Value{FloatValue(math.Inf(-1)), FloatValue(-1), FloatValue(math.Copysign(0, -1)), FloatValue(0), FloatValue(2.5)}},
		{Decimal(38, 0), []Value{Int128Value(Pow10(30).Neg()), IntValue(-1), Int128Value(Pow10(30))}},
		{Interval, []Value{DurationValue(Duration{Months: -1, Micros: 5}), DurationValue(Duration{Days: 29}), DurationValue(Duration{Months: 1})}},
		{Text, []Value{StringValue(""), StringValue("\x00"), StringValue("\x00\x00a"), StringValue("a"), StringValue("a\x00"), StringValue("ab")}},
		{ints, []Value{NestedValue(ints), NestedValue(ints, IntValue(0)), NestedValue(ints, IntValue(0), Null), NestedValue(ints, Null)}},
		{texts, []Value{NestedValue(texts, StringValue("")), NestedValue(texts, StringValue(""), StringValue("")), NestedValue(texts, StringValue("a"))}},
	} {
		values := append(c.ascending, Null)
		if got := slices.Collect(Elements(List(c.typ), NestedValue(List(c.typ), values...).Str())); !slices.Equal(got, values) {
			t.Errorf("%s: read back %v, want %v", c.typ, got, values)
		}
		for i, a := range values {
			for j, b := range values {
				if got := bytes.Compare(AppendElement(nil, c.typ, a), AppendElement(nil, c.typ, b)); got != cmp.Compare(i, j) {
					t.Errorf("%s: values %d and %d compare as %d", c.typ, i, j, got)
				}
			}
		}
	}
}

func FuzzElements(f *testing.F) {
	record := Struct(Field{"a", List(Text)}, Field{"b", Interval}, Field{"c", Int32})
	f.Add(string(AppendElement(nil, record, NestedValue(record, NestedValue(List(Text), StringValue("x")), Null, IntValue(1)))))
	f.Fuzz(func(t *testing.T, encoded string) {
		if _, rest, err := ReadElement(encoded, record); err == nil && len(rest) >= len(encoded) {
			t.Fatal("an element took no bytes")
		}
	})
}

func TestTextElementsAreReadAsBytesAre(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 0))
	for range 20000 {
		src := make([]byte, r.IntN(8))
		for i := range src {
			src[i] = "\x00\x00\x01\x01\x02\xffa"[r.IntN(7)]
		}
		got, gotRest, gotErr := ReadElement(string(src), Text)
		want, wantRest, wantErr := ReadElement(string(src), Bytes)
		if got != want || gotRest != wantRest || (gotErr == nil) != (wantErr == nil) {
			t.Fatalf("%q gave %v and %q (%v), want %v and %q (%v)", src, got, gotRest, gotErr, want, wantRest, wantErr)
		}
	}
}
