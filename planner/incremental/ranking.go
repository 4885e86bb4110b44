package incremental

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// A ranking adds to each row its ranks within a partition, of which the top n of each group
// and DISTINCT ON are made. It ranks again the partitions that change.
type ranking struct {
	shape
	// rows are kept by partition.
	rows      *index
	order     []plan.SortKey
	functions []string
}

func (c *circuit) convertWindow(n *plan.Node, w *plan.Window, wanted plan.ColumnSet) (scope, error) {
	for _, call := range w.Calls {
		if len(w.PartitionBy) == 0 || !slices.Contains([]string{"row_number", "rank", "dense_rank"}, call.Name) {
			return scope{}, unmaintainable(fmt.Sprintf("it has the window function %s()", call.Name))
		}
	}
	in, err := c.convert(n.Inputs[0], reading(n, wanted))
	if err != nil {
		return scope{}, err
	}
	order := slices.Clone(w.OrderBy)
	in, keys := c.narrowed(in, wanted, in.exprs(plus(w.PartitionBy, mapped(order, func(key plan.SortKey) *expr.Expr { return key.Expr })...))...)
	for i, key := range keys[len(w.PartitionBy):] {
		order[i].Expr = key
		c.describe([]*expr.Expr{key}, order[i].Descending, order[i].NullsFirst)
	}
	r := &ranking{rows: c.index(in.relation, keys[:len(w.PartitionBy)], nil), order: order}
	columns, ids := slices.Clone(in.columnTypes()), slices.Clone(in.ids)
	for _, call := range w.Calls {
		columns, ids = append(columns, types.Int64), append(ids, call.Out.ID)
		r.functions = append(r.functions, call.Name)
	}
	r.shape = c.newShape(columns, "ranking", r.rows, r.functions)
	return scope{r, ids}, nil
}

func (r *ranking) delta(e *epoch) *flow {
	changes := e.changes(r.rows)
	if changes == nil {
		return nil
	}
	if e.building {
		return r.ranked(changes.read())
	}
	old := r.rows.table.find(changes.read(), search{kind: plan.SemiJoin, keys: r.rows.table.keys}).share()
	return union(r.ranked(union(old.read(), changes.read()).settled()), r.ranked(old.read()).negated()).consolidated()
}

// ranked ranks whole partitions, whose weights are positive.
func (r *ranking) ranked(f *flow) *flow {
	f = repeated(f).weighted(bigint(1)).flat()
	f.grows = true
	rows := f.columns
	for _, name := range r.functions {
		w := &plan.Window{PartitionBy: allOver(r.rows.table.keys, rows), OrderBy: slices.Clone(r.order)}
		for i, key := range r.order {
			w.OrderBy[i].Expr = over(key.Expr, rows)
		}
		if name == "row_number" { // the same rows must get the same numbers each time
			w.OrderBy = append(w.OrderBy, mapped(f.columns, func(column *expr.Expr) plan.SortKey { return plan.SortKey{Expr: traits.Exact(column)} })...)
		}
		w.Calls = []plan.WindowCall{{Name: name, Frame: plan.Frame{End: plan.FrameBound{Kind: plan.CurrentRow}}, Out: f.e.column(types.Int64)}}
		f = f.with(plus(f.columns, w.Calls[0].Out.Ref())...)
		f.node = plan.New(w, f.node)
	}
	return f
}
