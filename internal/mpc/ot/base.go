package ot

import (
	"crypto/rand"
	"fmt"

	"github.com/cloudflare/circl/group"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

// The set-up is three messages. The first two make Chou and Orlandi's base transfers
// in ristretto255, with the roles reversed: the Receiver offers, and the Sender picks.
// The third turns each two of those into four seeds, of which the Sender lacks one.

// A point is an encoded element of the group.
type point [32]byte

// A Greeting is the first message of the set-up, from the Receiver.
type Greeting struct {
	point   point
	hashKey mpc.Block
}

// A Reply is the second message, from the Sender.
type Reply [Width]point

// A Closing is the last message, from the Receiver.
type Closing [MessageWidth][2]mpc.Block

// NewReceiver starts a set-up, which Accept completes.
func NewReceiver() (*Receiver, Greeting) {
	secret := group.Ristretto255.RandomNonZeroScalar(rand.Reader)
	greeting := Greeting{encode(group.Ristretto255.NewElement().MulGen(secret)), mpc.RandomBlock()}
	return &Receiver{secret: secret, hasher: hasher{mpc.NewCipher(greeting.hashKey)}}, greeting
}

// NewSender answers a Receiver's greeting. Accept completes its set-up.
func NewSender(greeting Greeting, reply *Reply) (*Sender, error) {
	theirs, err := decode(greeting.point)
	if err != nil {
		return nil, err
	}
	s := &Sender{delta: mpc.RandomBlock(), hasher: hasher{mpc.NewCipher(greeting.hashKey)}}
	g := group.Ristretto255
	for i := range reply {
		secret := g.RandomNonZeroScalar(rand.Reader)
		ours := g.NewElement().MulGen(secret)
		ours.CMov(1-s.deltaBit(i), g.NewElement().Add(ours, theirs))
		reply[i] = encode(ours)
		s.picked[i] = baseKey(i, greeting.point, reply[i], g.NewElement().Mul(theirs, secret))
	}
	return s, nil
}

// Accept takes the Sender's reply and answers it. The Receiver is then ready.
func (r *Receiver) Accept(reply *Reply, closing *Closing) error {
	g := group.Ristretto255
	ours := g.NewElement().MulGen(r.secret)
	greeting := encode(ours)
	offset := g.NewElement().Mul(ours, r.secret)
	offset.Neg(offset)
	var keys [Width][2]mpc.Block
	for i := range reply {
		shared, err := decode(reply[i])
		if err != nil {
			return err
		}
		keys[i][0] = baseKey(i, greeting, reply[i], shared.Mul(shared, r.secret))
		keys[i][1] = baseKey(i, greeting, reply[i], shared.Add(shared, offset))
	}
	// A key of the first transfer yields two seeds, and one of the second unlocks a third.
	for i := range closing {
		for high := range 2 {
			even, odd := leaf(keys[2*i][0], high), leaf(keys[2*i][1], high)
			r.streams[i][2*high], r.streams[i][2*high+1] = mpc.NewStream(even), mpc.NewStream(odd)
			closing[i][high] = even.Xor(odd).Xor(keys[2*i+1][high])
		}
	}
	return nil
}

// Accept takes the Receiver's closing. The Sender is then ready.
func (s *Sender) Accept(closing *Closing) {
	for i := range closing {
		parent, high := s.picked[2*i], s.deltaBit(2*i+1)
		opposite := leaf(parent, 1-high)
		s.streams[i].low = mpc.NewStream(leaf(parent, high))
		s.streams[i].high = mpc.NewStream(closing[i][1-high].Xor(s.picked[2*i+1]).Xor(opposite))
		s.streams[i].both = mpc.NewStream(opposite)
	}
}

// baseKey derives a key from a shared point and the transfer's transcript.
func baseKey(index int, greeting, reply point, shared group.Element) mpc.Block {
	return mpc.Digest(memory.Cast[byte]([]point{{byte(index)}, greeting, reply, encode(shared)}))
}

// leaf derives one of many independent keys from a parent.
func leaf(parent mpc.Block, index int) mpc.Block {
	return mpc.Digest(memory.Cast[byte]([]mpc.Block{parent, {uint64(index)}}))
}

func encode(e group.Element) point {
	encoded, _ := e.MarshalBinaryCompress() // never fails in this group
	return point(encoded)
}

func decode(p point) (group.Element, error) {
	e := group.Ristretto255.NewElement()
	if err := e.UnmarshalBinary(p[:]); err != nil || e.IsIdentity() {
		return nil, fmt.Errorf("%w: not a usable point of ristretto255", mpc.ErrProtocol)
	}
	return e, nil
}
