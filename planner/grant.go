package planner

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/syntax"
)

// bindAccess binds the statements about roles and privileges, and refuses any other.
func (b statementBinder) bindAccess(tree *pg.Node) (Command, error) {
	switch n := tree.Node.(type) {
	case *pg.Node_CreateRoleStmt:
		return b.createRole(n.CreateRoleStmt)
	case *pg.Node_AlterRoleStmt:
		return b.alterRole(n.AlterRoleStmt)
	case *pg.Node_DropRoleStmt:
		return &DropRole{Names: b.roleNames(n.DropRoleStmt.Roles), IfExists: n.DropRoleStmt.MissingOk}, nil
	case *pg.Node_ReassignOwnedStmt:
		return &ReassignOwned{Roles: b.roleNames(n.ReassignOwnedStmt.Roles), To: b.roleName(n.ReassignOwnedStmt.Newrole)}, nil
	case *pg.Node_DropOwnedStmt:
		return &DropOwned{Roles: b.roleNames(n.DropOwnedStmt.Roles), Cascade: n.DropOwnedStmt.Behavior == pg.DropBehavior_DROP_CASCADE}, nil
	case *pg.Node_GrantRoleStmt:
		return b.grantRole(n.GrantRoleStmt)
	case *pg.Node_GrantStmt:
		return b.grant(n.GrantStmt)
	case *pg.Node_AlterOwnerStmt:
		if n.AlterOwnerStmt.ObjectType == pg.ObjectType_OBJECT_SCHEMA {
			return &SetSchemaOwner{Name: n.AlterOwnerStmt.Object.GetString_().Sval, Owner: b.roleName(n.AlterOwnerStmt.Newowner)}, nil
		}
	case *pg.Node_AlterRoleSetStmt:
		return nil, sqlerr.Unsupported("ALTER ROLE with SET or RESET")
	case *pg.Node_AlterDefaultPrivilegesStmt:
		return nil, b.refuse("ALTER DEFAULT PRIVILEGES").WithHint("GRANT of pg_read_all_data or pg_write_all_data covers the tables to come.")
	}
	return nil, b.refuse(syntax.Verb(b.statement.Text))
}

func (b statementBinder) grantRole(n *pg.GrantRoleStmt) (Command, error) {
	if n.Grantor != nil {
		return nil, b.refuse("GRANTED BY")
	}
	grant := &GrantRole{Revoke: !n.IsGrant, Members: b.roleNames(n.GranteeRoles)}
	for _, role := range n.GrantedRoles {
		if len(role.GetAccessPriv().Cols) > 0 {
			return nil, sqlerr.New(sqlerr.SyntaxError, "column names cannot be included in GRANT or REVOKE of a role")
		}
		grant.Roles = append(grant.Roles, role.GetAccessPriv().PrivName)
	}
	for _, option := range n.Opt {
		def := option.GetDefElem()
		if def.Defname != "admin" || def.Arg.GetBoolean().GetBoolval() != n.IsGrant {
			return nil, b.refuse("a membership option other than ADMIN OPTION")
		}
		grant.Admin = true
	}
	return grant, nil
}

func (b statementBinder) grant(n *pg.GrantStmt) (_ Command, err error) {
	kind, all := "table", []string{"SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "TRIGGER"}
	switch {
	case n.GrantOption:
		return nil, b.refuse("GRANT OPTION")
	case n.Grantor != nil:
		return nil, b.refuse("GRANTED BY")
	case n.Objtype == pg.ObjectType_OBJECT_FUNCTION:
		return b.grantFunction(n)
	case n.Objtype == pg.ObjectType_OBJECT_SCHEMA:
		kind, all = "schema", []string{"USAGE", "CREATE"}
	case n.Objtype == pg.ObjectType_OBJECT_DATABASE:
		kind, all = "database", []string{"CREATE"}
	case n.Objtype != pg.ObjectType_OBJECT_TABLE:
		return nil, b.refuse("a privilege on a " + strings.TrimPrefix(n.Objtype.String(), "OBJECT_"))
	}
	grant := &Grant{Revoke: !n.IsGrant, AllTables: n.Targtype == pg.GrantTargetType_ACL_TARGET_ALL_IN_SCHEMA, Grantees: b.roleNames(n.Grantees)}
	if grant.Privileges, err = b.privileges(n.Privileges, kind, all); err != nil {
		return nil, err
	}
	for _, object := range n.Objects {
		if grant.Database = kind == "database"; grant.Database {
			if name := object.GetString_().Sval; name != bind.DatabaseName {
				return nil, sqlerr.New(sqlerr.InvalidCatalogName, "database %q does not exist", name)
			}
			continue
		}
		if schema := object.GetString_(); schema != nil {
			grant.Schemas = append(grant.Schemas, schema.Sval)
			continue
		}
		name, err := bind.NameOf(object.GetRangeVar())
		if err != nil {
			return nil, err
		}
		grant.Relations = append(grant.Relations, name)
	}
	return grant, nil
}

func (b statementBinder) privileges(list []*pg.Node, kind string, all []string) (names []string, err error) {
	if len(list) == 0 {
		return all, nil
	}
	for _, n := range list {
		name := strings.ToUpper(n.GetAccessPriv().PrivName)
		if len(n.GetAccessPriv().Cols) > 0 {
			return nil, b.refuse("a privilege on columns").WithHint("Grant SELECT on a view of those columns.")
		}
		if !slices.Contains(all, name) {
			return nil, b.refuse("the privilege "+name+" on a "+kind).WithHint("A %s has %s.", kind, strings.Join(all, ", "))
		}
		names = append(names, name)
	}
	return names, nil
}
