package expr

import (
	"slices"

	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A columnNode is an index into the batch.
type columnNode int

func (n columnNode) eval(b *vector.Batch) (*vector.Vector, error) { return b.Columns[n], nil }

type constantNode struct{ out *vector.Vector }

func newConstantNode(e *Expr) constantNode {
	out := vector.New(e.Type)
	out.SetConstant(e.Value, 1)
	return constantNode{out}
}

func (n constantNode) eval(b *vector.Batch) (*vector.Vector, error) {
	if n.out.Len() != b.Rows { // otherwise its dense twin stays good
		n.out.MakeConstant(b.Rows)
	}
	return n.out, nil
}

// A sharedNode evaluates once in each round of its scope.
type sharedNode struct {
	inner  node
	expr   *Expr
	scope  *scope
	round  uint64
	result *vector.Vector
}

func (n *sharedNode) eval(b *vector.Batch) (*vector.Vector, error) {
	if n.round != n.scope.round {
		var err error
		if n.result, err = n.inner.eval(b); err != nil {
			return nil, err
		}
		n.round = n.scope.round
	}
	return n.result, nil
}

// A callNode runs a function, a cast or an IN. It has either a kernel or a test.
type callNode struct {
	kernel           function.Kernel
	test             function.Test
	args             []node
	strict, volatile bool
	position         int

	in     function.Input
	out    *vector.Vector
	valid  mask
	marks  mask
	single []*vector.Vector // one-row views of constant arguments
}

// load evaluates the arguments into n.in. It reports whether the result is known
// to be NULL, and whether it is the same in every row.
func (n *callNode) load(b *vector.Batch) (null, uniform bool, err error) {
	uniform = !n.volatile
	for i, arg := range n.args {
		v, err := arg.eval(b)
		if err != nil {
			return false, false, err
		}
		n.in.Args[i] = v
		constant := v.Encoding() == vector.Constant
		null, uniform = null || constant && n.strict && v.IsNull(0), uniform && constant
	}
	n.in.Rows, n.in.Valid = b.Rows, nil
	if null || !n.strict {
		return null, uniform, nil
	}
	for _, v := range n.in.Args {
		if !v.MayHaveNulls() {
			continue
		}
		if valid := v.Dense().Validity(); n.in.Valid == nil {
			n.in.Valid = valid
		} else {
			n.valid = n.valid.copyOf(mask(n.in.Valid[:vector.ValidityWords(b.Rows)]))
			n.valid.keep(valid)
			n.in.Valid = vector.Validity(n.valid)
		}
	}
	return false, uniform, nil
}

func (n *callNode) eval(b *vector.Batch) (*vector.Vector, error) {
	null, uniform, err := n.load(b)
	switch {
	case err != nil:
		return nil, err
	case null:
		n.out.SetConstant(types.Null, b.Rows)
		return n.out, nil
	case uniform:
		n.shrinkToOneRow()
	}
	if n.kernel != nil {
		err = n.kernel(n.out, &n.in)
	} else {
		n.marks = n.marks.sized(n.in.Rows)
		err = n.test(n.marks, &n.in)
		n.out.Reset(n.in.Rows)
		simd.BytesFromMask(vector.Values[uint8](n.out), n.marks)
	}
	if err != nil {
		return nil, place(err, n.position)
	}
	n.out.AddNulls(n.in.Valid)
	if uniform {
		n.out.MakeConstant(b.Rows)
	}
	return n.out, nil
}

func (n *callNode) shrinkToOneRow() {
	n.in.Rows = 1
	for i, arg := range n.in.Args {
		if i == len(n.single) {
			n.single = append(n.single, vector.New(arg.Type()))
		}
		n.single[i].Slice(arg, 0, 1)
		n.in.Args[i] = n.single[i]
	}
}

// A subset presents some rows of a batch, in just the columns that an expression reads.
type subset struct {
	used     []int
	from, to []*vector.Vector // parallel to used
	batch    vector.Batch
}

func (c compiler) subset(e *Expr) subset {
	var s subset
	for _, id := range e.Columns() {
		s.used = append(s.used, slices.Index(c.input, id))
	}
	return s
}

// of returns the given rows of b, which are ascending.
func (s *subset) of(b *vector.Batch, rows []uint32) *vector.Batch {
	if len(rows) == b.Rows {
		return b
	}
	if s.batch.Columns == nil {
		s.batch.Columns, s.from = make([]*vector.Vector, len(b.Columns)), make([]*vector.Vector, len(s.used))
		for _, column := range s.used {
			s.batch.Columns[column] = vector.New(b.Columns[column].Type())
			s.to = append(s.to, s.batch.Columns[column])
		}
	}
	for i, column := range s.used {
		s.from[i] = b.Columns[column]
	}
	vector.SelectAll(s.to, s.from, rows)
	s.batch.Rows = len(rows)
	return &s.batch
}

// A branch is an expression with its own scope, which may run on only some rows.
type branch struct {
	root   node
	scope  *scope
	subset subset

	rows   []uint32       // what run last ran on
	result *vector.Vector // and its value for each of them
}

func (br *branch) eval(b *vector.Batch) (*vector.Vector, error) {
	br.scope.round++
	return br.root.eval(b)
}

// run sets br.rows and br.result for the chosen rows of b, if there are any.
func (br *branch) run(b *vector.Batch, chosen mask) (err error) {
	if br.rows = chosen.rows(br.rows); len(br.rows) > 0 {
		br.result, err = br.eval(br.subset.of(b, br.rows))
	}
	return err
}
