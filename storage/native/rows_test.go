package native

import (
	"encoding/hex"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
)

func TestRowsSurviveTheirEncoding(t *testing.T) {
	table := tableOf(everyType...)
	for seed := range seeds(40) {
		r := rand.New(rand.NewPCG(seed, 0))
		whole, b := randomBatch(r, table, 2+r.IntN(200)), vector.NewBatch(everyType)
		switch from := r.IntN(whole.Rows - 1); r.IntN(3) {
		case 0:
			b.Slice(whole, from, whole.Rows-from)
		case 1:
			b.Select(whole, []uint32{uint32(from), uint32(whole.Rows - 1)})
		default:
			b.Rows = 1 + from
			for i, v := range b.Columns {
				v.SetConstant(whole.Columns[i].Value(from), b.Rows)
			}
		}
		rows := EncodeRows(table.Native.Fields, b)
		if len(rows.Data) > RowsSize(b) {
			t.Errorf("seed %d: rows take %d bytes, and RowsSize said %d", seed, len(rows.Data), RowsSize(b))
		}
		decoded, err := DecodeRows(rows, table)
		if err != nil || len(decoded) != b.Rows {
			t.Fatalf("seed %d: %d of %d rows: %v", seed, len(decoded), b.Rows, err)
		}
		for row, values := range decoded {
			for i, got := range values {
				if want := b.Columns[i].Peek(row); !identical(everyType[i], got, want) {
					t.Fatalf("seed %d: row %d of %s is %#v, want %#v", seed, row, everyType[i], got, want)
				}
			}
		}
	}
}

func TestTheFormatOfRows(t *testing.T) {
	b := &vector.Batch{Rows: 2, Columns: []*vector.Vector{
		vector.Of(types.Int32, types.IntValue(258), types.Null),
		vector.Of(types.Text, types.StringValue("ab"), types.StringValue("")),
	}}
	const want = "01" + "018409" + "01" + "0201000000000000" + "020004" + "02616200"
	if got := hex.EncodeToString(EncodeRows(tableOf(types.Int32, types.Text).Native.Fields, b).Data); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRowsFromOutsideHoldOnlyWhatTheirColumnsMay(t *testing.T) {
	one := func(t types.Type, value types.Value) *cluster.Rows {
		return EncodeRows(tableOf(t).Native.Fields, &vector.Batch{Rows: 1, Columns: []*vector.Vector{vector.Of(t, value)}})
	}
	text, notNull := func(s string) *cluster.Rows { return one(types.Bytes, types.StringValue(s)) }, tableOf(types.Int32)
	notNull.Native.Fields[0].NotNull = true
	for name, c := range map[string]struct {
		rows  *cluster.Rows
		table *plan.Table
	}{
		"a newer version":   {&cluster.Rows{Count: 1, Data: []byte{2}}, nil},
		"too many rows":     {&cluster.Rows{Count: MaxPieceRows + 1, Data: []byte{1}}, nil},
		"a field twice":     {&cluster.Rows{Count: 1, Data: []byte{1, 1, 1, 1, 0, 1, 1, 1, 0}}, nil},
		"a strange width":   {&cluster.Rows{Count: 1, Data: []byte{1, 1, 2, 2, 0, 0}}, nil},
		"a boolean of 2":    {&cluster.Rows{Count: 1, Data: []byte{1, 1, 1, 1, 2}}, tableOf(types.Bool)},
		"a missing field":   {&cluster.Rows{Count: 1, Data: []byte{1}}, notNull},
		"a NULL":            {one(types.Int32, types.Null), notNull},
		"another width":     {one(types.Int64, types.IntValue(1)), tableOf(types.Int32)},
		"a large smallint":  {one(types.Int32, types.IntValue(1<<15)), tableOf(types.Int16)},
		"too many digits":   {one(types.Int64, types.IntValue(1000)), tableOf(types.Decimal(3, 0))},
		"a real too exact":  {one(types.Float64, types.FloatValue(0.1)), tableOf(types.Float32)},
		"a negative time":   {one(types.Int64, types.IntValue(-1)), tableOf(types.Time)},
		"text not in UTF-8": {text("\xff"), tableOf(types.Text)},
		"broken JSON":       {text("{"), tableOf(types.JSON)},
		"a short UUID":      {text("0123"), tableOf(types.UUID)},
		"a broken array":    {text("\x01\x02"), tableOf(types.List(types.Int64))},
	} {
		if err := CheckRows(c.rows, c.table); sqlerr.CodeOf(err) != sqlerr.DataCorrupted {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// Any rows are refused or scanned, and those that pass the check can be printed.
func FuzzRows(f *testing.F) {
	table, s := tableOf(everyType...), newShelf(f, 0)
	for seed := range uint64(4) {
		rows := EncodeRows(table.Native.Fields, randomBatch(rand.New(rand.NewPCG(seed, 0)), table, 1+int(seed)))
		f.Add(uint16(rows.Count), rows.Data)
	}
	f.Fuzz(func(t *testing.T, count uint16, data []byte) {
		rows := &cluster.Rows{Count: int(count), Data: data}
		s.TB, s.runs = t, nil
		s.add(rows, nil)
		_, _, scanErr := s.scan(format.Request{Scan: scanOf(table)})
		decoded, err := DecodeRows(rows, table)
		if err == nil && scanErr != nil {
			t.Fatalf("rows passed the check, and then: %v", scanErr)
		}
		for _, values := range decoded {
			for i, value := range values {
				if !value.IsNull() {
					types.AppendText(nil, everyType[i], value, time.UTC)
				}
			}
		}
	})
}
