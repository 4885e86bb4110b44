package catalog

import (
	"context"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// The OIDs of pg_catalog and public are PostgreSQL's.
var schemaOIDs = map[string]int64{bind.CatalogSchema: 11, bind.DefaultSchema: 2200, InformationSchema: 13000, SystemSchema: 13001}

const (
	databaseOID = 13002
	// The numbers below firstSchemaOID are left to roles.
	firstSchemaOID = 1 << 22
	// Native tables are numbered from firstTableOID, and other relations below it.
	firstRelationOID = 1 << 24
	firstTableOID    = 1 << 30
	utf8Encoding     = 6
)

// pgState is what a Snapshot has worked out for pg_catalog and information_schema.
type pgState struct {
	tables, standard map[string]Computed
	classes          []class
	rights           []access.Rights
}

// A class is a relation with its OID.
type class struct {
	planner.Name
	oid int64
	// kind is "r" for a table, "v" for a view, "m" for a materialized view and "c" for a type.
	kind, owner string
	// visible says that its bare name finds it.
	visible bool
	// table is nil unless it is native.
	table *Table
}

func (c class) isPopulated() bool { return c.table == nil || !c.table.Unpopulated }

var relationLetters = map[planner.RelationKind]string{planner.TableKind: "r", planner.ViewKind: "v", planner.MaterializedViewKind: "m"}

func (s *Snapshot) schemaOID(name string) int64 {
	if found, _ := schemas.Get(s.state, name); found.ID != 0 && name != bind.DefaultSchema {
		return firstSchemaOID + found.ID
	}
	return schemaOIDs[name]
}

// classes lists the relations that the user may see. A native table's OID comes from its
// id. Any other is a hash of the name, so it too holds across statements and restarts.
func (s *Snapshot) classes(ctx context.Context) ([]class, error) {
	if err := s.discover(ctx); err != nil || s.pg.classes != nil {
		return s.pg.classes, err
	}
	builtIn, taken, firstIn := pgTables(), map[int64]bool{}, map[string]string{}
	for _, schema := range slices.Backward(s.effectivePath(true)) {
		for _, name := range s.Names(ctx, schema) {
			firstIn[name] = schema
		}
	}
	for _, schema := range s.schemas() {
		for _, name := range s.Names(ctx, schema) {
			c := class{Name: planner.Name{Schema: schema, Name: name}, kind: "v", owner: access.Admin, visible: firstIn[name] == schema}
			if schema == bind.CatalogSchema {
				c.oid = builtIn[name].oid
			} else if !isBuiltIn(schema) {
				c.owner, c.kind = s.state.Owner(objectOf(c.Name)), relationLetters[s.state.kindOf(s.state.relation(c.Name))]
			}
			if c.table = s.state.TableNamed(c.Name).shown(); c.table != nil {
				c.oid = firstTableOID + int64(c.table.ID)%firstTableOID
			}
			for hash := crc32.ChecksumIEEE([]byte(c.String())); c.oid == 0 || taken[c.oid]; hash++ {
				c.oid = firstRelationOID + int64(hash%(firstTableOID-firstRelationOID))
			}
			taken[c.oid], s.pg.classes = true, append(s.pg.classes, c)
		}
	}
	return s.pg.classes, nil
}

// effectivePath returns the schemas of the search path that exist, and that the user may use.
func (s *Snapshot) effectivePath(implicit bool) []string {
	path := slices.DeleteFunc(slices.Clone(s.path), func(schema string) bool { return !s.state.MayUseSchema(s.user, schema) })
	if implicit && !slices.Contains(path, bind.CatalogSchema) {
		path = slices.Insert(path, 0, bind.CatalogSchema)
	}
	return path
}

// eachClass gathers the records that describe gives for every relation.
func (s *Snapshot) eachClass(ctx context.Context, describe func(class) []record) (records []record, err error) {
	classes, err := s.classes(ctx)
	for i := 0; err == nil && i < len(classes); i++ {
		records, err = append(records, describe(classes[i])...), ctx.Err()
	}
	return records, err
}

// typeClasses lists the composite types that the user may see, each with a table of its attributes.
func (s *Snapshot) typeClasses() (classes []class) {
	for key, t := range rowTypes.All(s.state) {
		if name := nameOfKey(key); s.state.MayUseSchema(s.user, name.Schema) {
			first, _ := s.state.findType(s.user, s.path, planner.Name{Name: name.Name})
			classes = append(classes, class{
				Name: name, oid: int64(t.oid()), kind: "c", owner: s.state.Ties(typeRef(name)).Owner, visible: first == name, table: &Table{Columns: t.Attributes},
			})
		}
	}
	return classes
}

// eachClassAndType is eachClass for the tables in which, as in PostgreSQL, a composite type is a relation.
func (s *Snapshot) eachClassAndType(ctx context.Context, describe func(class) []record) ([]record, error) {
	records, err := s.eachClass(ctx, describe)
	for _, c := range s.typeClasses() {
		records = append(records, describe(c)...)
	}
	return records, err
}

func (s *Snapshot) pgNamespace(context.Context) (records []record, err error) {
	for _, schema := range s.schemas() {
		object := access.Object{Schema: schema}
		records = append(records, record{
			"oid": s.schemaOID(schema), "nspname": schema, "nspowner": s.roleOID(s.state.Owner(object)), "nspacl": s.acl(object, access.Usage, access.Create),
		})
	}
	return records, nil
}

func (s *Snapshot) pgDatabase(context.Context) ([]record, error) {
	return []record{{
		"oid": databaseOID, "datname": bind.DatabaseName, "datdba": s.roleOID(access.Admin), "encoding": utf8Encoding,
		"datlocprovider": "c", "datallowconn": true, "datconnlimit": -1, "datcollate": "C", "datctype": "C",
	}}, nil
}

// pgClass opens no file, so it knows the numbers of rows and columns of native tables alone.
func (s *Snapshot) pgClass(ctx context.Context) ([]record, error) {
	return s.eachClassAndType(ctx, func(c class) []record {
		r := record{
			"oid": c.oid, "relname": c.Name.Name, "relnamespace": s.schemaOID(c.Schema), "relowner": s.roleOID(c.owner), "relkind": c.kind,
			"reltuples": types.FloatValue(-1), "relnatts": types.Null, "relpersistence": "p", "relispopulated": c.isPopulated(), "relreplident": "d",
			"relacl": s.acl(objectOf(c.Name), access.TablePrivileges...), "relhastriggers": s.hasTriggers(c),
		}
		if c.table != nil {
			r["reltuples"], r["relnatts"] = types.FloatValue(float64(float32(s.state.Usage(c.table.ID).Rows))), len(c.table.Columns)
			if of, typed := s.state.typeOf(c.table.ID); typed {
				t, _ := s.state.rowType(of)
				r["reloftype"] = int64(t.oid())
			} else if c.kind == "c" {
				r["reltype"], r["reltuples"], r["relacl"] = c.oid, types.FloatValue(-1), types.Null
			}
			if options := c.table.options(); options != nil {
				r["reloptions"] = TextRow(options...)
			}
		}
		return []record{r}
	})
}

// options are as WITH would give them, each name=value.
func (t *Table) options() (options []string) {
	list := func(ids ...plan.FieldID) string {
		names := make([]string, len(ids))
		for i, id := range ids {
			names[i] = t.Columns[t.position(id)].Name
		}
		return planner.FormatNames(names...)
	}
	if len(t.SortKey) > 0 {
		options = append(options, "sort_key="+list(t.SortKey...))
	}
	if t.TimeColumn != 0 {
		options = append(options, "time_column="+list(t.TimeColumn))
	}
	if t.PageRows != 0 {
		options = append(options, "page_rows="+strconv.Itoa(t.PageRows))
	}
	return options
}

func (s *Snapshot) pgAttribute(ctx context.Context) ([]record, error) {
	return s.eachClassAndType(ctx, func(c class) (records []record) {
		for i, column := range s.columnsOf(ctx, c) {
			oid, size, modifier := describeColumn(column)
			dimensions := 0
			for t := column.Type; t.Kind == types.KindList; t = t.Elem() {
				dimensions++
			}
			records = append(records, record{
				"attrelid": c.oid, "attname": column.Name, "atttypid": oid, "attlen": int(size), "attnum": i + 1, "atttypmod": int(modifier),
				"attndims": dimensions, "attstorage": "p", "attcompression": "", "attidentity": "", "attgenerated": "", "attislocal": true,
				"attstattarget": types.Null, "attnotnull": column.NotNull, "atthasdef": column.Default != "",
			})
		}
		return records
	})
}

// pgAttrdef has SQL where PostgreSQL has a tree, so pg_get_expr has nothing to do.
func (s *Snapshot) pgAttrdef(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) (records []record) {
		for i := 0; c.table != nil && i < len(c.table.Columns); i++ {
			if column := c.table.Columns[i]; column.Default != "" {
				records = append(records, record{"oid": c.oid*(maxFieldID+1) + int64(column.ID), "adrelid": c.oid, "adnum": i + 1, "adbin": column.Default})
			}
		}
		return records
	})
}

func (s *Snapshot) pgMatviews(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		if c.kind != "m" {
			return nil
		}
		return []record{{"schemaname": c.Schema, "matviewname": c.Name.Name, "matviewowner": c.owner, "ispopulated": c.isPopulated(), "definition": s.definitionOf(c)}}
	})
}

func (s *Snapshot) pgTables(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		if c.kind != "r" {
			return nil
		}
		return []record{{"schemaname": c.Schema, "tablename": c.Name.Name, "tableowner": c.owner, "hastriggers": s.hasTriggers(c)}}
	})
}

func (s *Snapshot) pgViews(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		if c.kind != "v" {
			return nil
		}
		return []record{{"schemaname": c.Schema, "viewname": c.Name.Name, "viewowner": c.owner, "definition": s.definitionOf(c)}}
	})
}

// definitionOf returns a view's text, which only its owner may see.
func (s *Snapshot) definitionOf(c class) types.Value {
	switch r := s.state.relation(c.Name); {
	case !s.user.Has(c.owner):
	case r.isView():
		return types.StringValue(r.SQL)
	case c.kind == "m":
		return types.StringValue(c.table.Query)
	}
	return types.Null
}

// pgSettings has no rows in a snapshot that is no session's.
func (s *Snapshot) pgSettings(ctx context.Context) (records []record, err error) {
	settings, found := s.system["settings"]
	if !found {
		return nil, nil
	}
	rows, err := settings.Rows(ctx)
	for _, row := range rows {
		records = append(records, record{"name": row[0], "setting": row[1], "short_desc": row[2], "context": "user", "vartype": "string"})
	}
	return records, err
}
