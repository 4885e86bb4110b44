package coordinator_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/querndb/quern/coordinator"
)

// skewed has nine tenths of its rows on the key that hot yields.
func skewed(rows int, hot string) string {
	return fmt.Sprintf("(SELECT CASE WHEN n %% 10 = 0 THEN n / 10 ELSE %s END k, n FROM generate_series(1, %d) g(n)) f", hot, rows)
}

func analyze(t *testing.T, on executor, sql string) string {
	t.Helper()
	rows, err := query(t.Context(), on, "EXPLAIN ANALYZE "+sql)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(rows, "\n")
}

// figure returns the number that follows label in a plan, or 0.
func figure(plan, label string) int {
	match := regexp.MustCompile(label + ` (\d+)`).FindStringSubmatch(plan)
	if match == nil {
		return 0
	}
	return must(strconv.Atoi(match[1]))
}

func TestHotKeysAreSpreadAndChangeNoAnswer(t *testing.T) {
	const rows = 1_200_000
	const keys = "(SELECT n % 20000 k, 'row number ' || n s FROM generate_series(1, 40000) g(n)) d"
	const sums = "SELECT count(*), sum(f.n), count(d.s), sum(length(d.s) * (f.n % 7)) FROM "
	one, three := newPool(t, 0, coordinator.Config{}).session(), newPool(t, 3, coordinator.Config{}).session(useShuffle, "SET debug.block_bytes = 65536")
	for name, sql := range map[string]string{
		"inner":       sums + skewed(rows, "1") + " JOIN " + keys + " USING (k)",
		"two keys":    sums + skewed(rows, "n % 2 + 7") + " JOIN " + keys + " ON f.k = d.k AND f.n % 3 < length(d.s) % 4",
		"text":        sums + skewed(rows, "1") + " JOIN " + keys + " ON 'row number ' || f.k = d.s",
		"no match":    sums + skewed(rows, "-1") + " LEFT JOIN " + keys + " USING (k)",
		"null":        sums + skewed(rows, "NULL") + " LEFT JOIN " + keys + " USING (k)",
		"semi":        "SELECT count(*), sum(n) FROM " + skewed(rows, "1") + " WHERE EXISTS (SELECT FROM " + keys + " WHERE d.k = f.k AND length(s) > n % 19)",
		"anti":        "SELECT count(*), sum(n) FROM " + skewed(rows, "1") + " WHERE NOT EXISTS (SELECT FROM " + keys + " WHERE d.k = f.k AND length(s) > n % 19)",
		"mark":        "SELECT sum((n % 19 IN (SELECT length(s) FROM " + keys + " WHERE d.k = f.k))::int) FROM " + skewed(rows, "1"),
		"empty owner": sums + skewed(rows, "1") + " JOIN (SELECT * FROM " + keys + " WHERE k = 1) d ON f.k = d.k + length(d.s) / 100",
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, three, sql, outcome(query(t.Context(), one, sql)))
			if plan := analyze(t, three, sql); !strings.Contains(plan, "spreading hot keys") {
				t.Fatal(plan)
			} else if name != "empty owner" && figure(plan, "hot rows spread") == 0 { // senders do not wait for the grant
				eventually(t, "hot rows are spread", func() bool { return figure(analyze(t, three, sql), "hot rows spread") > 0 })
			}
		})
	}
}

// With rewrites off, a join builds on the input that is written second.
func TestKeysHotInEitherInputOfAnyJoinChangeNoAnswer(t *testing.T) {
	const keys = "(SELECT n % 30000 k, 'row number ' || n s FROM generate_series(1, 40000) g(n)) d"
	const sums = "SELECT count(*), sum(f.n), count(d.s), sum(length(d.s) * (f.n % 7)), count(*) FILTER (WHERE f.n IS NULL) FROM "
	hot := skewed(600_000, "CASE WHEN n < 400000 THEN 1 ELSE 2 END")
	one := newPool(t, 0, coordinator.Config{}).session()
	three := newPool(t, 3, coordinator.Config{}).session(useShuffle, "SET debug.block_bytes = 65536", "SET debug.rewrites = off")
	for name, c := range map[string]struct{ from, counter string }{
		"probe, right":         {hot + " RIGHT JOIN " + keys + " ON f.k = d.k", "hot rows spread"},
		"probe, full":          {hot + " FULL JOIN " + keys + " ON f.k = d.k", "hot rows spread"},
		"probe, late match":    {hot + " FULL JOIN " + keys + " ON f.k = d.k AND f.n > length(d.s) * 22000", ""},
		"probe, no match":      {skewed(600_000, "-1") + " FULL JOIN " + keys + " ON f.k = d.k", "hot rows spread"},
		"build, inner":         {keys + " JOIN " + hot + " ON f.k = d.k", "hot rows scattered"},
		"build, right":         {keys + " RIGHT JOIN " + hot + " ON f.k = d.k AND f.n % 3 < length(d.s) % 4", "hot rows copied"},
		"build, nulls":         {keys + " RIGHT JOIN " + skewed(600_000, "NULL") + " ON f.k = d.k", "hot rows scattered"},
		"build, empty probe":   {"(SELECT * FROM " + keys + " WHERE k < 0) d RIGHT JOIN " + hot + " ON f.k = d.k", "hot rows scattered"},
		"build, not scattered": {keys + " LEFT JOIN " + hot + " ON f.k = d.k", ""},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, three, sums+c.from, outcome(query(t.Context(), one, sums+c.from)))
			if c.counter != "" {
				eventually(t, c.counter, func() bool { return figure(analyze(t, three, sums+c.from), c.counter) > 0 })
			}
		})
	}
	const shared = "WITH t AS MATERIALIZED (SELECT * FROM %s) SELECT count(*), sum(b.n) FROM t a JOIN t b ON a.n = b.k"
	expect(t, three, fmt.Sprintf(shared, hot), outcome(query(t.Context(), one, fmt.Sprintf(shared, hot))))
	expect(t, three, "SELECT count(*) FROM (SELECT f.n FROM generate_series(1, 900000000000) d(k) JOIN "+hot+" ON f.k = d.k % 5 LIMIT 700000) t", "700000")
}

func TestEvenKeysAreNotSpread(t *testing.T) {
	session := newPool(t, 3, coordinator.Config{}).session(useShuffle)
	for _, key := range []string{"n % 5000", "n / 9000"} {
		plan := analyze(t, session, "SELECT sum(a.n - b.n) FROM generate_series(1, 600000) a(n) JOIN generate_series(1, 5000) b(n) ON b.n = a."+key)
		if !strings.Contains(plan, "spreading hot keys") || !strings.Contains(plan, "rows by instance") || figure(plan, "hot keys") > 0 {
			t.Error(plan)
		}
	}
}

func TestASpreadJoinEndsEarly(t *testing.T) {
	session := newPool(t, 3, coordinator.Config{}).session(useShuffle)
	endlessly := "SELECT count(*) FROM (SELECT f.n FROM " + skewed(900_000_000_000, "1") + " JOIN generate_series(1, 1000) d(k) ON f.k = d.k "
	expect(t, session, endlessly+"LIMIT 700000) t", "700000")
	expect(t, session, endlessly+"AND d.k % 2 = 5) t", "0")
}

func TestHotGroupsAreReducedBeforeTheShuffle(t *testing.T) {
	const rows = 600_000
	session := newPool(t, 3, coordinator.Config{}).session(useShuffle)
	busiest := regexp.MustCompile(`rows by instance: \d+, \d+, (\d+)`)
	for _, calls := range []string{"sum(n)", "count(DISTINCT n)", "count(DISTINCT n), sum(n)", "count(DISTINCT n), count(DISTINCT n / 2)"} {
		plan := analyze(t, session, "SELECT k, "+calls+" FROM "+skewed(rows, "1")+" GROUP BY k")
		for _, match := range regexp.MustCompile(`Receive .*\(rows (\d+).*\n.*\n.*`).FindAllStringSubmatch(plan, -1) {
			if most := must(strconv.Atoi(busiest.FindStringSubmatch(match[0])[1])); 2*most > must(strconv.Atoi(match[1])) {
				t.Errorf("one instance got most of the rows:\n%s", plan)
			}
		}
	}
}

func TestOneKeyLargerThanMemory(t *testing.T) {
	session := newSizedPool(t, 2, size{threads: 2, memory: 24 << 20}, coordinator.Config{}).session(useShuffle)
	const join = "SELECT count(*), sum(d.k) FROM (SELECT CASE WHEN n %% 10 = 0 THEN n ELSE 1 END k FROM generate_series(1,%d) n) f JOIN generate_series(1,%d) d(k) USING (k)"
	expect(t, session, fmt.Sprintf(join, 100_000, 100_000), "100000|500140000")

	// The planner builds on the smaller side, which here has 36 MB on one key.
	const built = `SELECT count(*), sum(length(f.s)) FROM generate_series(1, 1000000) d(k)
		JOIN (SELECT CASE WHEN n % 10 = 0 THEN n ELSE 1 END k, lpad(n::text, 200, 'x') s FROM generate_series(1, 200000) n) f USING (k)`
	expect(t, session, "SET debug.rewrites = off", "")
	expect(t, session, built, "200000|40000000")
	if plan := analyze(t, session, built); !strings.Contains(plan, "bytes spilled") {
		t.Error(plan)
	}
}

func TestOneGroupOfAPercentileLargerThanMemory(t *testing.T) {
	session := newSizedPool(t, 1, size{threads: 2, memory: 24 << 20}, coordinator.Config{}).session()
	expect(t, session, "SELECT k, median(n) FROM "+skewed(3_000_000, "0")+" GROUP BY k ORDER BY k LIMIT 1", "0|1500000")
}
