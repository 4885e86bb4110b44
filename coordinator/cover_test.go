package coordinator_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/vector"
)

var usesView = regexp.MustCompile(`Uses materialized view (\S+),`)

// viewsUsed returns the names that EXPLAIN gives, in order.
func viewsUsed(t testing.TB, on executor, sql string) string {
	t.Helper()
	plan, err := query(t.Context(), on, "EXPLAIN "+sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	var names []string
	for _, found := range usesView.FindAllStringSubmatch(strings.Join(plan, "\n"), -1) {
		names = append(names, found[1])
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func expectFrom(t *testing.T, on executor, sql, views, want string) {
	t.Helper()
	if got := viewsUsed(t, on, sql); got != views {
		t.Fatalf("%s\nuses the views %q, want %q", sql, got, views)
	}
	expect(t, on, sql, want)
}

var signedZero = regexp.MustCompile(`(^|\|)-0(\||$)`)

// checkAgainstTables compares a query's result with that in a session that uses no views.
func checkAgainstTables(t *testing.T, with, without executor, sql string) (views string) {
	t.Helper()
	result := func(on executor) string {
		rows, err := query(t.Context(), on, sql)
		for i := range rows {
			rows[i] = signedZero.ReplaceAllString(signedZero.ReplaceAllString(rows[i], "${1}0$2"), "${1}0$2")
		}
		if !strings.HasSuffix(sql, "-- in order") {
			slices.Sort(rows)
		}
		if err != nil {
			t.Fatalf("%s\n%v", sql, err)
		}
		return strings.Join(rows, "\n")
	}
	views = viewsUsed(t, with, sql)
	if views == "" {
		return ""
	}
	if got, want := result(with), result(without); got != want {
		t.Fatalf("%s\nfrom %s gives\n%s\nwant\n%s", sql, views, got, want)
	}
	return views
}

func TestViewsCoverTheQueriesThatTheyShould(t *testing.T) {
	const joined = " FROM o JOIN c ON c.id = o.c "
	p := newPool(t, 0, coordinator.Config{})
	s := p.session("CREATE TABLE c (id integer, region text, vip boolean)", "CREATE TABLE r (name text, size integer)",
		"CREATE TABLE o (c integer, day date, n integer, price numeric(9,2), big bigint, f float8, x real, wait interval)",
		"INSERT INTO c VALUES (1, 'east', true), (2, 'east', false), (3, 'west', NULL), (3, NULL, true), (9, 'north', true)",
		"INSERT INTO r VALUES ('east', 1), ('east', 2), ('west', 2)",
		`INSERT INTO o SELECT nullif(i % 5, 4), date '2020-01-01' + i % 3 * 20, nullif(i % 7, 3), i / 3.0, 9223372036854775807 - i,
			CASE i % 4 WHEN 0 THEN '-0'::float8 WHEN 1 THEN 0 ELSE i / 4.0 END, i / 8.0, i * interval '1 day 1 sec' FROM generate_series(1, 60) g(i)`)
	plain := p.session("SET use_materialized_views = off")
	// Each view is followed by the queries that it covers, and with a minus some that it does not.
	for _, c := range [][]string{
		{"SELECT region, day, count(*) AS rows, count(n), sum(n), sum(price) AS p, count(price) AS np, min(n), max(price), count(DISTINCT n) AS d" + joined + "GROUP BY 1, 2",
			"SELECT count(DISTINCT x.n), x.day, y.region FROM c y, o x WHERE x.c = y.id GROUP BY x.day, y.region",
			"SELECT region, count(*), count(1), sum(n), avg(n), avg(price), min(n), max(DISTINCT price)" + joined + "GROUP BY 1 HAVING sum(price) > 50 ORDER BY 3, 1 -- in order",
			"SELECT count(*), count(n), sum(n), avg(n), min(n), count(DISTINCT day)" + joined + "WHERE region = 'nowhere'",
			"SELECT day, count(DISTINCT n)" + joined + "WHERE region = 'east' GROUP BY 1",
			"SELECT extract(month FROM day), count(region), count(DISTINCT region), max(day), sum(n) FILTER (WHERE region > 'f')" + joined + "GROUP BY 1",
			"SELECT region, day, grouping(day), count(*)" + joined + "WHERE day > '2021-01-01' GROUP BY CUBE (1, 2)",
			"SELECT DISTINCT upper(region)" + joined,
			"SELECT size, sum(n), count(*), max(name) FROM r, o, c WHERE name = region AND id = c GROUP BY 1",
			"SELECT name, (SELECT count(*)" + joined + "WHERE region = name) FROM r",
			"WITH w AS (SELECT day, sum(price) AS p" + joined + "GROUP BY 1) SELECT day FROM w WHERE p = (SELECT max(p) FROM w)",
			"-SELECT region, count(DISTINCT n)" + joined + "GROUP BY 1",
			"-SELECT region, count(DISTINCT price)" + joined + "GROUP BY region, day",
			"-SELECT count(*)" + joined + "WHERE n > 1",
			"-SELECT count(*)" + joined + "WHERE random() < 2",
			"-SELECT sum(size) FROM r, o, c WHERE name = region AND id = c",
			"-SELECT region, count(*) FROM o LEFT JOIN c ON c.id = o.c GROUP BY 1",
			"-SELECT region, count(*) FROM o JOIN c ON c.id = o.n GROUP BY 1"},
		{"SELECT c, day, sum(n) FROM o GROUP BY 1, 2 HAVING count(*) > 3",
			"SELECT sum(n), c FROM o WHERE c > 1 GROUP BY day, c HAVING 3 < count(*) AND sum(n) > 9",
			"-SELECT c, sum(n) FROM o GROUP BY 1 HAVING count(*) > 3", "-SELECT c, day, sum(n) FROM o GROUP BY 1, 2", "-SELECT sum(n) FROM o"},
		{"SELECT count(*), sum(n) FROM o WHERE n = 77",
			"SELECT count(*), sum(n) FROM o WHERE 77 = n", "SELECT count(*) FROM o WHERE n = 77 AND n > 80",
			"-SELECT n, count(*) FROM o WHERE n = 77 GROUP BY n", "-SELECT max(n) FROM o WHERE n = 77", "-SELECT count(*) FROM o"},
		{"SELECT c, sum(big) AS b, count(big) AS nb, sum(f) AS f, count(f) AS nf, sum(x) AS x, sum(wait) AS w, count(wait) AS nw, median(n) FROM o GROUP BY 1",
			"SELECT sum(big), avg(big), sum(f), avg(f), sum(wait), avg(wait) FROM o", "SELECT avg(big), avg(f), avg(wait), sum(x), median(n) FROM o GROUP BY c",
			"-SELECT sum(x) FROM o", "-SELECT median(n) FROM o"},
		{"SELECT f, c, count(*) FROM o GROUP BY 1, 2",
			"SELECT f, count(*) FROM o GROUP BY 1", "-SELECT count(*) FROM o WHERE f::text = '-0'", "-SELECT f::text, count(*) FROM o GROUP BY 1"},
		{"SELECT o.c, n, price * 2 AS twice" + joined + "WHERE n > 1 AND region IN ('east', 'west')",
			"SELECT id, 2 * price + n" + joined + "WHERE region IN ('west', 'east') AND n >= 4 ORDER BY 2 DESC LIMIT 3 -- in order",
			"SELECT sum(12 / (n - 2))" + joined + "WHERE (region = 'west' OR region = 'east') AND n IN (2, 5) AND n <> 2",
			"-SELECT n" + joined + "WHERE n >= 1 AND region IN ('east', 'west')", "-SELECT n" + joined + "WHERE n > 1 AND region = 'east'",
			"-SELECT price" + joined + "WHERE n > 1 AND region IN ('east', 'west')"},
		{"SELECT a.id, b.region, count(*) FROM c a JOIN c b ON a.id < b.id GROUP BY 1, 2 HAVING count(*) > 0",
			"SELECT y.id, count(*) FROM c x JOIN c y ON x.id > y.id GROUP BY x.region, y.id HAVING count(*) > 0",
			"-SELECT x.id, count(*) FROM c x JOIN c y ON x.id > y.id GROUP BY y.region, x.id HAVING count(*) > 0"},
		{"SELECT id, region, n, one FROM c LEFT JOIN (SELECT *, 1 AS one FROM o) o ON c = id WHERE EXISTS (SELECT FROM r WHERE name = region)",
			"SELECT count(n) FROM o RIGHT JOIN c ON id = c WHERE region = 'east' AND EXISTS (SELECT FROM r WHERE region = name)",
			"-SELECT n FROM c LEFT JOIN o ON c = id AND n > 1 WHERE EXISTS (SELECT FROM r WHERE name = region)",
			"-SELECT n FROM c LEFT JOIN o ON c = id WHERE NOT EXISTS (SELECT FROM r WHERE name = region)"},
		{"SELECT n, price FROM o ORDER BY price DESC LIMIT 9",
			"SELECT n, price FROM o ORDER BY 2 DESC LIMIT 9 -- in order", "-SELECT n FROM o ORDER BY price LIMIT 9", "-SELECT n FROM o",
			"-SELECT n, price FROM o WHERE n = 1 ORDER BY price DESC LIMIT 9"},
		{"SELECT n, rank() OVER (PARTITION BY c ORDER BY price) FROM o",
			"SELECT * FROM (SELECT rank() OVER (PARTITION BY c ORDER BY price) AS r, n FROM o) x WHERE n = 1",
			"-SELECT rank() OVER (PARTITION BY c ORDER BY price) FROM o WHERE n = 1", "-SELECT rank() OVER (PARTITION BY c ORDER BY price DESC) FROM o"},
		{"SELECT id, region FROM c UNION SELECT size, name FROM r",
			"SELECT name, size FROM r UNION SELECT region, id FROM c", "SELECT id FROM c UNION SELECT size FROM r", "-SELECT id FROM c UNION ALL SELECT size FROM r"},
		{"WITH RECURSIVE w(n) AS (SELECT id FROM c UNION SELECT n / 2 FROM w) TABLE w",
			"WITH RECURSIVE z(m) AS (SELECT id FROM c UNION SELECT m / 2 FROM z) SELECT max(m) FROM z",
			"-WITH RECURSIVE w(n) AS (SELECT id FROM c UNION SELECT n / 3 FROM w) TABLE w"},
	} {
		runAll(t, s, "CREATE MATERIALIZED VIEW v AS "+c[0])
		for _, sql := range c {
			sql, uncovered := strings.CutPrefix(sql, "-")
			if used := checkAgainstTables(t, s, plain, sql); (used == "") != uncovered {
				t.Errorf("%s\nuses %q, where v is\n%s", sql, used, c[0])
			}
		}
		runAll(t, s, "DROP MATERIALIZED VIEW v")
	}
}

func TestAViewAnswersOnlyWhileItIsFreshEnough(t *testing.T) {
	const sum = "SELECT sum(n) FROM t"
	for _, definition := range []string{sum, "SELECT sum(n), median(n) FROM t"} {
		p := newPool(t, 0, coordinator.Config{})
		s := p.session("CREATE TABLE t (n integer)", "INSERT INTO t VALUES (1)", "CREATE MATERIALIZED VIEW v WITH (refresh = 'manual') AS "+definition)
		expectFrom(t, s, sum, "v", "1")
		expectFrom(t, p.session("SET use_materialized_views = off"), sum, "", "1")

		prepared := must(s.Prepare(t.Context(), sum))
		runAll(t, s, "INSERT INTO t VALUES (2)")
		var got int64
		must(prepared.Run(t.Context(), func(_ context.Context, b *vector.Batch) error {
			got = b.Columns[0].Value(0).Int()
			return nil
		}))
		if got != 3 {
			t.Errorf("a statement that was prepared before the insert gives %d", got)
		}
		expectFrom(t, s, sum, "", "3")
		expectFrom(t, p.session("SET materialized_view_staleness = '1us'"), sum, "", "3")
		lax := p.session("SET materialized_view_staleness = '1h'")
		expectFrom(t, lax, sum, "v", "1")
		runAll(t, lax, "CREATE TABLE copied AS "+sum)
		expect(t, s, "TABLE copied", "3")

		runAll(t, s, "REFRESH MATERIALIZED VIEW v", "BEGIN", "INSERT INTO t VALUES (4)")
		inside := outcome(query(t.Context(), s, sum))
		runAll(t, s, "SET LOCAL use_materialized_views = off")
		expect(t, s, sum, inside)
		runAll(t, s, "COMMIT")
		expectFrom(t, s, sum, "", "7")

		runAll(t, s, "REFRESH MATERIALIZED VIEW v", "ALTER TABLE t RENAME n TO old", "ALTER TABLE t ADD n integer DEFAULT 100")
		expectFrom(t, s, sum, "", "300")
		expectFrom(t, s, "SELECT sum(old) FROM t", "v", "7")
		runAll(t, s, "TRUNCATE t")
		expectFrom(t, s, "SELECT sum(old) FROM t", "", "NULL")
		runAll(t, s, "REFRESH MATERIALIZED VIEW v", "REFRESH MATERIALIZED VIEW v WITH NO DATA")
		expectFrom(t, lax, "SELECT sum(old) FROM t", "", "NULL")
	}
}

func TestAViewAnswersInAClusterAndInWrites(t *testing.T) {
	const sums = "SELECT k % 2, sum(n) FROM t GROUP BY 1 ORDER BY 1"
	s := newPool(t, 3, coordinator.Config{}).session("CREATE TABLE t AS SELECT n % 4 AS k, n FROM generate_series(1, 8) g(n)",
		"CREATE TABLE u (k integer, n bigint)", "CREATE MATERIALIZED VIEW v AS SELECT k, sum(n) FROM t GROUP BY k", "SET join_distribution = 'shuffle'")
	expectFrom(t, s, sums, "v", "0|20\n1|16")
	expectFrom(t, s, "INSERT INTO u "+sums, "v", "")
	expectFrom(t, s, "SELECT u.n, sum(t.n) FROM t JOIN u USING (k) GROUP BY 1 ORDER BY 1", "v", "16|6\n20|12")
	path := filepath.Join(t.TempDir(), "sums.csv")
	runAll(t, s, "COPY ("+sums+") TO '"+path+"' (HEADER false)")
	if got := string(must(os.ReadFile(path))); got != "0,20\n1,16\n" {
		t.Errorf("COPY wrote %q", got)
	}
}

// Each commit adds a row to t. A query counts them both through the view and directly.
func TestAViewAnswersAsOfTheQuerysSnapshot(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	s := p.session("CREATE TABLE t (n integer)", "CREATE MATERIALIZED VIEW v AS SELECT count(*) FROM t")
	const commits, agree = 40, "SELECT (SELECT count(*) FROM t) = (SELECT count(n) FROM t)"
	var writing sync.WaitGroup
	defer writing.Wait()
	writer := p.session()
	writing.Go(func() {
		for i := 1; i <= commits; i++ {
			_, err := query(t.Context(), writer, "INSERT INTO t VALUES (1)")
			if got := outcome(query(t.Context(), writer, "SELECT count(*) FROM t")); err != nil || got != fmt.Sprint(i) {
				t.Errorf("after %d inserts there are %s rows (%v)", i, got, err)
			}
		}
	})
	eventually(t, "the view has every row", func() bool {
		expect(t, s, agree, "t")
		return outcome(query(t.Context(), s, "TABLE v")) == fmt.Sprint(commits)
	})
	expectFrom(t, s, agree, "v", "t")
}

func TestAViewAnswersForWhatItWasBuiltFrom(t *testing.T) {
	dir := t.TempDir()
	write := func(name, rows string) { must(0, os.WriteFile(filepath.Join(dir, name), []byte("n\n"+rows), 0o600)) }
	write("1.csv", "1\n")
	files, config := "SELECT sum(n) FROM read_csv('"+dir+"/*.csv')", coordinator.Config{DataDir: t.TempDir()}
	const manual = " WITH (refresh = 'manual') AS "
	t.Run("before a restart", func(t *testing.T) {
		s := newPool(t, 0, config).session("CREATE TABLE t (n integer, at timestamptz)", "INSERT INTO t VALUES (1, '2020-01-01 23:00Z'), (2, NULL)",
			"CREATE MATERIALIZED VIEW files"+manual+files,
			"CREATE VIEW part AS SELECT n FROM t WHERE n = 1", "CREATE MATERIALIZED VIEW middle"+manual+"SELECT median(n) FROM part",
			"CREATE MATERIALIZED VIEW days AS SELECT max(at::date) FROM t", "CREATE MATERIALIZED VIEW instants AS SELECT at, count(*) FROM t GROUP BY 1",
			"CREATE MATERIALIZED VIEW above AS SELECT sum(count) FROM instants")
		expectFrom(t, s, "SELECT median(n) FROM part", "middle", "1")
		runAll(t, s, "CREATE OR REPLACE VIEW part AS SELECT n FROM t WHERE n = 2")
		expectFrom(t, s, "SELECT median(n) FROM part", "", "2")
	})
	s := newPool(t, 0, config).session()
	expectFrom(t, s, "SELECT median(n) FROM part", "", "2")
	expectFrom(t, s, "SELECT count(*) FROM t", "above instants", "2")
	expectFrom(t, s, "SELECT max(at::date) FROM t", "days", "2020-01-01")
	runAll(t, s, "SET TimeZone = 'Asia/Tokyo'", "SET materialized_view_staleness = '1h'")
	expectFrom(t, s, "SELECT max(at::date) FROM t", "instants", "2020-01-02")

	expectFrom(t, s, files, "files", "1")
	expectFrom(t, s, strings.Replace(files, "sum", "max", 1), "", "1")
	write("2.csv", "20\n")
	expectFrom(t, s, files, "", "21")
	runAll(t, s, "REFRESH MATERIALIZED VIEW files")
	expectFrom(t, s, files, "files", "21")
	write("2.csv", "300\n")
	expectFrom(t, s, files, "", "301")
}

func TestAViewAnswersWithNoExpiredRow(t *testing.T) {
	const count = "SELECT count(*) FROM t"
	s := newPool(t, 0, coordinator.Config{}).session("CREATE TABLE t (at timestamptz)", "INSERT INTO t VALUES (now()), (now() - interval '9 days'), (NULL)",
		"CREATE MATERIALIZED VIEW total WITH (refresh = 'manual') AS "+count, "SET materialized_view_staleness = '1h'",
		"CREATE MATERIALIZED VIEW timed WITH (refresh = 'manual') AS SELECT at, count(*) FROM t GROUP BY 1")
	expectFrom(t, s, count, "total", "3")
	must(query(t.Context(), s, "CALL set_retention('t', '1 day')"))
	expectFrom(t, s, count, "timed", "2")
}

func TestAViewAnswersThoseWhoMayReadItsTables(t *testing.T) {
	const sum = "SELECT sum(n) FROM t"
	p := newPool(t, 0, coordinator.Config{})
	admin := p.session("CREATE TABLE t (n integer)", "INSERT INTO t VALUES (1)", "CREATE ROLE ann LOGIN",
		"CREATE MATERIALIZED VIEW v AS "+sum, "CREATE VIEW lent AS "+sum, "GRANT SELECT ON lent, v TO ann")
	ann := p.NewSessionAs(must(p.Catalog().Policy().UserOf("ann")))
	defer ann.Close()
	expect(t, ann, sum, "error 42501")
	expectFrom(t, ann, "TABLE lent", "", "1")
	runAll(t, admin, "GRANT SELECT ON t TO ann", "REVOKE SELECT ON v FROM ann")
	expectFrom(t, ann, sum, "v", "1")
	expectFrom(t, ann, "TABLE lent", "v", "1")
}

func BenchmarkPlanningAmongViews(b *testing.B) {
	for _, views := range []int{0, 1000} {
		b.Run(fmt.Sprint(views, " unrelated views"), func(b *testing.B) {
			s := newPool(b, 0, coordinator.Config{}).session("CREATE TABLE t (k integer, v integer)", "CREATE TABLE u (k integer)")
			for i := range views {
				expect(b, s, fmt.Sprintf("CREATE MATERIALIZED VIEW v%d WITH (refresh = 'manual') AS SELECT k FROM u WHERE k = %[1]d", i), "")
			}
			for b.Loop() {
				must(query(b.Context(), s, "EXPLAIN SELECT k, sum(v) FROM t GROUP BY k"))
			}
		})
	}
}
