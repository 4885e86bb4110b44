package expr

import (
	"math"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/expr/pattern"
	"github.com/querndb/quern/internal/types"
)

// Bounds is what statistics say of a column. A NULL Min or Max is unknown. Floats
// may hold NaN whatever their Max.
type Bounds struct {
	Min, Max          types.Value
	HasNulls, AllNull bool
}

// Unbounded says nothing.
var Unbounded = Bounds{Min: types.Null, Max: types.Null, HasNulls: true}

// MayHold reports false only if cond is true for no row within the bounds.
func MayHold(cond *Expr, bounds func(ColumnID) Bounds) bool {
	switch {
	case cond == nil:
		return true
	case cond.Op == OpConstant:
		return cond.Value.Bool()
	case cond.Op == OpAnd:
		return !slices.ContainsFunc(cond.Args, func(term *Expr) bool { return !MayHold(term, bounds) })
	case cond.Op == OpOr:
		return slices.ContainsFunc(cond.Args, func(term *Expr) bool { return MayHold(term, bounds) })
	case cond.IsStrictIn(func(id ColumnID) bool { return bounds(id).AllNull }):
		return false
	case cond.Op == OpColumn:
		return bounds(cond.Column).admit(types.Bool, Equal, types.BoolValue(true))
	}
	if name, x, constant, ok := cond.withConstant(); ok && x.Op == OpColumn {
		return bounds(x.Column).admit(x.Type, name, constant.Value)
	}
	if len(cond.Args) == 0 || cond.Args[0].Op != OpColumn {
		return true
	}
	t, b := cond.Args[0].Type, bounds(cond.Args[0].Column)
	switch {
	case cond.Op == OpIn:
		return slices.ContainsFunc(cond.Args[1:], func(item *Expr) bool { return b.admit(t, Equal, item.Value) })
	case cond.IsCall(IsNull):
		return b.HasNulls || b.AllNull
	case cond.IsCall(IsNotNull):
		return !b.AllNull
	case cond.IsCall(Not):
		return b.admit(t, Equal, types.BoolValue(false))
	case cond.IsCall(Like) && cond.Args[1].Op == OpConstant:
		like, err := pattern.CompileLike(cond.Args[1].Value.Str())
		return err != nil || b.admitPrefix(like.Prefix())
	case cond.IsCall("starts_with") && cond.Args[1].Op == OpConstant:
		return b.admitPrefix(cond.Args[1].Value.Str())
	}
	return true
}

// admit reports whether some value within b may compare with c as name says.
func (b Bounds) admit(t types.Type, name string, c types.Value) bool {
	if c.IsNull() {
		return name == NotDistinct && (b.HasNulls || b.AllNull)
	}
	low, high := -1, 1 // how the bounds compare with c
	if !b.Min.IsNull() {
		low = types.Compare(t, b.Min, c)
	}
	if !b.Max.IsNull() {
		high = types.Compare(t, b.Max, c)
	}
	if t.IsFloat() && (math.IsNaN(c.Float()) || name == Greater || name == GreaterEqual || name == NotEqual) {
		return true
	}
	switch name {
	case Less:
		return low < 0
	case LessEqual:
		return low <= 0
	case Greater:
		return high > 0
	case GreaterEqual:
		return high >= 0
	case NotEqual:
		return low != 0 || high != 0
	}
	return !b.AllNull && low <= 0 && high >= 0
}

func (b Bounds) admitPrefix(prefix string) bool {
	return (b.Max.IsNull() || b.Max.Str() >= prefix) &&
		(b.Min.IsNull() || b.Min.Str() <= prefix || strings.HasPrefix(b.Min.Str(), prefix))
}
