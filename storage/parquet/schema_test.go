package parquet

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/parquet/meta"
)

func footerOf(t *testing.T, file meta.File, columns int32) *footer {
	t.Helper()
	file.Schema = append([]meta.Element{{Physical: meta.Group, Children: columns}}, file.Schema...)
	f := new(footer)
	must(f.setSchema(&file))
	return f
}

func TestListLayouts(t *testing.T) {
	group := func(name string, repetition meta.Repetition, kind meta.Annotation, children int32) meta.Element {
		return meta.Element{Name: name, Physical: meta.Group, Repetition: repetition, Children: children, Logical: meta.Logical{Kind: kind}}
	}
	number := func(name string, repetition meta.Repetition) meta.Element {
		return meta.Element{Name: name, Physical: meta.Int32, Repetition: repetition}
	}
	list, x, y := group("a", meta.Optional, meta.List, 1), number("x", meta.Required), number("y", meta.Optional)
	for _, c := range []struct {
		want     string
		elements []meta.Element
	}{
		{"integer[]", []meta.Element{list, group("list", meta.Repeated, meta.None, 1), x}},
		{"integer[]", []meta.Element{list, number("x", meta.Repeated)}},
		{"integer[]", []meta.Element{number("x", meta.Repeated)}},
		{"record(x integer)[]", []meta.Element{list, group("array", meta.Repeated, meta.None, 1), x}},
		{"record(x integer)[]", []meta.Element{list, group("a_tuple", meta.Repeated, meta.None, 1), x}},
		{"record(x integer, y integer)[]", []meta.Element{list, group("e", meta.Repeated, meta.None, 2), x, y}},
		{"integer[][]", []meta.Element{list, group("array", meta.Repeated, meta.List, 1), number("array", meta.Repeated)}},
		{"record(x integer, y integer)[]", []meta.Element{group("m", meta.Optional, meta.Map, 1), group("map", meta.Repeated, meta.Map, 2), x, y}},
		{"record(x integer, x_1 integer)", []meta.Element{group("s", meta.Optional, meta.None, 2), x, x}},
	} {
		if got := footerOf(t, meta.File{Schema: c.elements}, 1).fields[0].typ.String(); got != c.want {
			t.Errorf("%v is %s, want %s", c.elements, got, c.want)
		}
	}
}

func TestUnreadableColumnFailsOnlyItsReaders(t *testing.T) {
	f := footerOf(t, meta.File{Schema: []meta.Element{
		{Name: "good", Physical: meta.Int32},
		{Name: "odd", Physical: meta.Double, Logical: meta.Logical{Kind: meta.Date}},
	}}, 2)
	fields := []types.Field{{Name: "good", Type: types.Int32}, {Name: "odd", Type: types.Bytes}}
	must(f.resolve(scanOf(fields[:1])))
	_, err := f.resolve(scanOf(fields))
	expectError(t, err, sqlerr.FeatureNotSupported, `"odd"`, "DATE", "DOUBLE")
}

func plain64(i int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(i)) }

func TestConversions(t *testing.T) {
	fixed := func(length int32, logical meta.Logical) meta.Element {
		return meta.Element{Physical: meta.FixedLenByteArray, Length: length, Logical: logical}
	}
	decimal := meta.Logical{Kind: meta.Decimal, Precision: 38, Scale: 2}
	for _, c := range []struct {
		element meta.Element
		plain   string
		want    string
	}{
		{meta.Element{Physical: meta.Int96}, "\xe8\x03\x00\x00\x00\x00\x00\x00\x8d\x3d\x25\x00", "1970-01-02 00:00:00.000001"},
		{meta.Element{Physical: meta.Int64, Logical: meta.Logical{Kind: meta.Timestamp, Unit: meta.Nanos}}, string(plain64(-1)), "1969-12-31 23:59:59.999999"},
		{meta.Element{Physical: meta.Int32, Logical: meta.Logical{Kind: meta.Time, Unit: meta.Millis}}, "\xe9\x03\x00\x00", "00:00:01.001"},
		{meta.Element{Physical: meta.Int32, Logical: meta.Logical{Kind: meta.Integer, Bits: 32, Unsigned: true}}, "\xff\xff\xff\xff", "4294967295"},
		{meta.Element{Physical: meta.Int32, Logical: meta.Logical{Kind: meta.Decimal, Precision: 4, Scale: 2}}, "\xff\xff\xff\xff", "-0.01"},
		{fixed(2, meta.Logical{Kind: meta.Float16}), "\x00\xc1", "-2.5"},
		{fixed(2, meta.Logical{Kind: meta.Float16}), "\x01\x00", "5.9604645e-08"},
		{fixed(2, meta.Logical{Kind: meta.Float16}), "\x00\xfc", "-Infinity"},
		{fixed(3, decimal), "\xff\xff\x00", "-2.56"},
		{fixed(9, decimal), "\xff\xff\xff\xff\xff\xff\xff\xff\x00", "-2.56"},
		{fixed(9, decimal), "\x00\x80\x00\x00\x00\x00\x00\x00\x00", "92233720368547758.08"},
		{fixed(20, decimal), string(make([]byte, 19)) + "\x07", "0.07"},
		{fixed(20, decimal), "\x01" + string(make([]byte, 19)), "a value does not fit in numeric(38,2)"},
	} {
		l := must(newLeaf(&c.element))
		v := vector.New(l.typ)
		var got string
		if err := l.decodeFixed(v, []byte(c.plain)); err != nil {
			got = err.Error()
		} else {
			got = string(types.AppendText(nil, l.typ, v.Peek(0), nil))
		}
		if got != c.want {
			t.Errorf("% x as %s is %s, want %s", c.plain, l.typ, got, c.want)
		}
	}
}

func TestWhichBoundsAreTrusted(t *testing.T) {
	text := meta.Element{Physical: meta.ByteArray, Logical: meta.Logical{Kind: meta.String}}
	signed, double := meta.Element{Physical: meta.Int64}, meta.Element{Physical: meta.Double}
	unsigned := meta.Element{Physical: meta.Int64, Logical: meta.Logical{Kind: meta.Integer, Bits: 64, Unsigned: true}}
	float := func(f float64) []byte { return plain64(int64(math.Float64bits(f))) }
	for _, c := range []struct {
		name    string
		element meta.Element
		order   meta.Order
		stats   meta.Statistics
		want    string
	}{
		{"legacy integers", signed, 0, meta.Statistics{Min: plain64(-1), Max: plain64(2), Legacy: true}, "-1 2"},
		{"legacy unsigned", unsigned, meta.TypeOrder, meta.Statistics{Min: plain64(1), Max: plain64(2), Legacy: true}, "? ?"},
		{"legacy text", text, meta.TypeOrder, meta.Statistics{Min: []byte("a"), Max: []byte("b"), Legacy: true}, "? ?"},
		{"text with no order", text, 0, meta.Statistics{Min: []byte("a"), Max: []byte("b")}, "? ?"},
		{"an unknown order", signed, 9, meta.Statistics{Min: plain64(1), Max: plain64(2)}, "? ?"},
		{"reversed", signed, meta.TypeOrder, meta.Statistics{Min: plain64(2), Max: plain64(1)}, "? ?"},
		{"too short", signed, meta.TypeOrder, meta.Statistics{Min: []byte{1}, Max: []byte{2}}, "? ?"},
		{"exact text", text, meta.TypeOrder, meta.Statistics{Min: []byte("a"), Max: []byte("bc"), MaxExact: true}, "a bc"},
		{"text that may be cut", text, meta.TypeOrder, meta.Statistics{Min: []byte("a"), Max: []byte("bc")}, "a bd"},
		{"NaNs not counted", double, meta.TypeOrder, meta.Statistics{Min: float(1), Max: float(2), NaNs: -1}, "1 NaN"},
		{"no NaNs", double, meta.TotalOrder, meta.Statistics{Min: float(1), Max: float(2)}, "1 2"},
		{"a NaN bound", double, meta.TypeOrder, meta.Statistics{Min: float(1), Max: float(math.NaN())}, "? ?"},
	} {
		l := footerOf(t, meta.File{Schema: []meta.Element{c.element}, Orders: []meta.Order{c.order}}, 1).fields[0].leaves[0]
		if got := formatBounds(l.typ, l.bounds(&c.stats, 10)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func formatBounds(t types.Type, b expr.Bounds) string {
	show := func(v types.Value) string {
		if v.IsNull() {
			return "?"
		}
		return string(types.AppendText(nil, t, v, nil))
	}
	return show(b.Min) + " " + show(b.Max)
}
