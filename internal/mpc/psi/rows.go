package psi

import (
	"fmt"

	"github.com/querndb/quern/internal/mpc"
)

// joinRows expands the matches into this party's side of the result.
func (r *run) joinRows(matches []match, join JoinType) ([]int64, error) {
	size, err := r.joinSize(matches, join)
	if err != nil {
		return nil, err
	}
	if err := r.reserve(8 * int64(size)); err != nil {
		return nil, err
	}
	out := make([]int64, 0, size)
	matched := make([]bool, len(r.set.keys))
	if err := mpc.InOrder(r.Host, len(matches), lightStep, func(from, to int) {
		for _, m := range matches[from:to] {
			rows := r.set.rowsOf(m.slot)
			out = appendPairs(out, rows, int(m.peerCount), r.Left)
			for _, row := range rows {
				matched[row] = true
			}
		}
	}); err != nil {
		return nil, err
	}
	if r.keepsOwn(join) {
		for row, found := range matched {
			if !found {
				out = append(out, int64(row))
			}
		}
	}
	for len(out) < size {
		out = append(out, NoRow)
	}
	return out, nil
}

func (r *run) keepsOwn(join JoinType) bool { return join != Inner && r.Left == (join == LeftOuter) }

// joinSize checks the peer's counts, and returns the rows of the result.
func (r *run) joinSize(matches []match, join JoinType) (int, error) {
	size, unmatched, peerUnmatched := 0, len(r.set.keys), r.peerRows
	seen := make([]bool, len(r.set.keys))
	for _, m := range matches {
		if m.peerCount == 0 || int(m.peerCount) > peerUnmatched || seen[m.slot] {
			return 0, fmt.Errorf("%w: its counts of keys do not add up", mpc.ErrProtocol)
		}
		seen[m.slot] = true
		count := int(r.set.counts[m.slot])
		size += count * int(m.peerCount)
		unmatched -= count
		peerUnmatched -= int(m.peerCount)
	}
	if r.keepsOwn(join) {
		size += unmatched
	} else if join != Inner {
		size += peerUnmatched
	}
	if size > mpc.MaxRows {
		return 0, fmt.Errorf("the join has %d rows, more than the limit of %d", size, mpc.MaxRows)
	}
	return size, nil
}

// appendPairs appends one side of the product of a key's rows. The right varies faster.
func appendPairs(out []int64, rows []uint32, peerCount int, left bool) []int64 {
	passes, repeats := peerCount, 1
	if left {
		passes, repeats = 1, peerCount
	}
	for range passes {
		for _, row := range rows {
			for range repeats {
				out = append(out, int64(row))
			}
		}
	}
	return out
}
