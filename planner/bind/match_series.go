package bind

import (
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

const matchSeries = "match_series"

// A SeriesCatalog is a Catalog whose columns have paths.
type SeriesCatalog interface {
	// MatchSeries returns as literal rows the series that match some patterns, which may be NULL.
	MatchSeries(ctx context.Context, patterns types.Value) (*Relation, error)
}

func (b *binder) matchSeries(s *scope, n *pg.FuncCall) *relation {
	checkPlainCall(matchSeries, n)
	catalog, ok := b.catalog.(SeriesCatalog)
	if !ok {
		refuse(n.Location, "%s here", matchSeries)
	}
	if len(n.Args) != 1 {
		fail(n.Location, sqlerr.UndefinedFunction, "%s takes one argument: patterns, with commas between them", matchSeries)
	}
	patterns := b.fold(b.cast(b.expr(s, n.Args[0]), types.Text, n.Location))
	if patterns.Op != expr.OpConstant {
		refuse(locate(n.Args[0]), "an argument of %s that is not a constant", matchSeries)
	}
	found, err := catalog.MatchSeries(b.ctx, patterns.Value)
	if err != nil {
		raise(locate(n.Args[0]), err)
	}
	return b.literalRows(found)
}
