package expr

import "github.com/querndb/quern/internal/vector"

// An Evaluator computes expressions over batches, and their common parts once.
// It serves one goroutine.
type Evaluator struct {
	scope   *scope
	roots   []node
	results []*vector.Vector
	empty   []*vector.Vector
}

// NewEvaluator compiles exprs for batches with the given columns.
func NewEvaluator(exprs []*Expr, input []ColumnID, env Env) (*Evaluator, error) {
	c := newCompiler(input, env)
	ev := &Evaluator{scope: c.scope, results: make([]*vector.Vector, len(exprs))}
	for _, e := range exprs {
		if err := validate(e, 0); err != nil {
			return nil, err
		}
		root, err := c.value(Fold(e, env))
		if err != nil {
			return nil, err
		}
		ev.roots, ev.empty = append(ev.roots, root), append(ev.empty, vector.New(e.Type))
	}
	return ev, nil
}

// Eval returns the value of each expression, in any encoding. The results are
// lent until the next call, and may refer to b.
func (ev *Evaluator) Eval(b *vector.Batch) ([]*vector.Vector, error) {
	if b.Rows == 0 {
		return ev.empty, nil
	}
	ev.scope.round++
	for i, root := range ev.roots {
		var err error
		if ev.results[i], err = root.eval(b); err != nil {
			return nil, err
		}
	}
	return ev.results, nil
}

// A Filter finds the rows for which a condition is true. It serves one goroutine.
type Filter struct {
	root predicate
	mask mask
	rows []uint32
}

// NewFilter compiles cond for batches with the given columns. A nil cond is true.
func NewFilter(cond *Expr, input []ColumnID, env Env) (*Filter, error) {
	if cond == nil {
		cond = Bool(true)
	}
	if err := validate(cond, 0); err != nil {
		return nil, err
	}
	root, err := newCompiler(input, env).predicate(Fold(cond, env))
	if err != nil {
		return nil, err
	}
	return &Filter{root: root}, nil
}

// Select returns the numbers of the rows that pass, ascending, lent until the
// next call. b may have any length.
func (f *Filter) Select(b *vector.Batch) ([]uint32, error) {
	f.mask = f.mask.filled(b.Rows)
	if err := f.Refine(b, f.mask); err != nil {
		return nil, err
	}
	if b.Rows <= vector.MaxRows && f.mask.count() == b.Rows {
		return vector.AllRows(b.Rows), nil
	}
	f.rows = f.mask.rows(f.rows)
	return f.rows, nil
}

// Refine is Select over a bitmap of (b.Rows+63)/64 words, whose bits past the last
// row are zero. It tests the rows that are set, and clears those that do not pass.
func (f *Filter) Refine(b *vector.Batch, candidates []uint64) error {
	if mask(candidates).isEmpty() {
		return nil
	}
	return f.root.refine(b, candidates)
}
