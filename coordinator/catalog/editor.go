package catalog

import (
	"context"
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/storage"
)

// An Editor is a Draft in the hands of a user: it resolves names along a search path,
// and checks rights.
type Editor struct {
	*Draft
	Rights access.Rights

	path  []string
	found map[string]storage.Spec // the tables folder
}

// As returns an Edit that makes change on behalf of a user, under a search path.
func (c *Catalog) As(ctx context.Context, user access.User, path []string, change func(*Editor) error) (Edit, error) {
	found, err := c.discover(ctx)
	if err != nil {
		return nil, err
	}
	return func(d *Draft) error {
		rights, err := d.Policy().RightsOf(user)
		if err != nil {
			return err
		}
		return change(&Editor{Draft: d, Rights: rights, path: expandPath(path, user), found: found})
	}, nil
}

// Inspect lends look an Editor, to resolve a user's names and check rights. What it changes
// is dropped.
func (c *Catalog) Inspect(ctx context.Context, user access.User, path []string, look func(*Editor) error) error {
	edit, err := c.As(ctx, user, path, look)
	if err != nil {
		return err
	}
	return edit(c.State().draft())
}

// expandPath puts the user's name in the place of "$user".
func expandPath(path []string, user access.User) []string {
	if i := slices.Index(path, "$user"); i >= 0 {
		path = slices.Clone(path)
		path[i] = user.Name
	}
	return path
}

// checkSchema refuses rights that lack a privilege on a schema.
func (s *State) checkSchema(rights access.Rights, privilege access.Privilege, schema string) error {
	switch {
	case isBuiltIn(schema) && privilege == access.Usage:
	case isBuiltIn(schema):
		return access.Denied("for schema %s", schema)
	case !s.HasSchema(schema):
		return noSchema(schema)
	case !s.May(rights, privilege, access.Object{Schema: schema}):
		return access.Denied("for schema %s", schema).WithHint("It takes the %s privilege.", privilege)
	}
	return nil
}

// Exists reports whether a name with its schema is that of a relation.
func (e *Editor) Exists(name planner.Name) bool {
	_, inFolder := e.found[name.Name]
	return inFolder && name.Schema == bind.DefaultSchema && e.HasSchema(name.Schema) || e.relation(name) != nil
}

// Place returns name with the schema in which the user may create it. It may be taken.
func (e *Editor) Place(name planner.Name) (planner.Name, error) {
	if name.Schema == "" {
		candidates := slices.DeleteFunc(slices.Clone(e.path), func(schema string) bool { return !e.HasSchema(schema) })
		if len(candidates) == 0 {
			return name, sqlerr.New(sqlerr.InvalidSchemaName, "no schema on the search_path can hold %q", name.Name)
		}
		usable := slices.IndexFunc(candidates, func(schema string) bool { return e.MayUseSchema(e.Rights, schema) })
		name.Schema = candidates[max(usable, 0)]
	}
	return name, e.checkSchema(e.Rights, access.Create, name.Schema)
}

// Find returns name with the schema that holds it. If there is no such relation or
// schema, IsMissing is true of the error. kind is what to call it there.
func (e *Editor) Find(name planner.Name, kind planner.RelationKind) (planner.Name, error) {
	return e.find(name, kind, e.Exists)
}

func (e *Editor) find(name planner.Name, kind planner.RelationKind, exists func(planner.Name) bool) (planner.Name, error) {
	var err error = sqlerr.New(sqlerr.UndefinedTable, "%s %q does not exist", kind, name.String())
	if name.Schema != "" {
		if isBuiltIn(name.Schema) {
			return name, access.Denied("for schema %s", name.Schema)
		}
		if denied := e.checkSchema(e.Rights, access.Usage, name.Schema); denied != nil || exists(name) {
			return name, denied
		}
		return name, err
	}
	for _, schema := range e.path {
		if found := (planner.Name{Schema: schema, Name: name.Name}); exists(found) {
			if err = e.checkSchema(e.Rights, access.Usage, schema); err == nil {
				return found, nil
			}
		}
	}
	return name, err
}

// FindNative returns the native table that text, an argument of a procedure, names as SQL would.
func (e *Editor) FindNative(text string) (*Table, error) {
	name, err := planner.ParseName(text)
	if err != nil {
		return nil, err
	}
	return e.FindNativeNamed(name)
}

// FindNativeNamed is FindNative for a name that has been parsed.
func (e *Editor) FindNativeNamed(name planner.Name) (*Table, error) {
	name, err := e.Find(name, "relation")
	if err != nil {
		return nil, err
	}
	if table := e.TableNamed(name); table != nil {
		return table, nil
	}
	return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a native table", name.Name)
}

// IsMissing reports whether err is one that IF EXISTS passes over.
func IsMissing(err error) bool {
	code := sqlerr.CodeOf(err)
	return code == sqlerr.UndefinedTable || code == sqlerr.InvalidSchemaName
}

// CheckOwner refuses a user who does not own a relation.
func (e *Editor) CheckOwner(name planner.Name) error {
	if !e.Rights.Has(e.Owner(objectOf(name))) {
		return access.NotOwner(string(e.kindOf(e.relation(name))), name.Name)
	}
	return nil
}

func (e *Editor) checkSchemaOwner(schema string) error {
	switch {
	case isBuiltIn(schema):
		return access.Denied("for schema %s", schema)
	case !e.HasSchema(schema):
		return noSchema(schema)
	case !e.Rights.Has(e.Owner(access.Object{Schema: schema})):
		return access.NotOwner("schema", schema)
	}
	return nil
}

// checkMember refuses to give a thing to a role that the user is not in: a view would
// gain rights that its author lacks.
func (e *Editor) checkMember(role string) error {
	if err := e.Policy().CheckRoles(role); err != nil || e.Rights.Has(role) {
		return err
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "must be a member of role %q", role)
}

// alterable finds the relation of an ALTER, which the user must own. As in PostgreSQL,
// ALTER TABLE serves for every kind. It returns false if there is nothing to do.
func (e *Editor) alterable(target planner.AlterTarget) (name planner.Name, ok bool, err error) {
	switch name, err = e.Find(target.Name, "relation"); {
	case target.IfExists && IsMissing(err):
		return name, false, nil
	case err != nil:
	case e.CheckOwner(name) != nil:
		err = e.CheckOwner(name)
	case e.relation(name) == nil:
		err = sqlerr.Unsupported("altering a table of the --tables folder")
	case target.Kind != planner.TableKind && target.Kind != e.kindOf(e.relation(name)):
		err = sqlerr.New(sqlerr.WrongObjectType, "%q is not a %s", name.Name, target.Kind)
	default:
		err = e.CheckUnbarred(name)
	}
	return name, err == nil, err
}

// writable returns the native table that users may change under a name.
func (s *State) writable(name planner.Name, action string) (*Table, error) {
	switch table, r := s.TableNamed(name), s.relation(name); {
	case table != nil && !table.Materialized:
		return table, nil
	case table != nil || r.isView():
		return nil, sqlerr.New(sqlerr.WrongObjectType, "cannot %s %s %q", action, s.kindOf(r), name.Name)
	}
	return nil, sqlerr.New(sqlerr.WrongObjectType, "cannot %s %q, which is a table over files", action, name.Name).
		WithHint("Make a native table of it with CREATE TABLE AS.")
}
