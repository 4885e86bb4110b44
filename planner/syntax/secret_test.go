package syntax

import (
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
)

func TestAPasswordIsNeverRepeated(t *testing.T) {
	for _, sql := range []string{
		"CREATE USER a PASSWORD 'hunter2'",
		"alter role \"a b\" with encrypted password /* c */ E'hunter2' valid until 'infinity'",
		"SELECT 1; ALTER GROUP a PASSWORD $x$hunter2$x$",
		"CREATE USER a PASSWORD U&'hunter2'",
		"CREATE USER a PASSWORD U&'\\hunter2'",
		"CREATE USER a PASSWORD hunter2",
		"CREATE USER a PASSWORD = 'hunter2'",
		"CREATE USER a PASSWORD \"hunter2\"",
		"CREATE USER a PASSWORD 'it's hunter2'",
		"CREATE USER a PASSWORD 'hunter2",
		"CREATE USER a PASWORD 'hunter2'",
		"CREATE USER a IDENTIFIED BY 'hunter2'",
		"CREATE USER PASSWORD 'hunter2'",
		"CRATE USER a PASSWORD 'hunter2'",
	} {
		if got := Redact(sql); strings.Contains(got, "hunter2") {
			t.Errorf("%s became %s", sql, got)
		}
		if _, err := Parse(sql); err != nil && (strings.Contains(err.Error(), "hunter2") || sqlerr.From(err).Position != 0) {
			t.Errorf("%s: got %+v", sql, *sqlerr.From(err))
		}
	}
	for _, sql := range []string{`CREATE USER "A" LOGIN; SELECT 'x'`, `SELECT password, 'x', password "p" FROM t`} {
		if got := Redact(sql); got != sql {
			t.Errorf("%s became %s", sql, got)
		}
	}
}
