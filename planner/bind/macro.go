package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/syntax"
)

// CatalogSchema holds PostgreSQL's tables about tables.
const CatalogSchema = "pg_catalog"

// macros are PostgreSQL's functions about the catalog and the session, by name and
// number of arguments. Each is an expression that takes the place of its call, so
// workers need know nothing of the catalog.
//
// Only here, lookup('table', 'key', 'value', k) is the value in the row of that
// table of CatalogSchema whose key is k, or NULL.
var macros = map[string]string{
	"version/0":             `'PostgreSQL ' || current_setting('server_version') || ' (Quern)'`,
	"current_schemas/1":     `lookup('lookup:path', 'implicit', 'schemas', $1)`,
	"getdatabaseencoding/0": `current_setting('server_encoding')`,
	"pg_client_encoding/0":  `current_setting('client_encoding')`,
	"pg_encoding_to_char/1": `CASE $1::int WHEN 6 THEN 'UTF8' ELSE '' END`,
	"pg_is_in_recovery/0":   `false`,

	"regclassout/1": `coalesce(CASE WHEN pg_table_is_visible($1) THEN '' ELSE quote_ident(lookup('lookup:classes', 'oid', 'schema', $1)) || '.' END
		|| quote_ident(lookup('lookup:classes', 'oid', 'name', $1)), nullif($1, 0)::text, CASE $1 WHEN 0 THEN '-' END)`,
	"regtypeout/1":      `coalesce(lookup('lookup:types', 'oid', 'name', $1), nullif($1, 0)::text, CASE $1 WHEN 0 THEN '-' END)`,
	"regnamespaceout/1": `coalesce(lookup('pg_namespace', 'oid', 'nspname', $1), $1::text)`,
	"regroleout/1":      `coalesce(quote_ident(lookup('pg_roles', 'oid', 'rolname', $1)), $1::text)`,
	"regprocout/1":      `coalesce(lookup('pg_proc', 'oid', 'proname', $1), $1::text)`,
	"pg_get_userbyid/1": `coalesce(lookup('pg_roles', 'oid', 'rolname', $1), 'unknown (OID=' || $1::oid || ')')`,
	"format_type/2": `CASE WHEN $1::oid IN (1700, 1231) AND $2::int >= 4
		THEN format('numeric(%s,%s)%s', ($2::int - 4) / 65536, ($2::int - 4) % 65536, CASE $1::oid WHEN 1231 THEN '[]' END)
		WHEN $1::oid IN (1042, 1043) AND $2::int >= 4 THEN format('%s(%s)', lookup('lookup:types', 'oid', 'name', $1), $2::int - 4)
		WHEN $1::oid IN (1083, 1114, 1184) AND $2::int >= 0 THEN replace(lookup('lookup:types', 'oid', 'name', $1), ' with', '(' || $2::int || ') with')
		WHEN $1::oid IS NOT NULL THEN coalesce(lookup('lookup:types', 'oid', 'name', $1), '???') END`,

	"pg_table_is_visible/1":        `lookup('lookup:classes', 'oid', 'visible', $1)`,
	"pg_type_is_visible/1":         `lookup('pg_type', 'oid', 'typisdefined', $1)`,
	"pg_function_is_visible/1":     `lookup('pg_proc', 'oid', 'oid', $1) > 0`,
	"pg_collation_is_visible/1":    `NULL::bool`,
	"pg_opclass_is_visible/1":      `NULL::bool`,
	"pg_get_expr/2":                `$1::text`,
	"pg_get_expr/3":                `$1::text`,
	"pg_get_viewdef/1":             `lookup('lookup:classes', 'oid', 'definition', $1::regclass)`,
	"pg_get_viewdef/2":             `pg_get_viewdef($1)`,
	"pg_get_triggerdef/1":          `lookup('lookup:triggers', 'oid', 'definition', $1)`,
	"pg_get_triggerdef/2":          `pg_get_triggerdef($1)`,
	"pg_partition_ancestors/1":     `ARRAY[]::bigint[]`,
	"pg_relation_size/1":           `lookup('lookup:sizes', 'oid', 'bytes', $1::regclass)`,
	"pg_table_size/1":              `pg_relation_size($1)`,
	"pg_total_relation_size/1":     `pg_relation_size($1)`,
	"pg_indexes_size/1":            `0::bigint`,
	"pg_relation_is_publishable/1": `false`,
	"pg_is_other_temp_schema/1":    `false`,
	"pg_my_temp_schema/0":          `0::oid`,
	"pg_size_pretty/1": `CASE WHEN abs($1::bigint) < 10240 THEN $1::bigint || ' bytes'
		WHEN abs($1::bigint) < 10239.5 * 1024 THEN round($1::bigint / 1024.0) || ' kB'
		WHEN abs($1::bigint) < 10239.5 * 1048576 THEN round($1::bigint / 1048576.0) || ' MB'
		WHEN abs($1::bigint) < 10239.5 * 1073741824 THEN round($1::bigint / 1073741824.0) || ' GB'
		ELSE round($1::bigint / 1099511627776.0) || ' TB' END`,

	"pg_get_function_result/1":             `lookup('lookup:functions', 'oid', 'result', $1)`,
	"pg_get_function_arguments/1":          `lookup('lookup:functions', 'oid', 'arguments', $1)`,
	"pg_get_function_identity_arguments/1": `pg_get_function_arguments($1)`,
	"obj_description/1":                    `lookup('pg_description', 'objoid', 'description', $1)`,
	"obj_description/2":                    `CASE $2::text WHEN 'pg_proc' THEN obj_description($1) END`,

	"has_table_privilege/3":      holdsAny("select", "insert", "update", "delete", "truncate", "trigger"),
	"has_table_privilege/2":      `has_table_privilege(current_user, $1, $2)`,
	"has_any_column_privilege/3": `has_table_privilege($1, $2, $3)`,
	"has_any_column_privilege/2": `has_table_privilege($1, $2)`,
	"has_column_privilege/4":     `has_table_privilege($1, $2, $4)`,
	"has_column_privilege/3":     `has_table_privilege($1, $3)`,
	"has_schema_privilege/3": `$3::text ~* 'usage' AND $1::regrole = ANY (lookup('lookup:schemas', 'oid', 'users', $2::regnamespace))
		OR $3::text ~* 'create' AND $1::regrole = ANY (lookup('lookup:schemas', 'oid', 'creators', $2::regnamespace))`,
	"has_schema_privilege/2": `has_schema_privilege(current_user, $1, $2)`,
	"has_database_privilege/3": `$3::text ~* 'connect'
		OR $3::text ~* 'create' AND $1::regrole = ANY (lookup('lookup:schemas', 'oid', 'creators', lookup('pg_database', 'datname', 'oid', current_database())))`,
	"has_database_privilege/2": `has_database_privilege(current_user, $1, $2)`,
	"pg_has_role/3":            `$1::regrole = ANY (lookup('lookup:members', 'oid', 'roles', $2::regrole))`,
	"pg_has_role/2":            `pg_has_role(current_user, $1, $2)`,

	"pg_get_keywords/0": `ARRAY(SELECT k FROM (SELECT word, CASE quote_ident(word) WHEN word THEN 'U' ELSE 'R' END AS catcode FROM pg_catalog."lookup:keywords") k)`,
	"_pg_expandarray/1": `ARRAY(SELECT u FROM (SELECT x, n::int FROM unnest($1) WITH ORDINALITY e(x, n)) u ORDER BY u.n)`,
}

// holdsAny is true if $3 names one of the privileges, and role $1 has that on table $2.
func holdsAny(privileges ...string) string {
	terms := make([]string, len(privileges))
	for i, privilege := range privileges {
		terms[i] = fmt.Sprintf(`$3::text ~* '\m%s\M' AND $1::regrole = ANY (lookup('lookup:privileges', 'oid', '%[1]s', $2::regclass))`, privilege)
	}
	return strings.Join(terms, " OR ")
}

// setMacros are those whose array stands for a set of rows.
var setMacros = []string{"pg_get_keywords", "pg_partition_ancestors", "_pg_expandarray"}

// absentFunctions describe what does not exist here (indexes, constraints,
// comments, locks), and so give NULL as PostgreSQL's do for an unknown object.
var absentFunctions = []string{
	"col_description", "shobj_description", "pg_get_constraintdef", "pg_get_indexdef", "pg_get_partkeydef",
	"pg_get_ruledef", "pg_get_serial_sequence", "pg_get_statisticsobjdef_columns", "pg_tablespace_location",
	"pg_advisory_unlock_all",
}

// macro returns what a call stands for, or nil if it is not of a macro.
func (b *binder) macro(s *scope, name string, args []*expr.Expr, at location) *expr.Expr {
	body, ok := macros[fmt.Sprintf("%s/%d", name, len(args))]
	switch {
	case slices.Contains(args, nil):
		return nil
	case slices.Contains(absentFunctions, name):
		return null(types.Text)
	case name == "lookup" && b.inMacro:
		return b.lookup(args[0].Value.Str(), args[1].Value.Str(), args[2].Value.Str(), args[3], at)
	case !ok:
		return nil
	case slices.ContainsFunc(args, b.waits) && slices.Contains(setMacros, name):
		refuse(at, "a subquery as the argument of %s", name)
	}
	checkRepeatable(at, args...)
	e, err := b.expandMacro(s, body, args)
	if err != nil {
		placed := *sqlerr.From(err)
		placed.Position = 0 // it is in the macro's text
		raise(at, &placed)
	}
	return e
}

func (b *binder) expandMacro(s *scope, body string, args []*expr.Expr) (_ *expr.Expr, err error) {
	defer catch(&err)
	defer func(was bool, outer []*expr.Expr, reads []Name) { b.inMacro, b.macroArgs, b.reads = was, outer, reads }(b.inMacro, b.macroArgs, b.reads)
	b.inMacro, b.macroArgs = true, args
	parsed, err := syntax.Parse("SELECT " + body)
	if err != nil {
		return nil, err
	}
	return b.typed(b.expr(s, parsed[0].Tree.GetSelectStmt().TargetList[0].GetResTarget().Val)), nil
}

// lookup subscripts a constant array of a table's values by the place of key among its
// keys. Unlike a subquery, that is valid in every clause, and folds if key is constant.
func (b *binder) lookup(table, keyColumn, valueColumn string, key *expr.Expr, at location) *expr.Expr {
	found, err := b.catalog.Relation(b.ctx, Name{Schema: CatalogSchema, Name: table})
	if err != nil {
		raise(at, err)
	} else if found == nil {
		refuse(at, "a catalog function, with no %s,", CatalogSchema)
	}
	column := func(name string) *expr.Expr {
		i := slices.IndexFunc(found.Fields, func(f types.Field) bool { return f.Name == name })
		values := make([]types.Value, len(found.Rows))
		for row := range values {
			values[row] = found.Rows[row][i]
		}
		t := types.List(found.Fields[i].Type)
		return expr.Constant(t, types.NestedValue(t, values...))
	}
	keys := column(keyColumn)
	return b.fold(b.call(at, "subscript", column(valueColumn), b.call(at, "array_position", keys, b.cast(key, keys.Type.Elem(), at))))
}

// setConfig is set_config(name, value, is_local). The setting changes once, when the
// statement has run.
func (b *binder) setConfig(args []*expr.Expr, at location) *expr.Expr {
	for i, t := range []types.Type{types.Text, types.Text, types.Bool} {
		if args[i] = b.fold(b.cast(args[i], t, at)); args[i].Op != expr.OpConstant {
			refuse(at, "set_config of something that is not a constant")
		}
	}
	switch {
	case b.session.Describe:
		return null(types.Text)
	case b.session.Assign == nil || len(b.views) > 0 || args[0].Value.IsNull() || args[1].Value.IsNull():
		refuse(at, "set_config in a view, or of NULL,")
	}
	value, err := b.session.Assign(args[0].Value.Str(), args[1].Value.Str(), args[2].Value.Bool())
	if err != nil {
		raise(at, err)
	}
	return text(value)
}

// currentSchema is the first schema of the search path that exists.
func (b *binder) currentSchema(at location) *expr.Expr {
	if b.session.Setting != nil {
		if path, ok := b.session.Setting("search_path"); ok && path != DefaultSchema {
			return b.call(at, "subscript", b.lookup("lookup:path", "implicit", "schemas", expr.Bool(false), at), integer(1))
		}
	}
	return text(DefaultSchema)
}
