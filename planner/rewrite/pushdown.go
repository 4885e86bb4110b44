package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// pushFilters moves every condition as close to its tables as it may go, and gives
// joins their keys. From here until build sides are chosen, no join is a right join.
//
// A list of terms is in the order in which the query applies them. A term that is not
// movable never overtakes another, nor anything else that drops rows.
func (o *optimizer) pushFilters() {
	o.eachTree(func(root *plan.Node) *plan.Node { return o.push(root, nil) })
}

// push returns a plan for the rows of n of which all terms are true.
func (o *optimizer) push(n *plan.Node, terms []*expr.Expr) *plan.Node {
	if slices.ContainsFunc(terms, isFalse) && !modifies(n) {
		return emptied(n)
	}
	switch op := n.Op.(type) {
	case *plan.Filter:
		return o.push(n.Inputs[0], addTerms(conjuncts(op.Condition), terms...))
	case *plan.Scan:
		return pushIntoScan(n, op, terms)
	case *plan.Join:
		return o.pushIntoJoin(n, op, terms)
	case *plan.Union:
		for i, input := range n.Inputs {
			below, _ := o.translate(terms, definitions(supplied(op.Out, op.From[i])), true)
			n.Inputs[i] = o.push(input, below)
		}
		return n
	case *plan.Sort:
		n.Inputs[0] = o.push(n.Inputs[0], terms)
		return n
	}
	var below []*expr.Expr
	if through := transparentColumns(n); len(through) > 0 {
		below, terms = o.translate(terms, definitions(through), is[*plan.Project](n))
	}
	for i, input := range n.Inputs {
		n.Inputs[i] = o.push(input, below)
	}
	return filter(n, terms)
}

// transparentColumns returns the outputs of a node with one input for which dropping
// the output rows with some value is the same as dropping the input rows with it.
func transparentColumns(n *plan.Node) []plan.Assignment {
	var through []plan.Assignment
	switch op := n.Op.(type) {
	case *plan.Project:
		through = op.Out
	case *plan.Aggregate:
		through = op.Keys
	case *plan.Filter, *plan.Sort, *plan.Unnest:
		through = plan.Pass(n.Inputs[0].Columns()...)
	case *plan.Expand:
		through, _ = partition(plan.Pass(op.Out...), func(a plan.Assignment) bool { return op.Passes(a.Column.ID) })
	case *plan.Window:
		for _, e := range op.PartitionBy {
			if e.Op == expr.OpColumn {
				through = append(through, plan.Pass(plan.Column{ID: e.Column, Type: e.Type})...)
			}
		}
	}
	return through
}

// translate splits terms into those that can be applied below a node, rewritten by the
// definitions of its columns, and those that stay above. rowForRow says that each row
// above is one row below.
func (o *optimizer) translate(terms []*expr.Expr, defined map[expr.ColumnID]*expr.Expr, rowForRow bool) (below, above []*expr.Expr) {
	for _, term := range terms {
		if e, ok := o.substitute(term, defined); ok && (rowForRow && len(above) == 0 || movable(e)) {
			below = addTerms(below, conjuncts(e)...)
			continue
		}
		above = append(above, term)
		if term.Op != expr.OpOr {
			continue
		}
		columns := plan.ColumnSet{}
		for id := range defined {
			columns[id] = true
		}
		for _, weaker := range implied(term, columns) {
			if e, ok := o.substitute(weaker, defined); ok && movable(e) {
				below = addTerms(below, conjuncts(e)...)
			}
		}
	}
	return below, above
}

// pushIntoScan gives the scan the terms that it may apply in any order, to any value
// in a file.
func pushIntoScan(n *plan.Node, scan *plan.Scan, terms []*expr.Expr) *plan.Node {
	safe, rest := partition(terms, func(e *expr.Expr) bool { return !e.CanFail() && !e.IsVolatile() })
	scan.Filters = addTerms(scan.Filters, safe...)
	// A test of one column is cheaper than one of several, and can skip parts of files.
	for _, term := range terms {
		if term.Op != expr.OpOr {
			continue
		}
		if columns := term.Columns(); len(columns) > 1 {
			for _, id := range columns {
				weaker, _ := partition(implied(term, plan.ColumnSet{id: true}), isSimple)
				scan.Filters = addTerms(scan.Filters, weaker...)
			}
		}
	}
	return filter(n, rest)
}

// isSimple reports whether e compares a column with constants.
func isSimple(e *expr.Expr) bool {
	comparisons := []string{expr.Equal, expr.Less, expr.LessEqual, expr.Greater, expr.GreaterEqual}
	if e.Op == expr.OpIn {
		return e.Args[0].Op == expr.OpColumn
	}
	return e.Op == expr.OpCall && slices.Contains(comparisons, e.Name) &&
		slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return arg.Op == expr.OpColumn }) &&
		slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return arg.Op == expr.OpConstant })
}
