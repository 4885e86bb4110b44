package bind

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// setOperation combines the two sides of q.
func (b *binder) setOperation(q *pg.SelectStmt, left, right *relation) *relation {
	common := commonTypes(strings.TrimPrefix(q.Op.String(), "SETOP_"), left, right)
	left, right = b.convert(left, common), b.convert(right, common)
	var r *relation
	switch {
	case q.Op == pg.SetOperation_SETOP_UNION:
		r = b.unionAll(!q.All, left, right)
	case q.All:
		return b.bagOperation(q.Op, left, right)
	default:
		join := &plan.Join{Kind: plan.SemiJoin, Condition: sameRow(left.columns, right.columns)}
		if q.Op == pg.SetOperation_SETOP_EXCEPT {
			join.Kind = plan.AntiJoin
		}
		r = &relation{node: plan.New(join, left.node, right.node), columns: left.columns}
	}
	if !q.All {
		r.node = distinct(r.node, r.columns)
	}
	return r
}

func commonTypes(operation string, left, right *relation) []types.Type {
	if len(left.columns) != len(right.columns) {
		fail(nowhere, sqlerr.SyntaxError, "each %s query must have the same number of columns", operation)
	}
	common := make([]types.Type, len(left.columns))
	for i := range common {
		l, r := left.value(i).Type, right.value(i).Type
		t, ok := types.Common(l, r)
		if !ok {
			fail(nowhere, sqlerr.DatatypeMismatch, "%s types %s and %s cannot be matched, in column %q",
				operation, l, r, left.columns[i].Name)
		}
		if common[i] = t; t.Kind == types.KindUnknown {
			common[i] = types.Text
		}
	}
	return common
}

// convert casts the columns of r.
func (b *binder) convert(r *relation, to []types.Type) *relation {
	values := make([]*expr.Expr, len(to))
	for i, t := range to {
		values[i] = b.cast(r.value(i), t, nowhere)
	}
	if slices.EqualFunc(plan.Types(r.columns), to, types.Type.Equal) {
		return r
	}
	p := b.newProjection(r.node)
	for i, c := range r.columns {
		p.add(c.Name, values[i])
	}
	return &relation{node: plan.New(&plan.Project{Out: p.out}, r.node), columns: plan.Assigned(p.out)}
}

// unionAll appends relations of the same types. Unions among them are merged in,
// and so are distinct unions if the caller is to remove duplicates anyway.
func (b *binder) unionAll(willDeduplicate bool, parts ...*relation) *relation {
	union := &plan.Union{Out: b.fresh(parts[0].columns)}
	result := plan.New(union)
	for _, part := range parts {
		node := part.node
		if group, ok := node.Op.(*plan.Aggregate); ok && willDeduplicate && len(group.Calls) == 0 && group.Sets == nil {
			if below, ok := node.Inputs[0].Op.(*plan.Union); ok && slices.Equal(plan.IDs(below.Out), plan.IDs(part.columns)) {
				node = node.Inputs[0]
			}
		}
		if inner, ok := node.Op.(*plan.Union); ok && slices.Equal(plan.IDs(inner.Out), plan.IDs(part.columns)) {
			result.Inputs, union.From = append(result.Inputs, node.Inputs...), append(union.From, inner.From...)
		} else {
			result.Inputs, union.From = append(result.Inputs, node), append(union.From, plan.IDs(part.columns))
		}
	}
	return &relation{node: result, columns: slices.Clone(union.Out)}
}

// fresh returns new columns with the same names and types.
func (b *binder) fresh(columns []plan.Column) []plan.Column {
	result := make([]plan.Column, len(columns))
	for i, c := range columns {
		result[i] = b.namer.Column(c.Name, c.Type)
	}
	return result
}

func sameRow(left, right []plan.Column) *expr.Expr {
	terms := make([]*expr.Expr, len(left))
	for i := range left {
		terms[i] = expr.Predicate(expr.NotDistinct, left[i].Ref(), right[i].Ref())
	}
	return expr.And(terms...)
}

// bagOperation is INTERSECT ALL or EXCEPT ALL. It counts each row on both sides, and
// repeats it as often as the counts say.
func (b *binder) bagOperation(op pg.SetOperation, left, right *relation) *relation {
	counted := func(r *relation) (*plan.Node, *expr.Expr) {
		count := plan.AggregateCall{Name: "count", Out: b.namer.Column("count", types.Int64)}
		return plan.New(&plan.Aggregate{Keys: plan.Pass(r.columns...), Calls: []plan.AggregateCall{count}}, r.node), count.Out.Ref()
	}
	leftGroups, leftCount := counted(left)
	rightGroups, rightCount := counted(right)
	join := &plan.Join{Condition: sameRow(left.columns, right.columns)}
	times := b.call(nowhere, "least", leftCount, rightCount)
	if op == pg.SetOperation_SETOP_EXCEPT {
		join.Kind, times = plan.LeftJoin, b.call(nowhere, "-", leftCount, b.coalesce(nowhere, rightCount, bigint(0)))
	}
	copies := plan.Assignment{Column: b.namer.Column("copy", types.Int64), Expr: b.call(nowhere, "generate_series", bigint(1), times)}
	node := plan.New(&plan.Unnest{Lists: []plan.Assignment{copies}}, plan.New(join, leftGroups, rightGroups))
	return &relation{node: node, columns: left.columns}
}

// values binds a VALUES list.
func (b *binder) values(lists []*pg.Node, outer *scope) *relation {
	s := &scope{parent: outer, block: &block{clause: clause{name: "VALUES"}}}
	values := &plan.Values{Rows: make([][]*expr.Expr, len(lists))}
	for i, list := range lists {
		items := list.GetList().Items
		if values.Rows[i] = b.exprs(s, items); len(items) != len(values.Rows[0]) {
			fail(locate(items[0]), sqlerr.SyntaxError, "VALUES lists must all be the same length")
		}
	}
	if len(values.Rows[0]) > MaxColumns {
		fail(nowhere, sqlerr.TooManyColumns, "VALUES lists can have at most %d entries", MaxColumns)
	}
	column := make([]*expr.Expr, len(lists))
	for j, first := range lists[0].GetList().Items {
		for i, row := range values.Rows {
			column[i] = row[j]
		}
		for i, e := range b.unify(locate(first), column...) {
			values.Rows[i][j] = e
		}
		values.Out = append(values.Out, b.namer.Column("column"+strconv.Itoa(j+1), values.Rows[0][j].Type))
	}
	return b.valuesRelation(values)
}
