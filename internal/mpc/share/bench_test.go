//go:build unix

package share

import (
	"fmt"
	"testing"

	"github.com/querndb/quern/internal/mpc/mpctest"
)

const benchGroups = 100

// measure benchmarks an operator on a key from the first party and a value from the last.
func measure(b *testing.B, name string, parties, rows int, operator func(s *Session, key, value Column) error) {
	b.Run(fmt.Sprintf("%s/parties=%d/rows=%d", name, parties, rows), func(b *testing.B) {
		keys := column(rows, func(i int) int64 { return int64(i * 7919 % benchGroups) })
		values := column(rows, func(i int) int64 { return int64(i) })
		mpctest.Measure(b, parties, func(host *mpctest.Party) error {
			s := NewSession(host, host)
			defer s.Close()
			return operator(s, s.Input(keys, s.rank == 0), s.Input(values, s.rank == parties-1))
		})
	})
}

// groupBy is the plan for a count and another aggregate by a secret key.
func groupBy(aggregate func(s *Session, marks, x Column) Column) func(s *Session, key, value Column) error {
	return func(s *Session, key, value Column) error {
		table := s.Sort([]SortKey{{Column: key}}, []Column{key, value})
		marks := s.GroupMark(table[:1])
		table = s.Shuffle([]Column{marks, table[0], s.GroupCount(marks), aggregate(s, marks, table[1])})
		open, _ := s.Reveal(table[0], Everyone)
		var rows []uint32
		for row, mark := range open {
			if mark == 1 {
				rows = append(rows, uint32(row))
			}
		}
		counts, err := s.Reveal(take(table[2], rows), Everyone)
		if err == nil && (len(counts) != benchGroups || total(counts) != int64(len(key))) {
			return fmt.Errorf("the counts are %v", counts)
		}
		return err
	}
}

func BenchmarkGroupBy(b *testing.B) {
	for _, parties := range []int{2, 3} {
		for _, rows := range []int{10_000, 100_000} {
			measure(b, "sum", parties, rows, groupBy((*Session).GroupSum))
			measure(b, "avg", parties, rows, groupBy(func(s *Session, marks, x Column) Column { return s.GroupAvg(marks, x, false) }))
		}
	}
}

func BenchmarkOperator(b *testing.B) {
	for _, c := range []binaryCase{
		{name: "Mul", secret: (*Session).Mul},
		{name: "MulFixed", secret: (*Session).MulFixed},
		{name: "Equal", secret: (*Session).Equal},
		{name: "Less", secret: (*Session).Less},
		{name: "Div", secret: (*Session).Div},
		{name: "Exp", secret: ofFirst((*Session).Exp)},
		{name: "Shuffle", secret: func(s *Session, x, y Column) Column { return s.Shuffle([]Column{x, y})[0] }},
		{name: "Join", secret: func(s *Session, x, y Column) Column {
			left, _ := s.Join([]Column{x}, []Column{y}, []Column{y}, []Column{x})
			return left[0]
		}},
	} {
		measure(b, c.name, 2, 10_000, func(s *Session, key, value Column) error {
			c.secret(s, key, value)
			return s.Err()
		})
	}
}
