package bind

import (
	"maps"
	"slices"
	"strings"
	"sync"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A Function is one that a user has defined.
type Function struct {
	// Name has its schema.
	Name   Name
	Params []types.Type
	Result types.Type
	// Extern takes and gives the carriers of those types.
	Extern *function.Extern
}

// answeredByBinder are the built-in functions that no table of this package or of expr names.
const answeredByBinder = `current_database current_schema current_setting set_config pg_backend_pid pg_typeof time_grid unnest
	json_agg jsonb_agg json_object_agg jsonb_object_agg lookup coalesce nullif greatest least`

var builtInFunctions = sync.OnceValue(func() map[string]bool {
	names := slices.Concat(expr.FunctionNames(), strings.Fields(answeredByBinder), windowFunctions, seriesFunctions, absentFunctions,
		slices.Collect(maps.Keys(fileReaders)), slices.Collect(maps.Keys(plainTypes)))
	for signature := range macros {
		name, _, _ := strings.Cut(signature, "/")
		names = append(names, name)
	}
	for name := range objectTypes {
		names = append(names, "to_"+name)
	}
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
})

// IsBuiltInFunction reports whether a name with no schema is taken, and so can never be a user's.
func IsBuiltInFunction(name string) bool { return builtInFunctions()[name] || expr.IsAggregate(name) }

// NameOfPath returns the name of an object that the grammar gives as a list of words.
func NameOfPath(path []*pg.Node) (Name, error) {
	var words [3]string
	if len(path) > len(words) {
		return Name{}, sqlerr.New(sqlerr.SyntaxError, "improper qualified name (too many dotted names)")
	}
	copy(words[len(words)-len(path):], names(path))
	return NameOf(&pg.RangeVar{Catalogname: words[0], Schemaname: words[1], Relname: words[2], Location: -1})
}

// userFunction returns the user's function that a call names, or nil.
func (b *binder) userFunction(n *pg.FuncCall) *Function {
	if b.inMacro || len(n.Funcname) == 1 && IsBuiltInFunction(lastName(n.Funcname)) {
		return nil
	}
	name, err := NameOfPath(n.Funcname)
	if err != nil {
		raise(n.Location, err)
	}
	f, err := b.catalog.Function(b.ctx, name)
	if err != nil {
		raise(n.Location, err)
	}
	if f != nil && len(b.views) == 0 && !slices.Contains(b.calls, f.Name) {
		b.calls = append(b.calls, f.Name)
	}
	return f
}

func (b *binder) externCall(s *scope, f *Function, n *pg.FuncCall) *expr.Expr {
	symbol := f.Extern.Symbol()
	var e *expr.Expr
	switch {
	case n.FuncVariadic || slices.ContainsFunc(n.Args, func(arg *pg.Node) bool { return arg.GetNamedArgExpr() != nil }):
		refuse(n.Location, "VARIADIC or a named argument in a call of a user's function")
	case len(n.Args) != len(f.Params):
		f.mismatch(n.Location)
	case !f.Extern.Aggregate:
		if n.Over != nil || n.AggDistinct || len(n.AggOrder) > 0 || n.AggFilter != nil {
			fail(n.Location, sqlerr.WrongObjectType, "OVER, DISTINCT, ORDER BY or FILTER specified, but %s is not an aggregate function", f.Name)
		}
		e = b.call(n.Location, symbol, b.externArguments(s, f, n)...)
	case len(n.AggOrder) > 0:
		refuse(n.Location, "ORDER BY or WITHIN GROUP in a call of a user's aggregate")
	case n.Over != nil:
		e = b.windowCallWith(s, symbol, n, func() []*expr.Expr { return b.externArguments(s, f, n) })
	default:
		e = b.addAggregate(s, symbol, n, func() plan.AggregateCall {
			return plan.AggregateCall{Distinct: n.AggDistinct, Args: b.externArguments(s, f, n), Filter: b.filterClause(s, n)}
		})
	}
	return b.cast(e, f.Result, n.Location)
}

func (b *binder) externArguments(s *scope, f *Function, n *pg.FuncCall) []*expr.Expr {
	args := b.exprs(s, n.Args)
	for i, to := range f.Params {
		if _, err := expr.Coerce(args[i], to); sqlerr.CodeOf(err) == sqlerr.DatatypeMismatch {
			f.mismatch(locate(n.Args[i]))
		}
		args[i] = b.cast(b.cast(args[i], to, n.Location), function.Carrier(to), n.Location)
	}
	return args
}

func (f *Function) mismatch(at location) {
	var params []string
	for _, t := range f.Params {
		params = append(params, t.String())
	}
	raise(at, sqlerr.New(sqlerr.UndefinedFunction, "function %s takes (%s)", f.Name, strings.Join(params, ", ")).
		WithHint("You might need to add explicit type casts."))
}
