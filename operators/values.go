package operators

import (
	"math"
	"sync/atomic"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
)

func (c *compiler) values(node *plan.Node, op *plan.Values) *pipeline.Stream {
	drivers := func() int {
		if c.instance.Index > 0 {
			return 0
		}
		return min(len(op.Rows), 1)
	}
	return c.g.Source(c.g.Part(node, "values"), op.Out, drivers, func() (pipeline.Source, error) {
		return &valuesSource{graph: c.g, rows: op.Rows, out: vector.NewBatch(plan.Types(op.Out))}, nil
	})
}

type valuesSource struct {
	graph *pipeline.Graph
	rows  [][]*expr.Expr
	out   *vector.Batch
}

func (s *valuesSource) Next() (*vector.Batch, error) {
	n := min(len(s.rows), s.graph.BatchRows())
	if n == 0 {
		return nil, nil
	}
	s.out.Reset(n)
	for i, row := range s.rows[:n] {
		for column, e := range row {
			value, err := s.evaluate(e)
			if err != nil {
				return nil, err
			}
			s.out.Columns[column].SetValue(i, value)
		}
	}
	s.rows = s.rows[n:]
	return s.out, nil
}

func (s *valuesSource) evaluate(e *expr.Expr) (types.Value, error) {
	if e.Op == expr.OpConstant {
		return e.Value, nil
	}
	return expr.Evaluate(e, s.graph.Env)
}

func (s *valuesSource) Close() { s.out.Release() }

// seriesMorsel is the least of a series that is worth a driver. A shorter one stays in order.
const seriesMorsel = 64 << 10

func (c *compiler) series(node *plan.Node, op *plan.Series) *pipeline.Stream {
	length := seriesLength(op)
	count, index := uint64(c.instance.Count), uint64(c.instance.Index)
	share := length/count + min(length%count, 1)
	from, to := min(share*index, length), min(share*index+share, length)
	c.workTotal.Add(int64(to - from))
	next := new(atomic.Uint64)
	drivers := func() int { return int(min((to-from+seriesMorsel-1)/seriesMorsel, math.MaxInt32)) }
	return c.g.Source(c.g.Part(node, "series"), node.Columns(), drivers, func() (pipeline.Source, error) {
		return &seriesSource{compiler: c, op: op, from: from, length: to - from, next: next, out: vector.NewBatch([]types.Type{op.Out.Type})}, nil
	})
}

// seriesLength is cut off at 2^62, which no query will live to reach.
func seriesLength(op *plan.Series) uint64 {
	const longest = 1 << 62
	switch {
	case op.Step > 0 && op.Start <= op.Stop:
		return min(uint64(op.Stop-op.Start)/uint64(op.Step), longest) + 1
	case op.Step < 0 && op.Start >= op.Stop:
		return min(uint64(op.Start-op.Stop)/uint64(-op.Step), longest) + 1
	}
	return 0
}

// A seriesSource claims batches of the instance's length terms, which start at term from.
type seriesSource struct {
	compiler     *compiler
	op           *plan.Series
	from, length uint64
	next         *atomic.Uint64
	out          *vector.Batch
}

func (s *seriesSource) Next() (*vector.Batch, error) {
	rows := uint64(s.compiler.g.BatchRows())
	at := s.next.Add(rows) - rows
	if at >= s.length {
		return nil, nil
	}
	s.out.Reset(int(min(rows, s.length-at)))
	s.compiler.workDone.Add(int64(s.out.Rows))
	first := s.op.Start + int64(s.from+at)*s.op.Step
	if column := s.out.Columns[0]; column.Layout() == types.LayoutInt32 {
		fillSeries(vector.Values[int32](column), first, s.op.Step)
	} else {
		fillSeries(vector.Values[int64](column), first, s.op.Step)
	}
	return s.out, nil
}

func fillSeries[T int32 | int64](values []T, first, step int64) {
	for i := range values {
		values[i] = T(first)
		first += step
	}
}

func (s *seriesSource) Close() { s.out.Release() }
