package coordinator_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/flightsql"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
)

const tinyBlocks = "SET debug.block_bytes = 4096"

func TestFlightCancelsAndDropsAtRandomMoments(t *testing.T) {
	p := newPool(t, 3, coordinator.Config{})
	address, random := p.serveFlight(), rand.New(rand.NewPCG(5, 6))
	var takes time.Duration
	for i := range rounds(30, 200) {
		client := must(flightsql.Dial(address))
		expect(t, client, useShuffle, "")
		if begun := time.Now(); i < 2 {
			expect(t, client, shuffleJoin, joined)
			takes = time.Since(begun)
		}
		ctx, cancel := context.WithCancel(t.Context())
		wait := inBackground(ctx, client, shuffleJoin)
		time.Sleep(time.Duration(random.Float64() * float64(takes)))
		if i%2 == 0 {
			client.Close()
		} else {
			cancel()
		}
		if got := wait(); got != joined && got != "error 57014" && (i%2 == 1 || !strings.HasPrefix(got, "error")) {
			t.Errorf("round %d gave %s", i, got)
		}
		cancel()
		client.Close()
	}
	p.checkIdle()
}

func TestAPausedReaderBoundsMemory(t *testing.T) {
	const from = "SELECT n, lpad('', 100, 'x') || n FROM generate_series(1::bigint, %d) a(n) JOIN generate_series(1::bigint, %[1]d) b(n) USING (n)"
	many, few := int64(rounds(300_000, 9_000_000)), int64(rounds(2000, 200_000)) // forced spilling is slow
	p := newSizedPool(t, 4, size{threads: 1, memory: 64 << 20}, coordinator.Config{})
	for _, c := range []struct {
		spill, order string
		rows         int64
	}{{"off", "", many}, {"off", " ORDER BY n", many}, {"on", " ORDER BY n", few}} {
		session := p.session(useShuffle, "SET result_hold = 0", "SET debug.force_spill = "+c.spill)
		var count, total int64
		_, err := must(session.Prepare(t.Context(), fmt.Sprintf(from, c.rows)+c.order)).Run(t.Context(), func(_ context.Context, b *vector.Batch) error {
			if count == 0 {
				time.Sleep(time.Duration(rounds(200, 20_000)) * time.Millisecond)
			}
			for _, n := range vector.Values[int64](b.Columns[0].Flat()) {
				if count, total = count+1, total+n; c.order != "" && n != count {
					return fmt.Errorf("row %d is %d", count, n)
				}
			}
			return nil
		})
		if err != nil || count != c.rows || total != c.rows*(c.rows+1)/2 {
			t.Errorf("%+v: got %d rows with a sum of %d, %v", c, count, total, err)
		}
	}
	for _, n := range p.workers {
		if peak := n.Memory().Peak(); peak > p.size.memory {
			t.Errorf("a worker held %d MiB", peak>>20)
		}
	}
	p.checkIdle()
}

func TestABroadcastThroughTinyBuffersOnOneThread(t *testing.T) {
	dir := t.TempDir()
	must(0, os.Mkdir(filepath.Join(dir, "f"), 0o700))
	for file := range 500 {
		text := []byte("n\n")
		for n := range 400 {
			text = fmt.Appendln(text, 400*file+n+1)
		}
		must(0, os.WriteFile(filepath.Join(dir, "f", fmt.Sprintf("%d.csv", file)), text, 0o600))
	}
	p := newSizedPool(t, 3, size{threads: 1, memory: 1 << 30}, coordinator.Config{Tables: dir})
	session := p.session("SET join_distribution = 'broadcast'", tinyBlocks)
	for _, probe := range []string{"f", "generate_series(1,200000) f(n)"} {
		expect(t, session, "SELECT count(*) FROM "+probe+" JOIN generate_series(1,50000) d(n) USING (n)", "50000")
	}
	p.checkIdle()
}

// A tardyWorker starts the instances that generate a series well after the others.
type tardyWorker struct{ *remote.Worker }

func (w tardyWorker) Start(ctx context.Context, instances ...*cluster.Instance) error {
	var early, late []*cluster.Instance
	for _, instance := range instances {
		when := &early
		instance.Fragment.Walk(func(n *plan.Node) {
			if _, ok := n.Op.(*plan.Series); ok {
				when = &late
			}
		})
		*when = append(*when, instance)
	}
	if len(early) > 0 {
		if err := w.Worker.Start(ctx, early...); err != nil || len(late) == 0 {
			return err
		}
	}
	time.Sleep(time.Duration(rounds(200, 2500)) * time.Millisecond)
	return w.Worker.Start(ctx, late...)
}

func TestALateLargeSideMeetsEmptyPartitions(t *testing.T) {
	dial := func(address string) coordinator.RemoteWorker { return tardyWorker{remote.NewWorker(address, nil)} }
	p := newPool(t, rounds(8, 16), coordinator.Config{Dial: dial})
	expect(t, p.session(useShuffle, tinyBlocks), "SELECT count(*) FROM (VALUES (5), (6)) s(k) JOIN generate_series(1,200000) b(n) ON b.n % 1000 = s.k", "400")
	p.checkIdle()
}

func TestThreeWayShufflesShareTheirConnections(t *testing.T) {
	const sql = `SELECT count(*) FROM generate_series(1, 20000) a(n) JOIN generate_series(1, 20000) b(n) ON a.n = b.n + 1
		JOIN generate_series(1, 20000) c(n) ON b.n = c.n * 2`
	p := newPool(t, 2, coordinator.Config{})
	var waits []func() string
	for range 20 {
		waits = append(waits, inBackground(t.Context(), p.session(useShuffle, tinyBlocks), sql))
	}
	for _, wait := range waits {
		if got := wait(); got != "9999" {
			t.Errorf("got %s", got)
		}
	}
	p.checkIdle()
}

func TestALimitEndsAProducerThatIsNeverRead(t *testing.T) {
	p := newPool(t, 3, coordinator.Config{})
	silent := "SELECT max(n) FROM generate_series(1, 900000000000000) g(n) GROUP BY n % 100000"
	expect(t, p.session(useShuffle), "SELECT n * 0 FROM ("+manyRows+" UNION ALL "+silent+") t LIMIT 1", "0")
	p.checkIdle()
}

// Neither a scan's buffers nor the rows that a recursion has seen can spill.
func TestQueriesThatFitAloneDoNotFailTogether(t *testing.T) {
	dir := t.TempDir()
	p := newSizedPool(t, 0, size{threads: 1, memory: 24 << 20}, coordinator.Config{Tables: dir})
	p.session(fmt.Sprintf("COPY (SELECT 'row ' || n s FROM generate_series(1, 100000) g(n)) TO '%s/t.parquet'", dir))
	var waits []func() string
	for range 12 {
		for _, sql := range []string{
			"SELECT count(DISTINCT s) FROM t",
			"WITH RECURSIVE r(n) AS (SELECT generate_series(1, 50000) UNION SELECT n + 1000 FROM r WHERE n <= 99000) SELECT count(*) FROM r",
		} {
			waits = append(waits, inBackground(t.Context(), p.session(), sql))
		}
	}
	for _, wait := range waits {
		if got := wait(); got != "100000" {
			t.Errorf("got %s", got)
		}
	}
	expect(t, p.session(), "WITH RECURSIVE r(n) AS (SELECT generate_series(1, 9000000) UNION SELECT n FROM r) SELECT count(*) FROM r", "error 53200")
	p.checkIdle()
}

func TestAFullQueueHarmsNoOtherQuery(t *testing.T) {
	p := newPool(t, 2, coordinator.Config{MaxRunning: 1, MaxQueued: 1})
	ctx, cancel := context.WithCancel(t.Context())
	running := inBackground(ctx, p.session(), endless)
	p.awaitBusy()
	queued := inBackground(t.Context(), p.session(), shuffleJoin)
	eventually(t, "the second query waits", func() bool { return p.Levels().Queued == 1 })
	expect(t, p.session(), "SELECT 1", "error 53400")
	if cancel(); !slices.Equal([]string{running(), queued()}, []string{"error 57014", joined}) {
		t.Error("the other queries were harmed")
	}
	p.checkIdle()
}
