package pipes

import (
	"context"
	"slices"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// owedSince returns the time of the oldest change that the target lacks.
func (m *Manager) owedSince(p pipe, at progress) time.Time {
	if changes, known := m.Host.Ledger().Changes(p.Table, at.Saved); known && !at.Snapshot && at.Delivered == at.Saved {
		if len(changes) == 0 { // the news of it is on its way
			return time.Now()
		}
		return changes[0].Time
	}
	return at.Since
}

// PipesTable is system.pipes, with those that a role owns.
func (m *Manager) PipesTable(role string) catalog.Computed {
	fields := slices.Concat(catalog.TextFields("name", "owner", "schema_name", "table_name", "target", "format"), []types.Field{
		flag("history"), text("filter"), text("plugin"), text("state"), number("delivered_commit"),
		{Name: "lag_ms", Type: types.Float64}, number("backlog_rows"), text("last_error"),
	})
	return catalog.Computed{Fields: fields, Rows: func(context.Context) (rows [][]types.Value, err error) {
		state := m.state()
		rights := state.Policy().Rights(role)
		for name := range definitions.All(state) {
			if p, _ := find(state, name); rights.Has(p.owner) {
				rows = append(rows, m.describe(state, p))
			}
		}
		return rows, nil
	}}
}

func (m *Manager) describe(state *catalog.State, p pipe) []types.Value {
	at, begun := progresses.Get(state, p.name)
	condition, delivered, lag, problem := "current", types.Null, types.Null, ""
	if begun {
		if lag = types.FloatValue(0); !at.Snapshot {
			delivered = types.IntValue(int64(at.Delivered))
		}
		if p.owes(state, at) {
			lag = types.FloatValue(float64(time.Since(m.owedSince(p, at)).Microseconds()) / 1000)
		}
	}
	if r := m.runner(p.name); r != nil {
		if last := r.failure.Load(); last != nil {
			problem = string(sqlerr.CodeOf(last.err)) + ": " + last.err.Error()
		}
	}
	switch {
	case !at.Running:
		condition = "stopped"
	case problem != "":
		condition = "failed"
	case !at.Claimed || p.owes(state, at):
		condition = "behind"
	}
	table := state.Table(p.Table)
	return append(catalog.TextRow(p.name, p.owner, table.Schema, table.Name, p.Target), catalog.TextOrNull(string(p.Format)), types.BoolValue(p.History),
		catalog.TextOrNull(p.Filter), catalog.TextOrNull(p.Plugin), types.StringValue(condition), delivered, lag, types.IntValue(state.Usage(p.Backlog).Rows), catalog.TextOrNull(problem))
}

// InletsTable is system.pipe_inlets: the tables that pipes feed, of those that a role may read.
func (m *Manager) InletsTable(role string) catalog.Computed {
	fields := append(catalog.TextFields("schema_name", "table_name"), number("delivered_commit"))
	return catalog.Computed{Fields: fields, Rows: func(context.Context) (rows [][]types.Value, err error) {
		state := m.state()
		rights := state.Policy().Rights(role)
		for table := range state.Tables() {
			if in, found := inlets.Get(state, inletKey(table.ID)); found && state.May(rights, access.Select, access.Object(table.QualifiedName())) {
				offset := types.Null
				if in.Offset != nowhere {
					offset = types.IntValue(int64(in.Offset))
				}
				rows = append(rows, append(catalog.TextRow(table.Schema, table.Name), offset))
			}
		}
		return rows, nil
	}}
}
