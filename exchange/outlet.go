package exchange

import (
	"sync/atomic"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/wait"
)

const (
	// A block is sealed when it reaches a size between these two, chosen so that the
	// blocks of all channels fit the outlet's budget.
	minBlockBytes = 16 << 10
	maxBlockBytes = 1 << 20
	// blocksInFlight is a channel's window, in blocks.
	blocksInFlight = 4
	// blocksBuilding is the allowance, for each channel, for those that drivers fill.
	blocksBuilding = 2
)

// An outlet is the sending end of an edge: a channel to each receiver.
type outlet struct {
	endpoint *Endpoint
	id       plan.ExchangeID
	shape
	blockBytes int64
	channels   []*channel

	finished bool
	// tight says that the last block did not fit the memory limit, so that a channel's
	// window is one block.
	tight  bool
	credit wait.Signal

	// These are written under the lock, and read without it for every batch.
	stalled      atomic.Bool
	openChannels atomic.Int32
	sent         atomic.Int64
}

func (o *outlet) connect(receivers []cluster.Peer, budget int64, blockBytes int) {
	if o.routing != plan.Broadcast {
		budget /= int64(len(receivers))
	}
	o.blockBytes = min(max(budget/(blocksInFlight+blocksBuilding), minBlockBytes), maxBlockBytes)
	if blockBytes > 0 {
		o.blockBytes = min(o.blockBytes, int64(blockBytes))
	}
	for _, peer := range receivers {
		c := &channel{outlet: o, peer: peer, link: o.endpoint.linkTo(peer), blocks: map[int32]queued{}}
		if peer.Eager && !c.isLocal() {
			c.inlineLeft = min(inlineBytes, o.blockBytes)
		}
		o.channels = append(o.channels, c)
		o.endpoint.channels[peer.Channel] = c
	}
	o.openChannels.Store(int32(len(receivers)))
}

func (o *outlet) Receivers() int { return len(o.channels) }

func (o *outlet) NewWriter() cluster.BlockWriter { return newWriter(o) }

func (o *outlet) Abandoned() bool { return o.openChannels.Load() == 0 }

func (o *outlet) BytesSent() int64 { return o.sent.Load() }

func (o *outlet) Finish() {
	o.endpoint.mu.Lock()
	o.finished = true
	o.endpoint.mu.Unlock()
	for _, c := range o.channels {
		c.startAnnouncing()
	}
}

// ready returns a *wait.Blocked while the outlet is out of credit.
func (o *outlet) ready() error {
	if !o.stalled.Load() {
		return nil
	}
	o.endpoint.mu.Lock()
	defer o.endpoint.mu.Unlock()
	if err := o.endpoint.usable(); err != nil || !o.stalled.Load() {
		return err
	}
	return o.credit.Wait(wait.Credit)
}

// send queues a block, whose hold it takes over, on some of the outlet's channels.
func (o *outlet) send(b *block, channels []*channel) error {
	defer b.release()
	e := o.endpoint
	e.mu.Lock()
	if err := e.usable(); err != nil {
		e.mu.Unlock()
		return err
	}
	charge, charged := b.size/int64(len(channels)), int64(0)
	for _, c := range channels {
		if !c.closed.Load() {
			c.push(b, charge)
			charged += charge
		}
	}
	if o.tight = !e.account.TryReserve(charged); o.tight {
		e.account.Force(charged)
	}
	o.updateCredit()
	e.mu.Unlock()

	for _, c := range channels {
		c.startAnnouncing()
	}
	return nil
}

// charge records a change in the bytes of the blocks being built.
func (o *outlet) charge(bytes int64) {
	o.endpoint.mu.Lock()
	defer o.endpoint.mu.Unlock()
	o.endpoint.account.Force(bytes)
}

// leastBusy returns the index of the open channel with the least in flight, preferring
// those that follow after.
func (o *outlet) leastBusy(after int) int {
	o.endpoint.mu.Lock()
	defer o.endpoint.mu.Unlock()
	best := (after + 1) % len(o.channels)
	for step := range o.channels {
		i := (after + 1 + step) % len(o.channels)
		if c, b := o.channels[i], o.channels[best]; !c.closed.Load() && (b.closed.Load() || c.pending < b.pending) {
			best = i
		}
	}
	return best
}

// updateCredit runs under the lock, after any change to a channel. One full channel
// stalls an outlet that cannot choose where its next rows go.
func (o *outlet) updateCredit() {
	window := blocksInFlight * o.blockBytes
	if o.tight {
		window = o.blockBytes
	}
	full := int32(0)
	for _, c := range o.channels {
		if c.pending >= window {
			full++
		}
	}
	stalled := !o.side && full > 0 && (o.routing != plan.RoundRobin || full == o.openChannels.Load())
	if o.stalled.Swap(stalled) && !stalled {
		o.credit.Notify()
	}
	if o.finished {
		o.endpoint.drained.Notify()
	}
}
