package psi

import (
	"errors"
	"math/bits"
	"math/rand/v2"

	"github.com/querndb/quern/internal/mpc"
	"github.com/querndb/quern/internal/mpc/ot"
)

// transferFunction is the intersection of Kolesnikov, Kumaresan, Rosulek and
// Trieu, with no stash. The learner spreads its keys over bins by cuckoo hashing,
// and each bin is an instance of ot's function. A key has a bin in each of three
// tables, so the other party evaluates it three times.
type transferFunction struct{}

const (
	tables = 3

	// binsPerBatch is how many instances a message makes.
	binsPerBatch = mpc.MaxMessage / (8 * ot.CodeWords)

	// maxEvictions is far more than any insertion needs that can succeed.
	maxEvictions = 1 << 16

	evaluateStep = 1 << 10
)

func (transferFunction) variants() int { return tables }
func (transferFunction) step() int     { return mpc.MaxMessage / 16 }

// tableSize gives 1.3 bins a key, as Pinkas, Schneider and Zohner find enough for
// a failure in 2^40 runs, and slack for small sets. It is a multiple of 64.
func tableSize(keys int) int { return (keys*13/(10*tables) + 320) &^ 63 }

// binOf returns the place of a key in one table, from a third of the key's bits.
func binOf(key mpc.Block, table, size int) int {
	thirds := [tables]uint64{key[0], key[1], key[0]<<43 | key[1]<<43>>21}
	bin, _ := bits.Mul64(thirds[table], uint64(size))
	return int(bin)
}

// place returns, for each bin of all the tables, one more than the slot of its key, or 0.
func place(host mpc.Host, set *keySet, size int) ([]uint32, error) {
	bins := make([]uint32, tables*size)
	full := false
	err := mpc.InOrder(host, len(set.keys), lightStep, func(from, to int) {
		for slot := from; slot < to && !full; slot++ {
			full = !insert(bins, set.keys, uint32(slot)+1)
		}
	})
	if full {
		return nil, errors.New("the keys do not fit their hash table, by rare chance: run the job again")
	}
	return bins, err
}

func insert(bins []uint32, keys []mpc.Block, homeless uint32) bool {
	size := len(bins) / tables
	for range maxEvictions {
		var homes [tables]*uint32
		for table := range homes {
			homes[table] = &bins[table*size+binOf(keys[homeless-1], table, size)]
			if *homes[table] == 0 {
				*homes[table] = homeless
				return true
			}
		}
		victim := homes[rand.IntN(tables)] // the placement is hidden, so this need not be
		*victim, homeless = homeless, *victim
	}
	return false
}

func (transferFunction) learn(r *run) ([]mpc.Block, error) {
	learner, err := ot.NewLearner(r.Link, r.Host, r.salt)
	if err != nil {
		return nil, err
	}
	size := tableSize(len(r.set.keys))
	bins, err := place(r.Host, &r.set, size)
	if err != nil {
		return nil, err
	}
	values := make([]mpc.Block, len(r.set.keys))
	most := min(size, binsPerBatch)
	inputs, keyBuffer, msgBuffer := make([]mpc.Block, most), make([]uint64, most*ot.CodeWords), make([]uint64, most*ot.CodeWords)
	for first := 0; first < len(bins); {
		batch := bins[first:][:min(most, size-first%size)]
		keys, msg := keyBuffer[:len(batch)*ot.CodeWords], msgBuffer[:len(batch)*ot.CodeWords]
		if err := r.Host.Compute(1, func(int) {
			for i, held := range batch {
				inputs[i] = r.set.keys[max(held, 1)-1] // any input serves for an empty bin
			}
			learner.Extend(inputs[:len(batch)], keys, msg)
			for i, held := range batch {
				if held != 0 {
					values[held-1] = learner.Value(keys, first, first+i)
				}
			}
		}); err != nil {
			return nil, err
		}
		if err := mpc.Send(r.Link, msg); err != nil {
			return nil, err
		}
		first += len(batch)
	}
	return values, nil
}

func (transferFunction) serve(r *run) (evaluator, error) {
	function, err := ot.NewEvaluator(r.Link, r.Host, r.salt)
	if err != nil {
		return nil, err
	}
	var values [tables][]mpc.Block
	for table := range values {
		if values[table], err = serveTable(r, function, table); err != nil {
			return nil, err
		}
	}
	return func(variant, from, to int) ([]mpc.Block, error) { return values[variant][from:to], nil }, nil
}

// serveTable evaluates each key in its bin of one table, a batch of bins at a time.
func serveTable(r *run, function *ot.Evaluator, table int) ([]mpc.Block, error) {
	size := tableSize(r.peerRows)
	batches := make([][]uint32, (size+binsPerBatch-1)/binsPerBatch)
	if err := mpc.InOrder(r.Host, len(r.set.keys), 16*lightStep, func(from, to int) {
		for slot := from; slot < to; slot++ {
			batch := binOf(r.set.keys[slot], table, size) / binsPerBatch
			batches[batch] = append(batches[batch], uint32(slot))
		}
	}); err != nil {
		return nil, err
	}
	values := make([]mpc.Block, len(r.set.keys))
	most := min(size, binsPerBatch) * ot.CodeWords
	keyBuffer, msgBuffer := make([]uint64, most), make([]uint64, most)
	for batch, slots := range batches {
		words := min(binsPerBatch, size-batch*binsPerBatch) * ot.CodeWords
		keys, msg := keyBuffer[:words], msgBuffer[:words]
		if err := mpc.Recv(r.Link, msg); err != nil {
			return nil, err
		}
		if err := r.Host.Compute(1, func(int) { function.Extend(keys, msg) }); err != nil {
			return nil, err
		}
		if err := mpc.InParallel(r.Host, len(slots), evaluateStep, func(from, to int) {
			inputs, instances := make([]mpc.Block, to-from), make([]int, to-from)
			for i, slot := range slots[from:to] {
				inputs[i] = r.set.keys[slot]
			}
			for i, key := range inputs {
				instances[i] = table*size + binOf(key, table, size)
			}
			function.Evaluate(inputs, instances, keys, table*size+batch*binsPerBatch)
			for i, slot := range slots[from:to] {
				values[slot] = inputs[i]
			}
		}); err != nil {
			return nil, err
		}
	}
	return values, nil
}
