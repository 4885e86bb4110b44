package aggregate

import (
	"context"
	"math"
	"slices"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// percentiles finishes median, mode and the percentile aggregates.
func (c *collector) percentiles(blob string, result types.Type) (types.Value, error) {
	fraction := types.FloatValue(0.5)
	if len(c.direct) > 0 {
		var err error
		if fraction, blob, err = types.ReadElement(blob, c.direct[0]); err != nil {
			return types.Null, errBadState
		}
	}
	values, err := newSample(blob, c.record[0], c.distinct, c.done)
	if err != nil {
		return types.Null, err
	}
	values.descending = len(c.order) > 0 && c.order[0].Descending
	if c.name == "mode" {
		return values.mode(), nil
	}
	if fraction.IsNull() || len(c.direct) == 0 || c.direct[0].Kind != types.KindList {
		return c.percentile(values, fraction)
	}
	var each []types.Value
	for f := range types.Elements(c.direct[0], fraction.Str()) {
		value, err := c.percentile(values, f)
		if err != nil {
			return types.Null, err
		}
		each = append(each, value)
	}
	return types.NestedValue(result, each...), nil
}

func (c *collector) percentile(values *sample, fraction types.Value) (types.Value, error) {
	if fraction.IsNull() {
		return types.Null, nil
	}
	if err := checkFraction(fraction.Float()); err != nil {
		return types.Null, err
	}
	if c.name == "percentile_disc" {
		return values.at(discreteRank(fraction.Float(), values.n)), nil
	}
	rank, between := math.Modf(fraction.Float() * float64(values.n-1))
	low := values.at(int(rank))
	if between == 0 {
		return low, nil
	}
	high := values.at(int(rank) + 1)
	if values.typ.Kind != types.KindInterval {
		return types.FloatValue(low.Float() + between*(high.Float()-low.Float())), nil
	}
	a, b := low.Duration(), high.Duration()
	months, monthPart := math.Modf(between * (float64(b.Months) - float64(a.Months)))
	days, dayPart := math.Modf(between*(float64(b.Days)-float64(a.Days)) + 30*monthPart)
	micros := math.RoundToEven(between*(float64(b.Micros)-float64(a.Micros)) + dayPart*types.MicrosPerDay)
	return types.DurationValue(types.Duration{Months: a.Months + int32(months), Days: a.Days + int32(days), Micros: a.Micros + int64(micros)}), nil
}

func checkFraction(fraction float64) error {
	if fraction >= 0 && fraction <= 1 {
		return nil
	}
	return sqlerr.New(sqlerr.NumericOutOfRange, "percentile value %g is not between 0 and 1", fraction)
}

// discreteRank returns, from 0, the first of n values whose place is at or past fraction.
func discreteRank(fraction float64, n int) int {
	return max(int(math.Ceil(fraction*float64(n))), 1) - 1
}

// A sample is the values of one group, to be picked by rank. Those that fit in a word
// are kept as ordered words, and selected without being sorted.
type sample struct {
	typ        types.Type
	n          int
	descending bool
	words      []int64
	values     []types.Value
	sorted     bool
	done       interrupt
}

func newSample(blob string, t types.Type, distinct bool, done interrupt) (*sample, error) {
	s := &sample{typ: t, done: done}
	width := t.Layout().Width()
	if width <= 8 {
		s.words = make([]int64, 0, len(blob)/(width+1))
	}
	for blob != "" {
		value, rest, err := types.ReadElement(blob, t)
		switch {
		case err != nil:
			return nil, errBadState
		case done.cameBy(len(s.words) + len(s.values)):
			return nil, context.Canceled
		case t.IsFloat():
			s.words = append(s.words, types.FloatKey(value.Float()))
		case width <= 8:
			s.words = append(s.words, value.Int())
		default:
			s.values = append(s.values, value)
		}
		blob = rest
	}
	if distinct {
		s.sort()
		s.words, s.values = slices.Compact(s.words), slices.Compact(s.values)
	}
	if s.n = len(s.words) + len(s.values); s.n == 0 {
		return nil, errBadState
	}
	return s, nil
}

func (s *sample) sort() {
	if !s.sorted {
		sortWords(s.done, s.words)
		slices.SortFunc(s.values, until(s.done, func(a, b types.Value) int { return types.Compare(s.typ, a, b) }))
		s.sorted = true
	}
}

func (s *sample) at(rank int) types.Value {
	if s.descending {
		rank = s.n - 1 - rank
	}
	if s.words == nil {
		s.sort()
		return s.values[rank]
	}
	if !s.sorted {
		selectRank(s.words, rank)
	}
	if s.typ.IsFloat() {
		return types.FloatValue(types.FloatOfKey(s.words[rank]))
	}
	return types.IntValue(s.words[rank])
}

func (s *sample) mode() types.Value {
	s.sort()
	var best types.Value
	for start, longest := 0, 0; start < s.n; {
		value, end := s.at(start), start+1
		for end < s.n && types.Compare(s.typ, s.at(end), value) == 0 {
			end++
		}
		if end-start > longest {
			best, longest = value, end-start
		}
		start = end
	}
	return best
}

// selectRank moves to words[rank] the word that sorting would. It is quickselect, and
// sorts what is left if its pivots keep being poor.
func selectRank(words []int64, rank int) {
	const small, patience = 16, 64
	for range patience {
		if len(words) <= small {
			break
		}
		a, b, c := words[len(words)/4], words[len(words)/2], words[len(words)*3/4]
		pivot := max(min(a, b), min(max(a, b), c))
		below := partition(words, pivot, 0)
		if rank < below {
			words = words[:below]
			continue
		}
		through := below + partition(words[below:], pivot, 1)
		if rank < through {
			return
		}
		words, rank = words[through:], rank-through
	}
	slices.Sort(words)
}

// partition moves to the front the words below pivot, and those equal to it if orEqual
// is 1. It returns how many they are.
func partition(words []int64, pivot int64, orEqual int) int {
	front := 0
	for i, x := range words {
		words[i], words[front] = words[front], x
		moved := 0
		if x < pivot {
			moved = 1
		}
		if x == pivot {
			moved = orEqual
		}
		front += moved
	}
	return front
}
