// Package share computes on columns that are secret-shared among all parties.
//
// A value is the sum, modulo 2^64, of the parties' shares, so any group short of
// all of them knows nothing of it. No party deals randomness: every product of two
// parties' secrets comes from oblivious transfer between those two.
//
// The layers, each built on those before:
//
//   - transfer.go, triples.go: a private bit times a shared value; AND triples.
//   - bits.go, convert.go: Boolean circuits on many rows at once, and the way to and from them.
//   - arithmetic.go, divide.go, math.go: operators on rows.
//   - permute.go, sort.go, keytriples.go, group.go, join.go, lend.go: operators on tables.
package share

import (
	"errors"
	"fmt"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

// A Column is this party's shares of a column of int64s. The caller knows whether
// they stand for integers, fixed-point numbers, strings or truth values (0 and 1).
// No operator changes a column, so columns may be sliced, joined and gathered
// freely, as long as every party does the same.
type Column []uint64

// Everyone stands for all parties where a rank is expected.
const Everyone = -1

// A Session is one party's state in a joint computation. All parties call the
// same methods in the same order, on columns of the same lengths.
//
// The first failure sticks. From then on nothing is sent, the operators return
// meaningless columns, and Err and Reveal return the failure.
type Session struct {
	host    mpc.Host
	rank    int
	peers   []*peer
	err     error
	triples triples

	seeded, connected bool
	reserved          int64 // until Close
}

// A peer is what a session keeps for another party.
type peer struct {
	rank   int
	link   mpc.Link
	common mpc.Stream // known to the two parties alone
	transfers
}

// NewSession returns a session, which must be closed. Nothing is sent until an
// operator needs it.
func NewSession(network mpc.Network, host mpc.Host) *Session {
	s := &Session{host: host, rank: network.Rank()}
	for rank := range network.Parties() {
		if rank != s.rank {
			s.peers = append(s.peers, &peer{rank: rank, link: network.Link(rank)})
		}
	}
	return s
}

// Close releases the session's memory. It sends nothing.
func (s *Session) Close() {
	s.fail(errors.New("the session is closed"))
	for _, p := range s.peers {
		p.transfers = transfers{}
	}
	s.host.Release(s.reserved)
	s.reserved = 0
}

// Err returns the session's first failure, if any.
func (s *Session) Err() error { return s.err }

func (s *Session) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *Session) parties() int { return len(s.peers) + 1 }

// own returns this party's share of a public value.
func (s *Session) own(value uint64) uint64 {
	if s.rank != 0 {
		return 0
	}
	return value
}

// hold reserves memory for words, or fails the session. It returns the release.
func (s *Session) hold(words int) func() {
	bytes := 8 * int64(words)
	if s.err == nil {
		s.fail(s.host.Reserve(bytes))
	}
	if s.err != nil {
		return func() {}
	}
	return func() { s.host.Release(bytes) }
}

// compute is mpc.InParallel, unless the session has failed.
func (s *Session) compute(n, step int, work func(from, to int)) {
	if s.err == nil {
		s.fail(mpc.InParallel(s.host, n, step, work))
	}
}

// exchange is one round: it sends each peer what out returns, and fills what in
// returns from that peer. It alternates, so that no link has to hold much.
func (s *Session) exchange(out, in func(p *peer) []uint64) {
	const step = mpc.MaxMessage / 8
	for from, more := 0, true; more; from += step {
		more = false
		piece := func(words []uint64) []uint64 {
			more = more || len(words) > from+step
			return words[min(from, len(words)):min(from+step, len(words))]
		}
		for _, p := range s.peers {
			if s.err == nil {
				s.fail(mpc.Send(p.link, piece(out(p))))
			}
		}
		for _, p := range s.peers {
			if s.err == nil {
				s.fail(mpc.Recv(p.link, piece(in(p))))
			}
		}
	}
}

// gather sends words to one party or Everyone. A receiver passes each peer's to use.
func (s *Session) gather(words []uint64, to int, use func(p *peer, theirs []uint64)) {
	n := len(words)
	if !includes(to, s.rank) {
		n = 0
	}
	received := memory.Alloc[uint64](n * s.parties())
	defer memory.Free(received)
	from := func(p *peer) []uint64 { return received[p.rank*n:][:n] }
	s.exchange(func(p *peer) []uint64 { return onlyIf(includes(to, p.rank), words) }, from)
	for _, p := range s.peers {
		if s.err == nil {
			use(p, from(p))
		}
	}
}

func includes(who, rank int) bool { return who == Everyone || who == rank }

func onlyIf(condition bool, words []uint64) []uint64 {
	if condition {
		return words
	}
	return nil
}

// rows returns the length of the columns, and fails the session unless they have just one.
func (s *Session) rows(columns ...Column) int {
	if len(columns) == 0 {
		return 0
	}
	for _, c := range columns {
		if len(c) != len(columns[0]) {
			s.fail(fmt.Errorf("secret columns of %d and %d rows cannot be combined", len(columns[0]), len(c)))
		}
	}
	return len(columns[0])
}

// chunkWords bounds the working memory of an operator for a row of a chunk.
const chunkWords = 24

// rowwise applies f to the columns, a chunk of at most maxBatch rows at a time.
// That bounds the memory of every circuit.
func (s *Session) rowwise(f func(chunk []Column) Column, columns ...Column) Column {
	n := s.rows(columns...)
	defer s.hold(n + chunkWords*min(n, maxBatch))()
	out := make(Column, n)
	for from := 0; from < n && s.err == nil; from += maxBatch {
		copy(out[from:], f(slice(columns, from, min(n, from+maxBatch))))
	}
	return out
}

func (s *Session) unary(x Column, f func(x Column) Column) Column {
	return s.rowwise(func(c []Column) Column { return f(c[0]) }, x)
}

func (s *Session) binary(x, y Column, f func(x, y Column) Column) Column {
	return s.rowwise(func(c []Column) Column { return f(c[0], c[1]) }, x, y)
}

func slice(columns []Column, from, to int) []Column {
	return each(columns, func(c Column) Column { return c[from:to] })
}

func each(columns []Column, f func(Column) Column) []Column {
	out := make([]Column, len(columns))
	for i, c := range columns {
		out[i] = f(c)
	}
	return out
}

func zeros(width, rows int) []Column {
	return each(make([]Column, width), func(Column) Column { return make(Column, rows) })
}
