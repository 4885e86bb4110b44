package operators

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/operators/spill"
)

// A spool holds the rows of a subplan for readers that each go at their own pace.
type spool struct {
	columns []plan.Column
	// filled is the step after which rows is complete; nil if it already is.
	filled *pipeline.Step

	mu   sync.Mutex
	rows *spill.Buffer
}

func (c *compiler) spool(definition plan.Spool) error {
	input, err := c.stream(definition.Root)
	if err != nil {
		return err
	}
	part, file, columns := c.g.Part(definition.Root, "spool"), c.g.Spill.NewFile(), plan.Types(input.Columns)
	s := &spool{columns: input.Columns, rows: spill.NewBuffer(file, columns)}
	s.filled = input.Into(part, func() (pipeline.Sink, error) {
		return &spoolSink{graph: c.g, spool: s, kept: &c.spooled, rows: spill.NewBuffer(file, columns), reservation: memory.Reservation{Account: part.Memory}}, nil
	}, nil)
	c.g.Defer(func() {
		part.Count(plan.BytesSpilled, file.Written())
		s.rows.Release()
		file.Close()
	})
	c.spools[definition.ID] = s
	return nil
}

type spoolSink struct {
	graph       *pipeline.Graph
	spool       *spool
	kept        *atomic.Int64
	rows        *spill.Buffer
	reservation memory.Reservation // stays with the rows until the graph ends
}

func (s *spoolSink) Consume(b *vector.Batch) error {
	s.rows.Append(b)
	// A spool cannot spill once it is read, so it must leave room for its readers.
	size, share := s.rows.Size(), s.graph.Memory.Limit()/int64(4*s.graph.Scheduler.Threads())
	if s.graph.Fits(&s.reservation, size) && (share == 0 || size <= share) {
		return nil
	}
	return s.Spill()
}

func (s *spoolSink) Spillable() int64 { return s.rows.Size() }

func (s *spoolSink) Spill() error {
	defer s.reservation.Release()
	return s.rows.Spill()
}

func (s *spoolSink) Finish() error {
	// However many spools there are, as in an epoch of a view, they have one quarter in all.
	if size, limit := s.rows.Size(), s.graph.Memory.Limit(); s.kept.Add(size) > limit/4 && limit > 0 {
		s.kept.Add(-size)
		if err := s.Spill(); err != nil {
			return err
		}
	}
	s.handOver()
	return nil
}

func (s *spoolSink) handOver() {
	s.spool.mu.Lock()
	defer s.spool.mu.Unlock()
	s.spool.rows.Absorb(s.rows)
}

func (s *spoolSink) Close() { s.rows.Release() }

func (c *compiler) spoolScan(node *plan.Node, op *plan.SpoolScan) (*pipeline.Stream, error) {
	s := c.spools[op.Spool]
	if s == nil {
		return nil, sqlerr.New(sqlerr.Internal, "spool %d is not in this fragment", op.Spool)
	}
	var after []*pipeline.Step
	if s.filled != nil {
		after = append(after, s.filled)
	}
	picked, claimed := positionsOf(op.From, s.columns), new(atomic.Int64)
	return c.g.Source(c.g.Part(node, "spool scan"), op.Out, func() int { return s.rows.Pages() }, func() (pipeline.Source, error) {
		return &spoolSource{spool: s, picked: picked, claimed: claimed}, nil
	}, after...), nil
}

// positionsOf returns the index of each id among columns.
func positionsOf(ids []expr.ColumnID, columns []plan.Column) []int {
	positions := make([]int, len(ids))
	for i, id := range ids {
		positions[i] = slices.IndexFunc(columns, func(c plan.Column) bool { return c.ID == id })
	}
	return positions
}

type spoolSource struct {
	spool   *spool
	picked  []int
	claimed *atomic.Int64
	reader  spill.Reader
	out     vector.Batch
}

func (s *spoolSource) Next() (*vector.Batch, error) {
	next := int(s.claimed.Add(1)) - 1
	if next >= s.spool.rows.Pages() {
		return nil, nil
	}
	page, err := s.reader.Page(s.spool.rows, next)
	if err != nil {
		return nil, err
	}
	s.out = vector.Batch{Rows: page.Rows, Columns: s.out.Columns[:0]}
	for _, column := range s.picked {
		s.out.Columns = append(s.out.Columns, page.Columns[column])
	}
	return &s.out, nil
}

func (s *spoolSource) Close() { s.reader.Close() }
