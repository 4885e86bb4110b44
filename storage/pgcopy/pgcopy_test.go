package pgcopy

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/mount"
	"github.com/querndb/quern/storage/format"
)

func testTable(t testing.TB) *plan.Table {
	t.Helper()
	table := &plan.Table{Name: "t"}
	err := format.Declare(table, []plan.LoadedField{
		{Field: types.Field{Name: "n", Type: types.Int64}, NotNull: true},
		{Field: types.Field{Name: "s", Type: types.Text}, MaxLength: 20},
	})
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func appendRows(rows []string, next func() (*vector.Batch, error)) ([]string, error) {
	for {
		b, err := next()
		if b == nil {
			return rows, err
		}
		for i := range b.Rows {
			text := "NULL"
			if value := b.Columns[1].Value(i); !value.IsNull() {
				text = fmt.Sprintf("%q", value.Str())
			}
			rows = append(rows, fmt.Sprint(b.Columns[0].Value(i).Int(), ":", text))
		}
	}
}

func readStream(t testing.TB, csv bool, options map[string]string, data string) ([]string, error) {
	t.Helper()
	d, err := NewDecoder(testTable(t), csv, options, nil)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	if err := d.Open(t.Context(), iotest.HalfReader(strings.NewReader(data))); err != nil {
		return nil, err
	}
	return appendRows(nil, d.Next)
}

// readFile reads data as a file that is cut about every step bytes.
func readFile(t testing.TB, csv bool, data string, step int64) (rows []string, splits []plan.Split, err error) {
	t.Helper()
	path, system := filepath.Join(t.TempDir(), "f"), mount.Default()
	defer system.Close()
	if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	matches, err := files.Glob(t.Context(), system, path)
	if err != nil {
		t.Fatal(err)
	}
	table, f := testTable(t), &Format{files: system, splitBytes: func(*plan.File) int64 { return step }}
	table.Format = map[bool]plan.Format{false: plan.CopyText, true: plan.CopyCSV}[csv]
	table.Files = []plan.File{{Path: path, Size: matches[0].Size, Version: matches[0].Version}}
	if err := f.Declare(t.Context(), table, format.NewOptions(nil)); err != nil {
		return nil, nil, err
	}
	reader, err := f.NewReader(format.Request{Scan: &plan.Scan{Table: table, Fields: []int{0, 1}}, BatchRows: 7})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close(map[string]int64{})
	splits, err = f.Splits(t.Context(), &table.Files[0], nil)
	for i := 0; err == nil && i < len(splits); i++ {
		if err = reader.Open(t.Context(), splits[i]); err == nil {
			rows, err = appendRows(rows, reader.Next)
		}
	}
	return rows, splits, err
}

func TestDialects(t *testing.T) {
	type options = map[string]string
	for _, c := range []struct {
		csv        bool
		options    options
		data, want string
	}{
		{false, nil, "1\ta\\tb\\\\\r\n 2 \t\\N\n3\t\n4\t\\101\\x42\\xg\\q\\\nz", `1:"a\tb\\" 2:NULL 3:"" 4:"ABxgq\nz"`},
		{false, options{"delimiter": "|", "null": ""}, "1|\n2|a\\|b\n\\.\n", `1:NULL 2:"a|b"`},
		{false, options{"encoding": "latin1", "header": "on"}, "x\n1\tcaf\xe9\n", `1:"café"`},
		{true, nil, "\ufeff1,\n2,\"\"\n\"3\",\"a\"\"b\nc\"\n4,x\"y,\"z \n", `1:NULL 2:"" 3:"a\"b\nc" 4:"xy,z "`},
		{true, options{"escape": `\`, "quote": "'"}, `1,'a\'b\\\c'`, `1:"a'b\\\\c"`},
		{true, options{"force_not_null": "{s}"}, "1,\n", `1:""`},
		{true, options{"force_null": "*"}, "1,\"\"\n", `1:NULL`},
		{true, options{"header": "match"}, "n,\"s\"\n1,a\n", `1:"a"`},
		{true, nil, "", ""},

		{false, nil, "1\ta\n2\n", `22P04 COPY t, line 2: missing data for column "s"`},
		{false, nil, "1\ta\t\n", `22P04 COPY t, line 1: extra data`},
		{false, nil, "1\ta\\n\\n\n\t\n", `22P02 COPY t, line 2, column "n"`},
		{false, nil, "1\ta\n1,000\tb\n", `22P02 COPY t, line 2, column "n"`},
		{false, nil, "1\ta\rb\n", `22P04 COPY t, line 1: literal carriage return`},
		{false, nil, "1\ta\n2\t\\377\n", `22021 COPY t, line 2, column "s"`},
		{false, nil, "1\ta\n2\t\xff\n3\tc\n", `22021 COPY t, line 2: invalid byte`},
		{false, nil, "\\.\n1\ta\n", `22P04 COPY t, line 2: there is data after`},
		{true, options{"header": "true"}, "h\n1,\"a\nb\"\n,c\n", `23502 COPY t, line 4, column "n"`},
		{true, nil, "1," + strings.Repeat("é", 21), `22001 COPY t, line 1, column "s"`},
		{true, nil, strings.Repeat("1,a\n", 200_000) + "2,\"open\n", `22P04 COPY t, line 200001: unterminated`},
		{true, options{"header": "match"}, "s,n\n", `22P04 COPY t, line 1: column name mismatch`},
		{false, options{"quote": "'"}, "", `22023 option "quote"`},
		{true, options{"delimiter": `"`}, "", `22023 option "delimiter"`},
	} {
		rows, err := readStream(t, c.csv, c.options, c.data)
		got := strings.Join(rows, " ")
		if err != nil {
			got = fmt.Sprint(sqlerr.CodeOf(err), " ", err)
		}
		if got != c.want && (err == nil || !strings.HasPrefix(c.want, string(sqlerr.CodeOf(err))) || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%.60q: got %.200s, want %s", c.data, got, c.want)
		}
	}
}

func TestSplitsKeepEveryRow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, csv := range []bool{false, true} {
		var data strings.Builder
		var want []string
		for n := range 500 {
			value := ""
			for range random.IntN(6) {
				value += []string{"a", "\n", "\"", ",", "\t", "\\", "\n7,", "\r"}[random.IntN(8)]
			}
			if want = append(want, fmt.Sprintf("%d:%q", n, value)); csv {
				fmt.Fprintf(&data, "%d,\"%s\"\n", n, strings.ReplaceAll(value, `"`, `""`))
			} else {
				fmt.Fprintf(&data, "%d\t%s\n", n, strings.NewReplacer("\\", `\\`, "\n", "\\\n", "\t", `\t`, "\r", `\r`).Replace(value))
			}
		}
		got, splits, err := readFile(t, csv, data.String(), 41)
		if err != nil || !slices.Equal(got, want) || len(splits) < 50 {
			t.Errorf("csv %t: got %d rows from %d splits, %v", csv, len(got), len(splits), err)
		}
		line := fmt.Sprintf("line %d:", strings.Count(data.String(), "\n")+1)
		if _, _, err := readFile(t, csv, data.String()+"short\n", 41); err == nil || !strings.Contains(err.Error(), line) {
			t.Errorf("csv %t: got %v, want a fault at %s", csv, err, line)
		}
	}
}

// FuzzDecoder checks that data reads alike as a stream and as a file in many splits.
func FuzzDecoder(f *testing.F) {
	f.Add(true, "1,\"a\n\"\"\"\n2,\n3,b\r\n\\.\n")
	f.Add(false, "1\t\\x4\\\n\n2\t\\N\n3\t\\")
	f.Fuzz(func(t *testing.T, csv bool, data string) {
		want, wantErr := readStream(t, csv, nil, data)
		got, _, err := readFile(t, csv, data, 3)
		if (err == nil) != (wantErr == nil) || err == nil && !slices.Equal(got, want) {
			t.Errorf("the file gave %q, %v; the stream %q, %v", got, err, want, wantErr)
		}
	})
}
