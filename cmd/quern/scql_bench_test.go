//go:build linux

package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// BenchmarkPrivateQuery runs the example's plan between two workers, over tables whose ids all match.
func BenchmarkPrivateQuery(b *testing.B) {
	const groups = 100
	for _, rows := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			dir := b.TempDir()
			succeed(b, dir, "sql", "-c", fmt.Sprintf(`CREATE VIEW ids AS SELECT 'u' || n AS id, n FROM generate_series(1::bigint, %d) g(n);
				COPY (SELECT id, n %% %d AS credit_rank, n AS income, 25 AS age FROM ids) TO 'alice.csv';
				COPY (SELECT id, n + 0.5 AS order_amount, 1 AS is_active FROM ids) TO 'bob.csv'`, rows, groups))
			flags := []string{"--memory=2GiB", "--allow", dir + "/alice.csv", "--allow", dir + "/bob.csv"}
			workers := startParties(b, dir, [2]party{{`"path": "alice.csv"`, flags}, {`"path": "bob.csv"`, flags}}, strings.NewReplacer())
			for b.Loop() {
				bob := start(b, dir, "scql", "submit", "bob.json", "--engine="+workers[1].Engine)
				if got := run(b, dir, "scql", "submit", "alice.json", "--engine="+workers[0].Engine); strings.Count(got.stdout, "\n") != 1+groups {
					b.Fatalf("got %+v", got)
				}
				bob.finish()
			}
			var cpu time.Duration
			var peak int
			for _, w := range workers {
				used, _ := usage(w.PID)
				cpu, peak = cpu+used, max(peak, peakResidentOf(w.PID))
			}
			b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(peak>>20), "peak-MiB")
		})
	}
}

// peakResidentOf returns the most bytes that a living process has held.
func peakResidentOf(pid int) int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmHWM:")
	return must(strconv.Atoi(strings.Fields(rest)[0])) << 10
}
