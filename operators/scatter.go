package operators

import (
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
)

// maxScatteredKeys bounds the keys that one sender scatters, since each costs every row a comparison.
const maxScatteredKeys = 16

// A scatterer is what the drivers of the right input's Send share in a plan.Scatter.
type scatterer struct {
	scattered bypass
	notice    cluster.Outlet

	mu   sync.Mutex
	keys atomic.Pointer[[]uint64] // replaced, never changed
}

func (c *compiler) newScatterer(part *pipeline.Part, scatter *plan.Scatter) *scatterer {
	edges := c.instance.Exchange
	s := &scatterer{
		scattered: bypass{part: part, outlet: edges.Outlet(scatter.Scattered), counter: "hot_rows_scattered"},
		notice:    edges.Outlet(scatter.Notice),
	}
	s.keys.Store(new([]uint64))
	return s
}

func (s *scatterer) wrap(cold cluster.BlockWriter) cluster.BlockWriter {
	return &scatteringWriter{s, s.scattered.newFork(cold)}
}

func (s *scatterer) add(hot []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if keys := union(*s.keys.Load(), hot); len(keys) <= maxScatteredKeys {
		s.keys.Store(&keys)
	}
}

func (s *scatterer) finish() error {
	s.scattered.finish()
	return sendHashes(s.notice, *s.keys.Load())
}

type scatteringWriter struct {
	*scatterer
	fork
}

func (w *scatteringWriter) Write(b *vector.Batch, keys []*vector.Vector) error {
	if hot := w.sieve.sample(b, keys); len(hot) > 0 {
		w.add(hot)
	}
	return w.split(b, keys, *w.keys.Load())
}

// A copier is what the drivers of the left input's Send share in a plan.Scatter.
type copier struct {
	copied  bypass
	notices cluster.Inlet

	mu     sync.Mutex
	reader cluster.BlockReader
	// keys does not change once complete is set.
	keys     []uint64
	complete atomic.Bool
}

func (c *compiler) newCopier(part *pipeline.Part, scatter *plan.Scatter) *copier {
	notices := c.instance.Exchange.Inlet(scatter.Notice)
	return &copier{
		copied:  bypass{part: part, outlet: c.instance.Exchange.Outlet(scatter.Copied), counter: "hot_rows_copied"},
		notices: notices, reader: notices.NewReader(cluster.AnySender),
	}
}

func (c *copier) wrap(cold cluster.BlockWriter) cluster.BlockWriter {
	return &copyingWriter{c, c.copied.newFork(cold)}
}

// awaitKeys returns a *wait.Blocked until every sender of the right input has ended.
func (c *copier) awaitKeys() error {
	if c.complete.Load() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.complete.Load() {
		hashes, err := receiveHashes(c.reader)
		if err != nil {
			return err
		}
		c.keys = union(c.keys, hashes)
		c.complete.Store(hashes == nil)
	}
	return nil
}

func (c *copier) finish() error {
	c.notices.Close()
	c.copied.finish()
	return nil
}

type copyingWriter struct {
	*copier
	fork
}

func (w *copyingWriter) Ready() error {
	if err := w.awaitKeys(); err != nil {
		return err
	}
	return w.fork.Ready()
}

func (w *copyingWriter) Write(b *vector.Batch, keys []*vector.Vector) error {
	if !w.complete.Load() {
		panic("a row was written before the scattered keys were known")
	}
	return w.split(b, keys, w.keys)
}

// alongside returns the rows of a join's input, and those of the same columns that come by
// another edge.
func (c *compiler) alongside(input *plan.Node, edge plan.ExchangeID) (*pipeline.Stream, error) {
	rows, err := c.stream(input)
	if err != nil || edge == 0 {
		return rows, err
	}
	more, err := c.receive(input, &plan.Receive{Exchange: edge, Out: input.Columns()})
	if err != nil {
		return nil, err
	}
	return rows.With(more), nil
}
