package bind

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// functionName returns the name of a function, an operator or a type that is built in.
func functionName(path []*pg.Node, at location) string {
	if len(path) > 1 && (len(path) > 2 || !slices.Contains([]string{CatalogSchema, "information_schema"}, path[0].GetString_().GetSval())) {
		fail(at, sqlerr.UndefinedFunction, "%s does not exist", strings.Join(names(path), "."))
	}
	return lastName(path)
}

// function binds a call of any kind.
func (b *binder) function(s *scope, n *pg.FuncCall) *expr.Expr {
	if f := b.userFunction(n); f != nil {
		return b.externCall(s, f, n)
	}
	name := functionName(n.Funcname, n.Location)
	_, readsFiles := fileReaders[name]
	switch {
	case n.FuncVariadic:
		refuse(n.Location, "VARIADIC")
	case name == "json_agg" || name == "jsonb_agg":
		return b.jsonAggregate(s, name, n)
	case name == "json_object_agg" || name == "jsonb_object_agg":
		return b.jsonObjectAggregate(s, name, n)
	case n.Over != nil:
		return b.windowCall(s, name, n)
	case expr.IsAggregate(name):
		return b.aggregateCall(s, name, n)
	case slices.Contains(rankingFunctions, name) && n.AggWithinGroup:
		return b.hypotheticalRank(s, name, n)
	case slices.Contains(seriesFunctions, name):
		return b.gridSeriesCall(s, name, n)
	case name == "time_grid":
		return b.gridCall(s, n)
	case slices.Contains(windowFunctions, name):
		fail(n.Location, sqlerr.WrongObjectType, "window function %s requires an OVER clause", name)
	case returnsSet(name):
		return b.setCall(s, name, n)
	case readsFiles:
		refuse(n.Location, "%s outside FROM", name)
	}
	checkPlainCall(name, n)
	args := b.withTime(s, name, b.arguments(s, name, n), n.Location)
	if e := b.sessionFunction(name, args, n.Location); e != nil {
		return e
	}
	if e := b.macro(s, name, args, n.Location); e != nil {
		return e
	}
	if t, ok := plainTypes[name]; ok && len(args) == 1 && args[0] != nil {
		return b.cast(args[0], t, n.Location)
	}
	return b.call(n.Location, name, args...)
}

// checkPlainCall rejects the parts of a call that only an aggregate can have.
func checkPlainCall(name string, n *pg.FuncCall) {
	if n.FuncVariadic {
		refuse(n.Location, "VARIADIC")
	}
	if !n.AggStar && !n.AggDistinct && len(n.AggOrder) == 0 && n.AggFilter == nil {
		return
	}
	if !returnsSet(name) && !slices.Contains(expr.FunctionNames(), name) {
		raise(n.Location, suggestFunction(sqlerr.New(sqlerr.UndefinedFunction, "aggregate function %s does not exist", name), name))
	}
	fail(n.Location, sqlerr.WrongObjectType, "*, DISTINCT, ORDER BY or FILTER specified, but %s is not an aggregate function", name)
}

// arguments binds a call's arguments, putting named ones in their places. Those
// that are skipped are nil.
func (b *binder) arguments(s *scope, name string, n *pg.FuncCall) []*expr.Expr {
	var args []*expr.Expr
	for i, arg := range n.Args {
		named := arg.GetNamedArgExpr()
		if named == nil {
			if i > 0 && n.Args[i-1].GetNamedArgExpr() != nil {
				fail(locate(arg), sqlerr.SyntaxError, "positional argument cannot follow named argument")
			}
			args = append(args, b.expr(s, arg))
			continue
		}
		parameters := expr.Parameters(name)
		if name == "time_grid" {
			parameters = gridParameters
		}
		place := slices.Index(parameters, named.Name)
		if place < 0 {
			err := sqlerr.New(sqlerr.UndefinedFunction, "function %s has no parameter named %q", name, named.Name)
			raise(named.Location, suggest(err, "parameter", named.Name, parameters))
		}
		for len(args) <= place {
			args = append(args, nil)
		}
		if args[place] != nil {
			fail(named.Location, sqlerr.SyntaxError, "argument name %q used more than once", named.Name)
		}
		args[place] = b.expr(s, named.Arg)
	}
	return args
}

// sessionFunction returns the value of a function that the binder answers, or nil.
func (b *binder) sessionFunction(name string, args []*expr.Expr, at location) *expr.Expr {
	switch {
	case name == "current_database" && len(args) == 0:
		return text(DatabaseName)
	case name == "current_schema" && len(args) == 0:
		return b.currentSchema(at)
	case name == "pg_backend_pid" && len(args) == 0:
		return integer(int64(b.session.ID))
	case name == "set_config" && len(args) == 3:
		return b.setConfig(args, at)
	case strings.HasPrefix(name, "to_reg") && objectTypes[name[len("to_"):]].table != "" && len(args) == 1:
		return b.object(objectTypes[name[len("to_"):]], args[0], false, at)
	case name == "pg_typeof" && len(args) == 1:
		if t := args[0].Type; t.Kind == types.KindList {
			return text(t.Elem().Kind.String() + "[]")
		}
		return text(args[0].Type.Kind.String())
	case name == "current_setting" && (len(args) == 1 || len(args) == 2):
		return b.setting(args, at)
	}
	return nil
}

// setting is current_setting(name [, missing_ok]).
func (b *binder) setting(args []*expr.Expr, at location) *expr.Expr {
	name, optional := b.fold(b.cast(args[0], types.Text, at)), expr.Bool(false)
	if len(args) == 2 {
		optional = b.fold(b.cast(args[1], types.Bool, at))
	}
	if name.Op != expr.OpConstant || optional.Op != expr.OpConstant {
		refuse(at, "current_setting of something that is not a constant")
	}
	if b.session.Setting != nil {
		if value, ok := b.session.Setting(strings.ToLower(name.Value.Str())); ok {
			return text(value)
		}
	}
	if !optional.Value.Bool() && !name.Value.IsNull() {
		fail(at, sqlerr.UndefinedObject, "unrecognized configuration parameter %q", name.Value.Str())
	}
	return null(types.Text)
}

// valueFunction binds one of SQL's functions that take no parentheses.
func (b *binder) valueFunction(n *pg.SQLValueFunction) *expr.Expr {
	at := n.Location
	var t types.Type
	switch name := valueFunctionName(n); name {
	case "current_date":
		return b.call(at, name)
	case "current_timestamp":
		t = types.TimestampTZ
	case "localtimestamp":
		t = types.Timestamp
	case "localtime":
		t = types.Time
	case "current_time":
		refuse(at, "CURRENT_TIME, a time with time zone,")
	case "current_catalog":
		return text(DatabaseName)
	case "current_schema":
		return b.currentSchema(at)
	default:
		return text(cmp.Or(b.session.User, DatabaseName))
	}
	now := b.cast(b.call(at, "now"), t, at)
	if n.Typmod >= 0 {
		return b.call(at, "round_seconds", now, integer(int64(min(n.Typmod, 6))))
	}
	return now
}

// call resolves a scalar function or an operator.
func (b *binder) call(at location, name string, args ...*expr.Expr) *expr.Expr {
	return b.build(at, args, func(args ...*expr.Expr) (*expr.Expr, error) {
		e, err := expr.Call(name, args...)
		if sqlerr.CodeOf(err) == sqlerr.UndefinedFunction && !slices.Contains(expr.FunctionNames(), name) {
			err = suggestFunction(sqlerr.From(err), name)
		}
		return e, err
	})
}

func suggestFunction(err *sqlerr.Error, name string) *sqlerr.Error {
	known := slices.Concat(expr.FunctionNames(), windowFunctions, []string{"time_grid", "unnest", "read_parquet", "read_csv", "read_json"})
	for usage := range expr.Aggregates {
		aggregate, _, _ := strings.Cut(usage, "(")
		known = append(known, aggregate)
	}
	return suggest(err, "function", name, known)
}

// build runs one of expr's constructors, and places its result or its error.
func (b *binder) build(at location, args []*expr.Expr, construct func(...*expr.Expr) (*expr.Expr, error)) *expr.Expr {
	e, err := construct(args...)
	if err != nil {
		raise(at, err)
	}
	b.inferParameters(args, e)
	if position := b.position(at); position > 0 && e.Op != expr.OpColumn {
		return e.At(position)
	}
	return e
}

// position returns at as a position in the statement, or 0 within a view or a macro.
func (b *binder) position(at location) int {
	if len(b.views) > 0 || b.inMacro {
		return 0
	}
	return int(at) + 1
}

func (b *binder) coalesce(at location, args ...*expr.Expr) *expr.Expr {
	return b.build(at, args, expr.Coalesce)
}

func (b *binder) cast(e *expr.Expr, to types.Type, at location) *expr.Expr {
	if e.Type.Equal(to) {
		return e
	}
	b.inferParameter(e, to)
	return b.build(at, []*expr.Expr{e}, func(args ...*expr.Expr) (*expr.Expr, error) { return expr.Cast(args[0], to) })
}

// typed makes an untyped literal text.
func (b *binder) typed(e *expr.Expr) *expr.Expr {
	if e.Type.Kind == types.KindUnknown {
		return b.cast(e, types.Text, nowhere)
	}
	return e
}

// unify casts exprs to their common type.
func (b *binder) unify(at location, exprs ...*expr.Expr) []*expr.Expr {
	unified, err := expr.Unify(slices.Clone(exprs)...)
	if err != nil {
		raise(at, err)
	}
	for i, e := range exprs {
		b.inferParameter(e, unified[i].Type)
	}
	return unified
}

func (b *binder) fold(e *expr.Expr) *expr.Expr { return expr.Fold(e, b.session.Env) }

func typeList(args []*expr.Expr) string {
	kinds := make([]string, len(args))
	for i, arg := range args {
		kinds[i] = arg.Type.Kind.String()
	}
	return strings.Join(kinds, ", ")
}
