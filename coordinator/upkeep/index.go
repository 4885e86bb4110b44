package upkeep

import "math/bits"

const (
	// fullRank is that of the shares that are due for a flush by themselves.
	fullRank = 64
	// maxCandidates bounds the shares among which the best is chosen, however many tables there are.
	maxCandidates = 64
)

// An index sorts the shares by the work that they may need.
type index struct {
	// ranked has those with memory by its bits, and the full ones last.
	ranked [fullRank + 1]shareSet
	// churned are due for a look at their segments, and flushing are being flushed.
	churned, flushing shareSet
}

// A shareSet is ready to use when it is nil.
type shareSet map[place]*share

func (set *shareSet) include(at place, s *share, member bool) {
	switch {
	case !member:
		delete(*set, at)
	case *set == nil:
		*set = shareSet{at: s}
	default:
		(*set)[at] = s
	}
}

// file follows every change to a share. k.mu is held.
func (k *Keeper) file(at place, s *share) {
	delete(k.index.ranked[s.rank], at)
	if s.rank = bits.Len64(uint64(s.memory)); k.isFull(s) {
		s.rank = fullRank
	}
	k.index.ranked[s.rank].include(at, s, s.memory > 0)
	k.index.churned.include(at, s, s.churn >= churnBytes)
	k.index.flushing.include(at, s, s.flush.busy)
}
