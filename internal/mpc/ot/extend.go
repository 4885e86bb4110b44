// Package ot makes oblivious transfers in bulk. In each, a Sender gets two random
// pads, and a Receiver gets the one that it chose; neither learns more.
//
// Apart from the set-up of the oblivious function, it computes messages and leaves
// their delivery to the caller.
package ot

import (
	"crypto/aes"
	"crypto/cipher"

	"github.com/cloudflare/circl/group"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

const (
	// Width is the number of base transfers, and the bits of state for each further one.
	Width = 128

	// MessageWidth is the bits of traffic for a transfer.
	MessageWidth = Width / 2
)

// A Batch holds one party's state for 64·w transfers, in Width·w words. Transfer
// r·w+i is the one whose choice is bit r of word i: the order in which Transpose
// leaves them. The two parties' states for a transfer differ by the Sender's delta
// if the choice is 1, and are equal otherwise.
type Batch []uint64

// A Receiver is the choosing end of Roy's SoftSpokenOT over the field of four
// elements, which halves the traffic of Ishai, Kilian, Nissim and Petrank's extension.
type Receiver struct {
	hasher
	secret  group.Scalar
	streams [MessageWidth][4]mpc.Stream
}

// A Sender is the other end.
type Sender struct {
	hasher
	delta  mpc.Block
	picked [Width]mpc.Block // from the base transfers

	// Two bits of delta number the one of four streams that the Sender lacks. The
	// others are named for the bits in which their numbers differ from it.
	streams [MessageWidth]struct{ low, high, both mpc.Stream }
}

func (s *Sender) deltaBit(i int) int { return int(s.delta[i/64] >> (i % 64) & 1) }

// Extend makes a transfer for each bit of choices. It fills batch, and msg for the
// Sender, which has MessageWidth words for a word of choices.
func (r *Receiver) Extend(choices []uint64, batch Batch, msg []uint64) {
	w := len(choices)
	for i, streams := range &r.streams {
		// Each row sums the streams with one bit set; all four mask the choices.
		low, high, masked := batch[2*i*w:][:w], batch[(2*i+1)*w:][:w], msg[i*w:][:w]
		streams[3].Fill(high)
		streams[1].Xor(low, high)
		streams[2].Fill(masked)
		mpc.Xor(high, high, masked)
		mpc.Xor(masked, masked, low)
		mpc.Xor(masked, masked, choices)
		streams[0].Xor(masked, masked)
	}
	batch.transpose()
}

// Extend fills batch from the Receiver's message.
func (s *Sender) Extend(batch Batch, msg []uint64) {
	w := len(batch) / Width
	for i, streams := range &s.streams {
		low, high := batch[2*i*w:][:w], batch[(2*i+1)*w:][:w]
		streams.both.Fill(high)
		streams.low.Xor(low, high)
		streams.high.Xor(high, high)
		for bit, row := range [2][]uint64{low, high} {
			if s.deltaBit(2*i+bit) == 1 {
				mpc.Xor(row, row, msg[i*w:][:w])
			}
		}
	}
	batch.transpose()
}

func (b Batch) transpose() {
	Transpose(b[:len(b)/2])
	Transpose(b[len(b)/2:])
}

// Pads sets dst to the chosen pads of the transfers that start at from. A pad is
// as long as is needed: part says which of its blocks to return.
func (r *Receiver) Pads(dst []mpc.Block, batch Batch, from, part int) {
	r.hash(dst, batch, from, mpc.Block{uint64(part)})
}

// Pads is Receiver.Pads for both choices.
func (s *Sender) Pads(ifZero, ifOne []mpc.Block, batch Batch, from, part int) {
	s.hash(ifZero, batch, from, mpc.Block{uint64(part)})
	s.hash(ifOne, batch, from, s.delta.Xor(mpc.Block{uint64(part)}))
}

// A hasher is the correlation-robust hash π(x)⊕x of Guo, Katz, Wang and Yu, where
// π is AES under a public key that is fresh for each set-up.
type hasher struct{ permutation cipher.Block }

func (h hasher) hash(dst []mpc.Block, batch Batch, from int, offset mpc.Block) {
	low, high := batch[from:][:len(dst)], batch[len(batch)/2+from:][:len(dst)]
	for i := range dst {
		dst[i][0], dst[i][1] = low[i]^offset[0], high[i]^offset[1]
	}
	encrypt(h.permutation, dst)
	for i := range dst {
		dst[i][0] ^= low[i] ^ offset[0]
		dst[i][1] ^= high[i] ^ offset[1]
	}
}

// encrypt enciphers each block in place.
func encrypt(c cipher.Block, blocks []mpc.Block) {
	for rest := memory.Cast[byte](blocks); len(rest) >= aes.BlockSize; rest = rest[aes.BlockSize:] {
		c.Encrypt(rest[:aes.BlockSize], rest[:aes.BlockSize])
	}
}
