// Package window computes window functions. It is not a supported API.
//
// The input is sorted, by partition and then by order, into a relation that can be
// read by position, whether from memory or from disk. One pass marks the rows that
// start a partition or a group of peers. Drivers then claim stretches of positions,
// and compute each call a batch at a time from the marks and from cursors that only
// move forward. So no partition is ever held whole.
package window

import (
	"slices"
	"sync"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/order"
	"github.com/querndb/quern/operators/pipeline"
)

// stretchRows is about how many positions a task marks, or a driver claims, at once.
const stretchRows = 32 << 10

// A window is what the drivers of one Window node share.
type window struct {
	graph  *pipeline.Graph
	part   *pipeline.Part
	schema *order.Schema
	// The keys of the sort are partitionBy, then orderBy.
	partitionBy, orderBy []order.Key
	passed               func() arguments // the input's columns
	calls                []func() (function, error)
	// usesPeers says that some call needs the groups of peers.
	usesPeers bool
	// wholePartitions keeps each partition with one driver, so that equal frames of
	// floats have equal sums.
	wholePartitions bool

	rows              *order.Relation
	partitions, peers marks
	presences         []*presence
	reservation       memory.Reservation

	mu      sync.Mutex
	claimed int
}

// A function computes one call, for one driver.
type function interface {
	// evaluate lends the result for a batch. Successive batches lie ever further on.
	// After wait.ErrYield it is called again with the same batch.
	evaluate(b *batch) (*vector.Vector, error)
	close()
}

// Build adds a Window node. If read is not nil, the input's columns that are not in it
// come out as NULL, which spares gathering them.
func Build(g *pipeline.Graph, node *plan.Node, input *pipeline.Stream, read plan.ColumnSet) (*pipeline.Stream, error) {
	op := node.Op.(*plan.Window)
	w := &window{graph: g, part: g.Part(node, "window"), schema: order.NewSchema(input.Columns)}
	w.reservation.Account = w.part.Memory
	passed := make([]*expr.Expr, len(input.Columns))
	for i, column := range input.Columns {
		if passed[i] = column.Ref(); read != nil && !read.Has(column.ID) {
			passed[i] = expr.Constant(column.Type, types.Null)
		}
	}
	w.passed = w.prepareArguments(passed...)
	for _, e := range op.PartitionBy {
		w.partitionBy = append(w.partitionBy, order.Key{Column: w.schema.Add(e)})
	}
	w.orderBy = w.schema.AddKeys(op.OrderBy)
	for i := range op.Calls {
		open, err := w.prepare(&op.Calls[i])
		if err != nil {
			return nil, err
		}
		w.calls = append(w.calls, open)
	}
	w.rows = order.NewRelation(g, g.Part(node, "window sort"), input, w.schema, slices.Concat(w.partitionBy, w.orderBy))
	g.Defer(w.release)
	marked := g.Job(w.part, w.stretches, w.mark, g.After(w.allocateMarks, w.rows.Ready))
	stream := g.Source(w.part, node.Columns(), w.stretches, w.newSource, marked)
	stream.Drained(func() error {
		w.release()
		return nil
	})
	return stream, nil
}

// prepare adds what a call reads to the schema, and returns the maker of its functions.
func (w *window) prepare(call *plan.WindowCall) (func() (function, error), error) {
	switch call.Name {
	case "row_number", "rank", "dense_rank", "percent_rank", "cume_dist":
		return w.prepareRanking(call), nil
	case "ntile":
		return w.prepareTiles(call), nil
	case "lag", "lead":
		return w.prepareShift(call), nil
	case plan.PresentUpTo, plan.PresentBefore, plan.PresentAfter:
		return w.prepareSeek(call), nil
	}
	frame, err := w.prepareFrame(call.Frame)
	if err != nil {
		return nil, err
	}
	switch call.Name {
	case "first_value", "last_value", "nth_value":
		return w.preparePick(call, frame), nil
	default:
		return w.prepareAggregate(call, frame), nil
	}
}

func (w *window) stretches() int { return (w.rows.Len() + stretchRows - 1) / stretchRows }

// claim returns the next positions that no driver has had; none at the end.
func (w *window) claim() order.Range {
	w.mu.Lock()
	defer w.mu.Unlock()
	from := w.claimed
	if w.claimed = min(from+stretchRows, w.rows.Len()); w.wholePartitions {
		w.claimed = w.partitions.next(w.claimed)
	}
	return order.Range{From: from, To: w.claimed}
}

func (w *window) release() {
	w.rows.Release()
	memory.Free(w.partitions)
	memory.Free(w.peers)
	for _, p := range w.presences {
		memory.Free(p.marks)
	}
	w.partitions, w.peers, w.presences = nil, nil, nil
	w.reservation.Release()
}

// A batch is some consecutive positions, and where each stands.
type batch struct {
	from, rows int
	partition  extents
	peers      extents // only if the window usesPeers
}

// A source emits the stretches that it claims.
type source struct {
	*window
	stretch   order.Range
	batch     batch
	functions []function
	results   []*vector.Vector // of the functions that are done with batch
	input     arguments
	out       vector.Batch
}

func (w *window) newSource() (pipeline.Source, error) {
	s := &source{window: w, input: w.passed()}
	for _, open := range w.calls {
		f, err := open()
		if err != nil {
			return nil, err
		}
		s.functions = append(s.functions, f)
	}
	return s, nil
}

func (s *source) Next() (*vector.Batch, error) {
	if s.batch.rows == 0 && !s.advance() {
		return nil, nil
	}
	for _, f := range s.functions[len(s.results):] {
		result, err := f.evaluate(&s.batch)
		if err != nil {
			return nil, err
		}
		s.results = append(s.results, result)
	}
	passed, err := s.input.read(s.out.Columns[:0], s.batch.from, s.batch.rows)
	if err != nil {
		return nil, err
	}
	s.out = vector.Batch{Columns: append(passed, s.results...), Rows: s.batch.rows}
	s.batch.rows, s.results = 0, s.results[:0]
	return &s.out, nil
}

// advance moves to the next batch, and reports whether there is one.
func (s *source) advance() bool {
	if s.stretch.Len() == 0 {
		s.stretch = s.claim()
	}
	b := &s.batch
	b.from, b.rows = s.stretch.From, min(s.stretch.Len(), s.graph.BatchRows())
	s.stretch.From += b.rows
	b.partition.find(s.partitions, b.from, b.rows)
	if s.usesPeers {
		b.peers.find(s.peers, b.from, b.rows)
	}
	return b.rows > 0
}

func (s *source) Close() {
	s.input.close()
	for _, f := range s.functions {
		f.close()
	}
}

// resized returns s at length n, with arbitrary contents.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
