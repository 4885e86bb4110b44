package infer

import (
	"strings"
	"testing"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// read infers a column from values joined by "|", and returns its type and its values so joined.
func read(t *testing.T, values string) (string, string) {
	var evidence Evidence
	var spans []Span
	at := 0
	for value := range strings.SplitSeq(values, "|") {
		evidence.Observe([]byte(value), Spelling{})
		spans, at = append(spans, Span{uint32(at), uint32(at + len(value))}), at+len(value)+1
	}
	var parser Parser
	parser.Type, parser.Spelling = evidence.Decide(Setting{})
	column, data := vector.New(parser.Type), []byte(values)
	if _, err := parser.Column(column, data, spans); err != nil {
		t.Fatalf("%q: %v", values, err)
	}
	printed := make([]string, len(spans))
	for i := range printed {
		printed[i] = types.Format(parser.Type, column.Peek(i), nil)
	}
	return strings.TrimSuffix(parser.Type.String(), " without time zone"), strings.Join(printed, "|")
}

func TestTypes(t *testing.T) {
	for _, c := range [][3]string{
		{"1| -2 ||9223372036854775807|-9223372036854775808", "bigint", "1|-2||9223372036854775807|-9223372036854775808"},
		{"1|9223372036854775808", "numeric(38,0)", "1|9223372036854775808"},
		{"3|.5|+0.25|1.234", "numeric(18,3)", "3.000|0.500|0.250|1.234"},
		{"1,234.5|12", "numeric(18,1)", "1234.5|12.0"},
		{"1,234,567|1,000", "bigint", "1234567|1000"},
		{"1.234,5|-0,25", "numeric(18,2)", "1234.50|-0.25"},
		{"3\u00a0382,11|1\u202f000", "numeric(18,2)", "3382.11|1000.00"},
		{"0,125|1,234", "numeric(18,3)", "0.125|1.234"},
		{"0.30000000000000004|0.5", "double precision", "0.30000000000000004|0.5"},
		{"0.123456789012345678901|0.5", "numeric(38,21)", "0.123456789012345678901|0.500000000000000000000"},
		{"1.5E-07|NaN|-inf|2", "double precision", "1.5e-07|NaN|-Infinity|2"},
		{"TRUE|False|t", "boolean", "t|f|t"},
		{"2024/1/31|31 Jan 2024|31-JAN-2024|January 31, 2024", "date", "2024-01-31|2024-01-31|2024-01-31|2024-01-31"},
		{"03.04.2024|13.04.2024", "date", "2024-04-03|2024-04-13"},
		{"3/4/2024 12:05 AM|4/13/2024", "timestamp", "2024-03-04 00:05:00|2024-04-13 00:00:00"},
		{"2024-01-01T00:00:00.250000000-0800|2024-01-01 00:00:00 UTC", "timestamp with time zone", "2024-01-01 08:00:00.25+00|2024-01-01 00:00:00+00"},
		{"09:30:00|23:59:59.5", "time", "09:30:00|23:59:59.5"},
	} {
		if gotType, got := read(t, c[0]); gotType != c[1] || got != c[2] {
			t.Errorf("%q: got %s %q, want %s %q", c[0], gotType, got, c[1], c[2])
		}
	}
}

func TestDoubtStaysText(t *testing.T) {
	for _, values := range []string{
		"1|007", "+4912345", "1,234|5", "100,200,300", "10.100.200.100", "1.5|2,5", "1.|2.", "1e999", "1e-999", "NaN", "1|true", "yes|no",
		"1e3|9007199254740993", strings.Repeat("9", 39), "03/04/2024|02/02/2024", "25/03/2024|03/25/2024", "13/04/24", "2023-02-29",
		"0000-00-00", "2024-01-01 00:00:00Z|2024-01-01 00:00:00", "2024-01-01 00:00:00.0000001", "12:30", "1.2.3",
	} {
		if gotType, got := read(t, values); gotType != "text" || got != values {
			t.Errorf("%q: got %s %q", values, gotType, got)
		}
	}
}
