package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/storage"
	"github.com/querndb/quern/storage/files"
)

// A Change is a CREATE, ALTER, DROP, GRANT or REVOKE that was valid when it was checked.
type Change struct {
	// Tag is the statement's command tag.
	Tag string

	catalog *Catalog
	user    access.User
	edit    func(*draft) error
}

// Check returns the change that command asks for, under a session's user and search path.
func (c *Catalog) Check(ctx context.Context, user access.User, command planner.Command, path []string) (*Change, error) {
	change := &Change{catalog: c, user: user}
	switch command := command.(type) {
	case *planner.CreateView:
		change.Tag, change.edit = "CREATE VIEW", func(d *draft) error { return d.createView(command, path) }
	case *planner.CreateTable:
		table, err := c.defineTable(ctx, user, command)
		if err != nil {
			return nil, err
		}
		change.Tag, change.edit = "CREATE TABLE", func(d *draft) error { return d.createTable(command, table, path) }
	case *planner.Drop:
		change.Tag, change.edit = "DROP "+strings.ToUpper(kind(command.View)), func(d *draft) error { return d.drop(command, path) }
	default:
		if change.Tag, change.edit = accessChange(command, path); change.edit == nil {
			return nil, sqlerr.Unsupported("this change to the catalog")
		}
	}
	return change, c.edit(ctx, user, false, change.edit)
}

// Apply checks the change again, and makes it durable and visible.
func (c *Change) Apply(ctx context.Context) error { return c.catalog.edit(ctx, c.user, true, c.edit) }

// defineTable makes sure that the files can be read, from any working directory.
func (c *Catalog) defineTable(ctx context.Context, user access.User, command *planner.CreateTable) (*definition, error) {
	if err := CheckFiles(c.Policy().Rights(user.Name), access.ReadFiles); err != nil {
		return nil, err
	}
	location, err := files.Absolute(command.Location)
	if err != nil {
		return nil, err
	}
	table := &definition{Location: location, Format: command.Format, Options: command.Options}
	_, err = c.store.Table(ctx, table.spec(command.Name.Name))
	return table, err
}

// A draft is the catalog in the middle of a change.
type draft struct {
	defined definitions
	policy  *access.Policy
	found   map[string]storage.Spec
	by      access.Rights
}

func (d *draft) exists(name string) bool {
	_, found := d.found[name]
	return found || d.defined[name] != nil
}

func kind(view bool) string {
	if view {
		return "view"
	}
	return "table"
}

// checkWritable refuses a name outside the default schema.
func checkWritable(name planner.Name, path []string) error {
	switch {
	case name.Schema == bind.DefaultSchema, name.Schema == "" && slices.Contains(path, bind.DefaultSchema):
		return nil
	case name.Schema == "":
		return sqlerr.New(sqlerr.InvalidSchemaName, "no schema on the search_path can hold %q", name.Name)
	case slices.Contains(schemas, name.Schema):
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for schema %s", name.Schema)
	}
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name.Schema)
}

func duplicate(name string) error {
	return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name)
}

func (d *draft) createTable(command *planner.CreateTable, table *definition, path []string) error {
	name := command.Name.Name
	switch err := checkWritable(command.Name, path); {
	case err != nil:
		return err
	case !d.exists(name):
		return d.put(name, *table)
	case !command.IfNotExists:
		return duplicate(name)
	}
	return nil
}

func (d *draft) createView(command *planner.CreateView, path []string) error {
	name := command.Name.Name
	switch err := checkWritable(command.Name, path); {
	case err != nil:
		return err
	case d.exists(name) && !command.Replace:
		return duplicate(name)
	case d.exists(name) && (d.defined[name] == nil || !d.defined[name].isView()):
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a view", name)
	}
	view := definition{SQL: command.View.SQL, Columns: command.View.Columns, Path: path}
	above := append(d.dependents([]string{name}), name)
	for _, read := range command.Reads {
		if read.Schema != "" && read.Schema != bind.DefaultSchema {
			continue
		}
		if slices.Contains(above, read.Name) {
			return sqlerr.New(sqlerr.InvalidRecursion, "view %q would read itself through %q", name, read.Name)
		}
		view.Reads = append(view.Reads, read.Name)
	}
	return d.put(name, view)
}

func (d *draft) drop(command *planner.Drop, path []string) error {
	var names []string
	for _, target := range command.Names {
		err := checkWritable(target, path)
		switch old := d.defined[target.Name]; {
		case command.IfExists && (sqlerr.CodeOf(err) == sqlerr.InvalidSchemaName || err == nil && !d.exists(target.Name)):
		case err != nil:
			return err
		case !d.exists(target.Name):
			return sqlerr.New(sqlerr.UndefinedTable, "%s %q does not exist", kind(command.View), target.Name)
		case command.View != (old != nil && old.isView()):
			return sqlerr.New(sqlerr.WrongObjectType, "%q is not a %s", target.Name, kind(command.View)).
				WithHint("Use DROP %s.", strings.ToUpper(kind(!command.View)))
		case d.checkOwner(target.Name) != nil:
			return d.checkOwner(target.Name)
		case old == nil:
			return sqlerr.Unsupported("dropping a table of the --tables folder").WithHint("Remove its files instead.")
		default:
			names = append(names, target.Name)
		}
	}
	dependents := d.dependents(names)
	if len(dependents) > 0 && !command.Cascade {
		return sqlerr.New(sqlerr.DependentObjectsExist, "cannot drop %s %s because view %s depends on it",
			kind(command.View), strings.Join(names, ", "), dependents[0]).WithHint("Use DROP ... CASCADE to drop the dependent views too.")
	}
	for _, name := range slices.Concat(names, dependents) {
		delete(d.defined, name)
		d.policy.RevokeAll(relationObject(name))
	}
	return nil
}

// dependents returns the other views that read any of names, directly or not.
func (d *draft) dependents(names []string) []string {
	views, reached := slices.Sorted(maps.Keys(d.defined)), slices.Clone(names)
	for i := 0; i < len(reached); i++ {
		for _, view := range views {
			if slices.Contains(d.defined[view].Reads, reached[i]) && !slices.Contains(reached, view) {
				reached = append(reached, view)
			}
		}
	}
	return reached[len(names):]
}
