package views

import (
	"context"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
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

// A Summary is what a role is shown of a view.
type Summary struct {
	Name                         planner.Name
	Owner, Definition            string
	Mode, Reason, Refresh, State string
	// Lag, Built and Refreshed are zero unless it is Populated.
	Populated        bool
	Lag, Took        time.Duration
	Epoch            int64
	Built, Refreshed time.Time
	// Error is a SQLSTATE, and for the owner its message too.
	Error            string
	Rows, StateBytes int64
}

// Summaries describes the views that a role may read, oldest first.
func (m *Manager) Summaries(role string) (all []Summary) {
	state := m.state()
	rights := state.Policy().Rights(role)
	for _, r := range Records(state) {
		if state.May(rights, access.Select, access.Object(state.Table(r.Table).QualifiedName())) {
			all = append(all, m.Status(state, r).summary(state, rights))
		}
	}
	return all
}

func (s Status) summary(state *catalog.State, rights access.Rights) Summary {
	definition := state.Definition(s.Table)
	summary := Summary{
		Name: state.Table(s.Table).QualifiedName(), Owner: definition.Owner,
		Mode: s.Mode(), Reason: s.Reason, Refresh: s.refresh(), State: s.state(),
		Populated: s.Populated(), Took: s.Took, Epoch: s.Epoch, Rows: state.Usage(s.Table).Rows,
	}
	if rights.Has(definition.Owner) {
		summary.Definition = definition.SQL
	}
	if s.Populated() {
		summary.Lag, summary.Built, summary.Refreshed = s.Lag, s.Built, s.Refreshed
	}
	if s.Failure != nil {
		// The message may quote a value from a table that only the owner can read.
		if summary.Error = string(sqlerr.CodeOf(s.Failure)); rights.Has(definition.Owner) {
			summary.Error += ": " + s.Failure.Error()
		}
	}
	for _, id := range s.State {
		summary.StateBytes += state.Usage(id).Bytes
	}
	return summary
}

var statusFields = []types.Field{
	{Name: "schema_name", Type: types.Text}, {Name: "name", Type: types.Text}, {Name: "owner", Type: types.Text},
	{Name: "mode", Type: types.Text}, {Name: "reason", Type: types.Text}, {Name: "refresh", Type: types.Text},
	{Name: "state", Type: types.Text}, {Name: "lag_ms", Type: types.Float64},
	{Name: "last_epoch", Type: types.Int64}, {Name: "last_epoch_at", Type: types.TimestampTZ}, {Name: "last_epoch_ms", Type: types.Float64},
	{Name: "last_build_at", Type: types.TimestampTZ}, {Name: "last_error", Type: types.Text},
	{Name: "rows", Type: types.Int64}, {Name: "state_bytes", Type: types.Int64}, {Name: "definition", Type: types.Text},
}

// Table is system.materialized_views, with the views that a role may read.
func (m *Manager) Table(role string) catalog.Computed {
	return catalog.Computed{Fields: statusFields, Rows: func(context.Context) (rows [][]types.Value, err error) {
		for _, s := range m.Summaries(role) {
			rows = append(rows, s.row())
		}
		return rows, nil
	}}
}

func (s Summary) row() []types.Value {
	valueIf := func(ok bool, v types.Value) types.Value {
		if !ok {
			return types.Null
		}
		return v
	}
	text := catalog.TextOrNull
	millis := func(d time.Duration) types.Value { return types.FloatValue(float64(d.Microseconds()) / 1000) }
	moment := func(t time.Time) types.Value { return valueIf(!t.IsZero(), types.IntValue(t.UnixMicro())) }
	return []types.Value{
		text(s.Name.Schema), text(s.Name.Name), text(s.Owner), text(s.Mode), text(s.Reason), text(s.Refresh),
		text(s.State), valueIf(s.Populated, millis(s.Lag)),
		types.IntValue(s.Epoch), moment(s.Refreshed), valueIf(s.Took > 0, millis(s.Took)), moment(s.Built),
		text(s.Error), types.IntValue(s.Rows), types.IntValue(s.StateBytes), text(s.Definition),
	}
}
