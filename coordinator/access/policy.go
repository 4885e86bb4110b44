// Package access decides who may log in, and what each user may do. The catalog
// stores a Policy, and the front doors share a Gate. It is not a supported API.
package access

import (
	"crypto/rand"
	"maps"
	"slices"

	"github.com/querndb/quern/internal/scram"
	"github.com/querndb/quern/internal/sqlerr"
)

// The roles that every catalog has. Those after Public have PostgreSQL's names.
const (
	// Admin is the first superuser, and owns all that no one else does.
	Admin = "quern"
	// Public stands for every role in a grant.
	Public = "public"

	ReadAllData  = "pg_read_all_data"
	WriteAllData = "pg_write_all_data"
	ReadFiles    = "pg_read_server_files"
	WriteFiles   = "pg_write_server_files"
)

// A User is a role that has logged in. Only a Gate makes one, apart from AdminUser.
type User struct {
	Name string
	// id tells the role from a later one of the same name.
	id uint32
	// task says that the coordinator acts for the role, which then need not be able to log in.
	task bool
}

// AdminUser is the user of a session that passed through no door.
func AdminUser() User { return User{Name: Admin, id: adminID} }

// The ids of the built-in roles are PostgreSQL's, and so is the first of the others.
const adminID, readAllDataID, writeAllDataID, readFilesID, writeFilesID, firstID = 10, 6181, 6182, 4569, 4570, 16384

// A Role is a user or a group.
type Role struct {
	ID         uint32          `json:"id"`
	Superuser  bool            `json:"superuser,omitempty"`
	Login      bool            `json:"login,omitempty"`
	CreateRole bool            `json:"create_role,omitempty"`
	Password   *scram.Verifier `json:"password,omitempty"`
	// ValidUntil is when the password expires, in microseconds since 1970.
	ValidUntil *int64 `json:"valid_until,omitempty"`
	// MemberOf holds the roles granted to this one; true is WITH ADMIN OPTION.
	MemberOf map[string]bool `json:"member_of,omitempty"`
}

// IsBuiltIn reports whether every catalog has the role.
func (r Role) IsBuiltIn() bool { return r.ID < firstID }

// A Policy is the roles. One that is shared is never changed: a change
// is made to a Clone. Its JSON is a stored format.
type Policy struct {
	Roles  map[string]Role `json:"roles"`
	NextID uint32          `json:"next_id"`
	// Secret makes the salts that are shown for users who do not exist.
	Secret string `json:"secret"`
}

// NewPolicy returns the policy of a new catalog.
func NewPolicy() *Policy {
	return &Policy{
		Roles: map[string]Role{
			Admin:       {ID: adminID, Superuser: true, Login: true, CreateRole: true},
			ReadAllData: {ID: readAllDataID}, WriteAllData: {ID: writeAllDataID},
			ReadFiles: {ID: readFilesID}, WriteFiles: {ID: writeFilesID},
		},
		NextID: firstID,
		Secret: rand.Text(),
	}
}

// Clone returns a copy that may be changed.
func (p *Policy) Clone() *Policy {
	clone := *p
	clone.Roles = make(map[string]Role, len(p.Roles))
	for name, role := range p.Roles {
		role.MemberOf = maps.Clone(role.MemberOf)
		clone.Roles[name] = role
	}
	return &clone
}

// Rights are what one role may do under one policy.
type Rights struct {
	Name      string
	Superuser bool

	roles []string // the role itself, Public, and all that it is a member of
}

// RightsOf returns those of a user, unless the role has since been dropped or barred.
func (p *Policy) RightsOf(user User) (Rights, error) {
	if role := p.Roles[user.Name]; role.ID != user.id || !role.Login && !user.task {
		return Rights{}, sqlerr.New(sqlerr.InvalidAuthorization, "role %q is no longer permitted to log in", user.Name)
	}
	return p.Rights(user.Name), nil
}

// Vouch returns the user of a role with no proof, for a caller that the cluster trusts.
func (p *Policy) Vouch(name string) (User, error) {
	role := p.Roles[name]
	if !role.Login {
		return User{}, sqlerr.New(sqlerr.InvalidAuthorization, "role %q does not exist, or may not log in", name)
	}
	return User{Name: name, id: role.ID}, nil
}

// UserOf returns a user under whom the coordinator does work that a role has left with it.
func (p *Policy) UserOf(name string) (User, error) {
	return User{Name: name, id: p.Roles[name].ID, task: true}, p.CheckRoles(name)
}

// Rights returns those of a role. As in PostgreSQL, a member inherits privileges and
// ownership, and not the attributes.
func (p *Policy) Rights(role string) Rights {
	roles := []string{role, Public}
	for i := 0; i < len(roles); i++ {
		for group := range p.Roles[roles[i]].MemberOf {
			if !slices.Contains(roles, group) {
				roles = append(roles, group)
			}
		}
	}
	return Rights{Name: role, Superuser: p.Roles[role].Superuser, roles: roles}
}

// Has reports whether r includes the rights of role.
func (r Rights) Has(role string) bool { return r.Superuser || r.isMember(role) }

func (r Rights) isMember(role string) bool { return slices.Contains(r.roles, role) }

// NotOwner is the error for what only the owner of a thing may do.
func NotOwner(kind, name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "must be owner of %s %s", kind, name)
}

// Denied is the error for a missing privilege.
func Denied(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied "+format, args...)
}
