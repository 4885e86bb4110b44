package psi

import (
	"math/bits"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/mpc"
)

// A keySet has a slot for each row. The distinct keys lie in random slots, and
// the other slots hold random keys, which match nothing.
type keySet struct {
	keys   []mpc.Block // salted digests, which never leave the party
	counts []uint32    // how many rows have each key
	starts []uint32    // where in rows they are
	rows   []uint32
}

func (s *keySet) rowsOf(slot uint32) []uint32 { return s.rows[s.starts[slot]:][:s.counts[slot]] }

func (s *keySet) build(host mpc.Host, keys Keys, salt mpc.Block) error {
	n := keys.Rows
	digests := make([]mpc.Block, n)
	s.keys, s.counts = make([]mpc.Block, n), make([]uint32, n)
	if err := mpc.InParallel(host, n, lightStep, func(from, to int) {
		prefix := memory.Cast[byte](salt[:])
		text := append([]byte(nil), prefix...)
		for row := from; row < to; row++ {
			text = keys.Append(text[:len(prefix)], row)
			digests[row] = mpc.Digest(text)
		}
		mpc.NewStream(mpc.RandomBlock()).Fill(memory.Cast[uint64](s.keys[from:to]))
	}); err != nil {
		return err
	}
	// Each row has a random slot, and a key stays in that of its first row.
	slots, err := mpc.RandomPermutation(host, n)
	if err != nil {
		return err
	}
	seen := newIndex(n)
	if err := mpc.InOrder(host, n, lightStep, func(from, to int) {
		for row := from; row < to; row++ {
			slots[row] = seen.add(digests[row], slots[row])
		}
		for row := from; row < to; row++ {
			s.keys[slots[row]] = digests[row]
			s.counts[slots[row]]++
		}
	}); err != nil {
		return err
	}
	return s.gatherRows(host, slots)
}

// gatherRows lists the rows of each slot, in ascending order.
func (s *keySet) gatherRows(host mpc.Host, slots []uint32) error {
	n := len(slots)
	s.starts, s.rows = make([]uint32, n), make([]uint32, n)
	end := uint32(0)
	for slot, count := range s.counts {
		end += count
		s.starts[slot] = end
	}
	return mpc.InOrder(host, n, lightStep, func(from, to int) {
		for row := n - 1 - from; row > n-1-to; row-- {
			s.starts[slots[row]]--
			s.rows[s.starts[slots[row]]] = uint32(row)
		}
	})
}

// An index maps uniformly random blocks to slots, by linear probing.
type index []indexEntry

type indexEntry struct {
	key  mpc.Block
	slot uint32
	used bool
}

func newIndex(capacity int) index { return make(index, capacity+capacity/2+1) }

// entry returns the entry that has key, or else the free one that would.
func (x index) entry(key mpc.Block) *indexEntry {
	i, _ := bits.Mul64(key[0], uint64(len(x)))
	for x[i].used && x[i].key != key {
		if i++; i == uint64(len(x)) {
			i = 0
		}
	}
	return &x[i]
}

// add maps key to slot unless it has one already, and returns the one it has.
func (x index) add(key mpc.Block, slot uint32) uint32 {
	e := x.entry(key)
	if !e.used {
		*e = indexEntry{key, slot, true}
	}
	return e.slot
}

func (x index) find(key mpc.Block) (slot uint32, ok bool) {
	e := x.entry(key)
	return e.slot, e.used
}
