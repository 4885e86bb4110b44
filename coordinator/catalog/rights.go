package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/types"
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

// mayUse reports whether the user has any privilege on a relation.
func (s *Snapshot) mayUse(object access.Object) bool {
	return slices.ContainsFunc(access.TablePrivileges, func(privilege access.Privilege) bool { return s.state.May(s.user, privilege, object) })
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

// accessTables describe the roles, and the grants that concern the user.
func (s *Snapshot) accessTables() map[string]Computed {
	flag := func(name string) types.Field { return types.Field{Name: name, Type: types.Bool} }
	return map[string]Computed{
		"roles": {slices.Concat(TextFields("name"), []types.Field{
			flag("superuser"), flag("login"), flag("create_role"),
			{Name: "valid_until", Type: types.TimestampTZ}, {Name: "member_of", Type: types.List(types.Text)},
		}), s.roleRows},
		"black_list": s.blackList(),
		"functions":  s.functionsTable(),
		"grants":     {TextFields("grantee", "privilege", "schema_name", "table_name"), s.grantRows},
	}
}

func (s *Snapshot) roleRows(context.Context) (rows [][]types.Value, err error) {
	for _, name := range slices.Sorted(maps.Keys(s.policy.Roles)) {
		role, until := s.policy.Roles[name], types.Null
		if role.ValidUntil != nil {
			until = types.IntValue(*role.ValidUntil)
		}
		groups := types.NestedValue(types.List(types.Text), TextRow(slices.Sorted(maps.Keys(role.MemberOf))...)...)
		rows = append(rows, append(TextRow(name), types.BoolValue(role.Superuser), types.BoolValue(role.Login), types.BoolValue(role.CreateRole), until, groups))
	}
	return rows, nil
}

func (s *Snapshot) grantRows(context.Context) (rows [][]types.Value, err error) {
	for key, granted := range grants.All(s.state) {
		object := objectOf(nameOfKey(key))
		for _, g := range granted {
			if s.user.Has(g.Grantee) || s.user.Has(s.state.Owner(object)) {
				rows = append(rows, append(TextRow(g.Grantee, string(g.Privilege)), TextOrNull(object.Schema), TextOrNull(object.Name)))
			}
		}
	}
	return rows, nil
}
