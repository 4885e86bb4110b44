package operators

import (
	"math"
	"sync/atomic"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
)

func limit(g *pipeline.Graph, node *plan.Node, op *plan.Limit, input *pipeline.Stream) *pipeline.Stream {
	end := int64(math.MaxInt64)
	if op.Count != plan.NoLimit && op.Count < end-op.Offset {
		end = op.Offset + op.Count
	}
	seen := new(atomic.Int64)
	return input.Then(g.Part(node, "limit"), input.Columns, func() (pipeline.Operator, error) {
		return &limiter{start: op.Offset, end: end, seen: seen, slice: vector.NewBatch(plan.Types(input.Columns))}, nil
	})
}

// A limiter passes the rows numbered from start up to end, in the order in which its
// node's drivers bring them.
type limiter struct {
	start, end int64
	seen       *atomic.Int64
	slice      *vector.Batch
	out        *vector.Batch
}

func (l *limiter) Push(b *vector.Batch) error {
	first := l.seen.Add(int64(b.Rows)) - int64(b.Rows)
	if from, to := max(l.start-first, 0), min(l.end-first, int64(b.Rows)); from < to {
		l.slice.Slice(b, int(from), int(to-from))
		l.out = l.slice
	}
	return nil
}

func (l *limiter) Next() (out *vector.Batch, _ error) {
	if l.out == nil && l.seen.Load() >= l.end {
		return nil, pipeline.ErrEnough
	}
	out, l.out = l.out, nil
	return out, nil
}

func (l *limiter) Close() { l.slice.Release() }
