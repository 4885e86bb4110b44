package coordinator_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wasm/wasmtest"
)

func TestAWriterLearnsNothingOfRowsThatItMayNotRead(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{DataDir: t.TempDir()})
	admin := p.session("CREATE TABLE t (at timestamptz, n int NOT NULL, secret text)", "INSERT INTO t VALUES (now(), 1, 'classified')",
		"CREATE USER eve PASSWORD 'secret'", "GRANT INSERT, UPDATE, DELETE ON t TO eve")
	eve := p.sessionOf("eve")
	if _, err := query(t.Context(), eve, "UPDATE t SET n = NULL"); outcome(nil, err) != "error 23502" || strings.Contains(err.Error(), "classified") {
		t.Errorf("got %v", err)
	}
	// These delete rows by their values, and the history counts them.
	const (
		receive = `CALL begin_delivery('t', 1, 'stream', '[{"name": "secret", "type": "text"}]', 0)`
		replace = "CALL run_continuous_query('q', '2020-01-01', '2020-01-02', 'INSERT INTO t SELECT $1, 1')"
	)
	expectAll(t, eve, receive, "error 42501", replace, "error 42501")
	expect(t, admin, "GRANT SELECT ON t TO eve", "")
	expect(t, eve, replace, "1")
	must(query(t.Context(), eve, receive))
}

func TestOnlyItsOwnerSeesTheTextOfAMaterializedView(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{DataDir: t.TempDir()})
	admin := p.session("CREATE MATERIALIZED VIEW v AS SELECT md5('salt')", "CREATE USER eve PASSWORD 'secret'", "GRANT SELECT ON v TO eve")
	for _, table := range []string{"system.materialized_views", "pg_matviews"} {
		expect(t, admin, "SELECT definition FROM "+table, "SELECT md5('salt')")
		expect(t, p.sessionOf("eve"), "SELECT definition FROM "+table, "NULL")
	}
}

func TestWhatStoredTextNames(t *testing.T) {
	module := wasmtest.Build(t, wasmtest.Awkward)
	function := func(name, entry string) string {
		return fmt.Sprintf("CREATE OR REPLACE FUNCTION %s(bigint) RETURNS bigint LANGUAGE wasm IMMUTABLE AS '%s', '%s'", name, module, entry)
	}
	p := newPool(t, 0, coordinator.Config{DataDir: t.TempDir()})
	s := p.session("CREATE SCHEMA early", `CREATE SCHEMA "Late"`, `SET search_path = early, "Late"`, function(`"Late".f`, "divide"))

	t.Run("a default", func(t *testing.T) {
		expectAll(t, s, "CREATE TABLE public.d (a bigint DEFAULT f(f(4)) + abs(-1), b int)", "", "ALTER TABLE public.d ADD c bigint DEFAULT f(50)", "")
		expectAll(t, p.session(), "INSERT INTO d (b) VALUES (0)", "", "SELECT a FROM d", "5", "SELECT c FROM d", "2")
		expectAll(t, s, "DROP FUNCTION f", "error 2BP01", "DROP FUNCTION f CASCADE", "", "INSERT INTO public.d (b) VALUES (1)", "",
			"SELECT count(*) - count(coalesce(a, c)) FROM public.d", "1", function(`"Late".f`, "divide"), "")
	})
	t.Run("a view", func(t *testing.T) {
		expectAll(t, s, "CREATE VIEW v AS SELECT f(10)", "", function("early.f", "fibonacci"), "", "TABLE v", "10", "DROP VIEW v", "", "DROP FUNCTION early.f", "")
	})
	t.Run("a pipe", func(t *testing.T) {
		folder := filepath.Join(t.TempDir(), "feed")
		expectAll(t, s, "CREATE TABLE piped (n bigint)", "", "CALL create_pipe('p', 'piped', '"+folder+"', filter => 'f(n) = 10')", "",
			function("early.f", "fibonacci"), "", "INSERT INTO piped VALUES (10)", "", "CALL await_pipe('p')", "",
			"SELECT n FROM read_parquet('"+folder+"')", "10", "CALL drop_pipe('p')", "", "DROP FUNCTION early.f", "")
	})
	t.Run("a continuous query", func(t *testing.T) {
		const run = "CALL run_continuous_query('q', '2020-01-01', '2020-01-02')"
		expectAll(t, s, `CREATE TABLE "Late".t (at timestamptz, n bigint, spare int)`, "", `CREATE TABLE "Late".target (at timestamptz, n bigint)`, "",
			`CREATE VIEW "Late".one AS SELECT 1`, "", "INSERT INTO t VALUES ('2020-01-01', 5)", "",
			"CALL create_continuous_query('q', 'INSERT INTO target SELECT at, f(n) FROM t, one', every => '1000 days')", "", run, "1")
		for _, sql := range []string{
			"DROP VIEW one", "ALTER VIEW one RENAME TO two", "DROP FUNCTION f", "ALTER TABLE t DROP n", "ALTER TABLE t RENAME n TO m", "ALTER TABLE target DROP n",
		} {
			expect(t, s, sql, "error 2BP01")
		}
		expectAll(t, s, "ALTER TABLE t DROP spare", "", function(`"Late".f`, "fibonacci"), "", run, "1", "SELECT n FROM target", "5")
		for _, name := range []string{"target", "t"} {
			expectAll(t, s, "CREATE TABLE early."+name+" (at timestamptz, n bigint)", "", run, "error 42P17", "DROP TABLE early."+name, "")
		}
		expectAll(t, s, "DROP VIEW one CASCADE", "", run, "error 42704")
	})
	t.Run("a role", func(t *testing.T) {
		expectAll(t, s, "CREATE ROLE caller", "", "GRANT EXECUTE ON FUNCTION f TO caller", "", "DROP ROLE caller", "")
	})
}

func TestReassignAndDropOwned(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{DataDir: t.TempDir()})
	admin := p.session("CREATE USER ann PASSWORD 'secret'", "CREATE USER bob PASSWORD 'secret'", "GRANT CREATE ON SCHEMA public TO ann",
		"CALL set_throttle_quota('ann', requests => '1000/s')")
	ann, bob := p.sessionOf("ann"), p.sessionOf("bob")
	expectAll(t, ann, "CREATE TABLE t AS SELECT 1 AS n", "", "REASSIGN OWNED BY ann TO quern", "error 42501", "REASSIGN OWNED BY ann TO bob", "error 42501")
	expectAll(t, bob, "REASSIGN OWNED BY ann TO bob", "error 42501", "DROP OWNED BY ann", "error 42501")
	expectAll(t, admin, "CREATE VIEW v AS TABLE t", "", "DROP OWNED BY ann", "error 2BP01", "DROP OWNED BY quern", "error 2BP01",
		"DROP OWNED BY nobody", "error 42704", "REASSIGN OWNED BY ann TO bob", "")
	expectAll(t, ann, "TABLE t", "error 42501", "DROP OWNED BY ann", "", "CREATE TABLE u (n int)", "error 42501",
		"SELECT count(*) FROM system.quotas WHERE allowed IS NOT NULL", "1")
	expectAll(t, bob, "TABLE t", "1", "DROP OWNED BY bob CASCADE", "")
	expectAll(t, admin, "TABLE v", "error 42P01", "DROP USER ann, bob", "")
}

func TestHabitsOfOtherEnginesGetAHint(t *testing.T) {
	s := newPool(t, 0, coordinator.Config{}).session()
	for sql, want := range map[string]string{
		"SELECT * FROM 'a.csv'": "read_csv", "DESCRIBE t": `\d NAME`, "SHOW TABLES": "information_schema.tables", "VACUUM": "compact", "CREATE DATABASE d": "CREATE SCHEMA",
	} {
		if _, err := query(t.Context(), s, sql); err == nil || !strings.Contains(sqlerr.From(err).Hint, want) {
			t.Errorf("%s: got %v, want a hint of %s", sql, err, want)
		}
	}
	if rows := must(query(t.Context(), s, "EXPLAIN ANALYZE SELECT * FROM generate_series(1, 7)")); !strings.Contains(strings.Join(rows, "\n"), "Result  (rows 7,") {
		t.Errorf("got %q", rows)
	}
}
