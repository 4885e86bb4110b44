package coordinator_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/views"
	"github.com/querndb/quern/internal/plan"
)

const (
	benchOrders = 500_000
	benchAdHoc  = "SELECT region, count(DISTINCT a.customer), sum(total) FROM archive a JOIN customers c ON c.id = a.customer GROUP BY region"
	// benchPhase is how long the writes go on, once without the views and once with them.
	benchPhase = 10 * time.Second
)

// Each is made four times, with another number.
var benchViews = []string{
	"SELECT id, customer, total FROM orders WHERE total > 99%d",
	"SELECT customer %% 10%d AS bucket, count(*), sum(total), avg(total) FROM orders GROUP BY 1",
	"SELECT region, count(*), sum(total + %d) FROM orders JOIN customers c ON c.id = customer GROUP BY region",
	"SELECT customer %% 5%d AS bucket, min(total), max(total), count(DISTINCT total) FROM orders GROUP BY 1",
	"SELECT id, total FROM orders ORDER BY total DESC, id LIMIT 1%d",
}

// BenchmarkTwentyViews keeps 20 views of one table current on disk, while one session writes
// to the table at a steady rate and another runs ad hoc queries. Run it with -benchtime 1x.
// The lag is bounded if the 99th percentile of the last third is near that of the whole.
func BenchmarkTwentyViews(b *testing.B) {
	for _, workers := range []int{0, 3} {
		for _, rowsPerWrite := range []int{50, 500} {
			b.Run(fmt.Sprintf("workers=%d/rows=%d", workers, rowsPerWrite), func(b *testing.B) {
				// As a server does, so that busy threads hold up no commit.
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2*max(workers, 1) + 1))
				w := newViewLoad(b, workers, rowsPerWrite)
				alone, _, _ := w.run()
				for i := range 20 {
					expect(b, w.writer, fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS "+benchViews[i%len(benchViews)], i, i/len(benchViews)), "")
				}
				b.ResetTimer()
				beside, changesPerSecond, delays := w.run()
				b.StopTimer()
				var epochs int64
				for _, r := range views.Records(w.Catalog().State()) {
					epochs += r.Epoch - 1
				}
				b.ReportMetric(float64(epochs), "epochs")
				b.ReportMetric(changesPerSecond, "changes/s")
				b.ReportMetric(percentileMillis(delays, 50), "visible-p50-ms")
				b.ReportMetric(percentileMillis(delays, 99), "visible-p99-ms")
				b.ReportMetric(percentileMillis(delays[2*len(delays)/3:], 99), "last-third-p99-ms")
				b.ReportMetric(percentileMillis(beside, 50)/percentileMillis(alone, 50), "ad-hoc-slowdown")
			})
		}
	}
}

func percentileMillis(times []time.Duration, p int) float64 {
	return slices.Sorted(slices.Values(times))[len(times)*p/100].Seconds() * 1000
}

type viewLoad struct {
	*pool
	writer, reader *coordinator.Session
	rowsPerWrite   int
	// first and last are the ids of the orders that there are.
	first, last int
}

// An ack is a write that has returned.
type ack struct {
	commit plan.Commit
	at     time.Time
}

func ordersBetween(first, last int) string {
	return fmt.Sprintf("SELECT n::bigint AS id, (n::bigint * 7919 %% 10000)::integer AS customer, (n::bigint * 104729 %% 1009)::integer AS total FROM generate_series(%d, %d) g(n)", first, last)
}

func newViewLoad(b *testing.B, workers, rowsPerWrite int) *viewLoad {
	p := newPool(b, workers, coordinator.Config{DataDir: b.TempDir()})
	return &viewLoad{pool: p, rowsPerWrite: rowsPerWrite, first: 1, last: benchOrders, reader: p.session(), writer: p.session(
		"CREATE TABLE orders WITH (sort_key = 'id') AS "+ordersBetween(1, benchOrders), "CREATE TABLE archive AS "+ordersBetween(1, 4*benchOrders),
		"CREATE TABLE customers AS SELECT n AS id, n % 25 AS region FROM generate_series(0, 9999) g(n)")}
}

// nextWrite inserts new orders, updates the newest, or deletes the oldest.
func (w *viewLoad) nextWrite(turn int) string {
	switch turn % 5 {
	case 3:
		return fmt.Sprintf("UPDATE orders SET total = total + 1 WHERE id > %d", w.last-w.rowsPerWrite)
	case 4:
		w.first += w.rowsPerWrite
		return fmt.Sprintf("DELETE FROM orders WHERE id < %d", w.first)
	}
	w.last += w.rowsPerWrite
	return "INSERT INTO orders " + ordersBetween(w.last-w.rowsPerWrite+1, w.last)
}

// run writes 20 times a second. It returns the times of the ad hoc queries, the rate at which
// changed rows came into all the views, and the time from each write until each view had it.
func (w *viewLoad) run() (adHoc []time.Duration, changesPerSecond float64, delays []time.Duration) {
	ctx, stop := context.WithCancel(w.t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	others.Go(func() {
		for start := time.Now(); ctx.Err() == nil; start = time.Now() {
			must(query(w.t.Context(), w.reader, benchAdHoc))
			adHoc = append(adHoc, time.Since(start))
		}
	})
	orders, reached := w.table("orders").ID, map[plan.TableID][]ack{}
	others.Go(func() {
		for done := false; !done; {
			done = ctx.Err() != nil
			state := w.Catalog().State()
			for _, r := range views.Records(state) {
				if seen := reached[r.Table]; len(seen) == 0 || seen[len(seen)-1].commit < r.Offsets[orders] {
					reached[r.Table] = append(seen, ack{r.Offsets[orders], time.Now()})
				}
			}
			select {
			case <-state.Replaced():
			case <-ctx.Done():
			}
		}
	})
	var writes []ack
	start, ticker := time.Now(), time.NewTicker(time.Second/20)
	defer ticker.Stop()
	for ; time.Since(start) < benchPhase; <-ticker.C {
		expect(w.t, w.writer, w.nextWrite(len(writes)), "")
		writes = append(writes, ack{w.Catalog().State().Usage(orders).Changed, time.Now()})
	}
	eventually(w.t, "the views have every write", func() bool {
		return !slices.ContainsFunc(views.Records(w.Catalog().State()), func(r views.Record) bool { return r.Offsets[orders] < writes[len(writes)-1].commit })
	})
	changesPerSecond = float64(len(writes)*w.rowsPerWrite) / time.Since(start).Seconds()
	stop()
	others.Wait()
	for _, write := range writes {
		for _, seen := range reached {
			delays = append(delays, seen[slices.IndexFunc(seen, func(a ack) bool { return a.commit >= write.commit })].at.Sub(write.at))
		}
	}
	return adHoc, changesPerSecond, delays
}
