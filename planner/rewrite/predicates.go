package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// maxSubstituted bounds the nodes of an expression that has had others put in place of
// its columns, which could otherwise double at every level of a query.
const maxSubstituted = 2000

// foldConstants folds every expression of the query.
func (o *optimizer) foldConstants() {
	o.walk(func(n *plan.Node) {
		n.EachExpr(func(e **expr.Expr) { *e = expr.Fold(*e, o.env) })
	})
}

// conjuncts splits a condition into the smallest terms that must all be true.
func conjuncts(e *expr.Expr) []*expr.Expr {
	var terms []*expr.Expr
	for _, term := range e.Conjuncts() {
		if term.Op == expr.OpOr {
			terms = addTerms(terms, factor(term)...)
		} else {
			terms = addTerms(terms, term)
		}
	}
	return terms
}

func not(e *expr.Expr) *expr.Expr { return expr.Predicate(expr.Not, e) }

// addTerms appends the terms that list lacks.
func addTerms(list []*expr.Expr, terms ...*expr.Expr) []*expr.Expr {
	for _, term := range terms {
		if !hasTerm(list, term) || term.IsVolatile() {
			list = append(list, term)
		}
	}
	return list
}

func hasTerm(list []*expr.Expr, term *expr.Expr) bool {
	return slices.ContainsFunc(list, func(e *expr.Expr) bool {
		return e.Equal(term) || e.IsCall(expr.Equal) && term.IsCall(expr.Equal) &&
			e.Args[0].Equal(term.Args[1]) && e.Args[1].Equal(term.Args[0])
	})
}

// factor pulls out of an OR what all its branches require.
func factor(or *expr.Expr) []*expr.Expr {
	branches := mapped(or.Disjuncts(), (*expr.Expr).Conjuncts)
	if len(branches) == 0 {
		return []*expr.Expr{expr.Bool(false)}
	}
	common, _ := partition(branches[0], func(term *expr.Expr) bool {
		return !slices.ContainsFunc(branches[1:], func(b []*expr.Expr) bool { return !hasTerm(b, term) }) && movable(term)
	})
	var rests []*expr.Expr
	for _, branch := range branches {
		_, rest := partition(branch, func(term *expr.Expr) bool { return hasTerm(common, term) })
		if len(rest) == 0 {
			return common
		}
		rests = append(rests, expr.And(rest...))
	}
	return append(common, anyOf(rests))
}

// anyOf returns the OR of the branches, as an IN if they list values of one thing.
func anyOf(branches []*expr.Expr) *expr.Expr {
	branches = addTerms(nil, expr.Or(branches...).Disjuncts()...)
	var subject *expr.Expr
	var values []*expr.Expr
	for _, b := range branches {
		lists := b.Op == expr.OpIn || b.IsCall(expr.Equal) && b.Args[1].Op == expr.OpConstant && b.Args[1].Type.Equal(b.Args[0].Type)
		if len(branches) == 1 || !lists || subject != nil && !subject.Equal(b.Args[0]) || b.IsVolatile() {
			return expr.Or(branches...)
		}
		subject, values = b.Args[0], append(values, b.Args[1:]...)
	}
	if subject == nil {
		return expr.Bool(false)
	}
	return &expr.Expr{Op: expr.OpIn, Type: types.Bool, Args: append([]*expr.Expr{subject}, values...)}
}

// implied returns conditions on the given columns alone that hold whenever the OR
// does: of (a=1 AND b=2) OR (a=3 AND b=4), for a, that it is 1 or 3.
func implied(or *expr.Expr, columns plan.ColumnSet) []*expr.Expr {
	if or.Op != expr.OpOr {
		return nil
	}
	var branches []*expr.Expr
	for _, branch := range or.Args {
		var terms []*expr.Expr
		for _, term := range branch.Conjuncts() {
			if columns.Covers(term) && movable(term) {
				terms = append(terms, term)
			} else {
				terms = append(terms, implied(term, columns)...)
			}
		}
		if len(terms) == 0 {
			return nil
		}
		branches = append(branches, expr.And(terms...))
	}
	return factor(expr.Or(branches...))
}

// movable reports whether e may be evaluated on rows that the query would otherwise
// have dropped first. Overflow aside, that must not bring on an error.
func movable(e *expr.Expr) bool { return !e.IsVolatile() && !needsGuard(e) }

func needsGuard(e *expr.Expr) bool {
	if !e.CanFail() {
		return false
	}
	if slices.ContainsFunc(e.Args, needsGuard) {
		return true
	}
	if onlyOverflows(e) {
		return false
	}
	alone := *e
	alone.Args = mapped(e.Args, func(arg *expr.Expr) *expr.Expr {
		if arg.Op == expr.OpConstant {
			return arg
		}
		return expr.Column(0, arg.Type)
	})
	return alone.CanFail()
}

// onlyOverflows reports whether the top of e fails only at the far end of a type.
func onlyOverflows(e *expr.Expr) bool {
	switch {
	case e.Op == expr.OpCast:
		from := e.Args[0].Type
		exact := from.IsInteger() || from.Kind == types.KindDecimal
		return from.Kind == types.KindDate || exact && e.Type.Kind == types.KindDecimal && e.Type.Precision == types.MaxPrecision
	case e.IsCall("/"), e.IsCall("%"):
		divisor := e.Args[1]
		return divisor.Op == expr.OpConstant && divisor.Type.IsNumber() && types.Compare(divisor.Type, divisor.Value, types.IntValue(0)) != 0
	}
	return e.IsCall("+") || e.IsCall("-") || e.IsCall("*") || e.IsCall("abs")
}

// rejectsNulls reports whether e cannot be true when all the given columns are NULL.
func rejectsNulls(e *expr.Expr, columns plan.ColumnSet) bool {
	rejects := func(e *expr.Expr) bool { return rejectsNulls(e, columns) }
	switch {
	case e.Op == expr.OpAnd:
		return slices.ContainsFunc(e.Args, rejects)
	case e.Op == expr.OpOr:
		return !slices.ContainsFunc(e.Args, func(e *expr.Expr) bool { return !rejects(e) })
	case e.IsCall(expr.IsNotNull):
		e = e.Args[0]
	case e.IsCall(expr.Not) && e.Args[0].IsCall(expr.IsNull):
		e = e.Args[0].Args[0]
	}
	return e.IsStrictIn(columns.Has)
}

func isFalse(e *expr.Expr) bool { return e.Op == expr.OpConstant && !e.Value.Bool() }

// substitute returns e with its columns replaced by their definitions. It refuses
// those that must be computed once, and a result that is too large.
func (o *optimizer) substitute(e *expr.Expr, defined map[expr.ColumnID]*expr.Expr) (*expr.Expr, bool) {
	ok, changed, size := true, false, 0
	e.Walk(func(x *expr.Expr) {
		if x.Op != expr.OpColumn {
			return
		}
		switch with := defined[x.Column]; {
		case with == nil:
			ok = false
		case with.Op != expr.OpColumn:
			with.Walk(func(*expr.Expr) { size++ })
			ok, changed = ok && size <= maxSubstituted && !with.IsVolatile(), true
		}
	})
	if !ok {
		return e, false
	}
	if e = e.Substitute(defined); changed {
		e = expr.Fold(e, o.env)
	}
	return e, true
}
