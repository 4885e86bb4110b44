package aggregate

import (
	"encoding/binary"
	"maps"
	"math"
	"math/bits"
	"slices"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/keys"
)

// Both sketches give an answer that depends only on the values, not on their order
// or on how they were shared among workers.

var errBadState = sqlerr.New(sqlerr.DataCorrupted, "malformed partial aggregate")

// blobs is the state of a function that keeps a byte string for each group.
type blobs struct {
	groups [][]byte
	bytes  int64
}

func (b *blobs) grow(groups int) {
	b.groups = append(b.groups, make([][]byte, groups-len(b.groups))...)
}

func (b *blobs) set(group uint32, blob []byte) {
	b.bytes += int64(cap(blob) - cap(b.groups[group]))
	b.groups[group] = blob
}

func (b *blobs) state(from, n int, out []*vector.Vector) error {
	out[0].Reset(n)
	views := vector.Values[vector.String](out[0])
	for i, blob := range b.groups[from : from+n] {
		if len(blob) > maxStateBytes {
			return errTooLarge
		}
		views[i] = vector.View(blob)
	}
	return nil
}

func (b *blobs) size() int64 { return int64(24*cap(b.groups)) + b.bytes }

func (b *blobs) release() { *b = blobs{} }

const (
	registerBits = 12
	registers    = 1 << registerBits
	// maxListed is the most hashes that a group lists before it switches to registers.
	maxListed = 128
)

// A distinctSketch is HyperLogLog. A group's state is its distinct hashes, while they
// are few, and then one byte for each register.
type distinctSketch struct {
	blobs
	hasher keys.Hasher
}

func (s *distinctSketch) update(groups []uint32, args []*vector.Vector) error {
	for i, h := range s.hasher.Hash(args, len(groups)) {
		s.add(groups[i], h)
	}
	return nil
}

func (s *distinctSketch) add(group uint32, h uint64) {
	blob := s.groups[group]
	if len(blob) < registers {
		for rest := blob; len(rest) > 0; rest = rest[8:] {
			if binary.LittleEndian.Uint64(rest) == h {
				return
			}
		}
		if len(blob) < 8*maxListed {
			s.set(group, binary.LittleEndian.AppendUint64(blob, h))
			return
		}
		blob = s.densify(group)
	}
	at := h >> (64 - registerBits)
	blob[at] = max(blob[at], uint8(bits.LeadingZeros64(h<<registerBits|1<<(registerBits-1))+1))
}

func (s *distinctSketch) densify(group uint32) []byte {
	if listed := s.groups[group]; len(listed) < registers {
		s.set(group, make([]byte, registers))
		s.addListed(group, listed)
	}
	return s.groups[group]
}

func (s *distinctSketch) addListed(group uint32, listed []byte) {
	for ; len(listed) >= 8; listed = listed[8:] {
		s.add(group, binary.LittleEndian.Uint64(listed))
	}
}

func (s *distinctSketch) merge(groups []uint32, states []*vector.Vector) error {
	views := vector.Values[vector.String](states[0].Flat())
	for i, group := range groups {
		other := views[i].Bytes()
		if len(other) != registers {
			s.addListed(group, other)
			continue
		}
		for r, rank := range s.densify(group) {
			s.groups[group][r] = max(rank, other[r])
		}
	}
	return nil
}

func (s *distinctSketch) result(from, n int, out *vector.Vector) error {
	out.Reset(n)
	counts := vector.Values[int64](out)
	for i, blob := range s.groups[from : from+n] {
		if counts[i] = int64(len(blob) / 8); len(blob) == registers {
			counts[i] = estimateDistinct(blob)
		}
	}
	return nil
}

// estimateDistinct is Ertl's improved raw estimator, which needs no table of biases.
// Its correction for saturated registers is left out: 64-bit hashes never get there.
func estimateDistinct(ranks []byte) int64 {
	var empty, z float64
	for _, rank := range ranks {
		if rank == 0 {
			empty++
		} else {
			z += math.Ldexp(1, -int(rank))
		}
	}
	x := empty / registers
	sigma := x
	for weight := 1.0; x > 0 && x < 1; weight *= 2 {
		x *= x
		sigma += x * weight
	}
	return int64(math.Round(registers * registers / (2 * math.Ln2) / (z + registers*sigma)))
}

func (s *distinctSketch) release() {
	s.blobs.release()
	s.hasher.Release()
}

// droppedBits is how much of a float's fraction a quantileSketch ignores. The six
// bits left put the middle of a bucket within 1% of every value in it.
const droppedBits = 52 - 6

// A quantileSketch counts values in buckets of equal relative width, as DDSketch does.
type quantileSketch struct {
	groups  []histogram
	buckets int64
}

type histogram struct {
	fraction float64
	counts   map[int32]int64 // by the leading bits of types.FloatKey
}

func (s *quantileSketch) grow(groups int) {
	s.groups = append(s.groups, make([]histogram, groups-len(s.groups))...)
}

func (s *quantileSketch) add(group uint32, fraction float64, bucket int32, n int64) {
	h := &s.groups[group]
	if h.counts == nil {
		h.fraction, h.counts = fraction, make(map[int32]int64)
	}
	before := len(h.counts)
	h.counts[bucket] += n
	s.buckets += int64(len(h.counts) - before)
}

func (s *quantileSketch) update(groups []uint32, args []*vector.Vector) error {
	fractions := vector.Values[float64](args[1].Flat())
	for i, x := range vector.Values[float64](args[0].Flat()) {
		s.add(groups[i], fractions[i], int32(types.FloatKey(x)>>droppedBits), 1)
	}
	return nil
}

const bucketSize = 12

func (s *quantileSketch) merge(groups []uint32, states []*vector.Vector) error {
	le, views := binary.LittleEndian, vector.Values[vector.String](states[0].Flat())
	for i, group := range groups {
		blob := views[i].Bytes()
		if len(blob)%bucketSize != 8 {
			return errBadState
		}
		for rest := blob[8:]; len(rest) > 0; rest = rest[bucketSize:] {
			s.add(group, math.Float64frombits(le.Uint64(blob)), int32(le.Uint32(rest)), int64(le.Uint64(rest[4:])))
		}
	}
	return nil
}

func (s *quantileSketch) state(from, n int, out []*vector.Vector) error {
	out[0].Reset(n)
	le, views := binary.LittleEndian, vector.Values[vector.String](out[0])
	var blob []byte
	for i, h := range s.groups[from : from+n] {
		blob = le.AppendUint64(blob[:0], math.Float64bits(h.fraction))
		for bucket, count := range h.counts {
			blob = le.AppendUint64(le.AppendUint32(blob, uint32(bucket)), uint64(count))
		}
		views[i] = out[0].Arena().Add(blob)
	}
	return nil
}

func (s *quantileSketch) result(from, n int, out *vector.Vector) error {
	out.Reset(n)
	values := vector.Values[float64](out)
	for i, h := range s.groups[from : from+n] {
		if err := checkFraction(h.fraction); err != nil {
			return err
		}
		var total int64
		for _, count := range h.counts {
			total += count
		}
		rank := int64(discreteRank(h.fraction, int(total)))
		for _, bucket := range slices.Sorted(maps.Keys(h.counts)) {
			if rank -= h.counts[bucket]; rank < 0 {
				values[i] = bucketMiddle(bucket)
				break
			}
		}
	}
	return nil
}

func bucketMiddle(bucket int32) float64 {
	key := int64(bucket) << droppedBits
	if key < 0 {
		key |= 1<<droppedBits - 1 // the end nearer to zero
	}
	edge := types.FloatOfKey(key)
	if edge == 0 || math.IsInf(edge, 0) {
		return edge
	}
	return math.Float64frombits(math.Float64bits(edge) | 1<<(droppedBits-1))
}

func (s *quantileSketch) size() int64 { return int64(64*cap(s.groups)) + 32*s.buckets }

func (s *quantileSketch) release() { *s = quantileSketch{} }
