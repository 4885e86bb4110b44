package native

import (
	"slices"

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
