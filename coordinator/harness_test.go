package coordinator_test

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/datanode"
	"github.com/querndb/quern/worker/holder"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// patience is how long a test waits for something that should take moments.
const patience = 2 * time.Minute

// endless takes far longer than patience.
const endless = "SELECT max(n % 977) FROM generate_series(1, 900000000000000) g(n)"

// A pool is a coordinator and its workers in this process. Unless it is embedded
// they talk over real sockets. It must be idle when its test ends.
type pool struct {
	*coordinator.Coordinator
	t       testing.TB
	control string
	size    size
	// directory is where the next worker keeps its regions.
	directory holder.Config
	// skipped is how far the workers' clock has been moved on.
	skipped atomic.Int64
	workers []*node
}

// size is that of each worker.
type size struct {
	threads int
	memory  int64
	// cache is a small share of memory if it is 0.
	cache int64
}

type node struct {
	*worker.Worker
	address string
	drain   func()
	// stop ends the worker without warning, and waits for it.
	stop func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

func (p *pool) newWorker() *worker.Worker {
	now := func() time.Time { return time.Now().Add(time.Duration(p.skipped.Load())) }
	return must(worker.New(worker.Config{Threads: p.size.threads, Memory: p.size.memory, Cache: cmp.Or(p.size.cache, p.size.memory/64), Now: now, Node: p.directory}))
}

// newPool starts n workers, or for 0 an embedded one.
func newPool(t testing.TB, n int, config coordinator.Config) *pool {
	return newSizedPool(t, n, size{threads: 2, memory: 1 << 30}, config)
}

func newSizedPool(t testing.TB, n int, each size, config coordinator.Config) *pool {
	p := &pool{t: t, size: each, directory: holder.In(config.DataDir)}
	if n == 0 {
		p.embed(config)
	} else {
		p.serve(config)
		for range n {
			p.addWorker()
		}
	}
	return p
}

func (p *pool) embed(config coordinator.Config) {
	w := p.newWorker()
	config.Store, config.Exchange = w.Store(), w.Exchange()
	p.Coordinator = must(coordinator.New(config))
	w.Attach(p.Coordinator)
	p.Embed(w, w.Threads(), w.Memory().Limit())
	p.workers = []*node{{Worker: w, stop: func() { w.Close() }}}
	p.t.Cleanup(p.close)
}

func (p *pool) serve(config coordinator.Config) {
	control, results, server := listen(), listen(), grpc.NewServer()
	config.Store, config.Exchange, config.Address = storage.New(storage.Config{}), exchange.New(exchange.Config{}), results.Addr().String()
	config.Exchange.Serve(results)
	if config.Dial == nil {
		config.Dial = func(address string) coordinator.RemoteWorker { return remote.NewWorker(address, nil) }
	}
	p.Coordinator, p.control = must(coordinator.New(config)), control.Addr().String()
	remote.ServeCoordinator(server, p.Coordinator)
	go server.Serve(control) //nolint:errcheck // it returns only when stopped
	p.t.Cleanup(func() {
		defer config.Store.Close()
		defer config.Exchange.Close()
		defer server.Stop()
		p.close()
	})
}

// addWorker returns once the new worker has joined.
func (p *pool) addWorker() *node {
	drain, done := make(chan struct{}), make(chan error)
	config := datanode.Config{DataNode: listen(), Exchange: listen(), Raft: listen(), Container: listen(), Views: listen(), Coordinator: p.control, Drain: drain}
	ctx, cancel := context.WithCancel(context.Background())
	n := &node{Worker: p.newWorker(), address: config.DataNode.Addr().String()}
	go func() { done <- datanode.Serve(ctx, n.Worker, config) }()
	wait := sync.OnceFunc(func() {
		if err := <-done; err != nil {
			p.t.Error(err)
		}
		n.Close()
	})
	n.drain = func() { close(drain); wait() }
	n.stop = func() { cancel(); wait() }
	p.workers = append(p.workers, n)

	session := p.NewSession()
	defer session.Close()
	eventually(p.t, "the worker joins", func() bool {
		rows, _ := query(p.t.Context(), session, "SELECT datanode FROM system.workers WHERE datanode = '"+n.address+"'")
		return len(rows) == 1
	})
	return n
}

func (p *pool) close() {
	defer func() {
		if err := p.Close(); err != nil {
			p.t.Error(err)
		}
		for _, n := range p.workers {
			n.stop()
		}
	}()
	if !p.t.Failed() {
		p.awaitIdle()
		eventually(p.t, "every session ends", func() bool { return p.Levels() == coordinator.Levels{} })
	}
}

// awaitIdle waits until no query holds anything anywhere, but for rows lent to a reader.
func (p *pool) awaitIdle() {
	p.t.Helper()
	eventually(p.t, "the coordinator is idle", func() bool {
		levels := p.Levels()
		return levels == coordinator.Levels{Sessions: levels.Sessions, ResultBytes: levels.ResultBytes}
	})
	for _, n := range p.workers {
		eventually(p.t, "worker "+n.address+" is idle", func() bool {
			l := n.levels()
			return l.Instances == 0 && l.ReservedBytes == 0 && l.SpillFiles == 0
		})
	}
}

// checkIdle is awaitIdle, and also checks that connections are within their pools, that
// no record outlives its retention, and that queries still run. TestMain finds goroutines.
func (p *pool) checkIdle() {
	p.t.Helper()
	p.awaitIdle()
	for _, n := range p.workers {
		const pools = 4 // with each peer: for events and for blocks, each way
		eventually(p.t, "the connections are within their pools", func() bool {
			return n.levels().Connections <= pools*rpc.MaxConnections*len(p.workers)
		})
		eventually(p.t, "the registries are empty", func() bool {
			p.skipped.Add(int64(cluster.Retention))
			return n.Sweep() == 0 && n.Memory().Children() == 0
		})
	}
	expect(p.t, p.session(), "SELECT 1", "1")
}

// awaitBusy waits until every worker runs an instance.
func (p *pool) awaitBusy() {
	p.t.Helper()
	for _, n := range p.workers {
		eventually(p.t, "worker "+n.address+" is busy", func() bool { return n.levels().Instances > 0 })
	}
}

func (n *node) levels() cluster.Levels {
	health, _ := n.Heartbeat(context.Background())
	return health.Levels
}

// session returns a session that has run the given statements, and ends with the test.
func (p *pool) session(setup ...string) *coordinator.Session {
	p.t.Helper()
	session := p.NewSession()
	p.t.Cleanup(session.Close)
	for _, sql := range setup {
		expect(p.t, session, sql, "")
	}
	return session
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type executor interface {
	Execute(ctx context.Context, sql string, to coordinator.Receiver) (string, error)
}

// query returns each row as the scripts spell it.
func query(ctx context.Context, on executor, sql string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var rows textRows
	_, err := on.Execute(ctx, sql, &rows)
	return rows.lines, err
}

// outcome returns the rows, one to a line, or "error" and the SQLSTATE.
func outcome(rows []string, err error) string {
	if err != nil {
		return "error " + string(sqlerr.CodeOf(err))
	}
	return strings.Join(rows, "\n")
}

func expect(t testing.TB, on executor, sql, want string) {
	t.Helper()
	if rows, err := query(t.Context(), on, sql); outcome(rows, err) != want {
		t.Fatalf("%s\ngot %q (%v), want %q", sql, outcome(rows, err), err, want)
	}
}

// inBackground starts a statement, and returns a function that waits for its outcome.
func inBackground(ctx context.Context, on executor, sql string) (wait func() string) {
	done := make(chan string, 1)
	go func() { done <- outcome(query(ctx, on, sql)) }()
	return func() string { return <-done }
}

type textRows struct {
	zone  *time.Location
	lines []string
}

func (r *textRows) Begin(_ []types.Field, zone *time.Location) error {
	r.zone = zone
	return nil
}

func (r *textRows) Write(b *vector.Batch) error {
	for row := range b.Rows {
		cells := make([]string, len(b.Columns))
		for i, column := range b.Columns {
			cells[i] = r.cell(column.Type(), column.Peek(row))
		}
		line := strings.Join(cells, "|")
		if line == "" {
			line = "(empty)"
		}
		r.lines = append(r.lines, line)
	}
	return nil
}

func (r *textRows) cell(t types.Type, value types.Value) string {
	if value.IsNull() {
		return "NULL"
	}
	if t.Kind == types.KindFloat64 { // the last digits of a sum depend on its order
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value.Float(), 'g', 12, 64), 64)
		value = types.FloatValue(rounded)
	}
	return strings.ReplaceAll(string(types.AppendText(nil, t, value, r.zone)), "\n", `\n`)
}
