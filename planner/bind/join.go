package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/internal/traits"
)

var joinKinds = map[pg.JoinType]plan.JoinKind{
	pg.JoinType_JOIN_INNER: plan.InnerJoin, pg.JoinType_JOIN_LEFT: plan.LeftJoin,
	pg.JoinType_JOIN_RIGHT: plan.RightJoin, pg.JoinType_JOIN_FULL: plan.FullJoin,
}

// join binds a JOIN. The names in s are those of the FROM items before it.
func (b *binder) join(s *scope, n *pg.JoinExpr) source {
	left := b.fromItem(s, n.Larg)
	laterals := b.laterals
	right := b.fromItem(&scope{namespace: s.plus(left.namespace), parent: s.parent, block: s.block}, n.Rarg)
	op := &plan.Join{Kind: joinKinds[n.Jointype]}
	op.Lateral = b.laterals != laterals && traits.PlanReads(right.node, plan.SetOf(left.node.Columns()))
	if op.Lateral && op.Kind != plan.InnerJoin && op.Kind != plan.LeftJoin {
		fail(nowhere, sqlerr.InvalidColumnReference, "the combining JOIN type must be INNER or LEFT for a LATERAL reference")
	}

	result := source{namespace: left.plus(right.namespace)}
	switch {
	case n.Quals != nil:
		on := &scope{namespace: result.namespace, parent: s.parent, block: s.block}
		op.Condition = b.condition(on, clause{name: "JOIN conditions"}, n.Quals)
	case n.IsNatural:
		result.columns = b.using(op, commonNames(left.columns, right.columns), left.columns, right.columns)
	case len(n.UsingClause) > 0:
		result.columns = b.using(op, names(n.UsingClause), left.columns, right.columns)
		if alias := n.JoinUsingAlias; alias != nil {
			merged := &table{name: alias.Aliasname, columns: result.columns[:len(n.UsingClause)]}
			result.namespace = result.plus(namespace{tables: []*table{merged}})
		}
	}
	result.node = b.joinOn(op, left.node, right.node)
	if n.Alias != nil {
		t := &table{columns: slices.Clone(result.columns), node: result.node}
		t.rename(n.Alias)
		result.namespace = namespace{[]*table{t}, t.columns}
	}
	return result
}

func commonNames(left, right []variable) []string {
	var common []string
	for _, v := range left {
		if !slices.Contains(common, v.name) && slices.ContainsFunc(right, func(w variable) bool { return w.name == v.name }) {
			common = append(common, v.name)
		}
	}
	return common
}

// using gives op its condition, and returns the columns of the join: the merged
// ones, then the rest.
func (b *binder) using(op *plan.Join, common []string, left, right []variable) []variable {
	var columns []variable
	for i, name := range common {
		if slices.Contains(common[:i], name) {
			fail(nowhere, sqlerr.DuplicateColumn, "column name %q appears more than once in USING clause", name)
		}
		l, r := usingColumn(left, name, "left"), usingColumn(right, name, "right")
		both := b.unify(nowhere, l, r)
		op.Condition = expr.And(op.Condition, b.call(nowhere, expr.Equal, l, r))
		merged := both[0]
		switch op.Kind {
		case plan.RightJoin:
			merged = both[1]
		case plan.FullJoin:
			merged = b.coalesce(nowhere, both...)
		default:
		}
		columns = append(columns, variable{name, merged})
	}
	for _, v := range slices.Concat(left, right) {
		if !slices.Contains(common, v.name) {
			columns = append(columns, v)
		}
	}
	return columns
}

func usingColumn(columns []variable, name, side string) *expr.Expr {
	e := lookup(columns, name, nowhere)
	if e == nil {
		err := sqlerr.New(sqlerr.UndefinedColumn, "column %q specified in USING clause does not exist in %s table", name, side)
		raise(nowhere, suggest(err, "column", name, variableNames(columns)))
	}
	return e
}

// joinOn builds a join, and finds a place for each subquery in its condition.
func (b *binder) joinOn(op *plan.Join, left, right *plan.Node) *plan.Node {
	if !b.waits(op.Condition) {
		return plan.New(op, left, right)
	}
	if op.Kind == plan.InnerJoin {
		return b.filter(plan.New(&plan.Join{Lateral: op.Lateral}, left, right), op.Condition)
	}
	// A subquery that reads one side is computed on that side.
	op.Condition.Walk(func(e *expr.Expr) {
		switch {
		case b.subqueries[e.Column] == nil:
		case !b.readsThroughSubqueries(e, plan.SetOf(right.Columns())):
			left = b.attach(left, e)
		case !b.readsThroughSubqueries(e, plan.SetOf(left.Columns())):
			right = b.attach(right, e)
		}
	})
	if !b.waits(op.Condition) {
		return plan.New(op, left, right)
	}
	switch op.Kind {
	case plan.FullJoin:
		refuse(nowhere, "a subquery, or a volatile subject of CASE, that reads both sides in the condition of a FULL JOIN")
	case plan.RightJoin:
		left, right = right, left
	default:
	}
	return plan.New(&plan.Join{Kind: plan.LeftJoin, Lateral: true}, left, b.filter(right, op.Condition))
}
