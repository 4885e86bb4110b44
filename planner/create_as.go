package planner

import (
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/internal/sqlerr"
)

// selectInto binds a query, which with INTO makes a table.
func (b statementBinder) selectInto(n *pg.SelectStmt) (Command, error) {
	if firstSelect(n).IntoClause == nil {
		return b.query(n)
	}
	n = proto.CloneOf(n) // the tree may be bound again
	into := firstSelect(n).IntoClause
	firstSelect(n).IntoClause = nil
	return b.createTableAs(into, n, false)
}

func firstSelect(n *pg.SelectStmt) *pg.SelectStmt {
	for n.Larg != nil {
		n = n.Larg
	}
	return n
}

func (b statementBinder) createTableAs(into *pg.IntoClause, source *pg.SelectStmt, ifNotExists bool) (Command, error) {
	switch {
	case source == nil:
		return nil, b.refuse("CREATE TABLE AS EXECUTE")
	case into.TableSpaceName != "" || into.AccessMethod != "" || into.OnCommit > pg.OnCommitAction_ONCOMMIT_NOOP:
		return nil, b.refuse("CREATE TABLE with TABLESPACE, USING or ON COMMIT")
	}
	query, err := b.query(source)
	if err != nil {
		return nil, err
	}
	columns := ColumnsOf(query.Columns)
	if len(into.ColNames) > len(columns) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "too many column names were specified")
	}
	for i, name := range into.ColNames {
		columns[i].Name = name.GetString_().Sval
	}
	create, err := b.defineNative(into.Rel, columns, into.Options, ifNotExists)
	if err != nil {
		return nil, err
	}
	return &CreateTableAs{Create: create, Query: query, NoData: into.SkipData}, nil
}
