//go:build unix

package main

import (
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/rpc/rpctest"
)

func writeConfig(t *testing.T, path, text string) {
	t.Helper()
	must(0, os.WriteFile(path+".new", []byte(text), 0o600))
	must(0, os.Rename(path+".new", path))
}

func fetch(address, path string) (status int, body string) {
	response, err := http.Get("http://" + address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func TestAFlagBeatsTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "quern.yaml")
	t.Setenv("QUERN_CONFIG", path)
	expect := func(want string, args ...string) {
		t.Helper()
		if r := run(t, "", append([]string{"sql", "-c", "SELECT NULL AS a"}, args...)...); r.stdout != "a\n"+want+"\n" {
			t.Errorf("got %+v, want %q", r, want)
		}
	}
	const shared = "format: csv\nnull: top\ncoordinator: a:1\nworker: {threads: 1}\n"
	writeConfig(t, path, shared)
	expect("top")
	writeConfig(t, path, "sql: {null: section}\n"+shared)
	expect("section")
	t.Setenv("QUERN_NULL", "variable")
	expect("variable")
	expect("flag", "--null=flag")

	t.Setenv("QUERN_THREADS", "many")
	if r := run(t, "", "sql", "-c", "SELECT 1"); r.status != exitUsage || !strings.Contains(r.stderr, "QUERN_THREADS") {
		t.Errorf("a bad variable gave %+v", r)
	}
}

func configRoot() *cobra.Command {
	root := &cobra.Command{Use: "quern"}
	root.AddCommand(sqlCommand(), workerCommand())
	return root
}

func TestMistakesInAConfigFileAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"threads: 1\nthraeds: 2":                  `f:2: "thraeds" is not a setting of quern`,
		"sql:\n  datanode: a:1":                   `f:2: "datanode" is not a setting of quern sql`,
		"command: SELECT 1":                       `f:1: "command" is not a setting`,
		"own-access: true":                        `f:1: "own-access" is not a setting`,
		"threads: 1\nthreads: 2":                  `f:2: "threads" is given twice`,
		"threads:":                                "f:1: threads takes a value",
		"allow: [[a]]":                            "f:1: allow takes a value",
		"allow: &a [*a]":                          "f:1: allow takes a value",
		"- threads":                               "f:1: expected lines",
		"threads: 1\n---\nthreads: 2":             "more after the first document",
		"threads: 'open":                          "f: yaml:",
		"#" + strings.Repeat("x", maxConfigBytes): "larger than",
	} {
		if _, err := parseConfig(strings.NewReader(text), "f", configRoot(), "worker"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParseConfig(f *testing.F) {
	f.Add("threads: 2\nworker:\n  allow: [a, b]\n")
	f.Add("---\n")
	root := configRoot()
	f.Fuzz(func(t *testing.T, text string) {
		settings, _ := parseConfig(strings.NewReader(text), "f", root, "worker")
		for name := range settings {
			if !hasSetting(root, name) {
				t.Errorf("%q is not a setting", name)
			}
		}
	})
}

func TestAClusterReloadsItsConfiguration(t *testing.T) {
	path := filepath.Join(t.TempDir(), "quern.yaml")
	writeConfig(t, path, "spill-limit: 1\nlog-format: json\nlog-level: error")
	c := startCluster(t, "", "--config", path)
	spills := func() bool {
		return c.client("SET debug.force_spill = on; SELECT DISTINCT n % 100 FROM generate_series(1, 1000) g(n)").finish().status == 0
	}
	worker := idl.NewIDataNodeRPCServiceClient(rpctest.StockClient(t, c.Workers[0].DataNode))

	writeConfig(t, path, "spill-limit: 1GiB\nlog-level: loud")
	if status := must(worker.LoadConfiguration(t.Context())); status.Code != rpc.StatusFailed || !strings.Contains(status.GetMessage(), "quern.yaml:2") || spills() {
		t.Errorf("a bad file gave %v, or was applied in part", status)
	}
	writeConfig(t, path, "cluster: {history-queries: 1}\nlog-format: json")
	if status := must(worker.LoadConfiguration(t.Context())); status.Code != rpc.StatusSuccess || !spills() {
		t.Errorf("a good file gave %v, or was not applied", status)
	}
	signalProcess(t, c.Coordinator.PID, syscall.SIGHUP)
	eventually(t, "the history shrinks", func() bool { return c.value("SELECT count(*) FROM system.queries") == "1" })

	signalProcess(t, c.Process.Pid, syscall.SIGINT)
	if log := c.finish().stderr; !strings.Contains(log, `"msg":"reloaded the configuration","role":"worker"`) || strings.Contains(log, `"serving"`) {
		t.Errorf("the level did not go from error to info:\n%s", log)
	}
}

func TestMetricsProfilesAndProbes(t *testing.T) {
	c := startCluster(t, "")
	worker := c.Workers[0]
	client := c.client(endless)
	c.awaitBusy()
	id := c.value("SELECT query_id FROM system.queries WHERE state = 'running' AND query LIKE 'SELECT max%'")

	for address, lines := range map[string][]string{
		c.Coordinator.HTTP: {"quern_workers 1", `quern_queries_total{state="failed"} 0`, "quern_query_duration_seconds_bucket{", "go_goroutines "},
		worker.HTTP:        {"quern_worker_threads 1", "quern_worker_instances_failed_total 0", "quern_worker_busy_seconds_total ", "quern_build_info{"},
	} {
		eventually(t, address+" is ready", func() bool { status, _ := fetch(address, "/readyz"); return status == http.StatusOK })
		_, metrics := fetch(address, "/metrics")
		for _, line := range lines {
			if !strings.Contains(metrics, "\n"+line) {
				t.Errorf("%s has no %q", address, line)
			}
		}
		eventually(t, "a goroutine of "+address+" is labelled", func() bool {
			_, profile := fetch(address, "/debug/pprof/goroutine")
			return strings.Contains(string(must(io.ReadAll(must(gzip.NewReader(strings.NewReader(profile)))))), id)
		})
	}

	signalProcess(t, worker.PID, syscall.SIGTERM)
	for address, reason := range map[string]string{worker.HTTP: "draining", c.Coordinator.HTTP: "no worker"} {
		eventually(t, address+" is not ready", func() bool {
			status, body := fetch(address, "/readyz")
			return status == http.StatusServiceUnavailable && strings.Contains(body, reason)
		})
		if status, _ := fetch(address, "/healthz"); status != http.StatusOK {
			t.Errorf("%s is not healthy: %d", address, status)
		}
	}
	signalProcess(t, client.Process.Pid, syscall.SIGINT)
}

func TestVersion(t *testing.T) {
	if r := run(t, "", "version"); !strings.HasPrefix(r.stdout, "quern "+version()+"\nbuilt with go") {
		t.Errorf("got %+v", r)
	}
}
