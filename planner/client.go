package planner

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/sqlerr"
)

// CopyToClient returns the query and the options of a COPY … TO STDOUT. The options
// are text, as Catalog.Files takes them.
func CopyToClient(s Statement) (query Statement, options map[string]string, err error) {
	n := s.Tree.GetCopyStmt()
	if n.Relation == nil && n.Query.GetSelectStmt() == nil {
		return s, nil, sqlerr.Unsupported("COPY of a statement that is not a query").At(s.Offset + 1)
	}
	s.Tree = &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: copiedQuery(n)}}
	options, err = optionMap(n.Options)
	return s, options, err
}
