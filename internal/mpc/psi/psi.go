// Package psi intersects and joins the keys of two parties.
package psi

import (
	"errors"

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

// Join returns this party's row, or NoRow, for each row of the equi-join.
func (p Party) Join(keys Keys, options JoinOptions) ([]int64, error) {
	return nil, errors.ErrUnsupported
}

// In tells the left party, for each of its rows, whether the right has the key.
func (p Party) In(keys Keys) ([]bool, error) { return nil, errors.ErrUnsupported }
