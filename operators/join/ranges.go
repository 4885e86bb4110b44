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

// A bound says that a column of the build row is at most, or at least, a value that the
// probe row gives.
type bound struct {
	column int // of the build row
	probe  *expr.Expr
	atMost bool
}

// findBounds picks up to two bounds, of opposite directions, from the condition.
func (j *join) findBounds() {
	for _, term := range j.op.Condition.Conjuncts() {
		left, right, swapped, ok := j.sidesOf(term, expr.Less, expr.LessEqual, expr.Greater, expr.GreaterEqual)
		if !ok || term.CanFail() {
			continue
		}
		atMost := (term.Name == expr.Greater || term.Name == expr.GreaterEqual) != swapped
		if len(j.bounds) == 0 || len(j.bounds) == 1 && j.bounds[0].atMost != atMost {
			j.bounds = append(j.bounds, bound{column: j.buildColumn(right), probe: left, atMost: atMost})
		}
	}
}

// sortRows orders the table by its first bound's column, from the values that satisfy
// the most probe rows. The candidates then end where that bound first fails, and start
// where the running extreme of the second bound's column first satisfies it.
func (j *join) sortRows(t *table) {
	type entry struct {
		word int64
		row  uint32
	}
	first := t.rows.Columns[j.bounds[0].column]
	entries := make([]entry, 0, t.rows.Rows)
	for row := range t.rows.Rows {
		if !first.IsNull(row) {
			entries = append(entries, entry{j.word(first, row), uint32(row)})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.word, b.word) })
	t.order, t.words = make([]uint32, len(entries)), make([][]int64, len(j.bounds))
	for b, bound := range j.bounds {
		t.words[b] = make([]int64, len(entries))
		greatest := int64(math.MinInt64)
		for i, e := range entries {
			greatest = max(greatest, j.word(t.rows.Columns[bound.column], int(e.row)))
			t.order[i], t.words[b][i] = e.row, greatest
		}
	}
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

// candidates returns the places in t.order that a probe row need look at.
func (j *join) candidates(t *table, probe []*vector.Vector, row int) (start, end int) {
	for b, words := range t.words {
		if probe[b].IsNull(row) {
			return 0, 0
		}
		if word := j.word(probe[b], row); b == 0 {
			end = sort.Search(len(words), func(i int) bool { return words[i] > word })
		} else {
			start, _ = slices.BinarySearch(words[:end], word)
		}
	}
	return start, end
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
	p.scanning, p.stride = true, 1
	p.cursors.Truncate(0)
	for row := range p.input.Rows {
		start, end := 0, t.rows.Rows
		switch {
		case t.index != nil && p.flags[row]&hasMatch != 0:
			continue
		case t.index != nil && !hasNull(p.keys, row):
			end = t.partialRows
		case t.words != nil:
			start, end = j.candidates(t, p.keys, row)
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
	if order := p.table.order; order != nil {
		for i, at := range right[:n] {
			right[i] = order[at]
		}
	}
	p.pairs.Truncate(n)
	p.cursors.Truncate(kept)
}
