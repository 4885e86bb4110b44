//go:build unix

package coordinator_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator"
)

const segmentRevenue = `SELECT c_mktsegment, c_nationkey, o_orderpriority, count(*) AS lines, sum(l_extendedprice * (1 - l_discount)) AS revenue
	FROM customer JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey GROUP BY 1, 2, 3`

// A cost is the time that something took, on the clock and on all processors.
type cost struct{ wall, cpu time.Duration }

func costOf(f func()) cost {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start, before := time.Now(), cpu()
	f()
	return cost{time.Since(start), cpu() - before}
}

func medianCost(costs []cost) cost {
	var wall, cpu []time.Duration
	for _, c := range costs {
		wall, cpu = append(wall, c.wall), append(cpu, c.cpu)
	}
	return cost{slices.Sorted(slices.Values(wall))[len(wall)/2], slices.Sorted(slices.Values(cpu))[len(cpu)/2]}
}

// BenchmarkEpoch compares an epoch for 100 changed rows with computing its view's query. QUERN_TPCH
// lists folders of TPC-H tables in Parquet, smallest first, as PATH would.
func BenchmarkEpoch(b *testing.B) {
	folders := filepath.SplitList(os.Getenv("QUERN_TPCH"))
	if len(folders) == 0 {
		b.Skip("QUERN_TPCH is not set")
	}
	var first cost
	for i, folder := range folders {
		b.Run(filepath.Base(filepath.Dir(folder)), func(b *testing.B) {
			epoch := benchmarkEpoch(b, folder)
			if i == 0 {
				first = epoch
				return
			}
			b.ReportMetric(epoch.wall.Seconds()/first.wall.Seconds(), "epoch/first")
			b.ReportMetric(epoch.cpu.Seconds()/first.cpu.Seconds(), "cpu-epoch/first")
		})
	}
}

func benchmarkEpoch(b *testing.B, folder string) cost {
	s := newSizedPool(b, 0, size{threads: runtime.GOMAXPROCS(0), memory: 4 << 30, cache: 1 << 30}, coordinator.Config{DataDir: b.TempDir()}).session("SET use_materialized_views = off")
	run := func(sql string) []string { // with no deadline, as a large load takes minutes
		var rows textRows
		must(s.Execute(b.Context(), sql, &rows))
		return rows.lines
	}
	for table, key := range map[string]string{"customer": "c_custkey", "orders": "o_orderkey", "lineitem": "l_orderkey"} {
		run(fmt.Sprintf("CREATE TABLE %s WITH (sort_key = '%s') AS SELECT * FROM read_parquet('%s/%[1]s.parquet')", table, key, folder))
	}
	build := costOf(func() { run("CREATE MATERIALIZED VIEW v WITH (refresh = 'manual') AS " + segmentRevenue) })
	var epochs, recomputations []cost
	changes := tpchChanges{run: run, r: rand.New(rand.NewPCG(1, 2)), customers: must(strconv.Atoi(run("SELECT count(*) FROM customer")[0]))}
	for b.Loop() {
		changes.commit()
		epochs = append(epochs, costOf(func() { run("REFRESH MATERIALIZED VIEW v") }))
	}
	var want []string
	for range 7 {
		recomputations = append(recomputations, costOf(func() { want = run(segmentRevenue) }))
	}
	if !slices.Equal(slices.Sorted(slices.Values(run("TABLE v"))), slices.Sorted(slices.Values(want))) {
		b.Fatal("the view is not equal to its query")
	}
	epoch, whole := medianCost(epochs), medianCost(recomputations)
	b.ReportMetric(0, "ns/op")
	for name, c := range map[string]cost{"epoch": epoch, "query": whole, "build": build} {
		b.ReportMetric(c.wall.Seconds()*1000, name+"-ms")
		b.ReportMetric(c.cpu.Seconds()*1000, "cpu-"+name+"-ms")
	}
	b.ReportMetric(epoch.wall.Seconds()/whole.wall.Seconds(), "epoch/query")
	b.ReportMetric(epoch.cpu.Seconds()/whole.cpu.Seconds(), "cpu-epoch/query")
	b.ReportMetric(float64(changes.rows)/float64(len(epochs)), "rows/epoch")
	return epoch
}

// tpchChanges inserts, updates and deletes rows of each table, at random keys. The tables' shares
// lean towards the small ones, whose changes cost the most.
type tpchChanges struct {
	run       func(string) []string
	r         *rand.Rand
	customers int
	// added counts the new keys, and rows all that have changed.
	added, rows int
}

// commit changes about 100 rows.
func (c *tpchChanges) commit() {
	customer := func() int { return 1 + c.r.IntN(c.customers) }
	order := func() int { // 8 keys in each 32 are used
		i := 1 + c.r.IntN(10*c.customers)
		return i/8*32 + i%8
	}
	fresh := func() int {
		c.added++
		return 100*c.customers + c.added
	}
	list := func(n int, item func() string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = item()
		}
		c.rows += n
		return strings.Join(items, ", ")
	}
	keys := func(n int, key func() int) string { return list(n, func() string { return fmt.Sprint(key()) }) }
	for _, sql := range []string{
		"INSERT INTO customer (c_custkey, c_mktsegment, c_nationkey) VALUES " + list(3, func() string { return fmt.Sprintf("(%d, 'BUILDING', 7)", fresh()) }),
		"UPDATE customer SET c_nationkey = (c_nationkey + 1) % 25 WHERE c_custkey IN (" + keys(4, customer) + ")",
		"DELETE FROM customer WHERE c_custkey IN (" + keys(3, customer) + ")",
		"INSERT INTO orders (o_orderkey, o_custkey, o_orderpriority) VALUES " + list(10, func() string { return fmt.Sprintf("(%d, %d, '2-HIGH')", fresh(), customer()) }),
		"UPDATE orders SET o_custkey = o_custkey + 1 WHERE o_orderkey IN (" + keys(10, order) + ")",
		"DELETE FROM orders WHERE o_orderkey IN (" + keys(10, order) + ")",
		"INSERT INTO lineitem (l_orderkey, l_linenumber, l_extendedprice, l_discount) VALUES " + list(20, func() string { return fmt.Sprintf("(%d, 8, 99.5, 0.05)", order()) }),
		"UPDATE lineitem SET l_extendedprice = l_extendedprice + 1 WHERE l_linenumber = 1 AND l_orderkey IN (" + keys(20, order) + ")",
		"DELETE FROM lineitem WHERE l_linenumber = 1 AND l_orderkey IN (" + keys(20, order) + ")",
	} {
		c.run(sql)
	}
}
