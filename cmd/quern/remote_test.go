//go:build unix

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/filestest"
	"github.com/querndb/quern/storage/files/mount"
	"github.com/querndb/quern/storage/files/s3"
	"github.com/querndb/quern/storage/files/s3/s3test"
)

func succeed(t testing.TB, dir string, args ...string) string {
	t.Helper()
	r := run(t, dir, args...)
	if r.status != 0 {
		t.Fatalf("%q: %s", args, r.stderr)
	}
	return r.stdout
}

// direct reaches a store past its proxy.
func direct(store *s3test.Store) files.System {
	return must(s3.New(s3.Settings{Endpoint: store.Direct}))
}

func series(rows int) string {
	return fmt.Sprintf("(SELECT n, n %% 3 AS k, md5(n::text) AS h FROM generate_series(1, %d) g(n))", rows)
}

func TestRemoteTablesOnACluster(t *testing.T) {
	store, dir := s3test.New(t), t.TempDir()
	tables, locations := store.Root+"/tables", filepath.Join(dir, "locations.json")
	filestest.Put(t, direct(store), tables+"/tiny.csv", []byte("a\n1\n"))
	filestest.Put(t, files.Local{}, locations, fmt.Appendf(nil, `{"version": 1, "locations": {%q: {"endpoint": %q, "access_key": %q, "secret_key": %q}}}`,
		store.Root, store.Endpoint, s3test.AccessKey, s3test.SecretKey))
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	c := startCluster(t, dir, "--workers=2", "--cache=0", "--log-level=debug", "--tables", tables, "--allow", store.Root, "--allow", dir, "--locations", locations)
	t.Setenv("AWS_SECRET_ACCESS_KEY", s3test.SecretKey)
	want := func(sql, want string) {
		if t.Helper(); c.value(sql) != want {
			t.Errorf("%s: got %q, want %q", sql, c.value(sql), want)
		}
	}
	fails := func(sql string, causes ...string) {
		t.Helper()
		r := c.client(sql).finish()
		for _, cause := range causes {
			if r.status != exitFailure || !strings.Contains(r.stderr, cause) || strings.Contains(r.stderr, s3test.SecretKey) {
				t.Errorf("%s: want %q, got %+v", sql, cause, r)
			}
		}
	}

	store.Inject(s3test.Sometimes(0.1))
	for name, options := range map[string]string{"p.parquet": "FORMAT parquet", "c.csv.gz": "FORMAT csv", "j.jsonl": "FORMAT json", "parts": "FORMAT parquet, PARTITION_BY (k)"} {
		table, _, _ := strings.Cut(name, ".")
		want(fmt.Sprintf("COPY %s TO '%s/%s' (%s); SELECT sum(n), count(DISTINCT h) FROM %s WHERE k = 1", series(30_000), tables, name, options, table), "149995000,10000")
	}
	want(fmt.Sprintf("COPY %s TO '%s/parts' (FORMAT csv, PARTITION_BY (k), OVERWRITE true); SELECT count(*) FROM parts", series(2), tables), "2")
	store.Inject(nil)
	fails(fmt.Sprintf("COPY (SELECT 1 / (n - 9000) FROM %s s) TO '%s/failed.csv'", series(10_000), tables), "22012")
	if got := succeed(t, dir, "fs", "ls", "-r", tables); strings.Contains(got, files.TemporaryPrefix) || strings.Contains(got, "failed") {
		t.Errorf("left behind:\n%s", got)
	}
	if got := c.value("EXPLAIN ANALYZE SELECT max(h) FROM p"); !strings.Contains(got, "remote requests") || !strings.Contains(got, "remote bytes") {
		t.Errorf("the profile lacks the traffic:\n%s", got)
	}
	through := strings.Replace(tables, "s3://", "broker+s3a://"+c.Workers[0].Broker+"/", 1)
	got := succeed(t, dir, "sql", "--format=csv", "--tables", through, "-c",
		fmt.Sprintf("COPY (SELECT sum(n) FROM p JOIN j USING (n)) TO '%s/total.csv' (HEADER true); SELECT * FROM total", through))
	if got != "sum\n450015000\n" {
		t.Errorf("through the broker: %q", got)
	}

	// The object is replaced once the coordinator has read its footer.
	want(fmt.Sprintf("COPY %s TO '%s/r.parquet'; COPY %s TO '%s/new.parquet'", series(10), tables, series(5000), dir), "")
	var gets int
	var mu sync.Mutex
	store.Inject(func(r *http.Request) s3test.Fault {
		mu.Lock()
		defer mu.Unlock()
		if r.Header.Get("Range") != "" {
			if gets++; gets == 2 {
				filestest.Put(t, direct(store), tables+"/r.parquet", must(os.ReadFile(dir+"/new.parquet")))
			}
		}
		return s3test.Pass
	})
	fails("SELECT count(h) FROM r", "r.parquet", "changed while the query was running")
	want("SELECT count(h) FROM r", "5000")

	store.Inject(func(r *http.Request) s3test.Fault {
		return map[bool]s3test.Fault{true: s3test.Deny}[r.Header.Get("Range") != ""]
	})
	fails("SELECT max(h) FROM p", "42501", tables+"/p.parquet", "access denied")
	store.Inject(nil)
	fails("SELECT * FROM read_csv('s3://"+s3test.Bucket+"/elsewhere.csv')", "42501")
	fails("SELECT * FROM read_json('"+locations+"')", "42501")
	want("SELECT a FROM tiny", "1")
	c.awaitIdle()
	signalProcess(t, c.Process.Pid, syscall.SIGINT)
	if log := c.finish().stderr; strings.Contains(log, s3test.SecretKey) || strings.Contains(log, s3test.AccessKey) {
		t.Errorf("a key is in the log:\n%s", log)
	}
}

func TestASelectiveQueryFetchesLittle(t *testing.T) {
	store, dir := s3test.New(t), t.TempDir()
	succeed(t, dir, "sql", "--threads=1", "-c", fmt.Sprintf("COPY %s TO '%s/t.parquet' (ROW_GROUP_SIZE 5000)", series(200_000), store.Root))
	size := must(direct(store).Stat(t.Context(), store.Root+"/t.parquet")).Size
	store.Bytes.Store(0)
	got := succeed(t, dir, "sql", "--format=csv", "--tables", store.Root, "-c", "SELECT h = md5('123456') AS same FROM t WHERE n = 123456")
	if fetched := store.Bytes.Load(); got != "same\nt\n" || fetched > size/10 {
		t.Errorf("got %q from %d of %d bytes", got, fetched, size)
	}
}

func TestFileCommands(t *testing.T) {
	store, dir := s3test.New(t), t.TempDir()
	for _, name := range []string{"in/a.txt", "in/d/b.txt"} {
		filestest.Put(t, files.Local{}, filepath.Join(dir, name), []byte(name+"\n"))
	}
	if r := run(t, dir, "fs", "cp", "-r", "--progress", "in", store.Root+"/"); r.status != 0 || !strings.Contains(r.stderr, "100%") {
		t.Errorf("got %+v", r)
	}
	succeed(t, dir, "fs", "mv", store.Root+"/in/d", store.Root+"/e")
	succeed(t, dir, "fs", "mv", store.Root+"/in/*.txt", "out/")
	if got := succeed(t, dir, "fs", "cat", "out/a.txt", store.Root+"/e/b.txt"); got != "in/a.txt\nin/d/b.txt\n" {
		t.Errorf("got %q", got)
	}
	if got := strings.Fields(succeed(t, dir, "fs", "ls", store.Root+"/e")); len(got) != 3 || got[0] != "11" || got[2] != store.Root+"/e/b.txt" {
		t.Errorf("got %q", got)
	}
	for args, code := range map[string]string{
		"rm " + store.Root + "/e": "42809", "cat " + store.Root + "/in/a.txt": "58P01", "cp -r in in/d": "22023", "mv " + store.Root + "/e/b.txt out/a.txt": "58P02",
	} {
		if r := run(t, dir, append([]string{"fs"}, strings.Fields(args)...)...); r.status != exitFailure || !strings.Contains(r.stderr, code) {
			t.Errorf("%s: want %s, got %+v", args, code, r)
		}
	}
	succeed(t, dir, "fs", "rm", "-r", store.Root+"/e")
	if left, _ := files.Glob(t.Context(), mount.Default(), store.Root+"/**"); len(left) > 0 {
		t.Errorf("left: %v", left)
	}
}
