package operators

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
)

func project(g *pipeline.Graph, node *plan.Node, op *plan.Project, input *pipeline.Stream) *pipeline.Stream {
	return projectEach(g, g.Part(node, "project"), node.Columns(), input, exprsOf(op))
}

func exprsOf(op *plan.Project) []*expr.Expr {
	exprs := make([]*expr.Expr, len(op.Out))
	for i, assignment := range op.Out {
		exprs[i] = assignment.Expr
	}
	return exprs
}

func expand(g *pipeline.Graph, node *plan.Node, op *plan.Expand, input *pipeline.Stream) *pipeline.Stream {
	return projectEach(g, g.Part(node, "expand"), op.Out, input, op.Rows...)
}

func (c *compiler) union(node *plan.Node, op *plan.Union) (*pipeline.Stream, error) {
	var all *pipeline.Stream
	part := c.g.Part(node, "union")
	for i, child := range node.Inputs {
		input, err := c.stream(child)
		if err != nil {
			return nil, err
		}
		branch := projectEach(c.g, part, op.Out, input, renaming(op.From[i], op.Out))
		if all == nil {
			all = branch
		} else {
			all = all.With(branch)
		}
	}
	return all, nil
}

// renaming returns the expressions that read from[i] as out[i].
func renaming(from []expr.ColumnID, out []plan.Column) []*expr.Expr {
	exprs := make([]*expr.Expr, len(out))
	for i, column := range out {
		exprs[i] = expr.Column(from[i], column.Type)
	}
	return exprs
}

// projectEach emits every input batch once for each list of expressions.
func projectEach(g *pipeline.Graph, part *pipeline.Part, out []plan.Column, input *pipeline.Stream, lists ...[]*expr.Expr) *pipeline.Stream {
	return input.Then(part, out, func() (pipeline.Operator, error) {
		p := &projector{evaluators: make([]*expr.Evaluator, len(lists))}
		for i, exprs := range lists {
			var err error
			if p.evaluators[i], err = expr.NewEvaluator(exprs, input.IDs(), g.Env); err != nil {
				return nil, err
			}
		}
		return p, nil
	})
}

type projector struct {
	pipeline.NoClose
	evaluators []*expr.Evaluator
	todo       []*expr.Evaluator
	input      *vector.Batch
	out        vector.Batch
}

func (p *projector) Push(b *vector.Batch) error {
	p.input, p.todo = b, p.evaluators
	return nil
}

func (p *projector) Next() (*vector.Batch, error) {
	if len(p.todo) == 0 {
		return nil, nil
	}
	columns, err := p.todo[0].Eval(p.input)
	p.out, p.todo = vector.Batch{Columns: columns, Rows: p.input.Rows}, p.todo[1:]
	return &p.out, err
}
