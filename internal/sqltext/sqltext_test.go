package sqltext

import "testing"

func TestQuotesAreDoubled(t *testing.T) {
	for _, c := range [][2]string{
		{Name("Ab"), `"Ab"`},
		{Name(`a"b`, "c.d'"), `"a""b"."c.d'"`},
		{Literal(""), `''`},
		{Literal(`it's "\`), `'it''s "\'`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
