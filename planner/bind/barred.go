package bind

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// noteBarred takes the columns of a scan, and the Relation.Barred of its table.
func (b *binder) noteBarred(columns []plan.Column, barred map[int]error) {
	for i, refusal := range barred {
		if b.barred == nil {
			b.barred = map[expr.ColumnID]error{}
		}
		b.barred[columns[i].ID] = refusal
	}
}

// clone is plan.Node.Clone, under which the copy of a barred column is barred too.
func (b *binder) clone(n *plan.Node) (*plan.Node, map[expr.ColumnID]*expr.Expr) {
	copied, columns := n.Clone(b.namer)
	for id, ref := range columns {
		if refusal := b.barred[id]; refusal != nil {
			b.barred[ref.Column] = refusal
		}
	}
	return copied, columns
}

// refuseBarred fails if a plan refers to a barred column.
func (b *binder) refuseBarred(query *plan.Query) {
	if b.barred == nil {
		return
	}
	check := func(id *expr.ColumnID) {
		if refusal := b.barred[*id]; refusal != nil {
			raise(nowhere, refusal)
		}
	}
	visitor := plan.Visitor{Source: check, Expr: func(e **expr.Expr) {
		for _, id := range (*e).Columns() {
			check(&id)
		}
	}}
	whole := plan.Fragment{Roots: []*plan.Node{query.Root}, Spools: query.Spools}
	whole.Walk(func(n *plan.Node) { visitor.Visit(n.Op) })
}
