package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
)

// hiddenPassword is what PostgreSQL shows for every role.
const hiddenPassword = "********"

func (s *Snapshot) roleOID(name string) uint32 { return s.policy.Roles[name].ID }

func (s *Snapshot) roleNames() []string { return slices.Sorted(maps.Keys(s.policy.Roles)) }

func validUntil(role access.Role) types.Value {
	if role.ValidUntil == nil {
		return types.Null
	}
	return types.IntValue(*role.ValidUntil)
}

func (s *Snapshot) pgRoles(context.Context) (records []record, err error) {
	for _, name := range s.roleNames() {
		role := s.policy.Roles[name]
		records = append(records, record{
			"oid": role.ID, "rolname": name, "rolsuper": role.Superuser, "rolinherit": true, "rolcreaterole": role.CreateRole,
			"rolcanlogin": role.Login, "rolconnlimit": -1, "rolpassword": hiddenPassword, "rolvaliduntil": validUntil(role),
		})
	}
	return records, nil
}

func (s *Snapshot) pgUser(context.Context) (records []record, err error) {
	for _, name := range s.roleNames() {
		if role := s.policy.Roles[name]; role.Login {
			records = append(records, record{"usename": name, "usesysid": role.ID, "usesuper": role.Superuser, "passwd": hiddenPassword, "valuntil": validUntil(role)})
		}
	}
	return records, nil
}

func (s *Snapshot) pgAuthMembers(context.Context) (records []record, err error) {
	for _, name := range s.roleNames() {
		groups := s.policy.Roles[name].MemberOf
		for _, group := range slices.Sorted(maps.Keys(groups)) {
			records = append(records, record{
				"roleid": s.roleOID(group), "member": s.roleOID(name), "grantor": s.roleOID(access.Admin), "admin_option": groups[group], "inherit_option": true,
			})
		}
	}
	return records, nil
}

// rolesThat returns the OIDs of the roles whose rights pass a test.
func (s *Snapshot) rolesThat(pass func(access.Rights) bool) []types.Value {
	oids := []types.Value{}
	for _, name := range s.roleNames() {
		if pass(s.policy.Rights(name)) {
			oids = append(oids, types.IntValue(int64(s.roleOID(name))))
		}
	}
	return oids
}

func (s *Snapshot) lookupReaders(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		return []record{{"oid": c.oid, "roles": s.rolesThat(func(r access.Rights) bool {
			return c.Schema != bind.DefaultSchema || r.May(access.Select, relationObject(c.Name.Name), c.owner)
		})}}
	})
}

func (s *Snapshot) lookupMembers(context.Context) (records []record, err error) {
	for _, name := range s.roleNames() {
		records = append(records, record{"oid": s.roleOID(name), "roles": s.rolesThat(func(r access.Rights) bool { return r.Has(name) })})
	}
	return records, nil
}

func (s *Snapshot) lookupSchemas(context.Context) (records []record, err error) {
	for _, schema := range schemas {
		builtIn := schema != bind.DefaultSchema
		records = append(records, record{
			"oid":      schemaOIDs[schema],
			"users":    s.rolesThat(func(r access.Rights) bool { return builtIn || checkSchema(r, access.Usage) == nil }),
			"creators": s.rolesThat(func(r access.Rights) bool { return !builtIn && checkSchema(r, access.Create) == nil }),
		})
	}
	return records, nil
}
