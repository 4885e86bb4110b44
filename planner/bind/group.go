package bind

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// groups is a bound GROUP BY.
type groups struct {
	keys []*expr.Expr
	// sets index keys, each in ascending order. There is at least one.
	sets [][]int
}

func (b *binder) groupBy(q *pg.SelectStmt, s *scope) *groups {
	g := &groups{sets: [][]int{nil}}
	for _, n := range q.GroupClause {
		var product [][]int
		factors := b.groupingSets(s, g, n)
		checkSetCount(len(factors)*len(g.sets), n)
		for _, set := range g.sets {
			for _, factor := range factors {
				product = append(product, unionOf(set, factor))
			}
		}
		g.sets = product
	}
	if q.GroupDistinct {
		slices.SortFunc(g.sets, slices.Compare)
		g.sets = slices.CompactFunc(g.sets, slices.Equal)
	}
	return g
}

func checkSetCount(count int, n *pg.Node) {
	if count > MaxGroupingSets {
		fail(locate(n), sqlerr.StatementTooComplex, "too many grouping sets present (maximum %d)", MaxGroupingSets)
	}
}

func unionOf(sets ...[]int) []int {
	all := slices.Concat(sets...)
	slices.Sort(all)
	return slices.Compact(all)
}

// groupingSets returns the sets that one element of GROUP BY stands for.
func (b *binder) groupingSets(s *scope, g *groups, n *pg.Node) [][]int {
	set := n.GetGroupingSet()
	if set == nil {
		return [][]int{b.groupingKeys(s, g, n)}
	}
	var sets [][]int
	if set.Kind != pg.GroupingSetKind_GROUPING_SET_SETS {
		sets = [][]int{nil}
	}
	for _, element := range set.Content {
		switch set.Kind {
		case pg.GroupingSetKind_GROUPING_SET_ROLLUP:
			sets = slices.Insert(sets, 0, unionOf(sets[0], b.groupingKeys(s, g, element)))
		case pg.GroupingSetKind_GROUPING_SET_CUBE:
			keys := b.groupingKeys(s, g, element)
			var doubled [][]int
			for _, without := range sets {
				doubled = append(doubled, unionOf(without, keys), without)
			}
			sets = doubled
		default:
			sets = append(sets, b.groupingSets(s, g, element)...)
		}
		checkSetCount(len(sets), n)
	}
	return sets
}

// groupingKeys binds an expression, or a list of them in parentheses, as keys.
func (b *binder) groupingKeys(s *scope, g *groups, n *pg.Node) []int {
	if row := n.GetRowExpr(); row != nil && row.RowFormat == pg.CoercionForm_COERCE_IMPLICIT_CAST {
		var keys []int
		for _, arg := range row.Args {
			keys = append(keys, b.groupingKeys(s, g, arg)...)
		}
		return keys
	}
	var key *expr.Expr
	if ref := n.GetColumnRef(); len(ref.GetFields()) != 1 || lookup(s.columns, lastName(ref.Fields), ref.Location) == nil {
		key = s.selected(n, "GROUP BY")
	}
	if key == nil {
		key = b.typed(b.in(s, groupByClause, n))
	} else {
		s.block.checkGroupable(key, locate(n))
	}
	i := b.indexOf(g.keys, key)
	if i < 0 {
		i, g.keys = len(g.keys), append(g.keys, key)
	}
	return []int{i}
}

// checkGroupable rejects, as a key, an entry of the select list that is computed after grouping.
func (k *block) checkGroupable(key *expr.Expr, at location) {
	if traits.Reads(key, k.aggregateColumns()) {
		fail(at, sqlerr.GroupingError, "aggregate functions are not allowed in GROUP BY")
	}
	for _, window := range append(slices.Clip(k.windows), cmp.Or(k.series, &plan.Window{})) {
		for _, call := range window.Calls {
			if slices.Contains(key.Columns(), call.Out.ID) {
				fail(at, sqlerr.WindowingError, "window functions are not allowed in GROUP BY")
			}
		}
	}
}

func (k *block) aggregateColumns() plan.ColumnSet {
	set := plan.ColumnSet{}
	for _, call := range k.aggregates {
		set[call.Out.ID] = true
	}
	for _, call := range k.groupings {
		set[call.out.ID] = true
	}
	return set
}

// A groupingCall is a use of grouping().
type groupingCall struct {
	args []*expr.Expr
	out  plan.Column
	at   location
}

func (b *binder) groupingCall(s *scope, n *pg.GroupingFunc) *expr.Expr {
	if len(n.Args) > 31 {
		fail(n.Location, sqlerr.TooManyArguments, "GROUPING must have fewer than 32 arguments")
	}
	call := groupingCall{at: n.Location}
	k := s.owner(func() { call.args = b.exprs(s, n.Args) })
	if !k.clause.aggregates {
		fail(n.Location, sqlerr.GroupingError, "grouping operations are not allowed in %s", k.clause.name)
	}
	for _, earlier := range k.groupings {
		if slices.EqualFunc(earlier.args, call.args, (*expr.Expr).Equal) {
			return earlier.out.Ref()
		}
	}
	call.out = b.namer.Column("grouping", types.Int32)
	k.groupings = append(k.groupings, call)
	return call.out.Ref()
}

// groupingValue computes a call from the index of a row's grouping set.
func (b *binder) groupingValue(c groupingCall, g *groups, setIndex plan.Column) *expr.Expr {
	masks := make([]int64, len(g.sets))
	for _, arg := range c.args {
		key := b.indexOf(g.keys, arg)
		if key < 0 {
			fail(c.at, sqlerr.GroupingError, "arguments to GROUPING must be grouping expressions of the associated query level")
		}
		for i, set := range g.sets {
			masks[i] <<= 1
			if !slices.Contains(set, key) {
				masks[i]++
			}
		}
	}
	var cases []*expr.Expr
	for i, mask := range masks {
		if mask != 0 {
			cases = append(cases, expr.Predicate(expr.Equal, setIndex.Ref(), integer(int64(i))), integer(mask))
		}
	}
	if cases == nil {
		return integer(0)
	}
	return &expr.Expr{Op: expr.OpCase, Type: types.Int32, Args: append(cases, integer(0))}
}

// aggregate groups node, and returns the means to restate expressions over the groups.
func (b *binder) aggregate(s *scope, node *plan.Node, groups *groups) (*plan.Node, *grouping) {
	k := s.block
	op := &plan.Aggregate{Calls: k.aggregates}
	node = b.attach(b.expandSets(node, k.takeSets(groups.keys)), append(exprsOf(op), groups.keys...)...)
	g := &grouping{binder: b, scope: s, input: plan.SetOf(node.Columns()), calls: map[expr.ColumnID]*expr.Expr{}}
	keys := b.newProjection(node)
	if len(groups.sets) > 1 {
		keys.passable = nil
		op.Sets, op.SetIndex = groups.sets, b.namer.Column("grouping_set", types.Int32)
	}
	for _, key := range groups.keys {
		keys.add(s.nameOf(key), key)
	}
	op.Keys, g.keys = keys.out, slices.Clone(keys.out)
	for _, call := range op.Calls {
		if signature, _ := call.Signature(); signature.OrderedSet && len(call.Args) > 1 {
			g.lift(call.Args[1]) // a direct argument must be the same throughout its group
		}
	}
	for _, call := range k.groupings {
		g.calls[call.out.ID] = b.groupingValue(call, groups, op.SetIndex)
	}
	return plan.New(op, node), g
}

// nameOf returns what the query calls e, for plans and messages.
func (s *scope) nameOf(e *expr.Expr) string {
	for _, v := range slices.Concat(s.columns, s.outputs) {
		if v.value.Equal(e) {
			return v.name
		}
	}
	return "key"
}
