package incremental

import (
	"fmt"
	"maps"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// A scope is a relation, and the columns of the definition that its own stand for.
type scope struct {
	relation
	// ids has 0 for a column that the definition does not have.
	ids []expr.ColumnID
}

// expr restates an expression of the definition over the relation. e may be nil.
func (s scope) expr(e *expr.Expr) *expr.Expr {
	return e.Rewrite(func(x *expr.Expr) *expr.Expr {
		if x.Op == expr.OpColumn {
			return expr.Column(expr.ColumnID(slices.Index(s.ids, x.Column)+1), x.Type)
		}
		if x.Position != 0 { // an epoch's error has no statement to point into
			unplaced := *x
			unplaced.Position = 0
			return &unplaced
		}
		return x
	})
}

func (s scope) exprs(exprs []*expr.Expr) []*expr.Expr { return mapped(exprs, s.expr) }

// narrowed returns s with only the wanted columns, and then any of the extra ones, which
// are over its relation, that it lacks. It also returns where those are.
func (c *circuit) narrowed(s scope, wanted plan.ColumnSet, extra ...*expr.Expr) (scope, []*expr.Expr) {
	var (
		kept []*expr.Expr
		ids  []expr.ColumnID
	)
	for i, column := range columnsOf(s.relation) {
		if id := s.ids[i]; wanted[id] && !slices.Contains(ids, id) {
			kept, ids = append(kept, column), append(ids, id)
		}
	}
	places := mapped(extra, func(e *expr.Expr) *expr.Expr { return expr.Column(expr.ColumnID(intern(&kept, e)+1), e.Type) })
	return scope{c.project(s.relation, kept), append(ids, make([]expr.ColumnID, len(kept)-len(ids))...)}, places
}

// convert returns the relation for n, with those of its columns that are wanted.
func (c *circuit) convert(n *plan.Node, wanted plan.ColumnSet) (scope, error) {
	s, err := c.convertNode(n, wanted)
	if err != nil {
		return scope{}, err
	}
	s, _ = c.narrowed(s, wanted)
	return s, nil
}

// reading returns the wanted columns and those that n reads.
func reading(n *plan.Node, wanted plan.ColumnSet) plan.ColumnSet {
	read := plan.ColumnSet{}
	maps.Copy(read, wanted)
	plan.Visitor{Expr: func(e **expr.Expr) { read.AddRead(*e) }, Source: func(id *expr.ColumnID) { read[*id] = true }}.Visit(n.Op)
	return read
}

func (c *circuit) convertNode(n *plan.Node, wanted plan.ColumnSet) (scope, error) {
	switch op := n.Op.(type) {
	case *plan.Scan:
		read, columns := scope{ids: plan.IDs(op.Read)}, n.Columns()
		return scope{c.source(op.Table, op.Fields, len(columns), read.exprs(op.Filters)), plan.IDs(columns)}, nil
	case *plan.Values, *plan.Series:
		return scope{c.constant(n), plan.IDs(n.Columns())}, nil
	case *plan.SpoolScan:
		spool := c.spools[op.Spool]
		return scope{c.project(spool.relation, spool.exprs(supplied(op.Out, op.From))), plan.IDs(op.Out)}, nil
	case *plan.Union:
		return c.convertUnion(n, op)
	case *plan.Join:
		return c.convertJoin(n, op, wanted)
	case *plan.Limit:
		return c.convertLimit(n, op, wanted)
	case *plan.Recursive:
		return scope{}, unmaintainable("it has WITH RECURSIVE")
	case *plan.Window:
		return c.convertWindow(n, op, wanted)
	case *plan.Project, *plan.Aggregate:
		wanted = nil
	}
	in, err := c.convert(n.Inputs[0], reading(n, wanted))
	if err != nil {
		return scope{}, err
	}
	assigned := func(assignments []plan.Assignment) []*expr.Expr {
		return mapped(assignments, func(a plan.Assignment) *expr.Expr { return in.expr(a.Expr) })
	}
	switch op := n.Op.(type) {
	case *plan.Sort: // left for an aggregate such as array_agg, which has a better reason to give
		return in, nil
	case *plan.Filter:
		return scope{c.filter(in.relation, in.expr(op.Condition)), in.ids}, nil
	case *plan.Project:
		return scope{c.project(in.relation, assigned(op.Out)), plan.IDs(n.Columns())}, nil
	case *plan.Unnest:
		added := n.Columns()[len(n.Inputs[0].Columns()):]
		return scope{c.unnest(in.relation, assigned(op.Lists), op.Ordinality.ID != 0), plus(in.ids, plan.IDs(added)...)}, nil
	case *plan.Aggregate:
		r, err := c.aggregate(in.relation, assigned(op.Keys), mapped(op.Calls, func(call plan.AggregateCall) plan.AggregateCall {
			call.Args, call.Filter = in.exprs(call.Args), in.expr(call.Filter)
			return call
		}))
		return scope{r, plan.IDs(n.Columns())}, err
	}
	return scope{}, unmaintainable(fmt.Sprintf("it has an operator of type %T", n.Op))
}

// supplied returns the references to the columns from, which have the types of out.
func supplied(out []plan.Column, from []expr.ColumnID) []*expr.Expr {
	exprs := make([]*expr.Expr, len(out))
	for i, column := range out {
		exprs[i] = expr.Column(from[i], column.Type)
	}
	return exprs
}

func (c *circuit) convertUnion(n *plan.Node, u *plan.Union) (scope, error) {
	var branches []relation
	for i, input := range n.Inputs {
		in, err := c.convert(input, reading(n, nil))
		if err != nil {
			return scope{}, err
		}
		branches = append(branches, c.project(in.relation, in.exprs(supplied(u.Out, u.From[i]))))
	}
	return scope{c.concatenate(branches...), plan.IDs(u.Out)}, nil
}

func (c *circuit) convertLimit(n *plan.Node, limit *plan.Limit, wanted plan.ColumnSet) (scope, error) {
	input := n.Inputs[0]
	var order []plan.SortKey
	switch op := input.Op.(type) {
	case *plan.Project: // it may hide the order
		return c.convertNode(plan.New(op, plan.New(limit, input.Inputs[0])), wanted)
	case *plan.Sort:
		order, wanted, input = slices.Clone(op.Keys), reading(input, wanted), input.Inputs[0]
	default:
		if isOrdered(input) {
			return scope{}, unmaintainable("it has a LIMIT that relies on the order of a subquery")
		}
	}
	in, err := c.convert(input, wanted)
	if err != nil {
		return scope{}, err
	}
	in, keys := c.narrowed(in, wanted, mapped(order, func(key plan.SortKey) *expr.Expr { return in.expr(key.Expr) })...)
	for i, key := range keys {
		order[i].Expr = key
	}
	r, err := c.top(in.relation, order, limit)
	return scope{r, in.ids}, err
}

func isOrdered(n *plan.Node) bool {
	switch n.Op.(type) {
	case *plan.Sort:
		return true
	case *plan.Filter, *plan.Project, *plan.Limit, *plan.Unnest:
		return isOrdered(n.Inputs[0])
	}
	return false
}
