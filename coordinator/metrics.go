package coordinator

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/querndb/quern/coordinator/history"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/upkeep"
	"github.com/querndb/quern/internal/telemetry"
)

// queryMetrics count the statements that have ended. A nil one counts nothing.
type queryMetrics struct {
	ended, retries, rows metric.Int64Counter
	elapsed, queued      metric.Float64Histogram
	inserted, deleted    metric.Int64Counter
	committing           metric.Float64Histogram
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

		inserted:   counter("quern_inserted_rows", "Rows committed to native tables, updated ones too."),
		deleted:    counter("quern_deleted_rows", "Rows taken from native tables by DELETE and UPDATE."),
		committing: histogram("quern_commit_duration_seconds", "The time that the coordinator took to make a change durable."),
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
	m.inserted.Add(context.Background(), 0)
	m.deleted.Add(context.Background(), 0)
	return m, nil
}

func withState(state history.State) metric.AddOption {
	return metric.WithAttributes(attribute.String("state", string(state)))
}

func (m *queryMetrics) count(q history.Query, returnsRows bool) {
	if m == nil {
		return
	}
	ctx := context.Background()
	m.ended.Add(ctx, 1, withState(q.State))
	m.retries.Add(ctx, int64(max(q.Attempts-1, 0)))
	if returnsRows { // those of a write are the rows that it changed
		m.rows.Add(ctx, q.Rows)
	}
	m.elapsed.Record(ctx, q.Elapsed.Seconds())
	m.queued.Record(ctx, q.Queued.Seconds())
}

func (m *queryMetrics) countCommit(writes []*ledger.Write, elapsed time.Duration) {
	if m == nil {
		return
	}
	ctx := context.Background()
	m.committing.Record(ctx, elapsed.Seconds())
	for _, w := range writes {
		for _, effect := range w.Effects {
			if !effect.Rewrite {
				m.inserted.Add(ctx, effect.Inserted)
				m.deleted.Add(ctx, effect.Deleted)
			}
		}
	}
}

// Measure gives meter the coordinator's instruments. Call it before the first statement.
func (c *Coordinator) Measure(meter metric.Meter) (err error) {
	if c.journal.metrics, err = newQueryMetrics(meter); err != nil {
		return err
	}
	if err := c.measureTables(meter); err != nil {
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

func (c *Coordinator) measureTables(meter metric.Meter) error {
	type figures struct {
		ledger.Levels
		upkeep.Counts
	}
	type gauge = telemetry.Gauge[figures]
	return telemetry.Observe(meter, func(context.Context) figures { return figures{c.ledger.Levels(), c.keeper.Counts()} },
		gauge{Name: "quern_commits", Help: "Commits that changed native tables.", Total: true, Value: func(f figures) float64 { return float64(f.Commits) }},
		gauge{Name: "quern_open_writes", Help: "Writes that are being staged, or wait for COMMIT.", Value: func(f figures) float64 { return float64(f.OpenWrites) }},
		gauge{Name: "quern_lock_waits", Help: "Statements that wait for a table's lock.", Value: func(f figures) float64 { return float64(f.LockWaits) }},
		gauge{Name: "quern_undelivered_commits", Help: "Commits that regions have yet to apply.", Value: func(f figures) float64 { return float64(f.Undelivered) }},
		gauge{Name: "quern_unflushed_bytes", Help: "Rows of native tables that are in no segment yet.", Value: func(f figures) float64 { return float64(f.Unflushed) }},
		gauge{Name: "quern_flushes", Help: "Rewrites of rows in memory.", Total: true, Value: func(f figures) float64 { return float64(f.Flushes) }},
		gauge{Name: "quern_compactions", Help: "Rewrites of segments.", Total: true, Value: func(f figures) float64 { return float64(f.Merges) }},
		gauge{Name: "quern_rewritten_rows", Help: "Rows written by flushes and compactions.", Total: true, Value: func(f figures) float64 { return float64(f.Rows) }},
	)
}
