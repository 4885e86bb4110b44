package join

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// A shape is what a join works out from its plan node, before any row comes.
type shape struct {
	op          *plan.Join
	left, right []plan.Column

	// keys are the plan's, or the equalities of an uncorrelated IN.
	keys []plan.JoinKey
	// nullAware says that the one key is the whole of x IN (…), and rowAware that several
	// are (a, b) IN (…). The latter's NULLs are settled by a scan, after the lookup.
	nullAware, rowAware bool
	// bounds shorten a chain, or the scan of a join with no keys; an extremeColumn, if not
	// -1, shortens the latter.
	bounds        []bound
	extremeColumn int
	// branches take the place of that scan.
	branches []branch

	// A build row is the right input's columns, then what is computed from them.
	rowTypes   []types.Type
	computed   []*expr.Expr
	keyColumns []int
	// tracksBuild and tracksProbe say that the kind depends on which rows have a match.
	tracksBuild, tracksProbe bool
}

func (j *join) describe() {
	j.keys, j.rowTypes, j.extremeColumn = j.op.Keys, plan.Types(j.right), -1
	switch {
	case len(j.keys) > 0:
		j.findBounds()
	case len(j.op.Condition.Conjuncts()) > 0:
		if j.findBounds(); len(j.bounds) < 2 {
			if j.branches = j.findBranches(); j.branches != nil {
				j.bounds = nil
			}
		}
	case j.op.Test != nil:
		j.describeTest()
	}
	for _, key := range j.keys {
		j.keyColumns = append(j.keyColumns, j.buildColumn(key.Right))
	}
	switch j.op.Kind {
	case plan.InnerJoin:
	case plan.RightJoin, plan.RightSemiJoin, plan.RightAntiJoin:
		j.tracksBuild = true
	case plan.FullJoin:
		j.tracksBuild, j.tracksProbe = true, true
	default:
		j.tracksProbe = true
	}
}

// describeTest finds a faster way than a scan for an uncorrelated IN, ANY or ALL.
func (s *shape) describeTest() {
	test := s.op.Test
	if _, right, _, ok := s.sidesOf(test, expr.Less, expr.LessEqual, expr.Greater, expr.GreaterEqual, expr.NotEqual); ok {
		s.extremeColumn = s.buildColumn(right)
		return
	}
	var equalities []plan.JoinKey
	for _, term := range test.Conjuncts() {
		left, right, _, ok := s.sidesOf(term, expr.Equal)
		if !ok {
			return
		}
		equalities = append(equalities, plan.JoinKey{Left: left, Right: right})
	}
	s.keys, s.nullAware, s.rowAware = equalities, len(equalities) == 1, len(equalities) > 1
}

// sidesOf splits a call of one of the named comparisons into an operand for each input.
// swapped says that the right input's came first.
func (s *shape) sidesOf(e *expr.Expr, names ...string) (left, right *expr.Expr, swapped, ok bool) {
	if !slices.ContainsFunc(names, e.IsCall) || e.IsVolatile() {
		return nil, nil, false, false
	}
	within := func(e *expr.Expr, side []plan.Column) bool {
		ids := plan.IDs(side)
		return !slices.ContainsFunc(e.Columns(), func(id expr.ColumnID) bool { return !slices.Contains(ids, id) })
	}
	a, b := e.Args[0], e.Args[1]
	if within(a, s.left) && within(b, s.right) {
		return a, b, false, true
	}
	return b, a, true, within(b, s.left) && within(a, s.right)
}

// buildColumn returns the column of a build row that holds e, adding one if it must.
func (s *shape) buildColumn(e *expr.Expr) int {
	if column := slices.Index(plan.IDs(s.right), e.Column); e.Op == expr.OpColumn && column >= 0 {
		return column
	}
	s.rowTypes, s.computed = append(s.rowTypes, e.Type), append(s.computed, e)
	return len(s.rowTypes) - 1
}

// probeExprs returns what is evaluated for each probe batch: its keys, its bounds, or
// the keys of its branches.
func (s *shape) probeExprs() (exprs []*expr.Expr) {
	for _, key := range s.keys {
		exprs = append(exprs, key.Left)
	}
	if len(s.keys) == 0 {
		exprs = s.boundExprs()
	}
	for _, b := range s.branches {
		for _, key := range b.keys {
			exprs = append(exprs, key.Left)
		}
	}
	return exprs
}

// boundExprs returns the probe side of each bound.
func (s *shape) boundExprs() (exprs []*expr.Expr) {
	for _, b := range s.bounds {
		exprs = append(exprs, b.probe)
	}
	return exprs
}

// partitionKeys returns how many keys decide a spilled row's partition. A row that must
// meet every row of the other side has none.
func (s *shape) partitionKeys() int {
	if s.rowAware {
		return 0
	}
	return len(s.keys)
}

func (s *shape) emitsPairs() bool { return s.op.Kind <= plan.FullJoin || s.op.Kind == plan.SingleJoin }
