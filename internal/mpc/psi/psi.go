// Package psi intersects and joins the keys of two parties.
//
// Both algorithms are an oblivious pseudorandom function. One party, the learner,
// gets the function's values at its own keys. The other, which holds the function,
// sends the values at its keys, and the learner looks for its own among them.
//
// Each party first removes duplicates, pads its keys back to the number of its
// rows, and shuffles them. A party without a result learns only that number.
package psi

import (
	"fmt"

	"github.com/querndb/quern/internal/mpc"
)

// An Algorithm is a choice of oblivious function. All give the same result.
type Algorithm uint8

// The algorithms.
const (
	OPRF Algorithm = iota // from oblivious transfer: much the faster
	ECDH                  // from Curve25519: less traffic
)

// A JoinType says which side's unmatched rows a join keeps.
type JoinType uint8

// The join types.
const (
	Inner JoinType = iota
	LeftOuter
	RightOuter
)

// NoRow is the index for the missing side of an outer join's unmatched row.
const NoRow = -1

// Keys is a column of keys, which match if their bytes do.
type Keys struct {
	Rows int

	// Append appends the key of a row to dst. It is called concurrently.
	Append func(dst []byte, row int) []byte
}

// A Party is one end of a protocol.
type Party struct {
	Link      mpc.Link
	Host      mpc.Host
	Algorithm Algorithm
	Left      bool // true at exactly one of the two
}

// JoinOptions must be the same at both parties.
type JoinOptions struct {
	Type                    JoinType
	LeftLearns, RightLearns bool // who gets a result
}

// Join returns this party's row, or NoRow, for each row of the equi-join; or nil,
// if it gets no result. The two parties' results are in the same order: matches,
// by key in random order, and then the rows that an outer join keeps.
//
// A party with a result learns how many of the peer's rows match each of its own.
func (p Party) Join(keys Keys, options JoinOptions) ([]int64, error) {
	if !options.LeftLearns && !options.RightLearns {
		return nil, nil
	}
	r := run{Party: p}
	defer r.release()
	if err := r.start(keys, fmt.Sprint("join", options)); err != nil {
		return nil, err
	}
	learner, both := p.Left == options.LeftLearns, options.LeftLearns && options.RightLearns
	var matches []match
	var err error
	if learner {
		if matches, err = r.learn(); err == nil && both {
			err = r.tell(matches)
		}
	} else {
		if err = r.serve(r.set.counts); err != nil || !both {
			return nil, err
		}
		matches, err = r.hear()
	}
	if err != nil {
		return nil, err
	}
	return r.joinRows(matches, options.Type)
}

// In tells the left party, for each of its rows, whether the right has the key,
// but not how often. The right party gets nil.
func (p Party) In(keys Keys) ([]bool, error) {
	r := run{Party: p}
	defer r.release()
	if err := r.start(keys, "in"); err != nil {
		return nil, err
	}
	if !p.Left {
		return nil, r.serve(make([]uint32, keys.Rows))
	}
	matches, err := r.learn()
	if err != nil {
		return nil, err
	}
	found := make([]bool, keys.Rows)
	return found, mpc.InOrder(p.Host, len(matches), lightStep, func(from, to int) {
		for _, m := range matches[from:to] {
			for _, row := range r.set.rowsOf(m.slot) {
				found[row] = true
			}
		}
	})
}
