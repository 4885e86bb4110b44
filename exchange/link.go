package exchange

import (
	"context"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// A link takes the steps of the protocol to a peer. No lock is held across a step.
type link interface {
	// run runs steps: at once if they cannot block, and otherwise on a goroutine.
	run(steps func())

	announce(ctx context.Context, receiver cluster.Peer, a *announcement) error
	// fetch returns the blocks of a span, held for the caller.
	fetch(ctx context.Context, sender cluster.Peer, s span) ([]*block, error)
	acknowledge(ctx context.Context, sender cluster.Peer, s span) error
	close(ctx context.Context, sender cluster.Peer) error
}

// A span is the block numbers from start up to, but not including, end.
type span struct{ start, end int32 }

// An announcement tells a receiver of a channel's new blocks, of its end, or of both.
type announcement struct {
	exchange plan.ExchangeID
	sender   cluster.InstanceID
	start    int32
	sizes    []int64
	// inline, if not nil, are the blocks themselves, which then need no fetch.
	inline [][]byte
	// last says that no block follows these.
	last bool
}

func (a *announcement) end() int32 { return a.start + int32(len(a.sizes)) }

func (a *announcement) apply(e *Endpoint) error {
	in := e.inlets[a.exchange]
	if in == nil || in.bySender[a.sender] == nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "instance %s has no channel from %s on exchange %d", e.id, a.sender, a.exchange)
	}
	return in.bySender[a.sender].onAnnouncement(a)
}

func (a *announcement) footprint() int64 {
	bytes := blockOverhead + 8*len(a.sizes) + len(a.sender.Query)
	for _, b := range a.inline {
		bytes += len(b)
	}
	return int64(bytes)
}

// A closing tells a sender that the receiver on this channel wants no more.
type closing int32

func (c closing) apply(e *Endpoint) error {
	if ch := e.channels[int32(c)]; ch != nil {
		ch.onClose()
	}
	return nil
}

func (closing) footprint() int64 { return blockOverhead }

// A localLink reaches the instances of this process. The Thrift service ends in it too.
type localLink struct{ manager *Manager }

func (localLink) run(steps func()) { steps() }

func (l localLink) announce(_ context.Context, receiver cluster.Peer, a *announcement) error {
	return l.manager.deliver(receiver.ID, a)
}

// fetch fails with a gone error if the channel no longer exists.
func (l localLink) fetch(_ context.Context, sender cluster.Peer, s span) ([]*block, error) {
	e, cause := l.manager.find(sender.ID)
	if e == nil || e.channels[sender.Channel] == nil {
		return nil, gone{sender.ID, cause}
	}
	return e.channels[sender.Channel].onFetch(s)
}

func (l localLink) acknowledge(_ context.Context, sender cluster.Peer, s span) error {
	if e, _ := l.manager.find(sender.ID); e != nil && e.channels[sender.Channel] != nil {
		e.channels[sender.Channel].onAcknowledge(s)
	}
	return nil
}

func (l localLink) close(_ context.Context, sender cluster.Peer) error {
	return l.manager.deliver(sender.ID, closing(sender.Channel))
}

// gone is the error of a fetch from a sender that has stopped. It stands for the
// sender's own failure where that is known, so that a query's error does not depend on
// which of the two reports first. A cancel or a full disk is the sender's own affair,
// and to its receivers only a loss.
type gone struct {
	sender cluster.InstanceID
	cause  *sqlerr.Error
}

func (g gone) Error() string { return g.Unwrap().Error() }

func (g gone) Unwrap() error {
	switch {
	case g.cause == nil:
		return sqlerr.New(sqlerr.ConnectionFailure, "instance %s is gone, with blocks that it had announced", g.sender)
	case g.cause.Code == sqlerr.QueryCanceled, g.cause.Code == sqlerr.DiskFull:
		return sqlerr.New(sqlerr.ConnectionFailure, "instance %s is gone: %v", g.sender, g.cause)
	}
	return g.cause
}
