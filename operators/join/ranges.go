package join

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A join with no keys scans the table for each probe row. This file shortens that scan
// when the join compares the two sides, by ordering the rows so that the only ones that
// can match lie together. The condition is still applied to them all.

// A bound says that a value of the build row is at most, or at least, one of the probe row.
type bound struct {
	build, probe *expr.Expr
	atMost       bool
}

// findBounds picks up to two bounds, of opposite directions, from the condition. It
// prefers those that cannot fail.
func (s *shape) findBounds() {
	for _, canFail := range [...]bool{false, true} {
		for _, term := range s.op.Condition.Conjuncts() {
			left, right, swapped, ok := s.sidesOf(term, expr.Less, expr.LessEqual, expr.Greater, expr.GreaterEqual)
			if !ok || term.CanFail() != canFail {
				continue
			}
			atMost := (term.Name == expr.Greater || term.Name == expr.GreaterEqual) != swapped
			if len(s.bounds) == 0 || len(s.bounds) == 1 && s.bounds[0].atMost != atMost {
				s.bounds = append(s.bounds, bound{build: right, probe: left, atMost: atMost})
			}
		}
	}
}

// An entry is a build row with the word of each bound.
type entry struct {
	words [2]int64
	row   uint32
}

// A span is a stretch of an order, sorted by the first bound from the values that satisfy
// the most probe rows. The candidates in it end where that bound first fails, and start
// where the running extreme of the second bound first satisfies it.
type span struct{ start, end uint32 }

// add puts e at the end of the span, with the running extreme of each bound's words.
func (s *span) add(e entry, order []uint32, words [][]int64) {
	order[s.end] = e.row
	for b, column := range words {
		if column[s.end] = e.words[b]; s.end > s.start {
			column[s.end] = max(column[s.end], column[s.end-1])
		}
	}
	s.end++
}

// sortedEntries returns the rows that have no NULL bound, unless a bound fails on some row.
func (j *join) sortedEntries(t *table) ([]entry, bool) {
	var exprs []*expr.Expr
	for _, b := range j.bounds {
		exprs = append(exprs, b.build)
	}
	entries := make([]entry, 0, t.rows.Rows)
	ok := j.evaluate(t, exprs, func(from int, values *vector.Batch) {
		for row := range values.Rows {
			if hasNull(values.Columns, row) {
				continue
			}
			e := entry{row: uint32(from + row)}
			for b, column := range values.Columns {
				e.words[b] = j.word(column, row)
			}
			entries = append(entries, e)
		}
	})
	if !ok {
		return nil, false
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.words[0], b.words[0]) })
	return entries, true
}

// sortRows puts the rows that can match into a few spans, its layers.
func (j *join) sortRows(t *table) {
	entries, ok := j.sortedEntries(t)
	if !ok {
		return
	}
	t.order = make([]uint32, len(entries))
	for range j.bounds {
		t.words = append(t.words, make([]int64, len(entries)))
	}
	var layer span
	const maxLayers = 8
	for len(entries) > 0 {
		var long []entry
		if len(t.layers) < maxLayers-1 {
			entries, long = partLongRanges(entries)
		}
		layer.start = layer.end
		for _, e := range entries {
			layer.add(e, t.order, t.words)
		}
		t.layers, entries = append(t.layers, layer), long
	}
}

// partLongRanges takes out the ranges that cover many of those after them. Left in, one
// would hold the running extreme, and make candidates of all that it covers.
func partLongRanges(entries []entry) (short, long []entry) {
	const covered = 32
	kept := len(entries)
	for _, e := range slices.Backward(entries) {
		if later := kept + covered; later < len(entries) && e.words[1] > entries[later].words[1] {
			long = append(long, e)
		} else {
			kept--
			entries[kept] = e
		}
	}
	slices.Reverse(long)
	return entries[kept:], long
}

// word maps a value to an integer that never falls as the value rises or, if the first
// bound is a lower one, as it falls. Different values may share a word.
func (j *join) word(v *vector.Vector, row int) int64 {
	var word int64
	switch value := v.Peek(row); v.Type().Layout() {
	case types.LayoutFloat64:
		word = types.FloatKey(value.Float())
	case types.LayoutInterval:
		word = saturate(value.Duration().Span())
	case types.LayoutString:
		var prefix [8]byte
		copy(prefix[:], value.Str())
		word = int64(binary.BigEndian.Uint64(prefix[:]) ^ 1<<63)
	default:
		word = saturate(value.Int128())
	}
	if !j.bounds[0].atMost {
		return ^word
	}
	return word
}

func saturate(x types.Int128) int64 {
	if x.IsInt64() {
		return int64(x.Lo)
	}
	return x.Hi>>63 ^ math.MaxInt64
}

// candidates returns the part of s that a probe row need look at.
func (j *join) candidates(words [][]int64, s span, probe []*vector.Vector, row int) span {
	for b, column := range words {
		if probe[b].IsNull(row) {
			return span{}
		}
		if word, within := j.word(probe[b], row), column[s.start:s.end]; b == 0 {
			s.end = s.start + uint32(sort.Search(len(within), func(i int) bool { return within[i] > word }))
		} else {
			skipped, _ := slices.BinarySearch(within, word)
			s.start += uint32(skipped)
		}
	}
	return s
}

// keepExtremes orders only the rows that can decide x < ANY (…) and its like: the least,
// the greatest, and one NULL.
func (j *join) keepExtremes(t *table) {
	column := t.rows.Columns[j.extremeColumn]
	least, greatest, null := -1, -1, -1
	for row := range t.rows.Rows {
		switch value := column.Peek(row); {
		case value.IsNull():
			null = row
		case least < 0:
			least, greatest = row, row
		case types.Compare(column.Type(), value, column.Peek(least)) < 0:
			least = row
		case types.Compare(column.Type(), value, column.Peek(greatest)) > 0:
			greatest = row
		}
	}
	t.order = make([]uint32, 0, 3)
	for _, row := range [...]int{least, greatest, null} {
		if row >= 0 {
			t.order = append(t.order, uint32(row))
		}
	}
}

// listPartialRows orders the rows with a NULL key first. In (a, b) IN (…), only they can
// make the answer unknown for a probe row that has no NULL itself.
func (t *table) listPartialRows() {
	t.order = make([]uint32, t.rows.Rows)
	end := len(t.order)
	for row := range t.rows.Rows {
		if hasNull(t.keys, row) {
			t.order[t.partialRows] = uint32(row)
			t.partialRows++
		} else {
			end--
			t.order[end] = uint32(row)
		}
	}
}

func hasNull(columns []*vector.Vector, row int) bool {
	for _, column := range columns {
		if column.IsNull(row) {
			return true
		}
	}
	return false
}

// startScan points the cursors at the places in the table's order that each probe row
// must look at. After a lookup, those are only for the rows that found no match.
func (p *prober) startScan() {
	j, t := p.join, p.table
	p.scanning, p.stride, p.order, p.indexed = true, 1, t.order, nil
	p.cursors.Truncate(0)
	for row := range p.input.Rows {
		start, end := 0, t.rows.Rows
		switch {
		case t.index != nil && p.flags[row]&hasMatch != 0:
			continue
		case t.index != nil && !hasNull(p.keys, row):
			end = t.partialRows
		case t.layers != nil && p.keys != nil:
			s := j.candidates(t.words, t.layers[p.pass], p.keys, row)
			start, end = int(s.start), int(s.end)
		case t.order != nil:
			end = len(t.order)
		}
		if start < end {
			p.cursors.Left, p.cursors.Right = append(p.cursors.Left, uint32(row)), append(p.cursors.Right, uint32(start))
			p.ends[row] = uint32(end)
		}
	}
}

// takeScanned is takeCandidates for a scan.
func (p *prober) takeScanned(stride int) {
	left, right, rows, cursors := p.pairs.Left, p.pairs.Right, p.cursors.Left, p.cursors.Right
	n, kept := 0, 0
	for i, row := range rows {
		at := cursors[i]
		for end := min(p.ends[row], at+uint32(stride)); at < end; at, n = at+1, n+1 {
			left[n], right[n] = row, at
		}
		if rows[kept], cursors[kept] = row, at; at < p.ends[row] {
			kept++
		}
	}
	if order := p.order; order != nil {
		for i, at := range right[:n] {
			right[i] = order[at]
		}
	}
	p.pairs.Truncate(n)
	p.cursors.Truncate(kept)
}
