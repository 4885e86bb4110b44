package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/querndb/quern/bench/internal/answer"
	"github.com/querndb/quern/bench/internal/suite"
)

func TestSeriesSuite(t *testing.T) { testSuite(t, "series-0.02") }

// TestRandomSeries compares windows, fills and as-of joins with what DuckDB makes of
// their definitions.
func TestRandomSeries(t *testing.T) {
	seeds, rounds := uint64(1), 12
	if os.Getenv("QUERN_SOAK") != "" {
		seeds, rounds = 10, 40
	}
	for seed := range seeds {
		db, dir := openDuckDB(t), t.TempDir()
		if err := suite.WriteSeries(t.Context(), db, dir, 2000, seed); err != nil {
			t.Fatal(err)
		}
		var queries []suite.Query
		random := seriesQueries{rand.New(rand.NewPCG(seed, 0))}
		for range rounds {
			for _, generate := range []func() (string, string){random.buckets, random.grid, random.fills, random.asOf} {
				ours, theirs := generate()
				result, err := db.Query(t.Context(), theirs)
				if err != nil {
					t.Fatalf("%v\n%s", err, theirs)
				}
				queries = append(queries, suite.Query{SQL: ours, Answer: answer.Unordered(result.Kinds, result.Rows)})
			}
		}
		for deployment, flags := range deployments {
			session := quern(t, dir, flags).Open()
			for _, q := range queries {
				if _, err := session.Check(t.Context(), q.SQL, q.Answer); err != nil {
					t.Errorf("seed %d, %s: %v\n%s", seed, deployment, err, q.SQL)
				}
			}
			session.Close()
		}
	}
}

// seriesQueries makes pairs of queries, for Quern and for DuckDB.
type seriesQueries struct{ *rand.Rand }

func (r seriesQueries) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r seriesQueries) zone() string {
	return r.pick("UTC", "Europe/Berlin", "Europe/London", "Asia/Kathmandu", "America/New_York")
}

func (r seriesQueries) buckets() (ours, theirs string) {
	width := r.pick("7 minutes", "1 hour", "5 hours", "1 day", "2 days", "1 week", "1 month", "3 months")
	ours = fmt.Sprintf(`SELECT device, time_bucket(INTERVAL '%s', time, '%s') AS w, count(value), avg(value), first(value), last(value)
		FROM readings GROUP BY device, w`, width, r.zone())
	return ours, strings.NewReplacer("first(value)", "arg_min(value, time)", "last(value)", "arg_max(value, time)").Replace(ours)
}

func (r seriesQueries) grid() (ours, theirs string) {
	zone, unit := r.zone(), r.pick("hours", "hours", "days")
	width, step := 1+r.IntN(4), 1+r.IntN(4)
	start := fmt.Sprintf("TIMESTAMPTZ '2024-03-%d %d:%d:00+00'", 24+r.IntN(6), 6+r.IntN(12), 10+r.IntN(50))
	finish := fmt.Sprintf("TIMESTAMPTZ '2024-04-0%d %d:00:00+00'", 1+r.IntN(8), r.IntN(24))
	ours = fmt.Sprintf(`SELECT device, time_grid('%d %s', time, %s, %s, step => '%d %[2]s', zone => '%[6]s') AS w,
		count(value), avg(value), locf(avg(value)), interpolate(avg(value)), coalesce(max(value), -1) FROM readings GROUP BY device, w`,
		width, unit, start, finish, step, zone)
	at := func(n string) string {
		if unit == "hours" {
			return fmt.Sprintf("%s + to_hours(%s)", start, n)
		}
		return fmt.Sprintf("timezone('%s', timezone('%[1]s', %s) + to_days((%s)::int))", zone, start, n)
	}
	theirs = fmt.Sprintf(`WITH windows AS (SELECT %s AS w, least(%s, %s) AS until FROM range(400) r(k) WHERE w < %[3]s),
		g AS (SELECT d.device, w, w AS time, count(value) AS n, avg(value) AS x, max(value) AS most
			FROM (SELECT DISTINCT device FROM readings) d CROSS JOIN windows
			LEFT JOIN readings r ON r.device = d.device AND r.time >= w AND r.time < until GROUP BY ALL)
		SELECT device, w, n, x, %s, %s, coalesce(most, -1) FROM g %s`,
		at(fmt.Sprint("k * ", step)), at(fmt.Sprintf("k * %d + %d", step, width)), finish, carried, line, neighbours)
	return ours, theirs
}

// DuckDB's spellings of locf(x) and interpolate(x), and the windows that they need.
const (
	carried = "last_value(x IGNORE NULLS) OVER earlier"
	line    = `coalesce(x, last_value(x IGNORE NULLS) OVER earlier + (first_value(x IGNORE NULLS) OVER later - last_value(x IGNORE NULLS) OVER earlier) *
		(epoch(time) - max(epoch(time)) FILTER (x IS NOT NULL) OVER earlier) /
		(min(epoch(time)) FILTER (x IS NOT NULL) OVER later - max(epoch(time)) FILTER (x IS NOT NULL) OVER earlier))`
	neighbours = `WINDOW earlier AS (PARTITION BY device ORDER BY time ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW),
		earlier_only AS (PARTITION BY device ORDER BY time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
		later AS (PARTITION BY device ORDER BY time ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)`
)

func (r seriesQueries) fills() (ours, theirs string) {
	low := 15 + r.IntN(12)
	rows := fmt.Sprintf("(SELECT device, time, CASE WHEN value > %d THEN value END AS x FROM readings WHERE time < '2024-03-%d') s", low, 27+r.IntN(4))
	ours = fmt.Sprintf(`SELECT device, time, locf(x) OVER w, interpolate(x) OVER w, difference(x) OVER w, 3600 * rate(x) OVER w
		FROM %s WINDOW w AS (PARTITION BY device ORDER BY time)`, rows)
	theirs = fmt.Sprintf(`SELECT device, time, %s, %s, x - last_value(x IGNORE NULLS) OVER earlier_only AS d,
		3600e6 * (x - last_value(x IGNORE NULLS) OVER earlier_only) / (epoch_us(time) - max(epoch_us(time)) FILTER (x IS NOT NULL) OVER earlier_only)
		FROM %s %s`, carried, line, rows, neighbours)
	return ours, theirs
}

func (r seriesQueries) asOf() (ours, theirs string) {
	operator, kind, key := r.pick("<", "<=", ">", ">="), r.pick("LEFT", "INNER"), r.pick("r.device = e.device AND", "")
	order := map[byte]string{'<': "DESC", '>': "ASC"}[operator[0]]
	// Times are rounded so that many are equal between the sides, and none within a series.
	unit := r.pick("minute", "hour", "day")
	sides := fmt.Sprintf(`WITH e AS (SELECT id, device, CASE WHEN id %% 17 > 0 THEN date_trunc('%s', time) END AS time FROM events),
		r AS (SELECT %s AS device, date_trunc('%[1]s', time) AS time, max(value) AS value FROM readings WHERE value > %[3]d GROUP BY 1, 2)`,
		unit, map[bool]string{true: "min(device)", false: "device"}[key == ""], 15+r.IntN(10))
	if key == "" {
		sides = strings.Replace(sides, "GROUP BY 1, 2", "GROUP BY 2", 1)
	}
	ours = fmt.Sprintf(`%s SELECT id, p.time, p.value FROM e %s JOIN LATERAL
		(SELECT time, value FROM r WHERE %s r.time %s e.time ORDER BY r.time %s LIMIT 1) p ON true`, sides, kind, key, operator, order)
	return ours, fmt.Sprintf("%s SELECT id, r.time, r.value FROM e ASOF %s JOIN r ON %s r.time %s e.time", sides, kind, key, operator)
}
