package incremental

import (
	"maps"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

func (c *circuit) convertJoin(n *plan.Node, j *plan.Join, wanted plan.ColumnSet) (scope, error) {
	if j.Kind == plan.SingleJoin {
		return scope{}, unmaintainable("it has a scalar subquery that could return several rows")
	}
	var sides [2]scope
	for i, input := range n.Inputs {
		var err error
		if sides[i], err = c.convert(input, reading(n, wanted)); err != nil {
			return scope{}, err
		}
	}
	if j.Test != nil {
		return c.convertQuantified(j, sides[0], sides[1], reading(n, wanted)), nil
	}
	p, left, right := c.pair(sides[0], sides[1], j.Keys, j.Condition, wanted)
	switch j.Kind {
	case plan.InnerJoin:
		return scope{c.inner(p), slices.Concat(left, right)}, nil
	case plan.LeftJoin, plan.FullJoin:
		return scope{c.outer(p, j.Kind == plan.FullJoin), slices.Concat(left, right)}, nil
	case plan.AntiJoin:
		return scope{c.unmatched(p, nil), plus(left, 0)}, nil
	case plan.SemiJoin:
		marked := c.marked(p, nil)
		return scope{c.filter(marked, columnsOf(marked)[len(left)]), plus(left, 0)}, nil
	case plan.MarkJoin:
		return scope{c.marked(p, nil), plus(left, j.Mark.ID)}, nil
	default:
		return scope{}, unmaintainable("it has a " + j.Kind.String() + " join")
	}
}

// pair leaves each side only its keys and the columns that are wanted or compared. It
// also returns the ids of each side's columns.
func (c *circuit) pair(left, right scope, keys []plan.JoinKey, condition *expr.Expr, wanted plan.ColumnSet) (p pairing, leftIDs, rightIDs []expr.ColumnID) {
	kept := plan.ColumnSet{}
	maps.Copy(kept, wanted)
	kept.AddRead(condition)
	left, leftKeys := c.narrowed(left, kept, left.exprs(mapped(keys, leftKey))...)
	right, rightKeys := c.narrowed(right, kept, right.exprs(mapped(keys, rightKey))...)
	p = pairing{left: left.relation, right: right.relation, keys: slices.Clone(keys)}
	for i := range p.keys {
		p.keys[i].Left, p.keys[i].Right = leftKeys[i], rightKeys[i]
	}
	if len(condition.Conjuncts()) > 0 {
		p.condition = scope{ids: slices.Concat(left.ids, right.ids)}.expr(condition)
	}
	return p, left.ids, right.ids
}

// convertQuantified handles IN and ANY where NULL is not the same as false, as under NOT.
// The mark is true if some match passes the test, or else NULL if some makes it NULL.
func (c *circuit) convertQuantified(j *plan.Join, left, right scope, kept plan.ColumnSet) scope {
	var marks []expr.ColumnID // stand-ins for ids, which no column of the definition has
	exists := func(right scope, condition *expr.Expr, keys ...plan.JoinKey) *expr.Expr {
		p, ids, _ := c.pair(left, right, plus(j.Keys, keys...), expr.And(j.Condition, condition), kept)
		mark := expr.Column(expr.ColumnID(-1-len(marks)), j.Mark.Type)
		marks, kept[mark.Column] = append(marks, mark.Column), true
		left = scope{c.marked(p, nil), plus(ids, mark.Column)}
		return mark
	}
	var passes, unknown *expr.Expr
	if t := j.Test; t.IsCall(expr.Equal) && reads(t.Args[0], left) && reads(t.Args[1], right) {
		nulls := scope{c.filter(right.relation, right.expr(isNull(t.Args[1]))), right.ids}
		passes = exists(right, nil, plan.JoinKey{Left: t.Args[0], Right: t.Args[1]})
		unknown = expr.Or(exists(nulls, nil), expr.And(isNull(t.Args[0]), exists(right, nil)))
	} else {
		passes, unknown = exists(right, t), exists(right, isNull(t))
	}
	mark := left.expr(choose(passes, expr.Bool(true), when(not(unknown), expr.Bool(false))))
	return scope{c.project(left.relation, plus(columnsOf(left.relation), mark)), plus(left.ids, j.Mark.ID)}
}

// reads reports whether e reads no columns but those of s.
func reads(e *expr.Expr, s scope) bool {
	return !slices.ContainsFunc(e.Columns(), func(id expr.ColumnID) bool { return !slices.Contains(s.ids, id) })
}
