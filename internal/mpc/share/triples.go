package share

import (
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

// triples is a stock of Beaver's triples: XOR shares of random bits a and b, and
// of c = a AND b. Each is used for one gate.
type triples struct {
	a, b, c bits
	made    int // words, so far
}

// takeTriples fills a, b and c with unused triples.
func (s *Session) takeTriples(a, b, c bits) {
	stock := &s.triples
	for len(a) > 0 && s.err == nil {
		if len(stock.a) == 0 {
			// Batches grow with use: a short job wastes little, and a long one few rounds.
			s.makeTriples(min(max(len(a), stock.made, 64), maxBatch/64))
		}
		n := copy(a, stock.a)
		copy(b, stock.b)
		copy(c, stock.c)
		a, b, c = a[n:], b[n:], c[n:]
		stock.a, stock.b, stock.c = stock.a[n:], stock.b[n:], stock.c[n:]
	}
}

// makeTriples restocks. The product of one party's a with another's b takes one
// transfer, as in timesPrivate but with pads of one bit.
func (s *Session) makeTriples(words int) {
	a, b, c := make(bits, words), make(bits, words), make(bits, words)
	s.triples = triples{a, b, c, s.triples.made + words}
	random := mpc.NewStream(mpc.RandomBlock())
	random.Fill(a)
	random.Fill(b)
	s.extend(Everyone, a)
	s.compute(words, taskTransfers/64, func(from, to int) {
		for i := from; i < to; i++ {
			c[i] = a[i] & b[i]
		}
		for _, p := range s.peers {
			copy(p.out[from:to], b[from:to])
			p.foldPads(c[from:to], p.out[from:to], from, words)
		}
	})
	s.exchange(func(p *peer) []uint64 { return p.out[:words] }, func(p *peer) []uint64 { return p.in[:words] })
	if s.err != nil {
		return
	}
	for _, p := range s.peers {
		for i := range c {
			c[i] ^= a[i] & p.in[i]
		}
	}
}

// foldPads mixes the low bits of the pads into a run of a batch's words: the chosen
// pad and the first offered one into c, and both offered ones into msg.
func (p *peer) foldPads(c, msg bits, from, words int) {
	n := len(c)
	pads := memory.Alloc[mpc.Block](3 * n)
	defer memory.Free(pads)
	chosen, ifZero, ifOne, msg := pads[:n], pads[n:][:n], pads[2*n:][:n], msg[:n]
	for bit := range 64 {
		p.receiver.Pads(chosen, p.chosen, bit*words+from, 0)
		p.sender.Pads(ifZero, ifOne, p.offered, bit*words+from, 0)
		for i := range c {
			c[i] ^= (chosen[i][0] ^ ifZero[i][0]) & 1 << bit
			msg[i] ^= (ifZero[i][0] ^ ifOne[i][0]) & 1 << bit
		}
	}
}

// andAll returns x[k] AND y[k] for each k, in one round once there are triples:
// the gate of Goldreich, Micali and Wigderson in Beaver's form.
func (s *Session) andAll(x, y []bits) []bits {
	if len(x) == 0 {
		return nil
	}
	w := len(x[0])
	n := len(x) * w
	scratch := memory.Alloc[uint64](4 * n)
	defer memory.Free(scratch)
	a, b, opened, c := scratch[:n], scratch[n:2*n], scratch[2*n:], make(bits, n)
	s.takeTriples(a, b, c)
	d, e := opened[:n], opened[n:]
	for k := range x {
		mpc.Xor(d[k*w:][:w], x[k], a[k*w:][:w])
		mpc.Xor(e[k*w:][:w], y[k], b[k*w:][:w])
	}
	s.open(opened)
	public := s.own(^uint64(0))
	for i := range c {
		c[i] ^= d[i]&b[i] ^ e[i]&a[i] ^ d[i]&e[i]&public
	}
	return cut(c, len(x))
}

// open replaces shared bits with their values, at every party.
func (s *Session) open(b bits) {
	s.gather(b, Everyone, func(_ *peer, theirs []uint64) { mpc.Xor(b, b, theirs) })
}
