package coordinator_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/pipes"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wasm/wasmtest"
)

// A neighbour is the one peer, "other", in this process. cmd/quern tests those in others.
type neighbour struct {
	*pool
	// fault, if set, is asked before and after each statement whether to fail it.
	fault atomic.Pointer[func() bool]
}

func (n *neighbour) fails(when func() bool) { n.fault.Store(&when) }

func (*neighbour) Permit(name string, rights access.Rights) error {
	if name != "other" || !rights.Superuser {
		return access.Denied("for peer %s", name)
	}
	return nil
}

func (n *neighbour) Dial(string) (pipes.Session, error) { return n, nil }

func (*neighbour) Close() error { return nil }

func (n *neighbour) Run(ctx context.Context, sql string) ([]string, error) {
	fails := *n.fault.Load()
	if !fails() {
		s := n.NewSession()
		defer s.Close()
		if rows, err := query(ctx, s, sql); err != nil || !fails() {
			return strings.Split(strings.Join(rows, ""), "|"), err
		}
	}
	return nil, sqlerr.New(sqlerr.ConnectionFailure, "it is down")
}

func never() bool  { return false }
func always() bool { return true }

// A pipedPair is two clusters, and a session of each.
type pipedPair struct {
	t        *testing.T
	source   *pool
	target   *neighbour
	from, to *coordinator.Session
}

func newPipedPair(t *testing.T, workers int, setup ...string) *pipedPair {
	p := &pipedPair{t: t, target: &neighbour{pool: newPool(t, workers, coordinator.Config{})}}
	p.target.fails(never)
	p.source = newPool(t, workers, coordinator.Config{Peers: p.target})
	p.from, p.to = p.source.session(setup...), p.target.session()
	return p
}

func (p *pipedPair) do(statements ...string) {
	p.t.Helper()
	for _, sql := range statements {
		expect(p.t, p.from, sql, "")
	}
}

func (p *pipedPair) value(sql string) string { return outcome(query(p.t.Context(), p.from, sql)) }

// agree waits for pipe p, and compares what a query gives at its two ends.
func (p *pipedPair) agree(sql string) {
	p.t.Helper()
	p.do("CALL await_pipe('p')")
	want := p.value(sql)
	if strings.HasPrefix(want, "error") {
		p.t.Fatalf("%s: %s", sql, want)
	}
	expect(p.t, p.to, sql, want)
}

func TestAPipeCarriesEveryTypeAndChange(t *testing.T) {
	t.Parallel()
	p := newPipedPair(t, 0, `CREATE TABLE t (n int, "it's" varchar(20), b bytea, f float8, r real, d numeric(30, 4), i interval, j json, a text[], z timestamptz, u uuid, ok boolean)`,
		`INSERT INTO t VALUES (1, e'a''\\"\n<é', '\x00ff', 0, 0.1, 12345678901234567890.1234, '1 day', '{"a":  1}', '{x,NULL,"",","}', 'infinity', gen_random_uuid(), true),
			(2, '', '', 'NaN', '-Infinity', -1, '-1 mon', 'null', '{}', '0044-03-15 BC', NULL, false), (3, 'NULL', NULL, 5e-324, 3.4e38, 0, NULL, NULL, NULL, now(), NULL, NULL)`,
		"INSERT INTO t (n) VALUES (NULL), (NULL), (4), (4)", "SET timezone = 'Asia/Tokyo'", "CALL create_pipe('p', 't', 'quern://other/t')", "RESET timezone")
	const all = "SELECT * FROM t ORDER BY n, f::text"
	p.agree(all)
	for _, changes := range [][]string{
		{"UPDATE t SET f = '-0', i = '24 hours' WHERE n = 1", "INSERT INTO t SELECT * FROM t"},
		{"INSERT INTO t (n, f) VALUES (5, 0), (5, '-0'), (6, 0)", "DELETE FROM t WHERE n = 6", "UPDATE t SET n = n + 10 WHERE n < 4"},
		{"DELETE FROM t WHERE n IS NULL OR n = 5 AND f::text = '-0'", "CALL compact('t')"},
		{"TRUNCATE t", "INSERT INTO t (n) SELECT generate_series(1, 5)"},
	} {
		p.do("CALL stop_pipe('p')")
		p.do(changes...)
		p.do("CALL start_pipe('p')")
		p.agree(all)
	}

	// Rows that are the target's own stay, and its added columns take their defaults.
	expect(t, p.to, "INSERT INTO t (n) VALUES (5), (5)", "")
	expect(t, p.to, "ALTER TABLE t ADD mine int DEFAULT 7", "")
	p.do("ALTER TABLE t ADD later int DEFAULT 1", "ALTER TABLE t RENAME n TO m", "ALTER TABLE t RENAME TO s",
		"DELETE FROM s WHERE m > 1", "INSERT INTO s (m) VALUES (9)", "CALL await_pipe('p')")
	expect(t, p.to, "SELECT n, mine FROM t ORDER BY 1", "1|7\n5|7\n5|7\n9|7")
	expect(t, p.to, "SELECT table_name, delivered_commit FROM system.pipe_inlets", p.value("SELECT 't', delivered_commit FROM system.pipes"))
	expect(t, p.from, "ALTER TABLE s DROP b", "error 2BP01")
	expect(t, p.from, "DROP TABLE s", "error 2BP01")
	p.do("ALTER TABLE s DROP later", "DROP TABLE s CASCADE")
	expect(t, p.from, "SELECT count(*) FROM system.pipes", "0")
	expect(t, p.to, "DROP TABLE t", "")
	for _, end := range []*pool{p.source, p.target.pool} {
		for table := range end.Catalog().State().Tables() {
			t.Errorf("table %s is left", table.Name)
		}
	}
}

func TestAPipesFilterKeepsItsClock(t *testing.T) {
	t.Parallel()
	p := newPipedPair(t, 0, "CREATE TABLE t (at timestamptz, word text)",
		`CALL create_pipe('p', 't', 'quern://other/t', filter => $$at >= 'now' AND at >= word::timestamptz$$)`, "INSERT INTO t VALUES (now(), 'now')")
	p.agree("SELECT count(*) FROM t")
	p.do("DELETE FROM t")
	p.agree("SELECT count(*) FROM t")
}

func TestAPipeAppliesEachChangeOnceThoughCallsAndRepliesAreLost(t *testing.T) {
	t.Parallel()
	p := newPipedPair(t, 2, "CREATE TABLE t AS SELECT n % 50 AS n, repeat('x', 4000) AS s FROM generate_series(1, 300) g(n)") // which are two parts
	faults, changes := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(2, 2))
	p.target.fails(func() bool { return faults.IntN(7) == 0 })
	p.do("CALL create_pipe('p', 't', 'quern://other/t')")
	for i := range 12 {
		p.do(fmt.Sprintf("INSERT INTO t SELECT %d, 'y' FROM generate_series(1, 3)", changes.IntN(50)),
			fmt.Sprintf([]string{"DELETE FROM t WHERE n = %d", "UPDATE t SET n = n + 1 WHERE n = %d"}[i%2], changes.IntN(50)))
		p.value("CALL await_pipe('p')") // it may well fail
	}
	p.target.fails(never)
	p.agree("SELECT n, length(s), count(*) FROM t GROUP BY 1, 2 ORDER BY 1, 2")
}

func TestAPipeOutlastsItsTarget(t *testing.T) {
	t.Parallel()
	p := newPipedPair(t, 0, "CREATE TABLE t AS SELECT 1 AS n", "CALL create_pipe('p', 't', 'quern://other/t', history => false)", "CALL await_pipe('p')")
	expire := func() int {
		l, n := p.source.Ledger(), 0
		for hours := range 2 {
			n += len(must(l.Expire(t.Context(), ledger.KeepLimits{}, time.Now().Add(time.Duration(hours)*time.Hour))))
		}
		return n
	}
	p.target.fails(always)
	p.do("INSERT INTO t VALUES (2), (3)", "DELETE FROM t WHERE n < 3")
	expect(t, p.from, "CALL await_pipe('p')", "error 08006")
	expect(t, p.from, "SELECT state, lag_ms > 0, backlog_rows, last_error FROM system.pipes", "failed|t|4|08006: at peer other: it is down")
	if n := expire(); n > 0 {
		t.Errorf("%d keeps were behind", n)
	}
	p.do("CALL compact('t')", "INSERT INTO t VALUES (4)")
	p.target.fails(never)
	const all = "SELECT * FROM t ORDER BY 1"
	p.agree(all)
	eventually(t, "it is current", func() bool {
		return p.value("SELECT state, lag_ms, backlog_rows, last_error FROM system.pipes") == "current|0|0|NULL"
	})

	// If the history is lost all the same, a snapshot takes its place.
	eventually(t, "the history is given up", func() bool {
		p.do("INSERT INTO t VALUES (5)", "DELETE FROM t WHERE n = 3")
		return expire() > 0
	})
	p.agree(all)

	// A table that was dropped is made again, and one that has another pipe is left alone.
	expect(t, p.to, "DROP TABLE t", "")
	p.do("INSERT INTO t VALUES (6)")
	eventually(t, "the table is back", func() bool { return p.value("CALL await_pipe('p')") == "" })
	p.agree(all)
	p.do("CALL create_pipe('q', 't', 'quern://other/public.t')")
	expect(t, p.from, "CALL await_pipe('q')", "error 55000")
	expect(t, p.to, "TRUNCATE t", "")
	p.do("CALL await_pipe('q')", "INSERT INTO t VALUES (7)", "CALL await_pipe('q')")
	expect(t, p.from, "CALL await_pipe('p')", "error 55006")
	expect(t, p.to, all, p.value(all))
}

func TestAPipeWritesFiles(t *testing.T) {
	t.Parallel()
	dir, config := t.TempDir(), coordinator.Config{DataDir: t.TempDir()}
	p := newPool(t, 0, config)
	s := p.session("CREATE TABLE t (n int, i interval)", "INSERT INTO t VALUES (1, '-1 day'), (2, NULL), (30, NULL)")
	formats := []string{"parquet", "csv", "json"}
	each := func(sql string) {
		for _, format := range formats {
			expect(t, s, strings.NewReplacer("FORMAT", format, "DIR", dir).Replace(sql), "")
		}
	}
	each("CALL create_pipe('FORMAT', 't', 'DIR/FORMAT', filter => 't.n < 10 -- small', format => 'FORMAT')")
	each("CALL await_pipe('FORMAT')")
	each("CALL stop_pipe('FORMAT')")
	expect(t, s, "UPDATE t SET n = n + 3 WHERE n > 1", "")
	expect(t, s, "TRUNCATE t", "")
	expect(t, s, "CALL await_pipe('csv')", "error 55000")
	eventually(t, "the changes are saved", func() bool {
		return outcome(query(t.Context(), s, "SELECT state, min(backlog_rows) FROM system.pipes GROUP BY 1")) == "stopped|7"
	})
	each("CALL start_pipe('FORMAT')")
	expect(t, s, "INSERT INTO t VALUES (40, NULL)", "")
	each("CALL await_pipe('FORMAT')")
	for _, format := range formats {
		expect(t, s, fmt.Sprintf("SELECT dense_rank() OVER (ORDER BY _commit), _weight, n FROM read_%s('%s/%[1]s') ORDER BY 1, 2, 3", format, dir),
			"1|1|1\n1|1|2\n2|-1|2\n2|1|5\n3|-1|1\n3|-1|5")
		if names := must(filepath.Glob(filepath.Join(dir, format, "0*"))); len(names) != 2 || !strings.Contains(names[0], "-snapshot.") {
			t.Errorf("the files are %q", names)
		}
	}
	if text := string(must(os.ReadFile(filepath.Join(dir, "csv", "_pipe.json")))); !strings.HasPrefix(text, `{"layout":"quern-pipe","version":1,`) {
		t.Errorf("the manifest is %s", text)
	}

	// A pipe that is restored stands still, and then needs a folder of its own.
	must(query(t.Context(), s, fmt.Sprintf("CALL backup('%s/backup')", dir)))
	restored := newPool(t, 0, coordinator.Config{}).session()
	must(query(t.Context(), restored, fmt.Sprintf("CALL restore('%s/backup')", dir)))
	expect(t, restored, "SELECT state, count(*) FROM system.pipes GROUP BY 1", "stopped|3")
	expect(t, restored, "CALL start_pipe('csv')", "")
	expect(t, restored, "CALL await_pipe('csv')", "error 58P02")
	each("CALL drop_pipe('FORMAT')")
	must(0, os.RemoveAll(filepath.Join(dir, "csv")))
	expect(t, restored, "INSERT INTO t VALUES (8, NULL)", "")
	expect(t, restored, "CALL await_pipe('csv')", "")
	expect(t, restored, fmt.Sprintf("SELECT n FROM read_csv('%s/csv')", dir), "8")
}

func TestPipesRefuseBadInputAndHonourGrants(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := newPipedPair(t, 0, "CREATE TABLE t (n int)", "CREATE VIEW v AS TABLE t", "CREATE TABLE odd (_commit int)", "CREATE USER ann", "CREATE USER bob",
		fmt.Sprintf("COPY t TO '%s/full/t.csv'", dir))
	const toPeer = "CALL create_pipe('p', 't', 'quern://other/t', "
	for _, c := range [][2]string{
		{"CALL create_pipe('a b', 't', 'DIR/x')", "42602"}, {"CALL create_pipe('p', 'none', 'DIR/x')", "42P01"}, {"CALL create_pipe('p', 'v', 'DIR/x')", "42809"},
		{"CALL create_pipe('p', 'odd', 'DIR/x')", "42701"}, {"CALL create_pipe('p', 't', 'DIR/full')", "58P02"}, {"CALL create_pipe('p', 't', 'DIR/x', format => 'xml')", "22023"},
		{"CALL create_pipe('p', 't', 'quern://unlisted/t')", "42501"}, {"CALL create_pipe('p', 't', 'quern://ann:hunter2@other/t')", "22023"},
		{toPeer + "plugin => 'none')", "42704"}, {toPeer + "filter => 'm > 1')", "42703"}, {toPeer + "filter => 'n')", "42804"},
		{toPeer + "filter => 'random() < 0.5')", "0A000"}, {toPeer + "filter => 'now() > ''2020-01-01''')", "0A000"}, {toPeer + "filter => 'n IN (TABLE t)')", "22023"},
		{toPeer + "filter => 'true) LIMIT (1')", "22023"}, {toPeer + "filter => 'true); SELECT (1')", "22023"},
		{"CALL start_pipe('p')", "42704"}, {"CALL drop_pipe('p')", "42704"}, {`CALL create_pipe_plugin('x', '\x00')`, "42P13"}, {"CALL drop_pipe_plugin('x')", "42704"},
		{`CALL begin_delivery('t', 2, 's', '[]')`, "0A000"}, {`CALL begin_delivery('t', 1, 's', '[')`, "22023"},
		{`CALL begin_delivery('t', 1, 's', '[{"name": "n", "type": "text"}]')`, "42804"}, {`CALL stage_delivery('t', '', '[["1", "1"]]')`, "55006"},
	} {
		expect(t, p.from, strings.ReplaceAll(c[0], "DIR", dir), "error "+c[1])
	}
	const begin = `CALL begin_delivery('t', 1, 's', '[{"name": "n", "type": "integer"}]', 5)`
	stale, _, _ := strings.Cut(p.value(begin), "|")
	token, _, _ := strings.Cut(p.value(begin), "|")
	for _, c := range [][2]string{
		{`stage_delivery('t', '` + stale + `', '[["1", "1"]]')`, "error 55006"}, {`stage_delivery('t', '?', '[["2", "1"]]')`, "error 22023"},
		{`stage_delivery('t', '?', '[["1"]]')`, "error 22023"}, {`stage_delivery('t', '?', '[["1", "\u0000"]]')`, "error 22021"}, {`stage_delivery('t', '?', '[["1", "1"]]')`, ""},
		{"commit_delivery('t', '?', 9, 6)", "error 22023"}, {"commit_delivery('t', '?', 9, 5)", ""}, {"commit_delivery('t', '?', 9, 5)", "error 22023"},
	} {
		expect(t, p.from, "CALL "+strings.ReplaceAll(c[0], "?", token), c[1])
	}

	as := func(name string) *coordinator.Session {
		s := p.source.NewSessionAs(must(p.source.Catalog().Policy().UserOf(name)))
		t.Cleanup(s.Close)
		return s
	}
	ann, bob, create := as("ann"), as("bob"), fmt.Sprintf("CALL create_pipe('p', 't', '%s/x')", dir)
	p.do("GRANT pg_write_server_files TO ann", "GRANT SELECT ON t TO bob")
	for _, sql := range []string{create, begin, "CALL create_pipe('p', 't', 'quern://other/t')", `CALL create_pipe_plugin('x', '\x00')`} {
		expect(t, ann, sql, "error 42501")
		expect(t, bob, sql, "error 42501")
	}
	p.do("GRANT SELECT ON t TO ann")
	expect(t, ann, create, "")
	expect(t, ann, create, "error 42710")
	expect(t, ann, "CALL await_pipe('p')", "")
	for _, verb := range []string{"start", "stop", "await", "drop"} {
		expect(t, bob, "CALL "+verb+"_pipe('p')", "error 42501")
	}
	expect(t, bob, "SELECT count(*) FROM system.pipes", "0")
	expect(t, p.from, "DROP USER ann", "error 2BP01")
	p.do("REVOKE SELECT ON t FROM ann", "INSERT INTO t VALUES (2)")
	expect(t, ann, "CALL await_pipe('p')", "error 42501")
	p.do("GRANT SELECT ON t TO ann", "CALL await_pipe('p')")
	expect(t, p.from, fmt.Sprintf("SELECT n FROM read_parquet('%s/x') ORDER BY 1", dir), "1\n2")
}

func TestAPipesPlugin(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it compiles a module")
	}
	module := wasmtest.Build(t, wasmtest.Awkward)
	p := newPipedPair(t, 2, "CREATE TABLE t (n bigint, f float8, d numeric(30, 4), b bytea, a text[], j json, ok boolean)",
		`INSERT INTO t VALUES (9007199254740993, 'NaN', 12345678901234567890.1234, '\x00', '{"a\"",NULL}', '{"a":  null}', true), (2, '-0', NULL, NULL, NULL, 'null', NULL)`)
	expect(t, p.from, fmt.Sprintf("CALL create_pipe_plugin('half', '%s')", module), "error 42P13")
	p.do(fmt.Sprintf("CALL create_pipe_plugin('as_is', '%s', 'same')", module), "CALL create_pipe('p', 't', 'quern://other/t', plugin => 'as_is')")
	p.agree("SELECT * FROM t ORDER BY n")
	p.do("CREATE TABLE other (n int)", "UPDATE t SET n = n + 1")
	p.agree("SELECT * FROM t ORDER BY n")
	expect(t, p.from, "SELECT name, entry FROM system.pipe_plugins", "as_is|same")
	expect(t, p.from, "CALL drop_pipe_plugin('as_is')", "error 2BP01")
	p.do("CALL drop_pipe('p')", "CALL drop_pipe_plugin('as_is')")
	for _, n := range p.source.workers {
		if n.DropFunction(t.Context(), "plugin:as_is") == nil {
			t.Error("a worker still has the module")
		}
	}
}
