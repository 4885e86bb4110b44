//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

// fillTable makes rows in memory, and segments in every region.
const fillTable = `CREATE TABLE t (n bigint, s text); INSERT INTO t VALUES (0, 'few');
	INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 100000) g(n)`

const (
	sumTable = "SELECT count(*), sum(n), sum(length(s)) FROM t"
	tableSum = "100001|5000050000|3200003"
)

func (c client) expect(sql, want string) {
	c.t.Helper()
	if got := c.value(sql); got != want {
		c.t.Fatalf("%s\ngot %q, want %q", sql, got, want)
	}
}

func (c client) script(sql string) {
	c.t.Helper()
	for statement := range strings.SplitSeq(sql, ";") {
		c.value(statement)
	}
}

// awaitReplicas waits until every region has n replicas, all sound and up to date.
func (c client) awaitReplicas(n int) {
	c.t.Helper()
	eventually(c.t, fmt.Sprintf("every region has %d replicas", n), func() bool {
		return c.value(fmt.Sprintf(`SELECT bool_and(ok) FROM (SELECT count(*) = %d AND bool_and(role IN ('leader', 'follower')) AND bool_or(role = 'leader')
			AND sum(missing_containers) = 0 AND min(log_index) = max(log_index) AS ok FROM system.regions GROUP BY region) r`, n)) == "t"
	})
}

func (c *testCluster) stop(t *testing.T) {
	signalProcess(t, c.Process.Pid, syscall.SIGINT)
	if r := c.finish(); r.status != 0 {
		t.Fatalf("%+v", r)
	}
}

// addWorker starts one more on a data directory, and returns once it has joined.
func (c *testCluster) addWorker(t *testing.T, dir string) *process {
	p := start(t, "", "worker", "--threads=1", "--data-dir", dir, "--coordinator", c.Coordinator.Control)
	eventually(t, "the worker joins", func() bool {
		return c.value(fmt.Sprint("SELECT count(node) FROM system.workers WHERE pid = ", p.Process.Pid)) == "1"
	})
	return p
}

func runIn(t *testing.T, dir, sql string, args ...string) result {
	return run(t, "", append([]string{"sql", "--format=csv", "--threads=1", "--data-dir", dir, "-c", sql}, args...)...)
}

func expectRefusal(t *testing.T, r result, words string) {
	t.Helper()
	if r.status != 1 || !strings.Contains(r.stderr, words) {
		t.Fatalf("got %+v, want %q", r, words)
	}
}

func TestADataDirectoryGrowsIntoAClusterAndShrinksAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	expectSum := func(args ...string) {
		t.Helper()
		if r := runIn(t, dir, sumTable, args...); !strings.HasSuffix(r.stdout, strings.ReplaceAll(tableSum, "|", ",")+"\n") {
			t.Fatalf("%+v", r)
		}
	}
	runIn(t, dir, "SELECT 1")
	if _, err := os.Stat(filepath.Join(dir, "nodes")); err == nil {
		t.Fatal("a query on no table made a node directory")
	}
	runIn(t, dir, fillTable)
	expectSum()

	c := startCluster(t, "", "--workers=3", "--data-dir", dir, "--allow", dir)
	sql := connect(t, c.Coordinator.Flight)
	sql.expect(sumTable, tableSum)
	sql.awaitReplicas(3)
	expectRefusal(t, runIn(t, dir, "SELECT 1"), "in use by another process")
	expectRefusal(t, c.client("SELECT * FROM read_json('"+dir+"/nodes/1/node.json')").finish(), "42501")
	c.stop(t)

	expectRefusal(t, runIn(t, dir, sumTable), "--workers 3")
	expectRefusal(t, runIn(t, dir, "INSERT INTO t VALUES (1)", "--workers=1"), "--workers 3")
	expectSum("--workers=2")
	if r := runIn(t, dir, "CALL drain_worker(1); CALL drain_worker(2)", "--workers=3"); r.status != 0 {
		t.Fatalf("%+v", r)
	}
	expectSum()

	if err := os.Remove(filepath.Join(dir, "catalog.db")); err != nil {
		t.Fatal(err)
	}
	expectRefusal(t, runIn(t, dir, "CREATE TABLE u (n int)"), "another cluster")
	expectRefusal(t, run(t, "", "cluster", "--data-dir", dir, "--ready-file", filepath.Join(t.TempDir(), "ready")), "another cluster")
}

func TestTemporaryTablesLeaveNothing(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	for _, workers := range []string{"--workers=0", "--workers=3"} {
		r := run(t, "", "sql", workers, "--format=csv", "-c", "CREATE TABLE t AS SELECT 7 AS n; SELECT n FROM t")
		if left := must(os.ReadDir(temporary)); r != (result{stdout: "n\n7\n"}) || len(left) > 0 {
			t.Errorf("%s: %+v, leaving %v", workers, r, left)
		}
	}
}

func TestWorkersDieAndAreReplaced(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := startCluster(t, "", "--workers=3", "--data-dir", dir, "--replace-after=1s")
	sql := connect(t, c.Coordinator.Flight)
	sql.script(fillTable)
	signalProcess(t, c.Workers[0].PID, syscall.SIGKILL)
	sql.script("CREATE SCHEMA s; CREATE TABLE s.u AS SELECT * FROM t WHERE n < 10; UPDATE t SET n = -n WHERE n = 0")
	sql.expect(sumTable, tableSum)

	spare := c.addWorker(t, t.TempDir())
	sql.awaitReplicas(3)
	signalProcess(t, c.Workers[1].PID, syscall.SIGKILL)
	sql.expect("SELECT count(*) FROM t JOIN s.u USING (n)", "10")
	sql.script("DROP SCHEMA s CASCADE")

	c.addWorker(t, dir)
	c.addWorker(t, dir)
	sql.awaitReplicas(3)
	sql.value("CALL drain_worker(" + sql.value(fmt.Sprint("SELECT node FROM system.workers WHERE pid = ", spare.Process.Pid)) + ")")
	sql.expect("SELECT count(DISTINCT node), count(DISTINCT schema_name) FROM system.regions", "3|1")
	sql.expect(sumTable, tableSum)
}

func TestARollingRestartFailsNoWrite(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := startCluster(t, "", "--workers=3", "--data-dir", dir)
	sql, writer := connect(t, c.Coordinator.Flight, "CREATE TABLE t (n bigint)"), connect(t, c.Coordinator.Flight)
	var written atomic.Int64
	var done atomic.Bool
	var writing sync.WaitGroup
	defer writing.Wait()
	defer done.Store(true)
	writing.Go(func() {
		for !done.Load() {
			if _, err := writer.try(t.Context(), fmt.Sprintf("INSERT INTO t VALUES (%d)", written.Add(1))); err != nil {
				t.Error(err)
			}
		}
	})
	for _, w := range c.Workers {
		signalProcess(t, w.PID, syscall.SIGTERM)
		eventually(t, "the worker exits", func() bool { return syscall.Kill(w.PID, 0) != nil })
		c.addWorker(t, dir)
		eventually(t, "it has heard from every leader", func() bool {
			return sql.value("SELECT bool_and(role <> 'lost' AND log_index > 0) FROM system.regions") == "t"
		})
	}
	done.Store(true)
	writing.Wait()
	sql.expect("SELECT count(*), count(DISTINCT n), max(node) FROM t, (SELECT max(node) AS node FROM system.regions) r",
		strings.Repeat(strconv.FormatInt(written.Load(), 10)+"|", 2)+"3")
}

func TestAFlippedByteIsRepairedWhileQueriesStayRight(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	c := startCluster(t, "", "--workers=3", "--data-dir", dir, "--cache=0")
	sql := connect(t, c.Coordinator.Flight)
	sql.script(fillTable + "; CALL flush()")
	sql.awaitReplicas(3)
	// flip damages every large segment on one node, and returns what they were.
	flip := func(node string) map[string]string {
		originals := map[string]string{}
		for _, path := range must(filepath.Glob(filepath.Join(dir, "nodes", node, "containers", "*", "*"))) {
			if data, _ := os.ReadFile(path); len(data) > 50000 {
				originals[path] = string(data)
				data[len(data)/2] ^= 1
				if err := os.WriteFile(path, data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
		}
		if len(originals) == 0 {
			t.Fatal("there is no segment to damage")
		}
		return originals
	}
	const hashTable = "SELECT count(*) FROM t WHERE s = md5(n::text)"
	flip("1")
	sql.expect(hashTable, "100000")
	sql.value("CALL scrub()")

	originals := flip("2")
	if got := sql.value("CALL scrub()"); !strings.Contains(got, fmt.Sprintf("|%d|%[1]d", len(originals))) {
		t.Errorf("with %d damaged, the scrub gave\n%s", len(originals), got)
	}
	for path, original := range originals {
		if string(must(os.ReadFile(path))) != original {
			t.Errorf("%s is not repaired", path)
		}
	}
	// A scan that began before the repair may yet report what it saw, until the next.
	eventually(t, "every copy is healthy", func() bool { return sql.value("SELECT DISTINCT state FROM system.containers") == "closed" })
	sql.expect(hashTable, "100000")
}
