package share

import (
	"fmt"
	mathbits "math/bits"
	"slices"

	"github.com/querndb/quern/internal/mpc"
)

// Shuffle puts the rows of the columns in one random order that no party knows.
// Each party in turn applies a permutation of its own.
func (s *Session) Shuffle(columns []Column) []Column {
	n := s.rows(columns...)
	defer s.hold(n * (len(columns) + 1))()
	if s.err != nil {
		return columns
	}
	// A column that is listed twice is shuffled once.
	var distinct []Column
	out := make([]Column, len(columns))
	for i, c := range columns {
		first := slices.IndexFunc(columns, func(other Column) bool { return n == 0 || &other[0] == &c[0] })
		if out[i] = out[first]; first == i {
			out[i] = slices.Clone(c)
			distinct = append(distinct, out[i])
		}
	}
	targets, err := mpc.RandomPermutation(s.host, n)
	s.fail(err)
	for owner := range s.parties() {
		s.permute(owner, targets, distinct)
	}
	return out
}

// permute moves row i of the columns to targets[i], in place. Only the owner knows
// the targets, and the others' are not read.
//
// It is the oblivious switching network of Mohassel and Sadeghian: a Beneš
// network, in which the owner's choice in one transfer sets each switch.
func (s *Session) permute(owner int, targets []uint32, columns []Column) {
	n := s.rows(columns...)
	if n < 2 {
		return
	}
	levels := mathbits.Len(uint(n - 1))
	defer s.hold(n*(levels+20)/8 + 2*len(columns)*min(n/2, maxBatch))()
	if s.err != nil {
		return
	}
	settings := make([][]uint8, 2*levels-1)
	if owner == s.rank {
		r := newRouter(targets)
		for level := range levels {
			s.compute(1, 1, func(_, _ int) { r.route(level, settings) })
		}
	}
	for layer, crossed := range settings {
		level := min(layer, len(settings)-1-layer)
		if crossed == nil {
			crossed = make([]uint8, switchesAt(level, n))
		}
		for from := 0; from < len(crossed) && s.err == nil; from += maxBatch {
			s.switchRows(owner, level, from, crossed[from:min(len(crossed), from+maxBatch)], columns)
		}
	}
}

// switchRows passes the columns through a run of the switches of one layer.
func (s *Session) switchRows(owner, level, first int, crossed []uint8, columns []Column) {
	gaps := zeros(len(columns), len(crossed))
	for c, column := range columns {
		for i := range crossed {
			row := upperRow(level, first+i)
			gaps[c][i] = column[row+1<<level] - column[row]
		}
	}
	for c, moves := range s.timesPrivate(owner, lowBits(crossed), gaps...) {
		for i, move := range moves {
			row := upperRow(level, first+i)
			columns[c][row] += move
			columns[c][row+1<<level] -= move
		}
	}
}

// The layers of the network are of levels 0, 1, … up and down again to 0. A switch
// of level l joins two rows whose numbers differ in bit l alone, if both exist.

func switchesAt(level, rows int) int {
	return rows>>(level+1)<<level + max(0, rows%(2<<level)-1<<level)
}

// upperRow returns the first of the two rows of a switch.
func upperRow(level, index int) int { return index>>level<<(level+1) | index&(1<<level-1) }

// A router finds the settings of the switches, from the outer layers inward.
type router struct {
	targets, sources []uint32 // of the permutation that the inner layers must make
	sides            []uint8  // bit l of the row on which each row crosses those layers
}

const noSide = 2

func newRouter(targets []uint32) *router {
	return &router{slices.Clone(targets), make([]uint32, len(targets)), make([]uint8, len(targets))}
}

// route sets the two layers of a level, or the one in the middle.
func (r *router) route(level int, settings [][]uint8) {
	n, bit := len(r.targets), uint32(1)<<level
	in, out := make([]uint8, switchesAt(level, n)), make([]uint8, switchesAt(level, n))
	if level == len(settings)/2 {
		for i := range in {
			in[i] = uint8(r.targets[upperRow(level, i)] >> level & 1)
		}
		settings[level] = in
		return
	}
	r.chooseSides(bit)
	for i := range in {
		row := upperRow(level, i)
		in[i], out[i] = r.sides[row], r.sides[r.sources[row]]
	}
	settings[level], settings[len(settings)-1-level] = in, out
	inner := r.sources
	for row, target := range r.targets {
		side := uint32(r.sides[row]) << level
		inner[uint32(row)&^bit|side] = target&^bit | side
	}
	r.targets, r.sources = inner, r.targets
}

// chooseSides is Waksman's looping algorithm. Rows that share a switch, on the way
// in or out, take different sides; a row with no switch must take side 0.
func (r *router) chooseSides(bit uint32) {
	n := uint32(len(r.targets))
	for row, target := range r.targets {
		r.sources[target], r.sides[row] = uint32(row), noSide
	}
	follow := func(row uint32) {
		for r.sides[row] == noSide {
			r.sides[row] = 0
			neighbour := r.targets[row] ^ bit
			if neighbour >= n {
				return
			}
			r.sides[r.sources[neighbour]] = 1
			row = r.sources[neighbour] ^ bit
		}
	}
	for row := n - min(n, bit); row < n; row++ {
		if row^bit >= n {
			follow(row)
		}
	}
	for row := range n {
		follow(row)
	}
}

// arrange moves each row of the columns to its secret target. The targets are a
// permutation, so after a shuffle they can be revealed.
func (s *Session) arrange(targets Column, columns []Column) []Column {
	n := len(targets)
	defer s.hold(n * (2*len(columns) + 3))()
	shuffled := s.Shuffle(append([]Column{targets}, columns...))
	places, err := s.Reveal(shuffled[0], Everyone)
	if err != nil {
		return columns
	}
	order, seen := make([]uint32, n), make([]bool, n)
	for row, place := range places {
		if uint64(place) >= uint64(n) || seen[place] {
			s.fail(fmt.Errorf("%w: the shares of a permutation do not add up", mpc.ErrProtocol))
			return columns
		}
		order[place], seen[place] = uint32(row), true
	}
	return each(shuffled[1:], func(c Column) Column { return take(c, order) })
}
