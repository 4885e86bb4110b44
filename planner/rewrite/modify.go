package rewrite

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// holdModifiedRows adds the input of every Modify to the result. Like the result it is
// positional, so the rules keep its columns and restoreModifiedRows puts them in order.
func (o *optimizer) holdModifiedRows() {
	var nodes []*plan.Node
	at := len(o.result)
	o.Root.Walk(func(n *plan.Node) {
		if is[*plan.Modify](n) {
			nodes, o.result = append(nodes, n), append(o.result, plan.Pass(n.Inputs[0].Columns()...)...)
		}
	})
	o.modified = make(map[expr.ColumnID][]plan.Assignment, len(nodes))
	for _, n := range nodes {
		end := at + len(n.Inputs[0].Columns())
		o.modified[n.Columns()[0].ID], at = o.result[at:end], end
	}
}

// restoreModifiedRows returns a tree like n, in which every Modify has the input columns
// that it first had. It does not change n.
func (o *optimizer) restoreModifiedRows(n *plan.Node) *plan.Node {
	switch {
	case len(o.modified) == 0:
		return n
	case is[*plan.Modify](n):
		return plan.New(n.Op, o.arrange(n.Inputs[0], o.modified[n.Columns()[0].ID]))
	}
	return plan.New(n.Op, mapped(n.Inputs, o.restoreModifiedRows)...)
}

// traced returns the query so far, in a form that is valid.
func (o *optimizer) traced() *plan.Query {
	return &plan.Query{Root: o.restoreModifiedRows(o.Root), Spools: o.Spools, Namer: o.Namer}
}

// modifies reports whether n must run even if none of its rows is wanted.
func modifies(n *plan.Node) bool { return holds(n, is[*plan.Modify]) }
