package operators

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
)

func unnest(g *pipeline.Graph, node *plan.Node, op *plan.Unnest, input *pipeline.Stream) *pipeline.Stream {
	lists := make([]*expr.Expr, len(op.Lists))
	for i, list := range op.Lists {
		lists[i] = list.Expr
	}
	return input.Then(g.Part(node, "unnest"), node.Columns(), func() (pipeline.Operator, error) {
		evaluator, err := expr.NewEvaluator(lists, input.IDs(), g.Env)
		if err != nil {
			return nil, err
		}
		return &unnester{
			evaluator: evaluator, batchRows: g.BatchRows(),
			rest: make([]string, len(lists)), out: vector.NewBatch(plan.Types(node.Columns())),
		}, nil
	})
}

// An unnester walks the lists of each input row, side by side.
type unnester struct {
	evaluator *expr.Evaluator
	batchRows int

	input   *vector.Batch
	lists   []*vector.Vector
	row     int      // of the input
	rest    []string // the elements of that row's lists that are not yet emitted
	ordinal int64

	sources []uint32 // the input row of each output row
	out     *vector.Batch
}

func (u *unnester) Push(b *vector.Batch) (err error) {
	u.input, u.row = b, -1
	u.lists, err = u.evaluator.Eval(b)
	return err
}

func (u *unnester) Next() (*vector.Batch, error) {
	if !u.advance() {
		return nil, nil
	}
	passed, added := u.out.Columns[:len(u.input.Columns)], u.out.Columns[len(u.input.Columns):]
	for _, v := range added {
		v.Reset(u.batchRows)
	}
	u.sources = u.sources[:0]
	for n := 0; n < u.batchRows && u.advance(); n++ {
		if err := u.emit(added, n); err != nil {
			return nil, err
		}
		u.sources = append(u.sources, uint32(u.row))
	}
	u.out.Rows = len(u.sources)
	for _, v := range added {
		v.Truncate(u.out.Rows)
	}
	vector.SelectAll(passed, u.input.Columns, u.sources)
	return u.out, nil
}

// advance moves to an input row that has elements left, and reports whether there is one.
func (u *unnester) advance() bool {
	for {
		for _, rest := range u.rest {
			if rest != "" {
				return true
			}
		}
		if u.row+1 == u.input.Rows {
			return false
		}
		u.row, u.ordinal = u.row+1, 0
		for i, list := range u.lists {
			u.rest[i] = list.Peek(u.row).Str()
		}
	}
}

// emit sets row n of the added columns to the next element of each list, and its ordinal.
func (u *unnester) emit(added []*vector.Vector, n int) (err error) {
	for i, rest := range u.rest {
		element := types.Null
		if rest != "" {
			if element, u.rest[i], err = types.ReadElement(rest, added[i].Type()); err != nil {
				return err
			}
		}
		added[i].SetValue(n, element)
	}
	if u.ordinal++; len(added) > len(u.rest) {
		vector.Values[int64](added[len(u.rest)])[n] = u.ordinal
	}
	return nil
}

func (u *unnester) Close() { u.out.Release() }
