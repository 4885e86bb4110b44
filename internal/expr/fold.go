package expr

import (
	"slices"

	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// maxFoldedSize keeps large computed strings out of plans.
const maxFoldedSize = 1 << 16

// Fold computes the constant parts of e, and simplifies it without changing its
// value for any row. A constant part that fails is left to fail at run time.
func Fold(e *Expr, env Env) *Expr {
	return e.Rewrite(func(x *Expr) *Expr { return foldNode(x, env) })
}

// foldNode folds e, whose arguments are folded.
func foldNode(e *Expr, env Env) *Expr {
	switch e.Op {
	case OpColumn, OpConstant:
		return e
	case OpAnd, OpOr:
		return foldConnective(e)
	case OpCase:
		return foldCase(e)
	case OpCoalesce:
		return foldCoalesce(e)
	default:
	}
	if e.Op != OpIn && !e.seesNulls() && slices.ContainsFunc(e.Args, (*Expr).isNullConstant) {
		return Constant(e.Type, types.Null)
	}
	if function.TraitsOf(e.Name)&(function.Volatile|function.ReturnsSet) == 0 && !slices.Contains(constantsOf(e.Args), nil) {
		return evaluateConstant(e, env)
	}
	if e.IsCall(Not) && len(e.Args) == 1 {
		return negate(e.Args[0])
	}
	if (e.IsCall("any_op") || e.IsCall("all_op")) && len(e.Args) == 3 {
		return expandQuantified(e, env)
	}
	name, x, constant, ok := e.withConstant()
	switch {
	case !ok:
		return e
	case name == NotDistinct && constant.Value.IsNull():
		return Predicate(IsNull, x)
	case x.Type.Kind == types.KindBool && (name == Equal || name == NotEqual):
		if constant.Value.Bool() == (name == Equal) {
			return x
		}
		return negate(x)
	case x != e.Args[0]:
		e = &Expr{Op: OpCall, Type: types.Bool, Name: name, Args: []*Expr{x, constant}, Position: e.Position}
	}
	return unwrapCast(e, &env)
}

func (e *Expr) isNullConstant() bool { return e.Op == OpConstant && e.Value.IsNull() }

func evaluateConstant(e *Expr, env Env) *Expr {
	value, err := Evaluate(e, env)
	if err != nil || len(value.Str()) > maxFoldedSize {
		return e
	}
	return Constant(e.Type, value)
}

// Evaluate computes an expression that reads no column.
func Evaluate(e *Expr, env Env) (types.Value, error) {
	root, err := newCompiler(nil, env).branch(e)
	if err != nil {
		return types.Null, err
	}
	result, err := root.eval(&vector.Batch{Rows: 1})
	if err != nil {
		return types.Null, err
	}
	return result.Value(0), nil
}

// negate returns NOT e, with the negation pushed as far in as it goes.
func negate(e *Expr) *Expr {
	switch {
	case e.Op == OpConstant && !e.Value.IsNull():
		return Bool(!e.Value.Bool())
	case e.Op == OpConstant:
		return e
	case e.IsCall(Not) && len(e.Args) == 1:
		return e.Args[0]
	case e.Op == OpCall && opposite[e.Name] != "":
		negated := *e
		negated.Name = opposite[e.Name]
		return &negated
	case e.Op == OpAnd || e.Op == OpOr:
		terms := make([]*Expr, len(e.Args))
		for i, arg := range e.Args {
			terms[i] = negate(arg)
		}
		return connect(OpAnd+OpOr-e.Op, terms)
	}
	return Predicate(Not, e)
}

func foldConnective(e *Expr) *Expr {
	terms := e.terms(e.Op)
	for _, term := range terms {
		if term.Op == OpConstant && !term.Value.IsNull() {
			return term
		}
	}
	if e.Op == OpOr {
		terms = mergeEqualities(terms)
	}
	switch {
	case len(terms) > 0 && !slices.Contains(constantsOf(terms), nil):
		return terms[0]
	case len(terms) > 1 && slices.Equal(terms, e.Args):
		return e
	}
	return connect(e.Op, terms)
}

func foldCase(e *Expr) *Expr {
	var args []*Expr
	otherwise := e.Args[len(e.Args)-1]
	for i := 0; i+1 < len(e.Args); i += 2 {
		if when := e.Args[i]; when.Op != OpConstant {
			args = append(args, when, e.Args[i+1])
		} else if when.Value.Bool() {
			otherwise = e.Args[i+1]
			break
		}
	}
	return e.withAlternatives(append(args, otherwise))
}

func foldCoalesce(e *Expr) *Expr {
	args := slices.DeleteFunc(slices.Clone(e.Args), (*Expr).isNullConstant)
	if len(args) == 0 {
		return Constant(e.Type, types.Null)
	}
	if i := slices.IndexFunc(args, func(arg *Expr) bool { return arg.Op == OpConstant }); i >= 0 {
		args = args[:i+1]
	}
	return e.withAlternatives(args)
}

// withAlternatives returns a CASE or COALESCE with only the given arguments left.
func (e *Expr) withAlternatives(args []*Expr) *Expr {
	switch {
	case len(args) == 1 && args[0].Type.Equal(e.Type):
		return args[0]
	case len(args) == len(e.Args):
		return e
	}
	return &Expr{Op: e.Op, Type: e.Type, Args: args, Position: e.Position}
}

// expandQuantified turns ANY or ALL over a constant array into the conditions
// that it stands for, so that = ANY and <> ALL become IN lists.
func expandQuantified(e *Expr, env Env) *Expr {
	x, list, op := e.Args[0], e.Args[1], e.Args[2].Value.Str()
	if list.Op != OpConstant || list.Value.IsNull() || x.IsVolatile() {
		return e
	}
	all := e.Name == "all_op"
	var terms []*Expr
	for v := range types.Elements(list.Type, list.Value.Str()) {
		term, err := Call(op, x, Constant(list.Type.Fields()[0].Type, v))
		if err != nil {
			return e
		}
		if term = foldNode(term.At(e.Position), env); all {
			term = negate(term)
		}
		terms = append(terms, term)
	}
	anyHolds := foldConnective(&Expr{Op: OpOr, Type: types.Bool, Args: terms})
	if all {
		return negate(anyHolds)
	}
	return anyHolds
}
