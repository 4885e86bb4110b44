package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/storage"
)

var schemas = []string{InformationSchema, bind.CatalogSchema, bind.DefaultSchema, SystemSchema}

// Computed is a table whose rows are worked out when a statement names it.
type Computed struct {
	Fields []types.Field
	Rows   func(context.Context) ([][]types.Value, error)
}

// A Snapshot is the catalog as one statement sees it: however often the statement
// names a table, it gets the same files. It lists and returns only what its user may
// read. It implements planner.Catalog, for one goroutine.
type Snapshot struct {
	catalog *Catalog
	path    []string
	system  map[string]Computed
	defined definitions
	policy  *access.Policy
	user    access.Rights
	found   map[string]storage.Spec // nil until needed
	tables  map[string]*plan.Table
	pg      pgState
}

// Snapshot looks for bare names in the schemas of path. system is the system schema.
func (c *Catalog) Snapshot(user access.User, path []string, system map[string]Computed) (s *Snapshot, err error) {
	s = &Snapshot{catalog: c, path: path, tables: make(map[string]*plan.Table)}
	s.defined, s.policy = c.current()
	if s.user, err = s.policy.RightsOf(user); err != nil {
		return nil, err
	}
	s.system = s.accessTables()
	maps.Copy(s.system, system)
	return s, nil
}

// Relation returns the named table or view, or nil if there is none.
func (s *Snapshot) Relation(ctx context.Context, name planner.Name) (*planner.Relation, error) {
	for _, schema := range s.places(ctx, name) {
		if schema == bind.DefaultSchema {
			if relation, err := s.userRelation(ctx, name.Name); relation != nil || err != nil {
				return relation, err
			}
		} else if table, ok := s.computed(schema)[name.Name]; ok {
			rows, err := table.Rows(ctx)
			return &planner.Relation{Fields: table.Fields, Rows: rows}, err
		}
	}
	return nil, nil
}

// Files returns the table that a call to read_parquet or its like reads.
func (s *Snapshot) Files(ctx context.Context, format plan.Format, paths []string, options map[string]string) (*plan.Table, error) {
	if err := CheckFiles(s.acting(ctx), access.ReadFiles); err != nil {
		return nil, err
	}
	return s.table(ctx, storage.Spec{Format: format, Paths: paths, Options: options})
}

// Names lists the relations of a schema, or for "" of the search path, in order.
func (s *Snapshot) Names(ctx context.Context, schema string) (names []string) {
	for _, schema := range s.searched(ctx, schema) {
		names = append(names, slices.DeleteFunc(slices.Collect(maps.Keys(s.computed(schema))), isLookup)...)
		if schema == bind.DefaultSchema {
			_ = s.discover(ctx) // the rest can still be listed
			names = append(names, s.visible(slices.AppendSeq(slices.Collect(maps.Keys(s.defined)), maps.Keys(s.found)))...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// places returns the schemas in which to look for a name. As in PostgreSQL, pg_catalog
// comes before the search path.
func (s *Snapshot) places(ctx context.Context, name planner.Name) []string {
	searched := s.searched(ctx, name.Schema)
	if name.Schema == "" && strings.HasPrefix(name.Name, "pg_") && !slices.Contains(searched, bind.CatalogSchema) {
		return append([]string{bind.CatalogSchema}, searched...)
	}
	return searched
}

func (s *Snapshot) searched(ctx context.Context, schema string) []string {
	if schema != "" {
		return []string{schema}
	}
	// A view's reader must not choose what its owner's rights are applied to.
	if view := bind.EnclosingView(ctx); view != nil && view.Path != nil {
		return view.Path
	}
	return s.path
}

func (s *Snapshot) computed(schema string) map[string]Computed {
	switch schema {
	case InformationSchema:
		return s.withEmptyStandardTables(s.informationSchema())
	case bind.CatalogSchema:
		return s.pgCatalog()
	case SystemSchema:
		return s.system
	}
	return nil
}

func (s *Snapshot) discover(ctx context.Context) (err error) {
	if s.found == nil {
		s.found, err = s.catalog.discover(ctx)
	}
	return err
}

func (s *Snapshot) userRelation(ctx context.Context, name string) (*planner.Relation, error) {
	var spec storage.Spec
	d := s.defined[name]
	if d == nil {
		if err := s.discover(ctx); err != nil {
			return nil, err
		}
		var ok bool
		if spec, ok = s.found[name]; !ok {
			return nil, nil
		}
	}
	switch err := s.checkSelect(ctx, name); {
	case err != nil:
		return nil, err
	case d != nil && d.isView():
		return &planner.Relation{View: &planner.View{SQL: d.SQL, Columns: d.Columns, Owner: s.Owner(name), Path: d.Path}}, nil
	case d != nil:
		spec = d.spec(name)
	}
	table, err := s.table(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &planner.Relation{Table: table}, nil
}

func (s *Snapshot) table(ctx context.Context, spec storage.Spec) (table *plan.Table, err error) {
	key := fmt.Sprintf("%#v", spec)
	if s.tables[key] == nil {
		s.tables[key], err = s.catalog.store.Table(ctx, spec)
	}
	return s.tables[key], err
}

// TextFields returns columns of text.
func TextFields(names ...string) []types.Field {
	fields := make([]types.Field, len(names))
	for i, name := range names {
		fields[i] = types.Field{Name: name, Type: types.Text}
	}
	return fields
}

// TextRow returns a row of text.
func TextRow(values ...string) []types.Value {
	row := make([]types.Value, len(values))
	for i, value := range values {
		row[i] = types.StringValue(value)
	}
	return row
}
