package bind

import (
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// expr binds an expression. A quoted literal or a NULL comes back untyped.
func (b *binder) expr(s *scope, node *pg.Node) *expr.Expr {
	switch n := node.Node.(type) {
	case *pg.Node_ColumnRef:
		placed := *b.column(s, n.ColumnRef)
		placed.Position = b.position(n.ColumnRef.Location)
		return &placed
	case *pg.Node_AConst:
		return constant(n.AConst)
	case *pg.Node_ParamRef:
		return b.parameter(n.ParamRef)
	case *pg.Node_AExpr:
		return b.operator(s, n.AExpr)
	case *pg.Node_BoolExpr:
		return b.logical(s, n.BoolExpr)
	case *pg.Node_NullTest:
		return b.nullTest(s, n.NullTest)
	case *pg.Node_BooleanTest:
		return b.booleanTest(s, n.BooleanTest)
	case *pg.Node_FuncCall:
		return b.function(s, n.FuncCall)
	case *pg.Node_TypeCast:
		return b.typeCast(s, n.TypeCast)
	case *pg.Node_CaseExpr:
		return b.caseExpr(s, n.CaseExpr)
	case *pg.Node_CoalesceExpr:
		return b.coalesce(n.CoalesceExpr.Location, b.conditionals(s, "COALESCE", n.CoalesceExpr.Args...)...)
	case *pg.Node_MinMaxExpr:
		return b.call(n.MinMaxExpr.Location, minMaxName(n.MinMaxExpr), b.exprs(s, n.MinMaxExpr.Args)...)
	case *pg.Node_SubLink:
		return b.subLink(s, n.SubLink)
	case *pg.Node_AArrayExpr:
		return b.array(s, n.AArrayExpr)
	case *pg.Node_RowExpr:
		return b.call(n.RowExpr.Location, "row", b.operand(s, node).values...)
	case *pg.Node_AIndirection:
		return b.indirection(s, n.AIndirection.Arg, n.AIndirection.Indirection)
	case *pg.Node_GroupingFunc:
		return b.groupingCall(s, n.GroupingFunc)
	case *pg.Node_SqlvalueFunction:
		return b.valueFunction(n.SqlvalueFunction)
	case *pg.Node_CollateClause:
		return b.collate(s, n.CollateClause)
	case *pg.Node_SetToDefault:
		fail(n.SetToDefault.Location, sqlerr.SyntaxError, "DEFAULT is not allowed in this context")
	}
	refuse(locate(node), "%s", describe(node))
	return nil
}

// describe names a kind of expression that is not supported.
func describe(n *pg.Node) string {
	message := n.ProtoReflect()
	kind := strings.TrimSuffix(string(message.WhichOneof(message.Descriptor().Oneofs().Get(0)).Name()), "_expr")
	return "the " + strings.ToUpper(strings.ReplaceAll(kind, "_", " ")) + " expression"
}

func (b *binder) exprs(s *scope, nodes []*pg.Node) []*expr.Expr {
	exprs := make([]*expr.Expr, len(nodes))
	for i, n := range nodes {
		exprs[i] = b.expr(s, n)
	}
	return exprs
}

// condition binds the boolean expression of a clause.
func (b *binder) condition(s *scope, c clause, n *pg.Node) *expr.Expr {
	return b.boolean(b.in(s, c, n), c.name, n)
}

// boolean requires e, bound from n as an argument of the given construct, to be boolean.
func (b *binder) boolean(e *expr.Expr, construct string, n *pg.Node) *expr.Expr {
	if e.Type.Kind == types.KindBool {
		return e
	}
	if e.Type.Kind != types.KindUnknown {
		fail(locate(n), sqlerr.DatatypeMismatch, "argument of %s must be type boolean, not type %s", construct, e.Type.Kind)
	}
	return b.cast(e, types.Bool, locate(n))
}

func constant(n *pg.A_Const) *expr.Expr {
	switch v := n.Val.(type) {
	case *pg.A_Const_Ival:
		return integer(int64(v.Ival.Ival))
	case *pg.A_Const_Fval:
		return number(v.Fval.Fval, n.Location)
	case *pg.A_Const_Boolval:
		return expr.Bool(v.Boolval.Boolval)
	case *pg.A_Const_Sval:
		return expr.Constant(types.Unknown, types.StringValue(v.Sval.Sval))
	case *pg.A_Const_Bsval:
		refuse(n.Location, "a bit string")
	}
	return null(types.Unknown)
}

// number reads a literal that the parser could not hold in 32 bits. One that is out
// of numeric's range is double precision.
func number(literal string, at location) *expr.Expr {
	literal, base := strings.ReplaceAll(literal, "_", ""), 10
	if strings.ContainsAny(literal, "xXoObB") {
		base = 0
	}
	if i, err := strconv.ParseInt(literal, base, 64); err == nil {
		if i == int64(int32(i)) {
			return integer(i)
		}
		return bigint(i)
	}
	t, v, err := types.ParseNumeric(literal)
	if err != nil || t.Scale == types.MaxPrecision && strings.ContainsAny(literal, "eE") {
		t = types.Float64
		if v, err = types.Parse(t, literal, nil); err != nil {
			raise(at, err)
		}
	}
	return expr.Constant(t, v)
}

func (b *binder) logical(s *scope, n *pg.BoolExpr) *expr.Expr {
	construct := strings.TrimSuffix(n.Boolop.String(), "_EXPR")
	args := make([]*expr.Expr, len(n.Args))
	for i, arg := range n.Args {
		args[i] = b.boolean(b.expr(s, arg), construct, arg)
	}
	switch {
	case n.Boolop == pg.BoolExprType_AND_EXPR:
		return expr.And(args...)
	case n.Boolop == pg.BoolExprType_OR_EXPR:
		return expr.Or(args...)
	case args[0].IsCall(expr.Not):
		return args[0].Args[0]
	}
	return not(args[0])
}

// nullTest binds IS [NOT] NULL, which on a row speaks of every member.
func (b *binder) nullTest(s *scope, n *pg.NullTest) *expr.Expr {
	test := expr.IsNull
	if n.Nulltesttype == pg.NullTestType_IS_NOT_NULL {
		test = expr.IsNotNull
	}
	arg := b.operand(s, n.Arg)
	var terms []*expr.Expr
	for _, e := range b.spread(arg, n.Location) {
		terms = append(terms, expr.Predicate(test, b.typed(e)))
	}
	return expr.And(terms...)
}

func (b *binder) booleanTest(s *scope, n *pg.BooleanTest) *expr.Expr {
	arg := b.boolean(b.expr(s, n.Arg), strings.ReplaceAll(n.Booltesttype.String(), "_", " "), n.Arg)
	switch n.Booltesttype {
	case pg.BoolTestType_IS_TRUE:
		return b.coalesce(n.Location, arg, expr.Bool(false))
	case pg.BoolTestType_IS_NOT_TRUE:
		return b.coalesce(n.Location, not(arg), expr.Bool(true))
	case pg.BoolTestType_IS_FALSE:
		return b.coalesce(n.Location, not(arg), expr.Bool(false))
	case pg.BoolTestType_IS_NOT_FALSE:
		return b.coalesce(n.Location, arg, expr.Bool(true))
	case pg.BoolTestType_IS_UNKNOWN:
		return expr.Predicate(expr.IsNull, arg)
	default:
		return expr.Predicate(expr.IsNotNull, arg)
	}
}

// conditionals binds the arguments of a construct that may not evaluate them all.
func (b *binder) conditionals(s *scope, construct string, nodes ...*pg.Node) []*expr.Expr {
	sets := len(s.block.sets)
	exprs := b.exprs(s, nodes)
	if len(s.block.sets) != sets {
		refuse(locate(nodes[0]), "a set-returning function in %s", construct)
	}
	return exprs
}

func (b *binder) caseExpr(s *scope, n *pg.CaseExpr) *expr.Expr {
	var subject *expr.Expr
	if n.Arg != nil {
		if subject = b.typed(b.conditionals(s, "CASE", n.Arg)[0]); len(n.Args) > 1 {
			subject = b.once(s, subject)
		}
		checkRepeatable(n.Location, subject)
	}
	var args []*expr.Expr
	for _, arg := range n.Args {
		branch := arg.GetCaseWhen()
		pair := b.conditionals(s, "CASE", branch.Expr, branch.Result)
		if subject != nil {
			pair[0] = b.call(branch.Location, expr.Equal, subject, pair[0])
		}
		args = append(args, b.boolean(pair[0], "CASE/WHEN", branch.Expr), pair[1])
	}
	if n.Defresult != nil {
		args = append(args, b.conditionals(s, "CASE", n.Defresult)...)
	}
	return b.build(n.Location, args, expr.Case)
}

func (b *binder) array(s *scope, n *pg.A_ArrayExpr) *expr.Expr {
	if len(n.Elements) == 0 {
		err := sqlerr.New(sqlerr.IndeterminateDatatype, "cannot determine type of empty array")
		raise(n.Location, err.WithHint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."))
	}
	return b.call(n.Location, "array", b.exprs(s, n.Elements)...)
}

// indirection applies subscripts and member names to arg.
func (b *binder) indirection(s *scope, arg *pg.Node, path []*pg.Node) *expr.Expr {
	e, at := b.expr(s, arg), locate(arg)
	for _, step := range path {
		switch index := step.GetAIndices(); {
		case step.GetAStar() != nil:
			refuse(at, "expanding a row with * here")
		case index == nil:
			e = b.field(e, step.GetString_().Sval, at)
		case e.Type.Kind == types.KindJSON && !index.IsSlice:
			e = b.call(at, "->", e, b.typed(b.expr(s, index.Uidx)))
		case e.Type.Kind != types.KindList:
			fail(at, sqlerr.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", e.Type.Kind)
		case index.IsSlice:
			e = b.call(at, "slice", e, b.subscript(s, index.Lidx, 1), b.subscript(s, index.Uidx, 1<<31-1))
		default:
			e = b.call(at, "subscript", e, b.subscript(s, index.Uidx, 0))
		}
	}
	return e
}

func (b *binder) subscript(s *scope, n *pg.Node, absent int64) *expr.Expr {
	if n == nil {
		return integer(absent)
	}
	e := b.expr(s, n)
	if e.Type.IsNumber() && !e.Type.IsInteger() {
		return b.cast(e, types.Int32, locate(n))
	}
	return e
}

func requireRecord(e *expr.Expr, member string, at location) {
	if e.Type.Kind != types.KindStruct {
		fail(at, sqlerr.WrongObjectType, "column notation .%s applied to type %s, which is not a composite type", member, e.Type.Kind)
	}
}

func (b *binder) field(record *expr.Expr, name string, at location) *expr.Expr {
	requireRecord(record, name, at)
	var known []string
	for _, f := range record.Type.Fields() {
		if f.Name == name {
			return b.call(at, "field", record, text(name))
		}
		known = append(known, f.Name)
	}
	err := sqlerr.New(sqlerr.UndefinedColumn, "could not identify column %q in record data type", name)
	raise(at, suggest(err, "field", name, known))
	return nil
}

// collate accepts the names of byte order, the only collation.
func (b *binder) collate(s *scope, n *pg.CollateClause) *expr.Expr {
	switch name := lastName(n.Collname); name {
	case "C", "POSIX", "default", "ucs_basic":
	default:
		refuse(n.Location, "collation %q", name)
	}
	e := b.typed(b.expr(s, n.Arg))
	if e.Type.Kind != types.KindText {
		fail(n.Location, sqlerr.DatatypeMismatch, "collations are not supported by type %s", e.Type.Kind)
	}
	return e
}
