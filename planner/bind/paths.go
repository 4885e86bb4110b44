package bind

import (
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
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

// noteBarred takes the columns of a scan, and the Relation.Barred of its table.
func (b *binder) noteBarred(columns []plan.Column, barred map[int]error) {
	for i, refusal := range barred {
		if b.barred == nil {
			b.barred = map[expr.ColumnID]error{}
		}
		b.barred[columns[i].ID] = refusal
	}
}

// refuseBarred fails if a plan refers to a barred column.
func (b *binder) refuseBarred(query *plan.Query) {
	if b.barred == nil {
		return
	}
	check := func(id *expr.ColumnID) {
		if refusal := b.barred[*id]; refusal != nil {
			raise(nowhere, refusal)
		}
	}
	visitor := plan.Visitor{Source: check, Expr: func(e **expr.Expr) {
		for _, id := range (*e).Columns() {
			check(&id)
		}
	}}
	whole := plan.Fragment{Roots: []*plan.Node{query.Root}, Spools: query.Spools}
	whole.Walk(func(n *plan.Node) { visitor.Visit(n.Op) })
}
