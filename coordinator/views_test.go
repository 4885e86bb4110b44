package coordinator_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/views"
	"github.com/querndb/quern/internal/viewtest"
	"github.com/querndb/quern/internal/wasm/wasmtest"
)

func runAll(t *testing.T, on executor, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		expect(t, on, sql, "")
	}
}

// awaitRows waits until a query gives what is wanted.
func awaitRows(t *testing.T, on executor, sql, want string) {
	t.Helper()
	eventually(t, sql+" gives "+want, func() bool { return outcome(query(t.Context(), on, sql)) == want })
}

func statusOf(view, columns string) string {
	return "SELECT " + columns + " FROM system.materialized_views WHERE name = '" + view + "'"
}

func TestRandomViewsEqualRecomputation(t *testing.T) {
	for _, workers := range []int{0, 3} {
		t.Run(fmt.Sprint(max(workers, 1), " workers"), func(t *testing.T) {
			seeds := uint64(2)
			if os.Getenv("QUERN_SOAK") != "" {
				seeds = 40
			}
			s := newPool(t, workers, coordinator.Config{}).session("SET use_materialized_views = off")
			for seed := range seeds {
				checkRandomViews(t, s, rand.New(rand.NewPCG(seed, uint64(workers))))
			}
		})
	}
}

func checkRandomViews(t *testing.T, s *coordinator.Session, r *rand.Rand) {
	tables := []string{"a", "b", "c"}
	insert := func(table string) string {
		rows := make([]string, 1+r.IntN(8))
		for i := range rows {
			rows[i] = viewtest.Row(r)
		}
		return "INSERT INTO " + table + " VALUES " + strings.Join(rows, ", ")
	}
	for _, table := range tables {
		runAll(t, s, "CREATE TABLE "+table+" ("+viewtest.Columns+")", insert(table))
	}
	sources, definitions := slices.Clone(tables), []string{}
	for i := range 4 {
		definitions = append(definitions, viewtest.Query(r, 1+i%2, sources...))
		sources = append(sources, fmt.Sprint("v", i))
		runAll(t, s, fmt.Sprintf("CREATE MATERIALIZED VIEW v%d WITH (refresh = '%s') AS %s", i, []string{"manual", "continuous"}[r.IntN(2)], definitions[i]))
		expect(t, s, statusOf(fmt.Sprint("v", i), "mode"), "incremental")
	}
	rows := func(from string) []string {
		return slices.Sorted(slices.Values(must(query(t.Context(), s, "SELECT k, v, s, f + 0 FROM "+from+" x"))))
	}
	for epoch := range 5 {
		for range 3 {
			table, where := tables[r.IntN(len(tables))], " WHERE "+viewtest.Condition(r)
			runAll(t, s, []string{insert(table), insert(table), "DELETE FROM " + table + where, "UPDATE " + table + " SET k = v, v = k" + where}[r.IntN(4)])
		}
		// Left alone, so small an epoch would run on one worker, in memory.
		runAll(t, s, "SET join_distribution = "+[]string{"auto", "shuffle", "broadcast"}[r.IntN(3)], fmt.Sprint("SET debug.force_spill = ", r.IntN(4) == 0))
		if epoch == 2 {
			runAll(t, s, "CALL compact('a')")
		}
		for i, definition := range definitions {
			runAll(t, s, fmt.Sprint("REFRESH MATERIALIZED VIEW v", i))
			if got, want := rows(fmt.Sprint("v", i)), rows("("+definition+")"); !slices.Equal(got, want) {
				t.Fatalf("%s\nin epoch %d holds %q, want %q", definition, epoch, got, want)
			}
		}
	}
	runAll(t, s, "DROP TABLE a, b, c CASCADE")
}

func TestAFailingRowStopsItsViewUntilItIsFixed(t *testing.T) {
	s := newPool(t, 0, coordinator.Config{}).session("CREATE TABLE t (n integer)", "INSERT INTO t VALUES (1)",
		"CREATE MATERIALIZED VIEW v WITH (max_scan_rows = 1) AS SELECT sum(12 / n) FROM t",
		"CREATE MATERIALIZED VIEW above AS SELECT sum, n FROM v, (SELECT count(*) AS n FROM t) c",
		"INSERT INTO t VALUES (0)")
	awaitRows(t, s, statusOf("v", "state, last_error"), "failed|22012: division by zero")
	runAll(t, s, "INSERT INTO t VALUES (2)")
	expect(t, s, "REFRESH MATERIALIZED VIEW above", "error 22012")
	awaitRows(t, s, statusOf("above", "state"), "failed")
	expect(t, s, "TABLE above", "12|1")
	runAll(t, s, "UPDATE t SET n = 3 WHERE n = 0")
	awaitRows(t, s, "TABLE above", "22|3")
	awaitRows(t, s, statusOf("v", "state, last_error, lag_ms"), "current|NULL|0")
}

func TestEpochsEndAtWholeCommitsWithinTheirBound(t *testing.T) {
	s := newPool(t, 0, coordinator.Config{}).session("CREATE TABLE t (n integer)",
		"CREATE MATERIALIZED VIEW v WITH (paused, max_scan_rows = 4) AS SELECT count(*) FROM t")
	for _, rows := range []int{2, 2, 3, 9, 1} {
		runAll(t, s, fmt.Sprintf("INSERT INTO t SELECT generate_series(1, %d)", rows))
	}
	expect(t, s, "TABLE v", "0")
	runAll(t, s, "ALTER MATERIALIZED VIEW v SET (paused = false)")
	awaitRows(t, s, "TABLE v", "17")
	expect(t, s, statusOf("v", "last_epoch"), "5") // the build, 2+2, 3, 9 and 1
}

// Rows move between two accounts, so every commit has the same total.
func TestAViewOverATableAndItsViewSeesThemAgree(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	s := p.session("CREATE TABLE t (side integer)", "INSERT INTO t SELECT n % 2 FROM generate_series(1, 100) g(n)",
		"CREATE MATERIALIZED VIEW zeros AS SELECT count(*) AS n FROM t WHERE side = 0",
		"CREATE MATERIALIZED VIEW total AS SELECT n + (SELECT count(*) FROM t WHERE side <> 0) AS n, (SELECT max(side) FROM t) FROM zeros")
	const moves = 40
	var writing sync.WaitGroup
	defer writing.Wait()
	writer := p.session()
	writing.Go(func() {
		for i := 1; i <= moves; i++ {
			if _, err := query(t.Context(), writer, fmt.Sprintf("UPDATE t SET side = CASE WHEN random() < 0.5 THEN 0 ELSE %d END", i)); err != nil {
				t.Error(err)
			}
		}
	})
	eventually(t, "the last move shows", func() bool {
		expect(t, s, "SELECT n FROM total", "100")
		return outcome(query(t.Context(), s, "SELECT max FROM total")) == fmt.Sprint(moves)
	})
}

func TestAViewFollowsFilesAndRebuildsOnlyForOldOnes(t *testing.T) {
	p, dir := newPool(t, 0, coordinator.Config{}), t.TempDir()
	write := func(name, rows string) {
		must(0, os.WriteFile(filepath.Join(dir, "new"), []byte("n\n"+rows), 0o600))
		must(0, os.Rename(filepath.Join(dir, "new"), filepath.Join(dir, name)))
	}
	write("1.csv", "1\n")
	s := p.session("CREATE MATERIALIZED VIEW v AS SELECT sum(n) FROM read_csv('" + dir + "/*.csv')")
	built := views.Records(p.Catalog().State())[0].State
	write("2.csv", "20\n")
	awaitRows(t, s, "TABLE v", "21")
	if state := views.Records(p.Catalog().State())[0].State; !slices.Equal(state, built) {
		t.Error("a new file had the view built again")
	}
	must(0, os.Remove(filepath.Join(dir, "1.csv")))
	runAll(t, s, "REFRESH MATERIALIZED VIEW v")
	expect(t, s, "TABLE v", "20")
}

func TestAViewWhoseHistoryIsGoneIsBuiltAgain(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	s := p.session("CREATE TABLE t (n integer)", "INSERT INTO t VALUES (1), (2)",
		"CREATE MATERIALIZED VIEW v WITH (refresh = 'manual') AS SELECT sum(n) FROM t", "DELETE FROM t WHERE n = 1", "INSERT INTO t VALUES (4)")
	tables := func(state *catalog.State) int { return len(slices.Collect(state.Tables())) }
	before := p.Catalog().State()
	if expired := must(p.Ledger().Expire(t.Context(), ledger.KeepLimits{}, views.Records(before)[0].Created)); len(expired) != 1 {
		t.Fatalf("%d holds expired", len(expired))
	}
	runAll(t, s, "REFRESH MATERIALIZED VIEW v", "INSERT INTO t VALUES (8)", "REFRESH MATERIALIZED VIEW v")
	expect(t, s, "TABLE v", "14")
	if after := p.Catalog().State(); tables(after) != tables(before) || slices.Equal(views.Records(after)[0].State, views.Records(before)[0].State) {
		t.Error("the old state was not replaced")
	}
	if runAll(t, s, "DROP MATERIALIZED VIEW v"); tables(p.Catalog().State()) != 1 {
		t.Error("the view's tables outlived it")
	}
}

func TestAViewHasItsOwnersRights(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	admin := p.session("CREATE TABLE t (s text)", "INSERT INTO t VALUES ('1')", "CREATE ROLE ann LOGIN", "CREATE ROLE bob LOGIN",
		"GRANT SELECT ON t TO ann", "GRANT CREATE ON SCHEMA public TO ann, bob")
	as := func(role string) *coordinator.Session {
		s := p.NewSessionAs(must(p.Catalog().Policy().UserOf(role)))
		t.Cleanup(s.Close)
		return s
	}
	ann, bob := as("ann"), as("bob")
	expect(t, bob, "CREATE MATERIALIZED VIEW v AS TABLE t", "error 42501")
	runAll(t, ann, "CREATE MATERIALIZED VIEW v AS SELECT sum(s::integer) FROM t")
	expect(t, bob, "TABLE v", "error 42501")
	expect(t, bob, statusOf("v", "name"), "")
	runAll(t, ann, "GRANT SELECT ON v TO bob")
	expect(t, bob, "TABLE v", "1")
	for _, sql := range []string{"REFRESH MATERIALIZED VIEW v", "ALTER MATERIALIZED VIEW v SET (paused)", "DROP MATERIALIZED VIEW v"} {
		expect(t, bob, sql, "error 42501")
	}
	runAll(t, admin, "INSERT INTO t VALUES ('secret')")
	awaitRows(t, bob, statusOf("v", "last_error"), "22P02")
	expect(t, ann, statusOf("v", "last_error LIKE '%secret%'"), "t")
	runAll(t, admin, "REVOKE SELECT ON t FROM ann", "UPDATE t SET s = '2'")
	expect(t, ann, "REFRESH MATERIALIZED VIEW v", "error 42501")
	runAll(t, admin, "ALTER MATERIALIZED VIEW v OWNER TO CURRENT_USER", "DROP ROLE ann")
	awaitRows(t, admin, "TABLE v", "4")
}

func TestARefreshHidesTheCauseInAnothersView(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	admin := p.session("CREATE TABLE t AS SELECT '1' AS s", "CREATE MATERIALIZED VIEW v AS SELECT sum(s::integer) FROM t",
		"CREATE ROLE bob LOGIN", "GRANT SELECT ON v TO bob", "GRANT CREATE ON SCHEMA public TO bob")
	bob := p.NewSessionAs(must(p.Catalog().Policy().UserOf("bob")))
	defer bob.Close()
	runAll(t, bob, "CREATE MATERIALIZED VIEW above AS TABLE v")
	runAll(t, admin, "INSERT INTO t VALUES ('secret')")
	for who, told := range map[*coordinator.Session]bool{admin: true, bob: false} {
		if _, err := query(t.Context(), who, "REFRESH MATERIALIZED VIEW above"); outcome(nil, err) != "error 22P02" || strings.Contains(err.Error(), "secret") != told {
			t.Errorf("got %v", err)
		}
	}
}

func TestAViewNeedsItsFunctionsToStayAsTheyAre(t *testing.T) {
	module := wasmtest.Build(t, wasmtest.Awkward)
	create := func(signature, entry string) string {
		return fmt.Sprintf("CREATE OR REPLACE FUNCTION %s LANGUAGE wasm AS '%s', '%s'", signature, module, entry)
	}
	plus := create("plus(bigint, bigint) RETURNS bigint IMMUTABLE", "add")
	s := newPool(t, 0, coordinator.Config{}).session("CREATE TABLE t AS SELECT 1::bigint AS n", plus,
		create("calls(bigint) RETURNS bigint STABLE", "calls"), create("mean(bigint) RETURNS bigint", "mean"), "CREATE VIEW counted AS SELECT calls(n) FROM t",
		"CREATE MATERIALIZED VIEW v AS SELECT sum(plus(n, 10)) FROM t", "INSERT INTO t VALUES (2)")
	awaitRows(t, s, "TABLE v", "23")
	for _, refused := range []string{"SELECT calls(n) FROM t", "SELECT mean(n) FROM t", "TABLE counted"} {
		expect(t, s, "CREATE MATERIALIZED VIEW bad AS "+refused, "error 0A000")
	}
	expect(t, s, plus, "error 2BP01")
	expect(t, s, "DROP FUNCTION plus", "error 2BP01")
	runAll(t, s, "DROP FUNCTION plus CASCADE")
	expect(t, s, statusOf("v", "name"), "")
}

// A backup does not say that a table was emptied after the view's last epoch.
func TestARestoredViewCatchesUp(t *testing.T) {
	location := t.TempDir()
	source := newPool(t, 0, coordinator.Config{}).session("CREATE TABLE t AS SELECT 1 AS n",
		"CREATE MATERIALIZED VIEW v WITH (paused) AS SELECT count(*) FROM t",
		"CREATE MATERIALIZED VIEW ranks WITH (refresh = 'manual') AS SELECT rank() OVER (ORDER BY n) FROM t", "DELETE FROM t")
	call(t, source, "backup", location)
	s := newPool(t, 0, coordinator.Config{}).session()
	call(t, s, "restore", location)
	expect(t, s, statusOf("ranks", "state, rows"), "behind|1")
	runAll(t, s, "REFRESH MATERIALIZED VIEW ranks", "TABLE ranks", "ALTER MATERIALIZED VIEW v RESET (paused)")
	awaitRows(t, s, "TABLE v", "0")
	runAll(t, s, "INSERT INTO t VALUES (5), (6)")
	awaitRows(t, s, "TABLE v", "2")
}

func TestAnEpochSpills(t *testing.T) {
	if testing.Short() {
		t.Skip("it moves hundreds of megabytes")
	}
	const definition = "SELECT a.n % 5 AS k, count(*), min(a.s), max(b.s) FROM t a JOIN t b ON a.n = b.n + 1 GROUP BY 1"
	p := newSizedPool(t, 0, size{threads: 2, memory: 128 << 20}, coordinator.Config{})
	s := p.session("SET debug.rewrites = off", "CREATE TABLE t AS SELECT 0 AS n, '' AS s", "CREATE MATERIALIZED VIEW v WITH (refresh = 'manual') AS "+definition)
	for _, change := range []string{
		fmt.Sprintf("INSERT INTO t SELECT n, repeat(md5(n::text), 6) FROM generate_series(1, %d) g(n)", rounds(60_000, 400_000)),
		"DELETE FROM t WHERE n % 7 = 0",
	} {
		runAll(t, s, change, "REFRESH MATERIALIZED VIEW v")
		expect(t, s, "SELECT * FROM v ORDER BY k", outcome(query(t.Context(), s, definition+" ORDER BY k")))
	}
	awaitRows(t, s, `SELECT bytes_spilled > 0 FROM system.queries WHERE query = '-- epoch 2 of materialized view "v"'`, "t")
}

func TestEpochsDoNotCrowdQueriesOutOfTheHistory(t *testing.T) {
	const epochs = 10
	s := newPool(t, 0, coordinator.Config{}).session("CREATE TABLE t (n integer)", "CREATE MATERIALIZED VIEW v AS SELECT sum(1 / n) FROM t")
	for i := 1; i <= epochs; i++ {
		runAll(t, s, "INSERT INTO t VALUES (1)")
		awaitRows(t, s, statusOf("v", "last_epoch"), fmt.Sprint(i+1))
	}
	runAll(t, s, "INSERT INTO t VALUES (0)")
	awaitRows(t, s, `SELECT DISTINCT query, state FROM system.queries WHERE query LIKE '-- epoch%"' AND (elapsed_ms < 1000 OR query LIKE '%2 of%') ORDER BY 1`,
		`-- epoch 12 of materialized view "v"|failed`+"\n"+`-- epoch 2 of materialized view "v"|finished`)
}
