package planner

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/syntax"
)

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
	b.session.Parameters, b.session.Describe = nil, false
	query, err := b.query(n.Query.GetSelectStmt())
	if err != nil {
		return nil, err
	}
	if len(n.Aliases) > len(query.Columns) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "CREATE VIEW specifies more column names than columns")
	}
	create := &CreateView{Name: name, View: View{SQL: sql}, Replace: n.Replace, Columns: query.Columns, Reads: query.Reads}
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
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", c.Name)
		}
		seen[c.Name] = true
	}
	return nil
}

func (b statementBinder) createTable(n *pg.CreateStmt) (Command, error) {
	const usage = "Name a set of files with CREATE TABLE name () WITH (location = 'path or glob')."
	switch {
	case len(n.TableElts) > 0 || n.OfTypename != nil:
		return nil, b.refuse("CREATE TABLE with columns").WithHint(usage)
	case len(n.InhRelations) > 0 || n.Partspec != nil:
		return nil, b.refuse("CREATE TABLE with INHERITS or PARTITION")
	case n.Tablespacename != "" || n.AccessMethod != "" || n.Oncommit > pg.OnCommitAction_ONCOMMIT_NOOP:
		return nil, b.refuse("CREATE TABLE with TABLESPACE, USING or ON COMMIT")
	}
	name, err := b.newName(n.Relation)
	if err != nil {
		return nil, err
	}
	options, err := optionMap(n.Options)
	if err != nil {
		return nil, err
	}
	create := &CreateTable{Name: name, Location: take(options, "location"), Options: options, IfNotExists: n.IfNotExists}
	if create.Location == "" {
		return nil, b.refuse("CREATE TABLE without a location").WithHint(usage)
	}
	create.Format, err = takeFormat(options)
	return create, err
}

func (b statementBinder) drop(n *pg.DropStmt) (Command, error) {
	drop := &Drop{View: n.RemoveType == pg.ObjectType_OBJECT_VIEW, IfExists: n.MissingOk, Cascade: n.Behavior == pg.DropBehavior_DROP_CASCADE}
	if !drop.View && n.RemoveType != pg.ObjectType_OBJECT_TABLE {
		return nil, b.refuse(syntax.Verb(b.statement.Text))
	}
	for _, object := range n.Objects {
		var path [3]string
		items := object.GetList().Items
		if len(items) > len(path) {
			return nil, sqlerr.New(sqlerr.SyntaxError, "improper relation name (too many dotted names)")
		}
		for i, item := range items {
			path[len(path)-len(items)+i] = item.GetString_().Sval
		}
		name, err := bind.NameOf(&pg.RangeVar{Catalogname: path[0], Schemaname: path[1], Relname: path[2], Location: -1})
		if err != nil {
			return nil, err
		}
		drop.Names = append(drop.Names, name)
	}
	return drop, nil
}
