package retention

import (
	"context"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// maxPeriod is 1,000 years, in microseconds.
const maxPeriod = 1000 * 366 * types.MicrosPerDay

// Procedure returns set_retention.
func (s *Sweeper) Procedure() procedure.Procedure {
	parameters := []types.Field{{Name: "table_name", Type: types.Text}, {Name: "period", Type: types.Interval}, {Name: "schema_name", Type: types.Text}}
	return procedure.Procedure{Name: "set_retention", Parameters: parameters, Public: true, Run: procedure.NoRows(s.set)}
}

func (s *Sweeper) set(ctx context.Context, call procedure.Call) error {
	of, err := subjectOf(call)
	if err != nil {
		return err
	}
	micros, err := periodOf(call.Args[1])
	if err != nil {
		return err
	}
	// Rows that have expired must not come back, so they are deleted first.
	var raised []plan.TableID
	err = s.host.Catalog().Inspect(ctx, call.User, call.Path, func(e *catalog.Editor) error {
		before := map[*catalog.Table]int64{}
		for table, r := range e.Retentions() {
			before[table] = r.Micros
		}
		if err := e.SetRetention(of, micros); err != nil {
			return err
		}
		for table, old := range before {
			if r, ok := e.Retention(table); !ok || r.Micros > old {
				raised = append(raised, table.ID)
			}
		}
		return nil
	})
	if err == nil {
		err = s.Sweep(ctx, raised...)
	}
	if err != nil {
		return err
	}
	edit, err := s.host.Catalog().As(ctx, call.User, call.Path, func(e *catalog.Editor) error { return e.SetRetention(of, micros) })
	if err == nil {
		_, err = s.host.Commit(ctx, edit)
	}
	return err
}

// subjectOf returns a table's name, or only a schema.
func subjectOf(call procedure.Call) (of planner.Name, err error) {
	if !call.Args[0].IsNull() {
		of, err = planner.ParseName(call.Text(0))
	} else if call.Args[2].IsNull() {
		err = sqlerr.New(sqlerr.NullValueNotAllowed, "set_retention needs a table_name or a schema_name")
	}
	if of.Schema == "" {
		of.Schema = call.Text(2)
	}
	return of, err
}

// periodOf returns microseconds, and 0 for NULL. A year has 365.25 days, as for extract(epoch).
func periodOf(value types.Value) (int64, error) {
	if value.IsNull() {
		return 0, nil
	}
	d := value.Duration()
	span := d.Span().Add(types.Mul64(int64(d.Months/12), 21*types.MicrosPerDay/4))
	if !span.IsInt64() || int64(span.Lo) <= 0 || int64(span.Lo) > maxPeriod {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "a retention must be above zero and at most 1,000 years, not %s", types.Format(types.Interval, value, nil)).
			WithHint("NULL keeps rows for ever.")
	}
	return int64(span.Lo), nil
}

var fields = append(catalog.TextFields("schema_name", "table_name", "time_column"),
	types.Field{Name: "period", Type: types.Interval}, types.Field{Name: "inherited", Type: types.Bool})

// Table is system.retention, with the schemas that a role may use and the tables that it may read.
func (s *Sweeper) Table(role string) catalog.Computed {
	return catalog.Computed{Fields: fields, Rows: func(context.Context) (rows [][]types.Value, err error) {
		state := s.host.Catalog().State()
		rights := state.Policy().Rights(role)
		for schema := range state.Schemas() {
			if micros := state.SchemaRetention(schema); micros > 0 && state.May(rights, access.Usage, access.Object{Schema: schema}) {
				rows = append(rows, append(catalog.TextRow(schema), types.Null, types.Null, interval(micros), types.BoolValue(false)))
			}
		}
		for table, r := range state.Retentions() {
			if state.May(rights, access.Select, access.Object(table.QualifiedName())) {
				rows = append(rows, append(catalog.TextRow(table.Schema, table.Name, r.Column.Name), interval(r.Micros), types.BoolValue(r.Inherited)))
			}
		}
		return rows, nil
	}}
}
