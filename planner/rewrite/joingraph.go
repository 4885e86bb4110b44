package rewrite

import (
	"math/bits"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
)

// A leafSet is a set of a graph's leaves, a bit each.
type leafSet uint64

// maxLeaves is the most leaves that are ordered together.
const maxLeaves = 64

func (s leafSet) has(t leafSet) bool { return s&t == t }
func (s leafSet) size() int          { return bits.OnesCount64(uint64(s)) }
func (s leafSet) first() int         { return bits.TrailingZeros64(uint64(s)) }

// A joinGraph is a tree of joins taken apart into what must be joined and on what.
type joinGraph struct {
	leaves  []*leaf
	classes [][]member
	terms   []graphTerm
	owner   map[expr.ColumnID]int
}

// A leaf is an input of the graph's joins.
type leaf struct {
	node *plan.Node
	// join is set for the right input of a join that is not inner. Such a leaf is
	// joined only in that way, to a part that has the leaves in needs.
	join  *plan.Join
	needs leafSet
}

// A member of a class is an expression over one leaf. All members of a class are equal.
type member struct {
	leaf int
	expr *expr.Expr
}

// A graphTerm is any other condition. It is applied as soon as its leaves are joined.
type graphTerm struct {
	expr   *expr.Expr
	leaves leafSet
}

// orderJoins rebuilds every tree of joins in the order that is estimated to be cheapest.
func (o *optimizer) orderJoins() {
	estimates := estimate.New(o.Query)
	var order func(*plan.Node) *plan.Node
	order = func(n *plan.Node) *plan.Node {
		if !reorderable(n) {
			for i, input := range n.Inputs {
				n.Inputs[i] = order(input)
			}
			return n
		}
		g := &joinGraph{owner: map[expr.ColumnID]int{}}
		g.add(n, maxLeaves)
		for _, l := range g.leaves {
			l.node = order(l.node)
		}
		return g.build(newJoinSearch(g, estimates).best())
	}
	o.eachTree(order)
}

func reorderable(n *plan.Node) bool {
	switch op := n.Op.(type) {
	case *plan.Filter:
		return !isVolatile(n) && reorderable(n.Inputs[0])
	case *plan.Join:
		return op.Kind != plan.FullJoin && !isVolatile(n)
	}
	return false
}

// add takes n apart into at most room leaves, and returns them.
func (g *joinGraph) add(n *plan.Node, room int) leafSet {
	if room < 2 || !reorderable(n) {
		return g.addLeaf(&leaf{node: n})
	}
	j, ok := n.Op.(*plan.Join)
	if !ok {
		below := g.add(n.Inputs[0], room)
		g.addTerms(n.Op.(*plan.Filter).Condition.Conjuncts(), below)
		return below
	}
	left := g.add(n.Inputs[0], room-1)
	if j.Kind == plan.InnerJoin {
		both := left | g.add(n.Inputs[1], room-left.size())
		g.addTerms(joinTerms(j), both)
		return both
	}
	l := &leaf{node: n.Inputs[1], join: j}
	n.EachExpr(func(e **expr.Expr) { l.needs |= g.leavesOf(*e) })
	// A join that can fail must not see more rows than it did.
	if j.Kind == plan.SingleJoin && l.needs != 0 || evaluates(n, needsGuard) {
		l.needs = left
	}
	if j.Kind == plan.MarkJoin {
		g.owner[j.Mark.ID] = len(g.leaves)
	}
	return left | g.addLeaf(l)
}

func (g *joinGraph) addLeaf(l *leaf) leafSet {
	for _, c := range l.node.Columns() {
		g.owner[c.ID] = len(g.leaves)
	}
	g.leaves = append(g.leaves, l)
	return 1 << (len(g.leaves) - 1)
}

func (g *joinGraph) leavesOf(e *expr.Expr) leafSet {
	var s leafSet
	e.Walk(func(x *expr.Expr) {
		if i, ok := g.owner[x.Column]; ok {
			s |= 1 << i
		}
	})
	return s
}

// addTerms records conditions that were applied to the join of the leaves in scope.
func (g *joinGraph) addTerms(terms []*expr.Expr, scope leafSet) {
	for _, term := range terms {
		leaves := g.leavesOf(term)
		switch {
		case !movable(term) && (!g.separates(term) || g.linked(leaves)), leaves == 0:
			g.terms = append(g.terms, graphTerm{term, scope})
		case term.IsCall(expr.Equal) && movable(term) && leaves.size() == 2 && g.separates(term) && g.allInner(leaves):
			g.equate(term.Args[0], term.Args[1])
		default:
			g.terms = append(g.terms, graphTerm{term, leaves})
		}
	}
}

// separates reports whether term equates things of different leaves, and so can be hashed.
func (g *joinGraph) separates(term *expr.Expr) bool {
	if !isEquality(term) {
		return false
	}
	l, r := g.leavesOf(term.Args[0]), g.leavesOf(term.Args[1])
	return l != 0 && r != 0 && l&r == 0
}

// linked reports whether some class has a member in each of the leaves.
func (g *joinGraph) linked(leaves leafSet) bool {
	return slices.ContainsFunc(g.classes, func(class []member) bool { return classLeaves(class).has(leaves) })
}

func classLeaves(class []member) leafSet {
	var s leafSet
	for _, m := range class {
		s |= 1 << m.leaf
	}
	return s
}

func (g *joinGraph) allInner(s leafSet) bool {
	for ; s != 0; s &= s - 1 {
		if g.leaves[s.first()].join != nil {
			return false
		}
	}
	return true
}

func (g *joinGraph) equate(a, b *expr.Expr) {
	if i, j := g.classOf(a), g.classOf(b); i != j {
		g.classes[i] = append(g.classes[i], g.classes[j]...)
		g.classes = slices.Delete(g.classes, j, j+1)
	}
}

func (g *joinGraph) classOf(e *expr.Expr) int {
	for i, class := range g.classes {
		if slices.ContainsFunc(class, func(m member) bool { return m.expr.Equal(e) }) {
			return i
		}
	}
	g.classes = append(g.classes, []member{{g.leavesOf(e).first(), e}})
	return len(g.classes) - 1
}

// build returns the plan for a part.
func (g *joinGraph) build(p *part) *plan.Node {
	if p.left == nil {
		return g.buildLeaf(p.leaves.first())
	}
	n := plan.New(nil, g.build(p.left), g.build(p.right))
	var terms []*expr.Expr
	for _, t := range g.terms {
		if p.leaves.has(t.leaves) && !g.applied(t, p.left) && !g.applied(t, p.right) {
			terms = append(terms, t.expr)
		}
	}
	if j := g.outerJoin(p.right); j != nil {
		n.Op = j
		return filter(n, terms)
	}
	var equalities []*expr.Expr
	for _, class := range g.classes {
		if l, r := memberIn(class, p.left), memberIn(class, p.right); l != nil && r != nil {
			equalities = append(equalities, expr.Predicate(expr.Equal, l, r))
		}
	}
	j := &plan.Join{}
	setJoinTerms(j, append(equalities, terms...), outputs(n.Inputs[0]), outputs(n.Inputs[1]))
	n.Op = j
	return n
}

// outerJoin returns the join of a part that is one leaf, if that join is not inner.
func (g *joinGraph) outerJoin(p *part) *plan.Join {
	if p.left != nil {
		return nil
	}
	return g.leaves[p.leaves.first()].join
}

// applied reports whether the plan for p includes t.
func (g *joinGraph) applied(t graphTerm, p *part) bool {
	return p.leaves.has(t.leaves) && g.outerJoin(p) == nil
}

func (g *joinGraph) buildLeaf(i int) *plan.Node {
	l := g.leaves[i]
	var terms []*expr.Expr
	for _, class := range g.classes {
		own, _ := partition(class, func(m member) bool { return m.leaf == i })
		for k := 1; k < len(own); k++ {
			terms = append(terms, expr.Predicate(expr.Equal, own[0].expr, own[k].expr))
		}
	}
	for _, t := range g.terms {
		if t.leaves == 1<<i && l.join == nil {
			terms = append(terms, t.expr)
		}
	}
	return filter(l.node, terms)
}

// memberIn returns a member of the class in p, or nil. It prefers the probe side, whose
// columns need no room in a hash table.
func memberIn(class []member, p *part) *expr.Expr {
	if p.left != nil {
		if e := memberIn(class, p.left); e != nil {
			return e
		}
		return memberIn(class, p.right)
	}
	for _, m := range class {
		if p.leaves == 1<<m.leaf {
			return m.expr
		}
	}
	return nil
}
