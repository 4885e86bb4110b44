package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/types"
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
	if s.pg.rights == nil {
		for _, name := range s.roleNames() {
			s.pg.rights = append(s.pg.rights, s.policy.Rights(name))
		}
	}
	for _, rights := range s.pg.rights {
		if pass(rights) {
			oids = append(oids, types.IntValue(int64(s.roleOID(rights.Name))))
		}
	}
	return oids
}

func (s *Snapshot) lookupPrivileges(ctx context.Context) ([]record, error) {
	return s.eachClass(ctx, func(c class) []record {
		r := record{"oid": c.oid}
		for _, privilege := range access.TablePrivileges {
			r[strings.ToLower(string(privilege))] = s.rolesThat(func(rights access.Rights) bool {
				if isBuiltIn(c.Schema) {
					return privilege == access.Select
				}
				return s.state.May(rights, privilege, objectOf(c.Name))
			})
		}
		return []record{r}
	})
}

func (s *Snapshot) lookupMembers(context.Context) (records []record, err error) {
	for _, name := range s.roleNames() {
		records = append(records, record{"oid": s.roleOID(name), "roles": s.rolesThat(func(r access.Rights) bool { return r.Has(name) })})
	}
	return records, nil
}

// lookupSchemas has a record for the database too.
func (s *Snapshot) lookupSchemas(context.Context) (records []record, err error) {
	for _, schema := range s.schemas() {
		records = append(records, record{
			"oid":      s.schemaOID(schema),
			"users":    s.rolesThat(func(r access.Rights) bool { return s.state.MayUseSchema(r, schema) }),
			"creators": s.rolesThat(func(r access.Rights) bool { return s.state.checkSchema(r, access.Create, schema) == nil }),
		})
	}
	creators := s.rolesThat(func(r access.Rights) bool { return s.state.May(r, access.Create, access.Object{}) })
	return append(records, record{"oid": databaseOID, "creators": creators}), nil
}

// effectiveGrants returns the grants on an object that concern the user. Its owner has all.
func (s *Snapshot) effectiveGrants(object access.Object, all []access.Privilege) access.Grants {
	owner := s.state.Owner(object)
	owned := make([]access.Grant, len(all))
	for i, privilege := range all {
		owned[i] = access.Grant{Grantee: owner, Privilege: privilege}
	}
	return slices.DeleteFunc(s.state.grantsOn(object).With(owned...), func(g access.Grant) bool { return !s.user.Has(g.Grantee) && !s.user.Has(owner) })
}

// aclLetters are in PostgreSQL's order.
var aclLetters = []struct {
	privilege access.Privilege
	letter    string
}{{access.Insert, "a"}, {access.Select, "r"}, {access.Update, "w"}, {access.Delete, "d"}, {access.Truncate, "D"}, {access.Trigger, "t"}, {access.Usage, "U"}, {access.Create, "C"}}

// acl returns effectiveGrants as an aclitem[], or NULL if nothing has been granted.
func (s *Snapshot) acl(object access.Object, all ...access.Privilege) any {
	if len(s.state.grantsOn(object)) == 0 {
		return types.Null
	}
	granted, items := s.effectiveGrants(object, all), []types.Value{}
	for len(granted) > 0 {
		grantee, n := granted[0].Grantee, 1
		for n < len(granted) && granted[n].Grantee == grantee {
			n++
		}
		item := grantee + "="
		if grantee == access.Public {
			item = "="
		}
		for _, each := range aclLetters {
			if slices.Contains(granted[:n], access.Grant{Grantee: grantee, Privilege: each.privilege}) {
				item += each.letter
			}
		}
		items, granted = append(items, types.StringValue(item+"/"+s.state.Owner(object))), granted[n:]
	}
	return items
}
