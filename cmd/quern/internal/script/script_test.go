package script

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readAll(t testing.TB, r io.Reader) []Statement {
	var all []Statement
	for statement, err := range Read(r) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, statement)
	}
	return all
}

var splits = map[string][]Statement{
	"":                                 nil,
	" ;; -- nothing;\n/* ; */":         nil,
	"a;b":                              {{"a", 1}, {"b", 1}},
	"-- why\n\na\n;\nb; -- end":        {{"a", 3}, {"b", 5}},
	`a ';''' ";" ; b`:                  {{`a ';''' ";"`, 1}, {"b", 1}},
	`a '\'; b E'\';''\\'; c`:           {{`a '\'`, 1}, {`b E'\';''\\'`, 1}, {"c", 1}},
	`date'\'; b`:                       {{`date'\'`, 1}, {"b", 1}},
	"a $$;$$ $x1$ $$; $x1$; $1; b$c$;": {{"a $$;$$ $x1$ $$; $x1$", 1}, {"$1", 1}, {"b$c$", 1}},
	"a /* /* ; */ ; */ b; c -- ;\nd":   {{"a /* /* ; */ ; */ b", 1}, {"c -- ;\nd", 1}},
	"\\d it's\r\na; \\q":               {{`\d it's`, 1}, {"a", 2}, {`\q`, 2}},
	"a 'open; b":                       {{"a 'open; b", 1}},
	"/* open; b":                       {{"/* open; b", 1}},
}

func TestSplitting(t *testing.T) {
	for text, want := range splits {
		if got := readAll(t, strings.NewReader(text)); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestAStatementEndsAtItsSemicolon(t *testing.T) {
	var s Splitter
	s.Add("SELECT 1;")
	if got, ok := s.Next(); !ok || got.Text != "SELECT 1" {
		t.Fatalf("got %v, %v", got, ok)
	}
	s.Add(" -- done\n")
	if _, ok := s.Next(); ok || s.Pending() {
		t.Error("a comment began a statement")
	}
}

func FuzzArrivalDoesNotMatter(f *testing.F) {
	for text := range splits {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = " " + text // past a byte order mark
		whole := readAll(t, strings.NewReader(text))
		if slow := readAll(t, iotest.OneByteReader(strings.NewReader(text))); !slices.Equal(whole, slow) {
			t.Errorf("%v at once, %v a byte at a time", whole, slow)
		}
	})
}
