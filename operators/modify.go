package operators

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/querndb/quern/exchange"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/order"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/storage/native"
)

// A modify is what the drivers of one Modify node share. A driver fills one piece at a
// time: the rows of a table with a sort key are first sorted, by region and then by that.
type modify struct {
	*compiler
	op     *plan.Modify
	id     plan.NodeID
	part   *pipeline.Part
	holder native.Node
	// regions are those that rows may go to.
	regions []plan.RegionID
	// routed says that the last column of the sinks' input indexes regions.
	routed bool

	admitters atomic.Int64
	// pieces counts those of the node, whose triggers may have it write other tables too.
	pieces *atomic.Int64
	// turn indexes the region for the next rows that any will do for.
	turn atomic.Uint64

	mu     sync.Mutex
	staged []stagedCounts
}

// stagedCounts is a row of a Modify's output.
type stagedCounts struct {
	region                   plan.RegionID
	inserted, deleted, bytes int64
}

func (c *compiler) modify(node *plan.Node, op *plan.Modify, input *pipeline.Stream) (*pipeline.Stream, error) {
	return c.modifyCounting(node, op, input, new(atomic.Int64))
}

func (c *compiler) modifyCounting(node *plan.Node, op *plan.Modify, input *pipeline.Stream, pieces *atomic.Int64) (_ *pipeline.Stream, err error) {
	m := &modify{compiler: c, op: op, id: node.ID, pieces: pieces, part: c.g.Part(node, "modify"), regions: op.Table.Native.Regions}
	if op.Replaces != nil {
		m.regions = []plan.RegionID{op.Replaces.Region}
	}
	if c.g.Settings.Statement == "" || len(m.regions) == 0 {
		return nil, sqlerr.New(sqlerr.Internal, "a change to the table %q needs a statement and a region", op.Table.Name)
	}
	if m.holder, err = c.nativeNode(); err != nil {
		return nil, err
	}
	m.turn.Store(xxh3.HashString(string(c.g.Settings.Statement))>>1 + uint64(c.instance.Index))
	input, others, err := m.triggered(node, input)
	if err != nil {
		return nil, err
	}
	if op.Insert {
		input = m.sorted(node, m.admitted(input))
	}
	done := input.Into(m.part, func() (pipeline.Sink, error) { return m.newSink(), nil }, nil)
	if op.Replaces != nil {
		replacing := &offload{scheduler: c.g.Scheduler}
		c.g.Defer(replacing.join)
		piece := m.newPiece(op.Replaces.Region)
		piece.Replaces = op.Replaces
		done = c.g.Job(m.part, pipeline.One, func(int) error { return replacing.once(func() error { return m.submit(piece) }) }, done)
	}
	staged := c.g.Source(c.g.Part(node, "staged"), op.Out, pipeline.One, func() (pipeline.Source, error) {
		return &batchSource{rows: m.output(), slice: vector.NewBatch(plan.Types(op.Out))}, nil
	}, done)
	for _, other := range others {
		staged = staged.With(other)
	}
	return staged, nil
}

func (m *modify) admitted(input *pipeline.Stream) *pipeline.Stream {
	columns := input.Columns
	if m.routed = len(m.regions) > 1 && len(m.op.Table.Native.SortKey) > 0; m.routed {
		columns = append(slices.Clip(columns), plan.Column{ID: math.MaxInt32, Name: "region", Type: types.Int32})
	}
	return input.Then(m.part, columns, func() (pipeline.Operator, error) {
		return &admitter{modify: m, rows: m.newRowNamer(m.op, &m.admitters), region: vector.New(types.Int32)}, nil
	})
}

func (m *modify) sorted(node *plan.Node, input *pipeline.Stream) *pipeline.Stream {
	keys, stretch := m.op.Table.Native.SortKey, native.SegmentRows/2
	if m.routed {
		keys = slices.Concat([]int{len(input.Columns) - 1}, keys)
	}
	if m.op.Replaces != nil {
		stretch = math.MaxInt
	}
	if len(keys) == 0 {
		return input
	}
	return order.Cluster(m.g, m.g.Part(node, "sort key"), input, keys, stretch)
}

// newPiece returns an empty piece, with an id that no other of the statement has.
func (m *modify) newPiece(region plan.RegionID) *cluster.Piece {
	id := uint64(m.id)<<44 | uint64(m.instance.Index)<<32 | uint64(m.pieces.Add(1))
	return &cluster.Piece{Statement: m.g.Settings.Statement, ID: id, Region: region, Table: m.op.Table.Native.ID}
}

// submit stages a piece, and counts it. It blocks.
func (m *modify) submit(piece *cluster.Piece) error {
	if err := m.holder.Regions.Submit(m.g.Ctx, piece); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	i, found := slices.BinarySearchFunc(m.staged, piece.Region, func(c stagedCounts, r plan.RegionID) int { return cmp.Compare(c.region, r) })
	if !found {
		m.staged = slices.Insert(m.staged, i, stagedCounts{region: piece.Region})
	}
	switch counts := &m.staged[i]; {
	case piece.Rows != nil:
		counts.inserted, counts.bytes = counts.inserted+int64(piece.Rows.Count), counts.bytes+int64(len(piece.Rows.Data))
	case piece.Segment != nil:
		counts.inserted, counts.bytes = counts.inserted+piece.Segment.Rows, counts.bytes+piece.Segment.Bytes
		m.part.Count("segments_written", 1)
	default:
		counts.deleted, counts.bytes = counts.deleted+int64(len(piece.Deleted)), counts.bytes+rowNumberBytes*int64(len(piece.Deleted))
	}
	return nil
}

func (m *modify) output() *vector.Batch {
	out := vector.NewBatch(plan.Types(m.op.Out))
	for _, c := range m.staged {
		for i, n := range [...]int64{int64(m.op.Table.Native.ID), int64(c.region), c.inserted, c.deleted, c.bytes} {
			out.Columns[i].AppendValue(types.IntValue(n))
		}
		out.Rows++
	}
	return out
}

// An admitter refuses new rows that break a rule, and adds their region if they are routed.
type admitter struct {
	*modify
	rows   rowNamer
	hasher exchange.Hasher
	region *vector.Vector
	out    vector.Batch
	lent   bool
}

func (a *admitter) Push(b *vector.Batch) error {
	if err := a.check(b); err != nil {
		return err
	}
	a.rows.seen += int64(b.Rows)
	a.out.Rows, a.out.Columns = b.Rows, append(a.out.Columns[:0], b.Columns...)
	if a.routed {
		a.region.Reset(b.Rows)
		regions, key := vector.Values[int32](a.region), a.op.Table.Native.SortKey[0]
		for i, hash := range a.hasher.Hash(b.Columns[key:key+1], b.Rows) {
			regions[i] = int32(exchange.Partition(hash, len(a.regions)))
		}
		a.out.Columns = append(a.out.Columns, a.region)
	}
	return nil
}

func (a *admitter) Next() (*vector.Batch, error) {
	if a.lent = !a.lent; !a.lent {
		return nil, nil
	}
	return &a.out, nil
}

func (a *admitter) Close() { a.region.Release() }
