//go:build linux

package main

import (
	"strings"
	"syscall"
	"testing"
)

// BenchmarkPastTheLimit reports the peak resident size of queries whose rows take 1.6 GB
// in memory, twelve times the limit.
func BenchmarkPastTheLimit(b *testing.B) {
	const rows = `WITH t AS NOT MATERIALIZED (
		SELECT n, n * 7919 % 25000009 AS k, 'a text of 32 bytes, or so: ' || n AS s FROM generate_series(1::bigint, 25000000) g(n)) `
	for _, load := range []workload{
		{name: "join", sql: "SELECT count(*) FROM t a JOIN t b ON a.k = b.k AND a.s = b.s AND a.n <= b.n", want: "25000000"},
		{name: "aggregate", sql: "SELECT sum(c) FROM (SELECT count(*) AS c FROM t GROUP BY n, k, s) groups", want: "25000000"},
		{name: "sort", sql: "SELECT count(*) FROM (SELECT * FROM t ORDER BY k, s, n OFFSET 24999990) last WHERE s > '' AND n + k > 0", want: "10"},
	} {
		b.Run(load.name, func(b *testing.B) {
			var peakKiB int64
			for b.Loop() {
				p := start(b, "", "sql", "--memory=128MiB", "--threads=2", "--cache=0", "--format=csv", "-c", rows+load.sql)
				if got := p.finish(); !strings.HasSuffix(got.stdout, "\n"+load.want+"\n") {
					b.Fatalf("got %+v", got)
				}
				peakKiB = max(peakKiB, p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			b.ReportMetric(float64(peakKiB>>10), "peak-MiB")
		})
	}
}
