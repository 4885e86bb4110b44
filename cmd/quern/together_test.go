//go:build unix

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/querndb/quern/coordinator/flightsql"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wasm/wasmtest"
	"github.com/querndb/quern/storage/files/s3/s3test"
)

// plantObjects has one of every kind, each built on others. Rows go from readings through a
// view and a continuous query to hourly, and through a pipe to copy.readings. Both of those
// have a trigger that emits n into a table as often as its last digit says.
const plantObjects = `SET search_path = plant;
	CREATE FUNCTION echo() RETURNS trigger LANGUAGE wasm AS 'module.wasm';
	CREATE FUNCTION add(bigint, bigint) RETURNS bigint LANGUAGE wasm IMMUTABLE STRICT AS 'module.wasm';
	CREATE TYPE reading AS (at timestamptz, n bigint);
	CREATE TABLE readings OF reading;
	CREATE TABLE hourly (at timestamptz, n bigint);
	CREATE TABLE echoes (n bigint, two bigint DEFAULT add(1, 1));
	CREATE TRIGGER echo AFTER INSERT ON hourly FOR EACH ROW EXECUTE FUNCTION echo(n, echoes);
	CREATE TABLE copy.readings (at timestamptz, n bigint);
	CREATE TRIGGER echo AFTER INSERT ON copy.readings FOR EACH ROW EXECUTE FUNCTION echo(n, echoes);
	CREATE VIEW doubled AS SELECT at, add(n, n) AS n FROM readings;
	CREATE MATERIALIZED VIEW total AS SELECT count(*), sum(n) FROM readings;
	CREATE MATERIALIZED VIEW echoed AS SELECT n, sum(two) FROM echoes GROUP BY n;
	CALL create_pipe('peer', 'readings', 'quern://other/copy.readings');
	CALL create_pipe('files', 'readings', 'ROOT/feed', filter => 'add(n, 1) > 0');
	CALL create_continuous_query('hourly', 'INSERT INTO hourly SELECT min(at), max(n) FROM doubled HAVING count(*) > 0', every => '1 hour', boundary => '2000-01-01', range_start => '9000 days', range_end => '8999 days')`

const runHourly = "CALL run_continuous_query('hourly', '2020-01-01', '2200-01-01')"

// A plant is a secured cluster whose features were all set up by ann, who is no superuser.
type plant struct {
	securedCluster
	store      *s3test.Store
	admin, ann client
}

func (p *plant) login(t *testing.T, user string) client {
	c := client{must(flightsql.Login{TLS: p.tls(""), User: user, Password: adminPassword}.Dial(p.Coordinator.Flight)), t}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func startPlant(t *testing.T) *plant {
	dir, store := t.TempDir(), s3test.New(t)
	write := func(name, format string, args ...any) {
		must(0, os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, format, args...), 0o600))
	}
	must(0, os.Rename(wasmtest.Build(t, wasmtest.Awkward), filepath.Join(dir, "module.wasm")))
	write("quern", "%s", adminPassword)
	write("peers", `{"version": 1, "peers": {}}`)
	write("locations", `{"version": 1, "locations": {%q: {"endpoint": %q, "access_key": %q, "secret_key": %q}}}`, store.Root, store.Endpoint, s3test.AccessKey, s3test.SecretKey)
	run(t, dir, "certs", "certs")
	p := &plant{store: store, securedCluster: securedCluster{startCluster(t, dir, "--workers=3", "--memory=512MiB", "--certs=certs", "--password-file=quern",
		"--data-dir=data", "--allow=.", "--allow", store.Root, "--locations=locations", "--peers=peers"), dir}}
	write("peers", `{"version": 1, "peers": {"other": {"address": %q, "tls_ca": "certs/ca.crt", "user": "ann", "password": %q, "roles": ["ann"]}}}`, p.Coordinator.Flight, adminPassword)
	p.admin, p.ann = p.login(t, "quern"), p.login(t, "ann")
	p.admin.script(`CREATE USER ann PASSWORD '` + adminPassword + `' IN ROLE pg_read_server_files, pg_write_server_files;
		CREATE SCHEMA plant AUTHORIZATION ann; CREATE SCHEMA copy AUTHORIZATION ann`)
	p.ann.script(strings.ReplaceAll(plantObjects, "ROOT", store.Root))
	return p
}

func (c client) expectFailure(sql string, want sqlerr.Code) {
	c.t.Helper()
	if rows, err := c.try(c.t.Context(), sql); err == nil || sqlerr.CodeOf(err) != want {
		c.t.Errorf("%s\ngot %q, %v; want %s", sql, rows, err, want)
	}
}

// expectReadings checks the count and the sum of readings, and of all that follows it.
func (p *plant) expectReadings(want string) {
	p.t.Helper()
	p.ann.script("REFRESH MATERIALIZED VIEW total; CALL await_pipe('peer'); CALL await_pipe('files')")
	p.ann.expect("TABLE total", want)
	p.ann.expect("SELECT count(*), sum(n) FROM readings", want)
	p.ann.expect("SELECT count(*), sum(n) FROM copy.readings", want)
	p.ann.expect("SELECT sum(_weight), sum(_weight * n) FROM read_parquet('"+p.store.Root+"/feed')", want)
}

// Each step starts from what the last left.
func TestTheFeaturesTogetherUnderTLS(t *testing.T) {
	if testing.Short() {
		t.Skip("five processes compile a module")
	}
	p := startPlant(t)
	for _, step := range []func(*testing.T){p.triggers, p.retention, p.quotas, p.lostWorker, p.restore, p.privateQuery, p.dropAll} {
		step(t)
	}
}

// Pipes and continuous queries fire triggers, whose rows reach a view.
func (p *plant) triggers(*testing.T) {
	p.ann.script("INSERT INTO readings VALUES (now() - interval '3 days', 1), (now(), 2)")
	p.expectReadings("2|3")
	p.ann.expect(runHourly, "1")
	p.ann.script("REFRESH MATERIALIZED VIEW echoed")
	p.ann.expect("TABLE echoed ORDER BY n", "1|2\n2|4\n4|8")
}

func (p *plant) retention(*testing.T) {
	p.ann.script("CALL set_retention('readings', '1 day')")
	p.ann.expect("SELECT count(*), sum(n) FROM readings", "1|2") // not from the view, which may still have the old row
	p.expectReadings("1|2")
}

func (p *plant) quotas(*testing.T) {
	p.admin.script("CALL set_space_quota('copy', disk => '1')")
	p.ann.script("INSERT INTO readings VALUES (now(), 10)")
	p.ann.expectFailure("CALL await_pipe('peer')", "53400")
	p.admin.script("CALL set_space_quota('copy', disk => '0'); CALL set_space_quota('plant', tables => 1)")
	p.ann.expectFailure("CREATE MATERIALIZED VIEW more AS TABLE readings", "53400")
	p.expectReadings("2|12")
}

// A worker dies amid inserts, epochs that spill, steps of pipes, and runs. None of them fails.
func (p *plant) lostWorker(t *testing.T) {
	const rounds = 6
	var clients sync.WaitGroup
	for i, sql := range []string{"INSERT INTO readings VALUES (now(), 1)", "REFRESH MATERIALIZED VIEW total", "REFRESH MATERIALIZED VIEW echoed", runHourly} {
		c := p.login(t, "ann")
		c.script("SET search_path = plant; SET debug.force_spill = on")
		clients.Go(func() {
			for round := range rounds {
				if _, err := c.try(t.Context(), sql); err != nil {
					t.Errorf("%s: %v", sql, err)
				}
				if i == 0 && round == 1 {
					_ = syscall.Kill(p.Workers[0].PID, syscall.SIGKILL)
				}
			}
		})
	}
	clients.Wait()
	p.expectReadings("8|18")
	p.ann.script("REFRESH MATERIALIZED VIEW echoed")
	p.ann.expect("TABLE echoed ORDER BY n", "1|14\n2|4\n4|8") // each trigger's effects happened once
	p.ann.expect("SELECT n FROM hourly", "20")
	p.admin.expect("SELECT count(*) FROM system.workers", "2")
}

// A schema that is over its quota is restored too.
func (p *plant) restore(t *testing.T) {
	backup := "'" + p.store.Root + "/backup'"
	p.admin.script("CALL backup(" + backup + ")")
	got := succeed(t, p.dir, "sql", "--locations=locations", "--format=csv", "-c", "CALL restore("+backup+`); SET search_path = plant;
		INSERT INTO readings VALUES (now(), 11); `+runHourly+`; REFRESH MATERIALIZED VIEW total; REFRESH MATERIALIZED VIEW echoed;
		SELECT total.*, (SELECT sum FROM echoed WHERE n = 22) AS echoed, (SELECT count(*) FROM system.retention) AS retentions,
			(SELECT count(*) FROM system.pipes WHERE state = 'stopped') AS pipes, (SELECT max(allowed) FROM system.quotas) AS quota FROM total`)
	if !strings.HasSuffix(got, "\n9,29,4,1,2,1\n") {
		t.Errorf("after the restore, got %q", got)
	}
}

// Alice's rows are in a native table, and Bob's on S3.
func (p *plant) privateQuery(t *testing.T) {
	for _, name := range []string{"alice.user_credit.csv", "bob.user_stats.csv"} {
		must(0, os.WriteFile(filepath.Join(p.dir, name), must(os.ReadFile(filepath.Join(privateQuery, "tables", name))), 0o600))
	}
	stats := p.store.Root + "/stats.parquet"
	p.ann.script(`CREATE TABLE copy.credit AS SELECT * FROM read_csv('alice.user_credit.csv');
		COPY (SELECT * FROM read_csv('bob.user_stats.csv')) TO '` + stats + "'")
	workers := startParties(t, p.dir, [2]party{
		{`"relation": "copy.credit", "user": "ann"`, []string{"--certs=certs", "--coordinator=" + p.Coordinator.Control}},
		{fmt.Sprintf(`"path": %q`, stats), []string{"--certs=certs", "--locations=locations", "--allow", p.store.Root}},
	}, strings.NewReplacer())
	bob := start(t, p.dir, "scql", "submit", "bob.json", "--certs=certs", "--engine="+workers[1].Engine)
	defer bob.finish()
	got := run(t, p.dir, "scql", "submit", "alice.json", "--certs=certs", "--engine="+workers[0].Engine)
	if !sameResult(got.stdout, string(must(os.ReadFile(filepath.Join(privateQuery, "expected.csv")))), false, 0.01) {
		t.Errorf("got %+v", got)
	}
}

func (p *plant) dropAll(*testing.T) {
	p.admin.script("CREATE ROLE heir")
	p.admin.expectFailure("DROP USER ann", "2BP01")
	p.admin.script("REASSIGN OWNED BY ann TO heir; DROP USER ann; DROP OWNED BY heir; DROP ROLE heir")
	for _, table := range []string{"pipes", "pipe_inlets", "continuous_queries", "triggers", "functions", "materialized_views", "retention"} {
		p.admin.expect("SELECT count(*) FROM system."+table, "0")
	}
}

func TestPortsForNodesFollowTheDataNode(t *testing.T) {
	const host = "127.0.0.2"
	if listener, err := net.Listen("tcp", host+":0"); err != nil {
		t.Skip(err)
	} else {
		listener.Close()
	}
	path := filepath.Join(t.TempDir(), "ready.json")
	start(t, "", "worker", "--coordinator=", "--threads=1", "--data-dir", t.TempDir(), "--datanode", host+":0", "--ready-file", path)
	w := awaitReadyFile[ready](t, path)
	for _, address := range []string{w.Views, w.Raft, w.Container} {
		if !strings.HasPrefix(address, host+":") {
			t.Errorf("got %+v", w)
		}
	}
}

func TestTheShellListsViewsFunctionsAndRoles(t *testing.T) {
	got := succeed(t, "", "sql", "--format=csv", "-c", "CREATE MATERIALIZED VIEW v AS SELECT 1; CREATE ROLE staff", "-c", `\dm v*`, "-c", `\df`, "-c", `\du st*`)
	for _, want := range []string{"\npublic,v,", ",parameters,result\n", "member_of\nstaff,f,"} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, which lacks %q", got, want)
		}
	}
}
