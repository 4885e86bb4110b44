package decorrelate

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// A singleRow is a subplan that makes exactly one row, and then only computes on
// it or drops it. Joining it to a row is extending that row.
type singleRow struct {
	// source is an Aggregate without keys, or a Values of one row.
	source *plan.Node
	// steps are Projects and Filters, from the source up.
	steps []plan.Op
}

func findSingleRow(n *plan.Node) *singleRow {
	var steps []plan.Op
	for ; ; n = n.Inputs[0] {
		switch op := n.Op.(type) {
		case *plan.Project, *plan.Filter:
			steps = append(steps, op)
			continue
		case *plan.Sort:
			continue
		case *plan.Limit:
			if op.Offset == 0 && op.Count != 0 {
				continue
			}
			return nil
		case *plan.Aggregate:
			if len(op.Keys) > 0 || op.Sets != nil {
				return nil
			}
		case *plan.Values:
			if len(op.Rows) != 1 {
				return nil
			}
		default:
			return nil
		}
		slices.Reverse(steps)
		return &singleRow{n, steps}
	}
}

// extend flattens a lateral join to a single row, or returns nil if that needs a domain.
func (p puller) extend(n *plan.Node, row *singleRow) *plan.Node {
	left := n.Inputs[0]
	aggregate, ok := row.source.Op.(*plan.Aggregate)
	if !ok {
		values := row.source.Op.(*plan.Values)
		computed := make([]plan.Assignment, len(values.Out))
		for i, c := range values.Out {
			computed[i] = plan.Assignment{Column: c, Expr: values.Rows[0][i]}
		}
		return p.finishRow(n, left, computed, row.steps)
	}
	groups := p.aggregate(aggregate, p.pull(row.source.Inputs[0]))
	if groups == nil {
		return nil
	}
	return p.joinGroups(n, left, groups.node, conjunction(groups.predicates...), row.steps)
}

// joinGroups finishes the lateral join n to a single row that has become an
// Aggregate with a group for each row of left that has any input. The other rows
// get what each call gives for no input.
func (d *decorrelator) joinGroups(n, left, groups *plan.Node, on *expr.Expr, steps []plan.Op) *plan.Node {
	aggregate := *groups.Op.(*plan.Aggregate)
	aggregate.Calls = slices.Clone(aggregate.Calls)
	results := make([]plan.Assignment, len(aggregate.Calls))
	for i, call := range aggregate.Calls {
		found := d.namer.Column(call.Out.Name, call.Out.Type)
		aggregate.Calls[i].Out = found
		results[i] = plan.Assignment{Column: call.Out, Expr: found.Ref()}
		if call.Counts() {
			results[i].Expr = coalesce(found.Ref(), bigint(0))
		}
	}
	joined := plan.New(&plan.Join{Kind: plan.LeftJoin, Condition: on}, left, plan.New(&aggregate, groups.Inputs...))
	return d.finishRow(n, joined, results, steps)
}

// finishRow computes the rest of the single row on input, which has a row for each
// left row of the lateral join n, and then does what n's kind asks.
func (d *decorrelator) finishRow(n, input *plan.Node, first []plan.Assignment, steps []plan.Op) *plan.Node {
	join := n.Op.(*plan.Join)
	// The row's columns get new ids, so that the old ones are free for the result.
	current := map[expr.ColumnID]*expr.Expr{}
	var present *expr.Expr
	for _, step := range append([]plan.Op{&plan.Project{Out: first}}, steps...) {
		switch step := step.(type) {
		case *plan.Filter:
			present = when(present, step.Condition.Substitute(current), expr.Bool(false))
		case *plan.Project:
			input = d.compute(input, step.Out, present, current)
		}
	}
	if join.Condition != nil {
		present = when(present, join.Condition.Substitute(current), expr.Bool(false))
	}
	switch join.Kind {
	case plan.InnerJoin, plan.SemiJoin:
		input = filter(input, present)
	case plan.AntiJoin:
		input = filter(input, when(present, expr.Bool(false), expr.Bool(true)))
	case plan.MarkJoin:
		current[join.Mark.ID] = when(present, expr.And(join.Test.Substitute(current)), expr.Bool(false))
	default:
		for id, e := range current {
			current[id] = when(present, e, null(e.Type))
		}
	}
	return project(input, n.Columns(), current)
}

// compute adds columns to the rows of input for which present holds, and notes in
// current what now stands for each.
func (d *decorrelator) compute(input *plan.Node, assignments []plan.Assignment, present *expr.Expr, current map[expr.ColumnID]*expr.Expr) *plan.Node {
	var added []plan.Assignment
	for _, a := range assignments {
		e := a.Expr.Substitute(current)
		if e.Op != expr.OpColumn {
			column := d.namer.Column(a.Column.Name, a.Column.Type)
			added = append(added, plan.Assignment{Column: column, Expr: when(present, e, null(e.Type))})
			e = column.Ref()
		}
		current[a.Column.ID] = e
	}
	if len(added) == 0 {
		return input
	}
	return plan.New(&plan.Project{Out: append(plan.Pass(input.Columns()...), added...)}, input)
}

// unnestInPlace flattens an inner lateral join to the elements of lists made from
// the outer row, by unnesting the left side itself. It returns nil for any other.
func (p puller) unnestInPlace(n *plan.Node) *plan.Node {
	left := n.Inputs[0]
	var graft func(*plan.Node) *plan.Node
	graft = func(n *plan.Node) *plan.Node {
		op := n.Op
		switch original := op.(type) {
		case *plan.Values:
			if len(original.Out) == 0 && len(original.Rows) == 1 {
				return left
			}
			return nil
		case *plan.Project:
			op = &plan.Project{Out: append(plan.Pass(left.Columns()...), original.Out...)}
		case *plan.Unnest, *plan.Filter:
		default:
			return nil
		}
		if input := graft(n.Inputs[0]); input != nil {
			return plan.New(op, input)
		}
		return nil
	}
	if grafted := graft(n.Inputs[1]); grafted != nil {
		return filter(grafted, n.Op.(*plan.Join).Condition)
	}
	return nil
}
