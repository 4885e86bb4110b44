package pgwire

import (
	"encoding/hex"
	"testing"

	"pgregory.net/rapid"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/types"
)

// samples have the bytes that PostgreSQL's own send functions give.
var samples = []struct {
	typ        types.Type
	text, sent string
}{
	{types.Bool, "t", "01"},
	{types.Int16, "-2", "fffe"},
	{types.Float32, "1.5", "3fc00000"},
	{types.Decimal(20, 5), "-12345.00670", "000300014000000500010929" + "0043"},
	{types.Decimal(9, 6), "0.000010", "0001fffe0000000603e8"},
	{types.Decimal(9, 2), "0.00", "0000000000000002"},
	{types.Date, "1999-12-31", "ffffffff"},
	{types.Date, "-infinity", "80000000"},
	{types.Timestamp, "2000-01-01 00:00:01", "00000000000f4240"},
	{types.Interval, "1 mon -2 days +00:00:01", "00000000000f4240fffffffe00000001"},
	{types.List(types.Int32), "{}", "000000000000000000000017"},
	{types.List(types.List(types.Int16)), "{{1},{NULL}}", "000000020000000100000015" + "00000002000000010000000100000001" + "000000020001ffffffff"},
}

func roundTrip(t interface{ Fatalf(string, ...any) }, typ types.Type, value types.Value) []byte {
	oid, _, _ := catalog.DescribeType(typ)
	sent, err := appendBinary([]byte{}, typ, value)
	if err != nil {
		t.Fatalf("%v", err)
	}
	back, err := decodeParameter(oid, sent, true, nil)
	if got, want := types.Format(back.Type, back.Value, nil), types.Format(typ, value, nil); err != nil || got != want {
		t.Fatalf("%s went as %x and came back as %s: %v", want, sent, got, err)
	}
	return sent
}

func TestBinaryFormsArePostgres(t *testing.T) {
	for _, sample := range samples {
		value, err := types.Parse(sample.typ, sample.text, nil)
		if got := hex.EncodeToString(roundTrip(t, sample.typ, value)); err != nil || got != sample.sent {
			t.Errorf("%s: got %s (%v), want %s", sample.text, got, err, sample.sent)
		}
	}
}

func TestNumericsSurviveTheirBinaryForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unscaled := types.Mul64(rapid.Int64().Draw(t, "a"), rapid.Int64().Draw(t, "b"))
		roundTrip(t, types.Decimal(types.MaxPrecision, rapid.IntRange(0, types.MaxPrecision).Draw(t, "scale")), types.Int128Value(unscaled))
	})
}

func FuzzParameter(f *testing.F) {
	for _, sample := range samples {
		oid, _, _ := catalog.DescribeType(sample.typ)
		sent, _ := hex.DecodeString(sample.sent)
		f.Add(oid, sent, true)
		f.Add(oid, []byte(sample.text), false)
	}
	f.Fuzz(func(t *testing.T, oid uint32, raw []byte, binary bool) {
		p, err := decodeParameter(oid, raw, binary, nil)
		if err != nil || p.Value.IsNull() {
			return
		}
		if _, err := types.Parse(p.Type, types.Format(p.Type, p.Value, nil), nil); err != nil {
			t.Errorf("accepted a value that is not valid: %v", err)
		}
	})
}

func FuzzMessage(f *testing.F) {
	f.Add(byte('B'), []byte("\x00\x00\x00\x00\x00\x01\x00\x00\x00\x01x\x00\x00"))
	f.Add(byte('P'), []byte("\x00SELECT 1\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		if message, err := (frame{kind, body}).decode(); (message == nil) == (err == nil) {
			t.Errorf("got %v and %v", message, err)
		}
	})
}
