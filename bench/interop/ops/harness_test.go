//go:build unix

package ops

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const patience = 2 * time.Minute

var (
	repository = must(filepath.Abs("../../.."))
	binary     = cmp.Or(os.Getenv("QUERN_BIN"), filepath.Join(repository, "bin/quern"))
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// run returns the standard output of a command that must succeed.
func run(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(command, " "), err, out, &stderr)
	}
	return string(out)
}

type addresses struct {
	PID                             int
	Flight, Postgres, Control, HTTP string
}

type server struct {
	*exec.Cmd
	log bytes.Buffer // complete after stop
}

// serve starts a server, and reads its ready file into ready. It is stopped with its test.
func serve(t *testing.T, ready any, env []string, args ...string) *server {
	t.Helper()
	path := filepath.Join(t.TempDir(), "ready.json")
	s := &server{Cmd: exec.Command(binary, append(args, "--ready-file", path)...)}
	s.Env, s.Stderr = append(os.Environ(), env...), &s.log
	check(t, s.Start())
	t.Cleanup(func() {
		if s.stop(); t.Failed() {
			t.Logf("quern %s:\n%s", args[0], &s.log)
		}
	})
	eventually(t, "quern "+args[0]+" serves", func() bool {
		text, err := os.ReadFile(path)
		return err == nil && json.Unmarshal(text, ready) == nil
	})
	return s
}

func (s *server) stop() {
	_ = s.Process.Signal(syscall.SIGTERM) // it may have been stopped before
	_ = s.Wait()
}

type cluster struct {
	Coordinator addresses
	Workers     []addresses
}

// sql returns a result as CSV, without its header.
func (c *cluster) sql(t *testing.T, text string, env ...string) string {
	t.Helper()
	_, rows, _ := strings.Cut(run(t, "", env, binary, "sql", "--connect", c.Coordinator.Flight, "--format=csv", "-c", text), "\n")
	return strings.TrimSpace(rows)
}
