package planner

import (
	"context"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
)

// A recorder notes what the names of a statement, not those of its views, stand for.
type recorder struct {
	Catalog
	found map[Name]*Relation
}

func (r recorder) Relation(ctx context.Context, name Name) (_ *Relation, err error) {
	if bind.EnclosingView(ctx) != nil {
		return r.Catalog.Relation(ctx, name)
	}
	relation := r.found[name]
	if relation == nil {
		relation, err = r.Catalog.Relation(ctx, name)
		r.found[name] = relation
	}
	return relation, err
}

// MatchSeries implements bind.SeriesCatalog.
func (r recorder) MatchSeries(ctx context.Context, patterns types.Value) (*Relation, error) {
	if catalog, ok := r.Catalog.(bind.SeriesCatalog); ok {
		return catalog.MatchSeries(ctx, patterns)
	}
	return nil, sqlerr.Unsupported("match_series here")
}

// sources returns those of a query that was bound through r.
func (r recorder) sources(query *Query) (sources []Source) {
	used := UsedFields(query.Plan)
	for _, name := range query.Reads {
		relation := r.found[name]
		sources = append(sources, Source{Written: name, Relation: relation, Used: slices.Compact(slices.Sorted(slices.Values(used[relation.Table])))})
	}
	return sources
}

// UsedFields returns the columns of native tables to which an unpruned plan refers.
func UsedFields(query *plan.Query) map[*plan.Table][]plan.FieldID {
	var scans []*plan.Scan
	referenced := map[expr.ColumnID]bool{}
	visitor := plan.Visitor{
		Source: func(id *expr.ColumnID) { referenced[*id] = true },
		Expr: func(e **expr.Expr) {
			for _, id := range (*e).Columns() {
				referenced[id] = true
			}
		},
	}
	visit := func(n *plan.Node) {
		visitor.Visit(n.Op)
		if scan, ok := n.Op.(*plan.Scan); ok && scan.Table.Native != nil {
			scans = append(scans, scan)
		}
	}
	query.Root.Walk(visit)
	for _, spool := range query.Spools {
		spool.Root.Walk(visit)
	}
	used := map[*plan.Table][]plan.FieldID{}
	for _, scan := range scans {
		for i, column := range scan.Read {
			if referenced[column.ID] {
				used[scan.Table] = append(used[scan.Table], scan.Table.Native.Fields[scan.Fields[i]].ID)
			}
		}
	}
	return used
}
