package operators

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
)

func filter(g *pipeline.Graph, node *plan.Node, op *plan.Filter, input *pipeline.Stream) *pipeline.Stream {
	return input.Then(g.Part(node, "filter"), input.Columns, func() (pipeline.Operator, error) {
		condition, err := expr.NewFilter(op.Condition, input.IDs(), g.Env)
		return &selector{condition: condition, selected: vector.NewBatch(plan.Types(input.Columns))}, err
	})
}

type selector struct {
	condition *expr.Filter
	selected  *vector.Batch
	out       *vector.Batch
}

func (s *selector) Push(b *vector.Batch) error {
	rows, err := s.condition.Select(b)
	switch {
	case err != nil || len(rows) == 0:
	case len(rows) == b.Rows:
		s.out = b
	default:
		s.selected.Select(b, rows)
		s.out = s.selected
	}
	return err
}

func (s *selector) Next() (out *vector.Batch, _ error) {
	out, s.out = s.out, nil
	return out, nil
}

func (s *selector) Close() { s.selected.Release() }
