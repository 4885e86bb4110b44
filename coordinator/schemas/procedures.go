package schemas

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/seriespath"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// Procedures returns sync_schema, and the steps of a drop.
func (m *Manager) Procedures() []procedure.Procedure {
	selection, matches := catalog.TextFields("paths", "kind", "schema_name", "template"), []types.Field{{Name: "matches", Type: types.Int64}}
	return []procedure.Procedure{
		{
			Name: "sync_schema", Parameters: []types.Field{selection[0], {Name: "rebuild", Type: types.Bool}}, Run: m.sync,
			Results: []types.Field{selection[2], {Name: "region", Type: types.Int32}, {Name: "revision", Type: types.Int64}},
		},
		{Name: "begin_drop", Parameters: selection, Required: 1, Results: matches, Public: true, Run: m.begin},
		{Name: "cancel_drop", Parameters: selection, Required: 1, Results: matches, Public: true, Run: m.cancel},
		{
			Name: "finish_drop", Parameters: slices.Concat(selection, []types.Field{{Name: "keep_listed", Type: types.Bool}}),
			Required: 1, Results: matches, Public: true, Run: m.finish,
		},
	}
}

// sync publishes the schemas in which some paths can match, and returns their regions.
func (m *Manager) sync(ctx context.Context, call procedure.Call) (rows [][]types.Value, err error) {
	paths, err := seriespath.ParseSet(cmp.Or(call.Text(0), "root.**"))
	if err != nil {
		return nil, err
	}
	state := m.host.Catalog().State()
	for schema := range state.Schemas() {
		if _, ok := paths.Prefix(schema); !ok {
			continue
		}
		if m.host.SchemaRegion(schema) == 0 && hasAnythingToCopy(state, schema) {
			_, err = m.host.Regions(ctx, schema)
		}
		var p publication
		if err == nil {
			p, err = m.publish(ctx, schema, call.Bool(1, false))
		}
		switch {
		case cluster.IsLoss(err): // which a worker would take for the loss of the coordinator
			return nil, sqlerr.New(sqlerr.WrongState, "the region of schema %q cannot be brought up to date: %v", schema, err)
		case err != nil:
			return nil, err
		case p.region != 0:
			rows = append(rows, []types.Value{types.StringValue(schema), types.IntValue(int64(p.region)), types.IntValue(p.revision)})
		}
	}
	return rows, nil
}

func hasAnythingToCopy(state *catalog.State, schema string) bool {
	return slices.ContainsFunc(state.Defined(schema), func(defined string) bool {
		name := planner.Name{Schema: schema, Name: defined}
		return state.Device(name) != nil || state.Template(name) != nil
	})
}

func (m *Manager) begin(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
	defer step.Reach("drop.barred")
	return m.take(ctx, call, func(e *catalog.Editor, s catalog.Selection) (int, error) { return e.Bar(s, time.Now()) })
}

func (m *Manager) cancel(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
	return m.take(ctx, call, (*catalog.Editor).Unbar)
}

func (m *Manager) finish(ctx context.Context, call procedure.Call) ([][]types.Value, error) {
	var held time.Time
	if call.Bool(4, false) {
		held = time.Now()
	}
	var paths *seriespath.Set
	rows, err := m.take(ctx, call, func(e *catalog.Editor, s catalog.Selection) (int, error) {
		paths = s.Paths
		return e.DropBarred(s, held)
	})
	if err != nil || !held.IsZero() {
		return rows, err
	}
	// The drop is made. If its other steps fail here, Run takes them.
	for schema := range m.host.Catalog().State().Schemas() {
		if _, ok := paths.Prefix(schema); ok && m.eager && cmp.Or(call.Text(2), schema) == schema {
			_ = m.settle(ctx, schema)
		}
	}
	return rows, nil
}

// take commits a step of a drop, under the locks of the tables that it drops.
func (m *Manager) take(ctx context.Context, call procedure.Call, do func(*catalog.Editor, catalog.Selection) (int, error)) ([][]types.Value, error) {
	paths, err := seriespath.ParseSet(call.Text(0))
	if err != nil {
		return nil, err
	}
	selection := catalog.Selection{Paths: paths, Kind: catalog.DropKind(call.Text(1)), Schema: call.Text(2), Template: call.Text(3)}
	var count int
	var dropped []plan.TableID
	change := func(e *catalog.Editor) (err error) {
		count, err = do(e, selection)
		for _, table := range e.Cleared() {
			dropped = append(dropped, table.ID)
		}
		return err
	}
	if err := m.host.Catalog().Inspect(ctx, call.User, call.Path, change); err != nil {
		return nil, err
	}
	lock, err := m.host.Ledger().Acquire(ctx, dropped...)
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	edit, err := m.host.Catalog().As(ctx, call.User, call.Path, change)
	if err == nil {
		_, err = m.host.Commit(ctx, edit)
	}
	return [][]types.Value{{types.IntValue(int64(count))}}, err
}
