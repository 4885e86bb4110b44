package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// MaxGridWindows is the most windows of a time_grid.
const MaxGridWindows = 10_000_000

// gridParameters are those of time_grid, of which the last two are optional.
var gridParameters = []string{"width", "time", "start", "finish", "step", "zone"}

// A grid is a call of time_grid: a GROUP BY key that has a group for every window
// between two times, in each series.
type grid struct {
	at  location
	key *expr.Expr
	// within keeps the rows between the two times.
	within  *expr.Expr
	windows int64
	step    *expr.Expr
	// anchor are the last arguments of time_bucket: perhaps a zone, and the origin.
	anchor []*expr.Expr
}

func (b *binder) gridCall(s *scope, n *pg.FuncCall) *expr.Expr {
	at := n.Location
	if n.AggStar || n.AggDistinct || len(n.AggOrder) > 0 || n.AggFilter != nil {
		fail(at, sqlerr.WrongObjectType, "time_grid is not an aggregate function")
	}
	args := b.arguments(s, "time_grid", n)
	if len(args) < 4 || len(args) > len(gridParameters) || slices.Contains(args[:4], nil) || !args[1].Type.IsDateOrTimestamp() {
		fail(at, sqlerr.UndefinedFunction, "time_grid takes a width, a timestamp, a start and a finish, and perhaps step => interval and zone => text")
	}
	args = append(args, nil, nil)
	time := args[1]
	if args[5] != nil {
		time = b.cast(time, types.TimestampTZ, at)
	} else if time.Type.Kind == types.KindDate {
		time = b.cast(time, types.Timestamp, at)
	}
	checkRepeatable(at, time)
	constant := func(i int, t types.Type) *expr.Expr { return b.gridArgument(args[i], gridParameters[i], t, at) }
	width, start, finish := constant(0, types.Interval), constant(2, time.Type), constant(3, time.Type)
	g := &grid{at: at, step: width, within: expr.And(b.call(at, expr.GreaterEqual, time, start), b.call(at, expr.Less, time, finish))}
	if args[5] != nil {
		g.anchor = append(g.anchor, constant(5, types.Text))
	}
	g.anchor = append(g.anchor, start)
	if args[4] == nil {
		g.key = b.call(at, "time_bucket", append([]*expr.Expr{width, time}, g.anchor...)...)
	} else {
		g.step = constant(4, types.Interval)
		g.key = b.addSet(s.block, "time_grid", b.call(at, "time_windows", append([]*expr.Expr{width, g.step, time}, g.anchor...)...), at)
	}
	if !b.session.Describe {
		g.windows = b.countWindows(g, start.Value.Int(), finish)
	}
	if earlier := s.block.grid; earlier != nil && (!earlier.key.Equal(g.key) || !earlier.within.Equal(g.within)) {
		refuse(at, "more than one time_grid in a query")
	}
	s.block.grid = g
	return g.key
}

func (b *binder) gridArgument(e *expr.Expr, name string, t types.Type, at location) *expr.Expr {
	if e = b.cast(e, t, at); len(e.Columns()) > 0 || e.IsVolatile() {
		refuse(at, "a %s of time_grid that is not a constant", name)
	}
	value, err := expr.Evaluate(e, b.session.Env)
	switch {
	case err != nil:
		raise(at, err)
	case value.IsNull() && !b.session.Describe:
		fail(at, sqlerr.NullValueNotAllowed, "the %s of time_grid must not be null", name)
	case t.IsDateOrTimestamp() && types.IsInfiniteTimestamp(value.Int()):
		fail(at, sqlerr.InvalidParameterValue, "the %s of time_grid must be finite", name)
	}
	return expr.Constant(t, value)
}

func (b *binder) countWindows(g *grid, start int64, finish *expr.Expr) int64 {
	if finish.Value.Int() < start {
		fail(g.at, sqlerr.InvalidParameterValue, "the finish of time_grid is before its start")
	}
	lastMoment := expr.Constant(finish.Type, types.IntValue(finish.Value.Int()-1))
	last, err := expr.Evaluate(b.call(g.at, "window_number", append([]*expr.Expr{g.step, lastMoment}, g.anchor...)...), b.session.Env)
	if err != nil {
		raise(g.at, err)
	}
	if last.Int() >= MaxGridWindows {
		fail(g.at, sqlerr.ProgramLimitExceeded, "time_grid would have %d windows, more than the limit of %d", last.Int()+1, MaxGridWindows)
	}
	return last.Int() + 1
}

// restrictToGrid checks the place of a block's time_grid, and drops the rows outside it.
func (b *binder) restrictToGrid(k *block, node *plan.Node, groups *groups) *plan.Node {
	g := k.grid
	switch {
	case g == nil && k.series != nil:
		fail(k.seriesAt, sqlerr.WrongObjectType, "this function requires an OVER clause, or a time_grid in GROUP BY")
	case g == nil:
		return node
	case !slices.ContainsFunc(groups.keys, g.key.Equal):
		fail(g.at, sqlerr.GroupingError, "time_grid must be a key of GROUP BY")
	case len(groups.sets) > 1:
		refuse(g.at, "time_grid in grouping sets")
	}
	if k.series != nil {
		k.series.PartitionBy, k.series.OrderBy = slices.DeleteFunc(slices.Clone(groups.keys), g.key.Equal), []plan.SortKey{{Expr: g.key}}
		k.windows = append(k.windows, k.series)
	}
	return b.filter(node, g.within)
}

// fillGrid adds to the groups of an Aggregate one for each empty window of each series.
func (b *binder) fillGrid(g *grid, node *plan.Node) *plan.Node {
	op, columns := node.Op.(*plan.Aggregate), node.Columns()
	place := slices.IndexFunc(op.Keys, func(key plan.Assignment) bool { return key.Expr.Equal(g.key) })
	read := b.reader(node)
	groups := read()
	found := groups.Columns()

	number := b.namer.Column("window", types.Int64)
	start := plan.Assignment{Column: b.namer.Column(columns[place].Name, g.key.Type)}
	start.Expr = b.call(g.at, "window_start", append([]*expr.Expr{g.step, number.Ref()}, g.anchor...)...)
	cells := plan.New(&plan.Project{Out: []plan.Assignment{start}}, plan.New(&plan.Series{Out: number, Stop: g.windows - 1, Step: 1}))
	cells, keys := filtered(cells, expr.Predicate(expr.IsNotNull, start.Column.Ref())), []plan.Column{start.Column}
	if len(op.Keys) > 1 {
		again := read()
		series := slices.Delete(slices.Clone(again.Columns()[:len(op.Keys)]), place, place+1)
		cells, keys = plan.New(&plan.Join{}, cells, distinct(again, series)), slices.Insert(slices.Clone(series), place, start.Column)
	}

	out := make([]plan.Assignment, len(columns))
	for i, c := range columns {
		if i < len(keys) {
			out[i] = plan.Assignment{Column: c, Expr: keys[i].Ref()}
		} else if out[i] = (plan.Assignment{Column: c, Expr: found[i].Ref()}); op.Calls[i-len(keys)].Counts() {
			out[i].Expr = b.coalesce(nowhere, out[i].Expr, bigint(0))
		}
	}
	return plan.New(&plan.Project{Out: out}, plan.New(&plan.Join{Kind: plan.LeftJoin, Condition: sameRow(keys, found)}, cells, groups))
}

// reader consumes node, and returns what makes plans of its rows, with new column ids.
func (b *binder) reader(node *plan.Node) func() *plan.Node {
	if b.isCorrelated(node) {
		return func() *plan.Node {
			copied, _ := b.clone(node)
			return copied
		}
	}
	root, _ := b.clone(node)
	id := b.namer.Spool()
	b.spools = append(b.spools, spool{Spool: plan.Spool{ID: id, Root: root}})
	return func() *plan.Node {
		return plan.New(&plan.SpoolScan{Spool: id, Out: b.fresh(root.Columns()), From: plan.IDs(root.Columns())})
	}
}
