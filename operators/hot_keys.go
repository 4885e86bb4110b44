package operators

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
)

const (
	// One row in sampleStride is looked at. A prime keeps out of step with periodic data.
	sampleStride = 127
	// windowSamples are judged at once. A key must be hot in two windows running, so
	// that a short run in sorted input is not mistaken for one.
	windowSamples = 256
	// minHotSamples is the least of a window that chance does not give to one key.
	minHotSamples = 8
	// restRows go unsampled after a window with no suspect.
	restRows = 1 << 17
)

// A keySieve finds the hot keys among one driver's shuffled rows, and sets their rows
// apart. A key is named by its partition hash.
type keySieve struct {
	// threshold is the samples in a window of a key that fills half a receiver's share.
	threshold int
	hasher    exchange.Hasher
	// skip is the number of rows before the next sample.
	skip             int
	window, suspects []uint64

	coldRows, hotRows [vector.MaxRows]uint32
	picked, keys      *vector.Batch
}

func newKeySieve(receivers int) *keySieve {
	return &keySieve{threshold: max(windowSamples/(2*receivers), minHotSamples)}
}

func (s *keySieve) equip(b *vector.Batch, keys []*vector.Vector) {
	if s.picked == nil {
		s.picked, s.keys = vector.NewBatch(b.Types()), vector.NewBatch((&vector.Batch{Columns: keys}).Types())
	}
}

// sample looks at a few of b's keys, and now and then returns some that are hot.
func (s *keySieve) sample(b *vector.Batch, keys []*vector.Vector) (hot []uint64) {
	sampled := s.coldRows[:0]
	for ; s.skip < b.Rows; s.skip += sampleStride {
		sampled = append(sampled, uint32(s.skip))
	}
	if s.skip -= b.Rows; len(sampled) == 0 {
		return nil
	}
	s.equip(b, keys)
	vector.SelectAll(s.keys.Columns, keys, sampled)
	if s.window = append(s.window, s.hasher.Hash(s.keys.Columns, len(sampled))...); len(s.window) < windowSamples {
		return nil
	}
	earlier := s.suspects
	s.suspects, s.window = frequent(s.window, s.threshold), s.window[:0]
	if len(s.suspects) == 0 {
		s.skip += restRows
	}
	return slices.DeleteFunc(earlier, func(hash uint64) bool { return !slices.Contains(s.suspects, hash) })
}

// frequent returns the values that occur at least n times. It sorts samples.
func frequent(samples []uint64, n int) (values []uint64) {
	slices.Sort(samples)
	for i := n - 1; i < len(samples); i++ {
		if samples[i] == samples[i-n+1] {
			values = append(values, samples[i])
		}
	}
	return slices.Compact(values)
}

// A bypass is the edge by which the drivers of a shuffle send the rows of hot keys.
type bypass struct {
	part   *pipeline.Part
	outlet cluster.Outlet
	// counter names the rows in the profile.
	counter string
	rows    atomic.Int64
}

// finish is called after every fork's Flush.
func (p *bypass) finish() {
	p.part.Count(p.counter, p.rows.Load())
	p.part.Count(plan.BytesSent, p.outlet.BytesSent())
	p.outlet.Finish()
}

// A fork is one driver's two ways out for a shuffle's rows.
type fork struct {
	cold, hot cluster.BlockWriter
	sieve     *keySieve
	bypassed  *atomic.Int64
}

func (p *bypass) newFork(cold cluster.BlockWriter) fork {
	return fork{cold, p.outlet.NewWriter(), newKeySieve(p.outlet.Receivers()), &p.rows}
}

func (f fork) Ready() error {
	if err := f.cold.Ready(); err != nil {
		return err
	}
	return f.hot.Ready()
}

func (f fork) Flush() error {
	if err := f.cold.Flush(); err != nil {
		return err
	}
	return f.hot.Flush()
}

// split writes the rows of hotKeys one way and the rest the other.
func (f fork) split(b *vector.Batch, keys []*vector.Vector, hotKeys []uint64) error {
	if len(hotKeys) == 0 {
		return f.cold.Write(b, keys)
	}
	s := f.sieve
	s.equip(b, keys)
	cold, hot := s.divide(s.hasher.Hash(keys, b.Rows), hotKeys)
	if len(hot) > 0 {
		s.picked.Select(b, hot)
		f.bypassed.Add(int64(len(hot)))
		if err := f.hot.Write(s.picked, nil); err != nil || len(cold) == 0 {
			return err
		}
	}
	s.picked.Select(b, cold)
	vector.SelectAll(s.keys.Columns, keys, cold)
	return f.cold.Write(s.picked, s.keys.Columns)
}

// divide lists the rows of other keys, and those of hot ones. It has no branch on which a
// row is, since that is hard to predict.
func (s *keySieve) divide(hashes, hotKeys []uint64) (cold, hot []uint32) {
	hots := 0
	for row, hash := range hashes {
		s.coldRows[row-hots], s.hotRows[hots] = uint32(row), uint32(row)
		var found uint64
		for _, key := range hotKeys {
			found |= ((hash ^ key) - 1) &^ (hash ^ key)
		}
		hots += int(found >> 63)
	}
	return s.coldRows[:len(hashes)-hots], s.hotRows[:hots]
}

// union returns the distinct hashes of two lists, and changes neither.
func union(a, b []uint64) []uint64 {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// sendHashes ends an edge, whose only row is the list if that has any.
func sendHashes(outlet cluster.Outlet, hashes []uint64) error {
	if len(hashes) == 0 {
		outlet.Finish()
		return nil
	}
	var data []byte
	for _, hash := range hashes {
		data = binary.LittleEndian.AppendUint64(data, hash)
	}
	return sendOnly(outlet, data)
}

// receiveHashes returns some sender's list, or nil after the last.
func receiveHashes(reader cluster.BlockReader) ([]uint64, error) {
	b, err := reader.Next()
	if b == nil {
		return nil, err
	}
	data := []byte(b.Columns[0].Peek(0).Str())
	if b.Rows != 1 || len(data) == 0 || len(data)%8 != 0 || len(data) > 8*windowSamples {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "malformed list of hot keys, of %d bytes", len(data))
	}
	var hashes []uint64
	for word := range slices.Chunk(data, 8) {
		hashes = append(hashes, binary.LittleEndian.Uint64(word))
	}
	return hashes, nil
}
