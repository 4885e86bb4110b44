package expr

import (
	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A caseNode runs each arm on the rows that take it.
type caseNode struct {
	whens           []predicate
	arms            []*branch // one more than whens
	pending, chosen mask
	out             *vector.Vector

	constants *vector.Vector // the value of each arm, if all are constant
	codes     []uint32
}

func (c compiler) choice(e *Expr) (node, error) {
	n := &caseNode{out: vector.New(e.Type)}
	var constants []types.Value
	for i, arg := range e.Args {
		if i%2 == 0 && i < len(e.Args)-1 {
			when, err := c.predicate(arg)
			if err != nil {
				return nil, err
			}
			n.whens = append(n.whens, when)
			continue
		}
		arm, err := c.branchAs(arg, e.Type)
		if err != nil {
			return nil, err
		}
		n.arms = append(n.arms, arm)
		if constant, ok := arm.root.(constantNode); ok {
			constants = append(constants, constant.out.Value(0))
		}
	}
	if len(constants) == len(n.arms) && e.Type.Layout() == types.LayoutString {
		n.constants = vector.Of(e.Type, constants...).Freeze()
	}
	return n, nil
}

func (n *caseNode) eval(b *vector.Batch) (*vector.Vector, error) {
	n.pending = n.pending.filled(b.Rows)
	for i, arm := range n.arms {
		n.chosen = n.chosen.copyOf(n.pending)
		if i < len(n.whens) && !n.chosen.isEmpty() {
			if err := n.whens[i].refine(b, n.chosen); err != nil {
				return nil, err
			}
		}
		if err := arm.run(b, n.chosen); err != nil {
			return nil, err
		}
		n.pending.remove(n.chosen)
	}
	if n.constants == nil {
		return assemble(n.out, b.Rows, n.arms), nil
	}
	n.codes = resize(n.codes, b.Rows)
	for code, arm := range n.arms {
		for _, row := range arm.rows {
			n.codes[row] = uint32(code)
		}
	}
	n.out.SetDictionary(n.constants, n.codes)
	return n.out, nil
}

// assemble combines the results of arms, which between them cover all n rows.
// A later arm overrides an earlier one.
func assemble(out *vector.Vector, n int, arms []*branch) *vector.Vector {
	var first *branch // the arm that is copied whole, before the others are scattered over it
	narrow, taken := out.Type().Layout() == types.LayoutInt128, 0
	disjoint := !overlap(arms, n)
	for _, arm := range arms {
		if len(arm.rows) == 0 {
			continue
		}
		taken++
		narrow = narrow && arm.result.Layout() == types.LayoutInt64
		fills := arm.result.Encoding() == vector.Constant && (first == nil || len(arm.rows) > len(first.rows))
		if len(arm.rows) == n && taken == 1 || fills && disjoint {
			first = arm
		}
	}
	if taken == 1 {
		return first.result
	}
	if narrow {
		out.ResetNarrow(n)
	} else {
		out.Reset(n)
	}
	if first != nil && first.result.Layout() == out.Layout() {
		spread(out, first.result)
	} else {
		first = nil
	}
	for _, arm := range arms {
		if arm != first && len(arm.rows) > 0 {
			out.Scatter(arm.result, arm.rows)
		}
	}
	return out
}

func overlap(arms []*branch, n int) bool {
	for _, arm := range arms {
		n -= len(arm.rows)
	}
	return n < 0
}

// spread fills out from src, which has the same layout, and is constant or as long.
func spread(out, src *vector.Vector) {
	raw := out.Raw()
	if src.Encoding() != vector.Constant {
		copy(raw, src.Dense().Raw())
		out.SetValidity(src.Dense().Validity())
		return
	}
	for filled := copy(raw, src.Raw()); filled < len(raw); filled *= 2 {
		copy(raw[filled:], raw[:filled])
	}
	if src.IsNull(0) {
		clear(out.MutableValidity())
	}
}

// A coalesceNode runs each argument on the rows that are NULL so far.
type coalesceNode struct {
	args    []*branch
	pending mask
	out     *vector.Vector
}

func (c compiler) branches(e *Expr) ([]*branch, error) {
	branches := make([]*branch, len(e.Args))
	for i, arg := range e.Args {
		var err error
		if branches[i], err = c.branchAs(arg, e.Type); err != nil {
			return nil, err
		}
	}
	return branches, nil
}

func (c compiler) coalesce(e *Expr) (node, error) {
	args, err := c.branches(e)
	return &coalesceNode{args: args, out: vector.New(e.Type)}, err
}

func (n *coalesceNode) eval(b *vector.Batch) (*vector.Vector, error) {
	n.pending = n.pending.filled(b.Rows)
	used := 0
	for ; used < len(n.args) && !n.pending.isEmpty(); used++ {
		arg := n.args[used]
		if err := arg.run(b, n.pending); err != nil {
			return nil, err
		}
		if !arg.result.MayHaveNulls() || arg.result.Dense().Validity() == nil {
			clear(n.pending)
			continue
		}
		valid := arg.result.Dense().Validity()
		if len(arg.rows) == b.Rows {
			n.pending.remove(valid)
		} else {
			for j, row := range arg.rows {
				n.pending[row>>6] &^= valid.Bit(j) << (row & 63)
			}
		}
	}
	return assemble(n.out, b.Rows, n.args[:used]), nil
}

// A connectiveNode is AND or OR as a value. A term that can fail runs only on
// the rows that earlier terms leave undecided.
type connectiveNode struct {
	isOr                  bool
	terms                 []*branch
	canFail               []bool
	pending, known, truth mask
	expanded, out         *vector.Vector
}

func (c compiler) connective(e *Expr) (node, error) {
	terms, err := c.branches(e)
	n := &connectiveNode{isOr: e.Op == OpOr, terms: terms, expanded: vector.New(types.Bool), out: vector.New(types.Bool)}
	for _, arg := range e.Args {
		n.canFail = append(n.canFail, arg.CanFail())
	}
	return n, err
}

func (n *connectiveNode) eval(b *vector.Batch) (*vector.Vector, error) {
	n.pending, n.known, n.truth = n.pending.filled(b.Rows), n.known.filled(b.Rows), n.truth.sized(b.Rows)
	hasNulls := false
	for i := 0; i < len(n.terms) && !n.pending.isEmpty(); i++ {
		v, err := n.term(i, b)
		if err != nil {
			return nil, err
		}
		simd.MaskFromBytes(n.truth, vector.Values[uint8](v))
		if !n.isOr {
			n.truth.invert()
		}
		n.truth.keep(v.Validity())
		n.pending.remove(n.truth)
		n.known.keep(v.Validity())
		hasNulls = hasNulls || v.Validity() != nil
	}
	n.out.Reset(b.Rows)
	if hasNulls {
		for w, undecided := range n.pending {
			n.known[w] |= ^undecided
		}
		n.out.SetValidity(vector.Validity(n.known))
	}
	if n.isOr {
		n.pending.invert()
	}
	simd.BytesFromMask(vector.Values[uint8](n.out), n.pending)
	return n.out, nil
}

// term returns a flat vector as long as b that holds a term for at least the pending rows.
func (n *connectiveNode) term(i int, b *vector.Batch) (*vector.Vector, error) {
	term := n.terms[i]
	if !n.canFail[i] || n.pending.count() == b.Rows {
		v, err := term.eval(b)
		if err != nil {
			return nil, err
		}
		return v.Dense(), nil
	}
	if err := term.run(b, n.pending); err != nil {
		return nil, err
	}
	n.expanded.Reset(b.Rows)
	n.expanded.Scatter(term.result, term.rows)
	return n.expanded, nil
}
