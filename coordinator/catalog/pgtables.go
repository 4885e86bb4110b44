package catalog

import (
	"context"
	"strings"

	"github.com/querndb/quern/internal/types"
)

// A pgTable is a table of pg_catalog or information_schema.
type pgTable struct {
	// oid is PostgreSQL's, for the tables that clients name by number; otherwise 0.
	oid int64
	// columns are each "name:type" with a letter of columnTypes, or "name" for text.
	columns string
	// rows is nil for a table of things that do not exist here.
	rows func(*Snapshot, context.Context) ([]record, error)
}

// A record is a row by column name. A column that it lacks is false, 0 or else NULL.
type record map[string]any

// An oid is a bigint, and a name or a "char" is text. A capital letter is an array.
var columnTypes = map[string]types.Type{
	"": types.Text, "b": types.Bool, "s": types.Int16, "i": types.Int32, "o": types.Int64, "f": types.Float32, "z": types.TimestampTZ,
	"T": types.List(types.Text), "S": types.List(types.Int16), "O": types.List(types.Int64),
}

// lookupPrefix starts the names of the tables that serve the binder's macros, and are not listed.
const lookupPrefix = "lookup:"

const roleColumns = "oid:o rolname rolsuper:b rolinherit:b rolcreaterole:b rolcreatedb:b rolcanlogin:b rolreplication:b rolconnlimit:i " +
	"rolpassword rolvaliduntil:z rolbypassrls:b rolconfig:T"

func pgTables() map[string]pgTable {
	tables := map[string]pgTable{
		"pg_namespace": {2615, "oid:o nspname nspowner:o nspacl:T", (*Snapshot).pgNamespace},
		"pg_class": {1259, "oid:o relname relnamespace:o reltype:o reloftype:o relowner:o relam:o relfilenode:o reltablespace:o relpages:i " +
			"reltuples:f relallvisible:i reltoastrelid:o relhasindex:b relisshared:b relpersistence relkind relnatts:s relchecks:s relhasrules:b " +
			"relhastriggers:b relhassubclass:b relrowsecurity:b relforcerowsecurity:b relispopulated:b relreplident relispartition:b " +
			"relrewrite:o relacl:T reloptions:T relpartbound", (*Snapshot).pgClass},
		"pg_attribute": {1249, "attrelid:o attname atttypid:o attlen:s attnum:s atttypmod:i attndims:s attbyval:b attalign attstorage " +
			"attcompression attnotnull:b atthasdef:b atthasmissing:b attidentity attgenerated attisdropped:b attislocal:b attinhcount:s " +
			"attcollation:o attstattarget:s attacl:T attoptions:T attfdwoptions:T", (*Snapshot).pgAttribute},
		"pg_type": {1247, "oid:o typname typnamespace:o typowner:o typlen:s typbyval:b typtype typcategory typispreferred:b typisdefined:b " +
			"typdelim typrelid:o typelem:o typarray:o typinput:o typoutput:o typreceive:o typsend:o typalign typstorage typnotnull:b " +
			"typbasetype:o typtypmod:i typndims:i typcollation:o typdefaultbin typdefault typacl:T", (*Snapshot).pgType},
		"pg_proc": {1255, "oid:o proname pronamespace:o proowner:o prolang:o provariadic:o prokind prosecdef:b proisstrict:b proretset:b " +
			"provolatile proparallel pronargs:s prorettype:o proargtypes:O proallargtypes:O proargmodes:T proargnames:T prosrc " +
			"proconfig:T proacl:T", (*Snapshot).pgProc},
		"pg_description": {2609, "objoid:o classoid:o objsubid:i description", (*Snapshot).pgDescription},
		"pg_database": {1262, "oid:o datname datdba:o encoding:i datlocprovider datistemplate:b datallowconn:b datconnlimit:i " +
			"dattablespace:o datcollate datctype datlocale daticulocale daticurules datacl:T", (*Snapshot).pgDatabase},
		"pg_trigger": {2620, "oid:o tgrelid:o tgparentid:o tgname tgfoid:o tgtype:s tgenabled tgisinternal:b tgconstrrelid:o tgconstraint:o " +
			"tgdeferrable:b tginitdeferred:b tgnargs:s", (*Snapshot).pgTrigger},
		"pg_roles":        {0, roleColumns, (*Snapshot).pgRoles},
		"pg_user":         {0, "usename usesysid:o usecreatedb:b usesuper:b userepl:b usebypassrls:b passwd valuntil:z useconfig:T", (*Snapshot).pgUser},
		"pg_auth_members": {1261, "roleid:o member:o grantor:o admin_option:b inherit_option:b set_option:b", (*Snapshot).pgAuthMembers},
		"pg_tables":       {0, "schemaname tablename tableowner tablespace hasindexes:b hasrules:b hastriggers:b rowsecurity:b", (*Snapshot).pgTables},
		"pg_attrdef":      {2604, "oid:o adrelid:o adnum:s adbin", (*Snapshot).pgAttrdef},
		"pg_matviews":     {0, "schemaname matviewname matviewowner tablespace hasindexes:b ispopulated:b definition", (*Snapshot).pgMatviews},
		"pg_views":        {0, "schemaname viewname viewowner definition", (*Snapshot).pgViews},
		"pg_settings":     {0, "name setting unit category short_desc context vartype source", (*Snapshot).pgSettings},

		lookupPrefix + "classes":     {0, "oid:o schema name visible:b definition", (*Snapshot).lookupClasses},
		lookupPrefix + "class_names": {0, "name oid:o", (*Snapshot).lookupClassNames},
		lookupPrefix + "triggers":    {0, "oid:o definition", (*Snapshot).pgTrigger},
		lookupPrefix + "sizes":       {0, "oid:o bytes:o", (*Snapshot).lookupSizes},
		lookupPrefix + "privileges":  {0, "oid:o select:O insert:O update:O delete:O truncate:O trigger:O", (*Snapshot).lookupPrivileges},
		lookupPrefix + "members":     {0, "oid:o roles:O", (*Snapshot).lookupMembers},
		lookupPrefix + "schemas":     {0, "oid:o users:O creators:O", (*Snapshot).lookupSchemas},
		lookupPrefix + "path":        {0, "implicit:b schemas:T", (*Snapshot).lookupPath},
		lookupPrefix + "types":       {0, "oid:o name", (*Snapshot).lookupTypes},
		lookupPrefix + "functions":   {0, "oid:o arguments result", (*Snapshot).lookupFunctions},
		lookupPrefix + "keywords":    {0, "word", (*Snapshot).lookupKeywords},
	}
	for name, columns := range emptyTables {
		tables[name] = pgTable{columns: columns}
	}
	return tables
}

// emptyTables are those that clients join to, of things that do not exist here.
var emptyTables = map[string]string{
	"pg_am":        "oid:o amname amhandler:o amtype",
	"pg_collation": "oid:o collname collnamespace:o collowner:o collprovider collisdeterministic:b collencoding:i collcollate collctype",
	"pg_constraint": "oid:o conname connamespace:o contype condeferrable:b condeferred:b conenforced:b convalidated:b conrelid:o contypid:o " +
		"conindid:o conparentid:o confrelid:o confupdtype confdeltype confmatchtype conislocal:b coninhcount:s connoinherit:b conperiod:b " +
		"conkey:S confkey:S conbin",
	"pg_depend":               "classid:o objid:o objsubid:i refclassid:o refobjid:o refobjsubid:i deptype",
	"pg_enum":                 "oid:o enumtypid:o enumsortorder:f enumlabel",
	"pg_event_trigger":        "oid:o evtname evtevent evtowner:o evtfoid:o evtenabled evttags:T",
	"pg_extension":            "oid:o extname extowner:o extnamespace:o extrelocatable:b extversion extconfig:O extcondition:T",
	"pg_foreign_data_wrapper": "oid:o fdwname fdwowner:o fdwhandler:o fdwvalidator:o fdwacl:T fdwoptions:T",
	"pg_foreign_server":       "oid:o srvname srvowner:o srvfdw:o srvtype srvversion srvacl:T srvoptions:T",
	"pg_foreign_table":        "ftrelid:o ftserver:o ftoptions:T",
	"pg_index": "indexrelid:o indrelid:o indnatts:s indnkeyatts:s indisunique:b indnullsnotdistinct:b indisprimary:b indisexclusion:b " +
		"indimmediate:b indisclustered:b indisvalid:b indisready:b indislive:b indisreplident:b indkey:S indcollation:O indclass:O " +
		"indoption:S indexprs indpred",
	"pg_indexes":               "schemaname tablename indexname tablespace indexdef",
	"pg_inherits":              "inhrelid:o inhparent:o inhseqno:i inhdetachpending:b",
	"pg_language":              "oid:o lanname lanowner:o lanispl:b lanpltrusted:b lanacl:T",
	"pg_opclass":               "oid:o opcmethod:o opcname opcnamespace:o opcowner:o opcfamily:o opcintype:o opcdefault:b opckeytype:o",
	"pg_partitioned_table":     "partrelid:o partstrat partnatts:s partdefid:o partattrs:S partclass:O partcollation:O partexprs",
	"pg_policy":                "oid:o polname polrelid:o polcmd polpermissive:b polroles:O polqual polwithcheck",
	"pg_publication":           "oid:o pubname pubowner:o puballtables:b pubinsert:b pubupdate:b pubdelete:b pubtruncate:b pubviaroot:b",
	"pg_publication_namespace": "oid:o pnpubid:o pnnspid:o",
	"pg_publication_rel":       "oid:o prpubid:o prrelid:o prqual prattrs:S",
	"pg_range":                 "rngtypid:o rngsubtype:o rngmultitypid:o rngcollation:o rngsubopc:o",
	"pg_rewrite":               "oid:o rulename ev_class:o ev_type ev_enabled is_instead:b ev_qual ev_action",
	"pg_sequence":              "seqrelid:o seqtypid:o seqstart:o seqincrement:o seqmax:o seqmin:o seqcache:o seqcycle:b",
	"pg_shdescription":         "objoid:o classoid:o description",
	"pg_stat_user_tables":      "relid:o schemaname relname seq_scan:o n_live_tup:o n_dead_tup:o last_analyze:z",
	"pg_statistic_ext":         "oid:o stxrelid:o stxname stxnamespace:o stxowner:o stxkeys:S stxstattarget:s stxkind:T stxexprs",
	"pg_tablespace":            "oid:o spcname spcowner:o spcacl:T spcoptions:T",
}

// pgCatalog returns the tables of pg_catalog, which are made at first use.
func (s *Snapshot) pgCatalog() map[string]Computed {
	if s.pg.tables == nil {
		s.pg.tables = s.computeAll(pgTables())
	}
	return s.pg.tables
}

func (s *Snapshot) computeAll(tables map[string]pgTable) map[string]Computed {
	computed := make(map[string]Computed, len(tables))
	for name, table := range tables {
		computed[name] = s.compute(table)
	}
	return computed
}

func (s *Snapshot) compute(table pgTable) Computed {
	var fields []types.Field
	for column := range strings.FieldsSeq(table.columns) {
		name, letter, _ := strings.Cut(column, ":")
		fields = append(fields, types.Field{Name: name, Type: columnTypes[letter]})
	}
	var rows [][]types.Value
	return Computed{Fields: fields, Rows: func(ctx context.Context) ([][]types.Value, error) {
		if rows != nil || table.rows == nil {
			return rows, nil
		}
		records, err := table.rows(s, ctx)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			row := make([]types.Value, len(fields))
			for i, field := range fields {
				row[i] = valueOf(field.Type, r[field.Name])
			}
			rows = append(rows, row)
		}
		return rows, nil
	}}
}

func valueOf(t types.Type, v any) types.Value {
	switch v := v.(type) {
	case types.Value:
		return v
	case string:
		return types.StringValue(v)
	case bool:
		return types.BoolValue(v)
	case int:
		return types.IntValue(int64(v))
	case int64:
		return types.IntValue(v)
	case uint32:
		return types.IntValue(int64(v))
	case []types.Value:
		return types.NestedValue(t, v...)
	}
	if t.Kind == types.KindBool || t.IsNumber() {
		return types.IntValue(0)
	}
	return types.Null
}
