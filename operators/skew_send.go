package operators

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/pipeline"
)

// A spreader is what the drivers of a Send with a plan.Skew share.
type spreader struct {
	hot  bypass
	asks cluster.Outlet

	asked    atomic.Bool
	granted  atomic.Pointer[[]uint64] // replaced, never changed
	mu       sync.Mutex
	grants   cluster.BlockReader
	answered atomic.Bool // by every owner
}

func (c *compiler) newSpreader(part *pipeline.Part, skew *plan.Skew) *spreader {
	edges := c.instance.Exchange
	s := &spreader{
		hot:  bypass{part: part, outlet: edges.Outlet(skew.Hot), counter: "hot_rows_spread"},
		asks: edges.Outlet(skew.Asks), grants: edges.Inlet(skew.Grants).NewReader(cluster.AnySender),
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

func (s *spreader) finish() error {
	s.asks.Finish()
	s.hot.finish()
	return nil
}

// A spreadingWriter is a shuffle's writer that samples the keys, and sends the rows of
// granted ones by the Hot edge.
type spreadingWriter struct {
	*spreader
	fork
}

func (s *spreader) wrap(cold cluster.BlockWriter) cluster.BlockWriter {
	return &spreadingWriter{s, s.hot.newFork(cold)}
}

func (w *spreadingWriter) Write(b *vector.Batch, keys []*vector.Vector) error {
	if !w.asked.Load() {
		if hot := w.sieve.sample(b, keys); len(hot) > 0 {
			if err := w.ask(hot); err != nil {
				return err
			}
		}
		return w.cold.Write(b, keys)
	}
	granted, err := w.hotKeys()
	if err != nil {
		return err
	}
	return w.split(b, keys, granted)
}
