package coordinator

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/querndb/quern/coordinator/history"
	"github.com/querndb/quern/internal/telemetry"
)

// queryMetrics count the statements that have ended. A nil one counts nothing.
type queryMetrics struct {
	ended, retries, rows metric.Int64Counter
	elapsed, queued      metric.Float64Histogram
}

var secondsBuckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 1800}

func newQueryMetrics(meter metric.Meter) (m *queryMetrics, err error) {
	counter := func(name, help string) metric.Int64Counter {
		instrument, failure := meter.Int64Counter(name, metric.WithDescription(help))
		err = errors.Join(err, failure)
		return instrument
	}
	histogram := func(name, help string) metric.Float64Histogram {
		instrument, failure := meter.Float64Histogram(name, metric.WithDescription(help), metric.WithExplicitBucketBoundaries(secondsBuckets...))
		err = errors.Join(err, failure)
		return instrument
	}
	m = &queryMetrics{
		ended:   counter("quern_queries", "Statements that have ended, by state."),
		retries: counter("quern_query_retries", "Attempts after the first, made because a worker was lost."),
		rows:    counter("quern_result_rows", "Rows sent to clients."),
		elapsed: histogram("quern_query_duration_seconds", "The time from a statement's text to its last row."),
		queued:  histogram("quern_query_queued_seconds", "The time that a statement waited for admission."),
	}
	if err != nil {
		return nil, err
	}
	// A rate needs the series to exist before its first event.
	for _, state := range []history.State{history.Finished, history.Failed, history.Cancelled} {
		m.ended.Add(context.Background(), 0, withState(state))
	}
	m.retries.Add(context.Background(), 0)
	m.rows.Add(context.Background(), 0)
	return m, nil
}

func withState(state history.State) metric.AddOption {
	return metric.WithAttributes(attribute.String("state", string(state)))
}

func (m *queryMetrics) count(q history.Query) {
	if m == nil {
		return
	}
	ctx := context.Background()
	m.ended.Add(ctx, 1, withState(q.State))
	m.retries.Add(ctx, int64(max(q.Attempts-1, 0)))
	m.rows.Add(ctx, q.Rows)
	m.elapsed.Record(ctx, q.Elapsed.Seconds())
	m.queued.Record(ctx, q.Queued.Seconds())
}

// Measure gives meter the coordinator's instruments. Call it before the first statement.
func (c *Coordinator) Measure(meter metric.Meter) (err error) {
	if c.journal.metrics, err = newQueryMetrics(meter); err != nil {
		return err
	}
	type gauge = telemetry.Gauge[Levels]
	return telemetry.Observe(meter, func(context.Context) Levels { return c.Levels() },
		gauge{Name: "quern_sessions", Help: "Sessions that are open.", Value: func(l Levels) float64 { return float64(l.Sessions) }},
		gauge{Name: "quern_queries_running", Help: "Queries that have been admitted.", Value: func(l Levels) float64 { return float64(l.Running) }},
		gauge{Name: "quern_queries_queued", Help: "Queries that wait for admission.", Value: func(l Levels) float64 { return float64(l.Queued) }},
		gauge{Name: "quern_workers", Help: "Workers in the pool.", Value: func(Levels) float64 { return float64(len(c.Workers())) }},
		gauge{Name: "quern_held_spill_bytes", Help: "Results that are held on disk.", Value: func(Levels) float64 { return float64(c.spill.Used()) }},
		gauge{Name: "quern_history_dropped", Help: "Statements left out of the history because it fell behind.", Total: true,
			Value: func(Levels) float64 { return float64(c.journal.dropped.Load()) }},
	)
}
