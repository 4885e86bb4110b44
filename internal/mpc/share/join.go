package share

import (
	"errors"
	"fmt"
	mathbits "math/bits"
	"slices"

	"github.com/querndb/quern/internal/mpc"
)

// Join returns the columns of the inner equi-join of two tables, in a random order
// that no party knows. It reveals the number of rows of the result, and nothing else.
//
// It follows Krastnikov, Kerschbaum and Stebila: sort both tables together, count
// each key's rows, repeat every row once for each partner, and align the two sides.
func (s *Session) Join(leftKeys, rightKeys, left, right []Column) (leftOut, rightOut []Column) {
	if len(leftKeys) == 0 || len(leftKeys) != len(rightKeys) {
		s.fail(errors.New("a join needs the same number of keys on each side"))
	}
	l, r := s.rows(slices.Concat(leftKeys, left)...), s.rows(slices.Concat(rightKeys, right)...)
	width := max(len(left), len(right))
	defer s.hold((l + r) * (2*(width+len(leftKeys)) + 16))()
	leftOut, rightOut = zeros(len(left), 0), zeros(len(right), 0)
	if l == 0 || r == 0 || s.err != nil {
		return leftOut, rightOut
	}

	// The sides share columns, as each reads only its own rows of them.
	keyColumns := stack(leftKeys, rightKeys, l, r)
	keys := make([]SortKey, len(keyColumns))
	for k := range keys {
		keys[k].Column = keyColumns[k]
	}
	sides := slices.Concat(s.Constant(1, l), make(Column, r))
	table := s.Sort(keys, slices.Concat(stack(left, right, l, r), []Column{sides}, keyColumns))
	isLeft, marks := table[width], s.GroupMark(table[width+1:])
	counts := s.GroupCount(marks)
	lefts := s.spread(marks, s.GroupSum(marks, isLeft))
	rights := Sub(s.spread(marks, counts), lefts)
	leftCopies, rightCopies := s.Select(isLeft, rights, make(Column, l+r)), s.Select(isLeft, make(Column, l+r), lefts)

	size := s.revealSize(leftCopies)
	defer s.hold(size * (3*(len(left)+len(right)) + 6))()
	if size == 0 || s.err != nil {
		return leftOut, rightOut
	}
	leftOut = s.expand(leftCopies, table[:len(left)], size)

	// A key's result rows are in left-major order. Copy i of its right row j, at
	// place offset+i, belongs at offset - j·lefts + i·rights + j.
	offsets, j := Sub(runningSum(rightCopies), rightCopies), s.plus(Sub(counts, lefts), -1)
	origins := Sub(Add(offsets, j), Add(s.Mul(j, lefts), s.Mul(offsets, rights)))
	expanded := s.expand(rightCopies, append([]Column{origins, rights}, table[:len(right)]...), size)
	targets := expanded[0]
	for place, stride := range expanded[1] {
		targets[place] += uint64(place) * stride
	}
	// Without a last shuffle, whoever sees the result would see the order of its keys.
	out := s.Shuffle(slices.Concat(leftOut, s.arrange(targets, expanded[2:])))
	return out[:len(left):len(left)], out[len(left):]
}

// stack returns a table of l rows on top of one of r rows. Zeros fill the narrower.
func stack(upper, lower []Column, l, r int) []Column {
	out := zeros(max(len(upper), len(lower)), l+r)
	for c := range upper {
		copy(out[c], upper[c])
	}
	for c := range lower {
		copy(out[c][l:], lower[c])
	}
	return out
}

// revealSize tells every party the sum of some counts of rows.
func (s *Session) revealSize(counts Column) int {
	total, err := s.Reveal(Sum(counts), Everyone)
	if err != nil {
		return 0
	}
	if uint64(total[0]) > mpc.MaxRows {
		s.fail(fmt.Errorf("the join has %d rows, more than the limit of %d", uint64(total[0]), mpc.MaxRows))
		return 0
	}
	return int(total[0])
}

// expand repeats each row a secret number of times; size is the sum of those.
//
// Each row becomes its difference from the one before, and is sorted in among empty
// output rows at the place of its first copy. Running sums then fill the output.
func (s *Session) expand(copies Column, columns []Column, size int) []Column {
	if len(columns) == 0 {
		return nil
	}
	n := len(copies)
	defer s.hold((n + size) * (3*len(columns) + 3))()
	if s.err != nil {
		return zeros(len(columns), size)
	}
	places := slices.Concat(Sub(runningSum(copies), copies), s.sequence(size))
	table := append(stack(each(columns, differences), nil, n, size), s.sequence(n+size))
	table = s.Sort([]SortKey{{Column: places, width: mathbits.Len(uint(size))}}, table)
	return slice(s.arrange(table[len(columns)], each(table[:len(columns)], runningSum)), n, n+size)
}
