package coordinator_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator"
)

// A handClock stands still until it is set. Its zero value is at the start of 2024, in UTC.
type handClock struct{ since atomic.Int64 }

var startOf2024 = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

func (c *handClock) Now() time.Time { return startOf2024.Add(time.Duration(c.since.Load())) }

func (c *handClock) After(time.Duration) <-chan time.Time { return time.After(5 * time.Millisecond) }

func (c *handClock) set(utc string) {
	c.since.Store(int64(must(time.Parse(time.DateTime, utc)).Sub(startOf2024)))
}

func embeddedAndClustered(t *testing.T, test func(t *testing.T, workers int)) {
	for _, workers := range []int{0, 3} {
		if workers == 0 || !testing.Short() {
			t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) { test(t, workers) })
		}
	}
}

// storedRows counts the rows of a table that have not been deleted, expired or not.
func (p *pool) storedRows(name string) (rows int64) {
	state := p.Catalog().State()
	for table := range state.Tables() {
		if table.Name == name {
			rows += state.Usage(table.ID).Rows
		}
	}
	return rows
}

func TestExpiredRowsVanishAtOnceAndAreSweptLater(t *testing.T) {
	embeddedAndClustered(t, func(t *testing.T, workers int) {
		clock := new(handClock)
		clock.set("2024-01-10 00:00:00")
		p := newPool(t, workers, coordinator.Config{Clock: clock})
		s := p.session("CREATE TABLE r (n integer, time timestamptz)",
			"INSERT INTO r SELECT n, timestamptz '2024-01-01' + n * interval '1 hour' FROM generate_series(0, 239) n", "INSERT INTO r VALUES (-1, NULL)",
			"CREATE VIEW plain AS SELECT n FROM r",
			"CREATE MATERIALIZED VIEW live AS SELECT count(*), sum(n) FROM r",
			"CREATE MATERIALIZED VIEW manual WITH (refresh = 'manual') AS SELECT n % 2 AS odd, count(*) FROM r GROUP BY 1",
			"CREATE MATERIALIZED VIEW above WITH (refresh = 'manual') AS SELECT sum(count) FROM manual")

		// While the table is locked, no sweep can be what hides the rows.
		locker := p.session("BEGIN", "DELETE FROM r WHERE n = 1000")
		runAll(t, s, "CALL set_retention('r', '5 days')")
		expect(t, s, "SELECT count(*), min(time), (SELECT count(*) FROM plain) FROM r", "145|2024-01-05 00:00:00+00|145")
		clock.set("2024-01-10 00:00:01")
		expect(t, s, "SELECT count(*) FROM r a JOIN r b USING (n)", "144")
		expect(t, s, "SELECT count(*), sum(n) FROM r", "144|24023") // which the view live must not answer
		if stored := p.storedRows("r"); stored != 241 {
			t.Fatalf("%d rows are stored", stored)
		}
		runAll(t, locker, "ROLLBACK")
		expect(t, s, "INSERT INTO r VALUES (1, '2024-01-09'), (2, '2024-01-05')", "error 23514")
		expect(t, s, "UPDATE r SET time = time - interval '2 days' WHERE n > 100", "error 23514")
		runAll(t, s, "INSERT INTO r SELECT 1000, t FROM (VALUES (timestamptz '2024-01-05 00:00:01'), ('2020-01-01')) v(t) WHERE t > '2023-01-01'")

		clock.set("2024-01-11 00:00:00")
		awaitRows(t, s, "TABLE live", "121|21539")
		if stored := p.storedRows("r"); stored != 121 {
			t.Errorf("%d rows are stored", stored)
		}
		// Too little time passes for another sweep.
		clock.set("2024-01-11 00:00:01")
		runAll(t, s, "REFRESH MATERIALIZED VIEW above")
		expect(t, s, "TABLE above", "120")
		awaitRows(t, s, "TABLE live", "120|21419")

		// What has expired does not come back, and what has not stays.
		runAll(t, s, "INSERT INTO r VALUES (2000, '2024-01-06 00:00:01')")
		clock.set("2024-01-11 00:00:02")
		runAll(t, s, "CALL set_retention('r', '1 year')", "INSERT INTO r VALUES (3000, '2023-06-01')")
		expect(t, s, "SELECT count(*), max(n) FILTER (WHERE n < 3000) FROM r", "121|239")
		expect(t, s, "TABLE system.retention", "public|r|time|365 days 06:00:00|f")
		runAll(t, s, "CALL set_retention('r', NULL)", "INSERT INTO r VALUES (0, '-infinity')")
		clock.set("2034-01-01 00:00:00")
		expect(t, s, "SELECT count(*), (SELECT count(*) FROM system.retention) FROM r", "122|0")
	})
}

func TestTheRetentionOfASchema(t *testing.T) {
	clock := new(handClock)
	p := newPool(t, 0, coordinator.Config{Clock: clock})
	s := p.session("CREATE SCHEMA s", "CREATE TABLE s.a (t timestamp NOT NULL, later timestamp)", "CREATE TABLE s.own (made timestamptz, t timestamptz) WITH (time_column = 't')",
		"CREATE TABLE s.timeless AS SELECT 1 AS n", "CREATE VIEW v AS TABLE s.timeless", "CREATE ROLE ann LOGIN PASSWORD 'secret'",
		"CALL set_retention(schema_name => 's', period => '1 day')", "CALL set_retention('s.own', '2 days')",
		"INSERT INTO s.own VALUES ('2000-01-01', '2023-12-30')", "INSERT INTO s.a VALUES ('2023-12-31', NULL)", "ALTER TABLE s.own RENAME t TO at")
	expect(t, s, "TABLE system.retention", "s|NULL|NULL|1 day|f\ns|a|t|1 day|t\ns|own|at|2 days|f")
	for sql, code := range map[string]string{
		"INSERT INTO s.a VALUES ('2023-12-30 23:59:59.999999')":      "23514",
		"CREATE TABLE s.b AS SELECT timestamptz '2023-01-01' AS t":   "23514",
		"ALTER TABLE s.a DROP COLUMN t":                              "2BP01",
		"CALL set_retention('s.a', '0')":                             "22023",
		"CALL set_retention('s.a', '-1 day')":                        "22023",
		"CALL set_retention('s.a', '2000 years')":                    "22023",
		"CALL set_retention('s.timeless', '1 day')":                  "42809",
		"CALL set_retention('v', '1 day')":                           "42809",
		"CALL set_retention('nothing', '1 day')":                     "42P01",
		"CALL set_retention(schema_name => 'no', period => '1 day')": "3F000",
		"CALL set_retention(period => '1 day')":                      "22004",
	} {
		expect(t, s, sql, "error "+code)
	}
	ann := p.sessionOf("ann")
	expect(t, ann, "CALL set_retention(schema_name => 's')", "error 42501")
	expect(t, ann, "CALL set_retention('s.a', '1 second')", "error 42501")
	expect(t, ann, "TABLE system.retention", "")

	location := filepath.Join(t.TempDir(), "backup")
	call(t, s, "backup", location)
	clock.set("2024-01-01 00:00:01")
	restored := newPool(t, 0, coordinator.Config{Clock: clock}).session()
	call(t, restored, "restore", location)
	expect(t, restored, "SELECT (SELECT count(*) FROM system.retention), (SELECT count(*) FROM s.a)", "3|0")

	// A view knows only the columns that its table had.
	runAll(t, s, "ALTER TABLE s.timeless ADD t timestamptz DEFAULT '2023-12-31 12:00'")
	expect(t, s, "TABLE v", "1")
	clock.set("2024-01-02 00:00:00")
	expect(t, s, "TABLE v", "")
	runAll(t, s, "DROP SCHEMA s CASCADE", "CREATE SCHEMA s")
	expect(t, s, "TABLE system.retention", "")
}

// createHourly has a table with a row for each device and minute of three days.
var createHourly = []string{
	"CREATE SCHEMA s", "SET search_path = s",
	"CREATE TABLE r AS SELECT d, timestamptz '2024-01-01' + m * interval '1 minute' AS time, m AS x FROM generate_series(0, 4319) m, generate_series(1, 2) d",
	"CREATE TABLE hourly (d integer, hour timestamptz, n bigint)",
}

const fillHourly = "INSERT INTO hourly SELECT d, time_bucket('1 hour') AS h, count(*) FROM r GROUP BY d, h"

func progressOf(name string) string {
	return "SELECT runs, skipped, next_run_at FROM system.continuous_queries WHERE name = '" + name + "'"
}

func TestContinuousQueriesKeepToTheirSchedules(t *testing.T) {
	embeddedAndClustered(t, func(t *testing.T, workers int) {
		clock := new(handClock)
		clock.set("2024-01-01 00:20:00")
		s := newPool(t, workers, coordinator.Config{Clock: clock}).session(createHourly...)
		runAll(t, s, "CREATE TABLE ranges (start timestamptz, finish timestamptz, n bigint)",
			"CALL create_continuous_query('hourly', $$"+fillHourly+"$$, every => '1 hour', range_start => '2 hours')",
			`CALL create_continuous_query('ranges', 'INSERT INTO ranges SELECT $1, $2, count(*) FROM r WHERE time >= $1 AND time < $2',
				'1 hour', '15 minutes', '5 minutes', boundary => '2030-01-01 00:30', timeout_policy => 'DISCARD')`)
		expect(t, s, progressOf("hourly"), "0|0|2024-01-01 01:00:00+00")

		clock.set("2024-01-01 01:00:00")
		awaitRows(t, s, progressOf("hourly"), "1|0|2024-01-01 02:00:00+00")
		awaitRows(t, s, progressOf("ranges"), "1|0|2024-01-01 01:30:00+00")
		runAll(t, s, "INSERT INTO r VALUES (1, '2024-01-01 00:00:30', 0)") // late, but within the next range

		clock.set("2024-01-01 04:45:00")
		awaitRows(t, s, progressOf("hourly"), "4|0|2024-01-01 05:00:00+00")
		awaitRows(t, s, progressOf("ranges"), "2|3|2024-01-01 05:30:00+00")
		expect(t, s, "SELECT count(*), sum(n), max(n), max(hour) FROM hourly", "8|481|61|2024-01-01 03:00:00+00")
		expect(t, s, "SELECT start::time, finish::time, n FROM ranges ORDER BY 1", "00:15:00|00:25:00|20\n04:15:00|04:25:00|20")

		runAll(t, s, "RESET search_path")
		for range 2 {
			expect(t, s, "CALL run_continuous_query('hourly', '2024-01-01 02:00', '2024-01-02')", "44")
			expect(t, s, "SELECT count(*), sum(n) FROM s.hourly", "48|2881")
		}
		expect(t, s, "CALL run_continuous_query('hourly', '2024-01-01 02:30', '2024-01-02')", "error 23514")
		expect(t, s, "DROP TABLE s.r", "error 2BP01")
		runAll(t, s, "CALL drop_continuous_query('ranges')", "DROP TABLE s.ranges", "DROP TABLE s.r CASCADE")
		expect(t, s, "TABLE system.continuous_queries", "")
	})
}

func TestAContinuousQueryCatchesUpAfterARestart(t *testing.T) {
	clock, dir := new(handClock), t.TempDir()
	clock.set("2024-03-29 12:00:00")
	t.Run("before", func(t *testing.T) {
		newPool(t, 0, coordinator.Config{Clock: clock, DataDir: dir}).session("SET TIME ZONE 'Europe/Berlin'",
			"CREATE TABLE r AS SELECT timestamptz '2024-03-25' + h * interval '1 hour' AS time FROM generate_series(0, 300) h",
			"CREATE TABLE daily (day timestamp, hours bigint)", "CALL set_retention('daily', '3 days')",
			"CALL create_continuous_query('daily', $$INSERT INTO daily SELECT time_bucket('1 day') AS day, count(*) FROM r GROUP BY day$$, '1 day')")
	})
	clock.set("2024-04-01 23:00:00")
	s := newPool(t, 0, coordinator.Config{Clock: clock, DataDir: dir}).session()
	expect(t, s, "SELECT count(*) FROM r", "301")
	awaitRows(t, s, progressOf("daily"), "4|0|2024-04-02 22:00:00+00")
	expect(t, s, "SELECT day::date, hours FROM daily ORDER BY 1", "2024-03-30|24\n2024-03-31|23\n2024-04-01|24")
}

func TestAContinuousQueryHasItsOwnersRights(t *testing.T) {
	clock := new(handClock)
	clock.set("2024-01-01 00:00:01")
	p := newPool(t, 0, coordinator.Config{Clock: clock})
	s := p.session(createHourly...)
	runAll(t, s, "CREATE ROLE ann LOGIN PASSWORD 'secret'", "CREATE ROLE bob LOGIN PASSWORD 'secret'", "GRANT USAGE ON SCHEMA s TO ann",
		"GRANT SELECT ON r TO ann", "GRANT INSERT ON hourly TO ann", "CREATE TABLE timeless (n integer)", "CREATE TABLE other (t timestamptz)")
	ann, bob := p.sessionOf("ann"), p.sessionOf("bob")
	create := "CALL create_continuous_query('q', $$" + fillHourly + "$$, '1 hour')"
	runAll(t, ann, "SET search_path = s")
	expect(t, ann, create, "error 42501")
	runAll(t, s, "GRANT SELECT, DELETE ON hourly TO ann")
	runAll(t, ann, create)
	expect(t, bob, "TABLE system.continuous_queries", "")
	expect(t, bob, "CALL drop_continuous_query('q')", "error 42501")
	expect(t, bob, "CALL run_continuous_query('q', '2024-01-01', '2024-01-02')", "error 42501")
	expect(t, bob, "CALL run_continuous_query('q', '2024-01-01', '2024-01-02', $$"+strings.NewReplacer("hourly", "s.hourly", "FROM r", "FROM s.r").Replace(fillHourly)+"$$)", "error 42501")

	runAll(t, s, "REVOKE SELECT ON r FROM ann")
	clock.set("2024-01-01 02:00:00")
	awaitRows(t, ann, "SELECT state, left(last_error, 5), runs FROM system.continuous_queries", "failed|42501|0")
	runAll(t, s, "GRANT SELECT ON r TO ann")
	eventually(t, "it has run", func() bool {
		clock.since.Add(int64(time.Millisecond) * 100)
		return outcome(query(t.Context(), s, "SELECT runs, last_error FROM system.continuous_queries")) == "2|NULL"
	})
	expect(t, s, "SELECT count(*) FROM hourly", "4")

	const copyTimes = "'INSERT INTO other SELECT time FROM r'"
	for arguments, code := range map[string]string{
		"'q', " + copyTimes + ", '1 hour'":                                 "42710",
		"'z', $$" + fillHourly + "$$, '1 hour'":                            "55006",
		"'', " + copyTimes + ", '1 hour'":                                  "22023",
		"'z', " + copyTimes + ", '0'":                                      "22023",
		"'z', " + copyTimes + ", '-1 hour'":                                "22023",
		"'z', " + copyTimes + ", '999 milliseconds'":                       "22023",
		"'z', " + copyTimes + ", '1 hour', '0'":                            "22023",
		"'z', " + copyTimes + ", '1 hour', range_end => '1 hour'":          "22023",
		"'z', " + copyTimes + ", '1 hour', boundary => 'infinity'":         "22023",
		"'z', " + copyTimes + ", '1 hour', timeout_policy => 'wait'":       "22023",
		"'z', 'DELETE FROM other', '1 hour'":                               "42P17",
		"'z', 'INSERT INTO other SELECT time FROM r; DROP TABLE r', '1 h'": "42P17",
		"'z', 'INSERT INTO timeless SELECT x FROM r', '1 hour'":            "42P17",
		"'z', 'INSERT INTO other TABLE other', '1 hour'":                   "42P17",
		"'z', 'INSERT INTO other SELECT time FROM r, hourly', '1 hour'":    "42P17",
		"'z', 'INSERT INTO other SELECT when', '1 hour'":                   "42601",
	} {
		expect(t, s, "CALL create_continuous_query("+arguments+")", "error "+code)
	}
	expect(t, s, "CALL run_continuous_query('z', '2024-01-01', '2024-01-02', 'INSERT INTO other SELECT NULL FROM r')", "error 23502")
}

func TestARunCannotOutliveItsQuery(t *testing.T) {
	embeddedAndClustered(t, func(t *testing.T, workers int) {
		clock := new(handClock)
		clock.set("2024-01-01 00:20:00")
		p := newPool(t, workers, coordinator.Config{Clock: clock})
		s := p.session(createHourly...)
		runAll(t, s, "CALL create_continuous_query('q', $$"+fillHourly+"$$, '1 hour')")
		locker := p.session("BEGIN", "DELETE FROM s.hourly")
		clock.set("2024-01-01 01:00:00")
		eventually(t, "the run waits for its target", func() bool { return p.Ledger().Waiting() == 1 })
		runAll(t, s, "CALL drop_continuous_query('q')")
		runAll(t, locker, "ROLLBACK")
		runAll(t, s, "DELETE FROM hourly WHERE false") // it queues behind the run
		expect(t, s, "SELECT count(*) FROM hourly", "0")
	})
}

var rowsRead = regexp.MustCompile(`(?:segment|memory)[_ ]rows\W+([\d,]+)`)

// readBy returns how many rows of native tables a query looks at.
func readBy(t *testing.T, s executor, sql string) (rows int) {
	t.Helper()
	profile := strings.Join(must(query(t.Context(), s, "EXPLAIN ANALYZE "+sql)), "\n")
	for _, match := range rowsRead.FindAllStringSubmatch(profile, -1) {
		rows += must(strconv.Atoi(strings.ReplaceAll(match[1], ",", "")))
	}
	if rows == 0 {
		t.Fatalf("the profile counts no rows:\n%s", profile)
	}
	return rows
}

func TestTheLatestValueIsReadWithoutAScan(t *testing.T) {
	embeddedAndClustered(t, func(t *testing.T, workers int) {
		// With one thread, no driver starts on a segment before another has set the cutoff.
		s := newSizedPool(t, workers, size{threads: 1, memory: 1 << 30}, coordinator.Config{}).session(
			"CREATE TABLE r (device integer, time timestamptz, x bigint) WITH (sort_key = 'device, time', page_rows = 256)")
		const devices, each = 8, 5000
		load := func(batch int) {
			runAll(t, s, fmt.Sprintf(`INSERT INTO r SELECT d, timestamptz '2024-01-01' + n * interval '1 second', n * 10 + d
				FROM generate_series(%d, %d) n, generate_series(0, %d) d`, batch*each, (batch+1)*each-1, devices-1), "CALL flush('r')")
		}
		queries := []string{
			"SELECT last(x) FROM r WHERE device = 3", "SELECT max(time) FROM r WHERE device = 3", "SELECT first(x) FROM r WHERE device = 3",
			"SELECT x FROM r WHERE device = 3 ORDER BY time DESC LIMIT 1",
		}
		check := func(limit int, want ...string) {
			t.Helper()
			for i, sql := range queries {
				expect(t, s, sql, want[i])
				if rows := readBy(t, s, sql); rows > limit {
					t.Errorf("%s read %d rows", sql, rows)
				}
			}
		}
		// The newest rows are neither the first nor the last to arrive.
		for _, batch := range []int{1, 0, 5, 2, 4, 3} {
			load(batch)
		}
		if rows := readBy(t, s, "SELECT sum(x) FROM r WHERE device = 3"); rows < 6*each {
			t.Errorf("a scan of the series read only %d rows", rows)
		}
		check(each+1024, "299993", "2024-01-01 08:19:59+00", "3", "299993")
		if rows := readBy(t, s, "SELECT max(time) FROM r"); rows > devices*each {
			t.Errorf("the latest time of the table took %d rows", rows)
		}

		runAll(t, s, "INSERT INTO r VALUES (3, '2023-12-31', -1), (3, '2024-01-01 04:00', -2), (3, '2024-01-02', NULL), (4, '2025-01-01', -3)")
		check(each+1024, "299993", "2024-01-02 00:00:00+00", "-1", "NULL")
		runAll(t, s, "DELETE FROM r WHERE device = 3 AND (x IS NULL OR x > 249000 OR x = -1)")
		check(2*each+1024, "248993", "2024-01-01 06:54:59+00", "3", "248993")
		expect(t, s, "SELECT max(time), last(x) FROM r WHERE device = 99", "NULL|NULL")
		expect(t, s, "SELECT count(*) FROM generate_series(0, 7) d WHERE (SELECT last(x) FROM r WHERE device = d) IS NOT NULL", "8")
		for d := range devices {
			expect(t, s, fmt.Sprintf("SELECT count(*) > 0 FROM r WHERE %d = device", d), "t")
		}
	})
}

func TestTheSegmentsThatLackASeriesAreNotOpened(t *testing.T) {
	s := newSizedPool(t, 0, size{threads: 1, memory: 1 << 30}, coordinator.Config{}).session(
		"CREATE TABLE r (device integer, name text, time timestamptz, x bigint) WITH (sort_key = 'device, time')")
	for batch, silent := range []int{-1, 3, 3, 3} {
		runAll(t, s, fmt.Sprintf(`INSERT INTO r SELECT d, 'd' || d, timestamptz '2024-01-01' + n * interval '1 second', n
			FROM generate_series(%d, %d) n, generate_series(0, 7) d WHERE d <> %d`, batch*100, batch*100+99, silent), "CALL flush('r')")
	}
	for _, sql := range []string{"SELECT last(x) FROM r WHERE device = 3", "SELECT last(x) FROM r WHERE 'd3' = name"} {
		expect(t, s, sql, "99")
		if profile := analyze(t, s, sql); !regexp.MustCompile(`segments.pruned\W+3\b`).MatchString(profile) {
			t.Error(profile)
		}
	}
	for d := range 8 {
		expect(t, s, fmt.Sprintf("SELECT count(*) FROM r WHERE device = %d AND name = 'd%[1]d' AND x = %[1]d", d), "1")
	}
}

func TestAContinuousQueryKeepsAnOddSearchPath(t *testing.T) {
	s := newPool(t, 0, coordinator.Config{}).session(`CREATE SCHEMA "A, ""b"`, `SET search_path = "A, ""b"`,
		"CREATE TABLE source AS SELECT timestamptz '2024-01-01' AS t", "CREATE TABLE target (t timestamptz)",
		"CALL create_continuous_query('q', 'INSERT INTO target TABLE source', '1 day')")
	expect(t, s, "CALL run_continuous_query('q', '2024-01-01', '2024-01-02')", "1")
}

func TestAContinuousQueryKeepsItsTimeColumns(t *testing.T) {
	const run = "CALL run_continuous_query('q', '2024-01-01', '2024-01-02')"
	s := newPool(t, 0, coordinator.Config{}).session(
		"CREATE TABLE source AS SELECT timestamptz '2024-01-01' AS at, timestamptz '2000-01-01' AS made, 1 AS n", "CREATE TABLE spare AS TABLE source",
		"CREATE TABLE kinds AS SELECT 1 AS n", "CREATE VIEW below AS SELECT n FROM source", "CREATE VIEW above AS TABLE below",
		"CREATE TABLE target (at timestamptz, n integer)", "CREATE TABLE own (at timestamptz)",
		"CALL create_continuous_query('q', $$INSERT INTO target SELECT '2024-01-01', n FROM above JOIN kinds USING (n)$$, '1000 days')",
		"CALL create_continuous_query('unfiltered', 'INSERT INTO own SELECT $1 FROM above', '1000 days')")
	for _, change := range []string{"target DROP at", "target RENAME at TO t", "source DROP at"} {
		expect(t, s, "ALTER TABLE "+change, "error 2BP01")
	}
	// No text names the source's, and a table that gains one is still read whole.
	expectAll(t, s, "ALTER TABLE source RENAME at TO t", "", "ALTER TABLE kinds ADD since timestamptz", "", run, "1")
	// The need follows the view.
	expectAll(t, s, "ALTER TABLE kinds DROP since", "", "CREATE OR REPLACE VIEW below AS SELECT n FROM spare", "", "DROP TABLE source", "", run, "1",
		"ALTER TABLE spare DROP made", "", "ALTER TABLE spare DROP at", "error 2BP01", "ALTER TABLE spare DROP at CASCADE", "",
		"SELECT name FROM system.continuous_queries", "unfiltered", "TABLE above", "1")
}
