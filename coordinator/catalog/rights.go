package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
)

// Rights returns those of the user for whom the snapshot was taken.
func (s *Snapshot) Rights() access.Rights { return s.user }

// Owner returns the role that owns a relation of the default schema.
func (s *Snapshot) Owner(name string) string { return s.defined.owner(name) }

// acting returns the rights under which a name is being bound: inside a view, its owner's.
func (s *Snapshot) acting(ctx context.Context) access.Rights {
	if view := bind.EnclosingView(ctx); view != nil {
		return s.policy.Rights(view.Owner)
	}
	return s.user
}

// checkSelect refuses rights that may not read a relation of the default schema. As in
// PostgreSQL, the schema is checked only where the statement itself names it.
func (s *Snapshot) checkSelect(ctx context.Context, name string) error {
	if err := checkSchema(s.user, access.Usage); err != nil && bind.EnclosingView(ctx) == nil {
		return err
	}
	if !s.acting(ctx).May(access.Select, relationObject(name), s.defined.owner(name)) {
		return access.Denied("for %s %s", s.defined.kind(name), name)
	}
	return nil
}

// visible returns those of names that the user may read.
func (s *Snapshot) visible(names []string) []string {
	if checkSchema(s.user, access.Usage) != nil {
		return nil
	}
	return slices.DeleteFunc(names, func(name string) bool { return !s.user.May(access.Select, relationObject(name), s.defined.owner(name)) })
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
		"grants": {TextFields("grantee", "privilege", "schema_name", "table_name"), s.grantRows},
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
	for _, g := range s.policy.Grants {
		if !s.user.Has(g.Grantee) && !s.user.Has(s.defined.owner(g.Name)) {
			continue
		}
		row := TextRow(g.Grantee, string(g.Privilege), g.Schema, g.Name)
		if g.Name == "" {
			row[len(row)-1] = types.Null
		}
		rows = append(rows, row)
	}
	return rows, nil
}
