package planner

import (
	"cmp"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/syntax"
)

// bindDefinition binds the statements that define schemas and relations, and hands any
// other to bindAccess.
func (b statementBinder) bindDefinition(tree *pg.Node) (Command, error) {
	if command, err := b.bindType(tree); command != nil || err != nil {
		return command, err
	}
	switch n := tree.Node.(type) {
	case *pg.Node_CreateSchemaStmt:
		return b.createSchema(n.CreateSchemaStmt)
	case *pg.Node_CreateTrigStmt:
		return b.createTrigger(n.CreateTrigStmt)
	case *pg.Node_AlterTableStmt:
		return b.alterTable(n.AlterTableStmt)
	case *pg.Node_RenameStmt:
		return b.rename(n.RenameStmt)
	case *pg.Node_TruncateStmt:
		return b.truncate(n.TruncateStmt)
	case *pg.Node_AlterObjectSchemaStmt:
		return nil, b.refuse(syntax.Verb(b.statement.Text) + " with SET SCHEMA").WithHint("A table's rows are in the regions of its schema. Copy it with CREATE TABLE AS.")
	case *pg.Node_VacuumStmt:
		return nil, b.refuse(syntax.Verb(b.statement.Text)).WithHint("Tables are compacted and measured in the background. CALL compact() does the first now.")
	case *pg.Node_CreatedbStmt:
		return nil, b.refuse("CREATE DATABASE").WithHint("There is one database. Use CREATE SCHEMA.")
	case *pg.Node_IndexStmt:
		return nil, b.refuse("CREATE INDEX").WithHint("Scans skip rows by CREATE TABLE ... WITH (sort_key = 'column').")
	}
	return b.bindAccess(tree)
}

// newName returns the name of a relation that is being created.
func (b statementBinder) newName(n *pg.RangeVar) (Name, error) {
	if n.Relpersistence != "p" {
		return Name{}, b.refuse("a TEMPORARY or UNLOGGED relation")
	}
	return bind.NameOf(n)
}

func (b statementBinder) createView(n *pg.ViewStmt) (Command, error) {
	sql, recursive := syntax.ViewQuery(b.statement.Text)
	switch {
	case recursive:
		return nil, b.refuse("CREATE RECURSIVE VIEW").WithHint("Use WITH RECURSIVE in the view's query.")
	case len(n.Options) > 0 || n.WithCheckOption > pg.ViewCheckOption_NO_CHECK_OPTION:
		return nil, b.refuse("a view with options")
	}
	name, err := b.newName(n.View)
	if err != nil {
		return nil, err
	}
	names := recorder{b.catalog, map[Name]*Relation{}}
	b.catalog, b.session.Parameters, b.session.Describe = names, nil, false
	query, err := b.query(n.Query.GetSelectStmt())
	if err != nil {
		return nil, err
	}
	if len(n.Aliases) > len(query.Columns) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "CREATE VIEW specifies more column names than columns")
	}
	create := &CreateView{Name: name, View: View{SQL: sql}, Replace: n.Replace, Columns: query.Columns, Sources: names.sources(query), Calls: query.Calls}
	for i, alias := range n.Aliases {
		create.Columns[i].Name = alias.GetString_().Sval
		create.View.Columns = append(create.View.Columns, create.Columns[i].Name)
	}
	return create, checkDistinctNames(create.Columns)
}

func checkDistinctNames(columns []types.Field) error {
	seen := map[string]bool{}
	for _, c := range columns {
		if seen[c.Name] {
			return duplicateColumn(c.Name)
		}
		seen[c.Name] = true
	}
	return nil
}

func duplicateColumn(name string) error {
	return sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", name)
}

func (b statementBinder) createSchema(n *pg.CreateSchemaStmt) (Command, error) {
	if len(n.SchemaElts) > 0 {
		return nil, b.refuse("CREATE SCHEMA with the things in it").WithHint("Create each in a statement of its own.")
	}
	create := &CreateSchema{IfNotExists: n.IfNotExists}
	if n.Authrole != nil {
		create.Owner = b.roleName(n.Authrole)
	}
	create.Name = cmp.Or(n.Schemaname, create.Owner)
	return create, nil
}

// truncate takes CASCADE and RESTART IDENTITY, which no table gives anything to do.
func (b statementBinder) truncate(n *pg.TruncateStmt) (Command, error) {
	truncate := &Truncate{}
	for _, relation := range n.Relations {
		name, err := bind.NameOf(relation.GetRangeVar())
		if err != nil {
			return nil, err
		}
		truncate.Names = append(truncate.Names, name)
	}
	return truncate, nil
}

var relationKinds = map[pg.ObjectType]RelationKind{
	pg.ObjectType_OBJECT_TABLE: TableKind, pg.ObjectType_OBJECT_VIEW: ViewKind, pg.ObjectType_OBJECT_MATVIEW: MaterializedViewKind,
}

func (b statementBinder) drop(n *pg.DropStmt) (Command, error) {
	cascade := n.Behavior == pg.DropBehavior_DROP_CASCADE
	if n.RemoveType == pg.ObjectType_OBJECT_FUNCTION {
		return b.dropFunction(n)
	}
	if n.RemoveType == pg.ObjectType_OBJECT_TYPE {
		return dropType(n)
	}
	if n.RemoveType == pg.ObjectType_OBJECT_TRIGGER {
		return b.dropTrigger(n)
	}
	if n.RemoveType == pg.ObjectType_OBJECT_SCHEMA {
		drop := &DropSchema{IfExists: n.MissingOk, Cascade: cascade}
		for _, object := range n.Objects {
			drop.Names = append(drop.Names, object.GetString_().Sval)
		}
		return drop, nil
	}
	drop := &Drop{Kind: relationKinds[n.RemoveType], IfExists: n.MissingOk, Cascade: cascade}
	if drop.Kind == "" {
		return nil, b.refuse(syntax.Verb(b.statement.Text))
	}
	for _, object := range n.Objects {
		name, err := dottedName(object.GetList().Items)
		if err != nil {
			return nil, err
		}
		drop.Names = append(drop.Names, name)
	}
	return drop, nil
}
