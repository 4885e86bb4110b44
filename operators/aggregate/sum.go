package aggregate

import (
	"math"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func newSum(s expr.AggregateSignature) function {
	switch t := s.State[0]; t.Kind {
	case types.KindFloat64:
		return &floatSum{real: s.Result.Kind == types.KindFloat32}
	case types.KindInterval:
		return &intervalSum{}
	default:
		return &exactSum{typ: t}
	}
}

// An exactSum adds integers and decimals. A group's total is low + high·2^64, with low
// signed; high exists only once some total has left the range of low.
type exactSum struct {
	typ  types.Type
	low  []int64
	high []int64
}

func (s *exactSum) grow(groups int) {
	s.low = extend(s.low, groups, 0)
	if s.high != nil {
		s.high = extend(s.high, groups, 0)
	}
}

func (s *exactSum) update(groups []uint32, args []*vector.Vector) error {
	switch v := args[0].Dense(); v.Layout() {
	case types.LayoutInt32:
		addExact(s, groups, vector.Values[int32](v))
	case types.LayoutInt64:
		addExact(s, groups, vector.Values[int64](v))
	default:
		s.high = extend(s.high, len(s.low), 0)
		for i, x := range vector.Values[types.Int128](v) {
			before := s.total(int(groups[i]))
			after := before.Add(x)
			if (after.Hi^before.Hi)&(after.Hi^x.Hi) < 0 {
				return types.NumericOverflow(s.typ)
			}
			s.low[groups[i]], s.high[groups[i]] = int64(after.Lo), after.Hi-int64(after.Lo)>>63
		}
	}
	return nil
}

func addExact[T int32 | int64](s *exactSum, groups []uint32, values []T) {
	if len(s.low) <= fewGroups && addSmall(s, groups, values) {
		return
	}
	low := s.low
	values = values[:len(groups)]
	for i, group := range groups {
		x, before := int64(values[i]), low[group]
		after := before + x
		low[group] = after
		if (after^before)&(after^x) < 0 {
			s.carry(group, x)
		}
	}
}

// addSmall sums a batch apart from the totals, with no overflow check for each row.
// It reports false, having added nothing, if a value is too large for that.
func addSmall[T int32 | int64](s *exactSum, groups []uint32, values []T) bool {
	const safe = math.MaxInt64/vector.MaxRows/2 + 1
	var (
		partial [lanes][fewGroups]int64
		biased  uint64 // stays below 2·safe if every value is within ±safe
	)
	values = values[:len(groups)]
	if len(s.low) == 1 {
		var total int64
		for _, x := range values {
			total += int64(x)
			biased |= uint64(int64(x) + safe)
		}
		partial[0][0], groups = total, nil
	}
	for ; len(groups) >= lanes && len(values) >= lanes; groups, values = groups[lanes:], values[lanes:] {
		a, b, c, d := int64(values[0]), int64(values[1]), int64(values[2]), int64(values[3])
		partial[0][groups[0]%fewGroups] += a
		partial[1][groups[1]%fewGroups] += b
		partial[2][groups[2]%fewGroups] += c
		partial[3][groups[3]%fewGroups] += d
		biased |= uint64(a+safe) | uint64(b+safe) | uint64(c+safe) | uint64(d+safe)
	}
	for i, group := range groups {
		partial[0][group%fewGroups] += int64(values[i])
		biased |= uint64(int64(values[i]) + safe)
	}
	if biased >= 2*safe {
		return false
	}
	for g, before := range s.low {
		x := partial[0][g] + partial[1][g] + partial[2][g] + partial[3][g]
		after := before + x
		if s.low[g] = after; (after^before)&(after^x) < 0 {
			s.carry(uint32(g), x)
		}
	}
	return true
}

// carry records that adding x wrapped a group's low word.
func (s *exactSum) carry(group uint32, x int64) {
	s.high = extend(s.high, len(s.low), 0)
	s.high[group] += x>>63 | 1
}

func (s *exactSum) total(group int) types.Int128 {
	total := types.Int128From(s.low[group])
	if s.high != nil {
		total.Hi += s.high[group]
	}
	return total
}

func (s *exactSum) merge(groups []uint32, states []*vector.Vector) error {
	return s.update(groups, states)
}

func (s *exactSum) state(from, n int, out []*vector.Vector) error { return s.result(from, n, out[0]) }

func (s *exactSum) result(from, n int, out *vector.Vector) error {
	if s.high == nil {
		vector.Borrow(out, s.low[from:from+n], nil)
		return nil
	}
	out.Reset(n)
	for i := range n {
		total := s.total(from + i)
		if s.typ.IsInteger() && !total.IsInt64() {
			return sqlerr.New(sqlerr.NumericOutOfRange, "bigint out of range")
		}
		if !total.FitsPrecision(types.MaxPrecision) {
			return types.NumericOverflow(s.typ)
		}
		out.SetValue(i, types.Int128Value(total))
	}
	return nil
}

func (s *exactSum) size() int64 { return int64(8 * (cap(s.low) + cap(s.high))) }

func (s *exactSum) release() {
	free(&s.low)
	free(&s.high)
}

// A floatSum adds in double precision, and rounds a real's total at the end.
type floatSum struct {
	real bool
	sums []float64
}

func (s *floatSum) grow(groups int) { s.sums = extend(s.sums, groups, math.Copysign(0, -1)) }

func (s *floatSum) update(groups []uint32, args []*vector.Vector) error {
	sums, values := s.sums, vector.Values[float64](args[0].Flat())[:len(groups)]
	if len(sums) == 1 {
		total := sums[0]
		for _, x := range values {
			total += x
		}
		sums[0] = total
		return nil
	}
	for i, group := range groups {
		sums[group] += values[i]
	}
	return nil
}

func (s *floatSum) merge(groups []uint32, states []*vector.Vector) error {
	return s.update(groups, states)
}

func (s *floatSum) state(from, n int, out []*vector.Vector) error {
	vector.Borrow(out[0], s.sums[from:from+n], nil)
	return nil
}

func (s *floatSum) result(from, n int, out *vector.Vector) error {
	if !s.real {
		vector.Borrow(out, s.sums[from:from+n], nil)
		return nil
	}
	out.Reset(n)
	rounded := vector.Values[float64](out)
	for i, sum := range s.sums[from : from+n] {
		rounded[i] = float64(float32(sum))
	}
	return nil
}

func (s *floatSum) size() int64 { return int64(8 * cap(s.sums)) }

func (s *floatSum) release() { free(&s.sums) }

type intervalSum struct {
	sums []types.Duration
}

func (s *intervalSum) grow(groups int) { s.sums = extend(s.sums, groups, types.Duration{}) }

func (s *intervalSum) update(groups []uint32, args []*vector.Vector) error {
	for i, x := range vector.Values[types.Duration](args[0].Flat()) {
		before := s.sums[groups[i]]
		after := types.Duration{Months: before.Months + x.Months, Days: before.Days + x.Days, Micros: before.Micros + x.Micros}
		if wrapped(before.Months, x.Months) || wrapped(before.Days, x.Days) || wrapped(before.Micros, x.Micros) {
			return sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range")
		}
		s.sums[groups[i]] = after
	}
	return nil
}

func wrapped[T int32 | int64](a, b T) bool { return ((a+b)^a)&((a+b)^b) < 0 }

func (s *intervalSum) merge(groups []uint32, states []*vector.Vector) error {
	return s.update(groups, states)
}

func (s *intervalSum) state(from, n int, out []*vector.Vector) error {
	return s.result(from, n, out[0])
}

func (s *intervalSum) result(from, n int, out *vector.Vector) error {
	vector.Borrow(out, s.sums[from:from+n], nil)
	return nil
}

func (s *intervalSum) size() int64 { return int64(16 * cap(s.sums)) }

func (s *intervalSum) release() { free(&s.sums) }
