package pgwire

import (
	"bytes"
	"testing"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// FuzzBinaryCopy checks that any data gives rows that keep their rules, or a client's error.
func FuzzBinaryCopy(f *testing.F) {
	const row = "\x00\x03" + "\x00\x00\x00\x04\x00\x00\x00\x07" + "\x00\x00\x00\x0a\x00\x01\x00\x00\x00\x00\x00\x00\x00\x05" + "\xff\xff\xff\xff"
	f.Add([]byte(row + row + binaryCopyTrailer))
	f.Add([]byte(row + binaryCopyTrailer + row))
	f.Add([]byte(row[:9]))
	f.Add([]byte("\x00\x03\x7f\xff\xff\xff"))
	input := &planner.Input{Table: &plan.Table{Name: "t"}, Format: "binary", Fields: []plan.LoadedField{
		{Field: types.Field{Name: "n", Type: types.Int32}, NotNull: true},
		{Field: types.Field{Name: "price", Type: types.Decimal(6, 2)}},
		{Field: types.Field{Name: "words", Type: types.List(types.Text)}},
	}}
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := newRowDecoder(input, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer d.Close()
		for err = d.Open(t.Context(), bytes.NewReader(append([]byte(binaryCopyHeader), data...))); err == nil; {
			b, failure := d.Next()
			if err = failure; b == nil {
				break
			}
			for i := range b.Rows {
				if b.Columns[0].IsNull(i) || !b.Columns[1].Peek(i).Int128().FitsPrecision(6) {
					t.Fatalf("row %d does not fit the table", i)
				}
			}
		}
		if sqlerr.CodeOf(err) == sqlerr.Internal {
			t.Fatal(err)
		}
	})
}
