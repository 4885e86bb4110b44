package types

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"
)

// damaged replaces, drops or adds a few bytes.
func damaged(r *rand.Rand, s, alphabet string) string {
	for range r.IntN(3) {
		at, from := r.IntN(len(s)), r.IntN(len(alphabet))
		s = s[:at] + alphabet[from:from+r.IntN(2)] + s[at+r.IntN(2):]
	}
	return s
}

func TestISOAgreesWithTheGeneralReader(t *testing.T) {
	r, read := rand.New(rand.NewPCG(1, 2)), 0
	zone, err := LoadZone("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	seeds := []string{
		"2024-02-29", "0001-01-01 00:00:00", "9999-12-31T23:59:59.999999", "2024-11-03 01:30:00.5", "2024-03-10 02:30:00Z",
		"1969-12-31 20:50:50.012-03:30", "2000-10-10T10:10:10+0545",
	}
	for range 30000 {
		text := damaged(r, seeds[r.IntN(len(seeds))], "00123456789-+:. TZé")
		for _, typ := range []Type{Date, Time, Timestamp, TimestampTZ} {
			if got, ok := parseISO(typ.Kind, text, zone); ok {
				if want, err := parseAnyDatetime(typ, text, zone); err != nil || want != IntValue(got) {
					t.Fatalf("%q as %s is %d, want %d (%v)", text, typ, got, want.Int(), err)
				}
				read++
			}
		}
	}
	if read < 30000 {
		t.Errorf("only %d were read", read)
	}
}

var jsonSeeds = []string{
	` {"a" : [1, -2.50e+3, {"a longer key": "}\"\u00e9\\ and é, 旅行 too"}], "": null, "b": true} `, `[[],{},false,0.1,"\n"]`, `-0E1`, `"#!]["`,
}

func checkIsJSON(t *testing.T, text string) {
	t.Helper()
	if got := isJSON(text); got != json.Valid([]byte(text)) {
		t.Fatalf("isJSON(%.200q) is %v", text, got)
	}
}

func TestIsJSONAgreesWithTheLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50000 {
		checkIsJSON(t, damaged(r, jsonSeeds[r.IntN(len(jsonSeeds))], "{}[]\",:\\/ \t\n\r\f\x00\x1f\x7f\xa2\xdc01-+.eEug"))
	}
	for _, depth := range []int{0, maxJSONDepth, maxJSONDepth + 1} {
		checkIsJSON(t, strings.Repeat("[", depth)+strings.Repeat("]", depth))
	}
}

func FuzzIsJSON(f *testing.F) {
	for _, seed := range jsonSeeds {
		f.Add(seed)
	}
	f.Fuzz(checkIsJSON)
}

func TestNullIsNoOtherValueAndReadsAsZero(t *testing.T) {
	if !Null.IsNull() || Null.Bool() || Null.Int128() != (Int128{}) || Null.Duration() != (Duration{}) || Null.Str() != "" {
		t.Errorf("NULL reads as %v, %v, %q", Null.Int128(), Null.Duration(), Null.Str())
	}
	for _, v := range []Value{
		{}, IntValue(-1), Int128Value(Int128{Hi: 1}), DurationValue(Duration{Micros: 1}), FloatValue(math.NaN()), StringValue(Null.str),
	} {
		if v.IsNull() || v == Null {
			t.Errorf("%#v is NULL", v)
		}
	}
	if size := unsafe.Sizeof(Null); size > 32 {
		t.Errorf("a value of %d bytes does not stay in registers", size)
	}
}
