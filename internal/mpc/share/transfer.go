package share

import (
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
	"github.com/querndb/quern/internal/mpc/ot"
)

const (
	// maxBatch is the most transfers that are made at once.
	maxBatch = mpc.MaxMessage * 8 / ot.Width

	// batchWords is the length of their state, and of each of a peer's buffers.
	batchWords = mpc.MaxMessage / 8

	// padStep is how many pads are hashed at a time: they stay in the first cache.
	padStep = 512

	// taskTransfers is the size of a task that hashes pads.
	taskTransfers = 1 << 14
)

// transfers is the oblivious transfer with one peer, in both directions.
type transfers struct {
	receiver        *ot.Receiver
	sender          *ot.Sender
	chosen, offered ot.Batch // the current batch, as receiver and as sender
	out, in         []uint64 // for messages
}

// connect makes the base transfers with every peer, the first time it is called.
func (s *Session) connect() {
	if s.connected || s.err != nil {
		return
	}
	s.connected = true
	bytes := int64(5 * mpc.MaxMessage * len(s.peers))
	if s.fail(s.host.Reserve(bytes)); s.err != nil {
		return
	}
	s.reserved += bytes
	n := s.parties()
	greetings, theirGreetings := make([]ot.Greeting, n), make([]ot.Greeting, n)
	replies, theirReplies := make([]ot.Reply, n), make([]ot.Reply, n)
	closings, theirClosings := make([]ot.Closing, n), make([]ot.Closing, n)
	for _, p := range s.peers {
		p.receiver, greetings[p.rank] = ot.NewReceiver()
		p.chosen, p.offered = make(ot.Batch, batchWords), make(ot.Batch, batchWords)
		p.out, p.in = make([]uint64, batchWords), make([]uint64, batchWords)
	}
	s.exchange(eachOf(greetings), eachOf(theirGreetings))
	s.eachPeer(func(p *peer) (err error) {
		p.sender, err = ot.NewSender(theirGreetings[p.rank], &replies[p.rank])
		return err
	})
	s.exchange(eachOf(replies), eachOf(theirReplies))
	s.eachPeer(func(p *peer) error { return p.receiver.Accept(&theirReplies[p.rank], &closings[p.rank]) })
	s.exchange(eachOf(closings), eachOf(theirClosings))
	s.eachPeer(func(p *peer) error {
		p.sender.Accept(&theirClosings[p.rank])
		return nil
	})
}

// eachPeer has the host do some work for every peer.
func (s *Session) eachPeer(work func(p *peer) error) {
	errs := make([]error, len(s.peers))
	s.compute(len(s.peers), 1, func(i, _ int) { errs[i] = work(s.peers[i]) })
	for _, err := range errs {
		s.fail(err)
	}
}

// extend makes a batch of transfers from each other party to the chooser, which
// may be Everyone. Of the others' choices only the length counts.
func (s *Session) extend(chooser int, choices bits) {
	if s.connect(); s.err != nil {
		return
	}
	n, choosing := ot.MessageWidth*len(choices), includes(chooser, s.rank)
	if choosing {
		s.eachPeer(func(p *peer) error {
			p.chosen = p.chosen[:ot.Width*len(choices)]
			p.receiver.Extend(choices, p.chosen, p.out[:n])
			return nil
		})
	}
	s.exchange(
		func(p *peer) []uint64 { return onlyIf(choosing, p.out[:n]) },
		func(p *peer) []uint64 { return onlyIf(includes(chooser, p.rank), p.in[:n]) })
	if chooser != s.rank {
		s.eachPeer(func(p *peer) error {
			if includes(chooser, p.rank) {
				p.offered = p.offered[:ot.Width*len(choices)]
				p.sender.Extend(p.offered, p.in[:n])
			}
			return nil
		})
	}
}

// timesPrivate returns shares of each column times bits that only the chooser
// knows. If the chooser is Everyone, it returns the sum of those products over the
// parties. The columns have at most maxBatch rows.
//
// It is the correlated transfer of Asharov, Lindell, Schneider and Zohner: each
// other party keeps minus its first pad, and sends what turns the second pad into
// the first plus its share.
func (s *Session) timesPrivate(chooser int, choices bits, columns ...Column) []Column {
	n := len(columns[0])
	out := zeros(len(columns), n)
	if n == 0 {
		return out
	}
	s.extend(chooser, choices)
	choosing := includes(chooser, s.rank)
	group := batchWords / n &^ 1 // the columns of a message; a pad covers two
	for first := 0; first < len(columns) && s.err == nil; first += group {
		x := columns[first:min(len(columns), first+group)]
		products := products{x: x, out: out[first:], part: first / 2}
		if chooser != s.rank {
			s.compute(n, taskTransfers, func(from, to int) {
				for _, p := range s.peers {
					if includes(chooser, p.rank) {
						products.offer(p, from, to)
					}
				}
			})
		}
		s.exchange(
			func(p *peer) []uint64 { return onlyIf(includes(chooser, p.rank), p.out[:n*len(x)]) },
			func(p *peer) []uint64 { return onlyIf(choosing, p.in[:n*len(x)]) })
		if choosing {
			s.compute(n, taskTransfers, func(from, to int) { products.choose(s.peers, choices, from, to) })
		}
	}
	return out
}

// products is the work of timesPrivate on the columns of one message.
type products struct {
	x, out []Column
	part   int // of the pads, for the first column
}

func (t products) offer(p *peer, from, to int) {
	pads := memory.Alloc[mpc.Block](2 * padStep)
	defer memory.Free(pads)
	for ; from < to; from += padStep {
		n := min(padStep, to-from)
		ifZero, ifOne := pads[:n], pads[padStep:][:n]
		for c, column := range t.x {
			if c%2 == 0 {
				p.sender.Pads(ifZero, ifOne, p.offered, from, t.part+c/2)
			}
			x, out, msg := column[from:][:n], t.out[c][from:][:n], p.out[c*len(column)+from:][:n]
			for i := range x {
				out[i] -= ifZero[i][c&1]
				msg[i] = x[i] + ifZero[i][c&1] - ifOne[i][c&1]
			}
		}
	}
}

func (t products) choose(peers []*peer, choices bits, from, to int) {
	pads := memory.Alloc[mpc.Block](padStep)
	defer memory.Free(pads)
	var buffer [padStep]uint64
	for ; from < to; from += padStep {
		n := min(padStep, to-from)
		chosen := buffer[:n]
		choices.unpack(chosen, from)
		for c, column := range t.x {
			x, out := column[from:][:n], t.out[c][from:][:n]
			for i := range x {
				out[i] += x[i] & -chosen[i]
			}
		}
		for _, p := range peers {
			for c, column := range t.x {
				if c%2 == 0 {
					p.receiver.Pads(pads[:n], p.chosen, from, t.part+c/2)
				}
				out, msg := t.out[c][from:][:n], p.in[c*len(column)+from:][:n]
				for i := range out {
					out[i] += pads[i][c&1] + msg[i]&-chosen[i]
				}
			}
		}
	}
}

// timesBit returns each column times shared bits. Each party in turn flips the
// product by its share of the bit: from 0 to x, or from x to 0.
func (s *Session) timesBit(b bits, columns ...Column) []Column {
	out := zeros(len(columns), len(columns[0]))
	for chooser := range s.parties() {
		flips := make([]Column, len(columns))
		for c := range columns {
			flips[c] = combine(columns[c], out[c], -2)
		}
		for c, flip := range s.timesPrivate(chooser, b, flips...) {
			addTo(out[c], flip, 1)
		}
	}
	return out
}

// where returns x in the rows where a shared bit is set, and 0 in the others.
func (s *Session) where(b bits, x Column) Column { return s.timesBit(b, x)[0] }

// choose returns x in the rows where a shared bit is set, and y in the others.
func (s *Session) choose(b bits, x, y Column) Column { return Add(y, s.where(b, Sub(x, y))) }

// negateWhere returns -x in the rows where a shared bit is set, and x in the others.
func (s *Session) negateWhere(b bits, x Column) Column { return combine(x, s.where(b, x), -2) }
