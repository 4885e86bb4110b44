package answer

import (
	"reflect"
	"strings"
	"testing"
)

func TestEqual(t *testing.T) {
	for _, c := range []struct {
		kind Kind
		a, b string
		want bool
	}{
		{Text, "1.0", "1", false},
		{Text, "", Null, false},
		{Exact, "1.50", "1.5", true},
		{Exact, "100", "100.00", true},
		{Exact, "100", "1", false},
		{Exact, "1000000000000000", "1e+15", true},
		{Exact, "9007199254740993", "9007199254740992", false},
		{Exact, "0", Null, false},
		{Double, "0.3333333333333333", "0.333333", true},
		{Double, "0.3333333333333333", "0.33333", false},
		{Double, "1e12", "1000000000000.01", true},
		{Double, "1e12", "1000000100000", false},
		{Double, "0", "-0", true},
		{Double, "NaN", "NaN", true},
		{Double, "NaN", "1", false},
		{Double, "Infinity", "1", false},
		{Double, Null, "0", false},
		{Rounded, "0.57", "0.58", true},
		{Rounded, "0.57", "0.56", false},
		{Rounded, "0.57", "0.59", false},
		{Single, "1000.001", "1000.002", true},
	} {
		if got := c.kind.Equal(c.a, c.b); got != c.want {
			t.Errorf("%s: Equal(%q, %q) = %v", c.kind, c.a, c.b, got)
		}
	}
}

// rows reads "a,1 b,2" as two rows.
func rows(text string) (result []Row) {
	for row := range strings.FieldsSeq(text) {
		result = append(result, strings.Split(row, ","))
	}
	return result
}

func TestCheck(t *testing.T) {
	// The answer to ORDER BY 2 LIMIT 4, with a tie within and one at the cut.
	a := &Answer{Kinds: []Kind{Text, Double}, Count: 4, Ties: [][]Row{rows("a,1"), rows("b,2 c,2"), rows("d,3 e,3")}}
	for got, want := range map[string]string{
		"a,1 b,2 c,2 d,3":         "",
		"a,1 c,2 b,2.0000001 e,3": "",
		"b,2 a,1 c,2 d,3":         `row 1: got ("b", "2"), want ("a", "1")`,
		"a,1 b,2 b,2 d,3":         `row 3: got ("b", "2"), want ("c", "2")`,
		"a,1 b,2 d,3 e,3":         `row 3: got ("d", "3"), want ("c", "2")`,
		"a,1 b,2 c,2 x,3":         `row 4: got ("x", "3"), want ("d", "3")`,
		"a,1 b,2 c,2 d,3.1":       `row 4: got ("d", "3.1"), want ("d", "3")`,
		"a,1 b,2 c,2":             "got 3 rows, want 4",
		"a,1 b,2 c,2 d,3 e,3":     "got 5 rows, want 4",
		"a,1 b,2 c d,3":           "row 3 has 1 columns, want 2",
	} {
		message := ""
		if err := a.Check(rows(got)); err != nil {
			message = err.Error()
		}
		if message != want {
			t.Errorf("Check(%s) = %q, want %q", got, message, want)
		}
	}
}

func TestOrderMattersOnlyWhenOrdered(t *testing.T) {
	kinds := []Kind{Exact}
	if err := Unordered(kinds, rows("1 2 2")).Check(rows("2 1 2")); err != nil {
		t.Error(err)
	}
	if Unordered(kinds, rows("1 2 2")).Check(rows("1 1 2")) == nil {
		t.Error("accepted other duplicates")
	}
	if Ordered(kinds, rows("1 2")).Check(rows("2 1")) == nil {
		t.Error("accepted another order")
	}
}

func TestCSV(t *testing.T) {
	const text = "\\N,\"\\N\",\n\n\"a,\"\"b\"\"\n\"\n"
	want := []Row{{Null, NullText, ""}, {""}, {"a,\"b\"\n"}}
	if got, err := ParseCSV(text); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("ParseCSV = %v, %v; want %v", got, err, want)
	}
	var written []byte
	for _, row := range want {
		written = AppendCSV(written, row)
	}
	if string(written) != text {
		t.Errorf("AppendCSV = %q, want %q", written, text)
	}
	for _, bad := range []string{"a", "a,", "\"a\n", "\"a\"b\n", `"a"`} {
		if _, err := ParseCSV(bad); err == nil {
			t.Errorf("ParseCSV(%q) succeeded", bad)
		}
	}
}
