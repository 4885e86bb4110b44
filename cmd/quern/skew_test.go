//go:build linux

package main

import (
	"fmt"
	"regexp"
	"testing"
)

// BenchmarkSkew times a shuffle join on three workers, with even keys and with nine
// tenths of the rows on one. It logs the rows that each worker joined.
func BenchmarkSkew(b *testing.B) {
	c := startCluster(b, "", "--workers=3")
	for name, hot := range map[string]int{"uniform": 0, "skewed": 9} {
		b.Run(name, func(b *testing.B) {
			session := connect(b, c.Coordinator.Flight, "SET join_distribution = 'shuffle'")
			sql := fmt.Sprintf(`SELECT count(*) FROM (SELECT CASE WHEN n %% 10 < %d THEN 1 ELSE n %% 100003 END k FROM generate_series(1, 20000000) n) f
				JOIN generate_series(0, 100002) d(k) USING (k)`, hot)
			b.Log(regexp.MustCompile(`rows by instance.*`).FindString(session.value("EXPLAIN ANALYZE " + sql)))
			before := c.cpu()
			for b.Loop() {
				if got := session.value(sql); got != "20000000" {
					b.Fatalf("got %s", got)
				}
			}
			b.ReportMetric(float64((c.cpu()-before).Milliseconds())/float64(b.N), "cpu-ms/op")
		})
	}
}
