package mpc

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	mathrand "math/rand/v2"

	"github.com/querndb/quern/internal/memory"
)

// A Block is 128 bits: a key, a digest or a pad.
type Block [2]uint64

// RandomBlock returns a block from the operating system's generator.
func RandomBlock() Block {
	var b Block
	_, _ = rand.Read(memory.Cast[byte](b[:])) // never fails
	return b
}

// Digest returns the first half of the SHA-256 of data.
func Digest(data []byte) (digest Block) {
	sum := sha256.Sum256(data)
	copy(memory.Cast[byte](digest[:]), sum[:])
	return digest
}

// Xor returns the exclusive or of two blocks.
func (b Block) Xor(other Block) Block { return Block{b[0] ^ other[0], b[1] ^ other[1]} }

// Xor sets dst to the exclusive or of x and y, either of which it may be.
func Xor(dst, x, y []uint64) {
	subtle.XORBytes(memory.Cast[byte](dst), memory.Cast[byte](x), memory.Cast[byte](y))
}

// NewCipher returns AES-128 under key.
func NewCipher(key Block) cipher.Block {
	c, _ := aes.NewCipher(memory.Cast[byte](key[:])) // fails only for a key of another size
	return c
}

// A Stream stretches a secret seed into pseudorandom words, by AES in counter mode.
type Stream struct{ counter cipher.Stream }

// NewStream returns the stream of a seed.
func NewStream(seed Block) Stream {
	return Stream{cipher.NewCTR(NewCipher(seed), make([]byte, aes.BlockSize))}
}

// Xor sets dst to src masked with the next words. They may be the same slice.
func (s Stream) Xor(dst, src []uint64) {
	s.counter.XORKeyStream(memory.Cast[byte](dst), memory.Cast[byte](src))
}

// Fill sets dst to the next words.
func (s Stream) Fill(dst []uint64) {
	clear(dst)
	s.Xor(dst, dst)
}

// RandomPermutation returns the numbers below n in a uniform, secret order.
func RandomPermutation(host Host, n int) ([]uint32, error) {
	var seed [32]byte
	_, _ = rand.Read(seed[:]) // never fails
	random := mathrand.New(mathrand.NewChaCha8(seed))
	order := make([]uint32, n)
	return order, InOrder(host, n, 1<<16, func(from, to int) {
		for i := from; i < to; i++ {
			j := random.IntN(i + 1)
			order[i], order[j] = order[j], uint32(i)
		}
	})
}
