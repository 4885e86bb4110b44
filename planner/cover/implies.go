package cover

import (
	"slices"
	"strings"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
)

// implies reports whether e is true of every row that passes the terms. It may miss that.
func (n *naming) implies(terms []*expr.Expr, e *expr.Expr) bool {
	follows := func(e *expr.Expr) bool { return n.implies(terms, e) }
	switch {
	case slices.ContainsFunc(terms, func(term *expr.Expr) bool { return n.follows(term, e) }):
		return true
	case e.Op == expr.OpOr:
		return slices.ContainsFunc(e.Args, follows)
	case e.Op == expr.OpAnd:
		return all(e.Args, follows)
	}
	return false
}

// follows is implies for one term.
func (n *naming) follows(term, e *expr.Expr) bool {
	switch {
	case n.of(term) == n.of(e):
		return true
	case term.Op == expr.OpOr:
		return all(term.Args, func(branch *expr.Expr) bool { return n.implies(branch.Conjuncts(), e) })
	case e.IsCall(expr.IsNotNull):
		compares := term.Op == expr.OpCall && mirrored[term.Name] != "" && term.Name != expr.NotDistinct
		isSubject := func(arg *expr.Expr) bool { return n.of(arg) == n.of(e.Args[0]) && !arg.Type.IsNested() }
		return compares && slices.ContainsFunc(term.Args, isSubject) || term.Op == expr.OpIn && isSubject(term.Args[0])
	}
	have, ok := asTest(term)
	want, also := asTest(e)
	return ok && also && n.of(have.subject) == n.of(want.subject) && have.within(want)
}

// A test compares something with a constant. An equality may have several to choose from.
type test struct {
	subject    *expr.Expr
	comparison string
	values     []types.Value
}

func asTest(e *expr.Expr) (t test, ok bool) {
	switch {
	case e.Op == expr.OpIn:
		t.comparison = expr.Equal
	case e.Op == expr.OpCall && mirrored[e.Name] != "" && e.Name != expr.NotDistinct:
		t.comparison = e.Name
	default:
		return t, false
	}
	t.subject = e.Args[0]
	for _, arg := range e.Args[1:] {
		if arg.Op != expr.OpConstant || arg.Value.IsNull() || !arg.Type.Equal(t.subject.Type) {
			return t, false
		}
		t.values = append(t.values, arg.Value)
	}
	kind := t.subject.Type
	return t, !kind.IsNested() && kind.Kind != types.KindJSON
}

func (t test) passes(value types.Value) bool {
	return slices.ContainsFunc(t.values, func(constant types.Value) bool {
		order := types.Compare(t.subject.Type, value, constant)
		return order < 0 && t.allowsLess() || order > 0 && t.allowsGreater() || order == 0 && t.allowsEqual()
	})
}

func (t test) allowsLess() bool { return strings.Contains(t.comparison, "<") }

func (t test) allowsGreater() bool { return strings.Contains(t.comparison, ">") }

func (t test) allowsEqual() bool { return strings.Contains(t.comparison, "=") }

// within reports whether every value that passes t passes other.
func (t test) within(other test) bool {
	if t.comparison == expr.Equal {
		return all(t.values, other.passes)
	}
	order := types.Compare(t.subject.Type, t.values[0], other.values[0])
	return (!t.allowsLess() || other.allowsLess() && order <= 0) && (!t.allowsGreater() || other.allowsGreater() && order >= 0) &&
		(!t.allowsEqual() || other.passes(t.values[0]))
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
