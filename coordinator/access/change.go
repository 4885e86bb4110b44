package access

import (
	"math"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// MaxRoles bounds the roles of a catalog.
const MaxRoles = 10_000

// The methods of this file change a Policy on behalf of by, under PostgreSQL 16's
// rules. One that fails may have done part of its work, so the Policy is then dropped.

// DefineRole creates or alters a role.
func (p *Policy) DefineRole(by Rights, command *planner.DefineRole) error {
	check := p.checkAlter
	if command.Create {
		check = p.create
	}
	if err := check(by, command); err != nil {
		return err
	}
	role := p.Roles[command.Name]
	assign(&role.Superuser, command.Superuser)
	assign(&role.Login, command.Login)
	assign(&role.CreateRole, command.CreateRole)
	assign(&role.Password, command.Password)
	if until := command.ValidUntil; until != nil {
		if role.ValidUntil = until; *until == math.MaxInt64 {
			role.ValidUntil = nil
		}
	}
	switch {
	case role.Superuser && !by.Superuser:
		return Denied("to make role %q a superuser", command.Name)
	case command.Name == Admin && (!role.Superuser || !role.Login):
		return Denied("to take SUPERUSER or LOGIN from role %q", Admin)
	}
	p.Roles[command.Name] = role
	for _, membership := range command.Memberships {
		if err := p.GrantRole(by, &membership); err != nil {
			return err
		}
	}
	return nil
}

func assign[T any](to, given *T) {
	if given != nil {
		*to = *given
	}
}

// create adds a role with no attributes. A creator who is no superuser administers it.
func (p *Policy) create(by Rights, command *planner.DefineRole) error {
	name := command.Name
	switch _, exists := p.Roles[name]; {
	case !by.Superuser && !p.Roles[by.Name].CreateRole:
		return Denied("to create role").WithHint("It takes the CREATEROLE attribute.")
	case isReserved(name):
		return reserved(name)
	case exists:
		return sqlerr.New(sqlerr.DuplicateObject, "role %q already exists", name)
	case len(p.Roles) >= MaxRoles || p.NextID == math.MaxUint32:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a catalog can have at most %d roles", MaxRoles)
	}
	p.Roles[name] = Role{ID: p.NextID}
	p.NextID++
	if !by.Superuser {
		p.join(by.Name, name, true)
	}
	return nil
}

func isReserved(name string) bool { return name == Public || strings.HasPrefix(name, "pg_") }

func reserved(name string) error {
	return sqlerr.New(sqlerr.ReservedName, "role name %q is reserved", name)
}

func (p *Policy) checkAlter(by Rights, command *planner.DefineRole) error {
	name := command.Name
	attributes := command.Superuser != nil || command.Login != nil || command.CreateRole != nil || command.ValidUntil != nil
	switch err := p.CheckRoles(name); {
	case err != nil:
		return err
	case isReserved(name):
		return reserved(name)
	case !attributes && (name == by.Name || len(command.Memberships) > 0 && command.Password == nil):
		return nil // anyone may change their own password, and GrantRole has its own check
	case !p.manages(by, name):
		return Denied("to alter role %q", name)
	}
	return nil
}

// CheckRoles returns an error unless all the roles exist.
func (p *Policy) CheckRoles(names ...string) error {
	for _, name := range names {
		if _, exists := p.Roles[name]; !exists {
			return sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name)
		}
	}
	return nil
}

// administers reports whether by may say who is a member of a role.
func (p *Policy) administers(by Rights, name string) bool {
	return by.Superuser || !p.Roles[name].Superuser && slices.ContainsFunc(by.roles, func(held string) bool { return p.Roles[held].MemberOf[name] })
}

// manages reports whether by may alter and drop a role.
func (p *Policy) manages(by Rights, name string) bool {
	return by.Superuser || p.Roles[by.Name].CreateRole && p.administers(by, name)
}

// DropRole removes roles, with their memberships. The caller sees to what they own or
// were granted.
func (p *Policy) DropRole(by Rights, command *planner.DropRole) error {
	for _, name := range command.Names {
		switch err := p.CheckRoles(name); {
		case err != nil && command.IfExists:
			continue
		case err != nil:
			return err
		case !p.manages(by, name):
			return Denied("to drop role %q", name)
		case name == by.Name:
			return sqlerr.New(sqlerr.ObjectInUse, "current user cannot be dropped")
		case p.Roles[name].IsBuiltIn():
			return sqlerr.New(sqlerr.DependentObjectsExist, "cannot drop role %q because it is built in", name)
		}
		delete(p.Roles, name)
		for _, member := range p.Roles {
			delete(member.MemberOf, name)
		}
	}
	return nil
}

// GrantRole adds members to roles, or takes them out.
func (p *Policy) GrantRole(by Rights, command *planner.GrantRole) error {
	if err := p.CheckRoles(slices.Concat(command.Roles, command.Members)...); err != nil {
		return err
	}
	for _, group := range command.Roles {
		if !p.administers(by, group) {
			return Denied("to grant or revoke role %q", group).WithHint("It takes the ADMIN option on that role.")
		}
		for _, member := range command.Members {
			switch admin, joined := p.Roles[member].MemberOf[group]; {
			case isReserved(member):
				return reserved(member)
			case command.Revoke && command.Admin && joined:
				p.join(member, group, false)
			case command.Revoke:
				delete(p.Roles[member].MemberOf, group)
			case p.Rights(group).isMember(member):
				return sqlerr.New(sqlerr.InvalidGrantOperation, "role %q is a member of role %q", group, member)
			default:
				p.join(member, group, admin || command.Admin)
			}
		}
	}
	return nil
}

func (p *Policy) join(member, group string, admin bool) {
	role := p.Roles[member]
	if role.MemberOf == nil {
		role.MemberOf = make(map[string]bool)
	}
	role.MemberOf[group] = admin
	p.Roles[member] = role
}
