package coordinator_test

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/wasm"
	"github.com/querndb/quern/internal/wasm/wasmtest"
)

// triggerModule is the path of wasmtest.Awkward.
type triggerModule string

func (m triggerModule) function(name, entry, options string) string {
	return fmt.Sprintf("CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE wasm %s AS '%s', '%s'", name, options, m, entry)
}

func trigger(name, timing, table, call string) string {
	return fmt.Sprintf("CREATE TRIGGER %s %s INSERT ON %s FOR EACH ROW EXECUTE FUNCTION %s", name, timing, table, call)
}

// expectAll takes statements, each followed by its outcome.
func expectAll(t *testing.T, on executor, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		expect(t, on, pair[0], pair[1])
	}
}

func TestTriggers(t *testing.T) {
	m := triggerModule(wasmtest.Build(t, wasmtest.Awkward))
	defer runtime.KeepAlive(must(wasm.Compile(t.Context(), must(os.ReadFile(string(m)))))) // so that it is compiled once
	embedded := newPool(t, 0, coordinator.Config{DataDir: t.TempDir()})
	s := embedded.session(m.function("tidy", "tidy", ""))
	t.Run("effects", func(t *testing.T) { m.testEffects(t, s) })
	t.Run("failures", func(t *testing.T) { m.testFailures(t, s) })
	t.Run("definitions", func(t *testing.T) { m.testDefinitions(t, s) })
	t.Run("grants", func(t *testing.T) { m.testGrants(t, embedded, s) })
	t.Run("times", func(t *testing.T) { m.testTimes(t, s) })
	t.Run("restart", m.testRestart)
	t.Run("cluster", func(t *testing.T) {
		p := newPool(t, 3, coordinator.Config{DataDir: t.TempDir()})
		s := p.session(m.function("tidy", "tidy", ""))
		m.testEffects(t, s)
		m.testTimes(t, s)
		m.testHomes(t, p, s)
	})
}

func (m triggerModule) testEffects(t *testing.T, s *coordinator.Session) {
	file := t.TempDir() + "/rows.csv"
	expectAll(t, s,
		"CREATE TABLE t (note varchar(6) NOT NULL, n bigint) WITH (sort_key = 'n')", "",
		"CREATE TABLE log (n bigint NOT NULL, origin text DEFAULT 'echo')", "", "CREATE TABLE log2 (n bigint)", "",
		m.function("echo", "echo", ""), "",
		trigger("a", "AFTER", "t", "echo(n, log)"), "", trigger("b", "BEFORE", "t", "tidy(n, note)"), "",

		"INSERT INTO t SELECT * FROM (VALUES ('ab', 1), (NULL, 2), ('sixsix', 10)) v", "",
		"SELECT * FROM t ORDER BY n", "abab|1\n-|2", "SELECT * FROM log ORDER BY n", "1|echo\n2|echo\n2|echo",
		"INSERT INTO t VALUES ('a', 20)", "", "UPDATE t SET note = 'u'", "",

		// Nothing is left of a statement that fails, in either table.
		"INSERT INTO t VALUES ('a', 3), ('a', -1)", "error P0001", "INSERT INTO t VALUES ('four', 3)", "error 22001",
		"INSERT INTO t VALUES ('a', 3), ('a', 99)", "error 23502",
		"BEGIN", "", "INSERT INTO t VALUES ('a', 3)", "", "ROLLBACK", "",
		"SELECT count(*), max(note), (SELECT count(*) FROM log) FROM t", "2|u|3",

		trigger("chain", "BEFORE", "log", "echo(n, 'public.log2')"), "", "TRUNCATE t, log", "",
		fmt.Sprintf("COPY (SELECT 'x', n FROM generate_series(100, 20099) g(n)) TO '%s' (FORMAT csv, HEADER false)", file), "",
		fmt.Sprintf("COPY t FROM '%s' (FORMAT csv)", file), "",
		"SELECT count(*), min(note), (SELECT count(*) FROM log), (SELECT count(*) FROM log2) FROM t", "18000|xx|90000|570000",

		"ALTER TABLE t DISABLE TRIGGER ALL", "", "INSERT INTO t VALUES ('a', -7)", "", "ALTER TABLE t ENABLE TRIGGER b", "",
		"INSERT INTO t VALUES ('a', -7)", "error P0001", "ALTER TABLE t ENABLE TRIGGER a", "",
	)
	if tag := must(s.Execute(t.Context(), "INSERT INTO t SELECT 'y', n FROM generate_series(1, 20) g(n)", new(textRows))); tag != "INSERT 0 18" {
		t.Errorf("the tag is %q", tag)
	}
	if plan := analyze(t, s, "INSERT INTO t VALUES ('a', 1)"); !strings.Contains(plan, "trigger: public.t.a, which emits into log") {
		t.Error(plan)
	}
	expect(t, s, "DROP TABLE t, log, log2", "")
}

// testTimes checks that the bounds on a time hold for the rows that are stored.
func (m triggerModule) testTimes(t *testing.T, s *coordinator.Session) {
	const window = "CALL run_continuous_query('q', '2100-01-01', '2100-01-02', $$INSERT INTO timed SELECT $1, %d$$)"
	expectAll(t, s,
		"CREATE TABLE timed (at timestamptz, hours bigint)", "", "CREATE TABLE original (at timestamptz)", "", m.function("shift", "shift", ""), "",
		trigger("shift", "BEFORE", "timed", "shift(at, hours, original)"), "", "CALL set_retention('timed', '1 day')", "",
		"INSERT INTO timed VALUES (now(), -48)", "error 23514",
		"INSERT INTO timed VALUES (now() - interval '48 hours', 48)", "",
		"CALL set_retention('original', '1 day')", "",
		"INSERT INTO timed VALUES (now() - interval '48 hours', 48)", "error 23514",
		fmt.Sprintf(window, 24), "error 23514", fmt.Sprintf(window, 23), "1",
		"SELECT count(*) FROM timed", "2", "DROP TABLE timed, original", "")
}

func (m triggerModule) testFailures(t *testing.T, s *coordinator.Session) {
	const limits = "SET time_limit = '200ms' SET memory_limit = '32MiB' "
	expectAll(t, s, "CREATE TABLE f (n bigint)", "", m.function("bad", "misbehave", limits), "", trigger("bad", "BEFORE", "f", "bad(n)"), "")
	for _, stateful := range []string{"off", "on"} {
		for _, optimistic := range []bool{false, true} {
			expect(t, s, m.function("bad", "misbehave", fmt.Sprintf("%s SET stateful = %s SET optimistic = %t", limits, stateful, optimistic)), "")
			for n, want := range []string{"", "error 38000", "error 38000", "error 57014", "error 53400", "error 39000", "error P0001"} {
				if optimistic && want != "error P0001" {
					want = ""
				}
				expect(t, s, fmt.Sprintf("INSERT INTO f VALUES (%d)", n), want)
			}
			want := map[bool]string{false: "{100}", true: "{1,2,3,4,5,100}"}[optimistic]
			expectAll(t, s, "SELECT array_agg(n ORDER BY n) FROM f", want, "TRUNCATE f", "")
		}
	}
	expectAll(t, s, m.function("bad", "misbehave", ""), "", "DROP TRIGGER bad ON f", "", trigger("bad", "AFTER", "f", "bad(n)"), "",
		"INSERT INTO f VALUES (0)", "error 39000", "DROP TABLE f", "")
}

func (m triggerModule) testDefinitions(t *testing.T, s *coordinator.Session) {
	expectAll(t, s,
		"CREATE TABLE d (n bigint, note text, small int)", "", `CREATE TABLE "E.e" (n bigint, more text)`, "", "CREATE VIEW dv AS SELECT 1", "",
		m.function("wrong", "add", ""), "error 42P13", m.function("echo", "tidy", ""), "error 42P13", m.function("wrong", "tidy", "SET stateful = 7"), "error 22023",
		fmt.Sprintf("CREATE FUNCTION wrong(bigint) RETURNS bigint LANGUAGE wasm AS '%s', 'echo'", m), "error 42P13", "SELECT tidy()", "error 0A000",
		trigger("x", "BEFORE", "d", "absent(n)"), "error 42883", trigger("x", "BEFORE", "d", "tidy(n)"), "error 42P17",
		trigger("x", "BEFORE", "d", "tidy(small, note)"), "error 42804", trigger("x", "BEFORE", "d", "tidy(n, absent)"), "error 42703",
		trigger("x", "BEFORE", "dv", "tidy(n, note)"), "error 42809", trigger("x", "AFTER", "d", "echo(n, d)"), "error 42P19",
		trigger("x", "BEFORE UPDATE OR", "d", "tidy(n, note)"), "error 0A000", "CREATE TRIGGER x BEFORE INSERT ON d EXECUTE FUNCTION tidy(n, note)", "error 0A000",

		trigger("x", "AFTER", "d", `echo(n, '"E.e"')`), "", trigger("x", "AFTER", "d", "tidy(n, note)"), "error 42710",
		trigger("back", "AFTER", `"E.e"`, "echo(n, d)"), "error 42P19", trigger("y", "BEFORE", `"E.e"`, "tidy(n, more)"), "",
		"DROP FUNCTION echo", "error 2BP01", `DROP TABLE "E.e"`, "error 2BP01", "ALTER TABLE d DROP COLUMN n", "error 2BP01",
		"ALTER TABLE d RENAME n TO k", "", "ALTER TABLE d RENAME TO d2", "", "ALTER TABLE d2 DROP COLUMN note", "",
		"INSERT INTO d2 VALUES (1, 0)", "", `TABLE "E.e"`, "1|-",
		"SELECT name, timing, arguments, enabled, datanode FROM system.triggers WHERE table_name = 'd2'", `x|AFTER|{k,"public.\"E.e\""}|t|NULL`,
		"SELECT relhastriggers, pg_get_triggerdef(t.oid, true), tgenabled FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid WHERE relname = 'd2'",
		`t|CREATE TRIGGER x AFTER INSERT ON public.d2 FOR EACH ROW EXECUTE FUNCTION public.echo('k', 'public."E.e"')|O`,
		"ALTER TABLE d2 DISABLE TRIGGER absent", "error 42704", "DROP TRIGGER absent ON d2", "error 42704", "DROP TRIGGER IF EXISTS absent ON nowhere", "",
		`ALTER TABLE "E.e" DROP COLUMN n CASCADE`, "", "SELECT count(*) FROM system.triggers", "0",
	)
}

func (m triggerModule) testGrants(t *testing.T, p *pool, admin *coordinator.Session) {
	expectAll(t, admin, "CREATE USER ann PASSWORD 'secret'", "", "CREATE USER bob PASSWORD 'secret'", "",
		"CREATE TABLE g (n bigint)", "", "CREATE TABLE audit (n bigint)", "", "GRANT INSERT ON g TO ann, bob", "")
	ann, bob, create := p.sessionOf("ann"), p.sessionOf("bob"), trigger("x", "AFTER", "g", "echo(n, audit)")
	expect(t, ann, create, "error 42501")
	expect(t, admin, "GRANT TRIGGER ON g TO ann", "")
	expect(t, ann, create, "error 42501")
	expect(t, admin, "GRANT INSERT ON audit TO ann", "")

	// Rows that were staged before a trigger came cannot be committed past it.
	expectAll(t, bob, "BEGIN", "", "INSERT INTO g VALUES (1)", "")
	expect(t, ann, create, "")
	expectAll(t, bob, "COMMIT", "error 40001", "INSERT INTO g VALUES (2)", "", "DROP TRIGGER x ON g", "error 42501",
		"ALTER TABLE g DISABLE TRIGGER x", "error 42501", "CALL move_trigger('public.g.x', 'embedded')", "error 42501")
	expectAll(t, admin, "SELECT count(*) FROM audit", "2", "DROP USER ann", "error 2BP01", "REVOKE INSERT ON audit FROM ann", "")
	expect(t, bob, "INSERT INTO g VALUES (2)", "error 42501")
	expect(t, admin, "REVOKE ALL ON g FROM bob", "")
	expect(t, bob, "SELECT count(*) FROM system.triggers", "0")
	expect(t, ann, "DROP TRIGGER x ON g", "")
}

func (m triggerModule) testRestart(t *testing.T) {
	config, backup := coordinator.Config{DataDir: t.TempDir()}, t.TempDir()+"/backup"
	t.Run("before", func(t *testing.T) {
		s := newPool(t, 0, config).session("CREATE TABLE gone (n int)", "DROP TABLE gone", "CREATE TABLE r (n bigint)", "CREATE TABLE log (n bigint)",
			m.function("echo", "echo", ""), trigger("x", "AFTER", "r", "echo(n, log)"), "INSERT INTO r VALUES (2)",
			"CALL set_space_quota('public', tables => 1)")
		must(query(t.Context(), s, fmt.Sprintf("CALL backup('%s')", backup)))
	})
	restored := newPool(t, 0, coordinator.Config{DataDir: t.TempDir()}).session()
	must(query(t.Context(), restored, fmt.Sprintf("CALL restore('%s')", backup)))
	for _, s := range []*coordinator.Session{newPool(t, 0, config).session(), restored} {
		expectAll(t, s, "INSERT INTO r VALUES (3)", "", "SELECT count(*) FROM log", "5", "CREATE TABLE third (n int)", "error 53400")
	}
}

func (m triggerModule) testHomes(t *testing.T, p *pool, s *coordinator.Session) {
	const numbers = "SELECT count(DISTINCT n), min(n), max(n), (SELECT count(*) FROM log) FROM t"
	home := func() int {
		address := must(query(t.Context(), s, "SELECT datanode FROM system.triggers"))[0]
		return slices.IndexFunc(p.workers, func(n *node) bool { return n.address == address })
	}
	insertThree := func(want string) {
		t.Helper()
		expectAll(t, s, "TRUNCATE t, log", "", "INSERT INTO t VALUES (0)", "", "INSERT INTO t VALUES (0)", "", "INSERT INTO t VALUES (0)", "", numbers, want)
	}
	expectAll(t, s, "CREATE TABLE t (n bigint)", "", "CREATE TABLE log (n bigint)", "",
		m.function("number", "number", "SET stateful = on"), "", trigger("x", "BEFORE", "t", "number(n, log)"), "",
		"INSERT INTO t SELECT n FROM generate_series(1, 200000) g(n)", "", numbers, "200000|1|200000|200000",
		"ALTER TABLE t DISABLE TRIGGER x", "", "ALTER TABLE t ENABLE TRIGGER x", "")
	insertThree("3|200001|200003|3")
	expect(t, s, "INSERT INTO t VALUES (-1)", "error 38000")
	insertThree("3|1|3|3") // a trap costs the state

	first := home()
	expect(t, s, fmt.Sprintf("CALL move_trigger('public.t.x', '%s')", p.workers[(first+1)%3].address), "")
	insertThree("3|1|3|3")
	// Workers that have lost their copies are sent them again, and the state at home lasts.
	for i, w := range p.workers {
		if i != home() {
			must(0, w.Triggers().DropTrigger(t.Context(), "public.t.x"))
		}
	}
	insertThree("3|4|6|3")

	// An insert that loses the home part of the way takes effect once.
	lost := home()
	expect(t, s, "TRUNCATE t, log", "")
	wait, watcher := inBackground(t.Context(), s, "INSERT INTO t SELECT n FROM generate_series(1, 300000) g(n)"), p.session()
	eventually(t, "the insert has begun", func() bool {
		return outcome(query(t.Context(), watcher, "SELECT count(*) FROM system.queries WHERE query LIKE 'INSERT%300000%' AND attempts > 0")) == "1"
	})
	p.workers[lost].stop()
	if got := wait(); got != "" {
		t.Fatal(got)
	}
	expect(t, s, "SELECT count(*), count(DISTINCT n), sum(n) = (SELECT sum(n) FROM log) FROM t", "300000|300000|t")
	eventually(t, "the trigger has another home", func() bool { return home() >= 0 && home() != lost })
	if lost == first {
		t.Error("move_trigger left it where it was")
	}
	expect(t, s, "DROP TABLE t", "")
	for _, w := range p.workers {
		if w.Triggers().DropTrigger(t.Context(), "public.t.x") == nil {
			t.Error("a worker kept a trigger that was dropped")
		}
	}
}
