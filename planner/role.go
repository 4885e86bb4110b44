package planner

import (
	"cmp"
	"math"
	"regexp"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/scram"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
)

// The errors of this file have no position, since a client answers one by printing
// the line, and its password.

func (b statementBinder) createRole(n *pg.CreateRoleStmt) (Command, error) {
	role := &DefineRole{Name: n.Role, Create: true, Login: new(n.StmtType == pg.RoleStmtType_ROLESTMT_USER)}
	return role, b.roleOptions(role, n.Options)
}

func (b statementBinder) alterRole(n *pg.AlterRoleStmt) (Command, error) {
	role := &DefineRole{Name: b.roleName(n.Role)}
	if err := b.roleOptions(role, n.Options); err != nil {
		return nil, err
	}
	for i := range role.Memberships {
		role.Memberships[i].Revoke = n.Action < 0
	}
	return role, nil
}

func (b statementBinder) roleOptions(role *DefineRole, options []*pg.Node) error {
	seen := map[string]bool{}
	for _, n := range options {
		option := n.GetDefElem()
		if seen[option.Defname] {
			return sqlerr.New(sqlerr.SyntaxError, "conflicting or redundant options")
		}
		seen[option.Defname] = true
		if err := b.roleOption(role, option); err != nil {
			return err
		}
	}
	return nil
}

func (b statementBinder) roleOption(role *DefineRole, option *pg.DefElem) (err error) {
	on, text := option.Arg.GetBoolean().GetBoolval(), option.Arg.GetString_().GetSval()
	self, others := []string{role.Name}, b.roleNames(option.Arg.GetList().GetItems())
	switch name := option.Defname; name {
	case "superuser":
		role.Superuser = &on
	case "canlogin":
		role.Login = &on
	case "createrole":
		role.CreateRole = &on
	case "password":
		role.Password = new(*scram.Verifier)
		*role.Password, err = verifierOf(text)
	case "validUntil":
		role.ValidUntil, err = b.expiry(text)
	case "addroleto":
		role.Memberships = append(role.Memberships, GrantRole{Roles: others, Members: self})
	case "rolemembers", "adminmembers":
		role.Memberships = append(role.Memberships, GrantRole{Roles: self, Members: others, Admin: name == "adminmembers"})
	case "inherit":
		return refuseIf(!on, "NOINHERIT")
	case "isreplication":
		return refuseIf(on, "REPLICATION")
	case "connectionlimit":
		return refuseIf(option.Arg.GetInteger().GetIval() != -1, "CONNECTION LIMIT")
	default:
		return refuseIf(on || option.Arg.GetBoolean() == nil, strings.ToUpper(name))
	}
	return err
}

func refuseIf(asked bool, option string) error {
	if asked {
		return sqlerr.Unsupported("the role option %s", option)
	}
	return nil
}

// verifierOf takes a password, or a verifier that the client made. "" means no password.
func verifierOf(text string) (verifier *scram.Verifier, err error) {
	switch {
	case text == "":
	case regexp.MustCompile(`^md5[0-9a-f]{32}$`).MatchString(text):
		return nil, sqlerr.Unsupported("an MD5 password")
	case strings.HasPrefix(text, scram.VerifierPrefix):
		verifier = new(scram.Verifier)
		err = verifier.UnmarshalText([]byte(text))
	default:
		verifier, err = scram.NewVerifier(text)
	}
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%w", err)
	}
	return verifier, nil
}

func (b statementBinder) expiry(text string) (*int64, error) {
	if strings.EqualFold(text, "infinity") {
		return new(int64(math.MaxInt64)), nil
	}
	moment, err := types.Parse(types.TimestampTZ, text, b.session.Env.Location())
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidDatetimeFormat, "VALID UNTIL takes a timestamp or 'infinity'")
	}
	return new(moment.Int()), nil
}

func (b statementBinder) roleName(n *pg.RoleSpec) string {
	switch n.Roletype {
	case pg.RoleSpecType_ROLESPEC_CSTRING:
		return n.Rolename
	case pg.RoleSpecType_ROLESPEC_PUBLIC:
		return "public"
	default:
		return cmp.Or(b.session.User, bind.DatabaseName)
	}
}

func (b statementBinder) roleNames(list []*pg.Node) (names []string) {
	for _, n := range list {
		names = append(names, b.roleName(n.GetRoleSpec()))
	}
	return names
}
