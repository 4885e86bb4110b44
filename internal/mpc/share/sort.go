package share

import (
	"math"
	mathbits "math/bits"
	"slices"
)

// A SortKey is a column to order by.
type SortKey struct {
	Column     Column
	Descending bool

	width int // if not 0, the values are known to be in [0, 2^width)
}

// Sort orders the rows of the columns by the keys, of which the first is the major
// one. It is stable, and reveals nothing.
//
// It follows Hamada, Kikuchi, Ikarashi, Chida and Takahashi. With its number as the
// last key no row equals another, so after a shuffle the results of comparisons
// are those of a random permutation, and an ordinary quicksort may see them.
func (s *Session) Sort(keys []SortKey, columns []Column) []Column {
	table := slices.Clone(columns)
	for _, key := range keys {
		table = append(table, key.Column)
	}
	n := s.rows(table...)
	defer s.hold(n*(len(table)+len(columns)+len(keys)+6) + chunkWords*(len(keys)+1)*min(n, maxBatch))()
	if n < 2 || s.err != nil {
		return columns
	}
	keys = append(slices.Clone(keys), SortKey{width: mathbits.Len(uint(n - 1))})
	table = s.Shuffle(append(table, s.sequence(n)))
	for k := range keys {
		keys[k] = s.comparable(keys[k], table[len(columns)+k])
	}
	order := s.quicksort(keys, n)
	return each(table[:len(columns)], func(c Column) Column { return take(c, order) })
}

// comparable returns a key for x whose column holds XOR shares of words that
// ascend as unsigned numbers.
func (s *Session) comparable(key SortKey, x Column) SortKey {
	var flips uint64
	if key.width == 0 {
		key.width, flips = 64, 1<<63
	}
	if key.Descending {
		flips = ^flips
	}
	key.Column = s.unary(x, func(x Column) Column {
		words := wordsOf(s.toNumber(x, key.width), len(x))
		for i := range words {
			words[i] ^= s.own(flips)
		}
		return words
	})
	return key
}

// A span is a range of places in the order.
type span struct{ from, to int }

// quicksort returns the rows in the order of comparable keys. It splits all the
// unsorted spans at once, each around its first row, which is a random one.
func (s *Session) quicksort(keys []SortKey, n int) []uint32 {
	order := make([]uint32, n)
	for i := range order {
		order[i] = uint32(i)
	}
	stock, release := s.newKeyStock(keys, n)
	defer release()
	var rows, pivots []uint32
	for spans := []span{{0, n}}; len(spans) > 0 && s.err == nil; {
		rows, pivots = rows[:0], pivots[:0]
		for _, sp := range spans {
			for _, row := range order[sp.from+1 : sp.to] {
				rows, pivots = append(rows, row), append(pivots, order[sp.from])
			}
		}
		spans = partition(order, spans, rows, s.precede(keys, stock, rows, pivots))
	}
	return order
}

// partition rewrites the spans, given the rows that follow each pivot and whether
// they belong before it. It returns the parts that are still unsorted.
func partition(order []uint32, spans []span, rows []uint32, before []uint64) (parts []span) {
	for _, sp := range spans {
		n, middle := sp.to-sp.from-1, sp.from
		for _, b := range before[:n] {
			middle += int(b)
		}
		order[middle] = order[sp.from]
		next := [2]int{middle + 1, sp.from}
		for i, row := range rows[:n] {
			order[next[before[i]]] = row
			next[before[i]]++
		}
		rows, before = rows[n:], before[n:]
		for _, part := range []span{{sp.from, middle}, {middle + 1, sp.to}} {
			if part.to-part.from > 1 {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

// precede reveals, as 0 or 1, whether each of some rows sorts before another. The
// stock may be nil.
func (s *Session) precede(keys []SortKey, stock *keyStock, rows, others []uint32) []uint64 {
	before := make([]uint64, len(rows))
	for from := 0; from < len(rows) && s.err == nil; from += maxBatch {
		to := min(len(rows), from+maxBatch)
		var x, y number
		s.compute(1, 1, func(_, _ int) { x, y = keyBits(keys, rows[from:to]), keyBits(keys, others[from:to]) })
		if s.err != nil {
			break
		}
		var result bits // in which the unused lanes compare 0 with 0
		if stock != nil && len(x[0]) >= rippleWords {
			result = s.belowStocked(stock, x, y, rows[from:to], others[from:to])
		} else {
			result = s.below(x, y)
		}
		s.open(result)
		result.unpack(before[from:to], 0)
	}
	return before
}

// keyBits returns the comparable keys of some rows as one number.
func keyBits(keys []SortKey, rows []uint32) (x number) {
	for _, key := range slices.Backward(keys) {
		x = append(x, slicesOf(take(key.Column, rows))[:key.width]...)
	}
	return x
}

// ReducePercentile returns, as one row, the least value that at least a fraction
// of x does not exceed. Like the other reductions, it gives no row for none.
func (s *Session) ReducePercentile(x Column, fraction float64) Column {
	if len(x) == 0 {
		return Column{}
	}
	place := min(max(int(math.Ceil(fraction*float64(len(x))))-1, 0), len(x)-1)
	return Column{s.Sort([]SortKey{{Column: x}}, []Column{x})[0][place]}
}
