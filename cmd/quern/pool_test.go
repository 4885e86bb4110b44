//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/querndb/quern/coordinator/flightsql"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// soaking asks for the long form of a test.
var soaking = os.Getenv("QUERN_SOAK") != ""

// A client is a session over Flight SQL.
type client struct {
	*flightsql.Client
	t testing.TB
}

func connect(t testing.TB, address string, setup ...string) client {
	t.Helper()
	c := client{must(flightsql.Dial(address)), t}
	t.Cleanup(func() { _ = c.Close() })
	for _, sql := range setup {
		c.value(sql)
	}
	return c
}

// try returns a result with | between values, and a line for each row.
func (c client) try(ctx context.Context, sql string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var rows plainRows
	_, err := c.Execute(ctx, sql, &rows)
	return strings.TrimSuffix(string(rows), "\n"), err
}

func (c client) value(sql string) string {
	c.t.Helper()
	rows, err := c.try(c.t.Context(), sql)
	if err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	return rows
}

func (c client) number(sql string) int {
	c.t.Helper()
	return must(strconv.Atoi(c.value(sql)))
}

// awaitIdle waits until the workers hold nothing for any query. What remains are the
// connections of the heartbeats and of this question itself.
func (c client) awaitIdle() {
	c.t.Helper()
	const idleGoroutines, idleConnections = 36, 4
	busy := fmt.Sprintf(`SELECT count(*) FROM system.workers WHERE instances + reserved_bytes + spill_files > 0
		OR goroutines > %d + connections OR connections > %d`, idleGoroutines, idleConnections)
	for deadline := time.Now().Add(patience); c.value(busy) != "0"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("the workers stay busy:\n%s", c.value("SELECT * FROM system.workers"))
		}
	}
}

type plainRows []byte

func (*plainRows) Begin([]types.Field, *time.Location) error { return nil }

func (r *plainRows) Write(b *vector.Batch) error {
	for row := range b.Rows {
		for _, column := range b.Columns {
			if value := column.Peek(row); !value.IsNull() {
				*r = types.AppendText(*r, column.Type(), value, time.UTC)
			}
			*r = append(*r, '|')
		}
		(*r)[len(*r)-1] = '\n'
	}
	return nil
}

// A call is one that goes to a worker, or from it to the coordinator.
type call struct {
	worker   *tappedWorker
	method   string
	exchange bool
}

// A tappedPool is a coordinator and its workers, each a process. Every call that concerns
// a worker passes through the test, and its rule.
type tappedPool struct {
	t           *testing.T
	coordinator ready
	workers     []*tappedWorker
	rule        atomic.Pointer[func(call) rpctest.Fault]
}

// A tappedWorker stands between a worker and the coordinator, to which it gives the
// addresses of its proxies as the worker's.
type tappedWorker struct {
	*process
	pool               *tappedPool
	coordinator        cluster.Coordinator
	dataNode, exchange string
	tapped             chan struct{} // closes when the addresses are set
	gone               bool
}

func startTappedPool(t *testing.T, workers int, args ...string) *tappedPool {
	path := filepath.Join(t.TempDir(), "ready.json")
	start(t, "", append([]string{"coordinator", "--flight", freePort, "--postgres", freePort, "--control", freePort, "--ready-file", path}, args...)...)
	p := &tappedPool{t: t, coordinator: awaitReadyFile[ready](t, path)}
	p.setRule(nil)
	for range workers {
		p.workers = append(p.workers, p.startWorker())
	}
	return p
}

func (p *tappedPool) setRule(rule func(call) rpctest.Fault) {
	if rule == nil {
		rule = func(call) rpctest.Fault { return rpctest.Pass }
	}
	p.rule.Store(&rule)
}

func (p *tappedPool) judge(c call) rpctest.Fault { return (*p.rule.Load())(c) }

func (p *tappedPool) startWorker() *tappedWorker {
	coordinator := must(remote.NewCoordinator(p.coordinator.Control, nil))
	w := &tappedWorker{pool: p, coordinator: coordinator, tapped: make(chan struct{})}
	listener, server := rpctest.Listen(p.t), grpc.NewServer()
	remote.ServeCoordinator(server, w)
	go server.Serve(listener) //nolint:errcheck // it returns only when stopped
	p.t.Cleanup(coordinator.Close)
	p.t.Cleanup(server.Stop)

	path := filepath.Join(p.t.TempDir(), "ready.json")
	w.process = start(p.t, "", "worker", "--threads=1", "--memory=128MiB", "--coordinator", listener.Addr().String(), "--ready-file", path)
	addresses := awaitReadyFile[ready](p.t, path)
	tap := func(target string, exchange bool) string {
		return rpctest.NewProxy(p.t, target, func(method string, _ []byte) rpctest.Fault { return p.judge(call{w, method, exchange}) }).Address
	}
	w.dataNode, w.exchange = tap(addresses.DataNode, false), tap(addresses.Exchange, true)
	close(w.tapped)
	p.t.Cleanup(func() { w.signal(syscall.SIGKILL) }) // a frozen one would hold up its proxies
	return w
}

func (w *tappedWorker) signal(s syscall.Signal) { _ = w.Process.Signal(s) } // it may have ended

func (w *tappedWorker) Register(ctx context.Context, r cluster.Registration) (incarnation cluster.Incarnation, err error) {
	<-w.tapped
	r.DataNode, r.Exchange = w.dataNode, w.exchange
	err = w.relay("Register", func() (err error) {
		incarnation, err = w.coordinator.Register(ctx, r)
		return err
	})
	return incarnation, err
}

func (w *tappedWorker) ReportEpoch(ctx context.Context, report *cluster.EpochReport) error {
	return w.coordinator.ReportEpoch(ctx, report)
}

func (w *tappedWorker) Report(ctx context.Context, reports ...cluster.Report) error {
	return w.relay("Report", func() error { return w.coordinator.Report(ctx, reports...) })
}

func (w *tappedWorker) relay(method string, forward func() error) error {
	fault := w.pool.judge(call{worker: w, method: method})
	if fault == rpctest.DropReply || fault == rpctest.Repeat {
		_ = forward()
	}
	if fault == rpctest.DropRequest || fault == rpctest.DropReply {
		return errDropped
	}
	return forward()
}

// restore replaces the workers that are gone, and waits until all take queries and are idle.
func (p *tappedPool) restore(c client) {
	c.t.Helper()
	var addresses []string
	for i, w := range p.workers {
		if w.gone {
			_ = w.Wait()
			p.workers[i] = p.startWorker()
		}
		addresses = append(addresses, p.workers[i].dataNode)
	}
	sql := fmt.Sprintf("SELECT count(*) FROM system.workers WHERE mode = 'Running' AND datanode IN ('%s')", strings.Join(addresses, "', '"))
	eventually(c.t, "every worker joins", func() bool {
		count, _ := c.try(c.t.Context(), sql)
		return count == strconv.Itoa(len(addresses))
	})
	c.awaitIdle()
}

// usage returns the CPU time and the resident bytes of a process.
func usage(pid int) (cpu time.Duration, resident int) {
	stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	field := func(n int) int { return must(strconv.Atoi(fields[n-3])) } // numbered as in proc(5)
	const tick = 10 * time.Millisecond
	return time.Duration(field(14)+field(15)) * tick, field(24) * os.Getpagesize()
}
