// Package mpc is the ground that the multi-party protocols stand on: the links
// between parties, and the host that lends them processors and memory.
//
// The protocols are ordinary blocking code. Every party calls the same functions
// in the same order, each from one goroutine. They are secure against
// semi-honest parties; docs/private-queries-protocols.md says what each reveals.
//
//   - psi intersects and joins the keys of two parties.
//   - share computes on columns that are secret-shared among all parties.
//   - ot is the oblivious transfer under both.
//   - mpctest connects parties in memory.
package mpc

import "errors"

const (
	// MaxMessage is the size of the largest message that a protocol sends.
	MaxMessage = 1 << 20

	// Window is how many messages a link must accept, while its peer receives
	// none, before Send may block. Two parties often send at the same time.
	Window = 4

	// MaxRows bounds the rows of any input or result.
	MaxRows = 1 << 28
)

// ErrProtocol is wrapped by the error for a message that the protocol does not allow.
var ErrProtocol = errors.New("bad message from a peer")

// A Link carries ordered messages to and from one peer, privately and with
// authentication. Its calls return an error once the job is cancelled or the
// peer is dead or has stalled.
type Link interface {
	// Send queues msg, which the caller may overwrite as soon as Send returns.
	Send(msg []byte) error

	// Recv returns the next message, which is valid until the next Recv.
	Recv() ([]byte, error)
}

// A Network is one party's view of the parties of a job.
type Network interface {
	// Rank is this party's number, from 0.
	Rank() int

	// Parties is the number of parties, this one included.
	Parties() int

	// Link returns the link to another party.
	Link(rank int) Link
}

// A Host runs a protocol's heavy work and accounts for its memory.
type Host interface {
	// Compute calls work(0) to work(tasks-1), perhaps in parallel. A task takes
	// milliseconds and never blocks. Compute may skip tasks if it returns an
	// error, but it never returns while one is running.
	Compute(tasks int, work func(task int)) error

	// Reserve claims working memory, or fails. A protocol releases what it
	// reserved before it returns: its results are the caller's to account for.
	Reserve(bytes int64) error

	// Release returns reserved memory.
	Release(bytes int64)
}
