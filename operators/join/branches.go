package join

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A join with no keys need not scan if its condition has an OR in which every branch equates
// the two sides. The table gets an index for each branch, and a probe batch goes through
// them in turn.

const maxBranches = 8

// A branch is one operand of such an OR.
type branch struct {
	keys []plan.JoinKey
	// first is the place of its first key among those of all branches.
	first int
	// condition is the join's, less the pairs that an earlier branch's keys have found.
	condition *expr.Expr
}

// findBranches returns the branches of the first OR that suits.
func (s *shape) findBranches() []branch {
	for _, term := range s.op.Condition.Conjuncts() {
		if operands := term.Disjuncts(); len(operands) > 1 && len(operands) <= maxBranches {
			if branches := s.branchesOf(operands); branches != nil {
				return branches
			}
		}
	}
	return nil
}

func (s *shape) branchesOf(operands []*expr.Expr) (branches []branch) {
	first, terms := 0, s.op.Condition.Conjuncts()
	for _, operand := range operands {
		b := branch{first: first, condition: expr.And(terms...)}
		var equalities []*expr.Expr
		for _, term := range operand.Conjuncts() {
			left, right, _, ok := s.sidesOf(term, expr.Equal)
			if ok && len(left.Columns()) > 0 && len(right.Columns()) > 0 {
				b.keys, equalities = append(b.keys, plan.JoinKey{Left: left, Right: right}), append(equalities, term)
			}
		}
		if len(b.keys) == 0 {
			return nil
		}
		branches, first = append(branches, b), first+len(b.keys)
		terms = slices.Concat([]*expr.Expr{isNotTrue(expr.And(equalities...))}, terms)
	}
	return branches
}

func isNotTrue(e *expr.Expr) *expr.Expr {
	no, yes := expr.Constant(types.Bool, types.BoolValue(false)), expr.Constant(types.Bool, types.BoolValue(true))
	return &expr.Expr{Op: expr.OpCase, Type: types.Bool, Args: []*expr.Expr{e, no, yes}}
}

// indexBranches returns the work that gives t a table of each branch's keys, row for row.
// If a key fails on some row, t is left to be scanned.
func (j *join) indexBranches(t *table) []phase {
	t.branches = make([]*table, len(j.branches))
	index := func(i int) {
		var exprs []*expr.Expr
		for _, key := range j.branches[i].keys {
			exprs = append(exprs, key.Right)
		}
		rows := vector.NewBatch(expr.TypesOf(exprs))
		own := &table{rows: rows, keys: rows.Columns}
		t.branches[i] = own
		if j.evaluate(t, exprs, func(_ int, values *vector.Batch) { rows.Append(values) }) {
			runPhases(j.index(own, j.branches[i].keys, 1))
		}
	}
	check := func(int) {
		if slices.ContainsFunc(t.branches, func(own *table) bool { return own.index == nil }) {
			t.releaseBranches()
		}
	}
	return []phase{{len(j.branches), index}, {1, check}}
}

func (t *table) releaseBranches() {
	for _, own := range t.branches {
		if own != nil {
			own.release()
		}
	}
	t.branches = nil
}
