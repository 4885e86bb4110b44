package share

import (
	"errors"
	"fmt"
	"math"

	"github.com/querndb/quern/internal/mpc"
)

// This file sums one party's values by another party's groups. The values are
// shared, and the party with the groups obliviously sorts them by group. Running
// sums are local; a second permutation brings each group's last one to the front,
// and only those are revealed.

const (
	groupsRank = 0
	valuesRank = 1
)

// pair is a network of two parties.
type pair struct {
	rank int
	link mpc.Link
}

func (p pair) Rank() int         { return p.rank }
func (p pair) Parties() int      { return 2 }
func (p pair) Link(int) mpc.Link { return p.link }

// LendGroups lets the peer sum its column by this party's groups, of which ids has
// one for each row. This party learns the peer's number of rows.
func LendGroups(link mpc.Link, host mpc.Host, ids []uint32, groups int) error {
	s := NewSession(pair{groupsRank, link}, host)
	defer s.Close()
	if groups > mpc.MaxRows {
		return fmt.Errorf("%d groups are more than the limit of %d", groups, mpc.MaxRows)
	}
	defer s.hold(len(ids) + 2*groups)()
	if s.err != nil {
		return s.err
	}
	byGroup, lastsFirst, err := groupOrders(ids, groups)
	if err != nil {
		return err
	}
	x := s.Input(nil, false)
	if len(x) != len(ids) {
		s.fail(fmt.Errorf("there are %d values for the groups of %d rows", len(x), len(ids)))
	}
	s.announce(uint64(groups), func(uint64) {})
	_, err = s.sumGroups(x, groups, byGroup, lastsFirst)
	return err
}

// groupOrders returns the two permutations. They cover the rows and then an empty
// row for each group, which ends it; so a group may have no rows.
func groupOrders(ids []uint32, groups int) (byGroup, lastsFirst []uint32, err error) {
	next := make([]uint32, groups+1)
	for _, id := range ids {
		if int(id) >= groups {
			return nil, nil, fmt.Errorf("group %d is not one of the %d groups", id, groups)
		}
		next[id+1]++
	}
	for id := range groups {
		next[id+1] += next[id] + 1
	}
	byGroup, lastsFirst = make([]uint32, len(ids)+groups), make([]uint32, len(ids)+groups)
	for row, id := range ids {
		byGroup[row], lastsFirst[next[id]] = next[id], uint32(groups+row)
		next[id]++
	}
	for id, last := range next[:groups] {
		byGroup[len(ids)+id], lastsFirst[last] = last, uint32(id)
	}
	return byGroup, lastsFirst, nil
}

// SumIntsByGroup is the other end of LendGroups. It returns the sum of each group,
// in the order of their ids, and learns nothing else. Sums wrap.
func SumIntsByGroup(link mpc.Link, host mpc.Host, values []int64) ([]int64, error) {
	s := NewSession(pair{valuesRank, link}, host)
	defer s.Close()
	x := s.Input(values, true)
	var groups uint64
	if s.announce(0, func(theirs uint64) { groups = theirs }); groups > mpc.MaxRows {
		return nil, fmt.Errorf("%w: %d groups are more than the limit of %d", mpc.ErrProtocol, groups, mpc.MaxRows)
	}
	return s.sumGroups(x, int(groups), nil, nil)
}

// SumFloatsByGroup is SumIntsByGroup for finite floats. Each is rounded to a step
// of at most 2^-61 of the sum of all their magnitudes; the peer does not learn it.
func SumFloatsByGroup(link mpc.Link, host mpc.Host, values []float64) ([]float64, error) {
	var magnitude float64
	for _, v := range values {
		magnitude += math.Abs(v)
	}
	if math.IsNaN(magnitude) || math.IsInf(magnitude, 0) {
		return nil, errors.New("a private sum needs finite values with a finite total")
	}
	_, exponent := math.Frexp(magnitude)
	scaled := make([]int64, len(values))
	for i, v := range values {
		scaled[i] = int64(math.Round(math.Ldexp(v, 62-exponent)))
	}
	sums, err := SumIntsByGroup(link, host, scaled)
	out := make([]float64, len(sums))
	for i, sum := range sums {
		out[i] = math.Ldexp(float64(sum), exponent-62)
	}
	return out, err
}

func (s *Session) sumGroups(x Column, groups int, byGroup, lastsFirst []uint32) ([]int64, error) {
	defer s.hold(3 * (len(x) + groups))()
	if s.err != nil {
		return nil, s.err
	}
	x = append(x, make(Column, groups)...)
	s.permute(groupsRank, byGroup, []Column{x})
	x = runningSum(x)
	s.permute(groupsRank, lastsFirst, []Column{x})
	return s.Reveal(differences(x[:groups]), valuesRank)
}
