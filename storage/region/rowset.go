package region

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

// A rowSet is an immutable set of row numbers, as a list or as a bitmap, whichever is
// smaller. So deleting most of a table takes a bit for each row. The zero value is empty.
type rowSet struct {
	count int64
	list  []int64
	// Bit i of dense stands for the row 64*firstWord + i.
	dense     Bitmap
	firstWord int64
}

// newRowSet reads rows twice. They must increase, and not be negative.
func newRowSet(rows iter.Seq[int64]) (s rowSet) {
	var first, last int64
	for row := range rows {
		if s.count++; s.count == 1 {
			first = row
		}
		last = row
	}
	if words := last>>6 - first>>6 + 1; words < s.count {
		s.dense, s.firstWord = make(Bitmap, words), first>>6
		for row := range rows {
			s.dense.flip(row - s.firstWord<<6)
		}
	} else if s.count > 0 {
		s.list = make([]int64, 0, s.count)
		for row := range rows {
			s.list = append(s.list, row)
		}
	}
	return s
}

func (s rowSet) bytes() int64 { return 8 * int64(len(s.list)+len(s.dense)) }

// all yields the rows in order.
func (s rowSet) all(yield func(int64) bool) {
	for _, row := range s.list {
		if !yield(row) {
			return
		}
	}
	for i, word := range s.dense {
		for base := (s.firstWord + int64(i)) << 6; word != 0; word &= word - 1 {
			if !yield(base + int64(bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

// among returns the Omit or the Only that picks s from a run of so many rows.
func (s rowSet) among(rows int64) (omit Bitmap, only []int64) {
	if s.dense == nil {
		return nil, s.list
	}
	omit = make(Bitmap, bitmapWords(rows))
	copy(omit[s.firstWord:], s.dense)
	for i := range omit {
		omit[i] = ^omit[i]
	}
	omit[len(omit)-1] &= ^uint64(0) >> (-rows & 63)
	return omit, nil
}

// steps returns the first row, and each other's distance from the last, as varints.
func (s rowSet) steps() []byte {
	steps, last := make([]byte, 0, s.count), int64(0)
	for row := range s.all {
		steps, last = binary.AppendUvarint(steps, uint64(row-last)), row
	}
	return steps
}

// decodeSteps reads what steps wrote. It fails unless every row is in within.
func decodeSteps(steps []byte, within Bitmap) (s rowSet, ok bool) {
	limit := 64 * uint64(len(within))
	s = newRowSet(func(yield func(int64) bool) {
		var row uint64
		for rest := steps; len(rest) > 0; {
			step, size := binary.Uvarint(rest)
			repeats := step == 0 && len(rest) < len(steps)
			if ok = size > 0 && !repeats && step < limit-row && within.Has(int64(row+step)); !ok {
				return
			}
			if row, rest = row+step, rest[size:]; !yield(int64(row)) {
				return
			}
		}
	})
	return s, ok
}
