package order

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A Key orders rows by one of their columns.
type Key struct {
	Column                 int
	Descending, NullsFirst bool
}

// compare orders two values of type t as k does.
func (k Key) compare(t types.Type, a, b types.Value) int {
	reversed := k.Descending
	if a.IsNull() || b.IsNull() {
		reversed = k.NullsFirst
	}
	if reversed {
		a, b = b, a
	}
	return types.Compare(t, a, b)
}

// compareRows orders row i of a and row j of b. It is too slow to call for every row.
func compareRows(keys []Key, a *vector.Batch, i int, b *vector.Batch, j int) int {
	for _, k := range keys {
		left, right := a.Columns[k.Column], b.Columns[k.Column]
		if c := k.compare(left.Type(), left.Peek(i), right.Peek(j)); c != 0 {
			return c
		}
	}
	return 0
}

// A Schema lists the columns of the rows being sorted: those of the input, then
// expressions that are computed once, on the way in.
type Schema struct {
	// Types has the type of every column.
	Types []types.Type

	input    []expr.ColumnID
	computed []*expr.Expr
}

// NewSchema returns a schema of only the input's columns.
func NewSchema(input []plan.Column) *Schema {
	return &Schema{Types: plan.Types(input), input: plan.IDs(input)}
}

// Add returns the column that holds e, adding one if it must.
func (s *Schema) Add(e *expr.Expr) int {
	if i := slices.Index(s.input, e.Column); i >= 0 && e.Op == expr.OpColumn {
		return i
	}
	if i := slices.IndexFunc(s.computed, e.Equal); i >= 0 && !e.IsVolatile() {
		return len(s.input) + i
	}
	s.computed, s.Types = append(s.computed, e), append(s.Types, e.Type)
	return len(s.Types) - 1
}

// AddKeys is Add for the terms of an ORDER BY.
func (s *Schema) AddKeys(terms []plan.SortKey) []Key {
	keys := make([]Key, len(terms))
	for i, term := range terms {
		keys[i] = Key{Column: s.Add(term.Expr), Descending: term.Descending, NullsFirst: term.NullsFirst}
	}
	return keys
}

// An extender adds a schema's computed columns to batches, for one driver.
type extender struct {
	evaluator *expr.Evaluator // nil if nothing is computed
	extended  vector.Batch
}

func (s *Schema) newExtender(env expr.Env) (*extender, error) {
	if len(s.computed) == 0 {
		return &extender{}, nil
	}
	evaluator, err := expr.NewEvaluator(s.computed, s.input, env)
	return &extender{evaluator: evaluator}, err
}

// extend lends b with the computed columns.
func (x *extender) extend(b *vector.Batch) (*vector.Batch, error) {
	if x.evaluator == nil {
		return b, nil
	}
	computed, err := x.evaluator.Eval(b)
	if err != nil {
		return nil, err
	}
	x.extended.Rows = b.Rows
	x.extended.Columns = append(append(x.extended.Columns[:0], b.Columns...), computed...)
	return &x.extended, nil
}
