package exchange

import (
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// maxOffers bounds the blocks of a channel that are announced and not yet fetched.
	maxOffers = 1 << 20
	// maxFetchBytes bounds one fetch of several blocks, so that the first of them can
	// be read, and the sender can go on, while the rest are on their way.
	maxFetchBytes = 2<<20 + 64<<10
)

// A feed is a receiver's side of one channel. It fetches blocks in order, one span at a
// time, as far as its inlet has credit.
type feed struct {
	inlet *inlet
	peer  cluster.Peer
	link  link

	offers   map[int32]offer // announced and not yet asked for, by number
	next     int32           // the number of the first block not yet asked for
	total    int32           // the number of blocks in all, or -1 until the end is announced
	fetching bool
	queue    []*block
}

// An offer is an announced block.
type offer struct {
	size   int64
	inline []byte // nil if it must be fetched
}

// A fetch is a span for which credit has been reserved.
type fetch struct {
	feed     *feed
	span     span
	reserved int64
}

func startAll(fetches []fetch) {
	for _, f := range fetches {
		f.feed.link.run(f.run)
	}
}

func (f *feed) onAnnouncement(a *announcement) error {
	e := f.inlet.endpoint
	e.mu.Lock()
	if f.inlet.closed {
		e.mu.Unlock()
		return nil
	}
	err := f.record(a)
	if err != nil {
		e.fail(err)
	}
	fetches := f.advance(nil)
	if len(f.queue) > 0 || f.allFetched() {
		f.inlet.arrival.Notify()
	}
	e.mu.Unlock()
	startAll(fetches)
	return err
}

func (job fetch) run() {
	f, in, e := job.feed, job.feed.inlet, job.feed.inlet.endpoint
	blocks, err := f.link.fetch(e.ctx, f.peer, job.span)

	e.mu.Lock()
	if in.closed || err != nil {
		if !in.closed {
			e.fail(err)
		}
		e.mu.Unlock()
		releaseAll(blocks)
		return
	}
	in.release(job.reserved)
	for _, b := range blocks {
		f.enqueue(b)
	}
	f.fetching = false
	following := f.advance(nil)
	in.arrival.Notify()
	e.mu.Unlock()

	if _, local := f.link.(localLink); local {
		job.acknowledge() // first, since the fetches below run on this goroutine
		startAll(following)
	} else {
		startAll(following)
		job.acknowledge()
	}
}

// acknowledge lets the sender free the span. Losing a sender that has no more to give
// does no harm.
func (job fetch) acknowledge() {
	f, e := job.feed, job.feed.inlet.endpoint
	if err := f.link.acknowledge(e.ctx, f.peer, job.span); err != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		if !f.inlet.closed && !f.allFetched() {
			e.fail(err)
		}
	}
}

// The methods below run under the lock.

// record notes the blocks of an announcement, which may be late or a repeat.
func (f *feed) record(a *announcement) error {
	if a.last && f.total < 0 {
		f.total = a.end()
	}
	if f.total >= 0 && (max(a.end(), f.next) > f.total || a.last && a.end() != f.total) {
		return sqlerr.New(sqlerr.ProtocolViolation, "instance %s announced blocks past the end of its channel", f.peer.ID)
	}
	if len(f.offers)+len(a.sizes) > maxOffers {
		return sqlerr.New(sqlerr.ProtocolViolation, "instance %s announced more than %d blocks at once", f.peer.ID, maxOffers)
	}
	for i, size := range a.sizes {
		if n := a.start + int32(i); n >= f.next {
			o := offer{size: size}
			if a.inline != nil {
				o.inline = a.inline[i]
			}
			f.offers[n] = o
		}
	}
	return nil
}

// advance queues the blocks that came inline, and appends the next fetch if there is one.
func (f *feed) advance(fetches []fetch) []fetch {
	if f.fetching || len(f.offers) == 0 || f.inlet.endpoint.err != nil {
		return fetches
	}
	for f.offers[f.next].inline != nil {
		bytes := f.offers[f.next].inline
		f.enqueue((&block{received: bytes, size: int64(len(bytes)) + blockOverhead}).held())
		delete(f.offers, f.next)
		f.next++
	}
	job := fetch{feed: f, span: span{f.next, f.next}}
	for {
		o, ok := f.offers[f.next]
		if !ok || o.inline != nil || f.fetching && job.reserved+o.size > maxFetchBytes {
			break
		}
		if len(f.queue) == 0 && !f.fetching {
			f.inlet.reserve(o.size)
		} else if !f.inlet.tryReserve(o.size) {
			break
		}
		delete(f.offers, f.next)
		f.next++
		f.fetching, job.span.end, job.reserved = true, f.next, job.reserved+o.size
	}
	if f.fetching {
		fetches = append(fetches, job)
	}
	return fetches
}

func (f *feed) enqueue(b *block) {
	f.inlet.reserve(b.size)
	f.inlet.received.Add(b.size - blockOverhead)
	f.queue = append(f.queue, b)
}

func (f *feed) allFetched() bool { return f.next == f.total && !f.fetching }
