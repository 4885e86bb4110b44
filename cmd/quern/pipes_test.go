//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/querndb/quern/storage/files/s3/s3test"
)

// peersFile lists one peer, "other", with some members of JSON.
func peersFile(t *testing.T, members string) string {
	path := filepath.Join(t.TempDir(), "peers.json")
	must(0, os.WriteFile(path, fmt.Appendf(nil, `{"version": 1, "peers": {"other": {%s}}}`, members), 0o600))
	return path
}

func TestAPipeLeavesEqualTablesThoughBothEndsAreKilled(t *testing.T) {
	t.Parallel()
	rounds, workers := 1, 1
	if os.Getenv("QUERN_SOAK") != "" {
		rounds, workers = 8, 3
	} else if testing.Short() {
		t.Skip("it runs four processes")
	}
	folder, target := t.TempDir(), startRig(t, workers, nil)
	source := startRig(t, workers, []string{"--allow", folder}, "--peers", peersFile(t, fmt.Sprintf(`"address": %q`, target.flight)))
	source.connect("CREATE TABLE t AS SELECT n % 40 AS k, n % 3 AS v FROM generate_series(1, 2000) g(n)",
		"CALL create_pipe('to_peer', 't', 'quern://other/t')", fmt.Sprintf("CALL create_pipe('to_files', 't', '%s/t')", folder))

	writing, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		random := rand.New(rand.NewPCG(1, 2))
		for i := 0; writing.Err() == nil; i++ {
			sql := fmt.Sprintf([]string{
				"INSERT INTO t SELECT %d, n %% 2 FROM generate_series(1, 30) g(n)", "UPDATE t SET v = v + 1 WHERE k = %d", "DELETE FROM t WHERE k = %d AND v %% 2 = 1",
			}[i%3], random.IntN(40))
			if i%100 == 99 {
				sql = "TRUNCATE t"
			}
			_, _ = source.try(t.Context(), sql) // whether or not it took effect, the ends must agree
			time.Sleep(20 * time.Millisecond)
		}
	})
	for round := range rounds {
		for _, kill := range []struct {
			victim *puppet
			step   string
		}{
			{source.coordinator, "pipe.delivered"}, // the target has a step that the source has not recorded
			{target.coordinator, "pipe.applied"},   // and has not said so
			{target.workers[round%workers], "disk.written"},
			{target.coordinator, "commit.staged"},
			{source.workers[round%workers], "disk.written"},
			{source.coordinator, "commit.recorded"},
		} {
			kill.victim.signalAt(kill.step, 2+round, syscall.SIGKILL)
			eventually(t, "a process dies at "+kill.step, kill.victim.ended)
			kill.victim.rig.heal()
		}
	}
	stop()
	writer.Wait()

	// This commits after any write that was in doubt, and leaves the table with rows.
	source.await("INSERT INTO t VALUES (-1, 0), (-1, 0)", "")
	source.await("CALL await_pipe('to_peer')", "")
	source.await("CALL await_pipe('to_files')", "")
	const counts = "SELECT k, v, count(*) FROM t GROUP BY 1, 2 ORDER BY 1, 2"
	from := source.connect()
	want := from.value(counts)
	target.connect().expect(counts, want)
	from.expect(fmt.Sprintf("SELECT k, v, sum(_weight) FROM read_parquet('%s/t') GROUP BY 1, 2 HAVING sum(_weight) <> 0 ORDER BY 1, 2", folder), want)
	from.expect(fmt.Sprintf("SELECT count(DISTINCT _commit) > 6 FROM read_parquet('%s/t')", folder), "t")
	if snapshots := must(filepath.Glob(folder + "/t/*-snapshot.*")); len(snapshots) != 1 {
		t.Errorf("the snapshots are %q", snapshots)
	}
}

func TestAPipeToS3GoesOnInTheNextRun(t *testing.T) {
	store, dir := s3test.New(t), t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "locations"), fmt.Appendf(nil, `{"version": 1, "locations": {%q: {"endpoint": %q, "access_key": %q, "secret_key": %q}}}`,
		store.Root, store.Endpoint, s3test.AccessKey, s3test.SecretKey), 0o600))
	sql := func(text string) string {
		t.Helper()
		return succeed(t, dir, "sql", "--data-dir=data", "--locations=locations", "--format=csv", "-c", strings.ReplaceAll(text, "FEED", store.Root+"/feed"))
	}
	sql("CREATE TABLE t AS SELECT 1 AS n; CALL create_pipe('p', 't', 'FEED'); CALL await_pipe('p'); UPDATE t SET n = 2")
	got := sql("CALL await_pipe('p'); INSERT INTO t VALUES (3); CALL await_pipe('p'); SELECT n, _weight FROM read_parquet('FEED') ORDER BY _commit, _weight")
	if want := "n,_weight\n1,1\n1,-1\n2,1\n3,1\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAPipeLogsInUnderTLSAndKeepsItsPassword(t *testing.T) {
	t.Parallel()
	const password, wrong = "opensesame", "notsesame"
	dir := t.TempDir()
	run(t, dir, "certs", "certs")
	must(0, os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o600))
	target := startCluster(t, dir, "--certs=certs", "--password-file=password")
	login := func(password, more string) string {
		return fmt.Sprintf(`"address": %q, "password": %q%s`, target.Coordinator.Flight, password, more)
	}
	secure := `, "tls_ca": "certs/ca.crt", "roles": ["ann"]`
	path := peersFile(t, login(wrong, secure))
	source := startCluster(t, dir, "--peers", path, "--allow", filepath.Dir(path), "--log-level=debug", "--data-dir=data")
	sql := connect(t, source.Coordinator.Flight, "CREATE TABLE t AS SELECT 7 AS n", "CREATE USER ann", "CREATE USER bob", "GRANT SELECT ON t TO PUBLIC")
	var said strings.Builder
	as := func(user, statement, want string) {
		t.Helper()
		r := run(t, "", "sql", "--connect", source.Coordinator.Flight, "--user", user, "-c", statement)
		if said.WriteString(r.stderr); (want == "") != (r.status == 0) || !strings.Contains(r.stderr, want) {
			t.Fatalf("%s: got %+v, want %q", statement, r, want)
		}
	}
	const create, await = "CALL create_pipe('p', 't', 'quern://other/t')", "CALL await_pipe('p')"
	as("bob", create, "42501")
	as("quern", "CALL create_pipe('p', 't', 'quern://unlisted/t')", "42501")
	as("quern", "CALL create_pipe('p', 't', 'outside')", "42501")
	as("quern", fmt.Sprintf("SELECT * FROM read_json('%s')", path), "42501")
	as("ann", create, "")
	as("ann", await, "28P01")
	said.WriteString(sql.value("TABLE system.pipes"))
	for _, c := range [][2]string{
		{login(password, `, "roles": ["ann"]`), "08006"}, {login(password, `, "tls": true, "roles": ["ann"]`), "at peer other"},
		{login(password, `, "tls_ca": `+password), "22023"}, {login(password, secure), ""},
	} {
		must(0, os.Rename(peersFile(t, c[0]), path))
		as("ann", await, c[1])
	}
	there := func(statement string) string {
		return run(t, dir, "sql", "--connect", target.Coordinator.Flight, "--tls-ca=certs/ca.crt", "--password-file=password", "--format=csv", "-c", statement).stdout
	}
	if got := there("TABLE t"); got != "n\n7\n" {
		t.Errorf("the target has %q", got)
	}
	said.WriteString(sql.value("TABLE system.queries") + there("TABLE system.queries") + string(must(os.ReadFile(filepath.Join(dir, "data", "catalog.db")))))
	for _, c := range []*testCluster{source, target} {
		must(0, c.Process.Signal(syscall.SIGTERM))
		said.WriteString(c.finish().stderr)
	}
	if text := said.String(); strings.Contains(text, "sesame") || !strings.Contains(text, "a pipe failed") {
		t.Errorf("a password shows, or the log is missing, in %q", text)
	}
}
