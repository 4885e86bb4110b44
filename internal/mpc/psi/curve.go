package psi

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"math/big"
	"slices"
	"sync/atomic"

	"github.com/cloudflare/circl/dh/x25519"
	"github.com/cloudflare/circl/math/fp25519"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

// curveFunction is Diffie-Hellman intersection in the form of Jarecki and Liu: a
// key's value is the hash of k·H(key) on Curve25519. The learner blinds its points,
// has the peer multiply them by k, and removes the blinding.
type curveFunction struct{}

const (
	pointsPerMessage = 1 << 11
	pointsPerTask    = 1 << 7
)

func (curveFunction) variants() int { return 1 }
func (curveFunction) step() int     { return pointsPerMessage }

func (curveFunction) learn(r *run) ([]mpc.Block, error) {
	blind, unblind := invertibleScalar()
	keys := r.set.keys
	values := make([]mpc.Block, len(keys))
	buffer := make([]x25519.Key, min(len(keys), pointsPerMessage))
	// One message is always ahead, so that the peer works while this party does.
	for from := -pointsPerMessage; from < len(keys); from += pointsPerMessage {
		if next := from + pointsPerMessage; next < len(keys) {
			points := buffer[:min(pointsPerMessage, len(keys)-next)]
			if err := multiply(r.Host, &blind, points, keys[next:], nil); err != nil {
				return nil, err
			}
			if err := mpc.Send(r.Link, points); err != nil {
				return nil, err
			}
		}
		if from >= 0 {
			points := buffer[:min(pointsPerMessage, len(keys)-from)]
			if err := mpc.Recv(r.Link, points); err != nil {
				return nil, err
			}
			if err := multiply(r.Host, &unblind, points, nil, values[from:]); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}

func (curveFunction) serve(r *run) (evaluator, error) {
	secret := randomScalar()
	keys := r.set.keys
	values, ready := make([]mpc.Block, len(keys)), 0
	buffer := make([]x25519.Key, min(max(len(keys), r.peerRows), pointsPerMessage))
	evaluate := func(_, from, to int) ([]mpc.Block, error) {
		if from < ready {
			return values[from:to], nil
		}
		ready = to
		return values[from:to], multiply(r.Host, &secret, buffer[:to-from], keys[from:], values[from:])
	}
	for from := 0; from < r.peerRows; from += pointsPerMessage {
		points := buffer[:min(pointsPerMessage, r.peerRows-from)]
		if err := mpc.Recv(r.Link, points); err != nil {
			return nil, err
		}
		if err := multiply(r.Host, &secret, points, nil, nil); err != nil {
			return nil, err
		}
		if err := mpc.Send(r.Link, points); err != nil {
			return nil, err
		}
		// The learner has twice the work, which leaves time for this party's own keys.
		if _, err := evaluate(0, ready, min(ready+pointsPerMessage, len(keys))); err != nil {
			return nil, err
		}
	}
	return evaluate, nil
}

// multiply multiplies points by a scalar, in place. If there are keys, the points
// start as their hashes; if there are values, they get the hashes of the products.
func multiply(host mpc.Host, scalar *x25519.Key, points []x25519.Key, keys, values []mpc.Block) error {
	var lowOrder atomic.Bool
	err := mpc.InParallel(host, len(points), pointsPerTask, func(from, to int) {
		if keys != nil {
			hashToCurve(points[from:to], keys[from:to])
		}
		for i := from; i < to; i++ {
			if !x25519.Shared(&points[i], scalar, &points[i]) {
				lowOrder.Store(true)
			}
			if values != nil {
				values[i] = mpc.Digest(points[i][:])
			}
		}
	})
	if lowOrder.Load() {
		return fmt.Errorf("%w: a point of low order", mpc.ErrProtocol)
	}
	return err
}

// hashToCurve is the Elligator 2 map (RFC 9380, section 6.7.1) of each key's
// SHA-256. A hash taken as a coordinate would lie on the twist half the time, and
// so show one bit of itself through the blinding. X25519 clears the cofactor.
func hashToCurve(points []x25519.Key, keys []mpc.Block) {
	one, a := fp25519.Elt{1}, fp25519.Elt{0x06, 0x6d, 0x07} // the curve is v² = u³ + au² + u
	divisors := make([]fp25519.Elt, len(keys))
	for i := range divisors {
		d := &divisors[i]
		*d = sha256.Sum256(memory.Cast[byte](keys[i][:]))
		d[31] &= 0x7f
		fp25519.Sqr(d, d)
		fp25519.Add(d, d, d)
		fp25519.Add(d, d, &one) // 1+2r² is never zero, as -1/2 is not a square
	}
	var minusA, u, other, square, root fp25519.Elt
	fp25519.Neg(&minusA, &a)
	for i, inverse := range invertAll(divisors) {
		fp25519.Mul(&u, &minusA, &inverse)
		fp25519.Sub(&other, &minusA, &u)
		fp25519.Add(&square, &u, &a)
		fp25519.Mul(&square, &square, &u)
		fp25519.Add(&square, &square, &one)
		fp25519.Mul(&square, &square, &u)
		var offCurve uint
		if !fp25519.InvSqrt(&root, &square, &one) {
			offCurve = 1
		}
		fp25519.Cmov(&u, &other, offCurve)
		fp25519.Modp(&u)
		points[i] = x25519.Key(u)
	}
}

// invertAll returns the inverses of nonzero elements, for the price of one inversion.
func invertAll(elements []fp25519.Elt) []fp25519.Elt {
	inverses := make([]fp25519.Elt, len(elements))
	product := fp25519.Elt{1}
	for i := range elements {
		inverses[i] = product
		fp25519.Mul(&product, &product, &elements[i])
	}
	var inverse fp25519.Elt
	fp25519.Inv(&inverse, &product)
	for i := len(elements) - 1; i >= 0; i-- {
		fp25519.Mul(&inverses[i], &inverses[i], &inverse)
		fp25519.Mul(&inverse, &inverse, &elements[i])
	}
	return inverses
}

// randomScalar returns a scalar of the form that X25519 uses: 2^254 plus a multiple of 8.
func randomScalar() (k x25519.Key) {
	_, _ = rand.Read(k[:]) // never fails
	k[0] &^= 7
	k[31] = k[31]&0x7f | 0x40
	return k
}

// invertibleScalar returns two such scalars whose product is 1 modulo the order of
// the group. Half of all scalars have a partner.
func invertibleScalar() (k, inverse x25519.Key) {
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	for {
		k = randomScalar()
		bigEndian := k
		slices.Reverse(bigEndian[:])
		// The partner is 8·(8k)⁻¹, if that has the right top bit.
		n := new(big.Int).SetBytes(bigEndian[:])
		if n.ModInverse(n.Lsh(n, 3), order) != nil && n.Lsh(n, 3).BitLen() == 255 {
			slices.Reverse(n.FillBytes(inverse[:]))
			return k, inverse
		}
	}
}
