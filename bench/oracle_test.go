package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/bench/internal/answer"
	"github.com/querndb/quern/bench/internal/duck"
	"github.com/querndb/quern/bench/internal/randsql"
	"github.com/querndb/quern/bench/internal/shell"
)

// These test the harness. They are here so that only one test binary links DuckDB.

func openDuckDB(t *testing.T) *duck.DB {
	t.Helper()
	db, err := duck.Open(t.Context(), duck.Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return db
}

func TestOracleFindsTies(t *testing.T) {
	db := openDuckDB(t)
	if err := db.Exec(t.Context(), "CREATE TABLE t AS FROM (VALUES ('a', 1), ('b', 2), ('c', 2), ('d', 3), ('e', NULL)) v(s, n)"); err != nil {
		t.Fatal(err)
	}
	for query, want := range map[string]string{
		"SELECT s FROM t":                                             "5 of [abcde]",
		"SELECT s FROM t LIMIT 2":                                     "2 of [abcde]",
		"SELECT s FROM t ORDER BY n":                                  "5 of [a bc d e]",
		"SELECT s FROM t ORDER BY n DESC LIMIT 3":                     "3 of [e d bc]",
		"SELECT s FROM t ORDER BY n / 2, s DESC LIMIT 2":              "2 of [a d]",
		"SELECT * FROM t ORDER BY 2 LIMIT 2":                          "2 of [a bc]",
		"SELECT s, -n AS n FROM t ORDER BY n LIMIT 2":                 "2 of [d bc]",
		"SELECT s FROM t ORDER BY s LIMIT 2 OFFSET 1":                 "2 of [b c]",
		"SELECT s FROM t WHERE n > 9 ORDER BY n LIMIT 2":              "0 of []",
		"SELECT * FROM t UNION SELECT 'f', 1 ORDER BY n LIMIT 1":      "1 of [af]",
		"SELECT '' FROM range(3000) ORDER BY range / 2000 LIMIT 2001": "2001 of [ ]",
	} {
		a, err := db.Answer(t.Context(), query)
		if err != nil {
			t.Fatalf("%s: %v", query, err)
		}
		var ties []string
		for _, tie := range a.Ties {
			var names []string
			for _, row := range tie {
				names = append(names, row[0])
			}
			slices.Sort(names)
			ties = append(ties, strings.Join(names, ""))
		}
		if got := fmt.Sprint(a.Count, " of ", ties); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func TestOraclePrintsAsPostgreSQL(t *testing.T) {
	result, err := openDuckDB(t).Query(t.Context(), `SELECT 7 / 2, -0.50, false, NULL, '-inf'::double, DATE '1969-12-31',
		TIMESTAMP '2020-01-02 03:04:05.60', TIMESTAMPTZ '2020-01-02 03:00:00+01'`)
	if err != nil {
		t.Fatal(err)
	}
	want := answer.Row{"3", "-0.50", "f", answer.Null, "-Infinity", "1969-12-31", "2020-01-02 03:04:05.6", "2020-01-02 02:00:00+00"}
	if !slices.Equal(result.Rows[0], want) {
		t.Errorf("got %v, want %v", result.Rows[0], want)
	}
}

func TestDisagreementsShrink(t *testing.T) {
	// This engine refuses every query, so each must shrink to the simplest one.
	tester, err := randsql.NewTester(t.Context(), t.TempDir(), 1, randsql.DefaultRows, shell.Command{Path: "false"})
	if err != nil {
		t.Fatal(err)
	}
	defer tester.Close()
	const want = "SELECT r1.id AS c1 FROM t1 r1"
	for seed := range uint64(5) {
		if d := tester.Try(t.Context(), seed, 10); d == nil || d.Excused || d.SQL != want {
			t.Errorf("seed %d: got %+v, want %s", seed, d, want)
		}
	}
}
