package rewrite

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// findJoinKeys turns the equalities of every join's condition into keys.
func (o *optimizer) findJoinKeys() {
	o.walk(func(n *plan.Node) {
		if j, ok := n.Op.(*plan.Join); ok {
			setJoinTerms(j, joinTerms(j), outputs(n.Inputs[0]), outputs(n.Inputs[1]))
		}
	})
}

// joinTerms returns everything that a match of j requires, keys included.
func joinTerms(j *plan.Join) []*expr.Expr {
	return addTerms(mapped(j.Keys, keyTerm), conjuncts(j.Condition)...)
}

func keyTerm(key plan.JoinKey) *expr.Expr {
	if key.NullsEqual {
		return expr.Predicate(expr.NotDistinct, key.Left, key.Right)
	}
	return expr.Predicate(expr.Equal, key.Left, key.Right)
}

// setJoinTerms makes terms the keys and the condition of j, whose inputs have the
// given columns. An equality that could fail is a key only if there is no other,
// because keys are computed on every row.
func setJoinTerms(j *plan.Join, terms []*expr.Expr, left, right plan.ColumnSet) {
	j.Keys, j.Condition = nil, nil
	takeKeys := func(eligible func(*expr.Expr) bool) {
		_, terms = partition(terms, func(term *expr.Expr) bool {
			key, ok := asKey(term, left, right)
			if ok = ok && eligible(term); ok {
				j.Keys = append(j.Keys, key)
			}
			return ok
		})
	}
	if takeKeys(movable); len(j.Keys) == 0 {
		takeKeys(func(e *expr.Expr) bool { return !e.IsVolatile() })
	}
	if len(terms) > 0 {
		j.Condition = expr.And(terms...)
	}
	if j.Test != nil {
		if key, ok := asKey(j.Test, left, right); ok {
			j.Test = keyTerm(key)
		}
	}
}

// asKey recognizes an equality between something of the left and something of the right.
func asKey(term *expr.Expr, left, right plan.ColumnSet) (plan.JoinKey, bool) {
	if !isEquality(term) {
		return plan.JoinKey{}, false
	}
	for i, l := range term.Args {
		if r := term.Args[1-i]; left.Covers(l) && right.Covers(r) && !right.Covers(l) && !left.Covers(r) {
			return plan.JoinKey{Left: l, Right: r, NullsEqual: term.Name == expr.NotDistinct}, true
		}
	}
	return plan.JoinKey{}, false
}

func isEquality(e *expr.Expr) bool { return e.IsCall(expr.Equal) || e.IsCall(expr.NotDistinct) }

// mirrored gives the kind of join that does the same with its inputs exchanged.
var mirrored = map[plan.JoinKind]plan.JoinKind{
	plan.InnerJoin: plan.InnerJoin, plan.FullJoin: plan.FullJoin,
	plan.LeftJoin: plan.RightJoin, plan.RightJoin: plan.LeftJoin,
	plan.SemiJoin: plan.RightSemiJoin, plan.RightSemiJoin: plan.SemiJoin,
	plan.AntiJoin: plan.RightAntiJoin, plan.RightAntiJoin: plan.AntiJoin,
}

// flip exchanges the inputs of a join whose kind has a mirror image.
func flip(n *plan.Node, j *plan.Join) {
	j.Kind = mirrored[j.Kind]
	n.Inputs[0], n.Inputs[1] = n.Inputs[1], n.Inputs[0]
	for i := range j.Keys {
		j.Keys[i].Left, j.Keys[i].Right = j.Keys[i].Right, j.Keys[i].Left
	}
}
