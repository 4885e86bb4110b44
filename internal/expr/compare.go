package expr

import (
	"slices"

	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/types"
)

// mirrored gives the comparison that holds with the sides swapped.
var mirrored = map[string]string{
	Equal: Equal, NotEqual: NotEqual, NotDistinct: NotDistinct,
	Less: Greater, LessEqual: GreaterEqual, Greater: Less, GreaterEqual: LessEqual,
}

// opposite gives the predicate that is the negation of another.
var opposite = map[string]string{
	Equal: NotEqual, NotEqual: Equal, IsNull: IsNotNull, IsNotNull: IsNull,
	Less: GreaterEqual, LessEqual: Greater, Greater: LessEqual, GreaterEqual: Less,
}

// compare builds a comparison whose sides have one type.
func compare(name string, a, b *Expr) (*Expr, error) {
	args := []*Expr{a, b}
	call, err := function.Resolve(name, TypesOf(args), constantsOf(args))
	if err != nil {
		return nil, err
	}
	common := call.Args[0]
	for i, arg := range args {
		switch t := arg.Type.AsDecimal(); {
		case common.Kind == types.KindDecimal && t.Precision-t.Scale > common.Precision-common.Scale:
			args[i], err = saturate(arg, common)
		case common.Kind == types.KindJSON && !arg.IsCall("jsonb"):
			args[i], err = Call("jsonb", arg)
		default:
			args[i], err = Cast(arg, common)
		}
		if err != nil {
			return nil, err
		}
	}
	if common.Kind == types.KindJSON && mirrored[name] != name {
		order, err := Call("jsonb_cmp", args...)
		if err != nil {
			return nil, err
		}
		return Predicate(name, order, Constant(types.Int32, types.IntValue(0))), nil
	}
	return unwrapCast(Predicate(name, args...), nil), nil
}

// saturate brings a decimal to a scale at which it may not fit. If it does not,
// it still compares correctly with all that do.
func saturate(e *Expr, to types.Type) (*Expr, error) {
	if cast, err := Cast(e, to); err != nil || cast.Op == OpConstant || e.Op == OpConstant && e.Value.IsNull() {
		return cast, err
	}
	return Call("saturating_rescale", e, Constant(types.Int32, types.IntValue(int64(to.Scale))))
}

// withConstant takes apart a comparison with a constant, as if that came second.
func (e *Expr) withConstant() (name string, x, constant *Expr, ok bool) {
	if _, isComparison := mirrored[e.Name]; e.Op != OpCall || !isComparison || len(e.Args) != 2 {
		return "", nil, nil, false
	}
	if e.Args[1].Op == OpConstant {
		return e.Name, e.Args[0], e.Args[1], true
	}
	return mirrored[e.Name], e.Args[1], e.Args[0], e.Args[0].Op == OpConstant
}

// unwrapCast turns a comparison of a widened value with a constant into one of
// the value itself, which statistics and narrow kernels can serve. env is nil if
// it is not yet known.
func unwrapCast(e *Expr, env *Env) *Expr {
	name, cast, constant, ok := e.withConstant()
	if !ok || !cast.keepsOrder(env) {
		return e
	}
	x := cast.Args[0]
	narrow, side, ok := nearest(constant, x.Type)
	switch {
	case !ok || side != 0 && mirrored[name] == name:
		return e
	case side < 0:
		name = map[string]string{Less: LessEqual, LessEqual: LessEqual, Greater: Greater, GreaterEqual: Greater}[name]
	case side > 0:
		name = map[string]string{Less: Less, LessEqual: Less, Greater: GreaterEqual, GreaterEqual: GreaterEqual}[name]
	}
	unwrapped := Predicate(name, x, Constant(x.Type, narrow))
	unwrapped.Position = e.Position
	return unwrapCast(unwrapped, env)
}

// keepsOrder reports whether e is a cast that maps different values to different
// values, in the same order.
func (e *Expr) keepsOrder(env *Env) bool {
	if e.Op != OpCast && !e.IsCall("saturating_rescale") {
		return false
	}
	from, to := e.Args[0].Type, e.Type
	switch {
	case from.IsDateOrTimestamp() && to.IsDateOrTimestamp():
		return from.Kind < to.Kind && (to.Kind == types.KindTimestamp || env != nil && env.Location().String() == "UTC")
	case !from.IsNumber() || !to.IsNumber():
		return false
	case to.IsFloat():
		return to.Kind == types.KindFloat64 && (from.Kind == types.KindFloat32 || from.Kind <= types.KindInt32)
	case to.IsInteger():
		return from.Kind <= to.Kind
	}
	return !from.IsFloat() && from.Scale <= to.Scale && (e.Op == OpCall || function.CastIsSafe(from, to))
}

// nearest converts a constant to a narrower type, and says on which side of it the result lies.
func nearest(constant *Expr, to types.Type) (value types.Value, side int, ok bool) {
	there, err := function.Converter(constant.Type, to, function.Session{})
	if err != nil {
		return value, 0, false
	}
	back, err := function.Converter(to, constant.Type, function.Session{})
	if err != nil {
		return value, 0, false
	}
	if value, err = there(constant.Value); err != nil {
		return value, 0, false
	}
	again, err := back(value)
	return value, types.Compare(constant.Type, again, constant.Value), err == nil
}

// mergeEqualities joins the disjuncts that test one expression against constants into an IN.
func mergeEqualities(terms []*Expr) []*Expr {
	const lookBack = 8 // keeps a long list of different expressions from taking quadratic time
	var merged []*Expr
	var lists [][]*Expr // for each of merged, its expression and constants, or nil
	for _, term := range terms {
		var list []*Expr
		if name, x, constant, ok := term.withConstant(); ok && name == Equal && x.Type.Equal(constant.Type) {
			list = []*Expr{x, constant}
		} else if term.Op == OpIn {
			list = slices.Clone(term.Args)
		}
		from := max(len(lists)-lookBack, 0)
		at := slices.IndexFunc(lists[from:], func(other []*Expr) bool {
			return list != nil && other != nil && other[0].Equal(list[0])
		})
		if at < 0 {
			merged, lists = append(merged, term), append(lists, list)
		} else {
			lists[from+at] = append(lists[from+at], list[1:]...)
		}
	}
	for i, list := range lists {
		if len(list) > 2 {
			merged[i] = &Expr{Op: OpIn, Type: types.Bool, Args: list, Position: merged[i].Position}
		}
	}
	return merged
}
