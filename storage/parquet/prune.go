package parquet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/storage/parquet/meta"
)

// A rowRange is the rows of a group from begin, and before end.
type rowRange struct{ begin, end int64 }

// mayHold reports false only if the step passes no row within the bounds.
func (s *step) mayHold(bounds func(expr.ColumnID) expr.Bounds) bool {
	if s.condition != nil {
		return expr.MayHold(s.condition, bounds)
	}
	if s.keys == nil {
		return true
	}
	b := bounds(s.columns[0].ID)
	if b.HasNulls && s.keys.KeepsNulls() {
		return true
	}
	return !b.AllNull && (b.Min.IsNull() || b.Max.IsNull() || s.keys.MayMatch(b.Min, b.Max))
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
	l := c.field.leaves[0]
	chunk := &c.group.Chunks[l.index]
	if chunk.ColumnIndex.Offset <= 0 || chunk.OffsetIndex.Offset <= 0 || chunk.Encrypted {
		return ranges, nil
	}
	index, starts, err := c.readPageIndex(chunk)
	if err != nil {
		return nil, fmt.Errorf("page index: %w", err)
	}
	var kept []rowRange
	for i, allNull := range index.AllNull {
		stats := meta.Statistics{Min: index.Min[i], Max: index.Max[i], Nulls: -1, NaNs: chunk.Statistics.NaNs}
		if len(index.Nulls) > 0 {
			stats.Nulls = index.Nulls[i]
		}
		// Some writers also mark a page that merely lacks bounds as all NULL.
		if allNull {
			stats.Min, stats.Max = nil, nil
		}
		bounds := l.bounds(&stats, starts[i+1]-starts[i])
		switch {
		case !s.mayHold(func(expr.ColumnID) expr.Bounds { return bounds }):
		case len(kept) > 0 && kept[len(kept)-1].end == starts[i]:
			kept[len(kept)-1].end = starts[i+1]
		default:
			kept = append(kept, rowRange{starts[i], starts[i+1]})
		}
	}
	return intersect(ranges, kept), nil
}

// readPageIndex returns each page's statistics, and its first row followed by the group's end.
func (c *column) readPageIndex(chunk *meta.Chunk) (index meta.ColumnIndex, starts []int64, err error) {
	src, err := c.session.readExtent(chunk.ColumnIndex)
	if err != nil {
		return index, nil, err
	}
	if index, err = meta.DecodeColumnIndex(src); err != nil {
		return index, nil, err
	}
	if src, err = c.session.readExtent(chunk.OffsetIndex); err != nil {
		return index, nil, err
	}
	if starts, err = meta.DecodeOffsetIndex(src); err != nil {
		return index, nil, err
	}
	starts = append(starts, c.group.Rows)
	if len(starts) != len(index.AllNull)+1 || starts[0] != 0 || !slices.IsSorted(starts) {
		return index, nil, errors.New("its pages do not cover the row group")
	}
	return index, starts, nil
}

func (s *session) readExtent(extent meta.Extent) ([]byte, error) {
	if size := int64(uint32(extent.Length)); size > maxIndexBytes {
		return nil, tooLarge("it", size, maxIndexBytes)
	}
	dst := make([]byte, extent.Length)
	return dst, s.read(dst, extent.Offset)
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
