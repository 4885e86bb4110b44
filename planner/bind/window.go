package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// windowFunctions are the functions that exist only over a window.
var windowFunctions = []string{
	"row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile",
	"lag", "lead", "first_value", "last_value", "nth_value",
	"locf", "interpolate", "difference", "rate",
}

// nameWindows reads a WINDOW clause.
func (k *block) nameWindows(list []*pg.Node) {
	if len(list) > 0 {
		k.namedWindows = map[string]*pg.WindowDef{}
	}
	for _, n := range list {
		def := n.GetWindowDef()
		if k.namedWindows[def.Name] != nil {
			fail(def.Location, sqlerr.WindowingError, "window %q is already defined", def.Name)
		}
		k.namedWindows[def.Name] = k.extendWindow(def)
	}
}

func (k *block) namedWindow(name string, at location) *pg.WindowDef {
	def := k.namedWindows[name]
	if def == nil {
		fail(at, sqlerr.UndefinedObject, "window %q does not exist", name)
	}
	return def
}

// extendWindow merges a definition with the named window that it starts from, if any.
func (k *block) extendWindow(def *pg.WindowDef) *pg.WindowDef {
	if def.Refname == "" {
		return def
	}
	base := k.namedWindow(def.Refname, def.Location)
	switch {
	case len(def.PartitionClause) > 0:
		fail(def.Location, sqlerr.WindowingError, "cannot override PARTITION BY clause of window %q", def.Refname)
	case len(def.OrderClause) > 0 && len(base.OrderClause) > 0:
		fail(def.Location, sqlerr.WindowingError, "cannot override ORDER BY clause of window %q", def.Refname)
	case base.FrameOptions&frameNonDefault != 0:
		fail(def.Location, sqlerr.WindowingError, "cannot copy window %q because it has a frame clause", def.Refname)
	}
	return &pg.WindowDef{
		PartitionClause: base.PartitionClause, OrderClause: slices.Concat(base.OrderClause, def.OrderClause),
		FrameOptions: def.FrameOptions, StartOffset: def.StartOffset, EndOffset: def.EndOffset, Location: def.Location,
	}
}

// windowCall binds a call that has an OVER clause.
func (b *binder) windowCall(s *scope, name string, n *pg.FuncCall) *expr.Expr {
	return b.windowCallWith(s, name, n, func() []*expr.Expr { return b.withTime(s, name, b.exprs(s, n.Args), n.Location) })
}

func (b *binder) windowCallWith(s *scope, name string, n *pg.FuncCall, arguments func() []*expr.Expr) *expr.Expr {
	k := s.block
	checkWindowCall(k.clause, name, n)
	defer k.enter(clause{name: "the arguments or the window of a window function", aggregates: true})()
	def := k.extendWindow(n.Over)
	if n.Over.Name != "" {
		def = k.namedWindow(n.Over.Name, n.Over.Location)
	}
	window := &plan.Window{PartitionBy: b.exprs(s, def.PartitionClause), OrderBy: b.sortKeys(s, def.OrderClause)}
	for i, e := range window.PartitionBy {
		window.PartitionBy[i] = b.typed(e)
	}
	args := arguments()
	if slices.Contains(seriesFunctions, name) {
		return b.seriesCall(name, args, b.seriesOver(b.shareWindow(k, window)), n.Location)
	}
	call := plan.WindowCall{Name: name, Args: args, Filter: b.filterClause(s, n), Frame: b.frame(s, def, window)}
	var result types.Type
	if expr.IsAggregate(name) {
		signature := b.signature(name, call.Args, n)
		call.Name, result = signature.Name, signature.Result
	} else {
		result = b.resolveWindowFunction(&call, n.Location)
	}
	if window = b.shareWindow(k, window); !k.mayShare(&plan.Window{Calls: []plan.WindowCall{call}}) {
		return b.addWindowCall(window, call, result)
	}
	return b.shareWindowCall(window, call, result)
}

func checkWindowCall(c clause, name string, n *pg.FuncCall) {
	switch {
	case !expr.IsAggregate(name) && !slices.Contains(windowFunctions, name):
		if !slices.Contains(expr.FunctionNames(), name) {
			raise(n.Location, suggestFunction(sqlerr.New(sqlerr.UndefinedFunction, "function %s does not exist", name), name))
		}
		fail(n.Location, sqlerr.WrongObjectType, "OVER specified, but %s is not a window function nor an aggregate function", name)
	case !c.windows:
		code := sqlerr.WindowingError
		if c == aggregateArguments {
			code = sqlerr.GroupingError
		}
		fail(n.Location, code, "window functions are not allowed in %s", c.name)
	case n.AggDistinct:
		refuse(n.Location, "DISTINCT in a window function")
	case n.AggWithinGroup:
		refuse(n.Location, "OVER with an ordered-set aggregate")
	case len(n.AggOrder) > 0:
		refuse(n.Location, "ORDER BY among the arguments of a window function")
	case n.AggFilter != nil && !expr.IsAggregate(name):
		refuse(n.Location, "FILTER on a window function that is not an aggregate")
	}
}

// shareWindow returns the block's window that is like this one, adding it if there is none.
func (b *binder) shareWindow(k *block, window *plan.Window) *plan.Window {
	i := slices.IndexFunc(k.windows, func(w *plan.Window) bool {
		return slices.EqualFunc(w.PartitionBy, window.PartitionBy, b.same) && b.sameOrder(w.OrderBy, window.OrderBy)
	})
	if i >= 0 {
		return k.windows[i]
	}
	k.windows = append(k.windows, window)
	return window
}

// shareWindowCall returns the result of a call, adding it to window if that has none like it.
func (b *binder) shareWindowCall(window *plan.Window, call plan.WindowCall, result types.Type) *expr.Expr {
	for _, earlier := range window.Calls {
		if earlier.Name == call.Name && earlier.Filter.Equal(call.Filter) && sameFrame(earlier.Frame, call.Frame) &&
			slices.EqualFunc(earlier.Args, call.Args, (*expr.Expr).Equal) {
			return earlier.Out.Ref()
		}
	}
	return b.addWindowCall(window, call, result)
}

func (b *binder) addWindowCall(window *plan.Window, call plan.WindowCall, result types.Type) *expr.Expr {
	call.Out = b.namer.Column(function.Shown(call.Name), result)
	window.Calls = append(window.Calls, call)
	return call.Out.Ref()
}

// resolveWindowFunction gives call the arguments that plan.WindowCall lists.
func (b *binder) resolveWindowFunction(call *plan.WindowCall, at location) types.Type {
	args := call.Args
	isCount := func(i int) bool { return args[i].Type.IsInteger() || args[i].Type.Kind == types.KindUnknown }
	switch name, n := call.Name, len(args); {
	case n == 0 && (name == "row_number" || name == "rank" || name == "dense_rank"):
		return types.Int64
	case n == 0 && (name == "percent_rank" || name == "cume_dist"):
		return types.Float64
	case n == 1 && name == "ntile" && isCount(0):
		args[0] = b.cast(args[0], types.Int64, at)
		return types.Int32
	case n == 1 && (name == "first_value" || name == "last_value"):
		args[0] = b.typed(args[0])
		return args[0].Type
	case n == 2 && name == "nth_value" && isCount(1):
		args[0], args[1] = b.typed(args[0]), b.cast(args[1], types.Int64, at)
		return args[0].Type
	case (name == "lag" || name == "lead") && (n == 1 || (n == 2 || n == 3) && isCount(1)):
		args = append(args, []*expr.Expr{bigint(1), null(types.Unknown)}[n-1:]...)
		values := b.unify(at, args[0], args[2])
		call.Args = []*expr.Expr{values[0], b.cast(args[1], types.Int64, at), values[1]}
		return values[0].Type
	}
	fail(at, sqlerr.UndefinedFunction, "function %s(%s) does not exist", call.Name, typeList(args))
	return types.Unknown
}
