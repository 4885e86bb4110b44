package incremental_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/viewtest"
	"github.com/querndb/quern/planner/incremental"
)

// threeTables has the empty tables t, u and w.
func threeTables(t *testing.T) *world {
	w := newWorld(t)
	for _, name := range []string{"t", "u", "w"} {
		w.create(name, "SELECT 1 AS k, 1 AS v, '' AS s, 1::float8 AS f")
	}
	return w
}

func unsigned(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "-0|", "0|"), "\n")
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestRandomViewsEqualRecomputation(t *testing.T) {
	seeds := uint64(60)
	if os.Getenv("QUERN_SOAK") != "" {
		seeds = 1000
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, w, tables := rand.New(rand.NewPCG(seed, 1)), threeTables(t), []string{"t", "u", "w"}
			var literals []string
			for range 24 {
				literals = append(literals, viewtest.Row(r))
			}
			pool := w.query("VALUES " + strings.Join(literals, ", "))
			change := func(inserts, deletes int) {
				for _, table := range tables {
					for range r.IntN(2) * r.IntN(inserts+1) {
						w.insert(table, pool[r.IntN(len(pool))])
					}
					for n := r.IntN(2) * r.IntN(deletes+1); n > 0 && w.size(table) > 0; n-- {
						w.remove(table, r.IntN(w.size(table)))
					}
				}
			}
			change(12, 0)
			v := w.build(viewtest.Query(r, 1+int(seed%3), tables...))
			if v.Reason != "" {
				t.Fatalf("%s\nis not incremental: %s", v.sql, v.Reason)
			}
			for epoch := range 10 {
				if got, want := unsigned(v.contents()), unsigned(v.recomputed()); got != want {
					t.Fatalf("%s\nafter %d epochs holds\n%s\nwant\n%s", v.sql, epoch, got, want)
				}
				change(10-epoch, 2+epoch)
				if err := v.advance(); err != nil {
					t.Fatalf("%s\n%v", v.sql, err)
				}
			}
			for _, table := range tables {
				for w.size(table) > 0 {
					w.remove(table, 0)
				}
			}
			fresh := w.plan(v.sql)
			must(0, v.advance())
			for i, table := range w.build(v.sql).tables {
				if left, want := len(w.rows[v.tables[i].Native.ID]), len(w.rows[table.Native.ID]); left != want || fresh.Format != v.Format {
					t.Errorf("%s\nhas %d rows left in table %d, want %d", v.sql, left, i, want)
				}
			}
		})
	}
}

// Each step adds rows to t(a, b), and with a minus takes away the row at a place.
func TestViewsFollowHardChangesExactly(t *testing.T) {
	for _, c := range []struct {
		sql   string
		steps []string
	}{
		{"SELECT a FROM t", []string{"('-0'::float8, 1), (0, 2), (0, 3), ('NaN', 4), ('NaN', 5), (NULL, 6)", "-2", "-0 -1", "-0 -1"}},
		{"SELECT a FROM t", []string{"('1 mon'::interval, 1), ('30 days', 2), ('720 hours', 3)", "-1", "-1"}},
		{"SELECT a, b FROM t", []string{`('{"x": 1}'::json, ARRAY[0::float8]), ('{"x":1}', ARRAY[0::float8]), ('{"x":1}', ARRAY['-0'::float8])`, "-1", "-1"}},
		{"SELECT a, count(*) FROM t GROUP BY a", []string{"('30 days'::interval, 1)", "-0 ('1 mon'::interval, 2)"}},
		{"SELECT sum(a), avg(a) FROM t", []string{"(0.1::float8, 1), (1e300, 2)", "('Infinity'::float8, 3), ('NaN', 4)", "-3", "-1 -1", "-0"}},
		{"SELECT sum(a), avg(a), sum(b), avg(b) FROM t", []string{"('1 mon 1 sec'::interval, 1.25::real), ('1 day', 2), ('1 day', 2)", "-1", "-0 -0"}},
		{"SELECT sum(a), avg(a), avg(b), bool_and(b > 1) FROM t", []string{"(1.10::numeric(30,2), 9223372036854775807), (2, 1), (2, 1)", "-1", "-1"}},
		{"SELECT 6 / a FROM t", []string{"(1, 1)", "(0, 0) -1"}},
		{"SELECT x.b / y.b FROM t x JOIN t y ON x.a = y.a + 1", []string{"(1, 0)", "-0 (2, 5)"}},
		{"SELECT 1 / coalesce(y.b, 0) FROM t x LEFT JOIN t y ON y.a = 1", []string{"(1, 1)", "-0", "(1, 2)", "-0 (1, 1)"}},
		{"SELECT 1 / count(*) FROM t GROUP BY a", []string{"(1, 1)", "-0"}},
		{"SELECT x.a FROM t x, generate_series(1, 5000)", []string{"(1, 1)", "(1, 2)", "-0"}},
		{"SELECT a, b, rank() OVER w, row_number() OVER w FROM t WINDOW w AS (PARTITION BY a ORDER BY b)", []string{"(1, 2), (1, 2), (2, 2), (NULL, 1)", "(1, 1), (NULL, 0)", "-0", "-0 -0"}},
		{"SELECT x.a, l.b FROM t x, LATERAL (SELECT b FROM t WHERE a = x.a ORDER BY b LIMIT 2) l", []string{"(1, 3), (1, 4), (1, 5), (2, 2)", "(1, 1)", "-0 -0"}},
		{"SELECT a, e FROM t, unnest(b) e", []string{"(1, ARRAY[1, 1, 2])", "(2, ARRAY[3])", "-0"}},
		{"WITH c AS (SELECT a, sum(b) s FROM t GROUP BY a) SELECT a FROM c WHERE s = (SELECT max(s) FROM c)", []string{"(1, 1), (2, 2)", "(1, 1)", "-1"}},
	} {
		t.Run(c.sql, func(t *testing.T) {
			w := newWorld(t)
			w.create("t", "SELECT * FROM (VALUES "+c.steps[0]+") t(a, b)")
			v := w.build(c.sql)
			for _, step := range c.steps {
				for rest := step; rest != ""; rest = strings.TrimSpace(rest) {
					if end := strings.LastIndex(rest, ")") + 1; rest[0] == '(' {
						w.insert("t", w.query("VALUES "+rest[:end])...)
						rest = rest[end:]
					} else {
						w.remove("t", int(rest[1]-'0'))
						rest = rest[2:]
					}
				}
				if err := v.advance(); err != nil {
					t.Fatalf("at %s: %v", step, err)
				}
				if got, want := v.contents(), v.recomputed(); got != want {
					t.Fatalf("after %s it holds\n%s\nwant\n%s", step, got, want)
				}
			}
		})
	}
}

func TestATopFindsNewLeadersWhenItsOwnRunOut(t *testing.T) {
	r, w := rand.New(rand.NewPCG(7, 7)), newWorld(t)
	w.create("t", "SELECT 1 AS a")
	w.insert("t", w.query("SELECT n / 2 FROM generate_series(1, 600) g(n) ORDER BY 1")...)
	v := w.build("SELECT a FROM t ORDER BY a LIMIT 3 OFFSET 2")
	for w.size("t") > 0 {
		for range min(1+r.IntN(60), w.size("t")) {
			w.remove("t", 0)
		}
		if w.size("t") > 100 {
			w.insert("t", w.query("SELECT 250")...)
		}
		if must(0, v.advance()); v.contents() != v.recomputed() {
			t.Fatalf("with %d rows left it holds\n%s\nwant\n%s", w.size("t"), v.contents(), v.recomputed())
		}
	}
}

func TestOtherQueriesAreRefreshedInFull(t *testing.T) {
	w := threeTables(t)
	w.insert("t", w.query("VALUES (1, 2, 'a', 1::float8), (1, 3, 'b', 2)")...)
	for sql, reason := range map[string]string{
		"SELECT rank() OVER (ORDER BY v) FROM t":                                     "window function rank()",
		"SELECT string_agg(s, ',' ORDER BY s) FROM t":                                "aggregate string_agg()",
		"SELECT k, count(*) FROM t GROUP BY ROLLUP (k)":                              "ROLLUP",
		"SELECT (SELECT v FROM u) FROM t":                                            "scalar subquery",
		"SELECT v FROM t ORDER BY v OFFSET 1":                                        "OFFSET without LIMIT",
		"WITH RECURSIVE r(n) AS (SELECT v FROM t UNION SELECT n / 2 FROM r) TABLE r": "WITH RECURSIVE",
	} {
		if v := w.build(sql); !strings.Contains(v.Reason, reason) || len(v.Tables) != 1 || v.contents() != v.recomputed() {
			t.Errorf("%s: the reason is %q, and it holds\n%s", sql, v.Reason, v.contents())
		}
	}
}

func TestWhatIsNotDeterministicIsRefusedByName(t *testing.T) {
	w := threeTables(t)
	for sql, name := range map[string]string{
		"SELECT abs(random()) FROM t":                                    "random()",
		"SELECT k FROM t WHERE k IN (SELECT extract(year FROM now()))":   "now()",
		"SELECT current_date":                                            "current_date()",
		"SELECT age(timestamp '2000-01-01'), rank() OVER () FROM t":      "age()",
		"WITH c AS (SELECT gen_random_uuid()) SELECT count(*) FROM c, t": "gen_random_uuid()",
	} {
		_, err := incremental.Plan(w.bind(sql).Plan, expr.Env{})
		if sqlerr.CodeOf(err) != sqlerr.FeatureNotSupported || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", sql, err)
		}
	}
}

const threeWay = "SELECT w.s, sum(t.f), min(u.v) FROM t, w, u WHERE t.k = u.k AND t.s = u.s AND u.v = w.v GROUP BY 1"

func TestAnEpochReadsStateOnlyThroughFilters(t *testing.T) {
	w := threeTables(t)
	v := w.build(threeWay)
	if v.plan() != nil {
		t.Error("there is an epoch though nothing changed")
	}
	w.insert("w", w.query("VALUES (1, 2, 'a', 1::float8)")...)
	q, feeds, lookups := v.plan(), 0, 0
	visit := func(n *plan.Node) {
		switch scan, _ := n.Op.(*plan.Scan); {
		case scan == nil:
		case scan.Table.Native.Changes:
			feeds++
		case len(scan.RuntimeFilters) == 0 || scan.Table.Fields[scan.Fields[0]].Name != "$key" || scan.RuntimeFilters[0].Column != scan.Read[0].ID:
			t.Errorf("table %d is read in full", scan.Table.Native.ID)
		default:
			lookups++
		}
	}
	q.Root.Walk(visit)
	for _, spool := range q.Spools {
		spool.Root.Walk(visit)
	}
	// The other side of w's join, w's own side, the groups, their values twice, and the view.
	if feeds != 1 || lookups != 6 {
		t.Errorf("%d feeds and %d lookups", feeds, lookups)
	}
}

// A change to one of these has every such view built again when its server is upgraded.
// If the tables hold something else under the same format, raise formatVersion.
func TestFormatsAreFixed(t *testing.T) {
	w := threeTables(t)
	for sql, want := range map[string]string{
		threeWay: "1:ba6f61edd6c0e14e3c67c2f4",
		"SELECT t.k, u.s FROM t FULL JOIN u ON t.k = u.k AND t.v < u.v":                      "1:b9a5bbbd884e89dc840bb087",
		"SELECT count(DISTINCT s) FROM t WHERE v NOT IN (SELECT v FROM u WHERE s LIKE 'a%')": "1:49b5b92929182338f3edd692",
		"SELECT k FROM (TABLE t UNION ALL TABLE u) x ORDER BY f DESC LIMIT 5":                "1:eed63c65adf1b362ff4d0fb9",
	} {
		for _, rows := range []float64{1, 1e9} {
			w.tables["t"].Rows = rows
			if got := w.plan(sql).Format; got != want {
				t.Errorf("%s: got %s, want %s", sql, got, want)
			}
		}
	}
	const keys = "SELECT lookup_key(7), lookup_key(NULL::date), lookup_key('a'::text, NULL::integer), lookup_key('-0'::float8), lookup_key(interval '1 mon')"
	var got []int64
	for _, key := range w.query(keys)[0] {
		got = append(got, key.Int())
	}
	if want := []int64{7, -1 << 31, 3884769474248372747, 8655200175747125650, 2582292214122249926}; !slices.Equal(got, want) {
		t.Errorf("the keys are %v, want %v", got, want)
	}
}
