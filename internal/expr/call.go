package expr

import (
	"slices"
	"strings"

	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// spellings maps other names of operators to the ones that plans use.
var spellings = map[string]string{"!=": NotEqual, "~~": Like, "~~*": "ilike"}

// negations maps operators to the ones that they negate.
var negations = map[string]string{"!~~": Like, "!~~*": "ilike", "!~": "~", "!~*": "~*", "is_distinct_from": NotDistinct}

// Call resolves a function or operator, and casts the arguments to what it takes.
// A nil argument is a named parameter left at its default, which is zero.
func Call(name string, args ...*Expr) (*Expr, error) {
	if positive := negations[name]; positive != "" {
		e, err := Call(positive, args...)
		if err != nil {
			return nil, err
		}
		return Predicate(Not, e), nil
	}
	if usual := spellings[name]; usual != "" {
		name = usual
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == nil {
			args[i] = Constant(types.Int32, types.IntValue(0))
		}
	}
	if _, ok := mirrored[name]; ok && len(args) == 2 {
		return compare(name, args[0], args[1])
	}
	call, args, err := resolve(name, args)
	if err != nil {
		return nil, err
	}
	return &Expr{Op: OpCall, Type: call.Result, Name: name, Args: args}, nil
}

// resolve chooses an overload and casts args for it. It resolves again after
// casting, because a result's type can depend on the value of a literal.
func resolve(name string, args []*Expr) (*function.Call, []*Expr, error) {
	for pass := 0; ; pass++ {
		call, err := function.Resolve(name, TypesOf(args), constantsOf(args))
		if err != nil || pass == 2 || slices.EqualFunc(call.Args, TypesOf(args), types.Type.Equal) {
			return call, args, err
		}
		args = slices.Clone(args)
		for i, t := range call.Args {
			if args[i], err = Cast(args[i], t); err != nil {
				return nil, nil, err
			}
		}
	}
}

func constantsOf(args []*Expr) []*types.Value {
	values := make([]*types.Value, len(args))
	for i, arg := range args {
		if arg.Op == OpConstant {
			values[i] = &arg.Value
		}
	}
	return values
}

// ReturnsSet reports whether the named function's list stands for a set of rows.
func ReturnsSet(name string) bool { return function.TraitsOf(name)&function.ReturnsSet != 0 }

// FunctionNames returns the name of every scalar function, sorted.
func FunctionNames() []string { return function.Names() }

// Parameters returns the names by which a function's arguments may be passed, if any.
func Parameters(name string) []string { return function.Parameters(name) }

// At returns e placed at position, as are the operations below it that have no place.
func (e *Expr) At(position int) *Expr {
	if e.Position != 0 || e.Op == OpColumn || position == 0 {
		return e
	}
	placed := *e
	placed.Position, placed.Args = position, slices.Clone(e.Args)
	for i, arg := range e.Args {
		placed.Args[i] = arg.At(position)
	}
	return &placed
}

// place gives err the position of the expression that raised it.
func place(err error, position int) error {
	if err == nil {
		return nil
	}
	return sqlerr.From(err).At(position)
}

// Cast converts e as CAST does. A literal is converted at once, unless that needs the session.
func Cast(e *Expr, to types.Type) (*Expr, error) {
	if e.Type.Equal(to) {
		return e, nil
	}
	convert, err := function.Converter(e.Type, to, function.Session{})
	if err != nil {
		return nil, err
	}
	if e.Op == OpConstant && !function.CastNeedsSession(e.Type, to, e.Value) {
		value, err := convert(e.Value)
		if err == nil {
			return &Expr{Op: OpConstant, Type: to, Value: value, Position: e.Position}, nil
		}
		if e.Type.Kind == types.KindUnknown {
			return nil, place(err, e.Position)
		}
	}
	return &Expr{Op: OpCast, Type: to, Args: []*Expr{e}}, nil
}

// Coerce converts e if that needs no explicit cast.
func Coerce(e *Expr, to types.Type) (*Expr, error) {
	common, ok := types.Common(e.Type, to)
	if !ok || common.Kind != to.Kind && (to.Kind != types.KindFloat32 || e.Type.IsFloat()) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "expected type %s, not type %s", to.Kind, e.Type.Kind).At(e.Position)
	}
	return Cast(e, to)
}

// Unify casts exprs to their common type, which is text if all are untyped.
func Unify(exprs ...*Expr) ([]*Expr, error) {
	common, err := function.Common(TypesOf(exprs), constantsOf(exprs))
	if err != nil {
		return nil, err
	}
	isReal := func(e *Expr) bool { return e.Type.Kind == types.KindFloat32 }
	isDouble := func(e *Expr) bool { return e.Type.Kind == types.KindFloat64 }
	if slices.ContainsFunc(exprs, isReal) && !slices.ContainsFunc(exprs, isDouble) {
		common = types.Float32
	}
	unified := make([]*Expr, len(exprs))
	for i, e := range exprs {
		if unified[i], err = Cast(e, common); err != nil {
			return nil, err
		}
	}
	return unified, nil
}

// unifyFor is Unify with the construct's name in a mismatch.
func unifyFor(construct string, exprs []*Expr) ([]*Expr, error) {
	unified, err := Unify(exprs...)
	if err != nil && strings.HasPrefix(err.Error(), "types ") {
		err = sqlerr.New(sqlerr.DatatypeMismatch, "%s %w", construct, err)
	}
	return unified, err
}

// Case takes when, then, when, then, ..., and an optional else.
func Case(args ...*Expr) (*Expr, error) {
	args = slices.Clone(args)
	if len(args)%2 == 0 {
		args = append(args, Constant(types.Unknown, types.Null))
	}
	last := len(args) - 1
	var results []*Expr
	for i := 1; i < last; i += 2 {
		results = append(results, args[i])
	}
	results, err := unifyFor("CASE", append(results, args[last]))
	if err != nil {
		return nil, err
	}
	for i := 0; i < last; i += 2 {
		if args[i], err = Coerce(args[i], types.Bool); err != nil {
			return nil, err
		}
		args[i+1] = results[i/2]
	}
	args[last] = results[last/2]
	return &Expr{Op: OpCase, Type: args[last].Type, Args: args}, nil
}

// Coalesce returns the first of its arguments that is not NULL.
func Coalesce(args ...*Expr) (*Expr, error) {
	if len(args) == 0 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "COALESCE needs an argument")
	}
	args, err := unifyFor("COALESCE", args)
	if err != nil {
		return nil, err
	}
	return &Expr{Op: OpCoalesce, Type: args[0].Type, Args: args}, nil
}

// In tests x against any expressions.
func In(x *Expr, list ...*Expr) (*Expr, error) {
	if x.Type.Kind == types.KindUnknown {
		if unified, err := Unify(append([]*Expr{x}, list...)...); err == nil {
			x = unified[0]
		}
	}
	terms := make([]*Expr, len(list))
	for i, item := range list {
		var err error
		if terms[i], err = compare(Equal, x, item); err != nil {
			return nil, err
		}
	}
	return Or(mergeEqualities(terms)...), nil
}
