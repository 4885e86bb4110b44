package rewrite

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// liftProjections moves a Project that stands between two joins above the upper one, so
// that they are ordered together.
func (o *optimizer) liftProjections() {
	o.bottomUp(func(n *plan.Node) *plan.Node {
		j, ok := n.Op.(*plan.Join)
		if !ok || j.Kind == plan.FullJoin {
			return o.mergeProjects(n)
		}
		columns := n.Columns()
		lifted := o.liftInput(n, 0)
		if j.Kind == plan.InnerJoin {
			lifted = append(lifted, o.liftInput(n, 1)...)
		}
		if len(lifted) == 0 {
			return n
		}
		defined, out := definitions(lifted), plan.Pass(columns...)
		for i := range out {
			out[i].Expr = out[i].Expr.Substitute(defined)
		}
		return project(n, out)
	})
}

// liftInput removes a Project from an input of a join, and returns what it computed. It
// leaves one whose results the join itself reads.
func (o *optimizer) liftInput(n *plan.Node, side int) []plan.Assignment {
	input := n.Inputs[side]
	p, ok := input.Op.(*plan.Project)
	if !ok || !reorderable(input.Inputs[0]) || isVolatile(input) {
		return nil
	}
	read := plan.ColumnSet{}
	n.EachExpr(func(e **expr.Expr) { read.AddRead(*e) })
	for _, a := range p.Out {
		if computes(a) && read[a.Column.ID] {
			return nil
		}
	}
	n.Inputs[side] = input.Inputs[0]
	return p.Out
}

// mergeProjects has a Project or an Aggregate compute what the Project below it did.
func (o *optimizer) mergeProjects(n *plan.Node) *plan.Node {
	a, isAggregate := n.Op.(*plan.Aggregate)
	if !is[*plan.Project](n) && (!isAggregate || a.Phase == plan.Final) {
		return n
	}
	below, ok := n.Inputs[0].Op.(*plan.Project)
	if !ok {
		return n
	}
	defined := definitions(below.Out)
	if evaluates(n, func(e *expr.Expr) bool { _, ok := o.substitute(e, defined); return !ok }) {
		return n
	}
	n.EachExpr(func(e **expr.Expr) { *e, _ = o.substitute(*e, defined) })
	n.Inputs[0] = n.Inputs[0].Inputs[0]
	return n
}
