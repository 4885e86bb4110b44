// Package ot makes oblivious transfers in bulk. In each, a Sender gets two random
// pads, and a Receiver gets the one that it chose; neither learns more.
//
// It computes messages and leaves their delivery to the caller.
package ot

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"

	"github.com/cloudflare/circl/group"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

// Width is the number of base transfers, and the bits of traffic for each further one.
const Width = 128

// A Batch holds one party's state for 64·w transfers, in Width·w words. Transfer
// r·w+i is the one whose choice is bit r of word i: the order in which Transpose
// leaves them.
type Batch []uint64

// A Receiver is the choosing end of the extension of Ishai, Kilian, Nissim and Petrank.
type Receiver struct {
	hasher
	secret  group.Scalar
	streams [Width][2]mpc.Stream
}

// A Sender is the other end.
type Sender struct {
	hasher
	delta   mpc.Block // the choices of the base transfers
	streams [Width]mpc.Stream
}

// Extend makes a transfer for each bit of choices. It fills batch, and msg for
// the Sender; each has Width words for a word of choices.
func (r *Receiver) Extend(choices []uint64, batch Batch, msg []uint64) {
	w := len(choices)
	for i, pair := range &r.streams {
		row, masked := batch[i*w:][:w], msg[i*w:][:w]
		pair[0].Fill(row)
		subtle.XORBytes(memory.Cast[byte](masked), memory.Cast[byte](row), memory.Cast[byte](choices))
		pair[1].Xor(masked, masked)
	}
	batch.transpose()
}

// Extend turns the Receiver's message into the Sender's batch, in place.
func (s *Sender) Extend(batch Batch) {
	w := len(batch) / Width
	for i, stream := range &s.streams {
		row := batch[i*w:][:w]
		if s.delta[i/64]>>(i%64)&1 == 0 {
			clear(row)
		}
		stream.Xor(row, row)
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
