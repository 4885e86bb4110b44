package catalog

import (
	"context"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// The OIDs of pg_catalog and public are PostgreSQL's.
var schemaOIDs = map[string]int64{bind.CatalogSchema: 11, bind.DefaultSchema: 2200, InformationSchema: 13000, SystemSchema: 13001}

const (
	databaseOID = 13002
	// firstRelationOID leaves the numbers below it to roles and functions.
	firstRelationOID = 1 << 24
	utf8Encoding     = 6
)

// pgState is what a Snapshot has worked out for pg_catalog.
type pgState struct {
	tables  map[string]Computed
	classes []class
}

// A class is a relation with its OID.
type class struct {
	planner.Name
	oid int64
	// kind is "r" for a table and "v" for a view.
	kind, owner string
	// visible says that its bare name finds it.
	visible bool
}

// classes lists the relations that the user may see. An OID is a hash of the name, so
// it needs no storage, and holds across statements and restarts.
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
	for _, schema := range schemas {
		for _, name := range s.Names(ctx, schema) {
			c := class{Name: planner.Name{Schema: schema, Name: name}, kind: "v", owner: access.Admin, visible: firstIn[name] == schema}
			switch schema {
			case bind.CatalogSchema:
				c.oid = builtIn[name].oid
			case bind.DefaultSchema:
				if c.owner = s.Owner(name); s.view(c.Name) == nil {
					c.kind = "r"
				}
			}
			for hash := crc32.ChecksumIEEE([]byte(c.String())); c.oid == 0 || taken[c.oid]; hash++ {
				c.oid = firstRelationOID + int64(hash%(1<<31-firstRelationOID))
			}
			taken[c.oid], s.pg.classes = true, append(s.pg.classes, c)
		}
	}
	return s.pg.classes, nil
}

// effectivePath returns the schemas of the search path that exist.
func (s *Snapshot) effectivePath(implicit bool) []string {
	path := slices.DeleteFunc(slices.Clone(s.path), func(schema string) bool { return !slices.Contains(schemas, schema) })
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

func (s *Snapshot) pgNamespace(context.Context) (records []record, err error) {
	for _, schema := range schemas {
		records = append(records, record{"oid": schemaOIDs[schema], "nspname": schema, "nspowner": s.roleOID(access.Admin)})
	}
	return records, nil
}

func (s *Snapshot) pgDatabase(context.Context) ([]record, error) {
	return []record{{
		"oid": databaseOID, "datname": bind.DatabaseName, "datdba": s.roleOID(access.Admin), "encoding": utf8Encoding,
		"datlocprovider": "c", "datallowconn": true, "datconnlimit": -1, "datcollate": "C", "datctype": "C",
	}}, nil
}

// pgClass opens no file, so it leaves the numbers of rows and columns unknown.
func (s *Snapshot) pgClass(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		return []record{{
			"oid": c.oid, "relname": c.Name.Name, "relnamespace": schemaOIDs[c.Schema], "relowner": s.roleOID(c.owner), "relkind": c.kind,
			"reltuples": types.FloatValue(-1), "relnatts": types.Null, "relpersistence": "p", "relispopulated": true, "relreplident": "d",
		}}
	})
}

func (s *Snapshot) pgAttribute(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) (records []record) {
		for i, field := range s.columnsOf(ctx, c.Name) {
			oid, size, modifier := DescribeType(field.Type)
			dimensions := 0
			for t := field.Type; t.Kind == types.KindList; t = t.Elem() {
				dimensions++
			}
			records = append(records, record{
				"attrelid": c.oid, "attname": field.Name, "atttypid": oid, "attlen": int(size), "attnum": i + 1, "atttypmod": int(modifier),
				"attndims": dimensions, "attstorage": "p", "attcompression": "", "attidentity": "", "attgenerated": "", "attislocal": true,
				"attstattarget": types.Null,
			})
		}
		return records
	})
}

func (s *Snapshot) pgTables(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		if c.kind != "r" {
			return nil
		}
		return []record{{"schemaname": c.Schema, "tablename": c.Name.Name, "tableowner": c.owner}}
	})
}

func (s *Snapshot) pgViews(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		if c.kind != "v" {
			return nil
		}
		return []record{{"schemaname": c.Schema, "viewname": c.Name.Name, "viewowner": c.owner, "definition": s.definitionOf(ctx, c)}}
	})
}

// definitionOf returns as much of a view's text as information_schema shows.
func (s *Snapshot) definitionOf(ctx context.Context, c class) types.Value {
	if rows := s.viewRows(ctx, c.Name); rows != nil {
		return rows[0][0]
	}
	return types.Null
}

func (s *Snapshot) pgSettings(ctx context.Context) (records []record, err error) {
	rows, err := s.system["settings"].Rows(ctx)
	for _, row := range rows {
		records = append(records, record{"name": row[0], "setting": row[1], "short_desc": row[2], "context": "user", "vartype": "string"})
	}
	return records, err
}

func (s *Snapshot) lookupPath(context.Context) ([]record, error) {
	return []record{
		{"implicit": false, "schemas": TextRow(s.effectivePath(false)...)},
		{"implicit": true, "schemas": TextRow(s.effectivePath(true)...)},
	}, nil
}

func (s *Snapshot) lookupClasses(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		return []record{{"oid": c.oid, "schema": c.Schema, "name": c.Name.Name, "visible": c.visible, "definition": s.definitionOf(ctx, c)}}
	})
}

// lookupClassNames has each way in which quotes may be put on a relation's name.
func (s *Snapshot) lookupClassNames(ctx context.Context) ([]record, error) {
	plain := regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	return s.eachClass(ctx, func(c class) (records []record) {
		names, prefixes := []string{bind.QuoteName(c.Name.Name)}, []string{c.Schema + ".", bind.QuoteName(c.Schema) + "."}
		if plain.MatchString(c.Name.Name) {
			names = append(names, c.Name.Name)
		}
		if c.visible {
			prefixes = append(prefixes, "")
		}
		for _, prefix := range prefixes {
			for _, name := range names {
				records = append(records, record{"name": prefix + name, "oid": c.oid})
			}
		}
		return records
	})
}

// lookupSizes has the bytes of each table's files, and leaves out one that cannot be read.
func (s *Snapshot) lookupSizes(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		var bytes int64
		if c.kind == "r" {
			relation, err := s.Relation(ctx, c.Name)
			if err != nil || relation == nil {
				return nil
			}
			for _, file := range relation.Table.Files {
				bytes += file.Size
			}
		}
		return []record{{"oid": c.oid, "bytes": bytes}}
	})
}

func isLookup(name string) bool { return strings.HasPrefix(name, lookupPrefix) }
