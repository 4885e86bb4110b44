package render

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func printTable(options TableOptions, names ...string) string {
	var out strings.Builder
	table := NewTable(&out, []types.Field{{Name: "n", Type: types.Int64}, {Name: "name", Type: types.Text}}, options)
	for i, name := range names {
		value := types.StringValue(name)
		if name == "NULL" {
			value = types.Null
		}
		row := []*vector.Vector{vector.Of(types.Int64, types.IntValue(int64(i*50))), vector.Of(types.Text, value)}
		if err := table.Write(&vector.Batch{Columns: row, Rows: 1}); err != nil {
			panic(err)
		}
	}
	if err := table.Close(); err != nil {
		panic(err)
	}
	return "\n" + out.String()
}

func TestTables(t *testing.T) {
	check := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got%swant%s", got, want)
		}
	}
	check(printTable(TableOptions{Null: "?"}, "日本語", "a\nb", "NULL", "\x1b[2J"), `
 n   | name
-----+---------
   0 | 日本語
  50 | a
     | b
 100 | ?
 150 | \x1B[2J
(4 rows)
`)
	check(printTable(TableOptions{Width: 20}, "the quick brown-fox-jumps-over"), `
 n │ name
───┼────────────────
 0 │ the quick 
   │ brown-fox-jumps
   │ -over
(1 row)
`)
	check(printTable(TableOptions{Expanded: true}, "x"), "\n--- row 1 ---\n n    | 0\n name | x\n(1 row)\n")
	check(printTable(TableOptions{}), "\n n | name\n---+------\n(0 rows)\n")
}

func TestATableFitsItsTerminalAndIsHarmless(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(16, 100).Draw(t, "width")
		text := printTable(TableOptions{Width: width}, rapid.SliceOfN(rapid.String(), 0, 5).Draw(t, "names")...)
		if textWidth(text) > width || Harmless(text) != text {
			t.Fatal(text)
		}
	})
}

func TestHarmless(t *testing.T) {
	if got, want := Harmless("a\tb\r\x00\x7f\u009b\u202e\xff\ufffdé"), `a\tb\r\x00\x7F\u009B\u202E\xFF`+"\ufffdé"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnErrorPointsAtItsPlace(t *testing.T) {
	const sql = "SELECT\n\t'日本', nme\nFROM t"
	var out strings.Builder
	Error(&out, sqlerr.New(sqlerr.UndefinedColumn, "no nme").At(strings.Index(sql, "nme")+1).WithHint("Try name."), sql, 10)
	want := "ERROR 42703: no nme\nLINE 11:  '日本', nme\n                  ^\nHINT: Try name.\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}
