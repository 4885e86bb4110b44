package views

import (
	"context"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A Status is how a view is doing.
type Status struct {
	Record
	// Behind says that a commit to a table that it reads, if only through other views, is not
	// in it. Lag is then the age of the first such commit. Changes to files count for neither.
	Behind bool
	Lag    time.Duration
	// Took is the time of the last epoch of this run, and Failure that of the last attempt.
	Took    time.Duration
	Failure error
}

// Status returns that of a view of state.
func (m *Manager) Status(state *catalog.State, r Record) Status {
	t, now := m.track(r, nil), time.Now()
	status := Status{Record: r, Took: t.took, Failure: t.failure}
	for _, view := range withSources(state, tablesOf([]Record{r})) {
		if view.lastChange(state) == 0 {
			continue
		}
		since := m.track(view, nil).behind
		if changes, known := m.changes(view); known && len(changes) > 0 {
			since = changes[0].Time
		}
		if status.Behind = true; !since.IsZero() {
			status.Lag = max(status.Lag, now.Sub(since))
		}
	}
	return status
}

func (s Status) state() string {
	switch {
	case s.Failure != nil:
		return "failed"
	case !s.Populated():
		return "empty"
	case s.Paused:
		return "paused"
	case s.Behind:
		return "behind"
	}
	return "current"
}

var statusFields = []types.Field{
	{Name: "schema", Type: types.Text}, {Name: "name", Type: types.Text}, {Name: "owner", Type: types.Text},
	{Name: "mode", Type: types.Text}, {Name: "reason", Type: types.Text}, {Name: "refresh", Type: types.Text},
	{Name: "state", Type: types.Text}, {Name: "lag_ms", Type: types.Float64},
	{Name: "last_epoch", Type: types.Int64}, {Name: "last_epoch_at", Type: types.TimestampTZ}, {Name: "last_epoch_ms", Type: types.Float64},
	{Name: "last_error", Type: types.Text},
	{Name: "rows", Type: types.Int64}, {Name: "state_bytes", Type: types.Int64}, {Name: "definition", Type: types.Text},
}

// Table is system.materialized_views, with the views that a role may read.
func (m *Manager) Table(role string) catalog.Computed {
	return catalog.Computed{Fields: statusFields, Rows: func(context.Context) (rows [][]types.Value, err error) {
		state := m.state()
		rights := state.Policy().Rights(role)
		for _, r := range Records(state) {
			if state.May(rights, access.Select, access.Object(state.Table(r.Table).QualifiedName())) {
				rows = append(rows, m.Status(state, r).row(state, rights))
			}
		}
		return rows, nil
	}}
}

func (s Status) row(state *catalog.State, rights access.Rights) []types.Value {
	valueIf := func(ok bool, v types.Value) types.Value {
		if !ok {
			return types.Null
		}
		return v
	}
	text := func(s string) types.Value { return valueIf(s != "", types.StringValue(s)) }
	millis := func(d time.Duration) types.Value { return types.FloatValue(float64(d.Microseconds()) / 1000) }

	table, definition := state.Table(s.Table), state.Definition(s.Table)
	var failure string
	if s.Failure != nil {
		// The message may quote a value from a table that only the owner can read.
		if failure = string(sqlerr.CodeOf(s.Failure)); rights.Has(definition.Owner) {
			failure += ": " + s.Failure.Error()
		}
	}
	var stateBytes int64
	for _, id := range s.State {
		stateBytes += state.Usage(id).Bytes
	}
	return []types.Value{
		text(table.Schema), text(table.Name), text(definition.Owner), text(s.Mode()), text(s.Reason), text(s.refresh()),
		text(s.state()), valueIf(s.Populated(), millis(s.Lag)),
		types.IntValue(s.Epoch), valueIf(s.Populated(), types.IntValue(s.Refreshed.UnixMicro())), valueIf(s.Took > 0, millis(s.Took)),
		text(failure), types.IntValue(state.Usage(s.Table).Rows), types.IntValue(stateBytes), text(definition.SQL),
	}
}
