package catalog

import (
	"cmp"
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// ownedBy returns the things of a role. Its privileges and quotas are tied to it too, but
// are not its own to give or to drop.
func (s *State) ownedBy(role string) []Ref {
	return slices.DeleteFunc(s.tiedTo(roleRef(role)), func(ref Ref) bool {
		return ref.Kind == grants.kind || ref.Kind == callers.kind || ref.Kind == throttleQuotas.kind
	})
}

// revokeAll takes away what has been granted to a role itself.
func (d *Draft) revokeAll(role string) {
	for _, ref := range d.tiedTo(roleRef(role)) {
		switch ref.Kind {
		case callers.kind:
			d.remove(ref)
		case grants.kind:
			object := objectOf(nameOfKey(ref.Name))
			d.setGrants(object, slices.DeleteFunc(slices.Clone(d.grantsOn(object)), func(g access.Grant) bool { return g.Grantee == role }))
		}
	}
}

func (e *Editor) dropRole(command *planner.DropRole) error {
	if err := e.editPolicy().DropRole(e.Rights, command); err != nil {
		return err
	}
	for _, role := range command.Names {
		if owned := e.ownedBy(role); len(owned) > 0 {
			return sqlerr.New(sqlerr.DependentObjectsExist, "cannot drop role %q because it owns %s", role, e.describe(owned[0])).
				WithHint("REASSIGN OWNED gives away all that it owns, and DROP OWNED drops that.")
		}
		e.revokeAll(role)
		if err := throttleQuotas.Delete(e.Draft, role); err != nil {
			return err
		}
	}
	return nil
}

// checkDisposes refuses a user who may not give away or drop all that some roles own.
func (e *Editor) checkDisposes(roles []string) error {
	for _, role := range roles {
		if err := e.checkMember(role); err != nil {
			return err
		}
		if role == access.Admin {
			return sqlerr.New(sqlerr.DependentObjectsExist, "cannot take away all that %s owns, because that includes the database", role)
		}
	}
	return nil
}

func (e *Editor) reassignOwned(command *planner.ReassignOwned) error {
	if err := cmp.Or(e.checkDisposes(command.Roles), e.checkMember(command.To)); err != nil {
		return err
	}
	for _, role := range command.Roles {
		for _, ref := range e.ownedBy(role) {
			if err := e.give(ref, command.To); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Editor) dropOwned(command *planner.DropOwned) error {
	if err := e.checkDisposes(command.Roles); err != nil {
		return err
	}
	var refs []Ref
	for _, role := range command.Roles {
		e.revokeAll(role)
		refs = append(refs, e.ownedBy(role)...)
	}
	if len(e.found) > 0 && slices.Contains(refs, SchemaRef(bind.DefaultSchema)) {
		return droppingFolderTable()
	}
	return e.Drop(command.Cascade, refs...)
}
