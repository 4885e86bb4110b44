package parquet

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/storage/format"
)

// A rowRange is the rows of a group from begin, and before end.
type rowRange struct{ begin, end int64 }

func rowsIn(ranges []rowRange) (rows int64) {
	for _, r := range ranges {
		rows += r.end - r.begin
	}
	return rows
}

// mayHold reports false only if the step passes no row within the bounds.
func (s *step) mayHold(bounds func(expr.ColumnID) expr.Bounds) bool {
	if s.condition != nil {
		return expr.MayHold(s.condition, bounds)
	}
	return s.keys == nil || format.MayPass(s.keys, bounds(s.columns[0].ID))
}

var opposites = map[string]string{
	expr.Equal: expr.NotEqual, expr.NotEqual: expr.Equal,
	expr.Less: expr.GreaterEqual, expr.GreaterEqual: expr.Less,
	expr.Greater: expr.LessEqual, expr.LessEqual: expr.Greater,
	expr.IsNotNull: expr.IsNull,
}

// alwaysHolds reports true only if every row within the bounds passes.
func alwaysHolds(condition *expr.Expr, bounds func(expr.ColumnID) expr.Bounds) bool {
	neverNull := func(e *expr.Expr) bool {
		return e.Op == expr.OpConstant && !e.Value.IsNull() || e.Op == expr.OpColumn && !bounds(e.Column).HasNulls
	}
	for _, term := range condition.Conjuncts() {
		opposite := opposites[term.Name]
		if term.Op != expr.OpCall || opposite == "" || !neverNull(term.Args[0]) || !neverNull(term.Args[len(term.Args)-1]) ||
			expr.MayHold(expr.Predicate(opposite, term.Args...), bounds) {
			return false
		}
	}
	return true
}

// consultIndexes narrows ranges by the Bloom filter and the page index of the step's one column.
func (s *step) consultIndexes(ranges []rowRange) ([]rowRange, error) {
	c := s.columns[0]
	// A cached chunk is filtered sooner than a remote index is fetched.
	if s.condition == nil && s.keys == nil || c.group.isRemote && c.group.isCached(c.field) {
		return ranges, nil
	}
	if absent, err := c.bloomRejects(s.condition); absent || err != nil {
		return nil, err
	}
	chunk := &c.group.Chunks[c.field.leaves[0].index]
	if chunk.ColumnIndex.Offset <= 0 || chunk.OffsetIndex.Offset <= 0 || chunk.Encrypted {
		return ranges, nil
	}
	index, err := c.pageBounds()
	if err != nil {
		return nil, err
	}
	var bounds expr.Bounds
	lookup := func(expr.ColumnID) expr.Bounds { return bounds }
	return intersect(ranges, index.search(nil, 0, len(index.pages), func(b expr.Bounds) bool {
		bounds = b
		return s.mayHold(lookup)
	})), nil
}

// intersect returns the rows in both of two ascending lists.
func intersect(a, b []rowRange) (both []rowRange) {
	for len(a) > 0 && len(b) > 0 {
		if shared := (rowRange{max(a[0].begin, b[0].begin), min(a[0].end, b[0].end)}); shared.begin < shared.end {
			both = append(both, shared)
		}
		if a[0].end < b[0].end {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return both
}
