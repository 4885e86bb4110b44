//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
)

// A loss is the death of one process inside an operation.
type loss struct {
	// at is the coordinator's step in the operation.
	at string
	// worker is the step at which, after that, the first worker to come to it dies. The operation
	// must need one, if only to deliver its commit. With "", it is the coordinator that dies.
	worker string
}

// lossesOf returns the quick ones, and in a soak the others too.
func lossesOf(t *testing.T, quick []loss, others ...loss) []loss {
	if testing.Short() {
		t.Skip("it waits out elections")
	}
	if t.Parallel(); soaking {
		return append(quick, others...)
	}
	return quick
}

// suffer calls begin, which must not wait for the operation, and returns once the process is dead.
func (r *rig) suffer(l loss, begin func()) {
	r.t.Helper()
	r.note("a loss at %+v", l)
	r.coordinator.signalAt(l.at, 1, syscall.SIGSTOP)
	begin()
	eventually(r.t, "the coordinator comes to "+l.at, r.coordinator.struck)
	if l.worker == "" {
		r.coordinator.kill()
		return
	}
	r.killFirstAt(l.worker, r.coordinator.revive)
}

// killFirstAt kills the first worker to come to a step after begin. Until it is dead, no other passes that step.
func (r *rig) killFirstAt(step string, begin func()) {
	r.t.Helper()
	for _, w := range r.workers {
		w.signalAt(step, 1, syscall.SIGSTOP)
	}
	begin()
	eventually(r.t, "a worker comes to "+step, func() bool { return slices.ContainsFunc(r.workers, (*puppet).struck) })
	victim := r.workers[slices.IndexFunc(r.workers, (*puppet).struck)]
	victim.kill()
	for _, w := range r.workers {
		if w != victim {
			w.revive()
		}
	}
}

// sufferIn runs a statement through a loss, and reports whether it succeeded.
func (r *rig) sufferIn(l loss, sql string) bool {
	r.t.Helper()
	done := make(chan error, 1)
	r.suffer(l, func() {
		go func() {
			_, err := r.try(r.t.Context(), sql)
			done <- err
		}()
	})
	err := <-done
	r.t.Logf("%s, with a loss at %+v: %v", sql, l, err)
	if code := sqlerr.CodeOf(err); err != nil && code != sqlerr.ConnectionFailure && code != sqlerr.InsufficientResources {
		r.t.Fatalf("the error is %s, which is not that of a loss", code)
	}
	return err == nil
}

func listingOf(folder string) string {
	entries, _ := os.ReadDir(folder) // it may be missing
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func TestALossDuringABackupOrARestore(t *testing.T) {
	const (
		everything = "SELECT count(*), sum(n), count(DISTINCT note), (SELECT sum(n) FROM small), (TABLE total) FROM shop.large"
		want       = "60000|1800030000|60000|55|1800030000"
	)
	// Each backup is read by the restore in the same place.
	restores := lossesOf(t, []loss{{"restore.placed", "disk.written"}}, loss{"restore.begun", "disk.written"}, loss{"restore.placed", "net.container"}, loss{at: "restore.staged"})
	backups := []loss{{"backup.begun", "net.datanode.write"}, {at: "backup.copied"}, {"backup.begun", "net.datanode.read"}, {at: "backup.begun"}}
	dir := t.TempDir()
	source := startRig(t, 3, []string{"--allow", dir})
	source.connect().script(`CREATE SCHEMA shop; CREATE TABLE shop.large AS SELECT n, md5(n::text) AS note FROM generate_series(1, 60000) g(n);
		CREATE TABLE small AS SELECT generate_series(1, 10) AS n; CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM shop.large`)
	for i, l := range restores {
		folder := filepath.Join(dir, fmt.Sprint(i))
		target, restore := startRig(t, 3, []string{"--allow", dir}), "CALL restore('"+folder+"')"
		if source.heal(); !source.sufferIn(backups[i], "CALL backup('"+folder+"')") {
			if left := listingOf(folder); left != "" && backups[i].worker != "" {
				t.Fatalf("a backup that failed left %s", left)
			}
			target.connect().expectFailure(restore, sqlerr.UndefinedFile)
			source.heal()
			must(0, os.RemoveAll(folder))
			source.connect("CALL backup('" + folder + "')")
		}
		if got := listingOf(folder) + ": " + listingOf(folder+"/tables"); strings.Contains(got, " .") || !strings.HasPrefix(got, "catalog.json manifest.json tables:") {
			t.Fatalf("the backup has %s", got)
		}

		if !target.sufferIn(l, restore) {
			target.heal()
			target.connect().expect("SELECT count(*) FROM information_schema.tables WHERE table_schema IN ('public', 'shop')", "0")
			target.connect(restore)
		}
		target.connect().expect(everything, want)
		target.heal()
		target.connect().awaitReplicas(3)
		target.connect("INSERT INTO shop.large VALUES (1, '')", "REFRESH MATERIALIZED VIEW total").expect("TABLE total", "1800030001")
		for _, p := range target.all() {
			p.kill()
		}
	}
}

// Alice's rows are in the rig, of which her own worker holds none. The view makes the workers
// exchange them, which nothing else does.
func TestAWorkerLostDuringAPrivateQuery(t *testing.T) {
	lossesOf(t, nil)
	dir, tables := t.TempDir(), must(filepath.Abs(filepath.Join(privateQuery, "tables")))
	r := startRig(t, 3, []string{"--allow", tables})
	c := r.connect("CREATE TABLE copies AS SELECT * FROM read_csv('"+tables+"/alice.user_credit.csv'), generate_series(1, 3000)",
		"CREATE VIEW credit AS SELECT DISTINCT id, credit_rank, income, age FROM copies")
	parties := startParties(t, dir, [2]party{{`"relation": "credit", "user": "quern"`, []string{"--coordinator=" + r.coordinator.Control}}, {}}, strings.NewReplacer())
	var alice, bob *process
	r.killFirstAt("net.exchange", func() {
		alice = start(t, dir, "scql", "submit", "alice.json", "--engine="+parties[0].Engine)
		bob = start(t, dir, "scql", "submit", "bob.json", "--engine="+parties[1].Engine)
	})
	if got := alice.finish(); !sameResult(got.stdout, string(must(os.ReadFile(filepath.Join(privateQuery, "expected.csv")))), false, 0.01) {
		t.Errorf("Alice got %+v", got)
	}
	if got := bob.finish(); got.status != 0 {
		t.Errorf("Bob got %+v", got)
	}
	c.expect(`SELECT attempts > 1 FROM system.queries WHERE query LIKE 'SELECT "id"%'`, "t")
}

func TestALossDuringAScheduledRun(t *testing.T) {
	losses := lossesOf(t, []loss{{"continuous.begun", "disk.written"}, {at: "continuous.written"}},
		loss{"continuous.inserted", "net.datanode.read"}, loss{"continuous.staged", "disk.written"}, loss{at: "continuous.inserted"}, loss{at: "continuous.staged"})
	r := startRig(t, 3, nil)
	// A run covers two seconds, and so replaces a row of the run before it.
	r.connect().script(`CREATE TABLE readings AS SELECT date_trunc('second', now()) + n * interval '250 ms' AS at FROM generate_series(-40, 8000) g(n);
		CREATE TABLE seconds (at timestamptz, readings bigint); CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM seconds;
		CALL create_continuous_query('q', $$INSERT INTO seconds SELECT time_bucket('1 second') AS s, count(*) FROM readings GROUP BY s$$, '1 second', '2 seconds')`)
	const whole = "SELECT count(*) = count(DISTINCT at), count(*) = extract(epoch FROM max(at) - min(at)) + 1, min(readings), max(readings) FROM seconds"
	r.await("SELECT runs > 0 FROM system.continuous_queries", "t")
	for _, l := range losses {
		r.suffer(l, func() {})
		r.heal()
		c := r.connect()
		c.expect(whole, "t|t|4|4")
		// One more run may have been under way.
		r.await(fmt.Sprintf("SELECT runs > %d + 1, skipped FROM system.continuous_queries", c.number("SELECT runs FROM system.continuous_queries")), "t|0")
		c.expect(whole, "t|t|4|4")
	}
	r.connect("CALL drop_continuous_query('q')", "REFRESH MATERIALIZED VIEW total", "SET debug.rewrites = off").expect("SELECT (TABLE total) = count(*) FROM seconds", "t")
}

// The view sees rows go only when they are swept, and nothing here but the schedule sweeps them.
func TestALossDuringASweepUnderAView(t *testing.T) {
	losses := lossesOf(t, []loss{{"sweep.begun", "disk.written"}, {at: "sweep.staged"}}, loss{"sweep.staged", "disk.written"}, loss{at: "sweep.ended"})
	r := startRig(t, 3, nil)
	const before, after, built = "3000|4501500", "1000|1501500", "SELECT last_build_at FROM system.materialized_views"
	for _, l := range losses {
		c := r.connect()
		c.script(`CREATE TABLE readings WITH (sort_key = 'n') AS SELECT n, now() + interval '1 day' * CASE n % 3 WHEN 0 THEN 1 ELSE -1 END AS at FROM generate_series(1, 3000) g(n);
			CREATE MATERIALIZED VIEW total AS SELECT count(*), sum(n) FROM readings`)
		c.expect("TABLE total", before)
		first := c.value(built)
		r.suffer(l, func() { go r.try(t.Context(), "CALL set_retention('readings', '1 minute')") }) //nolint:errcheck // the sweep shows that it took effect
		r.heal()
		c = r.connect()
		c.expect("SELECT count(*), sum(n) FROM readings", after)
		eventually(t, "the view has lost the expired rows", func() bool {
			got := c.value("TABLE total")
			if got != before && got != after {
				t.Fatalf("after a loss at %+v, the view has %s", l, got)
			}
			return got == after
		})
		c.script("CALL set_retention('readings', NULL); REFRESH MATERIALIZED VIEW total")
		c.expect("SELECT count(*), sum(n), (SELECT count FROM total) FROM readings", after+"|1000")
		c.expect(built, first)
		c.script("DROP TABLE readings CASCADE")
	}
}
