package catalog

import (
	"context"
	"maps"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

const (
	constraintColumns = "constraint_catalog constraint_schema constraint_name"
	tableColumns      = "table_catalog table_schema table_name"
)

func standardTables() map[string]pgTable {
	grants := pgTable{0, "grantor grantee " + tableColumns + " privilege_type is_grantable with_hierarchy", (*Snapshot).standardPrivileges}
	return map[string]pgTable{
		"schemata": {0, "catalog_name schema_name schema_owner", (*Snapshot).standardSchemas},
		"tables":   {0, tableColumns + " table_type is_insertable_into", (*Snapshot).standardTables},
		"views":    {0, tableColumns + " view_definition", (*Snapshot).standardViews},
		"columns": {0, tableColumns + " column_name ordinal_position:i column_default is_nullable data_type character_maximum_length:i " +
			"numeric_precision:i numeric_scale:i full_data_type udt_catalog udt_schema udt_name is_identity is_generated is_updatable " +
			"numeric_precision_radix:i datetime_precision:i character_octet_length:i", (*Snapshot).standardColumns},
		"table_privileges": grants, "role_table_grants": grants,

		"table_constraints":       {columns: constraintColumns + " " + tableColumns + " constraint_type is_deferrable initially_deferred"},
		"key_column_usage":        {columns: constraintColumns + " " + tableColumns + " column_name ordinal_position:i position_in_unique_constraint:i"},
		"constraint_column_usage": {columns: tableColumns + " column_name " + constraintColumns},
		"referential_constraints": {columns: constraintColumns + " unique_constraint_catalog unique_constraint_schema unique_constraint_name " +
			"match_option update_rule delete_rule"},
	}
}

func (s *Snapshot) informationSchema() map[string]Computed {
	if s.pg.standard == nil {
		s.pg.standard = s.computeAll(standardTables())
	}
	return s.pg.standard
}

func (s *Snapshot) standardSchemas(context.Context) (records []record, err error) {
	for _, schema := range s.schemas() {
		if s.state.MayUseSchema(s.user, schema) || s.state.checkSchema(s.user, access.Create, schema) == nil || schema == bind.DefaultSchema {
			records = append(records, record{"catalog_name": bind.DatabaseName, "schema_name": schema, "schema_owner": s.state.Owner(access.Object{Schema: schema})})
		}
	}
	return records, nil
}

// describeEach is eachClass, with the relation's three names in every record.
func (s *Snapshot) describeEach(ctx context.Context, describe func(class) []record) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		records := describe(c)
		for _, r := range records {
			r["table_catalog"], r["table_schema"], r["table_name"] = bind.DatabaseName, c.Schema, c.Name.Name
		}
		return records
	})
}

func yesOrNo(yes bool) string {
	if yes {
		return "YES"
	}
	return "NO"
}

func (c class) isWritable() bool { return c.table != nil && !c.table.Materialized }

func (s *Snapshot) standardTables(ctx context.Context) ([]record, error) {
	kinds := map[string]string{"r": "BASE TABLE", "v": "VIEW", "m": "MATERIALIZED VIEW"}
	return s.describeEach(ctx, func(c class) []record {
		return []record{{"table_type": kinds[c.kind], "is_insertable_into": yesOrNo(c.isWritable())}}
	})
}

func (s *Snapshot) standardViews(ctx context.Context) ([]record, error) {
	return s.describeEach(ctx, func(c class) []record {
		if !s.state.relation(c.Name).isView() {
			return nil
		}
		return []record{{"view_definition": s.definitionOf(c)}}
	})
}

// standardPrivileges has the owner's privileges and the grants, as far as they concern the user.
func (s *Snapshot) standardPrivileges(ctx context.Context) ([]record, error) {
	return s.describeEach(ctx, func(c class) (records []record) {
		if isBuiltIn(c.Schema) {
			return nil
		}
		for _, g := range s.effectiveGrants(objectOf(c.Name), access.TablePrivileges) {
			r := record{
				"grantor": c.owner, "grantee": g.Grantee, "privilege_type": string(g.Privilege),
				"is_grantable": yesOrNo(g.Grantee == c.owner), "with_hierarchy": yesOrNo(g.Privilege == access.Select),
			}
			if records = append(records, r); g.Grantee == access.Public {
				r["grantee"] = "PUBLIC"
			}
		}
		return records
	})
}

func (s *Snapshot) standardColumns(ctx context.Context) ([]record, error) {
	return s.describeEach(ctx, func(c class) (records []record) {
		for i, column := range s.columnsOf(ctx, c) {
			precision, scale := numericShape(column.Type)
			r := record{
				"column_name": column.Name, "ordinal_position": i + 1, "is_nullable": yesOrNo(!column.NotNull),
				"data_type": column.Type.Kind.String(), "full_data_type": column.Type.String(),
				"udt_catalog": bind.DatabaseName, "udt_schema": bind.CatalogSchema, "udt_name": TypeName(column.Type),
				"numeric_precision": precision, "numeric_scale": scale, "numeric_precision_radix": radixOf(column.Type),
				"datetime_precision": timePrecision(column.Type), "character_maximum_length": types.Null, "character_octet_length": types.Null,
				"is_identity": "NO", "is_generated": "NEVER", "is_updatable": yesOrNo(c.isWritable()),
			}
			if column.Type.Kind == types.KindList {
				r["data_type"] = "ARRAY"
			}
			if column.Default != "" {
				r["column_default"] = column.Default
			}
			if declared, ok := parseDeclared(column.Declared); ok {
				maps.Copy(r, declared.standard())
			}
			records = append(records, r)
		}
		return records
	})
}

// columnsOf returns none for a relation that cannot be read, so that one damaged
// file does not hide every other table. A query that names it gets the error.
func (s *Snapshot) columnsOf(ctx context.Context, c class) (columns []planner.ColumnDefinition) {
	if isBuiltIn(c.Schema) {
		return planner.ColumnsOf(s.computed(c.Schema)[c.Name.Name].Fields)
	}
	if c.table != nil {
		for _, column := range c.table.Columns {
			columns = append(columns, column.ColumnDefinition)
		}
		return columns
	}
	parsed, err := planner.Parse("TABLE " + sqltext.Name(c.Schema, c.Name.Name))
	if err != nil {
		return nil
	}
	command, err := planner.Bind(ctx, parsed[0], shapesOnly{s}, planner.Session{Describe: true, Setting: func(string) (string, bool) { return "", true }})
	if err != nil {
		return nil
	}
	return planner.ColumnsOf(command.(*planner.Query).Columns)
}

// shapesOnly leaves computed tables empty, so that a view over
// information_schema.columns can be described in it.
type shapesOnly struct{ *Snapshot }

func (s shapesOnly) MatchSeries(ctx context.Context, _ types.Value) (*planner.Relation, error) {
	return s.Snapshot.MatchSeries(ctx, types.Null)
}

func (s shapesOnly) Relation(ctx context.Context, written planner.Name) (*planner.Relation, error) {
	if name, _, err := s.resolve(ctx, written); err == nil && isBuiltIn(name.Schema) && !isLookup(name.Name) {
		return &planner.Relation{Name: name, Fields: s.computed(name.Schema)[name.Name].Fields}, nil
	}
	return s.Snapshot.Relation(ctx, written)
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
