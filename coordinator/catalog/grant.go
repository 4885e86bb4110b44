package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// accessChange returns the tag and the edit of a statement about roles or privileges.
// The edit is nil for any other.
func accessChange(command planner.Command, path []string) (tag string, edit func(*draft) error) {
	either := func(second bool, a, b string) string {
		if second {
			return b
		}
		return a
	}
	switch command := command.(type) {
	case *planner.DefineRole:
		return either(command.Create, "ALTER ROLE", "CREATE ROLE"), func(d *draft) error { return d.policy.DefineRole(d.by, command) }
	case *planner.DropRole:
		return "DROP ROLE", func(d *draft) error { return d.policy.DropRole(d.by, command, d.ownedBy) }
	case *planner.GrantRole:
		return either(command.Revoke, "GRANT ROLE", "REVOKE ROLE"), func(d *draft) error { return d.policy.GrantRole(d.by, command) }
	case *planner.Grant:
		return either(command.Revoke, "GRANT", "REVOKE"), func(d *draft) error { return d.grant(command, path) }
	case *planner.SetOwner:
		return "ALTER " + strings.ToUpper(kind(command.View)), func(d *draft) error { return d.setOwner(command, path) }
	}
	return "", nil
}

// owner returns the role that owns a relation of the default schema.
func (d definitions) owner(name string) string {
	if d[name] == nil {
		return access.Admin
	}
	return cmp.Or(d[name].Owner, access.Admin)
}

func (d definitions) kind(name string) string { return kind(d[name] != nil && d[name].isView()) }

func relationObject(name string) access.Object {
	return access.Object{Schema: bind.DefaultSchema, Name: name}
}

// checkSchema refuses rights that lack a privilege on the default schema.
func checkSchema(rights access.Rights, privilege access.Privilege) error {
	if !rights.May(privilege, access.Object{Schema: bind.DefaultSchema}, access.Admin) {
		return access.Denied("for schema %s", bind.DefaultSchema).WithHint("It takes the %s privilege.", privilege)
	}
	return nil
}

func (d *draft) checkOwner(name string) error {
	if !d.by.Has(d.defined.owner(name)) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "must be owner of %s %s", d.defined.kind(name), name)
	}
	return nil
}

// put stores a definition. One that replaces another keeps its owner and its grants;
// a new one does not get those of a file that once had its name.
func (d *draft) put(name string, def definition) error {
	if err := checkSchema(d.by, access.Create); err != nil {
		return err
	}
	if d.defined[name] == nil {
		def.Owner = d.by.Name
		d.policy.RevokeAll(relationObject(name))
	} else if err := d.checkOwner(name); err != nil {
		return err
	} else {
		def.Owner = d.defined.owner(name)
	}
	d.defined[name] = &def
	return nil
}

func (d *draft) ownedBy(role string) string {
	for _, name := range slices.Sorted(maps.Keys(d.defined)) {
		if d.defined.owner(name) == role {
			return name
		}
	}
	return ""
}

func (d *draft) grant(command *planner.Grant, path []string) error {
	var objects []access.Object
	for _, schema := range slices.Compact(slices.Sorted(slices.Values(command.Schemas))) {
		if err := checkWritable(planner.Name{Schema: schema}, path); err != nil {
			return err
		}
		if !d.by.Has(access.Admin) {
			return sqlerr.New(sqlerr.InsufficientPrivilege, "must be owner of schema %s", schema)
		}
		if command.AllTables {
			objects = d.allRelations(command.Revoke)
		} else {
			objects = []access.Object{{Schema: schema}}
		}
	}
	for _, name := range command.Relations {
		object := relationObject(name.Name)
		switch err := checkWritable(name, path); {
		case err != nil:
			return err
		case !d.exists(name.Name) && (!command.Revoke || !slices.Contains(d.allRelations(true), object)):
			return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name.String())
		}
		if err := d.checkOwner(name.Name); err != nil {
			return err
		}
		objects = append(objects, object)
	}
	return d.policy.Grant(command, objects)
}

// allRelations may repeat one. The grants on a table outlast its files, which are
// often replaced; withGone includes the tables that have grants and no files.
func (d *draft) allRelations(withGone bool) (objects []access.Object) {
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(d.defined)), maps.Keys(d.found)) {
		objects = append(objects, relationObject(name))
	}
	for _, g := range d.policy.Grants {
		if withGone && g.Name != "" {
			objects = append(objects, g.Object)
		}
	}
	return objects
}

func (d *draft) setOwner(command *planner.SetOwner, path []string) error {
	name := command.Name.Name
	old := d.defined[name]
	switch err := cmp.Or(checkWritable(command.Name, path), d.policy.CheckRoles(command.Owner)); {
	case err != nil:
		return err
	case !d.exists(name) && command.IfExists:
		return nil
	case !d.exists(name):
		return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name)
	case d.checkOwner(name) != nil:
		return d.checkOwner(name)
	case old == nil:
		return sqlerr.Unsupported("changing the owner of a table of the --tables folder")
	case command.View && !old.isView():
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a view", name)
	case !d.by.Has(command.Owner): // or the view would gain rights that its author lacks
		return sqlerr.New(sqlerr.InsufficientPrivilege, "must be a member of role %q", command.Owner)
	}
	given := *old
	given.Owner = command.Owner
	d.defined[name] = &given
	return nil
}
