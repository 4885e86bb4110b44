package json

import (
	stdjson "encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/internal/scantest"
	"github.com/querndb/quern/storage/textfile"
)

type options = map[string]string

func open(system files.System) scantest.TextFormat { return New(system) }

// inSplits returns a Format that cuts files into splits of about size bytes.
func inSplits(system files.System, size int64) *Format {
	f := New(system)
	f.SplitBytes = func(*plan.File) int64 { return size }
	return f
}

func TestRead(t *testing.T) {
	const two = "a bigint|b text\n1|x\n2|NULL"
	scantest.Run(t, open, []scantest.Case{
		{Name: "lines", File: "\uFEFF{\"a\":1,\"b\":\"x\"}\r\n\r\n{\"b\":null, \"\\u0061\":2}", Want: two},
		{Name: "array", File: " [\n {\"a\":1,\"b\":\"x\"} ,\n {\"a\":2}\n]\n", Want: two},
		{Name: "indented", File: "{\n \"a\": 1,\n \"b\": \"x\"\n}{\n \"a\": 2\n}", Want: two},
		{Name: "files", File: `{"a":1,"b":"x"}`, Others: []string{"", "[]", `[{"a":2}]`}, Want: two},
		{Name: "escapes", File: `{"s":"\ud83d\udea2\t\"\\\/ and some more"}`, Want: "s text\n🚢\t\"\\/ and some more"},
		{Name: "strings stay text", File: `{"a":"007","b":"","c":"true","d":"03/04/2024"}`, Want: "a text|b text|c text|d text\n007||true|03/04/2024"},
		{Name: "dates", File: `{"d":"2024-02-29","t":"2024-02-29T23:30:00+01:00"}`, Want: "d date|t timestamp with time zone\n2024-02-29|2024-02-29 22:30:00+00"},
		{Name: "date spellings", File: `{"a":"2024/01/31","b":"31 Jan 2024"}`, Want: "a date|b date\n2024-01-31|2024-01-31"},
		{Name: "numbers", File: `{"a":1,"b":1,"c":1,"d":"NaN"} {"a":0.25,"b":1e3,"c":123456789012345678901,"d":1}`,
			Want: "a numeric(18,2)|b double precision|c numeric(38,0)|d double precision\n1.00|1|1|NaN\n0.25|1000|123456789012345678901|1"},
		{Name: "mixed", File: `{"a":1.50,"b":"x","c":{}} {"a":"y","b":[1, 2],"c":{}}`, Want: "a text|b json|c json\n1.50|\"x\"|{}\ny|[1, 2]|{}"},
		{
			Name: "nested", File: `{"l":[{"x":1},null,{"y":["a\n"],"x":2}],"s":null} {"l":[],"s":{"n":true}}`,
			Want: "l record(x bigint, y text[])[]|s record(n boolean)\n" + `{"(1,)",NULL,"(2,\"{\"\"a` + "\n" + `\"\"}\")"}|NULL` + "\n{}|(t)",
		},
		{Name: "not objects", File: "[1,2]\n[3]\n", Options: options{"format": "lines"}, Want: "value bigint[]\n{1,2}\n{3}"},
		{Name: "whole records", File: "{\"a\":1}\n5", Options: options{"records": "false"}, Want: "value json\n{\"a\":1}\n5"},
		{Name: "declared", File: `{"a":"007","b":{"c":1}}`, Options: options{"types": "a int, b json"}, Want: "a integer|b json\n7|{\"c\":1}"},
	})
}

func TestFaults(t *testing.T) {
	scantest.Run(t, open, []scantest.Case{
		{Name: "cut at the end", File: "{\"a\":1}\n{\"a\":\"x", Fails: `22P02 file "file0", line 2`},
		{Name: "cut in the middle", File: "{\"a\":1,\n{\"a\":2}\n", Fails: "22P02 line 1"},
		{Name: "not JSON", File: "{\"a\":1}\n\n// note\n", Fails: "22P02 line 3"},
		{Name: "leading zero", File: `{"a":01}`, Fails: "22P02 line 1"},
		{Name: "open array", File: "[{\"a\":1},\n{\"a\":2}\n", Fails: "22P02 line 2"},
		{Name: "last comma", File: `[{"a":1},]`, Fails: "22P02 expected a record"},
		{Name: "two arrays", File: "[1]\n[2]", Fails: "22P02 line 2"},
		{Name: "half a pair", File: "{}\n" + `{"a":"\ud83d"}`, Fails: `22P02 line 2, column "a"`},
		{Name: "stray number", File: "{\"a\":1}\n5\n", Fails: "22P04 line 2"},
		{Name: "deep", File: `{"a":` + strings.Repeat("[", 100_000), Fails: "54000 nested"},
		{Name: "unknown option", File: "{}", Options: options{"header": "true"}, Fails: "22023 header"},
	})
}

func TestValueOutsideSample(t *testing.T) {
	rows := strings.Repeat(`{"a":1,"s":{"b":1}}`+"\n", 7000)
	var cases []scantest.Case
	for late, code := range map[string]string{`{"a":"1"}`: "22P02", `{"a":0.5}`: "22P02", `{"s":[]}`: "22P02", `{"new":1}`: "22P04", `{"s":{"new":1}}`: "22P04", "1": "22P04"} {
		// With this many files, each has the least budget for its sample.
		cases = append(cases, scantest.Case{Name: late, File: rows + late + "\n" + rows + rows, Others: make([]string, 300), Fails: code + " line 7001"})
	}
	scantest.Run(t, open, cases)
}

func TestRecordsAcrossBuffers(t *testing.T) {
	record := "{\n\"a\": [\n{\"b\":\"" + strings.Repeat("é", 1000) + "\"}\n,\n{\"b\":null}],\n\"n\":12345}"
	for _, file := range []string{strings.Repeat(record+"\n", 1000), "[" + strings.Repeat(record+",", 999) + record + "]"} {
		system := scantest.Files{Contents: []string{file}}
		got, err := system.Read(t.Context(), inSplits(system, 700_001), nil)
		if err != nil || len(got.Rows) != 1000 || len(slices.Compact(got.Rows)) != 1 || (got.Splits > 1) == (file[0] == '[') {
			t.Errorf("got %d rows in %d splits, and %v", len(got.Rows), got.Splits, err)
		}
	}
}

func TestWrittenFileReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields, batch, declaration := scantest.Draw(t)
		file := scantest.Write(t, New(nil).NewWriter, fields, batch, options{"compression": rapid.SampledFrom([]string{"none", "gzip", "zstd"}).Draw(t, "compression")})
		system := scantest.Files{Contents: []string{file}}
		got, err := system.Read(t.Context(), inSplits(system, rapid.Int64Range(1, 500).Draw(t, "split")), options{"types": declaration})
		if want := scantest.Rows(batch); err != nil || !slices.Equal(got.Rows, want) {
			t.Fatalf("%q gave %v and\n%q, want\n%q", file, err, got.Rows, want)
		}
	})
}

// FuzzRead checks the lexer against the standard library's, that a file reads the same
// whole and in splits, and that a type inferred from all of it holds all of it.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"{\"a\":1,\"b\":[{\"c\":\"\\u00e9\\n\"}]}\n{\"a\":-2.5e3,\"b\":null}\n", `[{"d":"2024-01-31 10:00:00Z"},{"d":"NaN"},{"e":true}]`, "1 \"x\" [[]] {}",
	} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, file string, size uint8) {
		var l lexer
		l.reset(textfile.Pad([]byte(file)))
		end := l.value(l.skipBlanks(0), 0)
		valid := end != failed && l.skipBlanks(end) == len(file)
		if valid != stdjson.Valid([]byte(file)) && utf8.ValidString(file) && !strings.ContainsAny(file, "NI") && l.expected != tooDeep {
			t.Fatalf("the lexer says that valid is %t", valid)
		}
		system := scantest.Files{Contents: []string{file}}
		whole, err := system.Read(t.Context(), New(system), nil)
		if sqlerr.CodeOf(err) == sqlerr.Internal || strings.Contains(fmt.Sprint(err), "inferred from") {
			t.Fatal(err)
		}
		cut, cutErr := system.Read(t.Context(), inSplits(system, int64(size%32)+1), nil)
		if (err == nil) != (cutErr == nil) || err == nil && cut.String() != whole.String() {
			t.Fatalf("whole: %v %q\nin splits: %v %q", err, whole, cutErr, cut)
		}
	})
}
