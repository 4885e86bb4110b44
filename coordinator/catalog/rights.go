package catalog

import (
	"context"
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// Rights returns those of the user for whom the snapshot was taken.
func (s *Snapshot) Rights() access.Rights { return s.user }

// acting returns the rights under which a name is being bound: inside a view, its owner's.
func (s *Snapshot) acting(ctx context.Context) access.Rights {
	if view := bind.EnclosingView(ctx); view != nil {
		return s.policy.Rights(view.Owner)
	}
	return s.user
}

// check refuses rights that lack a privilege on a relation that is not built in.
func (s *Snapshot) check(ctx context.Context, privilege access.Privilege, name planner.Name) error {
	if !s.state.May(s.acting(ctx), privilege, objectOf(name)) {
		return access.Denied("for %s %s", s.state.kindOf(s.state.relation(name)), name.Name)
	}
	s.borrowed = s.borrowed || bind.EnclosingView(ctx) != nil && !s.state.May(s.user, privilege, objectOf(name))
	return nil
}

// Borrowed reports whether a view has let the statement read something that its user may not.
func (s *Snapshot) Borrowed() bool { return s.borrowed }

// mayUse reports whether rights include any privilege on a relation.
func (s *State) mayUse(rights access.Rights, name planner.Name) bool {
	return slices.ContainsFunc(access.TablePrivileges, func(privilege access.Privilege) bool { return s.May(rights, privilege, objectOf(name)) })
}

// MayUseSchema reports whether rights include USAGE on a schema.
func (s *State) MayUseSchema(rights access.Rights, schema string) bool {
	return s.checkSchema(rights, access.Usage, schema) == nil
}

// MayDeleteWhere reports whether rights may delete a table's rows by their values. As for
// DELETE with a condition, that takes SELECT too: the count of rows tells what was there.
func (s *State) MayDeleteWhere(rights access.Rights, table *Table) bool {
	object := objectOf(table.QualifiedName())
	return s.May(rights, access.Delete, object) && s.May(rights, access.Select, object)
}

// CheckFiles refuses rights that lack role, which is access.ReadFiles or access.WriteFiles.
func CheckFiles(rights access.Rights, role string) error {
	if !rights.Has(role) {
		return access.Denied("to reach files by their path").WithHint("It takes membership in the role %s.", role)
	}
	return nil
}
