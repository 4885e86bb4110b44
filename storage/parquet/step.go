package parquet

import (
	"time"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
)

const (
	// A dynamic filter is judged on each trialRows rows. If it kept more than
	// maxUsefulShare of them it rests, for twice as many spans each time.
	trialRows      = 8 << 10
	maxUsefulShare = 0.75
	firstRest      = 16
	longestRest    = 1024

	// nanosPerByte is roughly what reading and decompressing a column costs.
	nanosPerByte = 0.4
	// A step forgets half of what it has seen whenever that passes memoryRows.
	memoryRows = 256 << 10
)

// A step is one filter of a chain: a condition of the scan, or a dynamic filter.
type step struct {
	columns []*column
	// perEntry is set if the step may be run on a dictionary instead of its rows.
	perEntry bool
	verdict  verdict
	batch    vector.Batch
	scratch  []uint32

	condition *expr.Expr
	filter    *expr.Filter
	holds     bool // of every row in the group, by its statistics

	current         func() format.KeyFilter
	keys            format.KeyFilter // nil while there is none
	tried, keptOf   int              // rows in the current trial
	resting, rested int              // spans

	offered, kept      float64
	nanos, decodeNanos float64 // per row
}

// A verdict says which entries of a dictionary pass a step.
type verdict struct {
	dictionary *dictionary
	set        []uint32 // a bit for each code; empty if some entry raised an error
	none, all  bool
	// stale is set if a dynamic filter has since tightened. The verdict still holds,
	// but keeps more than it need.
	stale bool
	rows  int // that it has served
}

func (s *step) startGroup(group *rowGroup, bounds func(expr.ColumnID) expr.Bounds) {
	s.verdict = verdict{set: s.verdict.set[:0]}
	s.holds = s.condition != nil && alwaysHolds(s.condition, bounds)
	s.decodeNanos = 0
	for _, c := range s.columns {
		for _, l := range c.field.leaves {
			s.decodeNanos += nanosPerByte * float64(group.Chunks[l.index].Uncompressed) / float64(group.Rows)
		}
	}
}

// refresh picks up the latest form of a dynamic filter.
func (s *step) refresh() {
	if s.current == nil {
		return
	}
	if keys := s.current(); keys != s.keys {
		s.keys, s.verdict.stale = keys, true
	}
}

// active reports whether the step is to run on the next span.
func (s *step) active() bool {
	if s.current == nil {
		return !s.holds
	}
	if s.resting > 0 {
		s.resting--
		return false
	}
	s.refresh()
	return s.keys != nil
}

// prepare loads what run needs. If a dictionary settles the whole span, it applies
// that outcome instead.
func (s *step) prepare(sp *span) (settled bool, err error) {
	if s.perEntry {
		c := s.columns[0]
		if err := c.findDictionary(sp.first); err != nil {
			return false, err
		}
		s.judge(c, sp)
		if v := &s.verdict; v.dictionary != nil && v.dictionary == c.dictionary && sp.first+int64(sp.n) <= c.encodedEnd {
			if v.none {
				sp.rows = nil
			}
			if v.none || v.all {
				return true, nil
			}
		}
	}
	for _, c := range s.columns {
		if err := c.loadSpan(sp); err != nil {
			return false, err
		}
	}
	return false, nil
}

// judge tests the entries of the column's dictionary, if that should cost less than
// testing the rows still to come.
func (s *step) judge(c *column, sp *span) {
	d, v := c.dictionary, &s.verdict
	v.rows += len(sp.rows)
	if d == nil || d == v.dictionary && (!v.stale || v.rows < 4*d.len()) {
		return
	}
	if expected := float64(c.group.Rows-sp.first) * float64(len(sp.rows)) / float64(sp.n); expected < float64(d.len()) {
		return
	}
	*v = verdict{dictionary: d, set: v.set[:0]}
	s.batch.Columns[0], s.batch.Rows = d.nullable, d.len()+1
	codes, err := s.test()
	if err != nil {
		return // perhaps on an entry that no row uses; testing rows will tell
	}
	v.set = append(v.set, make([]uint32, max(d.len()>>5+1, simd.MinCodeSet))...)
	for _, code := range codes {
		v.set[code>>5] |= 1 << (code & 31)
	}
	passing, possible := len(codes), d.len()+1
	if l := c.field.leaves[0]; l.max.definition == 0 || c.group.Chunks[l.index].Statistics.Nulls == 0 {
		passing -= int(v.set[d.len()>>5] >> (d.len() & 31) & 1)
		possible--
	}
	v.none, v.all = passing == 0, passing == possible
}

// test lends the numbers of the rows of s.batch that pass.
func (s *step) test() ([]uint32, error) {
	if s.filter != nil {
		return s.filter.Select(&s.batch)
	}
	return s.keys.Select(s.batch.Columns[0], scratch(&s.scratch, s.batch.Rows)), nil
}

// run returns those of the span's rows that pass, in dst, which they may already be in.
func (s *step) run(dst []uint32, sp *span) ([]uint32, error) {
	for i, c := range s.columns {
		s.batch.Columns[i] = c.picker.pick(c.span, sp.rows)
	}
	if v := &s.verdict; len(v.set) > 0 {
		if codes := v.dictionary.codesOf(s.batch.Columns[0]); codes != nil {
			return simd.KeepCodes(dst, sp.rows, codes, v.set), nil
		}
	}
	s.batch.Rows = len(sp.rows)
	passed, err := s.test()
	switch {
	case err != nil || len(passed) == len(sp.rows):
		return sp.rows, err
	case len(sp.rows) == sp.n:
		return dst[:copy(dst, passed)], nil
	}
	// In place, this is safe: no row is moved to a later position.
	simd.Pick(dst, sp.rows, passed)
	return dst[:len(passed)], nil
}

// observe records a span's outcome, and rests a dynamic filter that does little.
func (s *step) observe(offered, kept int) {
	s.offered, s.kept = s.offered+float64(offered), s.kept+float64(kept)
	if s.offered > memoryRows {
		s.offered, s.kept = s.offered/2, s.kept/2
	}
	if s.tried, s.keptOf = s.tried+offered, s.keptOf+kept; s.current == nil || s.tried < trialRows {
		return
	}
	if float64(s.keptOf) > maxUsefulShare*float64(s.tried) {
		s.rested = min(max(2*s.rested, firstRest), longestRest)
		s.resting = s.rested
	} else {
		s.rested = 0
	}
	s.tried, s.keptOf = 0, 0
}

// observeTime trusts a fast sample more than a slow one, which may have been interrupted.
func (s *step) observeTime(elapsed time.Duration, rows int) {
	sample := float64(elapsed) / float64(rows)
	if s.nanos == 0 {
		s.nanos = sample
	}
	s.nanos += (min(sample, 2*s.nanos) - s.nanos) / 4
}

// rank is the cost of rejecting one row. A column is decoded whole unless the steps
// before it leave nothing, so only a share of that cost depends on the order.
func (s *step) rank() float64 {
	return (s.nanos + s.decodeNanos/8) * (s.offered + 2) / (s.offered - s.kept + 1)
}
