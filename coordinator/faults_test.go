package coordinator_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
)

const (
	shuffleJoin = `SELECT count(*), sum(b.n) FROM generate_series(1, 200000) a(n) JOIN generate_series(1, 50000) b(n) USING (n)`
	joined      = "50000|1250025000"
	useShuffle  = "SET join_distribution = 'shuffle'"
	manyRows    = "SELECT n FROM generate_series(1, 900000000000000) g(n)"
)

// rounds returns how often to repeat a seeded test.
func rounds(quick, soak int) int {
	if os.Getenv("QUERN_SOAK") != "" {
		return soak
	}
	return quick
}

// A hookedWorker lets a test interfere with the start of instances.
type hookedWorker struct {
	*remote.Worker
	onStart func(start func() error) error
}

func (w hookedWorker) Start(ctx context.Context, instances ...*cluster.Instance) error {
	return w.onStart(func() error { return w.Worker.Start(ctx, instances...) })
}

// A saboteur replaces calls of Start with its fault, while it has one.
type saboteur struct {
	fault atomic.Pointer[func(address string, start func() error) error]
}

func (s *saboteur) dial(address string) coordinator.RemoteWorker {
	return hookedWorker{remote.NewWorker(address, nil), func(start func() error) error {
		if fault := s.fault.Load(); fault != nil {
			return (*fault)(address, start)
		}
		return start()
	}}
}

func (s *saboteur) arm(fault func(address string, start func() error) error) { s.fault.Store(&fault) }

// stopAfterStart ends a worker as soon as it has taken its next instances.
func (s *saboteur) stopAfterStart(victim *node) {
	s.arm(func(address string, start func() error) error {
		err := start()
		if address == victim.address {
			victim.stop()
		}
		return err
	})
}

var errDropped = sqlerr.New(sqlerr.ConnectionFailure, "the call was dropped")

func TestACancelReachesEveryWorker(t *testing.T) {
	for _, workers := range []int{0, 3} {
		p := newPool(t, workers, coordinator.Config{})
		session := p.session()
		for _, sql := range []string{
			endless,
			"SELECT count(*) FROM (SELECT row_number() OVER (ORDER BY n % 1000003) r FROM generate_series(1, 900000000000) g(n)) t WHERE r > 1",
			"SELECT max(a.n + b.n) FROM generate_series(1, 900000000) a(n) JOIN generate_series(1, 100000) b(n) ON a.n % 2 = b.n % 2",
		} {
			ctx, cancel := context.WithCancel(t.Context())
			wait := inBackground(ctx, session, sql)
			p.awaitBusy()
			if progress := session.Progress(ctx); progress < 0 || progress >= 1 {
				t.Errorf("progress is %v", progress)
			}
			cancel()
			if got := wait(); got != "error 57014" {
				t.Errorf("%s gave %s", sql, got)
			}
			p.awaitIdle()
		}
		p.checkIdle()
	}
}

func TestCancelsAtRandomMomentsLeaveNothing(t *testing.T) {
	p := newPool(t, 3, coordinator.Config{})
	random := rand.New(rand.NewPCG(1, 2))
	for i := range rounds(40, 2000) {
		session := p.session(useShuffle)
		ctx, cancel := context.WithCancel(t.Context())
		wait := inBackground(ctx, session, shuffleJoin)
		time.Sleep(time.Duration(random.IntN(15_000)) * time.Microsecond)
		if i%2 == 0 {
			session.Close()
		}
		cancel()
		if got := wait(); got != joined && got != "error 57014" && got != "error 08003" {
			t.Fatalf("round %d gave %s", i, got)
		}
	}
}

func TestTimeoutsNameTheirSettings(t *testing.T) {
	p := newPool(t, 2, coordinator.Config{MaxRunning: 1})
	_, err := query(t.Context(), p.session("SET statement_timeout = '100ms'"), endless)
	if e := sqlerr.From(err); e.Code != sqlerr.QueryCanceled || !strings.Contains(e.Hint, "statement_timeout is 100ms") {
		t.Errorf("got %+v", e)
	}

	// A reader that never returns loses its place to the next query.
	statement := must(p.session("SET idle_result_timeout = '50ms'", "SET result_hold = 0").Prepare(t.Context(), manyRows))
	_, err = statement.Run(t.Context(), func(context.Context, *vector.Batch) error {
		expect(t, p.session(), "SELECT 1", "1")
		p.awaitIdle()
		return nil
	})
	if e := sqlerr.From(err); e.Code != sqlerr.QueryCanceled || !strings.Contains(e.Hint, "idle_result_timeout") {
		t.Errorf("got %+v", e)
	}
}

func TestALostWorkerIsNotNoticed(t *testing.T) {
	var s saboteur
	dir := t.TempDir()
	p := newPool(t, 4, coordinator.Config{Dial: s.dial, Tables: dir})
	session := p.session(useShuffle)
	s.stopAfterStart(p.workers[0])
	expect(t, session, shuffleJoin, joined)

	s.stopAfterStart(p.workers[1])
	expect(t, session, fmt.Sprintf("COPY (SELECT n FROM generate_series(1, 300000) g(n)) TO '%s/out' WITH (format parquet)", dir), "")
	expect(t, session, "SELECT count(*), count(DISTINCT n) FROM out", "300000|300000")
	if left := must(os.ReadDir(dir)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestDroppedDelayedAndRepeatedStarts(t *testing.T) {
	var s saboteur
	p := newPool(t, 3, coordinator.Config{Dial: s.dial})
	session := p.session(useShuffle, "SET debug.block_bytes = 4096")
	var mu sync.Mutex
	random, drops := rand.New(rand.NewPCG(3, 4)), 0
	s.arm(func(_ string, start func() error) error {
		mu.Lock()
		fault := random.IntN(8)
		if fault < 2 {
			if drops++; drops > 3 {
				fault = 7
			}
		}
		mu.Unlock()
		switch fault {
		case 0:
			return errDropped
		case 1: // only the reply is lost
			_ = start()
			return errDropped
		case 2:
			time.Sleep(30 * time.Millisecond)
		case 3:
			_ = start()
		}
		return start()
	})
	for range rounds(10, 500) {
		expect(t, session, shuffleJoin, joined)
		drops = 0
	}
}

func TestAWorkerThatOnlyAnswersHeartbeatsIsLeftOut(t *testing.T) {
	var s saboteur
	p := newPool(t, 3, coordinator.Config{Dial: s.dial})
	s.arm(func(address string, start func() error) error {
		if address == p.workers[1].address {
			return errDropped
		}
		return start()
	})
	expect(t, p.session(useShuffle), shuffleJoin, joined)
}

// There are too many workers to leave out each in turn.
func TestTheWorkerThatALossNamesIsLeftOutFirst(t *testing.T) {
	var s saboteur
	p := newPool(t, 9, coordinator.Config{Dial: s.dial})
	session := p.session(useShuffle)
	for _, victim := range p.workers {
		s.arm(func(address string, start func() error) error {
			if address == victim.address {
				return sqlerr.New(sqlerr.ConnectionFailure, "lost the connection to %s in a test", address)
			}
			return start()
		})
		expect(t, session, "SELECT sum(n) FROM generate_series(1, 100) g(n)", "5050")
	}
}

func TestALossAfterRowsHaveLeftIsAnError(t *testing.T) {
	p := newPool(t, 2, coordinator.Config{})
	statement := must(p.session("SET result_hold = '64kB'").Prepare(t.Context(), manyRows))
	_, err := statement.Run(t.Context(), func(context.Context, *vector.Batch) error {
		p.workers[0].stop()
		return nil
	})
	if e := sqlerr.From(err); e.Code != sqlerr.ConnectionFailure || !strings.Contains(e.Hint, "result_hold") {
		t.Errorf("got %+v", e)
	}
}

func TestAWholeResultCanBeHeld(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	const rows = 3_000_000
	statement := must(p.session("SET result_hold = 'all'").Prepare(t.Context(), fmt.Sprintf("SELECT n::bigint FROM generate_series(1, %d) g(n)", rows)))
	var total int64
	tag, err := statement.Run(t.Context(), func(_ context.Context, b *vector.Batch) error {
		if levels := p.Levels(); levels.Running != 0 || levels.SpillFiles != 1 {
			return fmt.Errorf("rows left at %+v", levels)
		}
		for _, n := range vector.Values[int64](b.Columns[0].Flat()) {
			total += n
		}
		return nil
	})
	if err != nil || total != rows*(rows+1)/2 || tag != "SELECT 3000000" {
		t.Errorf("got %q, a sum of %d, %v", tag, total, err)
	}
}

func TestHeldResultsAreBoundedTogether(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{})
	const readers, bound = 16, 136 << 20
	for range readers { // each result takes 12 MiB
		cursor := must(p.session().Prepare(t.Context(), "SELECT n FROM generate_series(1::bigint, 1500000) g(n)")).Open(t.Context())
		defer cursor.Close()
		must(cursor.Next())
	}
	if levels := p.Levels(); levels.ResultBytes > bound || levels.SpillFiles == 0 || levels.Running > 0 {
		t.Errorf("got %+v", levels)
	}
}

func TestWithNoWorkerLeftAQueryWaitsAndThenFails(t *testing.T) {
	p := newPool(t, 2, coordinator.Config{WorkerWait: 200 * time.Millisecond})
	session := p.session()
	wait := inBackground(t.Context(), session, endless)
	p.awaitBusy()
	for _, n := range p.workers {
		n.stop()
	}
	if got := wait(); got != "error 53000" {
		t.Errorf("got %s", got)
	}
	p.addWorker()
	expect(t, session, shuffleJoin, joined)
}

func TestARollingRestartFailsNoQuery(t *testing.T) {
	p := newPool(t, 2, coordinator.Config{})
	var clients sync.WaitGroup
	var done atomic.Bool
	for range 3 {
		session := p.session(useShuffle, "SET result_hold = 0")
		clients.Go(func() {
			for !done.Load() {
				if rows, err := query(t.Context(), session, shuffleJoin); outcome(rows, err) != joined {
					t.Errorf("got %v, %v", rows, err)
				}
			}
		})
	}
	for i := range rounds(3, 50) {
		p.workers[i].drain()
		p.addWorker()
	}
	done.Store(true)
	clients.Wait()
}

func TestACancelledCopyLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	p := newPool(t, 2, coordinator.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	wait := inBackground(ctx, p.session(), fmt.Sprintf("COPY (%s) TO '%s' WITH (format parquet)", manyRows, filepath.Join(dir, "out")))
	p.awaitBusy()
	cancel()
	if got, left := wait(), must(os.ReadDir(dir)); got != "error 57014" || len(left) > 0 {
		t.Errorf("got %s, and the folder holds %v", got, left)
	}
}

func TestEveryWayToEndEmptiesTheRegistries(t *testing.T) {
	p := newPool(t, 2, coordinator.Config{MaxRunning: 3})
	var clients sync.WaitGroup
	for _, c := range []struct{ setup, sql, want string }{
		{useShuffle, "SELECT sum(n) FROM generate_series(1, 100) g(n)", "5050"},
		{useShuffle, "SELECT 1 / (n - 50) FROM generate_series(1, 100) g(n)", "error 22012"},
		{useShuffle, "SELECT n * 0 FROM (" + manyRows + ") t LIMIT 1", "0"},
		{"SET statement_timeout = 2", endless, "error 57014"},
	} {
		session := p.session(c.setup)
		clients.Go(func() {
			for range rounds(25, 2500) {
				if rows, err := query(t.Context(), session, c.sql); outcome(rows, err) != c.want {
					t.Errorf("%s gave %v, %v", c.sql, rows, err)
				}
			}
		})
	}
	session := p.session("SET result_hold = 0")
	for range rounds(10, 2500) {
		cursor := must(session.Prepare(t.Context(), manyRows)).Open(t.Context())
		must(cursor.Next())
		cursor.Close()
	}
	clients.Wait()
	p.checkIdle()
}

func TestTheCatalogOutlivesTheProcess(t *testing.T) {
	config := coordinator.Config{DataDir: filepath.Join(t.TempDir(), "data")}
	t.Run("define", func(t *testing.T) {
		p := newPool(t, 0, config)
		p.session("CREATE VIEW one AS SELECT 1 AS n", "CREATE VIEW two (m) AS SELECT n + 1 FROM one", "CREATE VIEW gone AS SELECT 3", "DROP VIEW gone")
		if _, err := coordinator.New(config); sqlerr.CodeOf(err) != sqlerr.ObjectInUse {
			t.Errorf("a second coordinator got %v", err)
		}
	})
	session := newPool(t, 0, config).session()
	expect(t, session, "SELECT m FROM two", "2")
	expect(t, session, "SELECT * FROM gone", "error 42P01")
	expect(t, session, "DROP VIEW one", "error 2BP01")
}
