package expr

import (
	"cmp"
	"slices"
	"time"

	"github.com/querndb/quern/internal/simd"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A predicate is a condition for which NULL is as good as false.
type predicate interface {
	// refine removes from m, which is not empty, the rows for which the condition
	// is not true. Rows outside m raise no error.
	refine(b *vector.Batch, m mask) error
}

func (c compiler) predicate(e *Expr) (predicate, error) {
	if e.Type.Kind != types.KindBool {
		return nil, malformed("a condition has type %s", e.Type)
	}
	switch {
	case c.worksByEntry(e):
		return c.predicateByEntry(e)
	case e.Op == OpAnd:
		terms, movable, err := c.terms(fuseRanges(e.Conjuncts()))
		return &conjunction{terms: terms, movable: movable}, err
	case e.Op == OpOr:
		terms, _, err := c.terms(e.Disjuncts())
		return &disjunction{terms: terms}, err
	}
	return c.leaf(e)
}

// A term is a predicate with what has been observed of it.
type term struct {
	predicate
	cost           int
	nanos, removed float64
}

// terms puts first, cheapest first, the conditions that cannot fail, and counts
// them. The others keep their order, since one may guard the next.
func (c compiler) terms(conds []*Expr) (terms []term, movable int, err error) {
	var risky []term
	for _, cond := range conds {
		p, err := c.predicate(cond)
		if err != nil {
			return nil, 0, err
		}
		if f := c.factsOf(cond); f.volatile || cond.CanFail() {
			risky = append(risky, term{predicate: p})
		} else {
			terms = append(terms, term{predicate: p, cost: f.cost})
		}
	}
	slices.SortStableFunc(terms, func(a, b term) int { return cmp.Compare(a.cost, b.cost) })
	return append(terms, risky...), len(terms), nil
}

// A conjunction runs its terms in turn over the survivors. Now and then it times
// them, and moves forward those that remove rows most cheaply.
type conjunction struct {
	terms   []term
	movable int
	batches int
}

const (
	timingInterval = 32  // batches
	timingDecay    = 0.7 // the weight that earlier timings keep
)

func (p *conjunction) refine(b *vector.Batch, m mask) error {
	rest := p.terms
	if p.batches++; p.movable > 1 && p.batches%timingInterval == 2 {
		if err := p.refineAndReorder(b, m); err != nil {
			return err
		}
		rest = rest[p.movable:]
	}
	for i := 0; i < len(rest) && !m.isEmpty(); i++ {
		if err := rest[i].refine(b, m); err != nil {
			return err
		}
	}
	return nil
}

func (p *conjunction) refineAndReorder(b *vector.Batch, m mask) error {
	movable := p.terms[:p.movable]
	for i, rows := 0, m.count(); i < len(movable) && rows > 0; i++ {
		t, start := &movable[i], time.Now()
		if err := t.refine(b, m); err != nil {
			return err
		}
		t.nanos = t.nanos*timingDecay + float64(time.Since(start))
		t.removed = t.removed*timingDecay + float64(rows-m.count())
		rows = m.count()
	}
	rank := func(t term) float64 {
		if t.nanos == 0 { // never reached
			return float64(time.Hour)
		}
		return t.nanos / (t.removed + 0.5)
	}
	slices.SortStableFunc(movable, func(a, b term) int { return cmp.Compare(rank(a), rank(b)) })
	return nil
}

// A disjunction runs each term over the rows that no earlier one accepted.
type disjunction struct {
	terms             []term
	pending, accepted mask
}

func (p *disjunction) refine(b *vector.Batch, m mask) error {
	p.pending = p.pending.copyOf(m)
	for i := 0; i < len(p.terms) && !p.pending.isEmpty(); i++ {
		p.accepted = p.accepted.copyOf(p.pending)
		if err := p.terms[i].refine(b, p.accepted); err != nil {
			return err
		}
		p.pending.remove(p.accepted)
	}
	m.remove(p.pending)
	return nil
}

// A leaf is any other condition. It runs over the whole batch if that is cheaper
// than selecting the candidates, and falls back on them if a row fails.
type leaf struct {
	branch
	call    *callNode // the root, if it writes masks itself
	negated bool
	cost    int
	failed  bool // a run over a whole batch has raised an error
	passed  mask
}

func (c compiler) leaf(e *Expr) (predicate, error) {
	p := &leaf{cost: c.factsOf(e).cost}
	if e.IsCall(Not) && len(e.Args) == 1 && e.Args[0].Type.Kind == types.KindBool {
		e, p.negated = e.Args[0], true
	}
	c.scope = &scope{}
	compile := c.operation
	if e.Op == OpColumn || e.Op == OpConstant {
		compile = c.value
	}
	root, err := compile(e)
	if err != nil {
		return nil, err
	}
	p.branch = branch{root: root, scope: c.scope, subset: c.subset(e)}
	if call, ok := root.(*callNode); ok && call.test != nil {
		p.call = call
	}
	return p, nil
}

func (p *leaf) refine(b *vector.Batch, m mask) error {
	if candidates := m.count(); candidates == b.Rows || !p.failed && p.prefersWhole(b, candidates) {
		err := p.test(b)
		if err == nil {
			m.keep(p.passed)
		}
		if p.failed = err != nil; err == nil || candidates == b.Rows {
			return err
		}
	}
	p.rows = m.rows(p.rows)
	if err := p.test(p.subset.of(b, p.rows)); err != nil {
		return err
	}
	for i, row := range p.rows {
		m[row>>6] &^= (^p.passed[i>>6] >> (i & 63) & 1) << (row & 63)
	}
	return nil
}

func (p *leaf) prefersWhole(b *vector.Batch, candidates int) bool {
	whole, selected := p.cost, p.cost+2*costGather
	for _, column := range p.subset.used {
		selected += costGather
		if b.Columns[column].Encoding() == vector.Dictionary {
			whole, selected = whole+costGather, selected+costGather
		}
	}
	return whole*b.Rows <= selected*candidates
}

// test sets p.passed for every row of b. Bits past the last row are arbitrary.
func (p *leaf) test(b *vector.Batch) error {
	p.passed = p.passed.sized(b.Rows)
	var valid vector.Validity
	if p.call == nil {
		v, err := p.eval(b)
		if err != nil {
			return err
		}
		simd.MaskFromBytes(p.passed, vector.Values[uint8](v.Dense()))
		valid = v.Dense().Validity()
	} else {
		p.scope.round++
		null, _, err := p.call.load(b)
		if null || err != nil {
			clear(p.passed)
			return err
		}
		if err := p.call.test(p.passed, &p.call.in); err != nil {
			return place(err, p.call.position)
		}
		valid = p.call.in.Valid
	}
	if p.negated {
		p.passed.invert()
	}
	p.passed.keep(valid)
	return nil
}

// inRange is the function that tests x against two constants, both included.
const inRange = "in_range"

// fuseRanges joins a lower and an upper bound on one column into a single test.
func fuseRanges(conds []*Expr) []*Expr {
	type half struct {
		column ColumnID
		upper  bool
	}
	var fused []*Expr
	open := map[half]int{}
	for _, cond := range conds {
		x, limit, upper := cond.asBound()
		if x == nil {
			fused = append(fused, cond)
			continue
		}
		at, ok := open[half{x.Column, !upper}]
		if !ok {
			open[half{x.Column, upper}] = len(fused)
			fused = append(fused, cond)
			continue
		}
		delete(open, half{x.Column, !upper})
		_, other, _ := fused[at].asBound()
		if upper {
			limit, other = other, limit
		}
		fused[at] = Predicate(inRange, x, limit, other)
	}
	return fused
}

// asBound takes apart an inequality between a column of whole numbers and a constant.
// The limit is inclusive. x is nil for any other condition.
func (e *Expr) asBound() (x, limit *Expr, upper bool) {
	name, x, constant, ok := e.withConstant()
	if !ok || mirrored[name] == name || x.Op != OpColumn || constant.Value.IsNull() || !constant.Value.Int128().IsInt64() {
		return nil, nil, false
	}
	c := constant.Value.Int()
	inclusive := c + map[string]int64{Less: -1, Greater: 1}[name]
	switch x.Type.Layout() {
	case types.LayoutInt32:
		ok = inclusive == int64(int32(inclusive))
	case types.LayoutInt64, types.LayoutInt128:
		ok = (inclusive < c) == (name == Less) && (inclusive > c) == (name == Greater)
	default:
		ok = false
	}
	if !ok {
		return nil, nil, false
	}
	return x, Constant(x.Type, types.IntValue(inclusive)), name == Less || name == LessEqual
}
