package exchange

import (
	"fmt"
	"sync/atomic"

	"github.com/querndb/quern/internal/cluster"
)

// inlineBytes is how much a channel may send to an eager receiver without credit, in
// its whole life. A small result then takes one call rather than four.
const inlineBytes = 64 << 10

// A channel is a sender's queue of blocks for one receiver.
type channel struct {
	outlet *outlet
	peer   cluster.Peer
	link   link

	blocks     map[int32]queued // not yet acknowledged, by number
	pending    int64            // their size
	next       int32            // the number of the next block
	announced  int32            // of the first that has not been announced
	inlineLeft int64
	announcing bool // a caller is in announceAll, and will see whatever is new
	endSent    bool
	closed     atomic.Bool // written under the lock
}

// queued is a block with this channel's share of its memory.
type queued struct {
	*block
	charge int64
}

func (c *channel) isLocal() bool {
	_, local := c.link.(localLink)
	return local
}

func (c *channel) startAnnouncing() {
	e := c.outlet.endpoint
	e.mu.Lock()
	start := !c.announcing && c.hasNews()
	c.announcing = c.announcing || start
	e.mu.Unlock()
	if start {
		c.link.run(c.announceAll)
	}
}

// announceAll makes announcements, one at a time, until there is nothing new.
func (c *channel) announceAll() {
	e := c.outlet.endpoint
	e.mu.Lock()
	defer e.mu.Unlock()
	for c.hasNews() {
		a := c.nextAnnouncement()
		e.mu.Unlock()
		err := c.link.announce(e.ctx, c.peer, a)
		e.mu.Lock()
		switch {
		case c.closed.Load():
		case err != nil:
			e.fail(err)
		default:
			c.endSent = a.last
			if a.inline != nil {
				c.free(span{a.start, a.end()})
			}
			c.outlet.updateCredit()
		}
	}
	c.announcing = false
}

func (c *channel) onFetch(s span) ([]*block, error) {
	e := c.outlet.endpoint
	e.mu.Lock()
	defer e.mu.Unlock()
	if c.closed.Load() {
		_, cause := e.manager.find(e.id)
		return nil, gone{e.id, cause}
	}
	var blocks []*block
	for n := s.start; n < s.end; n++ {
		q, ok := c.blocks[n]
		if !ok {
			releaseAll(blocks)
			return nil, fmt.Errorf("block %d was acknowledged, or has not been made", n)
		}
		q.hold()
		blocks = append(blocks, q.block)
	}
	return blocks, nil
}

func (c *channel) onAcknowledge(s span) {
	c.outlet.endpoint.mu.Lock()
	defer c.outlet.endpoint.mu.Unlock()
	c.free(span{s.start, min(s.end, c.announced)})
	c.outlet.updateCredit()
}

func (c *channel) onClose() {
	e := c.outlet.endpoint
	e.mu.Lock()
	defer e.mu.Unlock()
	if !c.closed.Load() {
		c.discard()
		if !c.outlet.side {
			e.noteAbandoned()
		}
	}
}

// The methods below run under the lock.

func (c *channel) push(b *block, charge int64) {
	b.hold()
	c.blocks[c.next] = queued{b, charge}
	c.next++
	c.pending += b.size
	c.outlet.sent.Add(b.size - blockOverhead)
}

func (c *channel) hasNews() bool {
	return !c.closed.Load() && c.outlet.endpoint.err == nil && (c.announced < c.next || c.outlet.finished && !c.endSent)
}

func (c *channel) nextAnnouncement() *announcement {
	a := &announcement{exchange: c.outlet.id, sender: c.outlet.endpoint.id, start: c.announced, last: c.outlet.finished}
	var total int64
	for ; c.announced < c.next; c.announced++ {
		size := c.blocks[c.announced].size
		a.sizes, total = append(a.sizes, size), total+size
	}
	if total <= c.inlineLeft {
		c.inlineLeft -= total
		for n := a.start; n < a.end(); n++ {
			a.inline = append(a.inline, c.blocks[n].encoded.Bytes())
		}
	}
	return a
}

func (c *channel) done() bool { return c.closed.Load() || c.endSent && len(c.blocks) == 0 }

// free drops the blocks of a span that are still here.
func (c *channel) free(s span) {
	for n, q := range c.blocks {
		if s.start <= n && n < s.end {
			delete(c.blocks, n)
			c.pending -= q.size
			c.outlet.endpoint.account.Release(q.charge)
			q.release()
		}
	}
}

// discard closes the channel, and drops its blocks.
func (c *channel) discard() {
	if !c.closed.Swap(true) {
		c.outlet.openChannels.Add(-1)
		c.free(span{0, c.next})
		c.outlet.updateCredit()
	}
}
