package continuous

import (
	"context"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

var fields = append(catalog.TextFields("name", "owner", "schema_name", "table_name", "query", "timeout_policy", "time_zone", "state"), []types.Field{
	{Name: "every", Type: types.Interval}, {Name: "range_start", Type: types.Interval}, {Name: "range_end", Type: types.Interval},
	{Name: "boundary", Type: types.TimestampTZ}, {Name: "next_run_at", Type: types.TimestampTZ}, {Name: "runs", Type: types.Int64},
	{Name: "skipped", Type: types.Int64}, {Name: "last_run_ms", Type: types.Float64}, {Name: "last_error", Type: types.Text},
}...)

// Table is system.continuous_queries, with those that a role owns.
func (m *Manager) Table(role string) catalog.Computed {
	return catalog.Computed{Fields: fields, Rows: func(context.Context) (rows [][]types.Value, err error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		state := m.state()
		rights := state.Policy().Rights(role)
		for name, r := range records.All(state) {
			if rights.Has(ownerOf(state, name)) {
				rows = append(rows, m.tracker(r).row(state, name, r))
			}
		}
		return rows, nil
	}}
}

func (t *tracker) row(state *catalog.State, name string, r record) []types.Value {
	policy, doing, took, failure := "blocked", "waiting", types.Null, types.Null
	if r.Discard {
		policy = "discard"
	}
	if t.cancel != nil {
		doing = "running"
	}
	if t.took > 0 {
		took = types.FloatValue(float64(t.took) / float64(time.Millisecond))
	}
	if t.failure != nil {
		doing, failure = "failed", types.StringValue(string(sqlerr.CodeOf(t.failure))+": "+t.failure.Error())
	}
	target := state.Table(r.Target)
	return append(catalog.TextRow(name, ownerOf(state, name), target.Schema, target.Name, r.SQL, policy, r.Zone, doing),
		r.Every.value(), r.start().value(), r.RangeEnd.value(), timestamp(r.Boundary), timestamp(t.due), types.IntValue(r.Runs), types.IntValue(r.Skipped), took, failure)
}
