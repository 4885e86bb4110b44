package share

import (
	"errors"
	"math"
	mathbits "math/bits"
	"slices"
)

// ReduceMin returns the least value as one row, or no row if x has none.
func (s *Session) ReduceMin(x Column) Column { return reduce(x, s.Min) }

// ReduceMax returns the greatest value as one row, or no row if x has none.
func (s *Session) ReduceMax(x Column) Column { return reduce(x, s.Max) }

func reduce(x Column, op func(x, y Column) Column) Column {
	for len(x) > 1 {
		half := len(x) / 2
		x = append(op(x[:half], x[half:2*half]), x[2*half:]...)
	}
	return x
}

// ReduceAvg returns the fixed-point mean as one row, or no row if x has none.
// The values are integers unless fixed is set.
func (s *Session) ReduceAvg(x Column, fixed bool) Column {
	total := Sum(x)
	return s.average(total, s.Constant(int64(len(x)), len(total)), len(x), fixed)
}

// GroupMark returns marks for sorted keys: 1 on the last row of each group of
// equal keys, and 0 on the others.
//
// The operators that take marks return a running aggregate of each group, so its
// marked row holds the result. They reveal nothing, not even the number of groups.
func (s *Session) GroupMark(keys []Column) Column {
	if len(keys) == 0 {
		s.fail(errors.New("groups need a key"))
	}
	n := s.rows(keys...)
	defer s.hold(n * (len(keys) + 1))()
	if n == 0 || s.err != nil {
		return make(Column, n)
	}
	marks := s.rowwise(func(steps []Column) Column {
		var residue []bits
		for _, step := range steps {
			residue = append(residue, s.residue(step)...)
		}
		return s.fromBits(s.not(s.none(residue...)), len(steps[0]))
	}, slice(each(keys, differences), 1, n)...)
	return append(marks, s.own(1))
}

// GroupCount numbers the rows of each group from 1.
func (s *Session) GroupCount(marks Column) Column {
	return s.GroupSum(marks, s.Constant(1, len(marks)))
}

// GroupSum returns the running sum of each group.
func (s *Session) GroupSum(marks, x Column) Column { return s.scan(s.continuing(marks), x, Add) }

// GroupMin returns the running minimum of each group.
func (s *Session) GroupMin(marks, x Column) Column { return s.scan(s.continuing(marks), x, s.Min) }

// GroupMax returns the running maximum of each group.
func (s *Session) GroupMax(marks, x Column) Column { return s.scan(s.continuing(marks), x, s.Max) }

// GroupAvg returns the running fixed-point mean of each group. The values are
// integers unless fixed is set.
func (s *Session) GroupAvg(marks, x Column, fixed bool) Column {
	return s.average(s.GroupSum(marks, x), s.GroupCount(marks), len(x), fixed)
}

// GroupPercentile is ReducePercentile for each group, in which x must be sorted.
// Only the marked rows of the result are meaningful.
func (s *Session) GroupPercentile(marks, x Column, fraction float64) Column {
	// Rounding the fraction down keeps a tenth of ten rows at one row.
	places := min(40, 62-mathbits.Len(uint(len(x))))
	scaled := int64(math.Ldexp(min(max(fraction, 0), 1), places))
	counts := s.GroupCount(marks)
	// A row is past the percentile if the rows before it, at least one, are that
	// fraction of the group. Those rows copy the value of the last that is not.
	surplus := combine(Scale(s.plus(counts, -1), 1<<places), s.spread(marks, counts), -max(scaled, 1))
	past := s.unary(surplus, func(x Column) Column { return s.fromBits(s.not(s.negative(x)), len(x)) })
	return s.scan(past, x, earlier)
}

// Rank returns each row's rank in its group, with gaps. The peer marks divide the
// groups further, into rows that tie.
func (s *Session) Rank(marks, peerMarks Column) Column {
	return s.scan(s.continuing(peerMarks), s.GroupCount(marks), earlier)
}

// PercentRank returns (rank-1)/(size of the group-1) in fixed point, or 0 in a group of one.
func (s *Session) PercentRank(marks, peerMarks Column) Column {
	sizes := s.spread(marks, s.GroupCount(marks))
	return s.average(s.plus(s.Rank(marks, peerMarks), -1), s.plus(sizes, -1), len(marks), false)
}

// continuing returns whether each row is in the same group as the one before.
func (s *Session) continuing(marks Column) Column {
	return append(Column{0}, s.Not(marks)...)[:len(marks)]
}

// spread gives every row the value of the last row of its group.
func (s *Session) spread(marks, x Column) Column {
	return reversed(s.scan(reversed(s.Not(marks)), reversed(x), earlier))
}

func earlier(x, _ Column) Column { return x }

func reversed(x Column) Column {
	x = slices.Clone(x)
	slices.Reverse(x)
	return x
}

// scan returns the running fold of x under an associative op, which starts afresh
// at each row that does not continue. It is Brent and Kung's circuit: two steps a
// row, in twice the logarithm of rounds.
func (s *Session) scan(continues, x Column, op func(earlier, later Column) Column) Column {
	n := s.rows(continues, x)
	defer s.hold(2*n + chunkWords*min(n, maxBatch))()
	if s.err != nil {
		return x
	}
	continues, x = slices.Clone(continues), slices.Clone(x)
	// absorb folds the row that is gap earlier into every second gap-th row from first.
	absorb := func(first, gap int) {
		for first < n && s.err == nil {
			var rows, before []uint32
			for ; first < n && len(rows) < maxBatch; first += 2 * gap {
				rows, before = append(rows, uint32(first)), append(before, uint32(first-gap))
			}
			values := take(x, rows)
			changes := s.timesBit(lowBits(take(continues, rows)), Sub(op(take(x, before), values), values), take(continues, before))
			for i, row := range rows {
				x[row] += changes[0][i]
				continues[row] = changes[1][i]
			}
		}
	}
	gap := 1
	for ; 2*gap <= n; gap *= 2 {
		absorb(2*gap-1, gap)
	}
	for ; gap > 0; gap /= 2 {
		absorb(3*gap-1, gap)
	}
	return x
}
