package dialect

import (
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
)

func TestWhatIsRefused(t *testing.T) {
	for sql, want := range map[string]sqlerr.Code{
		"select (1":                          sqlerr.SyntaxError,
		"select 'open":                       sqlerr.SyntaxError,
		"select date_format(x, y)":           sqlerr.FeatureNotSupported,
		"select date_format(x, '%U')":        sqlerr.FeatureNotSupported,
		"select x + interval 1 day_hour":     sqlerr.FeatureNotSupported,
		"select " + strings.Repeat("(", 999): sqlerr.StatementTooComplex,
		strings.Repeat("substr(", 40) + "x" + strings.Repeat(", 1)", 40): sqlerr.ProgramLimitExceeded,
	} {
		if got, err := Translate(sql); sqlerr.CodeOf(err) != want {
			t.Errorf("%.40s: got %.40q, %v; want %s", sql, got, err, want)
		}
	}
}

func FuzzTranslate(f *testing.F) {
	f.Add("select if(a.b,`c`/2,cast(d as char)) div -1, case when 1 then interval 1 day end from x.y order by 1 desc limit 1,2;")
	f.Fuzz(func(t *testing.T, sql string) {
		if got, err := Translate(sql); len(got) > MaxBytes || sqlerr.CodeOf(err) == sqlerr.Internal {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
	})
}
