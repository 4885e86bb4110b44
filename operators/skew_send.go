package operators

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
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

// A spreader is what the drivers of a Send with a plan.Skew share.
type spreader struct {
	part      *pipeline.Part
	asks, hot cluster.Outlet
	// threshold is the samples in a window of a key that fills half a receiver's share.
	threshold int

	asked    atomic.Bool
	granted  atomic.Pointer[[]uint64] // replaced, never changed
	spread   atomic.Int64
	mu       sync.Mutex
	grants   cluster.BlockReader
	answered atomic.Bool // by every owner
}

func (c *compiler) newSpreader(part *pipeline.Part, skew *plan.Skew) *spreader {
	edges := c.instance.Exchange
	grants := edges.Inlet(skew.Grants)
	s := &spreader{
		part: part, asks: edges.Outlet(skew.Asks), hot: edges.Outlet(skew.Hot),
		threshold: max(windowSamples/(2*grants.Senders()), minHotSamples),
		grants:    grants.NewReader(cluster.AnySender),
	}
	s.granted.Store(new([]uint64))
	return s
}

// ask asks for the keys, unless another driver has asked for some.
func (s *spreader) ask(hashes []uint64) error {
	if s.asked.Swap(true) {
		return nil
	}
	return sendHashes(s.asks, hashes)
}

// hotKeys returns the keys granted so far. It never waits for more.
func (s *spreader) hotKeys() ([]uint64, error) {
	if !s.answered.Load() && s.mu.TryLock() {
		defer s.mu.Unlock()
		hashes, err := receiveHashes(s.grants)
		switch {
		case wait.IsRetry(err):
		case err != nil:
			return nil, err
		case hashes == nil:
			s.answered.Store(true)
		default:
			s.granted.Store(new(slices.Concat(*s.granted.Load(), hashes)))
		}
	}
	return *s.granted.Load(), nil
}

func (s *spreader) finish() {
	s.part.Count("hot_rows_spread", s.spread.Load())
	s.part.Count(plan.BytesSent, s.hot.BytesSent())
	s.asks.Finish()
	s.hot.Finish()
}

// A spreadingWriter is a shuffle's writer that samples the keys, and sends the rows of
// granted ones by the Hot edge.
type spreadingWriter struct {
	*spreader
	coldWriter, hotWriter cluster.BlockWriter

	hasher exchange.Hasher
	// skip is the number of rows before the next sample.
	skip             int
	window, suspects []uint64

	coldRows, hotRows [vector.MaxRows]uint32
	picked, keys      *vector.Batch
}

func (s *spreader) wrap(cold cluster.BlockWriter) *spreadingWriter {
	return &spreadingWriter{spreader: s, coldWriter: cold, hotWriter: s.hot.NewWriter()}
}

func (w *spreadingWriter) Ready() error {
	if err := w.coldWriter.Ready(); err != nil {
		return err
	}
	return w.hotWriter.Ready()
}

func (w *spreadingWriter) Flush() error {
	return errors.Join(w.coldWriter.Flush(), w.hotWriter.Flush())
}

func (w *spreadingWriter) Write(b *vector.Batch, keys []*vector.Vector) error {
	if w.picked == nil {
		w.picked, w.keys = vector.NewBatch(b.Types()), vector.NewBatch((&vector.Batch{Columns: keys}).Types())
	}
	if !w.asked.Load() {
		if err := w.sample(keys, b.Rows); err != nil {
			return err
		}
		return w.coldWriter.Write(b, keys)
	}
	granted, err := w.hotKeys()
	if err != nil {
		return err
	}
	if len(granted) == 0 {
		return w.coldWriter.Write(b, keys)
	}
	return w.split(b, keys, granted)
}

func (w *spreadingWriter) sample(keys []*vector.Vector, rows int) error {
	sampled := w.coldRows[:0]
	for ; w.skip < rows; w.skip += sampleStride {
		sampled = append(sampled, uint32(w.skip))
	}
	if w.skip -= rows; len(sampled) == 0 {
		return nil
	}
	vector.SelectAll(w.keys.Columns, keys, sampled)
	if w.window = append(w.window, w.hasher.Hash(w.keys.Columns, len(sampled))...); len(w.window) < windowSamples {
		return nil
	}
	earlier := w.suspects
	w.suspects, w.window = frequent(w.window, w.threshold), w.window[:0]
	if len(w.suspects) == 0 {
		w.skip += restRows
	}
	if hot := slices.DeleteFunc(earlier, func(hash uint64) bool { return !slices.Contains(w.suspects, hash) }); len(hot) > 0 {
		return w.ask(hot)
	}
	return nil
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

func (w *spreadingWriter) split(b *vector.Batch, keys []*vector.Vector, granted []uint64) error {
	cold, hot := w.divide(w.hasher.Hash(keys, b.Rows), granted)
	if len(hot) > 0 {
		w.spread.Add(int64(len(hot)))
		w.picked.Select(b, hot)
		if err := w.hotWriter.Write(w.picked, nil); err != nil {
			return err
		}
	}
	if len(cold) == 0 {
		return nil
	}
	w.picked.Select(b, cold)
	vector.SelectAll(w.keys.Columns, keys, cold)
	return w.coldWriter.Write(w.picked, w.keys.Columns)
}

// divide lists the rows of other keys, and those of granted ones. It has no branch on
// which a row is, since that is hard to predict.
func (w *spreadingWriter) divide(hashes, granted []uint64) (cold, hot []uint32) {
	hots := 0
	for row, hash := range hashes {
		w.coldRows[row-hots], w.hotRows[hots] = uint32(row), uint32(row)
		var found uint64
		for _, key := range granted {
			found |= ((hash ^ key) - 1) &^ (hash ^ key)
		}
		hots += int(found >> 63)
	}
	return w.coldRows[:len(hashes)-hots], w.hotRows[:hots]
}
