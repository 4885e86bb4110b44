// Package retention makes the old rows of native tables expire. It is not a supported API.
//
// A statement does not see the rows that had expired when it was planned, and cannot write
// one. Later a sweep deletes them, as DELETE would. Those that read a table as of a commit or
// as a feed, such as views, see no more than that: each row goes once, with its sweep.
package retention

import (
	"fmt"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// Enforce changes a logical plan to keep to the retentions of state, which must be no newer
// than the plan's snapshot. created is the table that the plan fills first, or nil.
func Enforce(q *plan.Query, state *catalog.State, created *catalog.Table, now time.Time) {
	if !state.HasRetention() {
		return
	}
	scans, modifies := task.NativeNodes(q)
	for _, n := range scans {
		native := n.Op.(*plan.Scan).Table.Native
		table := state.Table(native.ID)
		if r, ok := state.Retention(table); ok && native.At == plan.Latest && !native.Changes && native.Only == nil {
			task.Restrict(q.Namer, n, table.Plan(), r.Column.ID, func(time *expr.Expr) *expr.Expr {
				if r.Column.NotNull {
					return task.CompareTime(time, expr.GreaterEqual, r.Cutoff(now))
				}
				return expr.Or(task.CompareTime(time, expr.GreaterEqual, r.Cutoff(now)), expr.Predicate(expr.IsNull, time))
			})
		}
	}
	for _, n := range modifies {
		op := n.Op.(*plan.Modify)
		table := state.Table(op.Table.Native.ID)
		if created != nil && created.ID == op.Table.Native.ID {
			table = created
		}
		Guard(op, table, state, now)
	}
}

// Guard makes op, which writes table, refuse the rows that have expired.
func Guard(op *plan.Modify, table *catalog.Table, state *catalog.State, now time.Time) {
	r, ok := state.Retention(table)
	if !ok || !op.Insert || op.Replaces != nil {
		return
	}
	if field := task.FieldIndex(op.Table, r.Column.ID); field >= 0 { // or else it was added after the statement was bound
		op.Times = append(op.Times, plan.TimeRange{
			Field: field, Least: r.Cutoff(now), Most: types.TimestampInfinity,
			Complaint: fmt.Sprintf("has expired, as table %q keeps rows for %s", table.Name, types.Format(types.Interval, interval(r.Micros), nil)),
		})
	}
}

func interval(micros int64) types.Value {
	return types.DurationValue(types.Duration{Days: int32(micros / types.MicrosPerDay), Micros: micros % types.MicrosPerDay})
}
