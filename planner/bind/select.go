package bind

import (
	"maps"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// A clause is a place for an expression, which decides what calls it may hold.
type clause struct {
	name                      string
	aggregates, windows, sets bool
	// standalone says that no operator can compute a part of the expression ahead of it.
	standalone bool
}

var (
	selectClause  = clause{name: "SELECT", aggregates: true, windows: true, sets: true}
	orderByClause = clause{name: "ORDER BY", aggregates: true, windows: true, sets: true}
	groupByClause = clause{name: "GROUP BY", sets: true}
	havingClause  = clause{name: "HAVING", aggregates: true}
	// An aggregate within another is fine if it belongs to an outer query.
	aggregateArguments = clause{name: "the arguments of an aggregate", aggregates: true}
)

// A block collects what the expressions of one SELECT ask to have computed.
type block struct {
	clause clause
	// references counts the uses of the block's FROM items, by it or by its subqueries.
	references int
	// inputOrder is the order of the only FROM item, if that is a sorted query. As in
	// PostgreSQL, what has no order of its own sees the rows in this one.
	inputOrder []plan.SortKey

	// written holds the entries of the select list that have subqueries, and those and the terms of
	// ORDER BY that have unshared calls. Never Equal once bound, they are matched by their trees.
	written []writtenTarget
	// unshared counts the times that mayShare has refused, or once has made a column.
	unshared int
	// operands are the columns of once, without their twins.
	operands []plan.Assignment

	aggregates   []plan.AggregateCall
	groupings    []groupingCall
	namedWindows map[string]*pg.WindowDef
	windows      []*plan.Window
	sets         []plan.Assignment

	grid *grid
	// series is the window of the calls that take theirs from grid; the first is at
	// seriesAt. seriesTime stands for the start of a window.
	series     *plan.Window
	seriesAt   location
	seriesTime plan.Column
}

// mayShare reports whether the call that op holds can take the result of an earlier one like it.
func (k *block) mayShare(op plan.Op) bool {
	if traits.IsVolatile(op) {
		k.unshared++
		return false
	}
	return true
}

// in binds an expression of the given clause.
func (b *binder) in(s *scope, c clause, n *pg.Node) *expr.Expr {
	defer s.block.enter(c)()
	return b.expr(s, n)
}

// enter starts a clause, and returns the function that ends it.
func (k *block) enter(c clause) (leave func()) {
	previous := k.clause
	k.clause = c
	return func() { k.clause = previous }
}

// query binds any query. Outer is what it can see of the queries around it.
func (b *binder) query(q *pg.SelectStmt, outer *scope) *relation {
	b.checkBudget()
	switch {
	case q.IntoClause != nil:
		fail(q.IntoClause.GetRel().GetLocation(), sqlerr.SyntaxError, "SELECT ... INTO is not allowed here")
	case len(q.LockingClause) > 0:
		refuse(nowhere, "locking rows with FOR UPDATE or FOR SHARE")
	}
	outer = b.with(q.WithClause, outer)
	var r *relation
	switch {
	case len(q.ValuesLists) > 0:
		r = b.values(q.ValuesLists, outer)
	case q.Larg != nil:
		r = b.setOperation(q, b.query(q.Larg, outer), b.query(q.Rarg, outer))
	default:
		return b.selectBlock(q, outer)
	}
	return b.sortAndLimit(q, r, outer)
}

// sortAndLimit applies the last clauses of a VALUES or a set operation.
func (b *binder) sortAndLimit(q *pg.SelectStmt, r *relation, outer *scope) *relation {
	if len(q.SortClause) == 0 && q.LimitCount == nil && q.LimitOffset == nil {
		return r
	}
	s := &scope{parent: outer, block: &block{}}
	s.columns = variablesOf(r.columns)
	s.outputs = s.columns
	return b.finishSelect(&pg.SelectStmt{
		SortClause: q.SortClause, LimitCount: q.LimitCount, LimitOffset: q.LimitOffset, LimitOption: q.LimitOption,
	}, s, r.node)
}

func (b *binder) selectBlock(q *pg.SelectStmt, outer *scope) *relation {
	s := &scope{parent: outer, block: &block{}}
	node := b.from(s, q.FromClause)
	if q.WhereClause != nil {
		node = b.filter(node, b.condition(s, clause{name: "WHERE"}, q.WhereClause))
	}
	s.block.nameWindows(q.WindowClause)
	s.outputs = b.targets(s, q.TargetList)
	return b.finishSelect(q, s, node)
}

// An output is the part of a SELECT that is computed last.
type output struct {
	targets    []variable
	literals   map[int]*expr.Expr
	order      []plan.SortKey
	distinct   bool
	distinctOn []*expr.Expr
}

// rewrite replaces each expression of o.
func (o *output) rewrite(replace func(*expr.Expr) *expr.Expr) {
	for i := range o.targets {
		o.targets[i].value = replace(o.targets[i].value)
	}
	for i := range o.order {
		o.order[i].Expr = replace(o.order[i].Expr)
	}
	for i := range o.distinctOn {
		o.distinctOn[i] = replace(o.distinctOn[i])
	}
}

// finishSelect plans what follows WHERE, given the select list in s.outputs.
func (b *binder) finishSelect(q *pg.SelectStmt, s *scope, node *plan.Node) *relation {
	k, o := s.block, b.output(q, s)
	groups := b.groupBy(q, s)
	var having *expr.Expr
	if q.HavingClause != nil {
		having = b.condition(s, havingClause, q.HavingClause)
	}
	grouped := len(q.GroupClause) > 0 || having != nil || len(k.aggregates) > 0 || len(k.groupings) > 0
	if node = b.restrictToGrid(k, node, groups); grouped {
		var g *grouping
		node, g = b.aggregate(s, node, groups)
		if k.grid != nil {
			node = b.fillGrid(k.grid, node)
			b.settleSeriesTime(k, g)
		}
		o.rewrite(g.liftOutput)
		maps.DeleteFunc(o.literals, func(i int, literal *expr.Expr) bool {
			return o.targets[i].value.Op != expr.OpConstant && !literal.Value.IsNull() // it has become a key
		})
		g.liftBlock(k)
		node = b.filter(node, g.lift(having))
	}
	for _, window := range k.windows {
		node = plan.New(window, b.attach(node, exprsOf(window)...))
	}
	// A sorted input stays sorted for a LIMIT or an ARRAY(…), but decorrelation needs to be told.
	plain := !grouped && len(k.windows) == 0 && len(k.sets) == 0 && len(q.DistinctClause) == 0
	node = b.expandSets(node, k.sets)
	if plain && len(o.order) == 0 && s.parent.inQuery() {
		o.order = k.inputOrder
	}
	return b.limit(q, s, b.project(node, o))
}

// inQuery reports whether there is an enclosing query that could be referred to.
func (s *scope) inQuery() bool { return s != nil && (s.block != nil || s.parent.inQuery()) }

func (b *binder) output(q *pg.SelectStmt, s *scope) *output {
	o := &output{}
	for i, target := range s.outputs {
		if target.value.Type.Kind == types.KindUnknown {
			if o.literals == nil {
				o.literals = map[int]*expr.Expr{}
			}
			o.literals[i] = target.value
			s.outputs[i].value = expr.Constant(types.Text, target.value.Value)
		}
	}
	o.targets = slices.Clone(s.outputs)
	o.distinct = len(q.DistinctClause) == 1 && q.DistinctClause[0].GetNode() == nil
	for _, n := range q.SortClause {
		by := n.GetSortBy()
		key := sortKey(by, b.outputTerm(s, by.Node, "ORDER BY"))
		if i := slices.IndexFunc(o.targets, func(v variable) bool { return b.same(v.value, key.Expr) }); i >= 0 {
			key.Expr = o.targets[i].value
		} else if o.distinct {
			fail(locate(by.Node), sqlerr.InvalidColumnReference, "for SELECT DISTINCT, ORDER BY expressions must appear in select list")
		}
		o.order = append(o.order, key)
	}
	if !o.distinct {
		for _, n := range q.DistinctClause {
			e := b.outputTerm(s, n, "DISTINCT ON")
			if i := slices.IndexFunc(o.order, func(key plan.SortKey) bool { return b.same(key.Expr, e) }); i >= 0 {
				e = o.order[i].Expr
			}
			o.distinctOn = append(o.distinctOn, e)
		}
		o.checkDistinctOn(q)
	}
	return o
}

// checkDistinctOn requires that ORDER BY has all of DISTINCT ON before anything else.
func (o *output) checkDistinctOn(q *pg.SelectStmt) {
	missing := slices.Clone(o.distinctOn)
	for _, key := range o.order {
		if len(missing) > 0 && !slices.ContainsFunc(o.distinctOn, key.Expr.Equal) {
			fail(locate(q.DistinctClause[0]), sqlerr.InvalidColumnReference, "SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
		missing = slices.DeleteFunc(missing, key.Expr.Equal)
	}
}

// project computes the select list, then applies DISTINCT and ORDER BY.
func (b *binder) project(node *plan.Node, o *output) *relation {
	o.rewrite(func(e *expr.Expr) *expr.Expr {
		node = b.attach(node, e)
		return e
	})
	p, r := b.newProjection(node), &relation{literals: o.literals}
	for _, target := range o.targets {
		r.columns = append(r.columns, p.add(target.name, target.value))
	}
	for _, key := range o.order {
		key.Expr = p.share("key", key.Expr).Ref()
		if !slices.ContainsFunc(r.order, func(earlier plan.SortKey) bool { return earlier.Expr.Equal(key.Expr) }) {
			r.order = append(r.order, key)
		}
	}
	partition := make([]*expr.Expr, len(o.distinctOn))
	for i, e := range o.distinctOn {
		partition[i] = p.share("key", e).Ref()
	}
	r.node = plan.New(&plan.Project{Out: p.out}, node)
	switch {
	case o.distinct:
		r.node = distinct(r.node, r.columns)
	case len(partition) > 0:
		within := slices.DeleteFunc(slices.Clone(r.order), func(key plan.SortKey) bool {
			return slices.ContainsFunc(partition, key.Expr.Equal)
		})
		numbered, number := b.number("row_number", r.node, partition, within)
		r.node = filtered(numbered, expr.Predicate(expr.LessEqual, number, bigint(1)))
	}
	return r
}
