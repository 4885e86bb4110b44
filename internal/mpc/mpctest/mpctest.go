// Package mpctest runs the parties of a protocol as goroutines of one process.
package mpctest

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

// ErrPeerGone is what a link returns once its peer has finished.
var ErrPeerGone = errors.New("the peer has gone")

// A Party is the mpc.Network and the mpc.Host of one party. It computes on the
// calling goroutine.
type Party struct {
	// Account holds the party's reservations. It has no limit unless replaced.
	Account *memory.Account

	// Intercept, if set, sees each message received and returns what to deliver.
	Intercept func(from int, msg []byte) []byte

	rank  int
	links []*link
	done  chan struct{}
	sent  int64
	round int
}

// Traffic is what a run cost.
type Traffic struct {
	Bytes  int64 // sent by all parties together
	Rounds int   // the longest chain of messages, each sent after the one before arrived
}

// Run calls body for each of n connected parties at once, and returns when all
// have. Its error joins theirs.
func Run(n int, body func(p *Party) error) (Traffic, error) {
	parties := connect(n)
	errs := make([]error, n)
	var running sync.WaitGroup
	for i, p := range parties {
		running.Go(func() {
			defer close(p.done)
			if err := body(p); err != nil {
				errs[i] = fmt.Errorf("party %d: %w", i, err)
			}
		})
	}
	running.Wait()
	var total Traffic
	for _, p := range parties {
		total.Bytes += p.sent
		total.Rounds = max(total.Rounds, p.round)
	}
	return total, errors.Join(errs...)
}

func connect(n int) []*Party {
	parties := make([]*Party, n)
	for i := range parties {
		parties[i] = &Party{Account: memory.NewRoot(0), rank: i, links: make([]*link, n), done: make(chan struct{})}
	}
	for i, a := range parties {
		for j, b := range parties[:i] {
			ab, ba := make(chan message, mpc.Window), make(chan message, mpc.Window)
			a.links[j] = &link{self: a, peer: b, out: ab, in: ba}
			b.links[i] = &link{self: b, peer: a, out: ba, in: ab}
		}
	}
	return parties
}

// Rank implements mpc.Network.
func (p *Party) Rank() int { return p.rank }

// Parties implements mpc.Network.
func (p *Party) Parties() int { return len(p.links) }

// Link implements mpc.Network.
func (p *Party) Link(rank int) mpc.Link { return p.links[rank] }

// Compute implements mpc.Host.
func (p *Party) Compute(tasks int, work func(task int)) error {
	for task := range tasks {
		work(task)
	}
	return nil
}

// Reserve implements mpc.Host.
func (p *Party) Reserve(bytes int64) error { return p.Account.Reserve(bytes) }

// Release implements mpc.Host.
func (p *Party) Release(bytes int64) { p.Account.Release(bytes) }

type message struct {
	data  []byte
	round int
}

type link struct {
	self, peer *Party
	out, in    chan message
	lent       []byte // the message last received
}

func (l *link) Send(msg []byte) error {
	if len(msg) > mpc.MaxMessage {
		return fmt.Errorf("a message of %d bytes is over the limit", len(msg))
	}
	data := memory.Alloc[byte](len(msg))
	copy(data, msg)
	select {
	case l.out <- message{data, l.self.round + 1}:
		l.self.sent += int64(len(msg))
		return nil
	case <-l.peer.done:
		return ErrPeerGone
	}
}

func (l *link) Recv() ([]byte, error) {
	var m message
	select {
	case m = <-l.in:
	case <-l.peer.done:
		if len(l.in) == 0 {
			return nil, ErrPeerGone
		}
		m = <-l.in
	}
	memory.Free(l.lent)
	l.lent = m.data
	l.self.round = max(l.self.round, m.round)
	if l.self.Intercept != nil {
		return l.self.Intercept(l.peer.rank, bytes.Clone(m.data)), nil
	}
	return m.data, nil
}
