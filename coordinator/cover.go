package coordinator

import (
	"cmp"
	"context"
	"slices"

	"github.com/querndb/quern/coordinator/views"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/cover"
)

// offers returns those of the materialized views that may cover a part of a plan.
func (q *query) offers(ctx context.Context, logical *plan.Query, modifies []*plan.Modify) []views.Offer {
	q.answeredFrom = nil
	deletes := slices.ContainsFunc(modifies, func(m *plan.Modify) bool { return m.Delete })
	if !q.coverable || !q.settings.useViews || !q.settings.rewrites || deletes {
		return nil
	}
	var tables []*plan.Table
	for _, n := range scans(&plan.Fragment{Roots: []*plan.Node{logical.Root}, Spools: logical.Spools}) {
		tables = append(tables, n.Op.(*plan.Scan).Table)
	}
	return q.c.views.Offers(ctx, tables, cmp.Or(q.settings.worker.TimeZone, "UTC"))
}

// useViews answers what it can of a plan from views, which are held with its tables. So both
// the choice and the rows are those of the query's own snapshot.
func (q *query) useViews(ctx context.Context, logical *plan.Query, offers []views.Offer) {
	staleness := q.settings.viewStaleness
	if q.modifies() {
		staleness = 0 // old rows are not to be stored as new
	}
	uses := map[*plan.Table]views.Use{}
	var candidates []cover.Candidate
	for _, offer := range offers {
		if use, ok := q.c.views.Accept(q.native.hold.State, offer, staleness); ok {
			uses[use.Table], candidates = use, append(candidates, use.Candidate)
		}
	}
	env := q.env
	env.Done = ctx.Done()
	for _, table := range cover.Rewrite(logical, env, candidates) {
		q.answeredFrom = append(q.answeredFrom, uses[table])
	}
}
