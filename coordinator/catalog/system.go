package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/bytesize"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/wasm"
)

// ownSystemTables are those of the system schema that need nothing but the catalog.
func (s *Snapshot) ownSystemTables() map[string]Computed {
	roleFields := slices.Concat(TextFields("name"), Fields(types.Bool, "superuser", "login", "create_role"),
		Fields(types.TimestampTZ, "valid_until"), Fields(types.List(types.Text), "member_of"))
	return map[string]Computed{
		"roles":      {roleFields, s.roleRows},
		"black_list": s.blackList(),
		"functions":  s.functionsTable(),
		"grants":     {TextFields("grantee", "privilege", "schema_name", "table_name"), s.grantRows},
	}
}

func (s *Snapshot) roleRows(context.Context) (rows [][]types.Value, err error) {
	for _, name := range s.roleNames() {
		role := s.policy.Roles[name]
		groups := types.NestedValue(types.List(types.Text), TextRow(slices.Sorted(maps.Keys(role.MemberOf))...)...)
		rows = append(rows, append(TextRow(name), types.BoolValue(role.Superuser), types.BoolValue(role.Login), types.BoolValue(role.CreateRole), validUntil(role), groups))
	}
	return rows, nil
}

func (s *Snapshot) grantRows(context.Context) (rows [][]types.Value, err error) {
	for key, granted := range grants.All(s.state) {
		object := objectOf(nameOfKey(key))
		for _, g := range granted {
			if s.user.Has(g.Grantee) || s.user.Has(s.state.Owner(object)) {
				rows = append(rows, append(TextRow(g.Grantee, string(g.Privilege)), TextOrNull(object.Schema), TextOrNull(object.Name)))
			}
		}
	}
	return rows, nil
}

// functionsTable is system.functions, which lists those that the user may call.
func (s *Snapshot) functionsTable() Computed {
	fields := append(TextFields("schema_name", "name", "kind", "parameters", "result", "owner", "module", "entry", "memory_limit", "time_limit"),
		types.Field{Name: "strict", Type: types.Bool}, types.Field{Name: "immutable", Type: types.Bool})
	return Computed{Fields: fields, Rows: func(context.Context) (rows [][]types.Value, err error) {
		for key, f := range functions.All(s.state) {
			name, kind, params := nameOfKey(key), wasm.Scalar, []string(nil)
			if !s.state.mayCall(s.user, name) || !s.state.MayUseSchema(s.user, name.Schema) {
				continue
			}
			if f.Extern.Aggregate {
				kind = wasm.Aggregate
			}
			for _, t := range f.Params {
				params = append(params, t.sql().String())
			}
			result := f.Result.sql().String()
			if f.Trigger != nil {
				kind, params, result = wasm.Trigger, []string{f.Trigger.signature()}, "trigger"
			}
			row := TextRow(name.Schema, name.Name, string(kind), strings.Join(params, ", "), result, s.state.Ties(FunctionRef(name)).Owner,
				f.Extern.Module, f.Entry, bytesize.Format(f.Extern.Limits.Memory), f.Extern.Limits.Time.String())
			rows = append(rows, append(row, types.BoolValue(f.Extern.Strict), types.BoolValue(!f.Extern.Volatile)))
		}
		return rows, nil
	}}
}

// blackList has the series that are barred, and those whose drops have steps left.
func (s *Snapshot) blackList() Computed {
	return Computed{Fields: slices.Concat(seriesFields, TextFields("state")), Rows: func(context.Context) (rows [][]types.Value, err error) {
		for key := range bars.All(s.state) {
			d := s.state.Device(nameOfKey(key))
			for _, series := range d.Series {
				if series.Barred && s.state.sees(s.user, d) {
					rows = append(rows, append(d.row(series), types.StringValue("barred")))
				}
			}
		}
		for _, removal := range removals.All(s.state) {
			for _, series := range removal.Series {
				if s.user.Has(removal.Owner) {
					rows = append(rows, append(removal.row(series), types.StringValue("dropped")))
				}
			}
		}
		return rows, nil
	}}
}
