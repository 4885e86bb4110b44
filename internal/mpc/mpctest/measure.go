//go:build unix

package mpctest

import (
	"slices"
	"syscall"
	"testing"
	"time"
)

// Measure benchmarks a run of n parties. Beside the wall time it reports the
// rounds, the traffic, the processor time of all parties together, and the most
// memory that one of them reserved.
func Measure(b *testing.B, n int, body func(p *Party) error) {
	b.Helper()
	var traffic Traffic
	peaks := make([]int64, n)
	start := processorTime(b)
	for b.Loop() {
		var err error
		if traffic, err = Run(n, func(p *Party) error {
			defer func() { peaks[p.rank] = p.Account.Peak() }()
			return body(p)
		}); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric((processorTime(b)-start).Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(traffic.Rounds), "rounds")
	b.ReportMetric(float64(traffic.Bytes)/1e6, "sent-MB")
	b.ReportMetric(float64(slices.Max(peaks))/(1<<20), "reserved-MiB")
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
