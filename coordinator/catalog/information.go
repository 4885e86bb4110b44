package catalog

import (
	"context"
	"slices"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

func (s *Snapshot) informationSchema() map[string]Computed {
	table := TextFields("table_catalog", "table_schema", "table_name")
	integer := func(name string) types.Field { return types.Field{Name: name, Type: types.Int32} }
	return map[string]Computed{
		"schemata": {TextFields("catalog_name", "schema_name", "schema_owner"), schemaRows},
		"tables":   {slices.Concat(table, TextFields("table_type")), s.describeEach(s.tableRows)},
		"views":    {slices.Concat(table, TextFields("view_definition")), s.describeEach(s.viewRows)},
		"columns": {slices.Concat(table, TextFields("column_name"), []types.Field{integer("ordinal_position")},
			TextFields("column_default", "is_nullable", "data_type"),
			[]types.Field{integer("character_maximum_length"), integer("numeric_precision"), integer("numeric_scale")},
			TextFields("full_data_type", "udt_catalog", "udt_schema", "udt_name", "is_identity", "is_generated", "is_updatable"),
			[]types.Field{integer("numeric_precision_radix"), integer("datetime_precision"), integer("character_octet_length")}), s.describeEach(s.columnRows)},
	}
}

func schemaRows(context.Context) (rows [][]types.Value, err error) {
	for _, schema := range schemas {
		rows = append(rows, TextRow(bind.DatabaseName, schema, bind.DatabaseName))
	}
	return rows, nil
}

// describeEach gathers the rows that describe gives for every relation, each after
// the relation's three names.
func (s *Snapshot) describeEach(describe func(context.Context, planner.Name) [][]types.Value) func(context.Context) ([][]types.Value, error) {
	return func(ctx context.Context) (rows [][]types.Value, err error) {
		if err := s.discover(ctx); err != nil {
			return nil, err
		}
		for _, schema := range schemas {
			for _, name := range s.Names(ctx, schema) {
				for _, rest := range describe(ctx, planner.Name{Schema: schema, Name: name}) {
					rows = append(rows, append(TextRow(bind.DatabaseName, schema, name), rest...))
				}
			}
		}
		return rows, ctx.Err()
	}
}

func (s *Snapshot) view(name planner.Name) *definition {
	if d := s.defined[name.Name]; name.Schema == bind.DefaultSchema && d != nil && d.isView() {
		return d
	}
	return nil
}

func (s *Snapshot) tableRows(_ context.Context, name planner.Name) [][]types.Value {
	if name.Schema != bind.DefaultSchema || s.view(name) != nil {
		return [][]types.Value{TextRow("VIEW")}
	}
	return [][]types.Value{TextRow("BASE TABLE")}
}

func (s *Snapshot) viewRows(_ context.Context, name planner.Name) [][]types.Value {
	switch view := s.view(name); {
	case view == nil:
		return nil
	case !s.user.Has(s.Owner(name.Name)):
		return [][]types.Value{{types.Null}}
	default:
		return [][]types.Value{TextRow(view.SQL)}
	}
}

func (s *Snapshot) columnRows(ctx context.Context, name planner.Name) (rows [][]types.Value) {
	for i, field := range s.columnsOf(ctx, name) {
		precision, scale := numericShape(field.Type)
		dataType := field.Type.Kind.String()
		if field.Type.Kind == types.KindList {
			dataType = "ARRAY"
		}
		rows = append(rows, slices.Concat(TextRow(field.Name), []types.Value{types.IntValue(int64(i + 1)), types.Null},
			TextRow("YES", dataType), []types.Value{types.Null, precision, scale}, TextRow(field.Type.String(), bind.DatabaseName, bind.CatalogSchema, TypeName(field.Type), "NO", "NEVER", "NO"),
			[]types.Value{radixOf(field.Type), timePrecision(field.Type), types.Null}))
	}
	return rows
}

// columnsOf returns none for a relation that cannot be read, so that one damaged
// file does not hide every other table. A query that names it gets the error.
func (s *Snapshot) columnsOf(ctx context.Context, name planner.Name) []types.Field {
	if name.Schema != bind.DefaultSchema {
		return s.computed(name.Schema)[name.Name].Fields
	}
	parsed, err := planner.Parse("TABLE " + bind.DefaultSchema + "." + bind.QuoteName(name.Name))
	if err != nil {
		return nil
	}
	command, err := planner.Bind(ctx, parsed[0], shapesOnly{s}, planner.Session{Describe: true, Setting: func(string) (string, bool) { return "", true }})
	if err != nil {
		return nil
	}
	return command.(*planner.Query).Columns
}

// shapesOnly leaves computed tables empty, so that a view over
// information_schema.columns can be described in it.
type shapesOnly struct{ *Snapshot }

func (s shapesOnly) Relation(ctx context.Context, name planner.Name) (*planner.Relation, error) {
	for _, schema := range s.places(ctx, name) {
		if table, ok := s.computed(schema)[name.Name]; ok && !isLookup(name.Name) {
			return &planner.Relation{Fields: table.Fields}, nil
		}
	}
	return s.Snapshot.Relation(ctx, name)
}

// numericShape counts in bits for the binary types, as PostgreSQL does.
func numericShape(t types.Type) (precision, scale types.Value) {
	bits := map[types.Kind]int64{types.KindInt16: 16, types.KindInt32: 32, types.KindInt64: 64, types.KindFloat32: 24, types.KindFloat64: 53}
	switch {
	case t.IsInteger():
		return types.IntValue(bits[t.Kind]), types.IntValue(0)
	case t.IsFloat():
		return types.IntValue(bits[t.Kind]), types.Null
	case t.Kind == types.KindDecimal:
		return types.IntValue(int64(t.Precision)), types.IntValue(int64(t.Scale))
	}
	return types.Null, types.Null
}

func radixOf(t types.Type) types.Value {
	switch {
	case t.Kind == types.KindDecimal:
		return types.IntValue(10)
	case t.IsNumber():
		return types.IntValue(2)
	}
	return types.Null
}

// timePrecision counts the digits of a second.
func timePrecision(t types.Type) types.Value {
	switch t.Kind {
	case types.KindDate:
		return types.IntValue(0)
	case types.KindTime, types.KindTimestamp, types.KindTimestampTZ, types.KindInterval:
		return types.IntValue(6)
	default:
		return types.Null
	}
}
