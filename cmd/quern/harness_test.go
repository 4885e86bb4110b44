//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// beQuern makes the test binary act as the command, for the tests and for its own children.
const beQuern = "QUERN_TEST_BE_QUERN"

func TestMain(m *testing.M) {
	if os.Getenv(beQuern) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

const (
	patience = 2 * time.Minute
	endless  = "SELECT max(n % 977) FROM generate_series(1, 900000000000000) g(n)"
)

// A process is a run of the command. It is killed, if need be, when its test ends.
type process struct {
	*exec.Cmd
	t      testing.TB
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr bytes.Buffer // complete after finish
}

func start(t testing.TB, dir string, args ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 10*patience)
	p := &process{Cmd: exec.CommandContext(ctx, must(os.Executable()), args...), t: t}
	p.Dir, p.Stderr = dir, &p.stderr
	p.Env = append(os.Environ(), beQuern+"=1", "GORACE=atexit_sleep_ms=0")
	p.stdin, p.stdout = must(p.StdinPipe()), bufio.NewReader(must(p.StdoutPipe()))
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = p.Wait()
	})
	return p
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (p *process) send(text string) { must(io.WriteString(p.stdin, text)) }

func (p *process) line() string {
	p.t.Helper()
	line, err := p.stdout.ReadString('\n')
	if err != nil {
		p.t.Fatalf("no more output: %+v", p.finish())
	}
	return strings.TrimSuffix(line, "\n")
}

type result struct {
	stdout, stderr string
	status         int
}

// finish waits for the process and, as they share its standard error, for its children.
func (p *process) finish() result {
	stdout, _ := io.ReadAll(p.stdout)
	_ = p.Wait()
	return result{string(stdout), p.stderr.String(), p.ProcessState.ExitCode()}
}

func run(t testing.TB, dir string, args ...string) result {
	t.Helper()
	p := start(t, dir, args...)
	p.stdin.Close()
	return p.finish()
}

func signalProcess(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func awaitReadyFile[T any](t testing.TB, path string) (content T) {
	t.Helper()
	eventually(t, path+" appears", func() bool {
		text, err := os.ReadFile(path)
		return err == nil && json.Unmarshal(text, &content) == nil
	})
	return content
}

type testCluster struct {
	*process
	clusterReady
}

func startCluster(t testing.TB, dir string, args ...string) *testCluster {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ready.json")
	p := start(t, dir, append([]string{"cluster", "--threads=1", "--ready-file", path}, args...)...)
	p.line()
	return &testCluster{p, awaitReadyFile[clusterReady](t, path)}
}

func (c *testCluster) client(sql string) *process {
	return start(c.t, "", "sql", "--connect", c.Coordinator.Flight, "--format=csv", "-c", sql)
}

// value returns the one row of a query.
func (c *testCluster) value(sql string) string {
	c.t.Helper()
	r := c.client(sql).finish()
	if r.status != 0 {
		c.t.Fatalf("%s: %s", sql, r.stderr)
	}
	_, rows, _ := strings.Cut(r.stdout, "\n")
	return strings.TrimSpace(rows)
}

func (c *testCluster) awaitIdle() {
	c.t.Helper()
	eventually(c.t, "the workers are idle", func() bool {
		// The list is taken before the query that shows it starts.
		return c.value("SELECT sum(instances + reserved_bytes + spill_files) FROM system.workers") == "0"
	})
}

func (c *testCluster) awaitBusy() {
	c.t.Helper()
	eventually(c.t, "the workers are busy", func() bool { return c.value("SELECT min(instances) > 0 FROM system.workers") == "t" })
}
