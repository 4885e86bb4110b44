// Package clients drives a real cluster with stock clients. It is a module of its own, so
// it sees Quern as any outside program does. Run it with make interop-clients.
package clients

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// patience is how long to wait for something that should take moments.
const patience = 2 * time.Minute

const endless = "SELECT max(n % 977) FROM generate_series(1, 900000000000) g(n)"

// A cluster is what its ready file says.
type cluster struct {
	Coordinator struct {
		PID              int
		Flight, Postgres string
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func quernBinary() string { return cmp.Or(os.Getenv("QUERN_BIN"), "../../../bin/quern") }

// run returns what a program prints, and fails the test if the program does.
func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

// startCluster serves one table, made by a query, until the test ends.
func startCluster(t testing.TB, workers int, table, query string) *cluster {
	tables, ready := t.TempDir(), filepath.Join(t.TempDir(), "ready.json")
	run(t, quernBinary(), "sql", "-c", fmt.Sprintf("COPY (%s) TO '%s/%s.parquet'", query, tables, table))
	command := exec.Command(quernBinary(), "cluster", fmt.Sprint("--workers=", workers), "--tables", tables, "--ready-file", ready, "--log-level=error")
	command.Stderr = os.Stderr
	output := bufio.NewReader(must(command.StdoutPipe()))
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(command.Process.Signal(os.Interrupt), command.Wait()); err != nil {
			t.Errorf("stopping the cluster: %v", err)
		}
	})
	// It prints a line once the ready file is there, or gives up and says why.
	if _, err := output.ReadString('\n'); err != nil {
		t.Fatal("the cluster ended before it was ready")
	}
	c := &cluster{}
	must(0, json.Unmarshal(must(os.ReadFile(ready)), c))
	return c
}

// startShop serves the table items and the view cheap, which all the clients' tests read.
func startShop(t *testing.T) *cluster {
	c := startCluster(t, 2, "items", `SELECT n::int AS id, 'item ' || n AS name, (n * 1.25)::numeric(10, 2) AS price,
		date '2024-01-01' + n::int AS day, ARRAY[n::int, NULL] AS tags FROM generate_series(1, 5000) g(n)`)
	c.psql(t, "CREATE VIEW cheap AS SELECT id, name FROM items WHERE price < 3")
	return c
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (c *cluster) url() string { return "postgresql://quern@" + c.Coordinator.Postgres + "/quern" }

func (c *cluster) psql(t testing.TB, commands ...string) string {
	t.Helper()
	args := []string{"--no-psqlrc", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", c.url()}
	for _, command := range commands {
		args = append(args, "--command", command)
	}
	return strings.TrimSpace(run(t, "psql", args...))
}

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }
