package catalog

import (
	"iter"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/storage"
)

// The built-in schemas besides bind.CatalogSchema. Users can define nothing in them.
const (
	InformationSchema = "information_schema"
	SystemSchema      = "system"
)

var builtInSchemas = []string{InformationSchema, bind.CatalogSchema, SystemSchema}

func isBuiltIn(schema string) bool { return slices.Contains(builtInSchemas, schema) }

// A schema is one that holds what users define.
type schema struct {
	// ID tells it from an earlier one of its name. It is 0 for the first default schema.
	ID int64 `json:"id"`
}

// A relation is what a name stands for: a native table, a view, or a table over files.
// In the default schema, it hides the files of that name in the tables folder. Its JSON
// is a stored format.
type relation struct {
	Table plan.TableID `json:"table,omitempty"`

	// SQL is a view's query, and Columns rename its first columns.
	SQL     string   `json:"sql,omitempty"`
	Columns []string `json:"columns,omitempty"`
	// Shape is its result as of its creation.
	Shape []Series `json:"shape,omitempty"`
	// Reads say what its names stand for. Any other is looked for in the schemas of Path.
	Reads []read   `json:"reads,omitempty"`
	Path  []string `json:"path,omitempty"`
	// Calls are the functions that it needs.
	Calls []Dependency `json:"calls,omitempty"`
	// Defines is the materialized view of which this one is the query.
	Defines plan.TableID `json:"defines,omitempty"`

	Location string            `json:"location,omitempty"`
	Format   plan.Format       `json:"format,omitempty"`
	Options  map[string]string `json:"options,omitempty"`
}

func (r *relation) isView() bool { return r != nil && r.SQL != "" }

func (r *relation) spec(name planner.Name) storage.Spec {
	return storage.Spec{Name: shortName(name), Format: r.Format, Paths: []string{r.Location}, Options: r.Options}
}

var (
	schemas   = Kind[schema]("schema")
	relations = Kind[*relation]("relation")   // by keyOfName
	grants    = Kind[access.Grants]("grants") // likewise
)

func keyOfName(name planner.Name) string { return name.Schema + separator + name.Name }

func nameOfKey(key string) planner.Name {
	schema, name, _ := strings.Cut(key, separator)
	return planner.Name{Schema: schema, Name: name}
}

// shortName leaves out the default schema.
func shortName(name planner.Name) string {
	if name.Schema == bind.DefaultSchema {
		return name.Name
	}
	return name.String()
}

// SchemaRef names a schema.
func SchemaRef(name string) Ref { return schemas.Ref(name) }

// RelationRef names a view or a table over files. The name must have its schema.
func RelationRef(name planner.Name) Ref { return relations.Ref(keyOfName(name)) }

// HasSchema reports whether a schema exists and can hold tables.
func (s *State) HasSchema(name string) bool {
	_, found := schemas.Get(s, name)
	return found
}

// Schemas yields, in order, the schemas that can hold tables.
func (s *State) Schemas() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range schemas.All(s) {
			if !yield(name) {
				return
			}
		}
	}
}

func noSchema(name string) error {
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name)
}

func duplicate(name string) error {
	return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name)
}

// relation returns nil for a table of the folder, and for no relation.
func (s *State) relation(name planner.Name) *relation {
	r, _ := relations.Get(s, keyOfName(name))
	return r
}

func (s *State) kindOf(r *relation) planner.RelationKind {
	switch {
	case r.isView():
		return planner.ViewKind
	case r != nil && s.Table(r.Table) != nil:
		return s.Table(r.Table).kind()
	}
	return planner.TableKind
}

// refOf returns the entry that has a relation's owner and dependents.
func (s *State) refOf(name planner.Name) Ref {
	if r := s.relation(name); r != nil && r.Table != 0 {
		return TableRef(r.Table)
	}
	return RelationRef(name)
}

// putRelation stores a view or a table over files.
func (d *Draft) putRelation(name planner.Name, r *relation, owner string) error {
	ties := Ties{Owner: owner, Needs: []Dependency{{On: SchemaRef(name.Schema)}}}
	if r.Defines != 0 {
		ties.Needs[0] = Dependency{On: TableRef(r.Defines), Bond: PartOf, ByID: true}
	}
	for _, read := range r.Reads {
		if !isBuiltIn(read.Schema) {
			ties.Needs = append(ties.Needs, read.dependency())
		}
	}
	ties.Needs = append(ties.Needs, r.Calls...)
	relations.Put(d, keyOfName(name), r)
	return d.Tie(RelationRef(name), ties)
}

func objectOf(name planner.Name) access.Object { return access.Object(name) }

// Owner returns the role that owns a relation, a schema or the database.
func (s *State) Owner(object access.Object) string {
	if object.Name == "" {
		return s.Ties(SchemaRef(object.Schema)).Owner
	}
	return s.Ties(s.refOf(planner.Name(object))).Owner
}

// May reports whether rights include a privilege on an object that is not built in.
func (s *State) May(rights access.Rights, privilege access.Privilege, object access.Object) bool {
	return rights.Superuser || rights.May(privilege, s.Owner(object), s.grantsOn(object))
}

func (s *State) grantsOn(object access.Object) access.Grants {
	granted, _ := grants.Get(s, keyOfName(planner.Name(object)))
	return granted
}

// setGrants ties the grants to their grantees, so that DROP ROLE need not search for them.
func (d *Draft) setGrants(object access.Object, granted access.Grants) {
	ref := grants.Ref(keyOfName(planner.Name(object)))
	if len(granted) == 0 {
		d.remove(ref)
		return
	}
	ties := &Ties{}
	for i, g := range granted {
		if g.Grantee != access.Public && (i == 0 || g.Grantee != granted[i-1].Grantee) {
			ties.Needs = append(ties.Needs, Dependency{On: roleRef(g.Grantee)})
		}
	}
	d.set(entry{ref, ties, granted})
}
