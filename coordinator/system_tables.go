package coordinator

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/history"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/wait"
)

// maxOperatorRows bounds system.operators, whose rows travel in a plan. It shows the
// newest queries that fit.
const maxOperatorRows = 50_000

// A column is a field of a system table, and how to get it from a T.
type column[T any] struct {
	types.Field
	value func(*T) types.Value
}

// textColumn shows "" as NULL.
func textColumn[T any](name string, get func(*T) string) column[T] {
	return column[T]{types.Field{Name: name, Type: types.Text}, func(row *T) types.Value { return catalog.TextOrNull(get(row)) }}
}

func intColumn[T any, N ~int | ~int32 | ~int64 | ~uint32](name string, get func(*T) N) column[T] {
	return column[T]{types.Field{Name: name, Type: types.Int64}, func(row *T) types.Value { return types.IntValue(int64(get(row))) }}
}

// idColumn shows 0 as NULL.
func idColumn[T any, N ~int32](name string, get func(*T) N) column[T] {
	return column[T]{types.Field{Name: name, Type: types.Int32}, func(row *T) types.Value {
		if id := get(row); id != 0 {
			return types.IntValue(int64(id))
		}
		return types.Null
	}}
}

func floatColumn[T any](name string, get func(*T) float64) column[T] {
	return column[T]{types.Field{Name: name, Type: types.Float64}, func(row *T) types.Value { return types.FloatValue(get(row)) }}
}

func millisColumn[T any](name string, get func(*T) time.Duration) column[T] {
	return floatColumn(name, func(row *T) float64 { return milliseconds(get(row)) })
}

func tableOf[T any](columns []column[T], list func(context.Context) ([]T, error)) catalog.Computed {
	fields := make([]types.Field, len(columns))
	for i, c := range columns {
		fields[i] = c.Field
	}
	return catalog.Computed{Fields: fields, Rows: func(ctx context.Context) ([][]types.Value, error) {
		items, err := list(ctx)
		rows := make([][]types.Value, len(items))
		for i := range items {
			rows[i] = make([]types.Value, len(columns))
			for j, c := range columns {
				rows[i][j] = c.value(&items[i])
			}
		}
		return rows, err
	}}
}

var queryColumns = func() []column[history.Query] {
	type row = history.Query
	return []column[row]{
		textColumn("query_id", func(q *row) string { return q.ID }),
		textColumn("state", func(q *row) string { return string(q.State) }),
		textColumn("user_name", func(q *row) string { return q.User }),
		textColumn("application_name", func(q *row) string { return q.Application }),
		{types.Field{Name: "started_at", Type: types.TimestampTZ}, func(q *row) types.Value { return types.IntValue(q.Start.UnixMicro()) }},
		millisColumn("elapsed_ms", func(q *row) time.Duration { return q.Elapsed }),
		millisColumn("planning_ms", func(q *row) time.Duration { return q.Planning }),
		millisColumn("queued_ms", func(q *row) time.Duration { return q.Queued }),
		millisColumn("cpu_ms", func(q *row) time.Duration { return q.CPU }),
		intColumn("result_rows", func(q *row) int64 { return q.Rows }),
		intColumn("peak_memory_bytes", func(q *row) int64 { return q.PeakMemory }),
		intColumn(plan.BytesRead, func(q *row) int64 { return q.BytesRead }),
		intColumn(plan.BytesSent, func(q *row) int64 { return q.BytesSent }),
		intColumn(plan.BytesSpilled, func(q *row) int64 { return q.BytesSpilled }),
		intColumn("workers", func(q *row) int { return q.Workers }),
		intColumn("attempts", func(q *row) int { return q.Attempts }),
		textColumn("sqlstate", func(q *row) string { return q.SQLState }),
		textColumn("error", func(q *row) string { return q.Error }),
		textColumn("trace_id", func(q *row) string { return q.TraceID }),
		textColumn("query", func(q *row) string { return q.SQL }),
	}
}()

type operatorRow struct {
	query string
	history.Operator
}

var operatorColumns = func() []column[operatorRow] {
	type row = operatorRow
	columns := []column[row]{
		textColumn("query_id", func(o *row) string { return o.query }),
		intColumn("fragment", func(o *row) int32 { return o.Fragment }),
		intColumn("node", func(o *row) plan.NodeID { return o.ID }),
		textColumn("operator", func(o *row) string { return o.Kind }),
		intColumn("instances", func(o *row) int { return o.Instances }),
		intColumn("output_rows", func(o *row) int64 { return o.Rows }),
		floatColumn("estimated_rows", func(o *row) float64 { return o.EstimatedRows }),
		millisColumn("cpu_ms", func(o *row) time.Duration { return o.CPU }),
		floatColumn("row_skew", func(o *row) float64 { return o.RowSkew }),
		floatColumn("cpu_skew", func(o *row) float64 { return o.CPUSkew }),
		intColumn("peak_memory_bytes", func(o *row) int64 { return o.PeakMemory }),
	}
	for _, name := range []string{plan.BytesRead, plan.BytesSent, plan.BytesSpilled} {
		columns = append(columns, intColumn(name, func(o *row) int64 { return o.Counters[name] }))
	}
	for reason := range wait.Reason(wait.NumReasons) {
		columns = append(columns, millisColumn(reason.String()+"_wait_ms", func(o *row) time.Duration { return o.Waits[reason.String()] }))
	}
	return append(columns, textColumn("description", func(o *row) string {
		return strings.Join(slices.Concat([]string{o.Title}, o.Details), "; ")
	}))
}()

func (c *Coordinator) queriesTable(viewer history.Viewer) catalog.Computed {
	return tableOf(queryColumns, func(ctx context.Context) ([]history.Query, error) { return c.Queries(ctx, viewer), nil })
}

func (c *Coordinator) operatorsTable(viewer history.Viewer) catalog.Computed {
	return tableOf(operatorColumns, func(ctx context.Context) (rows []operatorRow, err error) {
		for _, q := range c.Queries(ctx, viewer) {
			_, profile, err := c.journal.profile(viewer, q.ID)
			if err != nil {
				continue // it has just been dropped, or is damaged, which should hide no other
			}
			if len(rows)+len(profile.Nodes) > maxOperatorRows || ctx.Err() != nil {
				break
			}
			for _, op := range profile.Operators() {
				rows = append(rows, operatorRow{q.ID, op})
			}
		}
		return rows, context.Cause(ctx)
	})
}

var workerColumns = func() []column[WorkerInfo] {
	type row = WorkerInfo
	return []column[row]{
		textColumn("datanode", func(w *row) string { return w.Name }),
		textColumn("exchange", func(w *row) string { return w.Exchange }),
		textColumn("mode", func(w *row) string { return string(w.Mode) }),
		intColumn("pid", func(w *row) int { return w.PID }),
		intColumn("threads", func(w *row) int { return w.Threads }),
		intColumn("memory_bytes", func(w *row) int64 { return w.Memory }),
		intColumn("instances", func(w *row) int { return w.Instances }),
		intColumn("reserved_bytes", func(w *row) int64 { return w.ReservedBytes }),
		intColumn("spill_files", func(w *row) int { return w.SpillFiles }),
		intColumn("goroutines", func(w *row) int { return w.Goroutines }),
		intColumn("connections", func(w *row) int { return w.Connections }),
		floatColumn("cpu_percent", func(w *row) float64 { return math.Round(10*w.Load.CPUPercent) / 10 }),
		intColumn("free_disk_bytes", func(w *row) int64 { return w.Load.FreeDiskBytes }),
		textColumn("http", func(w *row) string { return w.HTTP }),
		idColumn("node", func(w *row) cluster.NodeID { return w.Node }),
	}
}()

// workersTable describes the workers as they answer now.
func (c *Coordinator) workersTable() catalog.Computed {
	return tableOf(workerColumns, func(ctx context.Context) ([]WorkerInfo, error) {
		c.members.verify(ctx, c.members.all())
		return c.Workers(), nil
	})
}
