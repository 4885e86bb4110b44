package access

import (
	"cmp"
	"slices"

	"github.com/querndb/quern/planner"
)

// An Object is a relation; with no Name, a schema; and with no Schema either, the database.
type Object struct {
	Schema string `json:"schema"`
	Name   string `json:"name,omitempty"`
}

// A Privilege is spelled as in GRANT.
type Privilege string

// The privileges on relations, and the two on schemas. Create is also one on the database.
const (
	Select   Privilege = "SELECT"
	Insert   Privilege = "INSERT"
	Update   Privilege = "UPDATE"
	Delete   Privilege = "DELETE"
	Truncate Privilege = "TRUNCATE"
	Trigger  Privilege = "TRIGGER"

	Usage  Privilege = "USAGE"
	Create Privilege = "CREATE"
)

// TablePrivileges are all those on a relation.
var TablePrivileges = []Privilege{Select, Insert, Update, Delete, Truncate, Trigger}

// everywhere lists the built-in roles that have a privilege on every object.
var everywhere = map[Privilege][]string{
	Select: {ReadAllData}, Insert: {WriteAllData}, Update: {WriteAllData}, Delete: {WriteAllData}, Usage: {ReadAllData, WriteAllData},
}

// A Grant gives one privilege to a role, or to Public. Its JSON is a stored format.
type Grant struct {
	Grantee   string    `json:"grantee"`
	Privilege Privilege `json:"privilege"`
}

// Grants are those on one object, sorted by grantee. They are never changed in place.
type Grants []Grant

func compareGrants(a, b Grant) int {
	return cmp.Or(cmp.Compare(a.Grantee, b.Grantee), cmp.Compare(a.Privilege, b.Privilege))
}

func (g Grants) has(grant Grant) bool {
	_, found := slices.BinarySearchFunc(g, grant, compareGrants)
	return found
}

// With returns g and more.
func (g Grants) With(more ...Grant) Grants {
	all := slices.Concat(g, more)
	slices.SortFunc(all, compareGrants)
	return slices.Compact(all)
}

// Without returns g but for some.
func (g Grants) Without(some ...Grant) Grants {
	return slices.DeleteFunc(slices.Clone(g), Grants(nil).With(some...).has)
}

// GrantsOf returns what a GRANT gives on each of its objects, or a REVOKE takes.
func (p *Policy) GrantsOf(command *planner.Grant) (Grants, error) {
	var named []Grant
	for _, grantee := range slices.Compact(slices.Sorted(slices.Values(command.Grantees))) {
		if err := p.CheckRoles(grantee); err != nil && grantee != Public {
			return nil, err
		}
		for _, privilege := range slices.Compact(slices.Sorted(slices.Values(command.Privileges))) {
			named = append(named, Grant{grantee, Privilege(privilege)})
		}
	}
	return named, nil
}

// May reports whether r includes a privilege on an object that has an owner and grants.
func (r Rights) May(privilege Privilege, owner string, grants Grants) bool {
	return r.Has(owner) || slices.ContainsFunc(everywhere[privilege], r.isMember) ||
		slices.ContainsFunc(r.roles, func(role string) bool { return grants.has(Grant{role, privilege}) })
}
