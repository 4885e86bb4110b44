package ot

import (
	"crypto/cipher"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

// This file is the batched oblivious function of Kolesnikov, Kumaresan, Rosulek
// and Trieu. Each instance is a different random function: the Learner gets its
// value at one input, and the Evaluator can compute it anywhere.

const (
	// CodeWords is the length of a codeword, and the traffic for an instance.
	CodeWords = 8

	codeBits = 64 * CodeWords
)

// A code maps inputs to pseudorandom codewords, which are far apart.
type code [CodeWords / 2]cipher.Block

func newCode(seed mpc.Block) (c code) {
	for i := range c {
		c[i] = mpc.NewCipher(leaf(seed, i))
	}
	return c
}

// words calls use with each word of the inputs' codewords: a block for each input,
// of which half is the word.
func (c code) words(inputs []mpc.Block, use func(word int, blocks []mpc.Block, half int)) {
	blocks := memory.Alloc[mpc.Block](len(inputs))
	defer memory.Free(blocks)
	for i, key := range c {
		copy(blocks, inputs)
		encrypt(key, blocks)
		use(2*i, blocks, 0)
		use(2*i+1, blocks, 1)
	}
}

// A Learner is the end with one input for each instance.
type Learner struct {
	code    code
	streams [2][codeBits]mpc.Stream
}

// An Evaluator is the end with the keys.
type Evaluator struct {
	code    code
	delta   [CodeWords]uint64
	streams [codeBits]mpc.Stream
}

// An evaluatorAnswer ends the set-up, with a transfer for each bit of a codeword.
type evaluatorAnswer struct {
	closing   Closing
	extension [MessageWidth * CodeWords]uint64
}

// NewLearner sets up with the peer's NewEvaluator. Both pass the same fresh seed.
func NewLearner(link mpc.Link, host mpc.Host, seed mpc.Block) (*Learner, error) {
	greeting, reply := make([]Greeting, 1), make([]Reply, 1)
	if err := mpc.Recv(link, greeting); err != nil {
		return nil, err
	}
	var sender *Sender
	if err := mpc.Attempt(host, func() (err error) { sender, err = NewSender(greeting[0], &reply[0]); return err }); err != nil {
		return nil, err
	}
	if err := mpc.Send(link, reply); err != nil {
		return nil, err
	}
	answer := make([]evaluatorAnswer, 1)
	if err := mpc.Recv(link, answer); err != nil {
		return nil, err
	}
	batch := make(Batch, Width*CodeWords)
	sender.Accept(&answer[0].closing)
	sender.Extend(batch, answer[0].extension[:])
	var seeds [2][codeBits]mpc.Block
	sender.Pads(seeds[0][:], seeds[1][:], batch, 0, 0)
	l := &Learner{code: newCode(seed)}
	for bit := range codeBits {
		l.streams[0][bit] = mpc.NewStream(seeds[0][transferOf(bit)])
		l.streams[1][bit] = mpc.NewStream(seeds[1][transferOf(bit)])
	}
	return l, nil
}

// NewEvaluator sets up with the peer's NewLearner.
func NewEvaluator(link mpc.Link, host mpc.Host, seed mpc.Block) (*Evaluator, error) {
	receiver, greeting := NewReceiver()
	if err := mpc.Send(link, []Greeting{greeting}); err != nil {
		return nil, err
	}
	reply, answer := make([]Reply, 1), make([]evaluatorAnswer, 1)
	if err := mpc.Recv(link, reply); err != nil {
		return nil, err
	}
	if err := mpc.Attempt(host, func() error { return receiver.Accept(&reply[0], &answer[0].closing) }); err != nil {
		return nil, err
	}
	e := &Evaluator{code: newCode(seed)}
	mpc.NewStream(mpc.RandomBlock()).Fill(e.delta[:])
	batch := make(Batch, Width*CodeWords)
	receiver.Extend(e.delta[:], batch, answer[0].extension[:])
	var seeds [codeBits]mpc.Block
	receiver.Pads(seeds[:], batch, 0, 0)
	for bit := range codeBits {
		e.streams[bit] = mpc.NewStream(seeds[transferOf(bit)])
	}
	return e, mpc.Send(link, answer)
}

// transferOf returns the transfer that is chosen by a bit of a codeword.
func transferOf(bit int) int { return bit%64*CodeWords + bit/64 }

// expand sets m to the next bits of the streams. With n instances, m[k·n+i] is
// then word k of the row of instance i.
func expand(m []uint64, streams *[codeBits]mpc.Stream) {
	w := len(m) / codeBits
	for bit, stream := range streams {
		stream.Fill(m[bit*w:][:w])
		if bit%64 == 63 {
			Transpose(m[(bit-63)*w:][:64*w])
		}
	}
}

// Extend makes an instance for each input; their number is a multiple of 64. It
// fills keys, and msg for the Evaluator; each has CodeWords words an instance.
func (l *Learner) Extend(inputs []mpc.Block, keys, msg []uint64) {
	expand(keys, &l.streams[0])
	expand(msg, &l.streams[1])
	l.code.words(inputs, func(word int, blocks []mpc.Block, half int) {
		masked, key := msg[word*len(blocks):], keys[word*len(blocks):]
		for i := range blocks {
			masked[i] ^= key[i] ^ blocks[i][half]
		}
	})
}

// Value returns the value of an instance at the Learner's input. The keys start
// at the instance numbered first.
func (*Learner) Value(keys []uint64, first, instance int) mpc.Block {
	var r row
	r.load(keys, first, instance)
	return r.digest()
}

// Extend fills keys from the Learner's message, which is as long.
func (e *Evaluator) Extend(keys, msg []uint64) {
	expand(keys, &e.streams)
	n := len(keys) / CodeWords
	for word, delta := range e.delta {
		for i := word * n; i < (word+1)*n; i++ {
			keys[i] ^= msg[i] & delta
		}
	}
}

// Evaluate replaces each input with the value there of the matching instance.
// The keys start at the instance numbered first.
func (e *Evaluator) Evaluate(inputs []mpc.Block, instances []int, keys []uint64, first int) {
	rows := make([]row, len(inputs))
	for i := range rows {
		rows[i].load(keys, first, instances[i])
	}
	e.code.words(inputs, func(word int, blocks []mpc.Block, half int) {
		for i := range rows {
			rows[i][word] ^= blocks[i][half] & e.delta[word]
		}
	})
	for i := range rows {
		inputs[i] = rows[i].digest()
	}
}

// A row is an instance's key, followed by its number.
type row [CodeWords + 1]uint64

func (r *row) load(keys []uint64, first, instance int) {
	n := len(keys) / CodeWords
	for word := range CodeWords {
		r[word] = keys[word*n+instance-first]
	}
	r[CodeWords] = uint64(instance)
}

func (r *row) digest() mpc.Block { return mpc.Digest(memory.Cast[byte](r[:])) }
