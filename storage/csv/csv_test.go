package csv

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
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

func TestLayouts(t *testing.T) {
	const towns = "id bigint|town text\n1|Oslo\n2|Zürich"
	same := map[string]string{
		"plain":                "id,town\n1,Oslo\n2,Zürich\n",
		"no last line end":     "id,town\r\n1,Oslo\r\n2,Zürich",
		"carriage returns":     "id,town\r1,Oslo\r2,Zürich\r",
		"doubled returns":      "id,town\r\r\n1,Oslo\r\r\n2,Zürich\r\r\n",
		"tabs":                 "id\ttown\n1\tOslo\n2\tZürich\n",
		"pipes at the end":     "id|town|\n1|Oslo|\n2|Zürich|\n",
		"rows end in a comma":  "id,town\n1,Oslo,\n2,Zürich,\n",
		"byte order mark":      "\uFEFFid;town\n1;Oslo\n2;Zürich\n",
		"windows-1252":         "id,town\n1,Oslo\n2,Z\xfcrich\n",
		"all quoted":           "\"id\",\"town\"\n\"1\",\"Oslo\"\n\"2\",\"Zürich\"\n",
		"spaces after commas":  "id, town\n1, \"Oslo\"\n2, Zürich\n",
		"spaces unless quoted": "id, town\n1,\"Oslo\"\n2, Zürich\n",
		"spaces at line ends":  "id,town \n1,Oslo \n2,Zürich \n",
		"sep line":             "sep=;\nid;town\n1;Oslo\n2;Zürich\n",
		"title":                "Towns\nid,town\n1,Oslo\n2,Zürich\n",
		"padded title":         "Towns,\n,\nid,town\n1,Oslo\n,\n2,Zürich\n,\n",
		"details":              "Exported,2024-01-31\nBy,Finance\n\nid,town\n1,Oslo\n2,Zürich\n",
		"comment":              "# made by a, b, and c\nid,town\n1,Oslo\n  \n\n2,Zürich\n",
		"utf-16":               "\xfe\xff" + strings.ReplaceAll(" i d , t o w n \n 1 , O s l o \n 2 , Z \xfc r i c h", " ", "\x00"),
	}
	cases := []scantest.Case{
		{Name: "no header", File: "1,Oslo\n2,Lima\n", Want: "column1 bigint|column2 text\n1|Oslo\n2|Lima"},
		{Name: "header alone", File: "id,town\n", Want: "id text|town text"},
		{Name: "empty", File: "", Want: ""},
		{Name: "years", File: "land,2019,2020\nPeru,5,6\n", Want: "land text|2019 bigint|2020 bigint\nPeru|5|6"},
		{Name: "a name that is a number", File: "id,a,1,2,5\n1,x,7,8,9\n", Want: "id bigint|a text|1 bigint|2 bigint|5 bigint\n1|x|7|8|9"},
		{Name: "names repeat or lack", File: ",a,a,a_2\n0,1,2,3\n", Want: "column1 bigint|a bigint|a_3 bigint|a_2 bigint\n0|1|2|3"},
		{Name: "words below a gap are data", File: "a,b\n1,2\n\nx,y\n3,4\n5,6\n", Want: "a text|b text\n1|2\nx|y\n3|4\n5|6"},
		{Name: "a missing value in the first row", File: "1,n/a\n2,5\n3,6\n", Want: "column1 bigint|column2 text\n1|n/a\n2|5\n3|6"},
		{Name: "quotes", File: "a,b\n\"x\"\"y\",\"1\r\n2\"\n5\" nail,\"\"\n,z\n", Want: "a text|b text\nx\"y|1\r\n2\n5\" nail|\nNULL|z"},
		{Name: "backslashes", File: "a,b\n1,\"x\\\"y\\\\\"\n", Want: "a bigint|b text\n1|x\"y\\"},
		{Name: "tabs without quoting", File: "a\tb\n1\t\"Al\" Smith\n", Want: "a bigint|b text\n1|\"Al\" Smith"},
		{Name: "pipes in one column", File: "note\na|b\nc|d\nplain\n", Want: "note text\na|b\nc|d\nplain"},
		{Name: "decimal commas", File: "1,5;2,25\n3,0;4,50\n", Want: "column1 numeric(18,1)|column2 numeric(18,2)\n1.5|2.25\n3.0|4.50"},
		{Name: "one column of decimal commas", File: "v\n1,5\n2,25\n", Want: "v numeric(18,2)\n1.50\n2.25"},
		{
			Name: "files differ", File: "a,b,d\n1,,25/03/2024\n", Others: []string{"", "D;c;A;b\n01/02/2024;x;2,5;7\n"},
			Want: "a numeric(20,1)|b bigint|d date|c text\n1.0|NULL|2024-03-25|NULL\n2.5|7|2024-02-01|x",
		},
		{Name: "a word in another file", File: "a\n1.50\n", Others: []string{"a\nx\n"}, Want: "a text\n1.50\nx"},
	}
	for name, file := range same {
		cases = append(cases, scantest.Case{Name: name, File: file, Want: towns})
	}
	scantest.Run(t, open, cases)
}

func TestOptions(t *testing.T) {
	scantest.Run(t, open, []scantest.Case{
		{
			Name: "dialect", File: "junk\n'a:b':NA\n", Want: "x text|y text\na:b|NULL",
			Options: options{"skip": "1", "header": "false", "delim": ":", "quote": "'", "null": "{NA,-}", "names": "{x,y}"},
		},
		{
			Name: "types", File: "a,b c,d\n007,1.255,03/04/24\n", Want: "a integer|b c numeric(5,2)|d date\n7|1.26|2024-04-03",
			Options: options{"types": `a int, "b c" numeric(5,2), d date`, "date_order": "dmy"},
		},
		{Name: "marks", File: "a;b\n1.234;1,234\n", Options: options{"decimal": ","}, Want: "a bigint|b numeric(18,3)\n1234|1.234"},
		{Name: "all text", File: "a\n1.0\n", Options: options{"all_text": "true"}, Want: "a text\n1.0"},
		{Name: "padding", File: "a,b\n1\n2,3\n", Options: options{"null_padding": "true"}, Want: "a bigint|b bigint\n1|NULL\n2|3"},
		{Name: "empty rows", File: "a\r\nx\r\n\r\ny\r\n", Options: options{"skip_empty_rows": "false"}, Want: "a text\nx\nNULL\ny"},
		{Name: "encoding", File: "a\n\x93\x8c\x8b\x9e\n", Options: options{"encoding": "shift_jis"}, Want: "a text\n東京"},
		{Name: "unknown", File: "a\n", Options: options{"heder": "true"}, Fails: `22023 "heder"`},
		{Name: "long delimiter", File: "a\n", Options: options{"delimiter": "||"}, Fails: "22023 one ASCII character"},
		{Name: "no such column", File: "a\n", Options: options{"types": "b int"}, Fails: `42703 "b"`},
		{Name: "no such type", File: "a\n", Options: options{"types": "a money"}, Fails: "22023 money"},
		{Name: "declared date is not guessed", File: "a\n03/04/2024\n", Options: options{"types": "a date"}, Fails: `22007 line 2, column "a"`},
	})
}

func TestFaults(t *testing.T) {
	scantest.Run(t, open, []scantest.Case{
		{Name: "long row", File: "a,b\n1,\"x\ny\"\n2,3,4\n5,6\n", Fails: `22P04 file "file0", line 4: expected 2 fields`},
		{Name: "short row", File: "a,b\r1,2\r3\r", Fails: "22P04 line 3"},
		{Name: "short header", File: "a,b\nx,y,z\nu,v,w\n", Fails: "22P04 line 2"},
		{Name: "open quote", File: "a,b\n1,2\n3,\"x\n4,5\n", Fails: "22P04 line 3: a quote is never closed"},
		{Name: "after a quote", File: "a,b\n1,\"x\"y\n", Fails: "22P04 line 2: unexpected text"},
		{Name: "mixed encodings", File: "a\nZürich\nZ\xfcrich\n", Fails: "22021 line 3"},
		{Name: "not western", File: "a\n" + strings.Repeat("\xb1\xb1\xbe\xa9\n", 5), Fails: "22021 line 2"},
		{Name: "zero byte", File: "name\nx\x00\n", Fails: "22021 line 2"},
		{Name: "workbook", File: "PK\x03\x04....", Fails: "0A000 workbook"},
		{Name: "cut gzip", File: "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\x4b", Fails: "XX001 file0"},
		{Name: "columns", File: strings.Repeat("a,", 20_000), Fails: "54011 line 1"},
		{Name: "row length", File: "a\n1\n\"" + strings.Repeat("x", textfile.MaxRowBytes+1), Fails: "54000 line 3"},
	})
}

// With this many files, each has the least budget for its sample.
var manyEmptyFiles = make([]string, 300)

func TestValueOutsideSample(t *testing.T) {
	rows := strings.Repeat("1,1.50\n", 20_000)
	var cases []scantest.Case
	for _, late := range []string{"0.5,1", "007,1", "x,1", "1,1.505", "9223372036854775808,1"} {
		cases = append(cases, scantest.Case{Name: late, File: "a,b\n" + rows + late + "\n" + rows + rows, Others: manyEmptyFiles, Fails: "22P02 line 20002, column"})
	}
	scantest.Run(t, open, cases)

	for name, c := range map[string]scantest.Case{
		"whole sample": {File: cases[0].File, Options: options{"sample_size": "-1"}},
		"last row":     {File: "a,b\n" + rows + rows + "0.5,1.25"},
	} {
		system := scantest.Files{Contents: append([]string{c.File}, manyEmptyFiles...)}
		got, err := system.Read(t.Context(), New(system), c.Options)
		if err != nil || !slices.ContainsFunc(got.Rows, func(row string) bool { return strings.HasPrefix(row, "0.5|") }) {
			t.Errorf("%s: got %s and %v, want the late value", name, got.Columns, err)
		}
	}
}

func TestSplitsFindRows(t *testing.T) {
	for name, note := range map[string]string{"plain": "x", "quoted": `"a,""b"""`, "inches": `5"`, "lines like rows": "\"x\n7,y\n8,z\""} {
		var file strings.Builder
		file.WriteString("id,note\r\n")
		for id := range 40_000 {
			fmt.Fprintf(&file, "%d,%s\r\n", id, note)
		}
		system := scantest.Files{Contents: []string{file.String()}}
		whole, _ := system.Read(t.Context(), New(system), nil)
		got, err := system.Read(t.Context(), inSplits(system, 30_011), nil)
		if err != nil || got.Splits < 9 || len(got.Rows) != 40_000 || !slices.Equal(got.Rows, whole.Rows) {
			t.Errorf("%s: got %d rows in %d splits, and %v", name, len(got.Rows), got.Splits, err)
		}
		system.Contents[0] += "1,2,3\n"
		_, err = system.Read(t.Context(), inSplits(system, 30_011), nil)
		scantest.Refused(t, err, fmt.Sprintf("22P04 line %d:", strings.Count(system.Contents[0], "\n")))
	}
}

func TestWrongCutFails(t *testing.T) {
	rows := strings.Repeat("1,x\n", 200_000)
	// The value lies between two windows of the sample, and holds a cut's whole stretch.
	file := "a,b\n" + rows[:30_000] + "2,\"" + rows[:36_000] + "\"\n" + rows
	system := scantest.Files{Contents: append([]string{file}, manyEmptyFiles...)}
	got, err := system.Read(t.Context(), inSplits(system, 40_000), nil)
	if want := 7500 + 1 + 200_000; err == nil && len(got.Rows) != want {
		t.Errorf("got %d rows, want %d or an error", len(got.Rows), want)
	}
	if got, err = system.Read(t.Context(), inSplits(system, 40_000), options{"parallel": "false"}); err != nil || got.Splits != 1 {
		t.Errorf("got %d splits and %v, want one", got.Splits, err)
	}
}

func TestWrittenFileReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields, batch, declaration := scantest.Draw(t)
		file := scantest.Write(t, New(nil).NewWriter, fields, batch, options{
			"delimiter":   rapid.SampledFrom([]string{",", ";", "\t"}).Draw(t, "delimiter"),
			"compression": rapid.SampledFrom([]string{"none", "none", "gzip", "zstd"}).Draw(t, "compression"),
		})
		system := scantest.Files{Contents: []string{file}}
		got, err := system.Read(t.Context(), inSplits(system, rapid.Int64Range(1, 500).Draw(t, "split")), options{"types": declaration})
		if want := scantest.Rows(batch); err != nil || !slices.Equal(got.Rows, want) {
			t.Fatalf("%q gave %v and\n%q, want\n%q", file, err, got.Rows, want)
		}
	})
}

func TestEscapeFormulas(t *testing.T) {
	fields := []types.Field{{Name: "=a", Type: types.Text}, {Name: "n", Type: types.Int64}}
	batch := &vector.Batch{Rows: 3, Columns: []*vector.Vector{
		vector.Of(types.Text, types.StringValue("=1+1"), types.StringValue(" @x"), types.StringValue("a;=b")),
		vector.Of(types.Int64, types.IntValue(-1), types.Null, types.IntValue(2)),
	}}
	const want = "'=a,n\n'=1+1,-1\n' @x,\n\"a;=b\",2\n"
	if got := scantest.Write(t, New(nil).NewWriter, fields, batch, options{"escape_formulas": "true"}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzRead checks that a file reads the same whole and in splits, and that a type
// inferred from all of it holds all of it.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,\"x\ny\"\n2,z\n", "Title\n\nid;v;d\r\n1;2,5;31.01.2024 10:00\r\n", "\xff\xfea\x00\t\x00b\x00",
		"a|b|\n1e5|1,234.5|\n-0|NaN|", "sep=:\nt: u\n\"12:00:00\": \"a\\\"b\"\n", "x\n2024-02-29T23:30:00.25+05:30\nJan 3, 2024\n",
	} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, file string, size uint8) {
		system := scantest.Files{Contents: []string{file}}
		given := options{"skip_empty_rows": fmt.Sprint(size < 200), "null_padding": fmt.Sprint(size%7 == 0)}
		whole, err := system.Read(t.Context(), New(system), given)
		if code := sqlerr.CodeOf(err); code == sqlerr.Internal || code == sqlerr.InvalidTextRepresentation || code == sqlerr.InvalidDatetimeFormat {
			t.Fatal(err)
		}
		cut, cutErr := system.Read(t.Context(), inSplits(system, int64(size%32)+1), given)
		if (err == nil) != (cutErr == nil) || err == nil && cut.String() != whole.String() {
			t.Fatalf("whole: %v %q\nin splits: %v %q", err, whole, cutErr, cut)
		}
	})
}
