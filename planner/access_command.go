package planner

import "github.com/querndb/quern/internal/scram"

// DefineRole is CREATE or ALTER of a role, a user or a group. What it leaves nil is
// not mentioned. It holds no password, only a verifier.
type DefineRole struct {
	Name   string
	Create bool

	Superuser, Login, CreateRole *bool
	// Password points to nil for PASSWORD NULL.
	Password **scram.Verifier
	// ValidUntil is in microseconds since 1970; 'infinity' is math.MaxInt64.
	ValidUntil *int64
	// Memberships are those of IN ROLE, ROLE and ADMIN, or of ADD USER and DROP USER.
	Memberships []GrantRole
}

// DropRole is DROP ROLE, DROP USER or DROP GROUP.
type DropRole struct {
	Names    []string
	IfExists bool
}

// GrantRole is GRANT or REVOKE of membership in roles.
type GrantRole struct {
	Revoke         bool
	Roles, Members []string
	// Admin is WITH ADMIN OPTION or, in a REVOKE, ADMIN OPTION FOR.
	Admin bool
}

// Grant is GRANT or REVOKE of privileges on relations or on schemas.
type Grant struct {
	Revoke bool
	// Privileges are in upper case, with ALL spelled out.
	Privileges []string
	Relations  []Name
	Schemas    []string
	// AllTables means the relations that are now in Schemas, not the schemas themselves.
	AllTables bool
	// Grantees may include "public".
	Grantees []string
}

// SetOwner is ALTER TABLE or ALTER VIEW … OWNER TO.
type SetOwner struct {
	Name           Name
	Owner          string
	View, IfExists bool
}

func (*DefineRole) command() {}
func (*DropRole) command()   {}
func (*GrantRole) command()  {}
func (*Grant) command()      {}
func (*SetOwner) command()   {}
