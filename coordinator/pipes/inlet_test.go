package pipes

import (
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
)

func FuzzDecodeRows(f *testing.F) {
	for _, seed := range []string{`[["1", "a", null], ["-1", "", "é"]]`, `[[null, "a", "b"]]`, `[["1", "\u0000", ""]]`, `[null]`, `[[]]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows, deletes, err := decodeRows(text, 2)
		if err != nil {
			return
		}
		if deletes != slices.ContainsFunc(rows, func(row []*expr.Expr) bool { return row[0].Value.Int() < 0 }) {
			t.Errorf("deletes is %t", deletes)
		}
		for _, row := range rows {
			cells := slices.Collect(types.Elements(cellsType, row[1].Value.Str()))
			if len(cells) != 2 || strings.ContainsRune(cells[0].Str()+cells[1].Str(), 0) {
				t.Errorf("a row has %v", cells)
			}
		}
	})
}
