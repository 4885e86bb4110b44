package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// seriesFunctions are the window functions that take the ORDER BY of their window for
// time. Under a time_grid they need no OVER clause.
var seriesFunctions = []string{"locf", "interpolate", "difference", "rate"}

// timeOf returns the time column that a short form, such as last(value), leaves out:
// that of the table which the arguments read, or else of the only table that has one.
func (b *binder) timeOf(s *scope, name string, args []*expr.Expr, at location) *expr.Expr {
	timed := slices.DeleteFunc(slices.Clone(s.tables), func(t *table) bool { return t.timeColumn() == nil })
	read := slices.DeleteFunc(slices.Clone(s.tables), func(t *table) bool {
		return !slices.ContainsFunc(t.columns, func(v variable) bool {
			return traits.Reads(args[0], plan.ColumnSet{v.value.Column: true})
		})
	})
	if len(read) == 1 && read[0].timeColumn() != nil {
		timed = read
	}
	if len(timed) != 1 {
		err := sqlerr.New(sqlerr.UndefinedColumn, "%s needs a time, and %d tables here have a time column", name, len(timed))
		raise(at, err.WithHint("Give the time as its second argument."))
	}
	s.block.references++
	return timed[0].timeColumn()
}

// withTime completes the arguments of a short form.
func (b *binder) withTime(s *scope, name string, args []*expr.Expr, at location) []*expr.Expr {
	if len(args) != 1 || args[0] == nil || name != "first" && name != "last" && name != "time_bucket" {
		return args
	}
	return append(args, b.timeOf(s, name, args, at))
}

// timeColumn returns the column that an option names, or else the first timestamp, or nil.
func (t *table) timeColumn() *expr.Expr {
	if t.time != nil {
		return t.time
	}
	for _, v := range t.columns {
		if isTimestamp(v.value.Type) {
			return v.value
		}
	}
	return nil
}

func isTimestamp(t types.Type) bool { return t.IsDateOrTimestamp() && t.Kind != types.KindDate }

// gridSeriesCall binds one of seriesFunctions that has no OVER clause. Its window is
// settled with GROUP BY, which may be the first to name the grid.
func (b *binder) gridSeriesCall(s *scope, name string, n *pg.FuncCall) *expr.Expr {
	k := s.block
	checkWindowCall(k.clause, name, n)
	defer k.enter(clause{name: "the arguments or the window of a window function", aggregates: true})()
	if k.series == nil {
		// The grid's type is not known yet, so its time is given in microseconds.
		k.series, k.seriesAt, k.seriesTime = &plan.Window{}, n.Location, b.namer.Column("time", types.Int64)
	}
	return b.seriesCall(name, b.exprs(s, n.Args), series{k.series, k.seriesTime.Ref(), types.MicrosPerSecond}, n.Location)
}

// A series is a window whose order is time.
type series struct {
	window *plan.Window
	// time is a number, or nil if the order is not. perSecond is its unit, or 1.
	time      *expr.Expr
	perSecond int64
}

// seriesOver returns the series of a window of the block.
func (b *binder) seriesOver(window *plan.Window) series {
	if len(window.OrderBy) == 0 {
		return series{window: window}
	}
	switch e := window.OrderBy[0].Expr; {
	case e.Type.IsNumber():
		return series{window, e, 1}
	case e.Type.Kind == types.KindDate:
		return series{window, b.call(nowhere, "microseconds_of", b.cast(e, types.Timestamp, nowhere)), types.MicrosPerSecond}
	case isTimestamp(e.Type):
		return series{window, b.call(nowhere, "microseconds_of", e), types.MicrosPerSecond}
	}
	return series{window: window}
}

// seriesCall binds one of seriesFunctions, from calls that find the nearest values.
func (b *binder) seriesCall(name string, args []*expr.Expr, over series, at location) *expr.Expr {
	if len(args) != 1 || (name == "interpolate" || name == "rate") && !args[0].Type.IsNumber() {
		fail(at, sqlerr.UndefinedFunction, "function %s(%s) does not exist", name, typeList(args))
	}
	x := b.typed(args[0])
	nearest := func(seek string, value *expr.Expr) *expr.Expr {
		return b.shareWindowCall(over.window, plan.WindowCall{Name: seek, Args: []*expr.Expr{value, x}, Frame: defaultFrame}, value.Type)
	}
	if name == "locf" {
		return nearest(plan.PresentUpTo, x)
	}
	if checkRepeatable(at, x); name == "difference" {
		return b.call(at, "-", x, nearest(plan.PresentBefore, x))
	}
	if over.time == nil {
		fail(at, sqlerr.WindowingError, "%s needs a window whose ORDER BY is a time or a number", name)
	}
	float := func(e *expr.Expr) *expr.Expr { return b.cast(e, types.Float64, at) }
	span := func(to, from *expr.Expr) *expr.Expr {
		if to.Type.IsInteger() { // exactly, since a double cannot hold every timestamp
			return float(b.call(at, "-", b.cast(to, types.Int64, at), from))
		}
		return b.call(at, "-", float(to), float(from))
	}
	// per is NULL, rather than an error, for two rows at one time.
	per := func(amount, time *expr.Expr) *expr.Expr {
		return when(b.call(at, expr.NotEqual, time, integer(0)), b.call(at, "/", amount, time), null(types.Float64))
	}
	if name == "rate" {
		seconds := b.call(at, "/", span(over.time, nearest(plan.PresentBefore, over.time)), bigint(over.perSecond))
		return per(b.call(at, "-", float(x), float(nearest(plan.PresentBefore, x))), seconds)
	}
	x0, t0 := float(nearest(plan.PresentUpTo, x)), nearest(plan.PresentUpTo, over.time)
	x1, t1 := float(nearest(plan.PresentAfter, x)), nearest(plan.PresentAfter, over.time)
	share := per(span(over.time, t0), span(t1, t0))
	return b.coalesce(at, float(x), b.call(at, "+", x0, b.call(at, "*", b.call(at, "-", x1, x0), share)))
}

// settleSeriesTime tells what reads the time of the grid's series where that is.
func (b *binder) settleSeriesTime(k *block, g *grouping) {
	if k.series != nil {
		g.calls[k.seriesTime.ID] = b.call(nowhere, "microseconds_of", g.lift(k.grid.key))
	}
}
