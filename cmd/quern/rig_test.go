//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator/flightsql"
)

// A rig is a coordinator and its workers on one data directory. Each is a process that can
// be killed or frozen, now or at a step, cut off from others, and started again. Only one
// goroutine may do those things; any may call try.
type rig struct {
	t           testing.TB
	dataDir     string
	coordinator *puppet
	workers     []*puppet
	// host is the rig's own, so the coordinator keeps its ports, and no stale address leads to another rig.
	host string
	// log has the standard error of every process. A failed test shows its end, and -artifacts keeps it all.
	log     *os.File
	session atomic.Pointer[flightsql.Client]
	flight  string
}

// A puppet is one member of a rig, through all its runs.
type puppet struct {
	ready
	rig  *rig
	args []string
	// dataDir is a worker's own folder in the rig's, so that it always is the same node.
	dataDir string
	order   order
	run     *puppetRun
}

type puppetRun struct {
	process    *os.Process
	orders     io.Writer
	unanswered atomic.Int32
	struck     atomic.Bool
	ended      chan struct{}
}

var rigs atomic.Int32

// startRig returns once every worker has joined. args go to the coordinator, after
// timeouts that suit a test; those that all processes need go in shared.
func startRig(t testing.TB, workers int, shared []string, args ...string) *rig {
	t.Helper()
	r := &rig{t: t, dataDir: t.TempDir(), host: fmt.Sprintf("127.%d.%d.%d", 1+os.Getpid()>>8%250, os.Getpid()%256, 1+rigs.Add(1)%250)}
	r.log = must(os.OpenFile(filepath.Join(t.ArtifactDir(), "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	t.Cleanup(r.close)
	// These ports last through restarts. They are below those that the kernel gives out.
	r.coordinator = &puppet{rig: r, dataDir: r.dataDir, args: slices.Concat([]string{
		"coordinator", "--flight", r.host + ":20010", "--control", r.host + ":20011", "--postgres", r.host + ":20432",
		"--http", r.host + ":20080", "--worker-timeout=2s",
	}, shared, args)}
	r.coordinator.start()
	c := r.coordinator.ready
	r.flight = c.Flight
	for i := range workers {
		w := &puppet{rig: r, dataDir: filepath.Join(r.dataDir, fmt.Sprint("worker", i)), args: append([]string{
			"worker", "--threads=1", "--memory=256MiB", "--cache=4MiB", "--coordinator", c.Control,
		}, shared...)}
		r.workers = append(r.workers, w)
		w.start()
	}
	r.heal()
	return r
}

// all returns the coordinator, and then the workers.
func (r *rig) all() []*puppet { return append([]*puppet{r.coordinator}, r.workers...) }

// note writes a line among those of the processes.
func (r *rig) note(format string, args ...any) {
	fmt.Fprintf(r.log, "=== %s %s\n", time.Now().UTC().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

var crashed = regexp.MustCompile(`(?ms)^(panic: |fatal error: |WARNING: DATA RACE).{0,1000}.{0,1000}.{0,1000}`)

func (r *rig) close() {
	for _, p := range r.all() {
		p.kill()
	}
	if session := r.session.Load(); session != nil {
		_ = session.Close()
	}
	_ = r.log.Close()
	text := must(os.ReadFile(r.log.Name()))
	if crash := crashed.Find(text); crash != nil {
		r.t.Errorf("a process crashed:\n%s", crash)
	}
	if r.t.Failed() {
		r.t.Logf("the log ends:\n%s", text[max(0, len(text)-24<<10):])
	}
}

// connect returns a session, which ends with the coordinator's run.
func (r *rig) connect(setup ...string) client { return connect(r.t, r.flight, setup...) }

// try runs one statement in a spare session, and so works across restarts. After an
// error the statement may or may not have taken effect.
func (r *rig) try(ctx context.Context, sql string) (string, error) {
	session := r.session.Swap(nil)
	if session == nil {
		session = must(flightsql.Dial(r.flight))
	}
	rows, err := client{session, r.t}.try(ctx, sql)
	if err != nil || !r.session.CompareAndSwap(nil, session) {
		_ = session.Close()
	}
	return rows, err
}

// await repeats a query until it gives want.
func (r *rig) await(sql, want string) {
	r.t.Helper()
	var got string
	var err error
	defer func() {
		if got != want || err != nil {
			r.t.Logf("%s\nlast gave %q, %v", sql, got, err)
		}
	}()
	eventually(r.t, "a query gives "+want, func() bool {
		got, err = r.try(r.t.Context(), sql)
		return err == nil && got == want
	})
}

// heal takes back every order, thaws or restarts every process, and waits for the workers to join.
func (r *rig) heal() {
	r.t.Helper()
	var pids []string
	for _, p := range r.all() {
		p.revive()
		pids = append(pids, strconv.Itoa(p.PID))
	}
	r.await("SELECT count(*) FROM system.workers WHERE mode = 'Running' AND pid IN ("+strings.Join(pids, ", ")+")", strconv.Itoa(len(r.workers)))
}

// partition stops all bytes between one side and the rest, on some ports or with none on all.
// With reset, connections break at once. Otherwise they hang, and go on after heal.
func (r *rig) partition(side []*puppet, reset bool, ports ...string) {
	for _, p := range r.all() {
		p.deafen(slices.DeleteFunc(r.all(), func(q *puppet) bool { return slices.Contains(side, p) == slices.Contains(side, q) }), reset, ports...)
	}
}

// deafen is partition, for only the connections that some make to p.
func (p *puppet) deafen(to []*puppet, reset bool, ports ...string) {
	p.order.DeafTo, p.order.Reset, p.order.Ports = nil, reset, ports
	for _, q := range to {
		p.order.DeafTo = append(p.order.DeafTo, q.PID)
	}
	p.tell()
}

// signalAt has p signal itself, with SIGKILL or SIGSTOP, when it has reached count more steps
// whose names start with prefix. p.struck is true from then until revive.
func (p *puppet) signalAt(prefix string, count int, signal syscall.Signal) {
	p.order.Step, p.order.Count, p.order.Signal = prefix, int64(count), signal
	p.tell()
}

func (p *puppet) struck() bool { return p.run.struck.Load() }

func (p *puppet) ended() bool {
	select {
	case <-p.run.ended:
		return true
	default:
		return false
	}
}

// tell returns once p obeys its order, or cannot.
func (p *puppet) tell() {
	fmt.Fprintf(p.run.orders, "%s\n", must(json.Marshal(p.order)))
	p.run.unanswered.Add(1)
	eventually(p.rig.t, "a process obeys", func() bool { return p.run.unanswered.Load() == 0 || p.struck() || p.ended() })
}

// signal takes SIGSTOP too.
func (p *puppet) signal(s syscall.Signal) {
	if s == syscall.SIGSTOP {
		p.run.struck.Store(true)
	}
	_ = p.run.process.Signal(s) // it may have ended
}

func (p *puppet) kill() {
	p.signal(syscall.SIGKILL)
	<-p.run.ended
}

// revive frees p of its order, thaws it, and starts it if it has ended.
func (p *puppet) revive() {
	p.order = order{Host: p.rig.host}
	p.tell()
	eventually(p.rig.t, "a process thaws", func() bool {
		answered := p.run.unanswered.Load() == 0
		p.signal(syscall.SIGCONT)
		return answered || p.ended()
	})
	if p.run.struck.Store(false); p.ended() {
		p.start()
	}
}

// start returns once p serves.
func (p *puppet) start() {
	t := p.rig.t
	t.Helper()
	path := filepath.Join(filepath.Dir(p.rig.log.Name()), "ready.json")
	_ = os.Remove(path)
	p.order = order{Host: p.rig.host}
	command := exec.Command(must(os.Executable()), slices.Concat(p.args, []string{"--data-dir", p.dataDir, "--ready-file", path})...)
	command.Env = append(os.Environ(), beQuern+"=1", "GORACE=atexit_sleep_ms=0", bePuppet+"="+string(must(json.Marshal(p.order))))
	command.Stderr, command.SysProcAttr = p.rig.log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	run := &puppetRun{orders: must(command.StdinPipe()), ended: make(chan struct{})}
	lines := bufio.NewScanner(must(command.StdoutPipe()))
	must(0, command.Start())
	run.process, p.run = command.Process, run
	go func() {
		defer close(run.ended)
		for lines.Scan() {
			if lines.Text() == obeyed {
				run.unanswered.Add(-1)
			} else if strings.HasPrefix(lines.Text(), struck) {
				p.rig.note("%d is %s", command.Process.Pid, lines.Text())
				run.struck.Store(true)
			}
		}
		_ = command.Wait()
	}()
	eventually(t, "a process serves", func() bool {
		if p.ended() {
			t.Fatalf("quern %s did not start", p.args[0])
		}
		text, err := os.ReadFile(path)
		return err == nil && json.Unmarshal(text, &p.ready) == nil && p.PID == command.Process.Pid
	})
}
