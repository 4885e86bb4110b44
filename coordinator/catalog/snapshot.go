package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/storage"
)

// A Snapshot is the catalog as one statement sees it: however often the statement
// names a table, it gets the same files. It lists and returns only what its user may
// use. It implements planner.Catalog and bind.WritableCatalog, for one goroutine.
type Snapshot struct {
	catalog *Catalog
	state   *State
	policy  *access.Policy
	path    []string
	system  map[string]Computed
	user    access.Rights
	found   map[string]storage.Spec // nil until needed
	tables  map[string]*plan.Table
	pg      pgState
	// borrowed is what Borrowed returns.
	borrowed bool
}

// Snapshot looks for bare names in the schemas of path. system is the system schema.
func (c *Catalog) Snapshot(user access.User, path []string, system map[string]Computed) (s *Snapshot, err error) {
	s = &Snapshot{catalog: c, state: c.State(), path: expandPath(path, user), tables: make(map[string]*plan.Table)}
	s.policy = s.state.Policy()
	if s.user, err = s.policy.RightsOf(user); err != nil {
		return nil, err
	}
	s.system = s.ownSystemTables()
	maps.Copy(s.system, system)
	return s, nil
}

// State returns the state of which the snapshot was taken.
func (s *Snapshot) State() *State { return s.state }

// Relation returns the named table or view, or nil if there is none.
func (s *Snapshot) Relation(ctx context.Context, name planner.Name) (*planner.Relation, error) {
	name, fixed, err := s.resolve(ctx, name)
	switch {
	case err != nil || name.Name == "":
		return nil, err
	case isBuiltIn(name.Schema):
		table := s.computed(name.Schema)[name.Name]
		rows, err := table.Rows(ctx)
		return &planner.Relation{Name: name, Fields: table.Fields, Rows: rows}, err
	}
	if err := s.check(ctx, access.Select, name); err != nil {
		return nil, err
	}
	return s.userRelation(ctx, name, fixed)
}

// Target implements bind.WritableCatalog.
func (s *Snapshot) Target(ctx context.Context, name planner.Name, privilege string) (*planner.Relation, error) {
	name, _, err := s.resolve(ctx, name)
	switch {
	case err != nil || name.Name == "":
		return nil, err
	case isBuiltIn(name.Schema):
		return nil, access.Denied("for table %s", name.Name)
	}
	if err := s.check(ctx, access.Privilege(privilege), name); err != nil {
		return nil, err
	}
	if table := s.state.TableNamed(name); table != nil && table.Materialized {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "cannot change materialized view %q", name.Name)
	}
	return s.userRelation(ctx, name, nil)
}

// resolve returns the full name of a relation, or the zero Name if there is none. Inside
// a view, it also returns what that has fixed the name to.
func (s *Snapshot) resolve(ctx context.Context, written planner.Name) (_ planner.Name, fixed *read, err error) {
	view := bind.EnclosingView(ctx)
	if view != nil {
		fixed = s.state.relation(view.Name).find(written)
	}
	if fixed != nil && fixed.Table != 0 {
		if table := s.state.Table(fixed.Table); table != nil {
			return table.QualifiedName(), fixed, nil
		}
		return planner.Name{}, nil, nil
	} else if fixed != nil {
		written = fixed.name()
	}
	var denied error
	for _, schema := range s.places(ctx, written) {
		name := planner.Name{Schema: schema, Name: written.Name}
		if exists, err := s.exists(ctx, name); err != nil {
			return name, nil, err
		} else if !exists {
			continue
		}
		// As in PostgreSQL, the schema is checked only where the statement itself names it.
		if denied = s.state.checkSchema(s.user, access.Usage, schema); denied == nil || view != nil {
			return name, fixed, nil
		}
	}
	return planner.Name{}, nil, denied
}

func (s *Snapshot) exists(ctx context.Context, name planner.Name) (exists bool, err error) {
	switch {
	case isBuiltIn(name.Schema):
		_, exists = s.computed(name.Schema)[name.Name]
	case s.state.relation(name) != nil:
		exists = true
	case name.Schema == bind.DefaultSchema && s.state.HasSchema(name.Schema):
		err = s.discover(ctx)
		_, exists = s.found[name.Name]
	}
	return exists, err
}

// Files returns the table that a call to read_parquet or its like reads.
func (s *Snapshot) Files(ctx context.Context, format plan.Format, paths []string, options map[string]string) (*plan.Table, error) {
	if err := CheckFiles(s.acting(ctx), access.ReadFiles); err != nil {
		return nil, err
	}
	s.borrowed = s.borrowed || !s.user.Has(access.ReadFiles)
	return s.table(ctx, storage.Spec{Format: format, Paths: paths, Options: options})
}

// Loaded returns the table of files that a COPY FROM reads.
func (s *Snapshot) Loaded(ctx context.Context, path string, format plan.Format, options map[string]string, fields []plan.LoadedField) (*plan.Table, error) {
	if err := CheckFiles(s.user, access.ReadFiles); err != nil {
		return nil, err
	}
	return s.catalog.store.Loaded(ctx, path, format, options, fields)
}

// Names lists the relations of a schema, or for "" of the search path, in order.
func (s *Snapshot) Names(ctx context.Context, schema string) (names []string) {
	for _, schema := range s.searched(ctx, schema) {
		names = append(names, slices.DeleteFunc(slices.Collect(maps.Keys(s.computed(schema))), isLookup)...)
		if isBuiltIn(schema) || !s.state.MayUseSchema(s.user, schema) {
			continue
		}
		var own []string
		for key := range relations.Within(s.state, schema+separator) {
			own = append(own, nameOfKey(key).Name)
		}
		if schema == bind.DefaultSchema {
			_ = s.discover(ctx) // the rest can still be listed
			own = slices.AppendSeq(own, maps.Keys(s.found))
		}
		names = append(names, slices.DeleteFunc(own, func(name string) bool { return !s.state.mayUse(s.user, planner.Name{Schema: schema, Name: name}) })...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// schemas lists them all, in order.
func (s *Snapshot) schemas() []string {
	all := slices.AppendSeq(slices.Clone(builtInSchemas), s.state.Schemas())
	slices.Sort(all)
	return all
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
	if view := bind.EnclosingView(ctx); view != nil {
		return view.Path
	}
	return s.path
}

func (s *Snapshot) computed(schema string) map[string]Computed {
	switch schema {
	case InformationSchema:
		return s.informationSchema()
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

// userRelation returns one that exists. fixed may be nil.
func (s *Snapshot) userRelation(ctx context.Context, name planner.Name, fixed *read) (*planner.Relation, error) {
	spec := s.found[name.Name]
	b, _ := s.state.barOn(name)
	if b.Whole {
		return nil, barred(name.Schema, name.Name)
	}
	switch r := s.state.relation(name); {
	case r == nil:
	case r.isView():
		view := &planner.View{Name: name, SQL: r.SQL, Columns: r.Columns, Owner: s.state.Owner(objectOf(name)), Path: r.Path}
		return &planner.Relation{Name: name, View: view}, nil
	case r.Table != 0:
		table := s.state.Table(r.Table).shown()
		if err := table.checkPopulated(); err != nil {
			return nil, err
		}
		native := table.Relation()
		native.Barred = b.barredColumns(table)
		if fixed != nil && fixed.Table != 0 {
			native = fixed.project(table)
		}
		native.Table.Rows = float64(s.state.Usage(r.Table).Rows)
		return native, nil
	default:
		spec = r.spec(name)
	}
	table, err := s.table(ctx, spec)
	if err != nil {
		return nil, err
	}
	return &planner.Relation{Name: name, Table: table}, nil
}

func (s *Snapshot) table(ctx context.Context, spec storage.Spec) (table *plan.Table, err error) {
	key := fmt.Sprintf("%#v", spec)
	if s.tables[key] == nil {
		s.tables[key], err = s.catalog.store.Table(ctx, spec)
	}
	return s.tables[key], err
}
