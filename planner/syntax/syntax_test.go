package syntax

import (
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
)

func TestEnd(t *testing.T) {
	// A ¶ marks where the first statement ends.
	for _, marked := range []string{
		"select 1;¶ select 2;", "select 1", ";¶", "select ';", `select ';''', ";""";¶`, `select E'\';';¶`, `select '\';¶'`,
		"select e'a'\n'\\';';¶", "select 1 -- ;", "select 1 -- ;\n;¶", "/* /* ; */ ; */;¶", "/* /* */ ;",
		"select $$;$$, $a$ $$; $a$;¶", "select $a$;", "select a$b$, $1;¶", "select (1;", "select 1);¶", "select 1+--;\n2;¶",
	} {
		text := strings.Replace(marked, "¶", "", 1)
		if got, want := End(text), max(strings.Index(marked, "¶"), 0); got != want {
			t.Errorf("End(%q) = %d, want %d", text, got, want)
		}
	}
}

func TestParsePlacesStatementsAndErrors(t *testing.T) {
	statements, err := Parse("select 'é' ;;\n show all")
	if err != nil || len(statements) != 2 || statements[0].Text != "select 'é'" || statements[1].Offset != 16 {
		t.Fatalf("got %v, %v", statements, err)
	}
	_, err = Parse("select 'é' from from")
	if e := sqlerr.From(err); e.Code != sqlerr.SyntaxError || e.Position != 18 {
		t.Errorf("got %+v, want a syntax error at byte 18", e)
	}
	if _, err = Parse("select 1\x00 from t"); sqlerr.CodeOf(err) != sqlerr.CharacterNotInRepertoire {
		t.Errorf("a zero byte gave %v", err)
	}
}

// nestings make a statement of a prefix, n openings, a middle and n closings.
var nestings = [][4]string{
	{"select ", "(", "1", ")"}, {"select ", "f(", "1", ")"}, {"select ", "(select ", "1", ")"}, {"select array", "[", "1", "]"},
	{"select ", "not ", "true", ""}, {"select ", "- ", "x", ""}, {"select 1", "+1", "", ""}, {"select 1", "::int", "", ""},
	{"select 1", " is null", "", ""}, {"select 1", " isnull", "", ""}, {"select 1", " in (1)", "", ""},
	{"select x", " at time zone 'a'", "", ""}, {"select x", ` collate "C"`, "", ""}, {"select 1", " operator(+) 1", "", ""},
	{"select 1", " between 1 and 2 is null", "", ""}, {"select 1", " + case when a then 1 end", "", ""},
	{"select 1", " + t.and", "", ""}, {"select ", "case when a then ", "1", " end"}, {"select ", "(a or b and ", "c", ")"},
	{"select 1, 2", " union select 1, 2", "", ""}, {"select 1 as case", " except select 1 as end", "", ""},
	{"select from t", " join t on a and b", "", ""}, {"select * from ", "(select * from ", "t", ")"},
}

func TestDeepStatementsAreRefused(t *testing.T) {
	for _, parts := range nestings {
		nest := func(n int) error {
			_, err := Parse(parts[0] + strings.Repeat(parts[1], n) + parts[2] + strings.Repeat(parts[3], n))
			return err
		}
		if err := nest(100); err != nil {
			t.Errorf("%q 100 deep: %v", parts[1], err)
		}
		if err := nest(MaxDepth - 10); err != nil && sqlerr.CodeOf(err) != sqlerr.StatementTooComplex {
			t.Errorf("%q near the limit: %v", parts[1], err)
		}
		if err := nest(100_000); sqlerr.CodeOf(err) != sqlerr.StatementTooComplex {
			t.Errorf("%q 100,000 deep: %v", parts[1], err)
		}
	}
}

func TestViewQueryAndVerb(t *testing.T) {
	if query, recursive := ViewQuery(`create view public.as ("as") /* as */ AS select 1 as a`); query != "select 1 as a" || recursive {
		t.Errorf("got %q, %v", query, recursive)
	}
	if got := Verb("/**/ create or replace materialized view v"); got != "CREATE MATERIALIZED VIEW" {
		t.Errorf("got %q", got)
	}
}

// FuzzEnd checks that the splitter never cuts a statement that the parser takes whole.
func FuzzEnd(f *testing.F) {
	f.Add("select E'\\';', $a$;$a$ /* ; */; select 1")
	f.Fuzz(func(t *testing.T, text string) {
		end := End(text)
		if _, err := Parse(text); err != nil || end == 0 {
			return
		}
		if first, err := Parse(text[:end]); err != nil || len(first) > 1 {
			t.Errorf("%q is not one statement: %v", text[:end], err)
		}
	})
}
