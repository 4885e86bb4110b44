//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/querndb/quern/internal/sqlerr"
)

func (c *testCluster) pids() []int {
	pids := []int{c.Coordinator.PID}
	for _, w := range c.Workers {
		pids = append(pids, w.PID)
	}
	return pids
}

func (c *testCluster) cpu() (total time.Duration) {
	for _, pid := range c.pids() {
		cpu, _ := usage(pid)
		total += cpu
	}
	return total
}

// endlessWork never ends, each in a loop of another kind.
var endlessWork = []workload{
	{name: "scan", sql: endless},
	{name: "sort", sql: "SELECT n FROM generate_series(1, 900000000000) g(n) ORDER BY n * 7919 % 1000003 OFFSET 800000000000"},
	{name: "join", sql: "SELECT max(a.n + b.n) FROM generate_series(1, 900000000) a(n) JOIN generate_series(1, 100000) b(n) ON a.n % 2 = b.n % 2"},
	{name: "aggregate", sql: "SELECT max(c) FROM (SELECT n::text, count(*) c FROM generate_series(1, 900000000000) g(n) GROUP BY 1) t"},
	{name: "window", sql: `SELECT max(length(s)) FROM (SELECT string_agg(left(n::text, 0), '') OVER (ORDER BY n ROWS BETWEEN 400000 PRECEDING AND 400000 FOLLOWING) s
		FROM generate_series(1, 900000) g(n)) t`},
	{name: "recursion", sql: "WITH RECURSIVE r(n) AS (SELECT 1::bigint UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM r"},
	{name: "regexp", sql: `SELECT count(*) FROM generate_series(1, 900000000000) g(n) WHERE repeat('ab', 4000) || n ~ '^(a|b|ab|ba)*(.*a.*b){60}x$'`},
}

// cancelAfter cancels load once it has had some CPU, and waits until the workers are idle.
// It returns how long that took.
func (c *testCluster) cancelAfter(work time.Duration, load workload, session, watcher client) time.Duration {
	ctx, cancel := context.WithCancel(c.t.Context())
	before, failed := c.cpu(), make(chan error, 1)
	go func() {
		_, err := session.try(ctx, load.sql)
		failed <- err
	}()
	eventually(c.t, load.name+" has run for a while", func() bool { return len(failed) > 0 || c.cpu()-before >= work })
	cancel()
	cancelled := time.Now()
	if err := <-failed; err == nil || sqlerr.CodeOf(err) != sqlerr.QueryCanceled {
		c.t.Fatalf("%s gave %v", load.name, err)
	}
	watcher.awaitIdle()
	return time.Since(cancelled)
}

func TestACancelFreesEverything(t *testing.T) {
	c := startCluster(t, "", "--workers=2", "--memory=128MiB")
	session, watcher := connect(t, c.Coordinator.Flight), connect(t, c.Coordinator.Flight)
	for _, load := range endlessWork {
		c.cancelAfter(100*time.Millisecond, load, session, watcher)
	}
}

// BenchmarkCancel reports the longest time from a cancel to idle workers, and the most CPU
// that they use in the second after that.
func BenchmarkCancel(b *testing.B) {
	c := startCluster(b, "", "--workers=2", "--memory=128MiB")
	session, watcher := connect(b, c.Coordinator.Flight), connect(b, c.Coordinator.Flight)
	for _, load := range endlessWork {
		b.Run(load.name, func(b *testing.B) {
			var toIdle, later time.Duration
			for b.Loop() {
				toIdle = max(toIdle, c.cancelAfter(2*time.Second, load, session, watcher))
				before := c.cpu()
				time.Sleep(time.Second)
				later = max(later, c.cpu()-before)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(toIdle), "ms-to-idle")
			b.ReportMetric(milliseconds(later), "cpu-ms-after")
		})
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func TestACancelAndADropOnThePostgreSQLWire(t *testing.T) {
	c := startCluster(t, "", "--workers=2", "--memory=128MiB")
	watcher := connect(t, c.Coordinator.Flight)
	for _, load := range endlessWork[:3] {
		for _, drop := range []bool{false, true} {
			conn, err := pgconn.Connect(t.Context(), "postgres://quern@"+c.Coordinator.Postgres+"/quern?sslmode=disable")
			if err != nil {
				t.Fatal(err)
			}
			result := conn.Exec(t.Context(), load.sql)
			eventually(t, "the query runs", func() bool { return watcher.number("SELECT min(instances) FROM system.workers") > 0 })
			if !drop {
				must(0, conn.CancelRequest(t.Context()))
				if e, ok := errors.AsType[*pgconn.PgError](result.Close()); !ok || e.Code != string(sqlerr.QueryCanceled) {
					t.Errorf("%s gave %v", load.name, e)
				}
				must(conn.Exec(t.Context(), "SELECT 1").ReadAll())
			}
			must(0, conn.Conn().Close())
			watcher.awaitIdle()
		}
	}
}

// mixedWork returns queries over a table of 200,000 rows: short, middling and heavy ones
// in the proportion in which clients pick them.
func mixedWork(table string) (mix []workload) {
	short := []workload{
		{sql: "SELECT 1", want: "1"},
		{sql: "SELECT s FROM " + table + " WHERE n = 4242", want: "row 4242"},
		{sql: "SELECT count(*), sum(n) FROM " + table + " WHERE k = 7", want: "200|19901400"},
	}
	middling := append([]workload{
		{sql: "SELECT count(DISTINCT s) FROM " + table, want: "200000"},
		{sql: "SELECT sum(r) FROM (SELECT rank() OVER (PARTITION BY k ORDER BY s) r FROM " + table + ") t", want: "20100000"},
	}, workloads...)
	heavy := []workload{
		{sql: "SELECT count(*), max(c) FROM (SELECT n * 7919 || ' and some text', count(*) c FROM generate_series(1::bigint, 1500000) g(n) GROUP BY 1) t", want: "1500000|1"},
		{sql: "SELECT count(*) FROM generate_series(1::bigint, 2500000) a(n) JOIN generate_series(1::bigint, 2500000) b(n) ON a.n * 7919 = b.n * 7919", want: "2500000"},
	}
	return slices.Concat(slices.Repeat(short, 8), slices.Repeat(middling, 2), heavy)
}

func startLoadedCluster(t testing.TB, memory int) (c *testCluster, table string) {
	dir := t.TempDir()
	c = startCluster(t, "", "--workers=2", fmt.Sprintf("--memory=%dMiB", memory>>20), "--allow", dir, "--worker-timeout=1m")
	path := filepath.Join(dir, "t.parquet")
	c.value("COPY (SELECT n, n % 1000 k, 'row ' || n s FROM generate_series(1, 200000) g(n)) TO '" + path + "'")
	return c, "read_parquet('" + path + "')"
}

// The clients all start a query at the same moment, once in each wave.
func TestManyClients(t *testing.T) {
	if soaking {
		t.Parallel()
	}
	const memory, wave = 128 << 20, 5 * time.Second
	clients := 64
	if testing.Short() {
		clients = 12
	}
	c, table := startLoadedCluster(t, memory)
	mix, sessions := mixedWork(table), make([]client, clients)
	for i := range sessions {
		sessions[i] = connect(t, c.Coordinator.Flight)
	}
	var (
		random  = rand.New(rand.NewPCG(6, 4))
		begun   = time.Now()
		queries int
		peaks   [][]int // of each wave and process, in MiB
	)
	for len(peaks) == 0 || soaking && time.Since(begun) < 10*time.Minute && !t.Failed() {
		next := time.Now().Add(wave)
		var running sync.WaitGroup
		for _, session := range sessions {
			load := mix[random.IntN(len(mix))]
			running.Go(func() {
				if got, err := session.try(t.Context(), load.sql); err != nil || got != load.want {
					t.Errorf("%s gave %.100q, %v", load.sql, got, err)
				}
			})
		}
		queries, peaks = queries+clients, append(peaks, c.peakResident(running.Wait))
		if soaking {
			time.Sleep(time.Until(next))
		}
	}
	sessions[0].awaitIdle()
	t.Logf("%d queries in %v, using %v of CPU", queries, time.Since(begun).Round(time.Second), c.cpu())
	if soaking {
		checkFlat(t, peaks, (memory+memory/4)>>20+100)
	}
}

// peakResident returns the most MiB that each process holds until wait returns.
func (c *testCluster) peakResident(wait func()) []int {
	var done atomic.Bool
	go func() {
		wait()
		done.Store(true)
	}()
	peaks := make([]int, len(c.pids()))
	for ; !done.Load(); time.Sleep(50 * time.Millisecond) {
		for i, pid := range c.pids() {
			_, resident := usage(pid)
			peaks[i] = max(peaks[i], resident>>20)
		}
	}
	return peaks
}

// checkFlat compares the last fifth of a run with the third: records of ended queries
// are kept for half of its length.
func checkFlat(t *testing.T, peaks [][]int, limit int) {
	for process := range peaks[0] {
		var fifths [5][]int
		for i, wave := range peaks {
			fifths[5*i/len(peaks)] = append(fifths[5*i/len(peaks)], wave[process])
		}
		var medians, most [5]int
		for i, fifth := range fifths {
			if len(fifth) > 0 {
				medians[i], most[i] = median(fifth), slices.Max(fifth)
			}
		}
		t.Logf("process %d: resident MiB in each fifth of the run: median %v, most %v", process, medians, most)
		if slices.Max(most[:]) > limit || medians[4] > medians[2]*5/4 {
			t.Errorf("the memory of process %d is not flat", process)
		}
	}
}

func median[T int | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// besideHeavyQueries calls short while 16 endless queries run, once they have had some CPU.
func (c *testCluster) besideHeavyQueries(work time.Duration, short func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var heavy sync.WaitGroup
	defer heavy.Wait()
	defer cancel()
	before := c.cpu()
	for _, load := range slices.Repeat(endlessWork[:4], 4) {
		other := connect(c.t, c.Coordinator.Flight)
		heavy.Go(func() {
			if _, err := other.try(ctx, load.sql); err == nil || sqlerr.CodeOf(err) != sqlerr.QueryCanceled {
				c.t.Errorf("%s gave %v", load.name, err)
			}
		})
	}
	eventually(c.t, "the heavy queries run", func() bool { return c.cpu()-before > work })
	short()
}

func TestAShortQueryPassesHeavyOnes(t *testing.T) {
	c, table := startLoadedCluster(t, 128<<20)
	session, short := connect(t, c.Coordinator.Flight), mixedWork(table)[2]
	c.besideHeavyQueries(60*time.Millisecond, func() {
		for range 3 {
			session.expect(short.sql, short.want)
		}
	})
	session.awaitIdle()
}

func BenchmarkShortQuery(b *testing.B) {
	c, table := startLoadedCluster(b, 128<<20)
	session, short := connect(b, c.Coordinator.Flight), mixedWork(table)[2]
	measure := func(b *testing.B) {
		var times []time.Duration
		for b.Loop() {
			begun := time.Now()
			session.expect(short.sql, short.want)
			times = append(times, time.Since(begun))
		}
		slices.Sort(times)
		b.ReportMetric(milliseconds(median(times)), "median-ms")
		b.ReportMetric(milliseconds(times[len(times)*95/100]), "p95-ms")
	}
	b.Run("alone", measure)
	c.besideHeavyQueries(2*time.Second, func() { b.Run("beside heavy ones", measure) })
}
