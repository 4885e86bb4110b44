package region

import (
	"cmp"
	"slices"
	"sort"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// oldest returns the earliest commit whose state a read depends on.
func oldest(native *plan.Native) plan.Commit {
	if native.Changes {
		return native.Since
	}
	return native.At
}

// scan returns the runs that native asks for. It runs on a copy of the table, without
// the lock, and is right unless the table is meanwhile reclaimed past oldest(native).
func (t table) scan(native *plan.Native) ([]Run, error) {
	if native.Changes {
		return t.changes(native.Since, native.At), nil
	}
	runs := t.runs[:t.bornAfter(native.At)]
	exists := func(r *run) bool {
		retired := r.fate.Load().retired
		return retired == 0 || retired > native.At
	}
	if native.Only != nil {
		var whole bool
		if runs, whole = chooseParts(runs, native.Only, exists); !whole {
			return nil, sqlerr.New(sqlerr.SerializationFailure, "a segment to be rewritten is no longer part of table %d", native.ID)
		}
	}
	out := make([]Run, 0, len(runs))
	for _, r := range runs {
		if !exists(r) {
			continue
		}
		if omit, deleted := r.fate.Load().deletedAt(native.At); deleted < r.count {
			out = append(out, r.describe(r.born, 1, omit, nil))
		}
	}
	return out, nil
}

// bornAfter returns the index of the first run that is younger than a commit.
func (t table) bornAfter(commit plan.Commit) int {
	return sort.Search(len(t.runs), func(i int) bool { return t.runs[i].born > commit })
}

// changes takes time in proportion to what changed, and not to the table.
func (t table) changes(since, at plan.Commit) []Run {
	var out []Run
	for _, c := range t.history[sort.Search(len(t.history), func(i int) bool { return t.history[i].commit > since }):] {
		if c.commit > at {
			break
		}
		switch f := c.run.fate.Load(); {
		case !c.retires():
			omit, only := c.offsets.among(c.run.count)
			out = append(out, c.run.describe(c.commit, -1, omit, only))
		case f.cleared && f.count < c.run.count:
			out = append(out, c.run.describe(c.commit, -1, f.deleted, nil))
		}
	}
	deletions := len(out)
	for _, r := range t.runs[t.bornAfter(since):] {
		if r.born > at {
			break
		}
		if !r.rewritten {
			out = append(out, r.describe(r.born, 1, nil, nil))
		}
	}
	if deletions > 0 {
		slices.SortFunc(out, func(a, b Run) int {
			return cmp.Or(cmp.Compare(a.Commit, b.Commit), cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.First, b.First))
		})
	}
	return out
}

func (r *run) describe(commit plan.Commit, weight int64, omit Bitmap, only []int64) Run {
	return Run{First: r.first, Count: r.count, Commit: commit, Weight: weight, Rows: r.rows, Segment: r.segment, Omit: omit, Only: only}
}
