package exchange

import (
	"sync/atomic"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/wait"
)

// An inlet is the receiving end of an edge: a feed from each sender.
type inlet struct {
	endpoint *Endpoint
	columns  []types.Type
	reason   wait.Reason
	feeds    []*feed
	bySender map[cluster.InstanceID]*feed
	// window bounds held, except that a feed with no block may always fetch one.
	window int64

	held    int64 // the size of the blocks being fetched, queued or read
	turn    int   // the feed that a reader of any sender tries first
	closed  bool
	arrival wait.Signal

	received atomic.Int64
}

func (in *inlet) connect(senders []cluster.Peer, budget int64, blockBytes int) {
	size := int64(maxBlockBytes)
	if blockBytes > 0 {
		size = min(size, int64(blockBytes))
	}
	in.window = min(budget, blocksInFlight*size*int64(len(senders)))
	in.bySender = make(map[cluster.InstanceID]*feed, len(senders))
	for _, peer := range senders {
		f := &feed{inlet: in, peer: peer, link: in.endpoint.linkTo(peer), offers: map[int32]offer{}, total: -1}
		in.feeds, in.bySender[peer.ID] = append(in.feeds, f), f
	}
}

func (in *inlet) Senders() int { return len(in.feeds) }

func (in *inlet) BytesReceived() int64 { return in.received.Load() }

func (in *inlet) NewReader(sender int) cluster.BlockReader {
	if sender == cluster.AnySender {
		return &reader{inlet: in, feeds: in.feeds}
	}
	return &reader{inlet: in, feeds: in.feeds[sender : sender+1]}
}

func (in *inlet) Close() {
	e := in.endpoint
	var unfinished []*feed
	e.mu.Lock()
	for _, f := range in.feeds {
		if !in.closed && !f.allFetched() {
			unfinished = append(unfinished, f)
		}
	}
	in.discard()
	e.mu.Unlock()
	for _, f := range unfinished {
		// A sender that cannot be told is cancelled with the rest of its query.
		f.link.run(func() { _ = f.link.close(e.ctx, f.peer) })
	}
}

// take returns the next block of one of feeds, nil at their end, or a *wait.Blocked.
// The block stays charged until it is passed to a later take as finished.
func (in *inlet) take(feeds []*feed, finished *block) (*block, error) {
	in.endpoint.mu.Lock()
	if finished != nil {
		in.release(finished.size)
		finished.release()
	}
	b, err := in.pop(feeds)
	var fetches []fetch
	if b != nil || finished != nil {
		for _, f := range in.feeds {
			fetches = f.advance(fetches)
		}
	}
	in.endpoint.mu.Unlock()
	startAll(fetches)
	return b, err
}

// The methods below run under the lock.

func (in *inlet) pop(feeds []*feed) (*block, error) {
	if err := in.endpoint.usable(); err != nil || in.closed {
		return nil, err
	}
	ended := true
	for range feeds {
		in.turn++
		f := feeds[in.turn%len(feeds)]
		if len(f.queue) > 0 {
			b := f.queue[0]
			f.queue[0], f.queue = nil, f.queue[1:]
			return b, nil
		}
		ended = ended && f.allFetched()
	}
	if ended {
		return nil, nil
	}
	return nil, in.arrival.Wait(in.reason)
}

// tryReserve takes credit for a block, if there is room.
func (in *inlet) tryReserve(size int64) bool {
	if in.held+size > in.window || !in.endpoint.account.TryReserve(size) {
		return false
	}
	in.held += size
	return true
}

func (in *inlet) reserve(size int64) {
	in.held += size
	in.endpoint.account.Force(size)
}

func (in *inlet) release(size int64) {
	if !in.closed {
		in.reserve(-size)
	}
}

// discard closes the inlet, and drops its blocks. Those being read are left to the
// collector, because their rows are still lent.
func (in *inlet) discard() {
	in.release(in.held)
	in.closed = true
	for _, f := range in.feeds {
		releaseAll(f.queue)
		f.queue, f.offers = nil, nil
	}
	in.arrival.Notify()
}
