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

// ReassignOwned is REASSIGN OWNED BY roles TO another.
type ReassignOwned struct {
	Roles []string
	To    string
}

// DropOwned is DROP OWNED BY roles, which also revokes their privileges.
type DropOwned struct {
	Roles   []string
	Cascade bool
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

// Grant is GRANT or REVOKE of privileges on relations, on schemas or on the database.
type Grant struct {
	Revoke bool
	// Privileges are in upper case, with ALL spelled out.
	Privileges []string
	Relations  []Name
	Schemas    []string
	Database   bool
	// AllTables means the relations that are now in Schemas, not the schemas themselves.
	AllTables bool
	// Grantees may include "public".
	Grantees []string
}

// SetOwner is ALTER … OWNER TO, of a relation.
type SetOwner struct {
	AlterTarget
	Owner string
}

// SetSchemaOwner is ALTER SCHEMA … OWNER TO.
type SetSchemaOwner struct {
	Name, Owner string
}

// Tag implements Definition.
func (d *DefineRole) Tag() string {
	if d.Create {
		return "CREATE ROLE"
	}
	return "ALTER ROLE"
}

// Tag implements Definition.
func (*ReassignOwned) Tag() string { return "REASSIGN OWNED" }

// Tag implements Definition.
func (*DropOwned) Tag() string { return "DROP OWNED" }

// Tag implements Definition.
func (*DropRole) Tag() string { return "DROP ROLE" }

// Tag implements Definition.
func (g *GrantRole) Tag() string { return grantVerb(g.Revoke) + " ROLE" }

// Tag implements Definition.
func (g *Grant) Tag() string { return grantVerb(g.Revoke) }

// Tag implements Definition.
func (s *SetOwner) Tag() string { return s.tag() }

// Tag implements Definition.
func (*SetSchemaOwner) Tag() string { return "ALTER SCHEMA" }

func grantVerb(revoke bool) string {
	if revoke {
		return "REVOKE"
	}
	return "GRANT"
}

func (*SetSchemaOwner) command() {}
func (*DefineRole) command()     {}
func (*ReassignOwned) command()  {}
func (*DropOwned) command()      {}
func (*DropRole) command()       {}
func (*GrantRole) command()      {}
func (*Grant) command()          {}
func (*SetOwner) command()       {}
