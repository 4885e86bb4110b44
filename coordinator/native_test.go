package coordinator_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/coordinator/upkeep"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

// eager has rewrites run all the time.
var eager = upkeep.Limits{FlushPieces: 3, Interval: time.Millisecond}

func embeddedAndOnThree(t *testing.T, config coordinator.Config, test func(*testing.T, *pool)) {
	for _, n := range []int{0, 3} {
		t.Run(fmt.Sprintf("%d_workers", n), func(t *testing.T) { test(t, newPool(t, n, config)) })
	}
}

func (p *pool) table(name string) *catalog.Table {
	return p.Catalog().State().TableNamed(planner.Name{Schema: "public", Name: name})
}

// stored returns the pieces and the segments of a table, over all its regions.
func (p *pool) stored(name string) (pieces int, segments []cluster.SegmentState) {
	table := p.table(name)
	for _, region := range table.Regions {
		state := must(p.Survey(p.t.Context(), region, table.ID))[0]
		pieces, segments = pieces+state.MemoryPieces, append(segments, state.Segments...)
	}
	return pieces, segments
}

func (p *pool) awaitLockWaits(n int) {
	eventually(p.t, "statements wait for a lock", func() bool { return p.Ledger().Waiting() == n })
}

func TestCommandTags(t *testing.T) {
	s := newPool(t, 0, coordinator.Config{}).session()
	for _, step := range [][2]string{
		{"CREATE TABLE t AS SELECT generate_series(1, 5) AS n", "SELECT 5"},
		{"CREATE TABLE IF NOT EXISTS t AS SELECT 1 AS n", "CREATE TABLE AS"},
		{"CREATE TABLE u AS SELECT 1 AS n WITH NO DATA", "CREATE TABLE AS"},
		{"INSERT INTO t VALUES (6), (7)", "INSERT 0 2"},
		{"EXPLAIN DELETE FROM t", "EXPLAIN"},
		{"EXPLAIN ANALYZE DELETE FROM t WHERE n = 7", "EXPLAIN"},
		{"EXPLAIN ANALYZE CREATE TABLE IF NOT EXISTS t AS SELECT 1 AS n", "EXPLAIN"},
		{"UPDATE t SET n = n + 1 WHERE n > 3", "UPDATE 3"},
		{"DELETE FROM t WHERE n < 0", "DELETE 0"},
		{"DELETE FROM t", "DELETE 6"},
		{"TRUNCATE t, u", "TRUNCATE TABLE"},
		{"DROP TABLE t, u", "DROP TABLE"},
	} {
		if tag, err := s.Execute(t.Context(), step[0], new(textRows)); tag != step[1] || err != nil {
			t.Errorf("%s: got %q, %v; want %q", step[0], tag, err, step[1])
		}
	}
}

// Each statement keeps the sum at 0, and each UPDATE adds to the one counter. So a partial
// statement, a lost update, a row that a rewrite brought back and a stale read all show.
func TestStatementsAreAtomicAndOrderedUnderRewrites(t *testing.T) {
	embeddedAndOnThree(t, coordinator.Config{Upkeep: eager}, func(t *testing.T, p *pool) {
		const rounds = 15
		s := p.session("CREATE TABLE t (k integer, v integer, hits integer) WITH (sort_key = 'k')", "INSERT INTO t VALUES (0, 0, 0)")
		var acknowledged atomic.Int64
		var all sync.WaitGroup
		repeat := func(step func(s *coordinator.Session, i int) error) {
			s := p.session()
			all.Go(func() {
				for i := 1; i <= rounds; i++ {
					if err := step(s, i); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		run := func(s *coordinator.Session, format string, args ...any) error {
			_, err := query(t.Context(), s, fmt.Sprintf(format, args...))
			return err
		}
		for range 2 {
			repeat(func(s *coordinator.Session, i int) error {
				return run(s, "INSERT INTO t VALUES (%[1]d, 2, 0), (-%[1]d, -1, 0), (%[1]d + 1000, -1, 0)", i)
			})
			repeat(func(s *coordinator.Session, _ int) error {
				defer acknowledged.Add(1)
				return run(s, "UPDATE t SET hits = hits + 1 WHERE k = 0")
			})
		}
		repeat(func(s *coordinator.Session, i int) error { return run(s, "DELETE FROM t WHERE abs(k) %% 1000 = %d", i) })
		repeat(func(s *coordinator.Session, _ int) error { return run(s, "CALL compact('t')") })
		repeat(func(s *coordinator.Session, _ int) error {
			least := acknowledged.Load()
			got := outcome(query(t.Context(), s, fmt.Sprintf("SELECT sum(v), count(*) %% 3, sum(hits) >= %d FROM t", least)))
			if got != "0|1|t" {
				return fmt.Errorf("a reader saw %s", got)
			}
			return nil
		})
		all.Wait()
		expect(t, s, "SELECT sum(v), sum(hits) FROM t", fmt.Sprint("0|", 2*rounds))
		expect(t, s, "SELECT count(*) FROM t", fmt.Sprint(p.Catalog().State().Usage(p.table("t").ID).Rows))
	})
}

func TestLocks(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	holder := p.session("CREATE TABLE t AS SELECT 1 AS n", "BEGIN", "UPDATE t SET n = n + 1")
	other := p.session("SET lock_timeout = '5ms'", "INSERT INTO t VALUES (10)")
	expect(t, other, "SELECT sum(n) FROM t", "11")
	for _, sql := range []string{"UPDATE t SET n = 0", "DELETE FROM t", "TRUNCATE t", "DROP TABLE t"} {
		expect(t, other, sql, "error 55P03")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := inBackground(ctx, p.session(), "DELETE FROM t")
	p.awaitLockWaits(1)
	// This one is bound before the column is added, and must not lose its values.
	waiter := inBackground(t.Context(), p.session(), "UPDATE t SET n = n * 2")
	p.awaitLockWaits(2)
	if cancel(); cancelled() != "error 57014" {
		t.Error("the wait was not cancelled")
	}
	expect(t, holder, "ROLLBACK", "")
	if got := waiter(); got != "" {
		t.Fatal(got)
	}

	lock := must(p.Ledger().Acquire(t.Context(), p.table("t").ID))
	waiter = inBackground(t.Context(), p.session(), "UPDATE t SET n = n + 1")
	p.awaitLockWaits(1)
	expect(t, other, "ALTER TABLE t ADD COLUMN extra text", "")
	expect(t, other, "INSERT INTO t VALUES (100, 'kept')", "")
	if lock.Release(); waiter() != "" {
		t.Error("the update was not bound again")
	}
	expect(t, other, "SELECT * FROM t ORDER BY n", "3|NULL\n21|NULL\n101|kept")
}

func TestAnIdleTransactionGivesUpALockThatIsWanted(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{LockLease: time.Millisecond})
	idle := p.session("CREATE TABLE t AS SELECT 1 AS n", "BEGIN", "UPDATE t SET n = 2")
	time.Sleep(20 * time.Millisecond)
	for _, sql := range []string{"COMMIT", "BEGIN", "UPDATE t SET n = 100"} {
		expect(t, idle, sql, "")
	}
	other := p.session("UPDATE t SET n = n + 1")
	expect(t, idle, "COMMIT", "error 25P03")
	expect(t, other, "SELECT n FROM t", "3")
}

func TestAPreparedStatementSeesTheTablesAsTheyAreWhenItRuns(t *testing.T) {
	s := newPool(t, 0, coordinator.Config{}).session("CREATE TABLE t AS SELECT 1 AS n, 2 AS m")
	for _, c := range []struct{ sql, meanwhile, want string }{
		{"SELECT sum(n) FROM t", "INSERT INTO t VALUES (4, 0)", "5"},
		{"SELECT sum(m) FROM t", "ALTER TABLE t DROP COLUMN m; CALL compact()", "error 42703"},
		{"SELECT n FROM t", "DROP TABLE t; CREATE TABLE t AS SELECT 9 AS n", "9"},
		{"SELECT n FROM t", "DROP TABLE t; CREATE TABLE t AS SELECT 'x' AS n", "error 40001"},
		{"INSERT INTO t VALUES ('y')", "DROP TABLE t", "error 42P01"},
	} {
		statement, rows := must(s.Prepare(t.Context(), c.sql)), new(textRows)
		for sql := range strings.SplitSeq(c.meanwhile, ";") {
			expect(t, s, sql, "")
		}
		_, err := statement.Run(t.Context(), func(_ context.Context, b *vector.Batch) error { return rows.Write(b) })
		if got := outcome(rows.lines, err); got != c.want {
			t.Errorf("%s after %s: got %s (%v), want %s", c.sql, c.meanwhile, got, err, c.want)
		}
	}
}

func TestWhatIsNotCommittedIsFreed(t *testing.T) {
	embeddedAndOnThree(t, coordinator.Config{}, func(t *testing.T, p *pool) {
		const bulk = "INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 60000) g(n)"
		const held = "SELECT (SELECT sum(memory_bytes) FROM system.regions) + (SELECT count(*) FROM system.containers)"
		s := p.session("CREATE TABLE t (n integer NOT NULL, v text)")
		for _, steps := range [][]string{
			{"BEGIN", bulk, "ROLLBACK"},
			{"BEGIN", "INSERT INTO t VALUES (1, 'a')", "ROLLBACK"},
			{bulk, "INSERT INTO t VALUES (1, 'a')", "TRUNCATE t"},
		} {
			for _, sql := range steps[:2] {
				expect(t, s, sql, "")
			}
			if outcome(query(t.Context(), s, held)) == "0" {
				t.Fatalf("%q staged nothing", steps)
			}
			expect(t, s, steps[2], "")
			eventually(t, "the regions are empty", func() bool { return outcome(query(t.Context(), s, held)) == "0" })
		}
	})
}

func TestTablesAreFlushedMergedAndPurgedUnasked(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{Upkeep: upkeep.Limits{FlushPieces: 1, Interval: time.Millisecond}})
	s := p.session("CREATE TABLE t (n integer, wide text)")
	flushed := func() bool { pieces, _ := p.stored("t"); return pieces == 0 }
	for i := range 20 {
		expect(t, s, fmt.Sprintf("INSERT INTO t VALUES (%d, repeat(md5('%[1]d'), 9))", i), "")
		eventually(t, "the row is flushed", flushed)
	}
	sum := func(of func(cluster.SegmentState) int64) (total int64) {
		_, segments := p.stored("t")
		for _, segment := range segments {
			total += of(segment)
		}
		return total
	}
	eventually(t, "the segments are merged", func() bool { return sum(func(cluster.SegmentState) int64 { return 1 }) < 8 })
	expect(t, s, "DELETE FROM t WHERE n % 2 = 0", "")
	eventually(t, "the rows are purged", func() bool { return sum(func(s cluster.SegmentState) int64 { return s.Rows }) == 10 })
	expect(t, s, "CALL compact('t')", "")
	bytes := func(s cluster.SegmentState) int64 { return s.Bytes }
	before := sum(bytes)
	if counted := p.Catalog().State().Usage(p.table("t").ID).Bytes; counted != before {
		t.Errorf("the catalog counts %d bytes of %d", counted, before)
	}
	expect(t, s, "ALTER TABLE t DROP COLUMN wide", "")
	eventually(t, "the column is purged", func() bool { return sum(bytes) < before })

	_, old := p.stored("t")
	expect(t, s, fmt.Sprintf("CALL settle(ARRAY[%d])", old[0].Container), "")
	if _, now := p.stored("t"); len(old) != 1 || len(now) != 1 || now[0].Container == old[0].Container {
		t.Errorf("settling %v left %v", old, now)
	}
	expect(t, s, "SELECT count(*), sum(n) FROM t", "10|100")
}

func TestTheBudgetFlushesTheLargestTablesOnly(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{Upkeep: upkeep.Limits{Budget: 32 << 10}})
	s := p.session()
	for i := range 20 {
		expect(t, s, fmt.Sprintf("CREATE TABLE tiny%d AS SELECT 1 AS n", i), "")
	}
	expect(t, s, "CREATE TABLE large AS SELECT n FROM generate_series(1, 20000) g(n)", "")
	eventually(t, "the large table is flushed", func() bool { pieces, _ := p.stored("large"); return pieces == 0 })
	for i := range 20 {
		if pieces, _ := p.stored("tiny" + strconv.Itoa(i)); pieces != 1 {
			t.Errorf("table %d was flushed", i)
		}
	}
}

func TestShortRunsLeaveFewRowsInMemory(t *testing.T) {
	config := coordinator.Config{DataDir: t.TempDir(), Upkeep: upkeep.Limits{FlushPieces: 3}}
	for i := range 3 {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			p := newPool(t, 0, config)
			s := p.session("CREATE TABLE IF NOT EXISTS t (n integer)", "INSERT INTO t VALUES (1)")
			expect(t, s, "SELECT count(*) FROM t", strconv.Itoa(i+1))
			if i == 2 {
				eventually(t, "the rows of earlier runs are flushed", func() bool { pieces, _ := p.stored("t"); return pieces == 0 })
			}
		})
	}
	config.Upkeep.FlushPieces = 1
	t.Run("exit", func(t *testing.T) { newPool(t, 0, config).session("INSERT INTO t VALUES (1)") })
	config.Upkeep.FlushPieces = 0
	if pieces, _ := newPool(t, 0, config).stored("t"); pieces != 0 {
		t.Error("a flush that was due at the exit was not made")
	}
}

func TestMoreWorkersThanReplicas(t *testing.T) {
	p := newPool(t, 5, coordinator.Config{})
	s := p.session("CREATE TABLE t WITH (sort_key = 'n') AS SELECT generate_series(1, 100) AS n", "UPDATE t SET n = n + 1", "CALL compact()")
	expect(t, s, "SELECT count(*), sum(a.n) FROM t a JOIN t b USING (n)", "100|5150")
	expect(t, s, "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT t.n FROM r JOIN t ON t.n = r.n + 1 WHERE r.n < 10) SELECT sum(n) FROM r", "55")
	expect(t, s, `WITH RECURSIVE r(n) AS (SELECT min(n) FROM t UNION ALL SELECT a.n FROM r JOIN t a ON a.n = r.n + 2 JOIN t b ON b.n = a.n - 1 AND b.n < 8)
		SELECT sum(n), (SELECT count(*) FROM t) FROM r`, "20|100")
}

func TestOnlyOwnersCompact(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	p.session("CREATE TABLE t AS SELECT 1 AS n", "CREATE ROLE guest")
	for sql, want := range map[string]sqlerr.Code{"CALL flush('t')": "42501", "CALL settle('{1}')": "42501", "CALL backup('x')": "42501", "CALL restore('x')": "42501", "CALL compact()": ""} {
		if _, err := p.RunSQL(t.Context(), task.Options{Role: "guest"}, nil, sql); sqlerr.CodeOf(err) != want {
			t.Errorf("%s: %v", sql, err)
		}
	}
	if pieces, _ := p.stored("t"); pieces != 1 {
		t.Error("another's table was flushed")
	}
}

func TestThePlannerKnowsANativeTable(t *testing.T) {
	s := newPool(t, 0, coordinator.Config{}).session("CREATE TABLE t AS SELECT n, md5(n::text) AS v FROM generate_series(1, 50000) g(n)")
	expect(t, s, "SELECT count(*) FROM t WHERE n <= 500", "500")
	expect(t, s, `SELECT estimated_rows BETWEEN 250 AND 1000 FROM system.operators JOIN system.queries USING (query_id)
		WHERE operator = 'Scan' AND query LIKE 'SELECT count%'`, "t")
}

// A spoiler fails the instances that it is told to, as a replica that cannot serve does.
type spoiler struct {
	coordinator.RemoteWorker
	refuses func(*cluster.Instance) error
}

func (s spoiler) Start(ctx context.Context, instances ...*cluster.Instance) error {
	for _, instance := range instances {
		if err := s.refuses(instance); err != nil {
			time.Sleep(30 * time.Millisecond) // for the others to stage
			return err
		}
	}
	return s.RemoteWorker.Start(ctx, instances...)
}

func TestAnotherAttemptWritesOnceAndReadsAnotherReplica(t *testing.T) {
	var refuses atomic.Pointer[func(string, *cluster.Instance) error]
	refuses.Store(new(func(string, *cluster.Instance) error { return nil }))
	p := newPool(t, 3, coordinator.Config{Dial: func(address string) coordinator.RemoteWorker {
		return spoiler{remote.NewWorker(address, nil), func(in *cluster.Instance) error { return (*refuses.Load())(address, in) }}
	}})
	s := p.session("CREATE TABLE t (n integer) WITH (sort_key = 'n')", "SET join_distribution = 'shuffle'")

	var spoilt atomic.Bool
	refuses.Store(new(func(address string, _ *cluster.Instance) error {
		if address == p.workers[0].address && !spoilt.Swap(true) {
			return sqlerr.New(sqlerr.ConnectionFailure, "spoilt")
		}
		return nil
	}))
	expect(t, s, "INSERT INTO t SELECT generate_series FROM generate_series(1, 9000)", "")
	expect(t, s, "SELECT attempts, result_rows FROM system.queries WHERE query LIKE 'INSERT%'", "2|9000")

	// Each region can be read on one worker only. Those of a second schema take more attempts than a query has.
	runAll(t, s, "CREATE SCHEMA other", "CREATE TABLE other.u WITH (sort_key = 'n') AS TABLE t")
	refuses.Store(new(func(address string, in *cluster.Instance) error {
		for _, splits := range in.Splits {
			for _, split := range splits {
				if address != p.workers[split.Region%3].address {
					return sqlerr.New(sqlerr.ConnectionFailure, "the replica of region %d is spoilt", split.Region)
				}
			}
		}
		return nil
	}))
	expect(t, s, "SELECT count(*), count(DISTINCT n) FROM t", "9000|9000")
	expect(t, s, "SELECT count(*), count(DISTINCT n) FROM t JOIN other.u USING (n)", "9000|9000")
}

func TestWritesGoOnWithoutOneWorkerOfThree(t *testing.T) {
	for name, leave := range map[string]func(*node){"lost": func(n *node) { n.stop() }, "drained": func(n *node) { n.drain() }} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, 3, coordinator.Config{})
			s := p.session("CREATE TABLE t WITH (sort_key = 'n') AS SELECT generate_series(1, 100) AS n")
			leave(p.workers[0])
			expect(t, s, "INSERT INTO t SELECT n + 100 FROM t", "")
			expect(t, s, "DELETE FROM t WHERE n % 2 = 0", "")
			expect(t, s, "CALL compact()", "")
			expect(t, s, "SELECT count(*), sum(n) FROM t", "100|10000")
		})
	}
}

func TestATaskFollowsATableIntoTwoOthers(t *testing.T) {
	embeddedAndOnThree(t, coordinator.Config{}, func(t *testing.T, p *pool) {
		ctx := t.Context()
		s := p.session("CREATE TABLE t AS SELECT 1 AS n", "CREATE TABLE a (n integer, weight bigint)", "CREATE TABLE b (n integer, weight bigint)")
		source, owner := p.table("t"), catalog.TableRef(p.table("a").ID)
		start := must(p.Ledger().Hold(map[plan.TableID]plan.Commit{source.ID: plan.Latest}))
		must(p.Commit(ctx, func(d *catalog.Draft) error { return start.Keep(d, owner) }))
		start.Release()
		expect(t, s, "UPDATE t SET n = 2", "")
		expect(t, s, "CALL compact()", "")

		since, _ := ledger.Kept(p.Catalog().State(), owner, source.ID)
		through := must(p.Ledger().AwaitCommit(ctx, since))
		next := must(p.Ledger().Hold(map[plan.TableID]plan.Commit{source.ID: through}))
		namer, union := new(plan.Namer), plan.New(new(plan.Union))
		for _, name := range []string{"a", "b"} {
			insert := task.Modify(namer, plan.Modify{Table: p.table(name).Plan(), Insert: true}, task.Scan(namer, source.Plan().Changes(since, through)))
			op := union.Op.(*plan.Union)
			union.Inputs, op.From, op.Out = append(union.Inputs, insert), append(op.From, plan.IDs(insert.Columns())), nil
			for _, column := range insert.Columns() {
				op.Out = append(op.Out, namer.Column(column.Name, column.Type))
			}
		}
		w := must(p.Stage(ctx, task.Query{Options: task.Options{Background: true}, Label: "-- follow", Plan: &plan.Query{Root: union, Namer: namer}}))
		expect(t, s, "SELECT count(*) FROM a", "0")
		must(p.Commit(ctx, func(d *catalog.Draft) error { return next.Keep(d, owner) }, w))
		next.Release()
		expect(t, s, "SELECT * FROM a JOIN b USING (n, weight) ORDER BY n", "1|-1\n2|1")

		old := task.Query{Plan: &plan.Query{Root: task.Scan(namer, source.Plan().At(since)), Namer: namer}}
		if err := p.Query(ctx, old, func(*vector.Batch) error { return errors.New("it was read") }); sqlerr.CodeOf(err) != sqlerr.SnapshotTooOld {
			t.Errorf("a read of history that is not kept: %v", err)
		}
	})
}

// BenchmarkInsert reports the commits per second of writers that each insert single rows.
func BenchmarkInsert(b *testing.B) {
	for _, workers := range []int{0, 3} {
		for _, writers := range []int{1, 32} {
			b.Run(fmt.Sprintf("workers=%d/writers=%d", workers, writers), func(b *testing.B) {
				p := newPool(b, workers, coordinator.Config{DataDir: b.TempDir()})
				p.session("CREATE TABLE t (n integer, v text)")
				var begun atomic.Int64
				var all sync.WaitGroup
				b.ResetTimer()
				for range writers {
					s := p.session()
					all.Go(func() {
						for begun.Add(1) <= int64(b.N) {
							if _, err := s.Execute(b.Context(), "INSERT INTO t VALUES (1, 'one')", nil); err != nil {
								b.Error(err)
							}
						}
					})
				}
				all.Wait()
				b.StopTimer()
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
			})
		}
	}
}
