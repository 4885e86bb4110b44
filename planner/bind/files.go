package bind

import (
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

var fileReaders = map[string]plan.Format{"read_parquet": plan.Parquet, "read_csv": plan.CSV, "read_json": plan.JSON}

// readFiles binds a call of one of fileReaders: paths, then named options.
func (b *binder) readFiles(s *scope, format plan.Format, n *pg.FuncCall) *relation {
	function := functionName(n.Funcname, n.Location)
	checkPlainCall(function, n)
	if len(n.Args) == 0 {
		fail(n.Location, sqlerr.UndefinedFunction, "function %s() does not exist: it takes a path or an array of paths", function)
	}
	paths, options := b.paths(s, function, n.Args[0]), map[string]string{}
	for _, arg := range n.Args[1:] {
		name, value := namedArgument(arg)
		if name == "" {
			err := sqlerr.New(sqlerr.SyntaxError, "the options of %s must be named", function)
			raise(locate(arg), err.WithHint("Write name => value, or give several paths as ARRAY['a', 'b']."))
		}
		if _, twice := options[name]; twice {
			fail(locate(arg), sqlerr.SyntaxError, "argument name %q used more than once", name)
		}
		e := b.fileArgument(s, function, value)
		if options[name] = types.Format(e.Type, e.Value, b.session.Env.Location()); e.Type.Kind == types.KindBool {
			options[name] = strconv.FormatBool(e.Value.Bool())
		}
	}
	t, err := b.catalog.Files(b.ctx, format, paths, options)
	if err != nil {
		raise(n.Location, err)
	}
	return b.scan(t)
}

// namedArgument splits name => value or name = value. The name is "" for anything else.
func namedArgument(n *pg.Node) (string, *pg.Node) {
	if named := n.GetNamedArgExpr(); named != nil {
		return named.Name, named.Arg
	}
	e := n.GetAExpr()
	if path := e.GetLexpr().GetColumnRef().GetFields(); len(path) == 1 && e.Kind == pg.A_Expr_Kind_AEXPR_OP && lastName(e.Name) == expr.Equal {
		return lastName(path), e.Rexpr
	}
	return "", nil
}

func (b *binder) fileArgument(s *scope, function string, n *pg.Node) *expr.Expr {
	e := b.fold(b.typed(b.expr(s, n)))
	if e.Op != expr.OpConstant {
		refuse(locate(n), "an argument of %s that is not a constant", function)
	}
	if e.Value.IsNull() {
		fail(locate(n), sqlerr.NullValueNotAllowed, "an argument of %s must not be null", function)
	}
	return e
}

func (b *binder) paths(s *scope, function string, n *pg.Node) []string {
	e := b.fileArgument(s, function, n)
	if e.Type.Kind == types.KindText {
		return []string{e.Value.Str()}
	}
	if !e.Type.Equal(types.List(types.Text)) {
		fail(locate(n), sqlerr.UndefinedFunction, "%s takes a path or an array of paths, not %s", function, e.Type)
	}
	var paths []string
	for path := range types.Elements(e.Type, e.Value.Str()) {
		if path.IsNull() {
			fail(locate(n), sqlerr.NullValueNotAllowed, "a path of %s must not be null", function)
		}
		paths = append(paths, path.Str())
	}
	if len(paths) == 0 {
		fail(locate(n), sqlerr.InvalidParameterValue, "%s needs at least one path", function)
	}
	return paths
}
