package psi

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/mpc"
)

const (
	// lightStep is the size of a task that costs a hash or a cache miss an item.
	lightStep = 1 << 14

	// bytesPerRow bounds the working memory for a row, in either role.
	bytesPerRow = 112

	// bufferBytes bounds the rest.
	bufferBytes = 4 * mpc.MaxMessage
)

// A function is an oblivious pseudorandom function.
type function interface {
	// learn returns the values at the learner's keys.
	learn(r *run) ([]mpc.Block, error)

	// serve is the other end of learn.
	serve(r *run) (evaluator, error)

	// variants is how many values the function has at a key. The learner gets one.
	variants() int

	// step is how many values travel in a message.
	step() int
}

// An evaluator returns a variant of the values at a range of its party's keys,
// for the caller to overwrite. Ranges are asked for in order.
type evaluator func(variant, from, to int) ([]mpc.Block, error)

// A run is the state of one party in one protocol.
type run struct {
	Party
	function function
	salt     mpc.Block // fresh, and known to both
	peerRows int
	set      keySet
	reserved int64
}

// A match is a key that both parties have.
type match struct {
	slot      uint32 // in this party's set
	order     uint32 // the slot in the set of the party that served
	peerCount uint32
}

type hello struct {
	salt  mpc.Block
	terms mpc.Block // a digest, under salt, of what the party means to run
	rows  uint64
}

// start agrees on the terms with the peer, and prepares the keys.
func (r *run) start(keys Keys, operation string) error {
	if keys.Rows > mpc.MaxRows {
		return fmt.Errorf("%d keys are more than the limit of %d", keys.Rows, mpc.MaxRows)
	}
	terms := func(salt mpc.Block, left bool) mpc.Block {
		return mpc.Digest(fmt.Append(nil, salt, operation, r.Algorithm, left))
	}
	salt, theirs := mpc.RandomBlock(), make([]hello, 1)
	if err := mpc.Send(r.Link, []hello{{salt, terms(salt, r.Left), uint64(keys.Rows)}}); err != nil {
		return err
	}
	if err := mpc.Recv(r.Link, theirs); err != nil {
		return err
	}
	peer := theirs[0]
	if peer.terms != terms(peer.salt, !r.Left) {
		return fmt.Errorf("%w: the parties disagree on the kind of intersection", mpc.ErrProtocol)
	}
	if peer.rows > mpc.MaxRows {
		return fmt.Errorf("%w: %d keys are more than the limit of %d", mpc.ErrProtocol, peer.rows, mpc.MaxRows)
	}
	r.salt, r.peerRows = salt.Xor(peer.salt), int(peer.rows)
	r.function = transferFunction{}
	if r.Algorithm == ECDH {
		r.function = curveFunction{}
	}
	if err := r.reserve(bufferBytes + bytesPerRow*int64(keys.Rows)); err != nil {
		return err
	}
	return r.set.build(r.Host, keys, r.salt)
}

func (r *run) reserve(bytes int64) error {
	if err := r.Host.Reserve(bytes); err != nil {
		return err
	}
	r.reserved += bytes
	return nil
}

func (r *run) release() { r.Host.Release(r.reserved) }

// A value of the function is a tag of 96 bits, then a pad for the key's count.
const countShift = 32

func tagOf(value mpc.Block) mpc.Block { return mpc.Block{value[0], value[1] & (1<<countShift - 1)} }

// serve sends the tag of each key, with a count that only a holder of the key can read.
func (r *run) serve(counts []uint32) error {
	if len(counts) == 0 || r.peerRows == 0 {
		return nil
	}
	evaluate, err := r.function.serve(r)
	if err != nil {
		return err
	}
	for variant := range r.function.variants() {
		for from, step := 0, r.function.step(); from < len(counts); from += step {
			values, err := evaluate(variant, from, min(from+step, len(counts)))
			if err != nil {
				return err
			}
			for i := range values {
				values[i][1] ^= uint64(counts[from+i]) << countShift
			}
			if err := mpc.Send(r.Link, values); err != nil {
				return err
			}
		}
	}
	return nil
}

// learn is the other end of serve. It returns the matches in the peer's order.
func (r *run) learn() ([]match, error) {
	if len(r.set.keys) == 0 || r.peerRows == 0 {
		return nil, nil
	}
	values, err := r.function.learn(r)
	if err != nil {
		return nil, err
	}
	tags := newIndex(len(values))
	if err := mpc.InOrder(r.Host, len(values), lightStep, func(from, to int) {
		for slot := from; slot < to; slot++ {
			if r.set.counts[slot] > 0 {
				tags.add(tagOf(values[slot]), uint32(slot))
			}
		}
	}); err != nil {
		return nil, err
	}
	var matches []match
	buffer := make([]mpc.Block, min(r.function.step(), r.peerRows))
	for range r.function.variants() {
		for from := 0; from < r.peerRows; from += len(buffer) {
			theirs := buffer[:min(len(buffer), r.peerRows-from)]
			if err := mpc.Recv(r.Link, theirs); err != nil {
				return nil, err
			}
			if err := r.Host.Compute(1, func(int) {
				for i, value := range theirs {
					if slot, ok := tags.find(tagOf(value)); ok {
						matches = append(matches, match{slot, uint32(from + i), uint32((value[1] ^ values[slot][1]) >> countShift)})
					}
				}
			}); err != nil {
				return nil, err
			}
			if len(matches) > len(values) {
				return nil, fmt.Errorf("%w: it repeats a key", mpc.ErrProtocol)
			}
		}
	}
	// The order must not show which variant matched: that depends on the learner's other keys.
	return matches, r.Host.Compute(1, func(int) {
		slices.SortFunc(matches, func(a, b match) int { return cmp.Compare(a.order, b.order) })
	})
}

// tell sends the learner's matches to the party that served. They are masked, so
// that what travels is never the same twice.
func (r *run) tell(matches []match) error {
	mask := mpc.NewStream(r.salt)
	words := make([]uint64, 1+len(matches))
	words[0] = uint64(len(matches))
	for i, m := range matches {
		words[1+i] = uint64(m.order)<<32 | uint64(r.set.counts[m.slot])
	}
	mask.Xor(words, words)
	if err := mpc.Send(r.Link, words[:1]); err != nil {
		return err
	}
	return mpc.Send(r.Link, words[1:])
}

// hear is the other end of tell.
func (r *run) hear() ([]match, error) {
	mask := mpc.NewStream(r.salt)
	words := make([]uint64, 1)
	if err := mpc.Recv(r.Link, words); err != nil {
		return nil, err
	}
	if mask.Xor(words, words); words[0] > uint64(len(r.set.keys)) {
		return nil, fmt.Errorf("%w: more matches than keys", mpc.ErrProtocol)
	}
	words = make([]uint64, words[0])
	if err := mpc.Recv(r.Link, words); err != nil {
		return nil, err
	}
	mask.Xor(words, words)
	matches := make([]match, len(words))
	for i, word := range words {
		slot := uint32(word >> 32)
		if int(slot) >= len(r.set.keys) || r.set.counts[slot] == 0 || i > 0 && slot <= matches[i-1].slot {
			return nil, fmt.Errorf("%w: a match names no key", mpc.ErrProtocol)
		}
		matches[i] = match{slot, slot, uint32(word)}
	}
	return matches, nil
}
