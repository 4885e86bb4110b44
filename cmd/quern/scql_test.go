//go:build unix

package main

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const privateQuery = "../../examples/private-query"

// TestRehearsals runs the example or, if QUERN_SCQL_PLANS names a folder, every case in it.
func TestRehearsals(t *testing.T) {
	cases := []string{filepath.Join(privateQuery, "expected.csv")}
	if dir := os.Getenv("QUERN_SCQL_PLANS"); dir != "" {
		if cases = must(filepath.Glob(filepath.Join(dir, "*", "expected.csv"))); len(cases) == 0 {
			t.Fatalf("no cases in %s", dir)
		}
	}
	for _, expected := range cases {
		dir := filepath.Dir(expected)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var about struct {
				Ordered bool
				Needs   []string
			}
			if text, err := os.ReadFile(filepath.Join(dir, "case.json")); err == nil {
				must(0, json.Unmarshal(text, &about))
			}
			tolerance := 1e-9
			if slices.Contains(about.Needs, "secret-sharing") || slices.Contains(about.Needs, "he") {
				tolerance = 1e-4
			}
			got, want := run(t, "", "scql", "rehearse", dir, "--threads=1"), string(must(os.ReadFile(expected)))
			if got.status != 0 || !sameResult(got.stdout, want, about.Ordered, tolerance) {
				t.Errorf("got %+v, want %s", got, want)
			}
		})
	}
}

func sameResult(got, want string, ordered bool, tolerance float64) bool {
	read := func(text string) [][]string {
		rows := must(csv.NewReader(strings.NewReader(text)).ReadAll())
		if !ordered && len(rows) > 0 {
			slices.SortFunc(rows[1:], slices.Compare)
		}
		return rows
	}
	return slices.EqualFunc(read(got), read(want), func(a, b []string) bool {
		return slices.EqualFunc(a, b, func(a, b string) bool {
			x, notNumber := strconv.ParseFloat(a, 64)
			y, _ := strconv.ParseFloat(b, 64)
			return a == b || notNumber == nil && strings.Contains(b, ".") && math.Abs(x-y) <= tolerance*math.Abs(y)
		})
	})
}

func TestARehearsalNamesThePartyAtFault(t *testing.T) {
	dir := t.TempDir()
	must(0, os.CopyFS(dir, os.DirFS(privateQuery)))
	must(0, os.WriteFile(filepath.Join(dir, "tables", "bob.user_stats.csv"), []byte("id\nx\n"), 0o600))
	if got := run(t, "", "scql", "rehearse", dir); got.status != 1 || !strings.HasPrefix(got.stderr, `ERROR 42703: party "bob"`) {
		t.Errorf("got %+v", got)
	}
}

// A party is one of the example's two, as its operator sets it up.
type party struct {
	// source says where its table is, in the party file; "" means the example's file.
	source string
	flags  []string
}

// startParties starts Alice and Bob, and writes their requests, changed by edit.
func startParties(t testing.TB, dir string, parties [2]party, edit *strings.Replacer) (workers [2]ready) {
	names, tables := []string{"alice", "bob"}, []string{"user_credit", "user_stats"}
	var keys [2]string
	for i, name := range names {
		keys[i] = strings.TrimSpace(run(t, dir, "scql", "keygen", name+".pem").stdout)
	}
	folder := must(filepath.Abs(filepath.Join(privateQuery, "tables")))
	for i, name := range names {
		table := name + "." + tables[i]
		source := cmp.Or(parties[i].source, fmt.Sprintf(`"path": %q`, filepath.Join(folder, table+".csv")))
		must(0, os.WriteFile(filepath.Join(dir, name+".party"), fmt.Appendf(nil,
			`{"version": 1, "key_file": "%s.pem", "parties": [{"party_code": %q, "public_key": %q}], "tables": [{"name": %q, %s}]}`,
			name, names[1-i], keys[1-i], table, source), 0o600))
		flags := []string{"worker", "--supervised", "--coordinator=", "--threads=1", "--party=" + name + ".party", "--tables=" + folder}
		must(0, json.Unmarshal([]byte(start(t, dir, append(flags, parties[i].flags...)...).line()), &workers[i]))
	}
	for _, name := range names {
		var request map[string]any
		must(0, json.Unmarshal([]byte(edit.Replace(string(must(os.ReadFile(filepath.Join(privateQuery, "request."+name+".json")))))), &request))
		params := request["job_params"].(map[string]any)
		params["job_id"], params["link_cfg"] = "j", map[string]int{"link_recv_timeout_sec": 10}
		for i, party := range params["parties"].([]any) {
			party.(map[string]any)["host"], party.(map[string]any)["public_key"] = workers[i].Engine, keys[i]
		}
		must(0, os.WriteFile(filepath.Join(dir, name+".json"), must(json.Marshal(request)), 0o600))
	}
	return workers
}

// Each party has certificates of its own, and Alice's worker is one of a pool.
func TestAPartyOffersAViewOfItsSecuredPool(t *testing.T) {
	traces := collectTraces(t)
	dir, folder := t.TempDir(), must(filepath.Abs(filepath.Join(privateQuery, "tables")))
	run(t, dir, "certs", "certs")
	run(t, dir, "certs", "bobs")
	must(0, os.WriteFile(dir+"/quern", []byte(adminPassword), 0o600))
	c := securedCluster{startCluster(t, dir, "--workers=1", "--certs=certs", "--password-file=quern", "--tables="+folder), dir}
	sql := func(text string) {
		t.Helper()
		if got := c.shell("quern", text); got.status != 0 {
			t.Fatalf("got %+v", got)
		}
	}
	sql(fmt.Sprintf(`CREATE VIEW "Credit" AS SELECT id AS "ID", credit_rank, income, age FROM read_csv('%s/alice.user_credit.csv'); CREATE USER joint`, folder))
	workers := startParties(t, dir, [2]party{
		{`"relation": "public.Credit", "user": "joint"`, []string{"--certs=certs", "--coordinator=" + c.Coordinator.Control}},
		{"", []string{"--certs=bobs"}},
	}, strings.NewReplacer())
	submit := func() result {
		bob := start(t, dir, "scql", "submit", "bob.json", "--certs=bobs", "--engine="+workers[1].Engine)
		defer bob.finish()
		return run(t, dir, "scql", "submit", "alice.json", "--certs=certs", "--engine="+workers[0].Engine)
	}
	if got := submit(); !strings.Contains(got.stderr, "42501") {
		t.Errorf("with no grant, got %+v", got)
	}
	sql(`GRANT SELECT ON "Credit" TO joint`)
	if got := submit(); !sameResult(got.stdout, string(must(os.ReadFile(filepath.Join(privateQuery, "expected.csv")))), false, 0.01) {
		t.Errorf("got %+v", got)
	}
	if got := run(t, dir, "scql", "submit", "alice.json", "--certs=bobs", "--engine="+workers[0].Engine); got.status != 1 {
		t.Errorf("with Bob's certificate, got %+v", got)
	}
	eventually(t, "the job's operators are traced", func() bool { return strings.Contains(traces(), "ObliviousGroupAvg") })
	eventually(t, "the web page has the job", func() bool {
		overview := url.URL{Scheme: "https", User: url.UserPassword("quern", adminPassword), Host: c.Coordinator.HTTP, Path: "/api/overview"}
		return strings.Contains(c.fetch("", overview.String(), ""), `"kind":"scql"`)
	})
}

func TestAStoppedFrozenOrKilledParty(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out a timeout")
	}
	dir := t.TempDir()
	endless := strings.NewReplacer("user_stats.is_active=1", "(select max(n % 977) from generate_series(1, 900000000000000) as g(n))>0")
	workers := startParties(t, dir, [2]party{}, endless)
	atAlice, atBob := "--engine="+workers[0].Engine, "--engine="+workers[1].Engine
	if got := run(t, dir, "scql", "keygen", "bob.pem"); got.status != 1 {
		t.Errorf("over a key, got %+v", got)
	}
	if got := run(t, dir, "worker", "--party=bob.party", "--allow=."); !strings.HasPrefix(got.stderr, "ERROR 42501") {
		t.Errorf("with a key that SQL could read, got %+v", got)
	}
	for _, fault := range []struct {
		want   string
		strike func()
	}{
		{"another party", func() { run(t, dir, "scql", "stop", "j", atBob) }},
		{"silent", func() { signalProcess(t, workers[1].PID, syscall.SIGSTOP) }},
		{"was lost", func() { signalProcess(t, workers[1].PID, syscall.SIGKILL) }},
	} {
		alice, bob := start(t, dir, "scql", "submit", "alice.json", atAlice), start(t, dir, "scql", "submit", "bob.json", atBob)
		eventually(t, "the job runs", func() bool { return strings.Contains(run(t, dir, "scql", "status", "j", atBob).stdout, `"runsql.1"`) })
		fault.strike()
		if got := alice.finish(); !strings.HasPrefix(got.stderr, "ERROR 08006") || !strings.Contains(got.stderr, fault.want) {
			t.Errorf("got %+v, want %q", got, fault.want)
		}
		_ = syscall.Kill(workers[1].PID, syscall.SIGCONT) // it may be dead
		if got := bob.finish(); got.status != 1 {
			t.Errorf("bob got %+v", got)
		}
		if got := run(t, dir, "scql", "status", "j", atAlice); !strings.Contains(got.stderr, "status 140") {
			t.Errorf("afterwards, got %+v", got)
		}
	}
}
