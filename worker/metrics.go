package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
)

// totals sum the instances that have ended.
type totals struct {
	ended, failed       int64
	cpu                 time.Duration
	read, sent, spilled int64
}

type tally struct {
	mu sync.Mutex
	totals
}

// note counts and logs the end of an instance. ctx has its trace.
func (t *tally) note(ctx context.Context, report cluster.Report) {
	level, code := slog.LevelDebug, sqlerr.Code("")
	if report.Err != nil {
		if code = report.Err.Code; code == sqlerr.Internal {
			level = slog.LevelError
		}
	}
	slog.Log(ctx, level, "instance ended", "query", report.ID.Query, "fragment", report.ID.Fragment, "state", report.State, "sqlstate", code)

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended++; report.State == cluster.Failed {
		t.failed++
	}
	if report.Profile == nil {
		return
	}
	for _, pipeline := range report.Profile.Pipelines {
		for _, op := range pipeline.Operators {
			t.cpu += op.CPU
			t.read += op.Counters[plan.BytesRead]
			t.sent += op.Counters[plan.BytesSent]
			t.spilled += op.Counters[plan.BytesSpilled]
		}
	}
}

type reading struct {
	cluster.Health
	totals
}

// Measure gives meter the worker's instruments.
func (w *Worker) Measure(meter metric.Meter) error {
	read := func(ctx context.Context) reading {
		health, _ := w.Heartbeat(ctx) // it cannot fail in this process
		w.tally.mu.Lock()
		defer w.tally.mu.Unlock()
		return reading{health, w.tally.totals}
	}
	level := func(name, help string, value func(reading) int64) telemetry.Gauge[reading] {
		return telemetry.Gauge[reading]{Name: "quern_worker_" + name, Help: help, Value: func(r reading) float64 { return float64(value(r)) }}
	}
	total := func(name, help string, value func(reading) int64) telemetry.Gauge[reading] {
		g := level(name, help, value)
		g.Total = true
		return g
	}
	return telemetry.Observe(meter, read,
		level("threads", "Drivers that can run at once.", func(reading) int64 { return int64(w.Threads()) }),
		level("drivers", "Drivers that run or wait.", func(reading) int64 { return int64(w.scheduler.Tasks()) }),
		level("instances", "Instances that have not ended.", func(r reading) int64 { return int64(r.Instances) }),
		level("memory_reserved_bytes", "Memory that queries hold.", func(r reading) int64 { return r.ReservedBytes }),
		level("memory_limit_bytes", "Memory that queries may hold.", func(reading) int64 { return w.budget.Queries }),
		level("spill_bytes", "The size of the open spill files.", func(reading) int64 { return w.spill.Used() }),
		level("connections", "Connections of the exchange.", func(r reading) int64 { return int64(r.Connections) }),
		total("instances_ended", "Instances that have ended, in any state.", func(r reading) int64 { return r.ended }),
		total("instances_failed", "Instances that have failed.", func(r reading) int64 { return r.failed }),
		total("read_bytes", "Bytes that ended instances read from files.", func(r reading) int64 { return r.read }),
		total("sent_bytes", "Bytes that ended instances sent to the exchange.", func(r reading) int64 { return r.sent }),
		total("spilled_bytes", "Bytes that ended instances spilled.", func(r reading) int64 { return r.spilled }),
		telemetry.Gauge[reading]{Name: "quern_worker_busy_seconds", Help: "Time that ended instances spent on a thread.", Total: true,
			Value: func(r reading) float64 { return r.cpu.Seconds() }},
	)
}

// LimitSpill changes Config.SpillLimit. Files that are over it stay, and cannot grow.
func (w *Worker) LimitSpill(bytes int64) { w.spill.SetLimit(bytes) }
