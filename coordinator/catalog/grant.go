package catalog

import (
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// defineAccess carries out a statement about roles, privileges or owners.
func (e *Editor) defineAccess(command planner.Command) error {
	switch command := command.(type) {
	case *planner.DefineRole:
		return e.editPolicy().DefineRole(e.Rights, command)
	case *planner.DropRole:
		return e.dropRole(command)
	case *planner.ReassignOwned:
		return e.reassignOwned(command)
	case *planner.DropOwned:
		return e.dropOwned(command)
	case *planner.GrantRole:
		return e.editPolicy().GrantRole(e.Rights, command)
	case *planner.Grant:
		return e.grant(command)
	case *planner.SetOwner:
		return e.setOwner(command)
	case *planner.SetSchemaOwner:
		if err := e.checkSchemaOwner(command.Name); err != nil {
			return err
		}
		return e.give(SchemaRef(command.Name), command.Owner)
	}
	return sqlerr.Unsupported("this change to the catalog")
}

// editPolicy returns the draft's own copy of the roles.
func (d *Draft) editPolicy() *access.Policy {
	policy := d.Policy().Clone()
	policyEntry.Put(d, "", policy)
	return policy
}

func (e *Editor) grant(command *planner.Grant) error {
	objects, err := e.grantObjects(command)
	if err != nil {
		return err
	}
	named, err := e.Policy().GrantsOf(command)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if command.Revoke {
			e.setGrants(object, e.grantsOn(object).Without(named...))
		} else {
			e.setGrants(object, e.grantsOn(object).With(named...))
		}
	}
	return nil
}

// grantObjects returns what a command is about, all of which the user must own. The
// grants on a table outlast its files, which are often replaced, and can still be revoked.
func (e *Editor) grantObjects(command *planner.Grant) (objects []access.Object, err error) {
	if command.Database {
		if !e.Rights.Has(access.Admin) {
			return nil, access.NotOwner("database", bind.DatabaseName)
		}
		return []access.Object{{}}, nil
	}
	var names []planner.Name
	for _, schema := range slices.Compact(slices.Sorted(slices.Values(command.Schemas))) {
		if err := e.checkSchemaOwner(schema); err != nil {
			return nil, err
		}
		if command.AllTables {
			names = append(names, e.allRelations(schema, command.Revoke)...)
		} else {
			objects = append(objects, access.Object{Schema: schema})
		}
	}
	for _, written := range command.Relations {
		name, err := e.find(written, "relation", func(name planner.Name) bool {
			return e.Exists(name) || command.Revoke && len(e.grantsOn(objectOf(name))) > 0
		})
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	for _, name := range names {
		if err := e.CheckOwner(name); err != nil {
			return nil, err
		}
		objects = append(objects, objectOf(name))
	}
	return objects, nil
}

// allRelations may repeat one. withGone includes the tables that have grants and no files.
func (e *Editor) allRelations(schema string, withGone bool) (names []planner.Name) {
	for key := range relations.Within(e.State, schema+separator) {
		names = append(names, nameOfKey(key))
	}
	if schema != bind.DefaultSchema {
		return names
	}
	for name := range e.found {
		names = append(names, planner.Name{Schema: schema, Name: name})
	}
	for key := range grants.Within(e.State, schema+separator) {
		if name := nameOfKey(key); withGone && name.Name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (e *Editor) setOwner(command *planner.SetOwner) error {
	if err := e.Policy().CheckRoles(command.Owner); err != nil {
		return err
	}
	name, ok, err := e.alterable(command.AlterTarget)
	if !ok {
		return err
	}
	return e.give(e.refOf(name), command.Owner)
}

// give changes the owner of a thing, and of those of its parts that have one.
func (e *Editor) give(ref Ref, owner string) error {
	if err := e.checkMember(owner); err != nil {
		return err
	}
	given := refSet{}
	given.add(ref)
	for i := 0; i < len(given.refs); i++ {
		whole := given.refs[i]
		ties := e.Ties(whole)
		ties.Owner = owner
		if err := e.Tie(whole, ties); err != nil {
			return err
		}
		for _, by := range e.tiedTo(whole) {
			isPart := slices.ContainsFunc(e.needsOn(by, whole), func(need Dependency) bool { return need.Bond == PartOf })
			if part, _ := e.get(by); isPart && part.ties.Owner != "" {
				given.add(by)
			}
		}
	}
	return nil
}
