package coordinator_test

import (
	"strings"
	"testing"

	"github.com/querndb/quern/coordinator"
)

func TestABadRowIsNamedToThoseWhoMayReadIt(t *testing.T) {
	embeddedAndClustered(t, func(t *testing.T, workers int) {
		p := newPool(t, workers, coordinator.Config{})
		admin := p.session("CREATE TABLE t (a smallint NOT NULL, b varchar(4), at timestamptz)", "CALL set_retention('t', '1 day')",
			"INSERT INTO t VALUES (7, 'hush')", "CREATE ROLE ann LOGIN PASSWORD 'secret'", "GRANT UPDATE ON t TO ann")
		// Where workers share the rows, none knows a row's number.
		row := func(number string) string { return map[bool]string{true: "row " + number, false: ""}[workers == 0] }
		for sql, want := range map[string][]string{
			"INSERT INTO t SELECT n * 1000, n FROM generate_series(1, 100) n": {`smallint out of range, in column "a" of relation "t"`, row("33") + " is (?, 33, null)"},
			"INSERT INTO t SELECT 1, n FROM generate_series(9998, 10000) n":   {`in column "b"`, row("3") + " is (1, ?, null)"},
			"INSERT INTO t VALUES (1, 'x', NULL), (2, 'y', '2001-01-01')":     {"has expired", row("2") + " is (2, y, 2001-01-01 00:00:00+00)"},
			"UPDATE t SET a = a * 10000":                                      {`in column "a"`, "the failing row is (?, hush, null)"},
			"UPDATE t SET a = nullif(random() * 0, 0)":                        {"the failing row is (null, hush, null)"},
		} {
			_, err := query(t.Context(), admin, sql)
			for _, part := range want {
				if err == nil || !strings.Contains(err.Error(), part) {
					t.Errorf("%s: %v, which lacks %q", sql, err, part)
				}
			}
		}
		ann := p.sessionOf("ann")
		for _, set := range []string{"a = nullif(random() * 0, 0)", "a = 99999 + random()", "at = '2001-01-01'"} {
			if _, err := query(t.Context(), ann, "UPDATE t SET "+set); err == nil || strings.Contains(err.Error(), "hush") {
				t.Errorf("%s, without the right to read: %v", set, err)
			}
		}
	})
}
