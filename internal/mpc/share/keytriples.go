package share

import (
	"slices"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

// A sort compares each row some forty times, and every gate of a comparison can be
// made to have a bit of a key as one operand. So one transfer, chosen by that bit,
// with a pad of 64 bits, yields the triples for 64 comparisons: several times less
// work than fresh triples, for memory in proportion to the rows.

const (
	usesPerCard = 64

	// maxCardBytes bounds that memory. A larger sort uses fresh triples.
	maxCardBytes = 512 << 20
)

// A keyTriple holds shares of 64 random bits b, and of c, which is b AND one bit of a key.
type keyTriple struct{ b, c uint64 }

// A keyStock holds cards: a card is a keyTriple for each bit of one row's key. A
// ticket is a card's number times usesPerCard, plus a use; each is issued once.
type keyStock struct {
	keys    []SortKey
	triples [][]keyTriple // by bit of the key, then by card
	next    []uint32      // each row's next ticket, or a multiple of usesPerCard if it needs a card
}

// newKeyStock returns nil unless the sort is large enough to gain, and every party
// has the memory. The caller calls release in either case.
func (s *Session) newKeyStock(keys []SortKey, rows int) (stock *keyStock, release func()) {
	width := 0
	for _, key := range keys {
		width += key.width
	}
	cards := rows + rows/2 // the pivots of long spans take several: about 1.3 a row in all
	bytes := int64(16 * cards * width)
	release = func() {}
	if wordsFor(rows) <= rippleWords || bytes > maxCardBytes || width > maxBatch/64 || s.err != nil {
		return nil, release
	}
	refusals := uint64(1)
	if s.host.Reserve(bytes) == nil {
		refusals, release = 0, func() { s.host.Release(bytes) }
	}
	if s.announce(refusals, func(theirs uint64) { refusals |= theirs }); refusals != 0 {
		release()
		return nil, func() {}
	}
	stock = &keyStock{keys, make([][]keyTriple, width), make([]uint32, rows)}
	for k := range stock.triples {
		stock.triples[k] = make([]keyTriple, 0, cards)
	}
	return stock, release
}

// issue returns a ticket for each of some rows, and makes the cards that they lack.
func (s *Session) issue(stock *keyStock, rows []uint32) []uint32 {
	tickets := make([]uint32, len(rows))
	var lacking []uint32
	for i, row := range rows {
		if stock.next[row]%usesPerCard == 0 {
			stock.next[row] = uint32(len(stock.triples[0])+len(lacking)) * usesPerCard
			lacking = append(lacking, row)
		}
		tickets[i] = stock.next[row]
		stock.next[row]++
	}
	width := len(stock.triples)
	for rows := range slices.Chunk(lacking, maxBatch/64/width*64) {
		w := wordsFor(len(rows))
		made := s.makeKeyTriples(slices.Concat(keyBits(stock.keys, rows)...))
		for k := range stock.triples {
			for first := 0; first < len(rows); first += w {
				stock.triples[k] = append(stock.triples[k], made[first*width+k*w:][:min(w, len(rows)-first)]...)
			}
		}
	}
	return tickets
}

// makeKeyTriples returns a keyTriple for each of some shared bits. It is
// timesPrivate for XOR shares, on random words.
func (s *Session) makeKeyTriples(key bits) []keyTriple {
	n := 64 * len(key)
	made, chosen := make([]keyTriple, n), make([]uint64, n)
	s.extend(Everyone, key)
	s.compute(n, taskTransfers, func(from, to int) {
		mpc.NewStream(mpc.RandomBlock()).Fill(memory.Cast[uint64](made[from:to]))
		key.unpack(chosen[from:to], from)
		for i := from; i < to; i++ {
			made[i].c = made[i].b & -chosen[i]
		}
		pads := memory.Alloc[mpc.Block](3 * padStep)
		defer memory.Free(pads)
		for ; from < to; from += padStep {
			run := made[from:min(to, from+padStep)]
			taken, ifZero, ifOne := pads[:len(run)], pads[padStep:][:len(run)], pads[2*padStep:][:len(run)]
			for _, p := range s.peers {
				p.receiver.Pads(taken, p.chosen, from, 0)
				p.sender.Pads(ifZero, ifOne, p.offered, from, 0)
				for i := range run {
					run[i].c ^= taken[i][0] ^ ifZero[i][0]
					p.out[from+i] = run[i].b ^ ifZero[i][0] ^ ifOne[i][0]
				}
			}
		}
	})
	s.exchange(func(p *peer) []uint64 { return p.out[:n] }, func(p *peer) []uint64 { return p.in[:n] })
	s.compute(n, n, func(_, _ int) {
		for _, p := range s.peers {
			for i := range made {
				made[i].c ^= p.in[i] & -chosen[i]
			}
		}
	})
	return made
}

// redeem returns the triples of some tickets, for one bit of the key.
func redeem(cards []keyTriple, tickets []uint32) (b, c bits) {
	b, c = make(bits, wordsFor(len(tickets))), make(bits, wordsFor(len(tickets)))
	for bit := 0; len(tickets) > 0; bit++ {
		n := min(len(b), len(tickets))
		for i, ticket := range tickets[:n] {
			card, use := &cards[ticket/usesPerCard], ticket%usesPerCard
			b[i] |= card.b >> use & 1 << (bit & 63)
			c[i] |= card.c >> use & 1 << (bit & 63)
		}
		tickets = tickets[n:]
	}
	return b, c
}

// belowStocked is below for the keys x and y of two lists of rows. From the lowest
// bit up, the answer z becomes y's bit where the bits differ: z ^= y ^ x&(y^z) ^ y&z.
func (s *Session) belowStocked(stock *keyStock, x, y number, xRows, yRows []uint32) bits {
	xTickets, yTickets := s.issue(stock, xRows), s.issue(stock, yRows)
	w := len(x[0])
	masks, products := make([]bits, len(x)), make([]bits, len(x))
	s.compute(len(x), 4, func(from, to int) {
		for k := from; k < to; k++ {
			xb, xc := redeem(stock.triples[k], xTickets)
			yb, yc := redeem(stock.triples[k], yTickets)
			masks[k], products[k] = slices.Concat(xb, yb), xor(xc, yc)
		}
	})
	z := make(bits, w)
	for k := 0; k < len(x) && s.err == nil; k++ {
		opened := masks[k]
		for i := range z {
			opened[i] ^= y[k][i] ^ z[i]
			opened[w+i] ^= z[i]
		}
		s.open(opened)
		for i := range z {
			z[i] ^= y[k][i] ^ x[k][i]&opened[i] ^ y[k][i]&opened[w+i] ^ products[k][i]
		}
	}
	return z
}
