package link

import (
	"context"
	"crypto/ed25519"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
)

// A Party is one engine of a job.
type Party struct {
	Code, Host string
	Key        ed25519.PublicKey
}

// Config describes the links of one job.
type Config struct {
	Job string
	// Parties are in order of rank, and Self is this one's.
	Parties []Party
	Self    int
	// Timeout is how long a peer may take to appear, and then how long it may be silent.
	// One that is busy is not silent.
	Timeout time.Duration
	// Memory is charged for the messages that have come and are not yet taken.
	Memory *memory.Account
	// Fail is told when a link breaks or a peer fails. It must end the job's context.
	Fail    func(error)
	Traffic *Traffic
	// Observe, if set, is lent each message as it comes.
	Observe func(from int, message []byte)
}

// Traffic counts the messages of a job, and their bytes.
type Traffic struct {
	Sent, SentBytes, Received, ReceivedBytes atomic.Uint64
}

// A Mesh is the links from one party to all the others of a job. Messages to a party
// arrive whole and in order. For each peer, one goroutine at a time may send and one
// may receive.
type Mesh struct {
	ctx    context.Context
	config Config
	links  []*link // by rank; nil for Self
}

// Join links this party to the others, each of which calls those of lower rank. The mesh
// works until ctx ends, and must be closed. A job of one party needs no hub.
func (h *Hub) Join(ctx context.Context, config Config) (*Mesh, error) {
	m := &Mesh{ctx: ctx, config: config, links: make([]*link, len(config.Parties))}
	var joining sync.WaitGroup
	for rank, party := range config.Parties {
		if rank == config.Self {
			continue
		}
		joining.Go(func() {
			waiting, cancel := context.WithTimeoutCause(ctx, config.Timeout,
				sqlerr.New(sqlerr.ConnectionFailure, "party %q did not join the job within %v", party.Code, config.Timeout))
			defer cancel()
			open := h.accept
			if rank < config.Self {
				open = h.dial
			}
			if s, err := open(waiting, config.Job, party); err != nil {
				config.Fail(err)
			} else {
				m.links[rank] = newLink(m, rank, s)
			}
		})
	}
	joining.Wait()
	for rank, l := range m.links {
		if l == nil && rank != config.Self {
			m.Close()
			return nil, context.Cause(ctx)
		}
	}
	return m, nil
}

// Send returns once the message is on its way. It does not wait for the peer to ask for
// it, and keeps no reference to it.
func (m *Mesh) Send(to int, message []byte) error {
	size := uint64(len(message))
	m.config.Traffic.Sent.Add(1)
	m.config.Traffic.SentBytes.Add(size)
	for frame := (&pb.Frame{Size: &size}); frame.Size != nil || len(message) > 0; frame.Size = nil {
		n := min(len(message), frameBytes)
		frame.Data, message = message[:n], message[n:]
		if err := m.links[to].send(frame); err != nil {
			return err
		}
	}
	return nil
}

// Recv returns the next message from a party. It is the caller's to keep.
func (m *Mesh) Recv(from int) ([]byte, error) { return m.links[from].next() }

// Finish tells the peers that this party has done its part, and waits until they all
// have, so that a job succeeds only where no party has failed.
func (m *Mesh) Finish() error {
	for _, l := range m.links {
		if l != nil {
			if err := l.send(&pb.Frame{Done: true}); err != nil {
				return err
			}
		}
	}
	for _, l := range m.links {
		if l != nil {
			if err := l.awaitDone(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close ends the links. If the job's context has ended, the peers are told that it failed.
func (m *Mesh) Close() {
	var closing sync.WaitGroup
	for _, l := range m.links {
		if l != nil {
			closing.Go(l.close)
		}
	}
	closing.Wait()
}
