//go:build unix

package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	arrowsql "github.com/apache/arrow/go/v15/arrow/flight/flightsql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/querndb/quern/coordinator/flightsql"
	"github.com/querndb/quern/idl/common"
	"github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/rpc"
)

// Every password has the marker in it, so that one search finds any leak.
const marker, adminPassword, annPassword = "hunter2", "admin-" + marker, "änn-" + marker

// A securedCluster has TLS, passwords, and a user ann who may read only the table sales.
// SQL may write anywhere in dir, but for the secrets there.
type securedCluster struct {
	*testCluster
	dir string
}

func startSecured(t *testing.T) securedCluster {
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(dir+"/quern", []byte(adminPassword+"\n"), 0o600), os.WriteFile(dir+"/ann", []byte(annPassword), 0o600),
		os.WriteFile(dir+"/config", nil, 0o600), os.Mkdir(dir+"/tables", 0o700), os.Symlink("data", dir+"/link")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"certs", "foreign"} {
		if got := run(t, dir, "certs", name); got.status != 0 {
			t.Fatalf("got %+v", got)
		}
	}
	c := securedCluster{startCluster(t, dir, "--workers=2", "--certs=certs", "--password-file=quern",
		"--config=config", "--data-dir=data", "--tables=tables", "--allow=.", "--log-level=debug", "--slow-query=1ns"), dir}
	if got := c.shell("quern", `COPY (SELECT n FROM generate_series(1, 100000) g(n)) TO 'tables/sales' WITH (format parquet);
		COPY (SELECT 1 AS pay) TO 'tables/salaries.csv'; CREATE USER ann PASSWORD '`+annPassword+`'; GRANT SELECT ON sales TO ann`); got.status != 0 {
		t.Fatalf("got %+v", got)
	}
	return c
}

func (c securedCluster) shell(user, sql string) result {
	return run(c.t, c.dir, "sql", "--connect", c.Coordinator.Flight, "--tls-ca=certs/ca.crt", "--user", user, "--password-file", user, "--format=csv", "-c", sql)
}

// tls trusts the cluster, and shows the certificate at a path without its extension, if any.
func (c securedCluster) tls(certificate string) *tls.Config {
	config := must(certs.Client(c.dir + "/certs/ca.crt"))
	if path := filepath.Join(c.dir, certificate); certificate != "" {
		config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(path+".crt", path+".key"))}
	}
	return config
}

func (c securedCluster) postgres(user, password, options string) (*pgx.Conn, error) {
	config := must(pgx.ParseConfig("postgres://" + c.Coordinator.Postgres + "/quern?" + cmp.Or(options, "sslmode=verify-full&sslrootcert="+c.dir+"/certs/ca.crt")))
	config.User, config.Password = user, password
	conn, err := pgx.ConnectConfig(c.t.Context(), config)
	if err == nil {
		c.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}

// fetch returns the status and the body of a request, which is a POST if it has a body.
func (c securedCluster) fetch(certificate, url, body string) string {
	request := must(http.NewRequestWithContext(c.t.Context(), map[bool]string{false: "GET", true: "POST"}[body != ""], url, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	response := must((&http.Client{Transport: &http.Transport{TLSClientConfig: c.tls(certificate), DisableKeepAlives: true}}).Do(request))
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
}

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return fmt.Sprint(err)
}

// collectTraces has the processes that start from now on export their spans, and returns a
// function that gives all that has come. Texts lie in it as they are.
func collectTraces(t *testing.T) (received func() string) {
	var mu sync.Mutex
	var all []byte
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		mu.Lock()
		defer mu.Unlock()
		all = append(all, body...)
	}))
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return string(all)
	}
}

func TestASecuredCluster(t *testing.T) {
	traces := collectTraces(t)
	c := startSecured(t)
	t.Run("shell", c.testShell)
	t.Run("postgres", c.testPostgres)
	t.Run("flight", c.testFlight)
	t.Run("web", c.testWeb)
	t.Run("nodes", c.testNodes)
	t.Run("views", c.testViews)

	history := c.shell("quern", "TABLE system.queries").stdout
	signalProcess(t, c.Process.Pid, syscall.SIGINT)
	log := c.finish().stderr
	for _, want := range []string{
		`"refused a login".*door=postgres`, `"refused a login".*door=flight`, `"refused a login".*door=http`, `"refused a peer`,
		`"refused a statement".*table salaries`, `"refused a statement".*catalog.db`,
	} {
		if !regexp.MustCompile(want).MatchString(log) {
			t.Errorf("the log lacks %s", want)
		}
	}
	if !strings.Contains(history, "CREATE USER ann") {
		t.Errorf("got the history\n%s", history)
	}
	if !strings.Contains(traces(), "quern.query.id") {
		t.Error("the traces lack the queries")
	}
	for line := range strings.Lines(history + log + traces()) {
		if strings.Contains(line, marker) {
			t.Errorf("a password is in %s", line)
		}
	}
	if err := filepath.WalkDir(c.dir+"/data", func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), marker) {
			t.Errorf("%s holds a password", path)
		}
		return err
	}); err != nil {
		t.Error(err)
	}
}

func (c securedCluster) testShell(t *testing.T) {
	if got := c.shell("ann", "SELECT current_user AS u, count(DISTINCT n) AS n FROM sales"); got.stdout != "u,n\nann,100000\n" {
		t.Errorf("got %+v", got)
	}
	for options, want := range map[string]string{
		"--tls-ca=certs/ca.crt": "28000", "--tls-ca=certs/ca.crt --password-file=ann": "28P01",
		"--tls-ca=foreign/ca.crt --password-file=quern": "08006", "--password-file=quern": "08006",
	} {
		args := append([]string{"sql", "--connect", c.Coordinator.Flight, "-c", "SELECT 1"}, strings.Fields(options)...)
		if got := run(t, c.dir, args...); !strings.HasPrefix(got.stderr, "ERROR "+want) {
			t.Errorf("%s: got %+v, want %s", options, got, want)
		}
	}
	for _, sql := range []string{"CREATE USER bob PASWORD '" + marker + "'", "ALTER USER ann PASSWORD '" + marker + "' NOINHERIT"} {
		if got := c.shell("quern", sql); got.status != exitFailure || strings.Contains(got.stderr, marker) {
			t.Errorf("%s: got %+v", sql, got)
		}
	}
}

func (c securedCluster) testPostgres(t *testing.T) {
	for _, login := range [][4]string{{"ann", "x" + marker, "", "28P01"}, {"nobody", annPassword, "", "28P01"}, {"ann", annPassword, "sslmode=disable", "28000"}} {
		if _, err := c.postgres(login[0], login[1], login[2]); sqlState(err) != login[3] {
			t.Errorf("%q: got %v", login, err)
		}
	}
	ctx, admin := t.Context(), must(c.postgres("quern", adminPassword, ""))
	ann := must(c.postgres("ann", annPassword, "sslmode=require&channel_binding=require"))
	must(ann.Prepare(ctx, "kept", "SELECT count(*) FROM sales"))
	must(ann.Exec(ctx, "kept"))
	must(ann.PgConn().CopyTo(ctx, io.Discard, "COPY sales TO STDOUT"))
	must(admin.Exec(ctx, "REVOKE SELECT ON sales FROM ann"))
	for _, sql := range []string{"kept", "TABLE salaries", "COPY salaries TO STDOUT", "SELECT * FROM read_csv('tables/salaries.csv')", "COPY (SELECT 1) TO 'a.csv'"} {
		if _, err := ann.Exec(ctx, sql); sqlState(err) != "42501" {
			t.Errorf("%s: got %v", sql, err)
		}
	}
	must(admin.Exec(ctx, "GRANT SELECT ON sales TO ann"))
	for _, path := range []string{"data/catalog.db", "link/catalog.db", "tables/../data/catalog.db", "certs/node.key", "quern", "config", "../other.csv"} {
		for _, sql := range []string{"SELECT * FROM read_csv('%s')", "COPY (SELECT 1) TO '%s' WITH (format csv)"} {
			if _, err := admin.Exec(ctx, fmt.Sprintf(sql, path)); sqlState(err) != "42501" {
				t.Errorf("%s: got %v", fmt.Sprintf(sql, path), err)
			}
		}
	}
}

func (c securedCluster) testFlight(t *testing.T) {
	client := must(arrowsql.NewClient("passthrough:///"+c.Coordinator.Flight, nil, nil, grpc.WithNoProxy(), grpc.WithTransportCredentials(credentials.NewTLS(c.tls("")))))
	defer client.Close()
	check := func(what string, err error, want codes.Code) {
		t.Helper()
		if status.Code(err) != want {
			t.Errorf("%s: got %v, want %v", what, err, want)
		}
	}
	_, err := client.Execute(t.Context(), "SELECT 1")
	check("no login", err, codes.Unauthenticated)
	_, err = client.Client.AuthenticateBasicToken(t.Context(), "ann", "x"+marker)
	check("a wrong password", err, codes.Unauthenticated)

	admin := must(client.Client.AuthenticateBasicToken(t.Context(), "quern", adminPassword))
	ann := must(client.Client.AuthenticateBasicToken(t.Context(), "ann", annPassword))
	ticket := must(client.Execute(admin, "TABLE salaries")).Endpoint[0].Ticket
	_, err = client.Execute(ann, "TABLE salaries")
	check("no grant", err, codes.PermissionDenied)
	_, err = client.DoGet(ann, ticket)
	check("another user's ticket", err, codes.NotFound)
	must(client.DoGet(admin, ticket)).Release()

	ours := must(flightsql.Login{TLS: c.tls(""), User: "ann", Password: annPassword}.Dial(c.Coordinator.Flight))
	defer ours.Close()
	check("our client", ours.LogIn(t.Context()), codes.OK)

	node := rpc.NewClient(c.tls("certs/node"))
	defer node.Close()
	var reply common.TSStatus
	if err := node.Call(t.Context(), c.Workers[0].DataNode, "invalidatePermissionCache", &datanode.TInvalidatePermissionCacheReq{Username: "ann"}, &reply); err != nil || reply.Code != rpc.StatusSuccess {
		t.Fatalf("got %v, %v", reply, err)
	}
	_, err = client.Execute(ann, "SELECT 1")
	check("a forgotten token", err, codes.Unauthenticated)
	_, err = client.Execute(admin, "SELECT 1")
	check("another user's token", err, codes.OK)
	_, err = ours.Execute(t.Context(), "SET application_name = 'again'", nil)
	check("our client, which logs in again", err, codes.OK)
}

func (c securedCluster) testWeb(t *testing.T) {
	site := func(user, password string) string {
		return (&url.URL{Scheme: "https", User: url.UserPassword(user, password), Host: c.Coordinator.HTTP}).String()
	}
	anyone, ann, admin, worker := "https://"+c.Coordinator.HTTP, site("ann", annPassword), site("quern", adminPassword), "https://"+c.Workers[0].HTTP

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	running, ended, id := must(c.postgres("quern", adminPassword, "")), make(chan error, 1), ""
	go func() {
		_, err := running.Exec(ctx, endless)
		ended <- err
	}()
	watcher := must(c.postgres("quern", adminPassword, ""))
	eventually(t, "the query runs", func() bool {
		if err := watcher.QueryRow(t.Context(), "SELECT coalesce(max(query_id), '') FROM system.queries WHERE query = $1", endless).Scan(&id); err != nil {
			t.Fatal(err)
		}
		return id != ""
	})
	for _, r := range []struct{ certificate, url, body, want string }{
		{"", anyone + "/healthz", "", "^200"},
		{"", anyone + "/", "", "^401"},
		{"", anyone + "/metrics", "", "^401"},
		{"certs/node", anyone + "/api/sql", `{"sql": "SELECT 1"}`, "^401"},
		{"", site("ann", "x"+marker) + "/api/overview", "", "^401"},
		{"", ann + "/api/sql", `{"sql": "SELECT DISTINCT user_name FROM system.queries; TABLE salaries"}`, `"rows":\[\["ann"\]\].*42501`},
		{"", ann + "/debug/pprof/", "", "^403"},
		{"", ann + "/api/queries/" + id, "", "^404"},
		{"", ann + "/api/queries/" + id + "/cancel", "{}", "^404"},
		{"", admin + "/debug/pprof/", "", "^200"},
		{"", admin + "/api/queries/" + id + "/cancel", "{}", "^200"},
		{"", worker + "/healthz", "", "^200"},
		{"", worker + "/metrics", "", "^403"},
		{"foreign/node", worker + "/metrics", "", "^403"},
		{"certs/monitor", worker + "/metrics", "", "^200"},
		{"certs/monitor", worker + "/debug/pprof/", "", "^403"},
		{"certs/node", worker + "/debug/pprof/", "", "^200"},
	} {
		if got := c.fetch(r.certificate, r.url, r.body); !regexp.MustCompile(r.want).MatchString(got) {
			t.Errorf("%+v: got %.300s", r, got)
		}
	}
	if t.Failed() {
		cancel()
	}
	if err := <-ended; sqlState(err) != "57014" {
		t.Errorf("got %v", err)
	}
}

func (c securedCluster) testViews(t *testing.T) {
	got := c.shell("quern", `CREATE TABLE counted (n integer); CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM counted;
		INSERT INTO counted VALUES (1), (2); REFRESH MATERIALIZED VIEW total; TABLE total`)
	if got.stdout != "sum\n3\n" {
		t.Errorf("got %+v", got)
	}
}

// testNodes tries each port between nodes. One that admits a peer waits for it to speak,
// and one that refuses it says so at once.
func (c securedCluster) testNodes(t *testing.T) {
	w := c.Workers[0]
	for _, address := range []string{c.Coordinator.Control, c.Coordinator.Exchange, c.Coordinator.ML, w.DataNode, w.Exchange, w.Broker, w.Engine, w.Views, w.Raft, w.Container} {
		for _, certificate := range []string{"", "foreign/node", "certs/monitor"} {
			socket := must(tls.Dial("tcp", address, c.tls(certificate)))
			_ = socket.SetDeadline(time.Now().Add(patience))
			if _, err := socket.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "bad certificate") {
				t.Errorf("%s with %q: got %v", address, certificate, err)
			}
			socket.Close()
		}
	}
}

// Each of these is refused before it binds or dials the address.
func TestOffLoopbackNeedsTLSAndAPassword(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(dir+"/password", []byte(marker), 0o600), certs.Make(dir+"/certs", nil, time.Hour)); err != nil {
		t.Fatal(err)
	}
	const ports = " --flight=" + freePort + " --postgres=" + freePort + " --control=" + freePort
	for args, want := range map[string]string{
		"worker --coordinator= --datanode=0.0.0.0:0":                "42501",
		"coordinator --password-file=password --flight=0.0.0.0:0":   "42501",
		"coordinator --certs=certs --http=0.0.0.0:0" + ports:        "28000",
		"coordinator --certs=missing" + ports:                       "22023",
		"coordinator --ml=0.0.0.0:0" + ports:                        "42501",
		"sql --connect=0.0.0.0:0 --password-file=password -c TABLE": "42501",
	} {
		if got := run(t, dir, strings.Fields(args)...); !strings.Contains(got.stderr, "ERROR "+want) {
			t.Errorf("%s: got %+v, want %s", args, got, want)
		}
	}
}
