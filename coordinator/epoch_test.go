package coordinator_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/worker/holder"
)

// A muddle stands between a coordinator and its workers. Before and after each task or
// report it delivers earlier ones again, and it makes some late, or fail.
type muddle struct {
	*coordinator.Coordinator
	// forge, if set, changes each report.
	forge atomic.Pointer[func(*cluster.EpochReport)]

	mu     sync.Mutex
	random *rand.Rand // nil passes all as it comes
	past   []func(context.Context) error
	kinds  map[cluster.ViewTaskKind]int
}

func newMuddledPool(t *testing.T, workers int, random *rand.Rand) (*pool, *muddle) {
	m := &muddle{random: random, kinds: map[cluster.ViewTaskKind]int{}}
	p := &pool{t: t, size: size{threads: 2, memory: 1 << 30}, directory: holder.In("")}
	control, server := listen(), grpc.NewServer()
	t.Cleanup(server.Stop)
	p.serve(coordinator.Config{Dial: func(address string) coordinator.RemoteWorker {
		return muddledWorker{remote.NewWorker(address, nil), m, ""}
	}})
	m.Coordinator, p.control = p.Coordinator, control.Addr().String()
	remote.ServeCoordinator(server, m)
	go server.Serve(control) //nolint:errcheck // it returns only when stopped
	for range workers {
		p.addWorker()
	}
	return p, m
}

// roll returns a number below n, or n itself if nothing is to be muddled.
func (m *muddle) roll(n int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.random == nil {
		return n
	}
	return m.random.IntN(n)
}

func (m *muddle) replay(ctx context.Context) {
	for m.roll(3) < 2 {
		const recent = 24
		back := m.roll(recent)
		m.mu.Lock()
		again := m.past[max(len(m.past)-1-back, 0)]
		m.mu.Unlock()
		_ = again(ctx) // many are refused
	}
}

// deliver leaves a call to the replays, if withheld is set.
func (m *muddle) deliver(ctx context.Context, withheld bool, call func(context.Context) error) (err error) {
	m.mu.Lock()
	m.past = append(m.past, call)
	m.mu.Unlock()
	if m.replay(ctx); !withheld {
		err = call(ctx)
	}
	m.replay(ctx)
	return err
}

func (m *muddle) ReportEpoch(ctx context.Context, report *cluster.EpochReport) error {
	if forge := m.forge.Load(); forge != nil {
		(*forge)(report)
	}
	return m.deliver(ctx, false, func(ctx context.Context) error { return m.Coordinator.ReportEpoch(ctx, report) })
}

func (m *muddle) count(kind cluster.ViewTaskKind) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.kinds[kind]
}

type muddledWorker struct {
	*remote.Worker
	muddle *muddle
	views  string
}

func (w muddledWorker) Maintainer(address string) cluster.Maintainer {
	w.views = address
	return w
}

func (w muddledWorker) Maintain(ctx context.Context, task *cluster.ViewTask) error {
	m := w.muddle
	m.mu.Lock()
	m.kinds[task.Kind]++
	m.mu.Unlock()
	lost := task.Kind == cluster.StartEpoch && m.roll(20) == 0
	withheld := (lost || task.Kind == cluster.CommitEpoch) && m.roll(2) == 0
	err := m.deliver(ctx, withheld, func(ctx context.Context) error { return w.Worker.Maintainer(w.views).Maintain(ctx, task) })
	if lost {
		return errDropped
	}
	return err
}

func awaitJobs(p *pool, want int) {
	p.t.Helper()
	for _, n := range p.workers {
		eventually(p.t, fmt.Sprint("a worker has ", want, " jobs"), func() bool { return n.ViewJobs() == want })
	}
}

func TestRepeatedLateAndReorderedTasksAndReportsAreHarmless(t *testing.T) {
	p, m := newMuddledPool(t, 2, rand.New(rand.NewPCG(1, 10)))
	s := p.session()
	for seed := uint64(0); seed < uint64(rounds(1, 15)) || m.count(cluster.AbortEpoch) == 0; seed++ {
		checkRandomViews(t, s, rand.New(rand.NewPCG(seed, 10)))
	}
	awaitJobs(p, 0)
	expect(t, s, "SELECT max(workers) FROM system.queries JOIN system.operators USING (query_id) WHERE query LIKE '-- epoch%' AND instances > 1", "2")
}

func TestAWorkerThatLacksAJobIsStartedAgain(t *testing.T) {
	p, m := newMuddledPool(t, 1, nil)
	s := p.session("CREATE TABLE t (n integer)", "CREATE MATERIALIZED VIEW v WITH (refresh = 'manual') AS SELECT n, count(*) FROM t GROUP BY n")
	rows := 0
	advance := func(starts int) {
		t.Helper()
		rows++
		runAll(t, s, "INSERT INTO t VALUES (7)", "REFRESH MATERIALIZED VIEW v")
		expect(t, s, "TABLE v", fmt.Sprint("7|", rows))
		if awaitJobs(p, 1); m.count(cluster.StartMaintenance) != starts {
			t.Fatalf("%d jobs were started, want %d", m.count(cluster.StartMaintenance), starts)
		}
	}
	advance(1)
	advance(1)
	eventually(t, "both commits are told", func() bool { return m.count(cluster.CommitEpoch) == 2 })
	p.workers[0].AbortOrphans("")
	advance(2)
	p.addWorker()
	runAll(t, s, "CALL drain_worker("+outcome(query(t.Context(), s, "SELECT node FROM system.workers WHERE datanode = '"+p.workers[0].address+"'"))+")")
	advance(3)
	runAll(t, s, "DROP TABLE t CASCADE")
	awaitJobs(p, 0)
}

func TestAnEpochCommitsOnlyOnItsReports(t *testing.T) {
	p, m := newMuddledPool(t, 1, nil)
	s := p.session("CREATE TABLE t (n integer)", "CREATE MATERIALIZED VIEW v WITH (refresh = 'manual') AS SELECT count(*) FROM t", "INSERT INTO t VALUES (7)")
	m.forge.Store(new(func(r *cluster.EpochReport) { r.Offsets[0].Next++ }))
	expect(t, s, "REFRESH MATERIALIZED VIEW v", "error 08P01")
	expect(t, s, "TABLE v", "0")
	eventually(t, "it is aborted", func() bool { return m.count(cluster.AbortEpoch) == 1 })
	m.forge.Store(nil)
	runAll(t, s, "REFRESH MATERIALIZED VIEW v")
	expect(t, s, "TABLE v", "1")
}
