package ot

import (
	"crypto/rand"
	"fmt"

	"github.com/cloudflare/circl/group"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

// The base transfers are Chou and Orlandi's, in ristretto255. Their roles are the
// reverse of the extension's: the Receiver offers two seeds, and the Sender picks.

// A point is an encoded element of the group.
type point [32]byte

// A Greeting is the first message of the set-up, from the Receiver.
type Greeting struct {
	point   point
	hashKey mpc.Block
}

// A Reply is the second and last message of the set-up, from the Sender.
type Reply [Width]point

// NewReceiver starts a set-up, which Accept completes.
func NewReceiver() (*Receiver, Greeting) {
	secret := group.Ristretto255.RandomNonZeroScalar(rand.Reader)
	greeting := Greeting{encode(group.Ristretto255.NewElement().MulGen(secret)), mpc.RandomBlock()}
	return &Receiver{secret: secret, hasher: hasher{mpc.NewCipher(greeting.hashKey)}}, greeting
}

// NewSender answers a Receiver's greeting, and is then ready.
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
		ours.CMov(int(s.delta[i/64]>>(i%64)&1), g.NewElement().Add(ours, theirs))
		reply[i] = encode(ours)
		s.streams[i] = seedStream(i, greeting.point, reply[i], g.NewElement().Mul(theirs, secret))
	}
	return s, nil
}

// Accept takes the Sender's reply, and makes the Receiver ready.
func (r *Receiver) Accept(reply *Reply) error {
	g := group.Ristretto255
	ours := g.NewElement().MulGen(r.secret)
	greeting := encode(ours)
	offset := g.NewElement().Mul(ours, r.secret)
	offset.Neg(offset)
	for i := range reply {
		shared, err := decode(reply[i])
		if err != nil {
			return err
		}
		shared.Mul(shared, r.secret)
		r.streams[i][0] = seedStream(i, greeting, reply[i], shared)
		r.streams[i][1] = seedStream(i, greeting, reply[i], shared.Add(shared, offset))
	}
	return nil
}

// seedStream derives a seed from a shared point and the transfer's transcript.
func seedStream(index int, greeting, reply point, shared group.Element) mpc.Stream {
	return mpc.NewStream(mpc.Digest(memory.Cast[byte]([]point{{byte(index)}, greeting, reply, encode(shared)})))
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
