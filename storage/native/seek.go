package native

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/region"
)

// seeks returns the filter of the top-n that the scan feeds, or the zero value. For the
// greatest values, a segment's row groups are taken from the last: times mostly ascend.
func (s *Scan) seeks() format.DynamicFilter {
	for _, filter := range s.request.Dynamic {
		if filter.Prefers != 0 {
			return filter
		}
	}
	return format.DynamicFilter{}
}

// orderRuns puts first the segments that reach furthest towards what a top-n wants, so
// that its filter can rule out the rest. Before them come the runs with no known bounds.
func (s *Scan) orderRuns() error {
	top := s.seeks()
	if top.Prefers == 0 {
		return nil
	}
	type reach struct {
		run   region.Run
		bound types.Value
	}
	t, reaches := s.request.Scan.Read[top.Column].Type, make([]reach, len(s.runs))
	for i, run := range s.runs {
		if reaches[i] = (reach{run, types.Null}); run.Segment == nil {
			continue
		}
		stored, err := decodeSummary(run.Segment)
		if err != nil {
			return err
		}
		if f := stored.field(s.field(top.Column).ID); f != nil && top.Prefers > 0 {
			reaches[i].bound = f.bounds(t, run.Count).Max
		} else if f != nil {
			reaches[i].bound = f.bounds(t, run.Count).Min
		}
	}
	slices.SortStableFunc(reaches, func(a, b reach) int {
		if top.Prefers > 0 || a.bound.IsNull() || b.bound.IsNull() {
			return types.Compare(t, b.bound, a.bound) // to which NULL is greatest
		}
		return types.Compare(t, a.bound, b.bound)
	})
	s.runs = make([]region.Run, len(reaches))
	for i := range reaches {
		s.runs[i] = reaches[i].run
	}
	return nil
}

// lacks reports whether filter asks for a value that, by its sketch, a segment does not have.
// That is how the segments since a device fell silent are passed over. It takes only the types
// whose equal values have the same bytes.
func (s *Scan) lacks(stored summary, filter *expr.Expr) bool {
	for side := 0; side < 2 && filter.IsCall(expr.Equal); side++ {
		column, wanted := filter.Args[side], filter.Args[1-side]
		at := slices.IndexFunc(s.request.Scan.Read, func(c plan.Column) bool { return column.Op == expr.OpColumn && c.ID == column.Column })
		if at < 0 || wanted.Op != expr.OpConstant || wanted.Value.IsNull() || !wanted.Type.Equal(column.Type) {
			continue
		}
		switch f := stored.field(s.field(at).ID); column.Type.Kind {
		case types.KindInt16, types.KindInt32, types.KindInt64, types.KindText:
			return f != nil && !mayHave(f.sketch, column.Type, wanted.Value)
		}
	}
	return false
}
