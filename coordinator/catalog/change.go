package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/storage/files"
)

// A Change is a planner.Definition that was valid when it was checked.
type Change struct {
	// Table is the native table that it creates. The caller must set its Regions before
	// the commit. It is nil for any other change, and if IF NOT EXISTS has found the name taken.
	Table *Table
	// Locks are the tables that it clears or drops, in order.
	Locks []plan.TableID
	// Edit checks the change again, and makes it.
	Edit Edit

	catalog *Catalog
}

// Check returns the change that command asks for, under a session's user and search path.
func (c *Catalog) Check(ctx context.Context, user access.User, command planner.Command, path []string) (_ *Change, err error) {
	if _, ok := command.(planner.Definition); !ok {
		return nil, sqlerr.Unsupported("this change to the catalog")
	}
	change := &Change{catalog: c}
	edit := func(e *Editor) error { return e.define(command) }
	switch command := command.(type) {
	case *planner.CreateTable:
		edit, err = c.createOverFiles(ctx, user, command)
	case *planner.CreateNative:
		edit = change.createNative(command)
	case *planner.CreateFunction:
		edit, err = c.createFunction(ctx, user, path, command)
	case *planner.Truncate:
		edit = truncate(command)
	}
	if err != nil {
		return nil, err
	}
	if change.Edit, err = c.As(ctx, user, path, edit); err != nil {
		return nil, err
	}
	trial := c.State().draft()
	if err := change.Edit(trial); err != nil {
		return nil, err
	}
	for _, table := range trial.cleared {
		change.Locks = append(change.Locks, table.ID)
	}
	slices.Sort(change.Locks)
	change.Locks = slices.Compact(change.Locks)
	return change, nil
}

// Apply commits the change on its own.
func (c *Change) Apply(ctx context.Context) error {
	_, err := c.catalog.Commit(ctx, c.Edit)
	return err
}

func (e *Editor) define(command planner.Command) error {
	switch command := command.(type) {
	case *planner.CreateSchema:
		return e.createSchema(command)
	case *planner.DropSchema:
		return e.dropSchema(command)
	case *planner.CreateView:
		return e.createView(command)
	case *planner.Drop:
		return e.drop(command)
	case *planner.DropFunction:
		return e.dropFunction(command)
	case *planner.GrantFunction:
		return e.grantFunction(command)
	case *planner.CreateType:
		return e.createType(command)
	case *planner.AlterType:
		return e.alterType(command)
	case *planner.DropType:
		return e.dropType(command)
	case *planner.SetTableType:
		return e.setTableType(command)
	case *planner.CreateTrigger:
		return e.createTrigger(command)
	case *planner.DropTrigger:
		return e.dropTrigger(command)
	case *planner.SwitchTriggers:
		return e.switchTriggers(command)
	case *planner.AlterTable:
		return e.alterTable(command)
	case *planner.Rename:
		return e.renameRelation(command)
	}
	return e.defineAccess(command)
}

// free is Place for a name that must not be taken. It returns false if there is nothing to do.
func (e *Editor) free(name planner.Name, ifNotExists bool) (_ planner.Name, ok bool, err error) {
	if name, err = e.Place(name); err != nil || !e.Exists(name) && !e.isType(name) {
		return name, err == nil, err
	}
	if ifNotExists {
		return name, false, nil
	}
	return name, false, duplicate(name.Name)
}

// createOverFiles makes sure that the files can be read, from any working directory.
func (c *Catalog) createOverFiles(ctx context.Context, user access.User, command *planner.CreateTable) (func(*Editor) error, error) {
	if err := CheckFiles(c.Policy().Rights(user.Name), access.ReadFiles); err != nil {
		return nil, err
	}
	location, err := files.Absolute(command.Location)
	if err != nil {
		return nil, err
	}
	table := &relation{Location: location, Format: command.Format, Options: command.Options}
	if _, err := c.store.Table(ctx, table.spec(command.Name)); err != nil {
		return nil, err
	}
	return func(e *Editor) error {
		name, ok, err := e.free(command.Name, command.IfNotExists)
		if !ok {
			return err
		}
		e.setGrants(objectOf(name), nil) // those of files that once had the name
		return e.putRelation(name, table, e.Rights.Name)
	}, nil
}

// createNative returns an edit whose first run is the trial, which sets c.Table.
func (c *Change) createNative(command *planner.CreateNative) func(*Editor) error {
	var (
		tried bool
		home  schema
	)
	return func(e *Editor) (err error) {
		if !tried {
			tried = true
			placed, ok := *command, false
			if placed.Name, ok, err = e.free(command.Name, command.IfNotExists); ok {
				home, _ = schemas.Get(e.State, placed.Name.Schema)
				c.Table, err = c.catalog.NewTable(&placed)
			}
			return err
		}
		if c.Table == nil {
			return nil
		}
		if _, ok, err := e.free(c.Table.QualifiedName(), command.IfNotExists); !ok {
			return err
		}
		if now, _ := schemas.Get(e.State, c.Table.Schema); now != home { // its regions may be gone
			return sqlerr.New(sqlerr.SerializationFailure, "schema %q was dropped while the statement ran", c.Table.Schema)
		}
		if err := e.CreateTable(c.Table, Ties{Owner: e.Rights.Name}); err != nil || command.Of.Name == "" {
			return err
		}
		return e.createTyped(c.Table, command.Of)
	}
}

// truncate returns an edit that clears the tables that its first run found, which are
// the ones that the caller locks.
func truncate(command *planner.Truncate) func(*Editor) error {
	var found []plan.TableID
	return func(e *Editor) error {
		for _, written := range command.Names[len(found):] {
			name, err := e.Find(written, "relation")
			if err != nil {
				return err
			}
			table, err := e.writable(name, "truncate")
			if err != nil {
				return err
			}
			found = append(found, table.ID)
		}
		for _, id := range found {
			if err := e.Clear(id); err != nil {
				return err
			}
			name := e.Table(id).QualifiedName()
			if !e.May(e.Rights, access.Truncate, objectOf(name)) {
				return access.Denied("for table %s", name.Name)
			}
			if err := e.CheckUnbarred(name); err != nil {
				return err
			}
		}
		return nil
	}
}

func (e *Editor) drop(command *planner.Drop) error {
	var refs []Ref
	for _, written := range command.Names {
		name, err := e.Find(written, command.Kind)
		r := e.relation(name)
		switch kind := e.kindOf(r); {
		case command.IfExists && IsMissing(err):
		case err != nil:
			return err
		case kind != command.Kind:
			return sqlerr.New(sqlerr.WrongObjectType, "%q is not a %s", name.Name, command.Kind).WithHint("Use DROP %s.", strings.ToUpper(string(kind)))
		case e.CheckOwner(name) != nil && e.checkSchemaOwner(name.Schema) != nil:
			return e.CheckOwner(name)
		case r == nil:
			return droppingFolderTable()
		default:
			refs = append(refs, e.refOf(name))
		}
	}
	return e.Drop(command.Cascade, refs...)
}

func droppingFolderTable() error {
	return sqlerr.Unsupported("dropping a table of the --tables folder").WithHint("Remove its files instead.")
}

func (e *Editor) alterTable(command *planner.AlterTable) error {
	name, ok, err := e.alterable(command.AlterTarget)
	if !ok {
		return err
	}
	table, err := e.writable(name, "alter the columns of")
	if err == nil {
		err = e.checkUntyped(table, command.Changes)
	}
	if err != nil {
		return err
	}
	return e.AlterTable(table.ID, command.Changes...)
}

func (e *Editor) renameRelation(command *planner.Rename) error {
	from, ok, err := e.alterable(command.AlterTarget)
	if !ok {
		return err
	}
	to, _, err := e.free(planner.Name{Schema: from.Schema, Name: command.To}, false)
	if err != nil {
		return err
	}
	return e.rename(from, to)
}

func (e *Editor) createSchema(command *planner.CreateSchema) error {
	name, owner := command.Name, cmp.Or(command.Owner, e.Rights.Name)
	switch exists := isBuiltIn(name) || e.HasSchema(name); {
	case !e.May(e.Rights, access.Create, access.Object{}):
		return access.Denied("for database %s", bind.DatabaseName).WithHint("It takes the CREATE privilege.")
	case e.checkMember(owner) != nil:
		return e.checkMember(owner)
	case strings.HasPrefix(name, "pg_"):
		return sqlerr.New(sqlerr.ReservedName, "unacceptable schema name %q", name).WithHint(`The prefix "pg_" is reserved for system schemas.`)
	case exists && command.IfNotExists:
		return nil
	case exists:
		return sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", name)
	}
	schemas.Put(e.Draft, name, schema{ID: e.count(func(n *counters) { n.Schema++ }).Schema})
	return e.Tie(SchemaRef(name), Ties{Owner: owner})
}

func (e *Editor) dropSchema(command *planner.DropSchema) error {
	var refs []Ref
	for _, name := range command.Names {
		switch err := e.checkSchemaOwner(name); {
		case command.IfExists && IsMissing(err):
		case err != nil:
			return err
		case name == bind.DefaultSchema && len(e.found) > 0:
			return droppingFolderTable()
		default:
			refs = append(refs, SchemaRef(name))
		}
	}
	return e.Drop(command.Cascade, refs...)
}
