package planner

import (
	"context"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/decorrelate"
)

type statementBinder struct {
	ctx       context.Context
	statement Statement
	catalog   Catalog
	session   Session
}

func (b statementBinder) bind(tree *pg.Node) (Command, error) {
	switch n := tree.Node.(type) {
	case *pg.Node_SelectStmt:
		return b.selectInto(n.SelectStmt)
	case *pg.Node_CreateFunctionStmt:
		return b.createFunction(n.CreateFunctionStmt)
	case *pg.Node_CallStmt:
		return b.call(n.CallStmt.Funccall)
	case *pg.Node_ExplainStmt:
		return b.explain(n.ExplainStmt)
	case *pg.Node_CopyStmt:
		if n.CopyStmt.IsFrom {
			return b.copyFrom(n.CopyStmt)
		}
		return b.copyTo(n.CopyStmt)
	case *pg.Node_VariableSetStmt:
		return b.set(n.VariableSetStmt)
	case *pg.Node_VariableShowStmt:
		if name := strings.ToLower(n.VariableShowStmt.Name); name != "all" {
			return &Show{Name: name}, nil
		}
		return &Show{}, nil
	case *pg.Node_ViewStmt:
		return b.createView(n.ViewStmt)
	case *pg.Node_CreateStmt:
		return b.createTable(n.CreateStmt)
	case *pg.Node_DropStmt:
		return b.drop(n.DropStmt)
	case *pg.Node_TransactionStmt:
		return b.transaction(n.TransactionStmt)
	case *pg.Node_CreateTableAsStmt:
		if as := n.CreateTableAsStmt; as.Objtype == pg.ObjectType_OBJECT_TABLE {
			return b.createTableAs(as.Into, as.Query.GetSelectStmt(), as.IfNotExists)
		}
		return b.createMaterialized(n.CreateTableAsStmt)
	case *pg.Node_RefreshMatViewStmt:
		return b.refresh(n.RefreshMatViewStmt)
	case *pg.Node_InsertStmt:
		return b.modify(Insert, tree)
	case *pg.Node_UpdateStmt:
		return b.modify(Update, tree)
	case *pg.Node_DeleteStmt:
		return b.modify(Delete, tree)
	case *pg.Node_MergeStmt:
		return nil, b.refuse("MERGE")
	}
	return b.bindDefinition(tree)
}

// refuse names what is not supported, placed at the start of the statement.
func (b statementBinder) refuse(what string) *sqlerr.Error {
	return sqlerr.Unsupported("%s", what).At(b.statement.Offset + 1)
}

func (b statementBinder) query(n *pg.SelectStmt) (*Query, error) {
	bound, err := bind.Query(b.ctx, n, b.catalog, b.session)
	if err != nil {
		return nil, err
	}
	if err := decorrelate.Query(bound.Plan); err != nil {
		return nil, err
	}
	return &Query{Plan: bound.Plan, Columns: bound.Columns, Parameters: bound.Parameters, Reads: bound.Reads, Calls: bound.Calls}, nil
}

func (b statementBinder) explain(n *pg.ExplainStmt) (Command, error) {
	explain := &Explain{}
	for _, option := range n.Options {
		def := option.GetDefElem()
		value, err := optionText(def)
		switch {
		case err != nil:
		case def.Defname == "analyze":
			explain.Analyze, err = optionBool(def, value)
		case def.Defname != "format" || value != "text":
			err = sqlerr.Unsupported("EXPLAIN option %s", strings.ToUpper(def.Defname)).At(int(def.Location) + 1)
		}
		if err != nil {
			return nil, err
		}
	}
	switch n.Query.Node.(type) {
	case *pg.Node_SelectStmt, *pg.Node_InsertStmt, *pg.Node_UpdateStmt, *pg.Node_DeleteStmt, *pg.Node_MergeStmt, *pg.Node_CreateTableAsStmt:
	default:
		return nil, b.refuse("EXPLAIN of this statement")
	}
	var err error
	explain.Command, err = b.bind(n.Query)
	return explain, err
}
