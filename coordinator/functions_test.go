package coordinator_test

import (
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/wasm/wasmtest"
)

func TestUsersFunctions(t *testing.T) {
	module := wasmtest.Build(t, wasmtest.Awkward)
	for name, workers := range map[string]int{"embedded": 0, "pool": 3} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, workers, coordinator.Config{})
			s := p.session()
			create := func(signature, entry string) string {
				return fmt.Sprintf("CREATE FUNCTION %s LANGUAGE wasm AS '%s', '%s'", signature, module, entry)
			}
			for signature, entry := range map[string]string{
				"negate(boolean) RETURNS boolean": "negate", "tomorrow(date) RETURNS date": "next", "next(smallint) RETURNS smallint": "next",
				"plus(bigint, bigint) RETURNS bigint IMMUTABLE STRICT": "add", "half(real) RETURNS real": "half", "same(text) RETURNS text": "same",
				"span(interval) RETURNS interval": "same", "twice(bytea) RETURNS bytea": "twice", "as_text(bytea) RETURNS text": "as_text",
				"missing(bigint) RETURNS boolean": "is_null", "unknown(bigint) RETURNS boolean STRICT": "is_null", "calls(bigint) RETURNS bigint": "calls",
				"mean(bigint) RETURNS bigint": "mean", "longest(text) RETURNS text": "longest", "divide(bigint) RETURNS bigint": "divide",
				"spin(bigint) RETURNS bigint SET time_limit = '300ms'": "spin", "fibonacci(bigint) RETURNS bigint SET time_limit = '300ms'": "fibonacci",
				"grow(bigint) RETURNS bigint SET memory_limit = '32MiB'": "grow", "quit(bigint) RETURNS bigint": "exit", "short(bigint) RETURNS bigint": "short",
				"read_file(text) RETURNS boolean": "read_file", "environment(bigint) RETURNS bigint": "environment", "refuse(bigint) RETURNS bigint": "refuse",
			} {
				expect(t, s, create(signature, entry), "")
			}
			const rows = " FROM generate_series(1, 30000) g(n)"
			for _, c := range [][2]string{
				{`SELECT negate(true), tomorrow('2024-02-28'), next(7::smallint), half(3), span('1 mon 2 days'), twice('\x01ff'), same(NULL)`, `f|2024-02-29|8|1.5|1 mon 2 days|\x01ff01ff|NULL`},
				{"SELECT missing(NULL), missing(0), unknown(NULL), public.plus(1, 2)", "t|f|NULL|3"},
				{"SELECT sum(plus(n, nullif(n % 3, 0))), count(*) FILTER (WHERE same('é' || repeat('x', n::int % 30)) = 'é')" + rows, "300030000|1000"},
				{"SELECT count(CASE WHEN n % 2 = 1 THEN divide(n % 2) END)" + rows, "15000"},
				{"SELECT sum(m), max(l) FROM (SELECT mean(n) m, longest(repeat('a', n::int % 20)) l" + rows + " GROUP BY n % 5000) t", "75002500|aaaaaaaaaaaaaaaaaaa"},
				{"SELECT mean(n) FILTER (WHERE n < 0), mean(DISTINCT n / 10000), longest('')" + rows, "NULL|1|"},
				{"SELECT sum(m) FROM (SELECT mean(n) OVER (ORDER BY n ROWS 2 PRECEDING) m FROM generate_series(1, 100) g(n)) t", "4951"},
				{"SELECT calls(0)", "1"}, {"SELECT calls(0)", "1"}, // no query sees another's instance
				{fmt.Sprintf("SELECT read_file('%s'), environment(0)", module), "f|0"},

				{"SELECT next(32767::smallint)", "error 22003"}, {`SELECT as_text('\xff')`, "error 22021"}, {"SELECT plus(1)", "error 42883"},
				{"SELECT plus(1, true)", "error 42883"}, {"SELECT plus(DISTINCT 1, 2)", "error 42809"}, {"SELECT divide(0)", "error 38000"},
				{"SELECT refuse(0)", "error 38000"}, {"SELECT quit(0)", "error 38000"}, {"SELECT short(0)", "error 39000"}, {"SELECT grow(1)", "error 53400"},
				{"SELECT sum(spin(n))" + rows, "error 57014"}, {"SELECT fibonacci(90)", "error 57014"}, {"SELECT fibonacci(10)", "55"},

				{create("wrong(integer) RETURNS bigint", "divide"), "error 42P13"}, {create("wrong(bigint) RETURNS bigint", "absent"), "error 42883"},
				{create("abs(bigint) RETURNS bigint", "divide"), "error 42710"}, {create("divide(bigint) RETURNS bigint", "divide"), "error 42723"},
				{create("wrong(bigint) RETURNS bigint SET memory_limit = '1KiB'", "divide"), "error 42P13"},
				{`CREATE FUNCTION wrong(int) RETURNS int LANGUAGE wasm AS '\x00'`, "error 42P13"},
				{"CREATE FUNCTION wrong(int) RETURNS int LANGUAGE sql AS 'SELECT 1'", "error 0A000"},

				{"CREATE VIEW v AS SELECT divide(5) AS x", ""}, {"TABLE v", "20"}, {"DROP FUNCTION divide(bigint)", "error 2BP01"},
				{strings.Replace(create("divide(bigint) RETURNS bigint", "fibonacci"), "CREATE", "CREATE OR REPLACE", 1), ""}, {"TABLE v", "5"},
				{"DROP FUNCTION divide CASCADE", ""}, {"SELECT divide(1)", "error 42883"}, {"DROP FUNCTION IF EXISTS divide", ""},
				{"SELECT kind, parameters, time_limit FROM system.functions WHERE name = 'spin'", "scalar|bigint|300ms"},
			} {
				expect(t, s, c[0], c[1])
			}
			if plan := analyze(t, s, "SELECT mean(plus(n, 1))"+rows); !strings.Contains(plan, "public.mean(") || strings.Contains(plan, "module") {
				t.Error(plan)
			}
			expect(t, p.session("SET debug.force_spill = on"), "SELECT sum(m) FROM (SELECT mean(n) m"+rows+" GROUP BY n % 5000) t", "75002500")
			for _, w := range p.workers {
				if err := w.DropFunction(t.Context(), "public.divide"); err == nil {
					t.Error("a worker kept a function that was dropped")
				}
				must(0, w.DropFunction(t.Context(), "public.plus"))
			}
			expect(t, s, "SELECT sum(plus(n, 0))"+rows, "450015000")
			p.checkIdle()
		})
	}
}

func TestFunctionsNeedGrantsAndOutliveTheProcess(t *testing.T) {
	module, config := wasmtest.Build(t, wasmtest.Awkward), coordinator.Config{DataDir: t.TempDir()}
	t.Run("before", func(t *testing.T) {
		p := newPool(t, 0, config)
		admin := p.session("CREATE USER ann PASSWORD 'secret'", "CREATE USER bob PASSWORD 'secret'")
		ann, bob := p.sessionOf("ann"), p.sessionOf("bob")
		inline := `CREATE FUNCTION divide(bigint) RETURNS bigint LANGUAGE wasm AS '\x` + hex.EncodeToString(must(os.ReadFile(module))) + "'"
		expect(t, ann, inline, "error 42501")
		expect(t, admin, "GRANT CREATE ON SCHEMA public TO ann", "")
		expect(t, ann, "CREATE FUNCTION divide(bigint) RETURNS bigint LANGUAGE wasm AS '"+module+"'", "error 42501")
		expect(t, ann, inline+" SET time_limit = '1 min'", "error 42501")
		expect(t, ann, inline, "")
		expect(t, bob, "SELECT divide(4)", "25")
		expect(t, bob, "DROP FUNCTION divide", "error 42501")
		expect(t, ann, "REVOKE EXECUTE ON FUNCTION divide FROM PUBLIC", "")
		expect(t, bob, "SELECT divide(4)", "error 42501")
		expect(t, bob, "SELECT count(*) FROM system.functions", "0")
		expect(t, ann, "GRANT EXECUTE ON FUNCTION divide(bigint) TO bob", "")
	})
	must(0, os.Remove(module))
	expect(t, newPool(t, 2, config).sessionOf("bob"), "SELECT divide(4)", "25")
}

// BenchmarkFunction takes turns between a function of the example and the expression that it computes.
func BenchmarkFunction(b *testing.B) {
	dir := b.TempDir()
	s := newPool(b, 0, coordinator.Config{Tables: dir}).session(
		fmt.Sprintf("COPY (SELECT sin(n) * 40 AS c FROM generate_series(1, 10000000) g(n)) TO '%s/t.parquet'", dir),
		fmt.Sprintf("CREATE FUNCTION fahrenheit(float8) RETURNS float8 LANGUAGE wasm IMMUTABLE STRICT AS '%s'", wasmtest.Build(b, "github.com/querndb/quern/examples/functions")))
	var took [2]time.Duration
	for b.Loop() {
		for i, e := range []string{"fahrenheit(c)", "c * 1.8 + 32"} {
			start := time.Now()
			must(query(b.Context(), s, "SELECT max("+e+") FROM t"))
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(took[1].Seconds()*1000/float64(b.N), "built-in-ms")
	b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "wasm/built-in")
}

func (p *pool) sessionOf(role string) *coordinator.Session {
	s := p.NewSessionAs(must(p.Gate().Password(access.Login{User: role}, "secret")))
	p.t.Cleanup(s.Close)
	return s
}
