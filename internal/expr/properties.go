package expr

import (
	"slices"

	"github.com/querndb/quern/internal/expr/function"
)

// IsVolatile reports whether e may differ between two evaluations on one row.
func (e *Expr) IsVolatile() bool {
	return e != nil && (e.Op == OpCall && function.TraitsOf(e.Name)&function.Volatile != 0 ||
		slices.ContainsFunc(e.Args, (*Expr).IsVolatile))
}

// ReadsClock reports whether e itself, not counting its arguments, calls a function whose
// result depends on when its statement started.
func (e *Expr) ReadsClock() bool {
	return e.Op == OpCall && function.TraitsOf(e.Name)&function.Clock != 0 || e.IsCall("age") && len(e.Args) == 1
}

// CanFail reports whether some row could make e raise an error.
func (e *Expr) CanFail() bool {
	if e == nil {
		return false
	}
	switch e.Op {
	case OpCast:
		if !function.CastIsSafe(e.Args[0].Type, e.Type) {
			return true
		}
	case OpCall:
		if call, err := function.Resolve(e.Name, TypesOf(e.Args), constantsOf(e.Args)); err != nil || !call.IsSafe() {
			return true
		}
	default:
	}
	return slices.ContainsFunc(e.Args, (*Expr).CanFail)
}

// IsStrictIn reports whether e is NULL whenever all the chosen columns are.
func (e *Expr) IsStrictIn(chosen func(ColumnID) bool) bool {
	strict := func(arg *Expr) bool { return arg.IsStrictIn(chosen) }
	switch e.Op {
	case OpColumn:
		return chosen(e.Column)
	case OpConstant:
		return e.Value.IsNull()
	case OpCast, OpIn:
		return strict(e.Args[0])
	case OpCall:
		return !e.seesNulls() && slices.ContainsFunc(e.Args, strict)
	default:
		for i, arg := range e.Args {
			isCondition := e.Op == OpCase && i%2 == 0 && i < len(e.Args)-1
			if !isCondition && !strict(arg) {
				return false
			}
		}
		return true
	}
}

// seesNulls reports whether a NULL argument need not make the call e NULL.
func (e *Expr) seesNulls() bool {
	return function.TraitsOf(e.Name)&function.SeesNulls != 0 && (e.Name != "||" || e.Type.IsNested())
}
